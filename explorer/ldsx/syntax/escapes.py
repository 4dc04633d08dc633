"""The `\\XX` escapes with which MLIR and LLVM print strings and unusual names."""

from __future__ import annotations

import re

_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")


def unescape(text: str) -> bytes:
    return _ESCAPE.sub(lambda m: m[1] if m[1] == b"\\" else bytes([int(m[1], 16)]), text.encode())


def escape(name: str) -> str:
    """A name as a compiler prints it, however it was written."""
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in unescape(name))
    return "".join(plain)
