"""A `__shared__` array in the source: its declaration, its uses, and what they cost."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ldsx.hardware.targets import occupancy
from ldsx.kernels.buffers import Buffer
from ldsx.producers.hip.text import CppText
from ldsx.producers.hip.trials import Version
from ldsx.syntax.types import Array, Type, size_of
from ldsx.trace.analysis import Analysis

_WHOLE_READ = re.compile(
    r"\*\s*\(?\s*\([\w\s:<>,]+\*\s*\)\s*\(?\s*&\s*$|\*\s*reinterpret_cast\s*<[^;(]+\*\s*>\s*\(\s*&\s*$"
)
"""An element's address, cast to a wider type and used at once."""
_ADDRESS = re.compile(r"(?:^|[^\w\])\s&]|\*\s*\)|\breturn)\s*&\s*\(?\s*$")

Brackets = list[tuple[int, int]]


class Declaration(NamedTuple):
    name: str
    start: int
    brackets: Brackets


def declaration_of(version: Version, analysis: Analysis, buffer: Buffer) -> Declaration | None:
    origin, cpp = analysis.kernel.origin_of(buffer.op), version.build.cpp
    if not (buffer.kind == "static" and origin and origin.name and version.build.has(origin)):
        return None
    line = cpp.line_start(origin.line), cpp.line_start(origin.line + 1)
    named = re.compile(rf"\b{re.escape(origin.name)}\b").search(cpp.code, *line)
    return named and Declaration(origin.name, named.start(), cpp.subscripts(named.end()))


def row_of(type: Type, rank: int) -> tuple[int, int] | None:
    """The elements in a row, and the bytes in an element."""
    for _ in range(rank - 1):
        type = type.element if isinstance(type, Array) else type
    if rank < 2 or not isinstance(type, Array) or not type.count:
        return None
    element = size_of(type.element)
    return (type.count, element) if element else None


def uses_of(cpp: CppText, declaration: Declaration) -> Iterator[tuple[int, Brackets]]:
    """Code that this compile left out counts too, and so does any macro."""
    first, last = cpp.scope_of(declaration.start)
    for use in re.finditer(rf"(?<![\w.])(?<!->){re.escape(declaration.name)}\b", cpp.code):
        if (at := use.start()) != declaration.start and (
            first <= at <= last or cpp.is_in_macro(at)
        ):
            yield at, cpp.subscripts(use.end())


def use_in_the_way(cpp: CppText, declaration: Declaration) -> str | None:
    name = declaration.name
    for at, subscripts in uses_of(cpp, declaration):
        before = cpp.code[max(0, at - 200) : at]
        if len(subscripts) < len(declaration.brackets):
            return (
                f"line {cpp.line(at)} uses {name} without all its indices, so may rely on its shape"
            )
        is_offset = re.match(r"\s*[-+]", cpp.code[subscripts[-1][1] + 1 :][:80])
        if _ADDRESS.search(before) and (is_offset or not _WHOLE_READ.search(before)):
            return f"line {cpp.line(at)} takes an address in {name}, which may reach other rows"
    return None


def buffers_of(version: Version, declared_at: int) -> Iterator[tuple[Analysis, Buffer]]:
    """A template's array is another buffer in each of its kernels."""
    for analysis in version.analyses():
        for buffer in analysis.kernel.buffers:
            found = declaration_of(version, analysis, buffer)
            if found and found.start == declared_at:
                yield analysis, buffer


def cycles_of(version: Version, declared_at: int) -> tuple[int, int]:
    """Those of a wave's accesses to the array, and what they would be with no conflict."""
    uses = buffers_of(version, declared_at)
    sites = [s for analysis, buffer in uses for s in analysis.sites.values() if buffer in s.buffers]
    return (
        round(sum((each.cycles or 0) * each.executions for each in sites)),
        round(sum((each.ideal_cycles or 0) * each.executions for each in sites)),
    )


def workgroups(before: Analysis, new: Version) -> list[int]:
    """How many fit before an edit and after it; empty if that is not known."""
    kernel = before.kernel
    sizes = [each.total_bytes for each in (before, new.document.analysis(kernel.name))]
    if None in sizes:
        return []
    return [occupancy(kernel.target, size or 0, kernel.threads).workgroups_per_cu for size in sizes]


def costs_in_words(before: Analysis, new: Version, old_cycles: int, cycles: int, ideal: int) -> str:
    kernel, after = before.kernel, new.document.analysis(before.kernel.name)
    extra = (after.layout.static_bytes or 0) - (before.layout.static_bytes or 0)
    gain = f"{old_cycles:,} → {cycles:,} cycles a wave"
    costs = [*["no conflict"] * (cycles == ideal), gain, f"{extra:+,} bytes"]
    if fitting := workgroups(before, new):
        was, now = fitting
        change = f"still {was}" if was == now else f"{was} → {now}"
        costs.append(f"{change} workgroups per {kernel.target.unit}")
    return ", ".join(costs)
