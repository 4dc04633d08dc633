"""An instruction of LLVM IR, as a form."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from ldsx.ir.form import Form
from ldsx.ir.payloads import Immediate, OperandAt
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.llvm.instructions import Instruction
from ldsx.syntax.llvm.types import Types
from ldsx.syntax.types import Type

_NODE = re.compile(r"!\d+")
_METADATA = {"llvm.mmra": "mmra", "alias_scopes": "alias.scope", "noalias_scopes": "noalias"}
_MOST_NESTED = 3


def types_of(aliases: Aliases) -> Types:
    return Types(aliases.values)


def with_nodes(text: str, aliases: Aliases, depth: int = _MOST_NESTED) -> str:
    """Metadata, with the nodes that it refers to written out."""
    if not depth or len(text) > 1 << 12:
        return text
    return _NODE.sub(lambda n: with_nodes(aliases.values.get(n[0], ""), aliases, depth - 1), text)


class LlvmForm(Form):
    def __init__(
        self, name: str, parts: Instruction, operands: int, results: int, aliases: Aliases
    ) -> None:
        super().__init__(name, operands, results)
        self._parts, self._aliases = parts, aliases
        self.text = parts.callee if parts.callee.startswith("asm ") else ""

    @cached_property
    def types(self) -> Sequence[Type]:
        parts = self._parts
        spelled = [each.type for each in parts.operands]
        if parts.type and parts.type != "void":
            spelled.append(parts.type)
        return [self.read_type(each) for each in spelled]

    def read_type(self, text: str) -> Type:
        return self._aliases.derived(types_of).read(text)

    def attribute(self, name: str) -> str | None:
        if name == "elem_type":
            return self._parts.type
        opening = {"alignment": "align ", "syncscope": "syncscope("}.get(name)
        for flag in self._parts.flags if opening else ():
            if opening and flag.startswith(opening):
                return flag[len(opening) :].removesuffix(")").strip()
        node = self._metadata(name)
        return node and with_nodes(node, self._aliases)

    def _metadata(self, name: str) -> str | None:
        return dict(self._parts.metadata).get(_METADATA.get(name, name))

    def has(self, keyword: str, attribute: str | None = None) -> bool:
        return keyword in self._parts.flags

    def choice(self, attribute: str, names: Sequence[str]) -> str | None:
        return next((flag for flag in self._parts.flags if flag in names), None)

    def indices(self, attribute: str, group: int | str, first: int) -> tuple[Immediate, ...]:
        return self._parts.indices or tuple(map(OperandAt, range(first, self.operand_count)))

    def arguments(self, *names: str) -> list[Immediate | None]:
        return [OperandAt(n) if n < self.operand_count else None for n in range(len(names))]

    def scopes(self, attribute: str) -> frozenset[str]:
        node = self._metadata(attribute) or ""
        return frozenset(_NODE.findall(self._aliases.values.get(node, node)))

    def flags(self) -> set[str]:
        parts = self._parts
        # A call's own words are its convention and its result's attributes, which change nothing.
        own = (f for f in parts.flags if not parts.callee or f.startswith("["))
        words = {re.split(r"[ (]", flag)[0] for flag in own} - {'["convergencectrl"]'}
        return words.union(kind for kind, _ in parts.metadata)
