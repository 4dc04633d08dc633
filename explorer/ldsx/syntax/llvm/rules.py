"""The rules of LLVM IR that hold in every version and need no types."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ldsx.syntax.brackets import STRING
from ldsx.syntax.llvm.names import LlvmNames
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Tree

_TERMINATORS = (
    "ret br switch indirectbr invoke callbr resume catchswitch catchret cleanupret unreachable"
)
_OTHERS = """
    add sub mul udiv sdiv urem srem shl lshr ashr and or xor fneg fadd fsub fmul fdiv frem
    extractelement insertelement shufflevector extractvalue insertvalue alloca load store fence
    cmpxchg atomicrmw getelementptr trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp
    ptrtoint ptrtoaddr inttoptr bitcast addrspacecast icmp fcmp phi select freeze call tail musttail
    notail va_arg landingpad catchpad cleanuppad
"""
OPCODES = (*_OTHERS.split(), *_TERMINATORS.split())

_USE = re.compile(rf";.*|(%(?:[\w$.-]++|{STRING}))|{STRING}")
_OPCODE = re.compile(r"(?m)^[ \t]*+%\S++ = (\w++)")
# The last line of a block. `]` and `to label` end a switch and an invoke.
_LAST_LINE = re.compile(
    r"(?m)^[ \t]++(?=[^\s;])(?:%\S++ = )?+(\w++|.).*+\n(?:[ \t]*+(?:;.*+)?\r?\n)*+(?=\}|\S+:)"
)
_ENDS = frozenset([*_TERMINATORS.split(), "]", "to", "uselistorder"])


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
    if undefined := set(_USE.findall(text, start, end)) - names.known_in(function) - {""}:
        use = next(each for each in _USE.finditer(text, start, end) if each[1] in undefined)
        yield *use.span(), f"use of undefined value '{use[1]}'"
    if unknown := set(_OPCODE.findall(text, start, end)).difference(OPCODES):
        word = next(each for each in _OPCODE.finditer(text, start, end) if each[1] in unknown)
        yield *word.span(1), f"'{word[1]}' is not an instruction"
    for last in _LAST_LINE.finditer(text, start, end):
        if last[1] not in _ENDS:
            yield *last.span(1), "this block ends with no terminator, such as br or ret"
