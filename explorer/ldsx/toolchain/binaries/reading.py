"""A file's text, whatever form the file is in."""

from __future__ import annotations

import mmap
from pathlib import Path

from ldsx.base.errors import LdsxError
from ldsx.syntax import source

_BITCODE = b"BC\xc0\xde", b"\xde\xc0\x17\x0b"
_HOLDS_CODE = b"\x7fELF", b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB", b"!<arch>\n", b"\x10\xff\x10\xad"
_LONGEST_MAGIC = 24


def read_text(path: str | Path, target: str | None = None, kernel: str | None = None) -> str:
    """Of a file, or of standard input for `-`. Bytecode and bitcode are printed.

    Machine code is disassembled: where there are several objects, those for `target` with `kernel`.
    """
    name = source.display_name(path)
    data = _mapped_if_compiled(path) or source.read_bytes(path)
    start = data[:_LONGEST_MAGIC]
    try:
        if start.startswith(_HOLDS_CODE):
            from ldsx.toolchain.binaries.disassembly import disassemble

            return disassemble(data, target, kernel)
        if start.startswith(_BITCODE):
            from ldsx.toolchain.binaries.bitcode import bitcode_to_text

            return bitcode_to_text(data[:])
    except LdsxError as error:
        raise LdsxError(f"{name}: {error}") from None
    if start.startswith(source.BYTECODE):
        from ldsx.toolchain.bytecode import bytecode_to_text

        return bytecode_to_text(data[:], name)
    return source.decode(data[:], name)


def is_compiled(path: str | Path) -> bool:
    """Its text is a print of it, which must never be written back."""
    return _start_of(path).startswith(_HOLDS_CODE + _BITCODE)


def _start_of(path: str | Path) -> bytes:
    try:
        if path != "-" and Path(path).is_file():
            with Path(path).open("rb") as file:
                return file.read(_LONGEST_MAGIC)
    except OSError:
        pass  # reading it says why
    return b""


def _mapped_if_compiled(path: str | Path) -> mmap.mmap | None:
    """A library may be gigabytes, of which little is wanted."""
    if not _start_of(path).startswith(_HOLDS_CODE):
        return None
    try:
        with Path(path).open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError:
        return None
