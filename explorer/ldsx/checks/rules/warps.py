"""What NVIDIA's chips do not order even within a warp: its lanes, and its stores and bulk copies.

From sm_70 the lanes of a warp are scheduled one by one, and only a barrier orders their accesses.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ldsx.base.cancel import token_in_force
from ldsx.checks.cells import Cells
from ldsx.checks.collisions import Collision, Search, conflict
from ldsx.checks.hazard_facts import Pair, Race
from ldsx.checks.hazard_problems import are_atomic, collision_of, pair_of, problem_of
from ldsx.checks.problems import Note, Problem
from ldsx.checks.wording import VERBS, bytes_phrase, iteration_phrase
from ldsx.ir.integers import Lanes
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import (
    Arrival,
    Await,
    Barrier,
    Event,
    Footprint,
    ProxyFence,
    WaveBarrier,
    is_barriers_own,
    joins_all_lanes,
)
from ldsx.trace.ordering import NEVER, Flight, Ordering

_Meeting = Barrier | WaveBarrier | Arrival | Await
_Moment = tuple[int, Flight | _Meeting]


class LaneRace(Race):
    def words(self) -> str:
        _, other, kind, iteration = self.earlier
        return (
            f"{self._later()}, which thread {other.number} of the same warp {VERBS[kind]}"
            f"{iteration_phrase(iteration)}, with no __syncwarp between them"
        )


class NoProxyFence(Pair):
    code = "missing-wait"

    def words(self) -> str:
        return (
            f"this reads {bytes_phrase(self.start, self.end, self.buffer)} asynchronously, and may "
            f"miss what {self.earlier.thread} stores there: no fence.proxy.async lies between them"
        )

    def notes(self) -> Iterable[Note]:
        yield self.earlier.op, "the store"


def check_warps(analysis: Analysis, search: Search) -> Iterator[Problem]:
    cells, ordering, events = search.cells, analysis.ordering, analysis.trace.events
    for collision in lane_collisions(ordering, events, cells, analysis.kernel.threads):
        a, b = collision.earlier, collision.later
        is_sure = not (a.access.control.doubt or b.access.control.doubt)
        if is_sure and not search.may_be_synchronised(a, b):
            fact = LaneRace(*pair_of(analysis, cells, collision), "unknown")
            problem = problem_of(analysis, collision, fact)
            yield replace(problem, severity="warning", likeness=(LaneRace, b.access.buffer))
    for collision in () if analysis.opaque else _unfenced_copies(ordering, events, cells):
        problem = problem_of(
            analysis, collision, NoProxyFence(*pair_of(analysis, cells, collision))
        )
        yield replace(problem, severity="warning", likeness=NoProxyFence)


def lane_collisions(
    ordering: Ordering, events: list[Event], cells: Cells, threads: int
) -> Iterator[Collision]:
    """Two ops by different lanes of one warp, with no barrier that both lanes passed between."""
    moments: list[_Moment] = [
        (index, each) for index, each in enumerate(events) if isinstance(each, _Meeting)
    ]
    for flight in ordering.flights:
        access = flight.access
        if not access.footprint or access.sampled or is_barriers_own(access):
            continue
        moments.append((flight.index, flight))
        if access.transfer and access.transfer.engine == "cp.async":
            if (landed := max(flight.landed or [NEVER])) != NEVER:
                moments.append((landed, flight))  # it is its thread's to wait for
    seen: set[object] = set()
    shadow = _Shadow(cells, threads)
    for stretch in _stretches(sorted(moments, key=lambda each: each[0])):
        flights = [each for _, each in stretch if isinstance(each, Flight)]
        if len(flights) > 1 and any(each.access.kind != "load" for each in flights):
            if (key := tuple(map(_likeness, stretch))) not in seen:
                seen.add(key)
                token_in_force().check()
                yield from shadow.scan(stretch)


def _likeness(moment: _Moment) -> object:
    index, what = moment
    if isinstance(what, Flight):
        return what.access.instr, what.access.footprint, index == what.index
    return type(what), *(each is None or each.tobytes() for each in (what.active, _lanes_of(what)))


def _lanes_of(barrier: _Meeting) -> Lanes | None:
    return barrier.lanes if isinstance(barrier, WaveBarrier) else None


def _stretches(moments: list[_Moment]) -> Iterator[list[_Moment]]:
    """Between barriers for all. A loop with no barrier shows nothing new after its second trip."""
    stretch: list[_Moment] = []
    repeats = Counter[object]()
    for moment in moments:
        if isinstance(moment[1], Flight):
            repeats[key := _likeness(moment)] += 1
            stretch += [moment] * (repeats[key] <= 2)
        elif joins_all_lanes(moment[1]) and moment[1].active is None:
            yield stretch
            stretch, repeats = [], Counter()
        else:
            stretch.append(moment)
    yield stretch


class _Shadow:
    """For each cell, its last writer and its last two readers: each a thread and a step."""

    def __init__(self, cells: Cells, threads: int) -> None:
        self.cells = cells
        self.threads, self.steps = np.zeros((2, 3, cells.count), np.int32)
        self.met = np.zeros((threads, 32), np.int32)
        """The step at which each thread last passed a barrier that waited for each lane."""
        self.arrived, self.heard = np.zeros(-(-threads // 32) * 32, np.int32), self.met.copy()
        """The step at which each thread last arrived; and each lane's, as of its last wait."""
        self.flights: list[Flight | None] = [None]

    def scan(self, stretch: list[_Moment]) -> Iterator[Collision]:
        self.met[:] = len(self.flights)
        for index, moment in stretch:
            if not isinstance(moment, Flight):
                self._pass(moment)
                continue
            assert moment.access.footprint
            cells, threads, _ = self.cells.of(moment.access.footprint)
            is_read = moment.access.kind == "load"
            rivals = (self._rival(moment, n, cells, threads) for n in range(1 if is_read else 3))
            if collision := next(filter(None, rivals), None):
                yield collision
                self.met[:] = len(self.flights)  # one missing barrier is one finding
            if not moment.access.transfer or index != moment.index:  # its end has its own wait
                self._mark(cells, threads, is_read)
                self.flights.append(moment)

    def _pass(self, meeting: _Meeting) -> None:
        threads = np.arange(len(self.met))
        here = threads if meeting.active is None else threads[meeting.active]
        if isinstance(meeting, Arrival):
            self.arrived[here] = len(self.flights)
        elif isinstance(meeting, Await):
            self.heard[here] = self.arrived.reshape(-1, 32)[here >> 5]
        elif (lanes := _lanes_of(meeting)) is None:
            self.met[here] = len(self.flights)
        else:
            waits = lanes[here, None] >> np.arange(32) & 1 != 0
            self.met[here] = np.where(waits, len(self.flights), self.met[here])

    def _mark(self, cells: Lanes, threads: Lanes, is_read: bool) -> None:
        step = len(self.flights)
        for order in (slice(None), slice(None, None, -1))[: 1 + is_read]:  # of lanes that share one
            if is_read:
                before = self.threads[1, cells], self.steps[1, cells]
            self.threads[int(is_read), cells[order]] = threads[order]
            self.steps[int(is_read), cells] = step
            if is_read and (moved := before[0] != self.threads[1, cells]).any():
                self.threads[2, cells[moved]], self.steps[2, cells[moved]] = (
                    e[moved] for e in before
                )

    def _rival(self, later: Flight, slot: int, cells: Lanes, threads: Lanes) -> Collision | None:
        others, steps = self.threads[slot, cells], self.steps[slot, cells]
        hits = (others != threads) & (others >> 5 == threads >> 5)
        if not hits.any():
            return None
        hits &= steps >= np.minimum(self.met[others, threads & 31], self.met[threads, others & 31])
        hits &= steps >= self.heard[threads, others & 31]
        for step in np.unique(steps[hits]).tolist():
            earlier = self.flights[step]
            if not (earlier and earlier.access.footprint and _may_meet(earlier, later)):
                continue
            rows = hits & (steps == step)
            if not slot:  # a lane that wrote the bytes too is left to the rule on stored values
                written = self.cells.of(earlier.access.footprint)
                rows &= ~np.isin(cells << 10 | threads, written.cells << 10 | written.threads)
            if rows.any():
                thread, other = int(threads[rows.argmax()]), int(others[rows.argmax()])
                shared = cells[rows & (threads == thread) & (others == other)]
                return Collision(earlier, later, other, thread, shared, later.first[thread >> 5])
        return None


