"""The `#attribute` and `!type` aliases of one chunk."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

from ldsx.syntax.brackets import STRING
from ldsx.syntax.ops import Op
from ldsx.syntax.types import Type, parse_type

T = TypeVar("T")

MAX_EXPANSION = 1 << 17
"""An alias that would grow past this many characters stays as its name."""
_MAX_DEPTH = 100

_REFERENCE = re.compile(rf"{STRING}|[#!][A-Za-z_][\w$.-]*")


class Aliases:
    def __init__(self, values: dict[str, str]) -> None:
        self.values = values
        self._expanded: dict[str, str] = {}
        self._types: dict[str, Type] = {}
        self._derived: dict[object, Any] = {}

    def derived(self, make: Callable[[Aliases], T]) -> T:
        """The one `make(self)`, which lasts as long as edits leave the aliases alone."""
        if make not in self._derived:
            self._derived[make] = make(self)
        made: T = self._derived[make]
        return made

    def cached_on(self, op: Op, make: Callable[[Op, Aliases], T]) -> T:
        """What an op comes to under these aliases. It lasts as long as both are unchanged."""
        if op.memo is None or op.memo[0] is not self:
            op.memo = self, make(op, self)
        made: T = op.memo[1]
        return made

    def expand(self, text: str, depth: int = 0) -> str:
        if not self.values or ("#" not in text and "!" not in text):
            return text
        room = MAX_EXPANSION

        def replace(found: re.Match[str]) -> str:
            nonlocal room
            name = found[0]
            if name not in self.values or depth > _MAX_DEPTH:
                return name
            if name not in self._expanded:
                self._expanded[name] = name  # ends a cycle
                self._expanded[name] = self.expand(self.values[name], depth + 1)
            room -= len(self._expanded[name])
            return self._expanded[name] if room > 0 else name

        return _REFERENCE.sub(replace, text)

    def type(self, text: str) -> Type:
        if (found := self._types.get(text)) is None:
            found = self._types[text] = parse_type(self.expand(text))
        return found

    def last_type(self, op: Op) -> Type:
        """The last type that an op spells, which for most ops is the result's."""
        types = op.types
        return self.type(types[-1] if types else "")

    def attribute(self, op: Op, name: str) -> str | None:
        text = op.attribute(name)
        return text and self.expand(text)
