"""An XOR swizzle for a `__shared__` array. It changes every use, so the user writes it."""

from __future__ import annotations

import re
from functools import partial

from ldsx.base.edits import Advice, Edit
from ldsx.fixes.conflicts import Traffic
from ldsx.fixes.swizzling import XorSwizzle, swizzles_of
from ldsx.kernels.buffers import Buffer
from ldsx.producers.hip.arrays import (
    Declaration,
    costs_in_words,
    cycles_of,
    use_in_the_way,
    uses_of,
)
from ldsx.producers.hip.text import CppText
from ldsx.producers.hip.trials import Subject
from ldsx.syntax.types import Array, Type, size_of
from ldsx.trace.analysis import Analysis

_MOST_COMPILED = 2
_HAS_EFFECT = re.compile(r"\+\+|--|(?<![<>=!])=(?!=)")
_BY_HAND = "every access must change alike, and ldsx writes no swizzle into a source"


def swizzle(
    subject: Subject, buffer: Buffer, declaration: Declaration | None
) -> tuple[Advice, ...]:
    """One or none. Its gain is a compile's where each use can be rewritten, and else a replay's."""
    analysis, cpp = subject.analysis, subject.now.build.cpp
    shape, element = _shape_of(analysis, buffer)
    ranked = _likely_swizzles(analysis, buffer, shape, element) if element else []
    name = declaration.name if declaration else buffer.label.removeprefix("@")
    for each, share, is_ideal in ranked[:_MOST_COMPILED]:
        rows = "[…]" * (len(shape) > 2) + "[row]" * (len(shape) > 1)
        old = "column" if rows else "index"
        title = f"Write each {name}{rows}[{old}] as {name}{rows}[{each.formula(len(shape))}]"
        is_plain = declaration and len(declaration.brackets) == len(shape)
        if not (declaration and is_plain and (edits := _edits(cpp, declaration, each))):
            gain = "no conflict" if is_ideal else f"{1 - share:.0%} fewer cycles"
            return (Advice(f"{title} ({gain} in a replay, not compiled)", _BY_HAND),)
        if not isinstance(after := subject.tried(title, edits), str):
            before, (cycles, ideal) = (
                cycles_of(e, declaration.start) for e in (subject.now, after)
            )
            if cycles < before[0]:
                costs = costs_in_words(analysis, after, before[0], cycles, ideal)
                return (Advice(f"{title} ({costs})", _BY_HAND),)
    return ()


def _shape_of(analysis: Analysis, buffer: Buffer) -> tuple[tuple[int, ...], int]:
    """And the bytes in an element, or 0. A dynamic array is as long as its launch makes it."""
    type: Type = buffer.type
    shape: list[int] = []
    while isinstance(type, Array):
        shape, type = [*shape, type.count or 0], type.element
    element = size_of(type) or 0
    if element and shape == [0]:
        shape = [((analysis.total_bytes or 0) - (analysis.base_of(buffer) or 0)) // element]
    return tuple(shape), element if shape and min(shape) > 0 else 0


def _likely_swizzles(
    analysis: Analysis, buffer: Buffer, shape: tuple[int, ...], element: int
) -> list[tuple[XorSwizzle, float, bool]]:
    """Best first, each with its share of today's cycles, and whether it leaves no conflict."""
    ops = [op for op, site in analysis.sites.items() if site.buffers == (buffer,)]
    traffic = Traffic(analysis, ops, 0, element)
    if not traffic.counts or traffic.group_bits is None:
        return []
    now = traffic.total(traffic.cycles(traffic.sampled, lambda index: index))
    costs = {
        each: traffic.total(traffic.cycles(traffic.sampled, partial(each.move, shape)))
        for each in swizzles_of(shape, element, traffic.group_bits)
    }
    gaining = sorted((each for each in costs if costs[each] < now), key=costs.__getitem__)
    return [(each, costs[each] / now, costs[each] <= traffic.least_cycles) for each in gaining]


def _edits(cpp: CppText, declaration: Declaration, swizzle: XorSwizzle) -> list[Edit]:
    """Empty unless every use gives all its indices, and may have them evaluated twice."""
    if use_in_the_way(cpp, declaration):
        return []
    rank, edits = len(declaration.brackets), list[Edit]()
    for _, subscripts in uses_of(cpp, declaration):
        (start, end), (first, last) = subscripts[rank - 1], subscripts[max(rank - 2, 0)]
        if _HAS_EFFECT.search(cpp.code, first, last) or (edits and start < edits[-1].end):
            return []
        column, key = (f"({cpp.text[a + 1 : b]})" for a, b in ((start, end), (first, last)))
        edits.append(Edit(start + 1, end, swizzle.applied(column, key)))
    return edits