def _may_meet(earlier: Flight, later: Flight) -> bool:
    a, b = earlier.access, later.access
    is_same_store = a.op is b.op and a.kind == b.kind
    return conflict(a.kind, b.kind) and not (is_same_store or are_atomic(a, b))


def _unfenced_copies(ordering: Ordering, events: list[Event], cells: Cells) -> Iterator[Collision]:
    """Bulk copies and ordinary stores go through different proxies, which no barrier orders."""
    if not any(each.access.transfer and each.access.kind == "load" for each in ordering.flights):
        return
    flights = {each.index: each for each in ordering.flights}
    stores: dict[Footprint, Flight] = {}
    met = -1
    for index, event in enumerate(events):
        if isinstance(event, _Meeting):
            met = index
        elif isinstance(event, ProxyFence):  # it covers its own threads, and those that it has met
            fenced = event.active
            stores = {
                each: store
                for each, store in stores.items()
                if not (fenced is None or store.index < met or fenced[each.threads].all())
            }
        elif (flight := flights.get(index)) and (footprint := flight.access.footprint):
            if flight.access.control.doubt:
                continue
            if flight.access.kind in ("store", "atomic") and not is_barriers_own(flight.access):
                stores[footprint] = flight
            elif flight.access.transfer and flight.access.kind == "load":
                if found := next(
                    filter(None, (_overlap(cells, s, flight) for s in stores.values())), None
                ):
                    yield found
                    stores.clear()


def _overlap(cells: Cells, store: Flight, copy: Flight) -> Collision | None:
    assert store.access.footprint and copy.access.footprint
    written, read = cells.of(store.access.footprint), cells.of(copy.access.footprint)
    if not (hits := np.isin(written.cells, read.cells)).any():
        return None
    reader = read.waves[read.cells == written.cells[hits.argmax()]][0]
    return collision_of(cells, store, int(written.waves[hits.argmax()]), copy, int(reader))
