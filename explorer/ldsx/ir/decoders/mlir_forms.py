"""MLIR's custom and generic syntax, as forms."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import count

from ldsx.ir.form import Form, UnreadableError, require
from ldsx.ir.payloads import Immediate, OperandAt
from ldsx.syntax import brackets
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.brackets import STRING
from ldsx.syntax.ops import attribute_in, integer_in, integers_in, types_in
from ldsx.syntax.types import Type

_WORD = re.compile(r"(?<![\w#!.$-])[A-Za-z_][\w$.]*+")
_KEY = re.compile(r'"([^"]*)"|([\w$.-]+)')
_ARGUMENT = re.compile(r"%(\d+)|(?<![\w.])(-?(?:0x[0-9a-fA-F]+|\d+)(?![\w.])|true\b|false\b)")
_SCOPE_ID = re.compile(rf"alias_scope<id = (distinct\[\d+\]|{STRING})")
_DYNAMIC = -(1 << 31)
"""This number, or any lower, stands for an operand in generic syntax."""


class _MlirForm(Form):
    def __init__(
        self, name: str, text: str, counts: tuple[int, int, int], aliases: Aliases, is_call: bool
    ) -> None:
        super().__init__(name, *counts)
        self.text, self._aliases, self._is_call = text, aliases, is_call

    @cached_property
    def types(self) -> Sequence[Type]:
        # A call gives an argument's attributes after its type.
        spelled = (
            each.partition(" {")[0] if each[-1:] == "}" else each for each in types_in(self.text)
        )
        return [self._aliases.type(each) for each in spelled]

    def read_type(self, text: str) -> Type:
        return self._aliases.type(text)

    def expand(self, text: str) -> str:
        return self._aliases.expand(text)

    def attribute(self, name: str) -> str | None:
        text = attribute_in(self.text, name)
        return text and self.expand(text)

    def scopes(self, attribute: str) -> frozenset[str]:
        listed = self.attribute(attribute) or ""
        return frozenset(_SCOPE_ID.findall(listed) or brackets.split(listed[1:-1]))

    @cached_property
    def _outline(self) -> tuple[str, set[str]]:
        """Its text outside all brackets and before its types; and its dictionaries' keys."""
        text, keys = self.text, set[str]()
        bare, start, typed, opened = list[str](), 0, False, -1
        for mark, depth in brackets.marks(text):
            sign = mark[0]
            opens = sign in ("(", "[", "<", "{")
            if not typed and (sign[0] == '"' or sign in (":", "->") or opens) and depth == opens:
                bare.append(text[start : mark.start()])
                typed = sign in (":", "->")
            if depth == 0 and not opens and (sign[0] == '"' or sign in ")]>}"):
                start = mark.end()
            if sign == "{" and (depth == 1 or (depth == 2 and text[mark.start() - 1] == "<")):
                opened = mark.start()
                entries = brackets.split(text[mark.end() : brackets.group_end(text, opened) - 1])
                keys.update(key[1] or key[2] for each in entries if (key := _KEY.match(each)))
        return " ".join(bare if typed else [*bare, text[start:]]), keys

    def _operands_then_attributes(self, names: Sequence[str]) -> list[Immediate | None]:
        given = range(min(self.operand_count, len(names)))
        rest = (_number(self.attribute(name)) for name in names[self.operand_count :])
        return [*map(OperandAt, given), *rest]


class CustomForm(_MlirForm):
    @cached_property
    def _keywords(self) -> list[str]:
        return _WORD.findall(self._outline[0])

    def has(self, keyword: str, attribute: str | None = None) -> bool:
        return keyword in self._keywords or (attribute or keyword) in self._outline[1]

    def choice(self, attribute: str, names: Sequence[str]) -> str | None:
        spelled = self.attribute(attribute) or self.text.partition(":")[0]
        return next((word for word in re.findall(r"\w+", spelled) if word in names), None)

    def indices(self, attribute: str, group: int | str, first: int) -> tuple[Immediate, ...]:
        if isinstance(group, str):
            listed = brackets.group_after(self.text, group) or ""
        else:
            listed = "".join(brackets.groups(self.text, "[")[group:][:1])
        items = [_ARGUMENT.search(item) for item in brackets.split(listed)]
        require(all(items), "an index is neither a number nor a value")
        return tuple(_immediate(item) for item in items if item)

    def arguments(self, *names: str) -> list[Immediate | None]:
        if self._is_call:
            return self._operands_then_attributes(names)
        listed = [_immediate(found) for found in _ARGUMENT.finditer(self._outline[0])]
        rest = (_number(self.attribute(name)) for name in names[len(listed) :])
        return [*listed[: len(names)], *rest]

    def flags(self) -> set[str]:
        return set() if self._is_call else {*self._keywords, *self._outline[1]}


class GenericForm(_MlirForm):
    generic = True

    def has(self, keyword: str, attribute: str | None = None) -> bool:
        return (self.attribute(attribute or keyword) or "").partition(" ")[0] != "false" and (
            (attribute or keyword) in self._outline[1]
        )

    def choice(self, attribute: str, names: Sequence[str]) -> str | None:
        spelled = self.attribute(attribute) or ""
        if (number := integer_in(spelled)) is not None:
            return names[number] if 0 <= number < len(names) else None
        return next((word for word in re.findall(r"\w+", spelled) if word in names), None)

    def indices(self, attribute: str, group: int | str, first: int) -> tuple[Immediate, ...]:
        positions = count(first)
        listed = integers_in((self.attribute(attribute) or "").partition(" : tensor")[0])
        found = tuple(OperandAt(next(positions)) if n <= _DYNAMIC else n for n in listed)
        require(next(positions) <= max(first, self.operand_count), "an operand is missing")
        return found

    def arguments(self, *names: str) -> list[Immediate | None]:
        return self._operands_then_attributes(names)

    def flags(self) -> set[str]:
        return set() if self._is_call else self._outline[1]


def _number(text: str | None) -> int | None:
    return int(text == "true") if text in ("true", "false") else integer_in(text)


def _immediate(found: re.Match[str]) -> Immediate:
    number = OperandAt(int(found[1])) if found[1] else _number(found[2])
    if number is None:
        raise UnreadableError("a number is too long")
    return number
