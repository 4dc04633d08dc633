"""The escapes with which MLIR, LLVM and assembly print strings and unusual names."""

from __future__ import annotations

import re

_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")
_CONTROLS = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t"}


def unescape(text: str) -> bytes:
    return _ESCAPE.sub(lambda m: m[1] if m[1] == b"\\" else bytes([int(m[1], 16)]), text.encode())


def unescape_assembly(text: str) -> bytes:
    """An assembler's escapes are C's: `é` is `\\303\\251`, where IR has `\\C3\\A9`."""

    def byte(found: re.Match[bytes]) -> bytes:
        octal, hexadecimal, other = found.groups()
        if other:
            return _CONTROLS.get(other, other)
        return bytes([(int(octal, 8) if octal else int(hexadecimal, 16)) & 0xFF])

    return re.sub(rb"\\(?:([0-7]{1,3})|[xX]([0-9A-Fa-f]+)|(.))", byte, text.encode())


def escape(name: str) -> str:
    """A name as a compiler prints it, however it was written."""
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in unescape(name))
    return "".join(plain)
