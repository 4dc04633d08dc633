"""The table of what each op means.

A meaning reads its op once and returns the function that runs it: operands' values in, the
result's value (or a list of them) out.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

from ldsx.syntax.ops import Op
from ldsx.trace.values import Value

if TYPE_CHECKING:
    from ldsx.trace.machine import Machine

Run = Callable[..., "Value | list[Value] | None"]
Meaning = Callable[[Op, "Machine"], Run]

_by_name: dict[str, Meaning] = {}
_by_pattern: list[tuple[re.Pattern[str], Meaning]] = []


def means(*names: str, pattern: str | None = None) -> Callable[[Meaning], Meaning]:
    def register(meaning: Meaning) -> Meaning:
        _by_name.update(dict.fromkeys(names, meaning))
        if pattern:
            _by_pattern.append((re.compile(pattern), meaning))
        return meaning

    return register


@lru_cache(maxsize=2048)
def find_meaning(name: str) -> Meaning | None:
    return _by_name.get(name) or next((m for p, m in _by_pattern if p.fullmatch(name)), None)


def has_meaning(name: str) -> bool:
    return find_meaning(name) is not None
