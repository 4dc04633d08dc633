"""Whether two waves that write the same bytes write the same data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from ldsx.checks.cells import Cells
from ldsx.checks.collisions import Collision
from ldsx.ir.integers import Lanes
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access
from ldsx.trace.sites import accesses_by_op
from ldsx.trace.values import Int, Real, Remote, Value, Vec


class StoredData:
    def __init__(self, analysis: Analysis, cells: Cells) -> None:
        self.analysis, self.cells = analysis, cells

    @cached_property
    def _with_data(self) -> dict[Access, Access]:
        """Each write's twin in a second run, which computes what is stored."""
        sites, first = self.analysis.sites, self.analysis.accesses
        writers = {op: site.instr for op, site in sites.items() if site.kind != "load"}
        second = accesses_by_op(self.analysis.retrace(frozenset(writers.values())))
        return {a: b for op in writers for a, b in zip(first[op], second.get(op, ()), strict=False)}

    def compare(self, collision: Collision) -> tuple[bool | None, Collision]:
        """True, False or None for unknown; where they differ, the collision that shows it."""
        a, b = collision.earlier.access, collision.later.access
        if not (a.footprint and b.footprint and a in self._with_data and b in self._with_data):
            return None, collision
        if a.footprint.width != b.footprint.width:
            return None, collision
        first, second = self.cells.of(a.footprint), self.cells.of(b.footprint)
        rows = np.full(self.cells.count, -1)
        rows[first.cells[::-1]] = np.arange(len(first.cells))[::-1]
        rivals = rows[second.cells]
        pairs = (rivals >= 0) & (first.waves[rivals] != second.waves)
        these, those = first.threads[rivals[pairs]], second.threads[pairs]
        same_start = (
            a.footprint.offsets[np.searchsorted(a.footprint.threads, these)]
            == (b.footprint.offsets[np.searchsorted(b.footprint.threads, those)])
        )
        columns = [list(_numbers(self._with_data[each])) for each in (a, b)]
        known = len(these) > 0 and len(columns[0]) == len(columns[1]) > 0 and same_start.all()
        for x, y in zip(*columns, strict=True) if known else ():
            if x is None or y is None:
                known = False
            elif (differs := _at(x, these) != _at(y, those)).any():
                row = int(differs.argmax())
                cells = second.cells[pairs][those == those[row]]
                one, other = int(these[row]), int(those[row])
                return False, replace(
                    collision, earlier_thread=one, later_thread=other, cells=cells
                )
        return known or None, collision


def _numbers(access: Access) -> Iterator[Int | None]:
    """The stored elements, or the numbers that select a direct load's source; None if unknown."""
    for value in access.data:
        elements: tuple[Value, ...] = value.elements if isinstance(value, Vec) else (value,)
        for element in elements:
            number = element.offset if isinstance(element, Remote) else element
            if isinstance(number, Real):  # compared by their bits, so that a NaN equals itself
                bits = np.asarray(number.value, np.float64).view(np.int64)
                number = Int(bits if bits.ndim else int(bits))
            yield number if isinstance(number, Int) else None


def _at(number: Int, threads: Lanes) -> Lanes:
    return (
        np.full(len(threads), number.value)
        if isinstance(number.value, int)
        else number.value[threads]
    )
