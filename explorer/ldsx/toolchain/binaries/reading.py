"""A file's text, whatever form the file is in."""

from __future__ import annotations

import mmap
from pathlib import Path

from ldsx.base.errors import LdsxError
from ldsx.syntax import source


def read_text(path: str | Path, target: str | None = None, kernel: str | None = None) -> str:
    """Of a file, or of standard input for `-`. Bytecode and bitcode are printed.

    Machine code is disassembled: where there are several objects, those for `target` with `kernel`.
    """
    name = source.display_name(path)
    data = _mapped_if_compiled(path) or source.read_bytes(path)
    start = data[: source.LONGEST_MAGIC]
    try:
        if start.startswith(source.HOLDS_CODE):
            from ldsx.toolchain.binaries.disassembly import disassemble

            return disassemble(data, target, kernel)
        if start.startswith(source.BITCODE):
            from ldsx.toolchain.binaries.bitcode import bitcode_to_text

            return bitcode_to_text(data[:])
    except LdsxError as error:
        raise LdsxError(f"{name}: {error}") from None
    if start.startswith(source.BYTECODE):
        from ldsx.toolchain.bytecode import bytecode_to_text

        return bytecode_to_text(data[:], name)
    return source.decode(data[:], name)


def _mapped_if_compiled(path: str | Path) -> mmap.mmap | None:
    """A library may be gigabytes, of which little is wanted."""
    if not source.start_of(path).startswith(source.HOLDS_CODE):
        return None
    try:
        with Path(path).open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError:
        return None
