"""Telling an op that defines a symbol from one that refers to it, in any dialect."""

from __future__ import annotations

import re

from ldsx.syntax.brackets import STRING
from ldsx.syntax.ops import SYMBOL, Op, Span

_DECLARED_SYMBOL = re.compile(rf"(?:\s++(?:[a-z_]\w*+(?:\([^()]*\))?|{STRING}))*+\s*+({SYMBOL})")
_SYMBOL_ATTRIBUTE = re.compile(rf"\bsym_name = ({STRING})")
_ONLY_REFERS = re.compile(r"call|launch|\.store|register_kernel|global_[cd]tors")
_PLAIN_SYMBOL = re.compile(r'@?"([\w$.-]+)"')


def symbol_place(op: Op) -> Span | None:
    """Where an op spells the symbol that it defines."""
    for part in (Span(op.piece, op.start, op.end), *op.tails[-1:]):
        if op.generic:
            found = _SYMBOL_ATTRIBUTE.search(op.piece.text, part.start, part.end)
        elif op.results or (not op.regions and _ONLY_REFERS.search(op.name)):
            return None
        else:
            found = _DECLARED_SYMBOL.match(op.piece.text, op.start + op.after_name, op.end)
        if found:
            return Span(op.piece, *found.span(1))
    return None


def defined_symbol(op: Op) -> str | None:
    """The symbol that an MLIR op defines, with its `@`."""
    place = symbol_place(op)
    return symbol_text(place.text) if place else None


def symbol_text(spelling: str) -> str:
    """One spelling for `@f`, `@"f"` and `"f"`."""
    plain = _PLAIN_SYMBOL.fullmatch(spelling)
    return f"@{plain[1]}" if plain else "@" + spelling.removeprefix("@")
