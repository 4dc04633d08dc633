"""Whether threads that write the same bytes write the same data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from ldsx.checks.cells import Cells
from ldsx.checks.collisions import Collision
from ldsx.ir.instr import Instr
from ldsx.ir.integers import Lanes
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Footprint
from ldsx.trace.ordering import Flight
from ldsx.trace.sites import accesses_by_op
from ldsx.trace.values import Int, Mask, Real, Remote, Value, Vec

Agreement = Literal["equal", "different", "by data", "unknown"]
"""`by data`: they come from different places in global memory, which need not agree."""

MOST_EXECUTIONS = 16
"""Of one op, that are compared where its values are not equal in every run."""


class Meetings(NamedTuple):
    """Every pair of threads, one of each access, that touch a common byte."""

    these: Lanes
    those: Lanes
    are_aligned: bool
    """Each pair touches the very same bytes."""


class Comparison(NamedTuple):
    agreement: Agreement
    threads: tuple[int, int] | None = None
    """Two that differ."""


def meetings(analysis: Analysis, a: Footprint, b: Footprint, in_one_wave: bool = False) -> Meetings:
    """Of threads in different waves; or else of different lanes of one wave."""
    bases = [analysis.base_of(each.buffer) or 0 for each in (a, b)]
    order = np.argsort(a.offsets, kind="stable")
    starts, others = a.offsets[order] + bases[0], b.offsets + bases[1]
    first = np.searchsorted(starts, others - a.width, "right")
    counts = np.searchsorted(starts, others + b.width) - first
    rows = np.arange(len(others)).repeat(counts)
    places = np.arange(len(rows)) + (first + counts - counts.cumsum())[rows]
    these, those, wave = a.threads[order[places]], b.threads[rows], analysis.kernel.target.wave
    are_apart = these // wave != those // wave
    kept = ~are_apart & (these < those) if in_one_wave else are_apart
    are_aligned = a.width == b.width and bool((starts[places] == others[rows])[kept].all())
    return Meetings(these[kept], those[kept], are_aligned)


def always_equal(
    analysis: Analysis, a: Access, b: Access, met: Meetings, without_nans: bool = False
) -> bool:
    """Whether these pairs write equal values in every run in which they meet as they do here."""
    from ldsx.checks.numbering.stores import When, store_equal_values  # most kernels never ask

    when: When = (
        "one execution" if a is b else "same trip" if a.iteration == b.iteration else "any time"
    )
    first, second = (a.instr, met.these), (b.instr, met.those)
    are_aligned = met.are_aligned and a.part == b.part and (a.instr is b.instr or not a.part)
    return store_equal_values(analysis, first, second, when, are_aligned, without_nans)


class StoredData:
    def __init__(self, analysis: Analysis, cells: Cells) -> None:
        self.analysis, self.cells = analysis, cells
        self._meetings: dict[tuple[Footprint, Footprint, bool], Meetings] = {}

    def meetings(self, a: Access, b: Access, in_one_wave: bool = False) -> Meetings:
        assert a.footprint and b.footprint
        key = a.footprint, b.footprint, in_one_wave
        if key not in self._meetings:
            self._meetings[key] = meetings(self.analysis, *key)
        return self._meetings[key]

    def compare(self, collision: Collision) -> tuple[Agreement, Collision]:
        """Where two writes differ, also the collision that shows it."""
        a, b = collision.earlier.access, collision.later.access
        agreement, threads = self.between(a, b, self.meetings(a, b))
        if a is b and agreement == "equal":  # the op's first trip may be a special one
            for flight in self._repeats(a):
                again = flight.access
                agreement, threads = self.between(again, again, self.meetings(again, again))
                if agreement != "equal":
                    collision = replace(collision, earlier=flight, later=flight)
                    break
        if not threads:
            return agreement, collision
        cells = self.shared_cells(collision.earlier.access, collision.later.access, *threads)
        if not len(cells):  # they meet outside their buffer, which is a fault of its own
            return "unknown", collision
        one, other = threads
        return agreement, replace(collision, earlier_thread=one, later_thread=other, cells=cells)

    def _repeats(self, access: Access) -> list[Flight]:
        """The op's next executions, but for those that numbering has settled along with this."""
        is_settled = always_equal(self.analysis, access, access, self.meetings(access, access))
        flights = self._flights[access.instr]
        later = flights[[each.access for each in flights].index(access) + 1 :]
        kept = (
            each for each in later if not (is_settled and each.access.footprint is access.footprint)
        )
        return list(islice(kept, MOST_EXECUTIONS))

    @cached_property
    def _flights(self) -> dict[Instr, list[Flight]]:
        found = defaultdict(list)
        for flight in self.analysis.ordering.flights:
            if flight.access.footprint and not flight.access.sampled:
                found[flight.access.instr].append(flight)
        return found

    def between(self, a: Access, b: Access, met: Meetings) -> Comparison:
        self.analysis.leniencies.update([b.op][: len(met.these)])
        if not len(met.these) or always_equal(self.analysis, a, b, met):
            return Comparison("equal")
        differs = self._computed_differences(a, b, met)
        if differs is not None:
            return _first(differs, met, "different") or Comparison("equal")
        if always_equal(self.analysis, a, b, met, without_nans=True):
            return Comparison("equal")
        return _first(self._different_sources(a, b, met), met, "by data") or Comparison("unknown")

    def is_own_value(self, collision: Collision) -> bool:
        """A read meets only stores that leave the bytes as the reader would find them anyway."""
        return self._is_read_back(collision) or self._is_written_back(collision)

    def _is_written_back(self, collision: Collision) -> bool:
        """The threads that meet the read store what they have just loaded from the same bytes."""
        store, load = sorted((collision.earlier, collision.later), key=lambda f: f.access.kind)[
            ::-1
        ]
        instr, footprint = store.access.instr, store.access.footprint
        if (store.access.kind, load.access.kind) != ("store", "load") or instr.row.stored is None:
            return False
        flights = self.analysis.ordering.flights
        if not (footprint and (source := self._load_behind(instr, instr.row.stored))):
            return False
        before = (each for each in reversed(flights) if each.index < store.index)
        read = next(
            (f for f in before if f.access.instr is source or f.access.kind != "load"), None
        )
        if not read or read.access.instr is not source or read.first != store.first:
            return False
        origin, threads = read.access.footprint, self.meetings(store.access, load.access).these
        if not origin or read.access.part or store.access.part:
            return False
        if (origin.buffer, origin.width) != (footprint.buffer, footprint.width):
            return False
        was, now = (each.offsets[np.isin(each.threads, threads)] for each in (origin, footprint))
        return np.array_equal(was, now)

    def _load_behind(self, store: Instr, position: int) -> Instr | None:
        """The load whose whole value it stores."""
        kernel = self.analysis.kernel
        twin_of = kernel.with_data.body.twin_of
        source = (twin_of(store) or store).operands[position].definer
        if kernel.is_machine_code:  # its data is lifted apart, and each load under its own lanes
            while source and source.regions:
                source = source.regions[0][0].instrs[0]
            source = next((each for each in self._flights if twin_of(each) is source), None)
        return source if source and source.row.kind == "load" else None

    def _is_read_back(self, collision: Collision) -> bool:
        """The reader's own wave has just stored that value there."""
        store, load = collision.earlier.access, collision.later.access
        if (store.kind, load.kind) != ("store", "load") or not (store.footprint and load.footprint):
            return False
        written, read = self.cells.of(store.footprint), self.cells.of(load.footprint)
        waves = self.analysis.kernel.threads
        is_own = np.isin(read.cells * waves + read.waves, written.cells * waves + written.waves)
        if not is_own[np.isin(read.cells, written.cells)].all():
            return False
        during = (
            each.access
            for each in self._flights[store.instr]
            if min(each.first) <= collision.interval <= max(each.last)
        )
        return all(
            self.between(store, other, self.meetings(store, other)).agreement == "equal"
            for other in during
        )

    def shared_cells(self, a: Access, b: Access, this: int, that: int) -> Lanes:
        assert a.footprint and b.footprint
        first, second = self.cells.of(a.footprint), self.cells.of(b.footprint)
        return np.intersect1d(
            first.cells[first.threads == this], second.cells[second.threads == that]
        )

    @cached_property
    def _with_data(self) -> dict[Access, Access]:
        """Each write's twin in a second run, which computes what is stored."""
        sites, first = self.analysis.sites, self.analysis.accesses
        writers = {op: site.instr for op, site in sites.items() if site.kind != "load"}
        second = accesses_by_op(self.analysis.retrace(frozenset(writers.values())))
        return {a: b for op in writers for a, b in zip(first[op], second.get(op, ()), strict=False)}

    def _computed_differences(self, a: Access, b: Access, met: Meetings) -> Mask | None:
        """Which pairs differ in this run. None if none is known to, and some may."""
        if not (met.are_aligned and a in self._with_data and b in self._with_data):
            return None
        columns = [list(_numbers(self._with_data[each])) for each in (a, b)]
        if not len(columns[0]) == len(columns[1]) > 0:
            return None
        differs, is_whole = np.zeros(len(met.these), bool), True
        for x, y in zip(*columns, strict=True):
            if x is None or y is None:
                is_whole = False
            else:
                differs |= _at(x, met.these) != _at(y, met.those)
        return differs if is_whole or differs.any() else None

    @cached_property
    def _sources(self) -> dict[Access, Lanes]:
        from ldsx.checks.taint.sources import stored_sources

        return stored_sources(self.analysis)

    def _is_reloaded(self, store: Instr) -> bool:
        """This run was given what another load found at the address that the data comes from."""
        given, position = self.analysis.scenario.data, store.row.stored
        load = self._load_behind(store, position) if given and position is not None else None
        others = (each for each in self.analysis.kernel.body.instrs if each.op in given)
        return load is not None and any(
            e is not load and e.operands == load.operands for e in others
        )

    def _different_sources(self, a: Access, b: Access, met: Meetings) -> Mask:
        x, y = (self._sources.get(each) for each in (a, b))
        is_free = met.are_aligned and not (a.part or b.part or self._is_reloaded(a.instr))
        if x is None or y is None or not is_free:
            return np.zeros(len(met.these), bool)
        x, y = x[met.these], y[met.those]
        differs: Mask = (x != y) & (x != 0) & (y != 0)
        return differs


def _first(differs: Mask, met: Meetings, agreement: Agreement) -> Comparison | None:
    if not differs.any():
        return None
    row = differs.argmax()
    return Comparison(agreement, (int(met.these[row]), int(met.those[row])))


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
