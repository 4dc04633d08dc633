"""From a file's bytes to its text."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from ldsx.base.errors import LdsxError
from ldsx.syntax.limits import MAX_BYTES

STDIN_NAME = "<stdin>"
SUFFIXES = (".mlir", ".mlirbc", ".fir", ".ll", ".llir", ".ttgir")
BYTECODE = b"ML\xefR"

_COMPILED = {
    b"BC\xc0\xde": "LLVM bitcode; turn it into text with llvm-dis",
    b"\x7fELF": "a compiled object, not IR text",
    b"\xff\xfe": "UTF-16 text; save it as UTF-8",
    b"\xfe\xff": "UTF-16 text; save it as UTF-8",
}


def display_name(path: str | Path) -> str:
    return STDIN_NAME if path == "-" else str(path)


def ir_files_in(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> list[Path]:
    """The IR files at any depth, outside hidden folders. Raises if there are none."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if name.endswith(suffixes)]
    if not found:
        raise LdsxError(f"{folder}: no file in this folder ends in {', '.join(suffixes)}")
    return sorted(found)


def read_bytes(path: str | Path) -> bytes:
    """The content of a file, or of standard input for `-`."""
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(path).open("rb") as file:
                too_large = Path(path).stat().st_size > MAX_BYTES
                data = b"" if too_large else file.read(MAX_BYTES + 1)
            if too_large:
                raise _over_limit(path)
    except OSError as error:
        raise LdsxError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from None
    if len(data) > MAX_BYTES:
        raise _over_limit(path)
    return data


def _over_limit(path: str | Path) -> LdsxError:
    return LdsxError(f"{display_name(path)}: the input is over the limit of {MAX_BYTES >> 20} MiB")


def decode(data: bytes, name: str) -> str:
    """The text of UTF-8 bytes, with its line endings and any byte order mark."""
    for magic, what in _COMPILED.items():
        if data.startswith(magic):
            raise LdsxError(f"{name}: this is {what}")
    if b"\0" in data[:4096]:
        raise LdsxError(f"{name}: this is a binary file, not MLIR or LLVM IR text")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"byte 0x{data[error.start]:02x} is not UTF-8; save the file as UTF-8 text"
        raise LdsxError(f"{name}:{line}: {cause}") from None
