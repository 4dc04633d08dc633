"""Padding the rows of a `__shared__` array, in its declaration.

The results stay the same if the array is only ever indexed in full, each index within its bounds.
The text shows the first. C++ requires the second, and since GPU code often breaks that rule, each
thread's bytes must also be seen to move just as their elements do.
"""

from __future__ import annotations

import re
from functools import partial

import numpy as np

from ldsx.base.edits import Advice, Edit, Fix, Remedies
from ldsx.fixes.conflicts import Traffic
from ldsx.fixes.swizzling import BANK_ROW
from ldsx.ir.integers import Lanes
from ldsx.kernels.buffers import Buffer
from ldsx.producers.hip.arrays import (
    Declaration,
    buffers_of,
    costs_in_words,
    cycles_of,
    declaration_of,
    row_of,
    use_in_the_way,
    workgroups,
)
from ldsx.producers.hip.swizzling import swizzle
from ldsx.producers.hip.text import CppText
from ldsx.producers.hip.trials import Subject, Version
from ldsx.trace.analysis import Analysis

_MOST_COMPILED = 4


def pad(subject: Subject) -> Remedies:
    """Where no padding ends the conflict at the same occupancy, a swizzle is described."""
    analysis = subject.analysis
    site = analysis.sites.get(subject.op_at(subject.finding.line, subject.finding.column))
    if not (buffer := next(filter(None, site.buffers), None) if site else None):
        return Remedies()
    declaration = declaration_of(subject.now, analysis, buffer)
    shape = declaration and row_of(buffer.type, len(declaration.brackets))
    if not (declaration and shape):
        return Remedies((), swizzle(subject, buffer, declaration))
    cpp, is_enough = subject.now.build.cpp, False
    obstacle = use_in_the_way(cpp, declaration)
    best: tuple[int, Fix, str | None] | None = None
    refused: Advice | None = None
    before = cycles_of(subject.now, declaration.start)
    for extra in _likely_paddings(analysis, buffer, *shape)[:_MOST_COMPILED]:
        edit, spelt = _edit(cpp, declaration, extra)
        title = f"Declare {spelt} on line {cpp.line(declaration.start)}"
        after = subject.tried(title, [edit])
        if isinstance(after, str):
            refused = refused or Advice(title, obstacle or after)
            continue
        cycles, ideal = cycles_of(after, declaration.start)
        if cycles < (best[0] if best else before[0]):
            why = obstacle or _moved_otherwise(subject.now, after, declaration)
            costs = costs_in_words(analysis, after, before[0], cycles, ideal)
            best = cycles, Fix(f"{title} ({costs})", (edit,)), why
        if cycles == ideal:
            is_enough = len(set(workgroups(analysis, after))) < 2
            break
    instead = () if is_enough else swizzle(subject, buffer, declaration)
    if best and best[2]:
        return Remedies((), (Advice(best[1].title, best[2]), *instead))
    if best:
        return Remedies((best[1],), instead)
    padding = (refused,) if refused else ()
    return Remedies((), (*padding, *instead) if obstacle else (*instead, *padding))


def _likely_paddings(analysis: Analysis, buffer: Buffer, columns: int, element: int) -> list[int]:
    """Those that save cycles in the trace, best first. At equal cycles the smallest is."""
    ops = [op for op, site in analysis.sites.items() if site.buffers == (buffer,)]
    traffic = Traffic(analysis, ops, 0, element)
    if not traffic.counts or not traffic.stays_within(columns):
        return []

    def estimate(extra: int) -> int:
        return traffic.total(traffic.cycles(traffic.sampled, partial(_padded, columns, extra)))

    step = max(1, min(4, max(each.width for each, _ in traffic.counts)) // element)
    costs = {extra: estimate(extra) for extra in range(step, BANK_ROW // element + 1, step)[:32]}
    now = estimate(0)
    return sorted((extra for extra in costs if costs[extra] < now), key=costs.__getitem__)


def _padded(columns: int, extra: int, index: Lanes) -> Lanes:
    return index + index // columns * extra


def _edit(cpp: CppText, declaration: Declaration, extra: int) -> tuple[Edit, str]:
    start, end = declaration.brackets[-1]
    size = cpp.code[start + 1 : end].rstrip()
    if re.search(r"[<>?|&^=,]", size):  # operators that bind less tightly than `+`
        edit = Edit(start + 1, end, f"({cpp.text[start + 1 : end]}) + {extra}")
    else:
        edit = Edit(start + 1 + len(size), start + 1 + len(size), f" + {extra}")
    spelt = cpp.text[declaration.start : edit.start] + edit.text + cpp.text[edit.end : end + 1]
    return edit, " ".join(spelt.split())


def _moved_otherwise(old: Version, new: Version, declaration: Declaration) -> str | None:
    name, rank = declaration.name, len(declaration.brackets)
    padded = {(a.kernel.name, b.name): (a, b) for a, b in buffers_of(new, declaration.start)}
    for analysis, buffer in buffers_of(old, declaration.start):
        gaps = (s for s in analysis.sites.values() if s.gap)
        for site in (each for each in gaps if buffer in each.buffers or not any(each.buffers)):
            where = old.offsets(analysis.kernel, site.op)[:1]
            place = "".join(f" on line {old.build.cpp.line(each)}" for each in where)
            return f"ldsx cannot show that the access{place} stays inside its row of {name}"
        after, wider = padded.get((analysis.kernel.name, buffer.name), (None, None))
        rows = [each and row_of(each.type, rank) for each in (buffer, wider)]
        if not (after and wider and rows[0] and rows[1]):
            return f"the compiler splits {name} up, so ldsx cannot compare its accesses"
        row, new_row = (columns * element for columns, element in (rows[0], rows[1]))
        for kind in ("load", "store", "atomic", "transfer"):
            threads, offsets = _touched(analysis, buffer, kind)
            expected = threads, _padded(row, new_row - row, offsets)
            if not all(map(np.array_equal, expected, _touched(after, wider, kind))):
                return f"an index of {name} leaves its row, so padding would change what it reaches"
    return None


def _touched(analysis: Analysis, buffer: Buffer, kind: str) -> tuple[Lanes, Lanes]:
    """Each distinct pair of a thread and a byte, in order."""
    accesses = (each for own in analysis.accesses.values() for each in own if each.kind == kind)
    footprints = {e.footprint for e in accesses if e.footprint and e.buffer is buffer}
    pairs = [
        ((each.threads.astype(np.int64) << 32) + each.offsets)[:, None] + np.arange(each.width)
        for each in footprints
    ]
    unique = np.unique(np.concatenate([np.zeros(0, np.int64), *(each.ravel() for each in pairs)]))
    return unique >> 32, unique & 0xFFFFFFFF
