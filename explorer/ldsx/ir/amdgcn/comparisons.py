"""Comparisons, which leave a lane mask or SCC."""

from __future__ import annotations

import re

from ldsx.ir.amdgcn.crossing import under_dpp
from ldsx.ir.amdgcn.floats import compare_floats
from ldsx.ir.amdgcn.graph import Node
from ldsx.ir.amdgcn.masks import ALL, NONE, Mask
from ldsx.ir.amdgcn.opaque import opaque_result
from ldsx.ir.amdgcn.sources import extended, source_word
from ldsx.ir.amdgcn.steps import Step
from ldsx.ir.payloads import Query
from ldsx.syntax.amdgcn.operands import SCC, Register

_COMPARISON = re.compile(r"[sv]_cmp[xk]?_(\w+)_([iuf])(16|32|64)")
_FLOAT_PREDICATES = {"o": "ord", "u": "uno", "neq": "une", "nlg": "ueq", "lg": "one"}
_FLOAT_PREDICATES |= {"nlt": "uge", "nle": "ugt", "ngt": "ule", "nge": "ult"}


def compared(step: Step, register: int) -> Node:
    instruction, masks = step.instruction, step.masks
    holds = masks.where(under_dpp(step, _condition(step), lambda: step.unknown(1)))
    if register == SCC:
        return masks.node(holds)
    first = instruction.operands[0] if instruction.destinations else None
    is_named = isinstance(first, Register) and first.first <= register < first.first + 2
    half = register - first.first if isinstance(first, Register) and is_named else register & 1
    lanes: Mask = masks.both(holds, step.exec)
    return masks.word(lanes, half) if 32 * half < masks.wave else step.graph.number(0)


def _condition(step: Step) -> Node:
    name, sources = step.instruction.name, step.instruction.operands[-2:]
    if len(sources) < 2:
        return step.unknown(1)
    if name.startswith("s_bitcmp"):
        value = step.wide(sources[0]) if name.endswith("64") else step.word(sources[0])
        return (value >> step.word(sources[1]) & 1).compare("ne" if name[8] == "1" else "eq", 0)
    found = _COMPARISON.fullmatch(name)
    if not found or found[1] == "class" or (found[2] == "f" and found[3] != "32"):
        return opaque_result(step, None)
    predicate, kind, bits = found.groups()
    if predicate in ("t", "tru", "f"):
        return step.graph.number(predicate != "f", 1)
    a, b = (
        step.wide(s) if bits == "64" else source_word(step, n, s) for n, s in enumerate(sources)
    )
    if kind == "f":
        return compare_floats(_FLOAT_PREDICATES.get(predicate, f"o{predicate}"), a, b)
    if bits == "16" or name.startswith("s_cmpk"):
        b = extended(b, f"{kind}16")
        a = extended(a, f"{kind}16") if bits == "16" else a
    if predicate in ("eq", "ne", "lg"):
        return _equal(step, a, b) if predicate == "eq" else ~_equal(step, a, b)
    if predicate not in ("lt", "le", "gt", "ge"):
        return step.unknown(1)
    ids = [each.payload for each in (a, b) if isinstance(each.payload, Query)]
    if (
        predicate == "lt"
        and ids[1:]
        and ids == [Query("block_id", ids[0].axis), Query("grid_dim", ids[0].axis)]
    ):
        return step.graph.number(1, 1)  # HIP asks this to tell whether a workgroup is a partial one
    return a.compare(f"{'s' if kind == 'i' else 'u'}{predicate}", b)


def _equal(step: Step, a: Node, b: Node) -> Node:
    """The compiler passes a condition through a register as 0 or 1, and then tests that."""
    a, b = (b, a) if a.constant is not None else (a, b)
    if b.constant is not None and a.row == "llvm.select":
        condition, *sides = a.operands
        if all(each.constant is not None for each in sides):
            yes, no = (ALL if each is b else NONE for each in sides)
            return step.masks.node(step.masks.choose(step.masks.where(condition), yes, no))
    return a.compare("eq", b)
