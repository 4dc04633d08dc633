"""The symbols and aliases that a text names, and all that those name in turn."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

from ldsx.syntax.brackets import STRING
from ldsx.syntax.mlir.symbols import defined_symbol
from ldsx.syntax.ops import SYMBOL, Op

Node = TypeVar("Node", bound=Hashable)

ALIAS = re.compile(r"[#!][A-Za-z_][\w$.-]*")
ALIAS_DEFINITION = re.compile(rf"^({ALIAS.pattern}) = (.*)", re.MULTILINE)
"""As a compiler prints one: alone on its line."""

_SYMBOL = re.compile(rf"{STRING}|//.*|({SYMBOL})")


def reachable(seeds: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The seeds and all that they lead to, each once, in the order found."""
    found = list(dict.fromkeys(seeds))
    seen = set(found)
    for node in found:
        for neighbour in neighbours(node):
            if neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return found


def symbols_in(text: str) -> set[str]:
    """Without their `@` or quotes."""
    end = text.find("\n", text.rfind("@")) if "@" in text else 0  # most of a kernel names none
    return {_bare(name) for name in _SYMBOL.findall(text, 0, len(text) if end < 0 else end) if name}


def name_defined_by(op: Op) -> str | None:
    """The symbol that an op defines, spelt as by `symbols_in`."""
    return _bare(symbol) if (symbol := defined_symbol(op)) else None


def used_aliases(text: str, values: Mapping[str, str]) -> set[str]:
    """The aliases that a text needs, directly or through others."""

    def named_in(part: str) -> set[str]:
        return values.keys() & ALIAS.findall(part)

    return set(reachable(named_in(text), lambda name: named_in(values[name]))) if values else set()


def _bare(symbol: str) -> str:
    return symbol[1:].strip('"')
