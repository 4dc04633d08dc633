"""From a file's bytes to its text."""

from __future__ import annotations

import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ldsx.base.errors import LdsxError
from ldsx.base.outputs import CODE_OBJECT_START
from ldsx.syntax.languages import SNIFFED, machine_language
from ldsx.syntax.limits import MAX_BYTES, MAX_FILES
from ldsx.syntax.pasted import cleaned, decoration_of

STDIN_NAME = "<stdin>"
SUFFIXES = (".mlir", ".mlirbc", ".fir", ".ll", ".llir", ".ttgir")
MACHINE_SUFFIXES = (".amdgcn", ".hsaco", ".co", ".s", ".mir")
"""Other tools use most of these too, so such a file counts only if it holds GPU code."""
BYTECODE = b"ML\xefR"
BITCODE = b"BC\xc0\xde", b"\xde\xc0\x17\x0b"
_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
HOLDS_CODE = b"\x7fELF", *_BUNDLE, b"!<arch>\n", b"\x10\xff\x10\xad"
"""How the files start in which code objects are looked for."""
LONGEST_MAGIC = 24

_LITTER = (".#", "._")  # Emacs's locks, and macOS's resource forks
_HUGE = 1 << 24


def display_name(path: str | Path) -> str:
    return STDIN_NAME if path == "-" else str(path)


def ir_files_in(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> list[Path]:
    """The IR files at any depth, outside hidden folders. Raises if there are none.

    A folder that cannot be listed is among them, so that reading it says why.
    """
    found = list(islice(_walk(folder, suffixes), MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise LdsxError(f"{folder}: it has over {MAX_FILES:,} files to read; name a part of it")
    if found:
        return sorted(found)
    raise LdsxError(f"{folder}: no file in this folder ends in {', '.join(suffixes)}")


def _walk(top: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    seen = set(top.resolve().parents)  # a link upwards is a loop too
    pending = deque([top])
    while pending:
        if (real := (folder := pending.popleft()).resolve()) in seen:
            continue
        seen.add(real)
        try:
            paths = sorted(folder.iterdir())
        except OSError:
            yield folder
            continue
        for path in paths:
            if not os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` may raise)
                if path.name.lower().endswith(suffixes) and _is_input(path):
                    yield path
            elif not path.name.startswith("."):
                # Links come last, so that a file is known by its own path if it has one.
                (pending.append if path.is_symlink() else pending.appendleft)(path)


def _is_input(path: Path) -> bool:
    try:
        if path.name.startswith(_LITTER) or (path.exists() and not path.is_file()):
            return False
        if not path.name.lower().endswith(MACHINE_SUFFIXES):
            return True
        with path.open("rb") as file:
            head = file.read(SNIFFED)
    except OSError:
        return True
    is_binary = re.match(CODE_OBJECT_START, head) or head.startswith(_BUNDLE)
    return bool(is_binary or machine_language(head.decode("latin-1")))


def read_bytes(path: str | Path) -> bytes:
    """The content of a file, or of standard input for `-`."""
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b""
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


def start_of(path: str | Path) -> bytes:
    """Enough to tell a file's form. Empty for what can be read only once, or not at all."""
    with suppress(OSError):
        if path != "-" and Path(path).is_file():
            with Path(path).open("rb") as file:
                return file.read(LONGEST_MAGIC)
    return b""


def _over_limit(path: str | Path) -> LdsxError:
    return LdsxError(f"{display_name(path)}: the input is over the limit of {MAX_BYTES >> 20} MiB")


def decode(data: bytes, name: str) -> str:
    """The text of UTF-8 bytes, with its line endings and any byte order mark.

    Colours and line prefixes are taken away, so ask `why_not_editable` before writing it back.
    """
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise LdsxError(f"{name}: this is UTF-16 text; save it as UTF-8")
    if b"\0" in data[:4096]:
        raise LdsxError(f"{name}: this is a binary file, not MLIR or LLVM IR text")
    return cleaned(_from_utf8(data, name), name)


def _from_utf8(data: bytes, name: str) -> str:
    if len(data) > _HUGE and not data.isascii() and b"IR Dump " in data:
        # A compiler prints ASCII, and one emoji among its messages would quadruple the text's size.
        data = data.translate(None, bytes(range(128, 256)))
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"byte 0x{data[error.start]:02x} is not UTF-8; save the file as UTF-8 text"
        raise LdsxError(f"{name}:{line}: {cause}") from None


def why_not_editable(path: str | Path) -> str | None:
    """Why the text that ldsx reads from this file is not the file's own, as in "it is bytecode"."""
    if start_of(path).startswith(HOLDS_CODE):
        return "it is machine code"
    data = read_bytes(path)
    if data.startswith((BYTECODE, *BITCODE)):
        return "it is bytecode" if data.startswith(BYTECODE) else "it is bitcode"
    if (text := data.decode(errors="replace")).encode() != data:
        return "it is not UTF-8"
    decoration = decoration_of(text)
    return decoration and f"it has {decoration}"
