"""The symbols that a text uses and that an op defines, spelt alike: with no `@` or quotes."""

from __future__ import annotations

import re

from ldsx.syntax.brackets import STRING
from ldsx.syntax.mlir.symbols import defined_symbol
from ldsx.syntax.ops import SYMBOL, Op

_SYMBOL = re.compile(rf"{STRING}|//.*|({SYMBOL})")


def symbols_used(text: str) -> set[str]:
    """For text that people edit: one in a string or a comment is no use."""
    end = text.find("\n", text.rfind("@")) if "@" in text else 0  # most of a kernel names none
    return {_bare(name) for name in _SYMBOL.findall(text, 0, len(text) if end < 0 else end) if name}


def name_defined_by(op: Op) -> str | None:
    return _bare(symbol) if (symbol := defined_symbol(op)) else None


def _bare(symbol: str) -> str:
    return symbol[1:].strip('"')
