"""Padding the rows of a `__shared__` array, in its declaration.

The results stay the same if the array is only ever indexed in full, each index within its bounds.
The text shows the first. C++ requires the second, and since GPU code often breaks that rule, each
thread's bytes must also be seen to move just as their elements do.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ldsx.base.edits import Advice, Edit, Fix, Remedies
from ldsx.fixes.conflicts import Traffic
from ldsx.hardware.targets import occupancy
from ldsx.ir.integers import Lanes
from ldsx.kernels.buffers import Buffer
from ldsx.producers.hip.text import CppText
from ldsx.producers.hip.trials import Subject, Version
from ldsx.syntax.types import Array, Type, size_of
from ldsx.trace.analysis import Analysis

_BANK_ROW = 256
_MOST_COMPILED = 4
_WHOLE_READ = re.compile(
    r"\*\s*\(?\s*\([\w\s:<>,]+\*\s*\)\s*\(?\s*&\s*$|\*\s*reinterpret_cast\s*<[^;(]+\*\s*>\s*\(\s*&\s*$"
)
"""An element's address, cast to a wider type and used at once."""
_ADDRESS = re.compile(r"(?:^|[^\w\])\s&]|\*\s*\)|\breturn)\s*&\s*\(?\s*$")


class _Declaration(NamedTuple):
    name: str
    start: int
    brackets: list[tuple[int, int]]


def pad(subject: Subject) -> Remedies:
    """Nothing, unless the array has rows and is declared in the source."""
    analysis, cpp = subject.analysis, subject.now.build.cpp
    site = analysis.sites.get(subject.op_at(subject.finding.line, subject.finding.column))
    buffer = next(filter(None, site.buffers), None) if site else None
    declaration = buffer and _declaration(subject.now, analysis, buffer)
    shape = buffer and declaration and _row_of(buffer.type, len(declaration.brackets))
    if not (buffer and declaration and shape):
        return Remedies()
    obstacle = _use_in_the_way(cpp, declaration)
    best: tuple[int, Fix, str | None] | None = None
    refused: Advice | None = None
    before = _cycles(subject.now, declaration.start)
    for extra in _likely_paddings(analysis, buffer, *shape)[:_MOST_COMPILED]:
        edit, spelt = _edit(cpp, declaration, extra)
        title = f"Declare {spelt} on line {cpp.line(declaration.start)}"
        after = subject.tried(title, [edit])
        if isinstance(after, str):
            refused = refused or Advice(title, obstacle or after)
            continue
        cycles, ideal = _cycles(after, declaration.start)
        if cycles < (best[0] if best else before[0]):
            why = obstacle or _moved_otherwise(subject.now, after, declaration)
            costs = _costs(analysis, after, before[0], cycles, ideal)
            best = cycles, Fix(f"{title} ({costs})", (edit,)), why
        if cycles == ideal:
            break
    if best and best[2]:
        return Remedies((), (Advice(best[1].title, best[2]),))
    return Remedies((best[1],)) if best else Remedies((), (refused,) if refused else ())


def _declaration(version: Version, analysis: Analysis, buffer: Buffer) -> _Declaration | None:
    origin, cpp = analysis.kernel.origin_of(buffer.op), version.build.cpp
    if not (buffer.kind == "static" and origin and origin.name and version.build.has(origin)):
        return None
    line = cpp.line_start(origin.line), cpp.line_start(origin.line + 1)
    named = re.compile(rf"\b{re.escape(origin.name)}\b").search(cpp.code, *line)
    return named and _Declaration(origin.name, named.start(), cpp.subscripts(named.end()))


def _row_of(type: Type, rank: int) -> tuple[int, int] | None:
    """The elements in a row, and the bytes in an element."""
    for _ in range(rank - 1):
        type = type.element if isinstance(type, Array) else type
    if rank < 2 or not isinstance(type, Array) or not type.count:
        return None
    element = size_of(type.element)
    return (type.count, element) if element else None


