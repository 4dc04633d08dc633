"""Names in assembly: labels, and the symbols that `.set` gives values."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from ldsx.syntax.amdgcn.expressions import NAME
from ldsx.syntax.amdgcn.ops import FunctionOp
from ldsx.syntax.names import Definition, Name, NameKind, Names
from ldsx.syntax.ops import Op

_DEFINED = re.compile(
    rf"(?m)^[ \t]*+(?:(?:[0-9a-f]{{8,16}} <)?({NAME})>?:|\.(?:set|equ)\s+({NAME})|({NAME})\s*=)"
)
_WORD = re.compile(rf"(?:;|//).*|(?<![\w.$])({NAME})")


class AssemblyNames(Names):
    """They have no sigils. A function is a `symbol`, a label a `block`, and the rest `alias`es."""

    @cached_property
    def _table(self) -> dict[str, Definition]:
        tree, found = self.tree, dict[str, Definition]()
        functions = {op.symbol: op for op in tree.chunks[0].ops if isinstance(op, FunctionOp)}
        metadata = tree.text.find(".amdgpu_metadata"), tree.text.find(".end_amdgpu_metadata")
        for defined in _DEFINED.finditer(tree.text):
            text, group = defined[defined.lastindex or 0], defined.lastindex or 0
            if text not in found and not metadata[0] < defined.start() < metadata[1]:
                kind: NameKind = (
                    "symbol" if text in functions else "block" if group == 1 else "alias"
                )
                name = Name(kind, text, *defined.span(group))
                found[text] = Definition(name, (0, len(tree.text)), functions.get(text))
        return found

    def _names(self, start: int, end: int) -> Iterator[Name]:
        for word in _WORD.finditer(self.tree.text, start, end):
            if known := self._table.get(word[1]):
                yield Name(known.name.kind, word[1], *word.span(1))

    def at(self, offset: int) -> Name | None:
        text = self.tree.text
        line = text.rfind("\n", 0, offset) + 1, text.find("\n", offset) % (len(text) + 1)
        return next((each for each in self._names(*line) if each.start <= offset <= each.end), None)

    def definition(self, name: Name) -> Definition | None:
        return self._table.get(name.text)

    def references(self, name: Name) -> list[Name]:
        text = self.tree.text
        starts = (found.start() for found in re.finditer(re.escape(name.text), text))
        found = (self.at(start) for start in starts)
        return list(dict.fromkeys(each for each in found if each and each.text == name.text))

    def visible(self, offset: int, kind: NameKind, prefix: str = "") -> Iterator[Definition]:
        for text, each in self._table.items():
            if each.name.kind == kind and text.startswith(prefix):
                yield each

    def symbol_of(self, op: Op) -> Name | None:
        own = self._table.get(op.symbol or "")
        return own.name if own else None

    def clash(self, name: Name, text: str) -> Name | None:
        return self._table[text].name if text in self._table else None
