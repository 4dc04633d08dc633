"""The rules of LLVM IR that hold in every version and need no types."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ldsx.syntax.brackets import STRING
from ldsx.syntax.llvm.instructions import OPCODES, TERMINATORS
from ldsx.syntax.llvm.names import LlvmNames
from ldsx.syntax.llvm.reader import LlvmOp
from ldsx.syntax.llvm.spelling import tidied
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Tree

_USE = re.compile(rf";.*|/\*(?s:.*?)\*/|(%(?:[\w$.-]++|{STRING}))|{STRING}")
_KNOWN, _ENDS = frozenset(OPCODES), frozenset([*TERMINATORS, "uselistorder"])


class Breach(NamedTuple):
    function: Op
    start: int
    end: int
    message: str


def first_breaches(tree: Tree) -> Iterator[Breach]:
    """At most one for each function, as a compiler stops at its first."""
    names = LlvmNames(tree)
    flawed = {op for flaw in tree.flaws for op in tree.ops_at(tree.offset(flaw.span))}
    for function in (op for chunk in tree.chunks for op in chunk.ops if op.is_function):
        found = () if function in flawed else _breaches(names, function)
        if first := min(found, default=None):
            yield Breach(function, *first)


def _breaches(names: LlvmNames, function: Op) -> Iterator[tuple[int, int, str]]:
    text, (start, end) = names.tree.text, names.tree.extent(function)
    known = {*names.known_in(function), ""}
    strange = set(_USE.findall(text, start, end)) - known
    if undefined := {name for name in strange if tidied(name) not in known}:
        use = next(each for each in _USE.finditer(text, start, end) if each[1] in undefined)
        yield *use.span(), f"use of undefined value '{use[1]}'"
    for block in function.regions[0]:
        for op in block.ops:
            opcode = op.instruction.opcode if isinstance(op, LlvmOp) and op.instruction else ""
            if opcode not in _KNOWN or (op is block.ops[-1] and opcode not in _ENDS):
                after = names.tree.offset(op) + op.after_name
                message = "this block ends with no terminator, such as br or ret"
                message = message if opcode in _KNOWN else f"'{opcode}' is not an instruction"
                yield after - len(opcode), after, message