def _likely_paddings(analysis: Analysis, buffer: Buffer, columns: int, element: int) -> list[int]:
    """Those that save cycles in the trace, best first. At equal cycles the smallest is."""
    ops = [op for op, site in analysis.sites.items() if site.buffers == (buffer,)]
    traffic = Traffic(analysis, ops, 0, element)
    if not traffic.counts or not traffic.stays_within(columns):
        return []

    def estimate(extra: int) -> int:
        return traffic.total(traffic.cycles(traffic.sampled, partial(_padded, columns, extra)))

    step = max(1, min(4, max(each.width for each, _ in traffic.counts)) // element)
    costs = {extra: estimate(extra) for extra in range(step, _BANK_ROW // element + 1, step)[:32]}
    now = estimate(0)
    return sorted((extra for extra in costs if costs[extra] < now), key=costs.__getitem__)


def _padded(columns: int, extra: int, index: Lanes) -> Lanes:
    return index + index // columns * extra


def _edit(cpp: CppText, declaration: _Declaration, extra: int) -> tuple[Edit, str]:
    start, end = declaration.brackets[-1]
    size = cpp.code[start + 1 : end].rstrip()
    if re.search(r"[<>?|&^=,]", size):  # operators that bind less tightly than `+`
        edit = Edit(start + 1, end, f"({cpp.text[start + 1 : end]}) + {extra}")
    else:
        edit = Edit(start + 1 + len(size), start + 1 + len(size), f" + {extra}")
    spelt = cpp.text[declaration.start : edit.start] + edit.text + cpp.text[edit.end : end + 1]
    return edit, " ".join(spelt.split())


def _use_in_the_way(cpp: CppText, declaration: _Declaration) -> str | None:
    """Code that this compile left out counts too, and so does any macro."""
    name, (first, last) = declaration.name, cpp.scope_of(declaration.start)
    for use in re.finditer(rf"(?<![\w.])(?<!->){re.escape(name)}\b", cpp.code):
        at = use.start()
        if at == declaration.start or not (first <= at <= last or cpp.is_in_macro(at)):
            continue
        subscripts, before = cpp.subscripts(use.end()), cpp.code[max(0, at - 200) : at]
        if len(subscripts) < len(declaration.brackets):
            return (
                f"line {cpp.line(at)} uses {name} without all its indices, so may rely on its shape"
            )
        is_offset = re.match(r"\s*[-+]", cpp.code[subscripts[-1][1] + 1 :][:80])
        if _ADDRESS.search(before) and (is_offset or not _WHOLE_READ.search(before)):
            return f"line {cpp.line(at)} takes an address in {name}, which may reach other rows"
    return None


def _uses(version: Version, declared_at: int) -> Iterator[tuple[Analysis, Buffer]]:
    """A template's array is another buffer in each of its kernels."""
    for analysis in version.analyses():
        for buffer in analysis.kernel.buffers:
            found = _declaration(version, analysis, buffer)
            if found and found.start == declared_at:
                yield analysis, buffer


def _cycles(version: Version, declared_at: int) -> tuple[int, int]:
    """Those of a wave's accesses to the array, and what they would be with no conflict."""
    uses = _uses(version, declared_at)
    sites = [s for analysis, buffer in uses for s in analysis.sites.values() if buffer in s.buffers]
    return (
        round(sum((each.cycles or 0) * each.executions for each in sites)),
        round(sum((each.ideal_cycles or 0) * each.executions for each in sites)),
    )


def _moved_otherwise(old: Version, new: Version, declaration: _Declaration) -> str | None:
    name, rank = declaration.name, len(declaration.brackets)
    padded = {(a.kernel.name, b.name): (a, b) for a, b in _uses(new, declaration.start)}
    for analysis, buffer in _uses(old, declaration.start):
        gaps = (s for s in analysis.sites.values() if s.gap)
        for site in (each for each in gaps if buffer in each.buffers or not any(each.buffers)):
            where = old.offsets(analysis.kernel, site.op)[:1]
            place = "".join(f" on line {old.build.cpp.line(each)}" for each in where)
            return f"ldsx cannot show that the access{place} stays inside its row of {name}"
        after, wider = padded.get((analysis.kernel.name, buffer.name), (None, None))
        rows = [each and _row_of(each.type, rank) for each in (buffer, wider)]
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


def _costs(before: Analysis, new: Version, old_cycles: int, cycles: int, ideal: int) -> str:
    kernel, after = before.kernel, new.document.analysis(before.kernel.name)
    extra = (after.layout.static_bytes or 0) - (before.layout.static_bytes or 0)
    gain = f"{old_cycles:,} → {cycles:,} cycles a wave"
    costs = [*["no conflict"] * (cycles == ideal), gain, f"{extra:+,} bytes"]
    if before.total_bytes is not None and after.total_bytes is not None:
        was, now = (
            occupancy(kernel.target, size, kernel.threads).workgroups_per_cu
            for size in (before.total_bytes, after.total_bytes)
        )
        change = f"still {was}" if was == now else f"{was} → {now}"
        costs.append(f"{change} workgroups per {kernel.target.unit}")
    return ", ".join(costs)
