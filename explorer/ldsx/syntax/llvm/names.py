"""Names in LLVM IR, where every definition begins a line or is a parameter."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ldsx.base.errors import LdsxError
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.brackets import STRING, group_end, split
from ldsx.syntax.names import SIGILS, Definition, Name, NameKind, Names
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Tree

_WORD = rf"(?:[\w$.-]++|{STRING})"
_NAME = re.compile(rf'(?m);.*|^(?P<label>{_WORD})(?=:)|(?P<name>[%@]{_WORD}|[#!]\d++)|{STRING}|".*')
_LOCAL = re.compile(rf"(?m)^(?:[ \t]*+(%{_WORD}) =|({_WORD}):)")
_GLOBAL = re.compile(
    rf"(?m)^(?:([%@]{_WORD}|!\d++) =|de(?:fine|clare)\s[^@]{{0,9999}}+(@{_WORD})"
    r"|attributes (#\d++) =)"
)
_FUNCTION_NAME = re.compile(rf"@{_WORD}\s*\(")
_PARAMETER = re.compile(rf"\s(%{_WORD})$")

_Table = dict[str, Definition]


def _type_names(aliases: Aliases) -> list[str]:
    return [name for name in aliases.values if name[0] == "%"]


class LlvmNames(Names):
    """A label is spelled `%name` in a `Name`, as its uses are."""

    def __init__(self, tree: Tree) -> None:
        super().__init__(tree)
        self._functions: dict[tuple[int, int], _Table] = {}
        self._globals: dict[int, _Table] = {}

    def definition(self, name: Name) -> Definition | None:
        local = self._function_table(name.start) if name.text[0] == "%" else {}
        return local.get(name.text) or self._global_table(name.start).get(name.text)

    def visible(self, offset: int, kind: NameKind, prefix: str = "") -> Iterator[Definition]:
        local = self._function_table(offset).values() if kind in ("value", "block") else ()
        nearest = sorted(local, key=lambda d: (d.name.start > offset, abs(d.name.start - offset)))
        for each in (*nearest, *self._global_table(offset).values()):
            if each.name.text.startswith(prefix) and (kind != "block" or each.name.kind == kind):
                yield each

    def symbol_of(self, op: Op) -> Name | None:
        return next((n for n in self._on_line(self.tree.offset(op)) if n.kind == "symbol"), None)

    def known_in(self, function: Op) -> set[str]:
        """Every name that a function may use."""
        types = self.tree.chunk_at(self.tree.offset(function)).aliases.derived(_type_names)
        labels = (block.label for block in function.regions[0] if block.label)
        results = (name for op in function.children() for name in op.results)
        return {*function.arguments(), *labels, *results, *types, *self._unwritten(function)}

    def _unwritten(self, function: Op) -> list[str]:
        """The numbers that LLVM gives to parameters and, last, an entry block that lack names."""
        numbers = [-1]
        for name in function.arguments():
            numbers += [int(name[1:])] if name[1:].isdecimal() and len(name) < 12 else []
        return [f"%{number}" for number in (*numbers[1:], max(numbers) + 1)]

    def clash(self, name: Name, text: str) -> Name | None:
        target = self.definition(name)
        if target and target.op and target.is_argument and name.text[1:].isdecimal():
            entry = name._replace(text=self._unwritten(target.op)[-1])
            if not self.definition(entry) and self._occurrences(entry, *target.scope):
                raise LdsxError(
                    f"this would renumber the entry block, {entry.text}: label it first"
                )
        return super().clash(name, text)

    def _on_line(self, offset: int) -> Iterator[Name]:
        for found in _NAME.finditer(self.tree.text, *self._line_around(offset)):
            if found["label"]:
                yield Name("block", f"%{found[0]}", *found.span())
            elif found["name"]:
                yield Name(SIGILS[found[0][0]], found[0], *found.span())

    def _before(self, name: Name) -> tuple[str, ...]:
        return (name.text[0], "\n")

    def _is_only(self, target: Definition) -> bool:
        return target.op is not None

    def _function_table(self, offset: int) -> _Table:
        function = next(iter(self.tree.ops_at(offset)), None)
        if not function or not function.is_function:
            return {}
        text, scope = self.tree.text, self.tree.extent(function)
        if (table := self._functions.get(scope)) is None:
            table = {}
            head = function.text
            name_end = _FUNCTION_NAME.search(head)
            at = name_end.end() if name_end else 0
            for parameter in split(head[at : group_end(head, at - 1) - 1]):
                at = head.index(parameter, at) + len(parameter)
                if found := _PARAMETER.search(parameter):
                    name = Name("value", found[1], scope[0] + at - len(found[1]), scope[0] + at)
                    table[name.text] = Definition(name, scope, function, True)
            for found in _LOCAL.finditer(text, *scope):
                if found[1]:
                    name = Name("value", found[1], *found.span(1))
                else:
                    name = Name("block", f"%{found[2]}", *found.span(2))
                table.setdefault(name.text, Definition(name, scope, function))
            self._functions[scope] = table
        return table

    def _global_table(self, offset: int) -> _Table:
        chunk = self.tree.chunk_at(offset)
        if (table := self._globals.get(chunk.start)) is None:
            table = {}
            for found in _GLOBAL.finditer(self.tree.text, chunk.start, chunk.end):
                text, span = found[found.lastindex or 0], found.span(found.lastindex or 0)
                name = Name("symbol" if text[0] == "@" else "alias", text, *span)
                table.setdefault(text, Definition(name, (chunk.start, chunk.end)))
            self._globals[chunk.start] = table
        return table
