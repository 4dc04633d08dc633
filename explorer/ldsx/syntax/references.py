"""What a text names, and all that those names lead to."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from ldsx.syntax.ops import SYMBOL

Node = TypeVar("Node", bound=Hashable)

ALIAS = r"[#!][A-Za-z_][\w$.-]*"


def reachable(seeds: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The seeds and all that they lead to, each once, the nearest first."""
    found = list(dict.fromkeys(seeds))
    seen = set(found)
    for node in found:
        found += (new := [each for each in dict.fromkeys(successors(node)) if each not in seen])
        seen.update(new)
    return found


def symbols_named(text: str) -> list[str]:
    """Each once, as spelt, with its `@`."""
    return list(dict.fromkeys(re.findall(SYMBOL, text)))


def aliases_needed(text: str, value_of: Callable[[str], str | None]) -> list[str]:
    """The defined aliases that a text uses, directly or through others."""
    find = re.compile(ALIAS).findall
    named = reachable(find(text), lambda name: find(value_of(name) or ""))
    return [name for name in named if value_of(name) is not None]
