"""The limits on what ldsx reads. Each is far above anything that a compiler dumps."""

from __future__ import annotations

from ldsx.syntax.ops import Piece

MAX_BYTES = 256 << 20
MAX_LINES = 4_000_000
MAX_CODE_BYTES = 16 << 20
"""Of the machine code that is disassembled at once: about three million instructions."""
MAX_FILES = 100_000
"""In a folder, of the kinds that are read. An entry of Triton's cache has four."""
MAX_BUNDLE_BYTES = 2 << 30
MAX_REGION_DEPTH = 200
MAX_BRACKET_DEPTH = 1000
MAX_DIGITS = 1000


class OverLimitError(Exception):
    def __init__(self, piece: Piece, offset: int, message: str) -> None:
        super().__init__(message)
        self.piece, self.offset = piece, offset

    def line_in(self, text: str) -> int:
        return text.count("\n", 0, text.find(self.piece.text) + self.offset) + 1


def require_shallow(depth: int, piece: Piece, offset: int) -> None:
    if depth > MAX_REGION_DEPTH:
        raise OverLimitError(piece, offset, f"regions nest over {MAX_REGION_DEPTH} deep")
