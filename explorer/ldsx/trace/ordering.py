"""When each access is in flight, counted in barriers, for each wave. It models only the hardware.

An access lasts from the last barrier that its wave has waited at to the next that it signals
after the access completes. Accesses of two waves are unordered exactly when those spans overlap.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from ldsx.base.records import record
from ldsx.hardware.targets import Target
from ldsx.ir.instr import Instr
from ldsx.syntax.ops import Op
from ldsx.trace.events import Access, Barrier, GlobalAccess, Mark, Trace, Wait
from ldsx.trace.values import Mask

NEVER = 1 << 62
_MOST_PENDING = 63
"""What a wave's counter can hold. LLVM too takes any older load to be done."""


@dataclass(slots=True, eq=False)
class Flight:
    access: Access
    index: int
    """Its place among the trace's events."""
    first: tuple[int, ...]
    """For each wave, the barrier interval in which it starts."""
    last: tuple[int, ...]
    """For each wave, the last interval in which it may still be under way."""
    landed: list[int] | None = None
    """For a direct load, the event at which each wave has waited for it, or NEVER."""
    unfenced: Op | None = None
    """For a store, a bare barrier that was passed before the store was known to be done."""


@record()
class Ordering:
    flights: list[Flight]
    intervals: int
    barriers: list[tuple[int, Barrier]]
    """Each with its place among the trace's events."""
    arrivals: tuple[int, ...]
    """How many barriers each wave signals."""
    early: list[tuple[Flight, Flight, int]]
    """An asynchronous load, an access near its bytes before it has landed, and their wave."""


@dataclass(slots=True)
class _Pending:
    flight: Flight
    ticket: int
    group: int


@dataclass(slots=True)
class _Wave:
    """One wave's counters. Loads return in order, so a count names which ones are done."""

    issued: int = 0
    copies_issued: int = 0
    marks: int = 0
    loads: deque[_Pending] = field(default_factory=deque)
    copies: deque[_Pending] = field(default_factory=deque)
    tickets: dict[Access | Instr, int] = field(default_factory=dict)


def order(trace: Trace, target: Target, threads: int) -> Ordering:
    return _Clock(target, threads).run(trace)


class _Clock:
    def __init__(self, target: Target, threads: int) -> None:
        self.target = target
        self.waves = [_Wave() for _ in range(-(-threads // target.wave))]
        self.waited = self.signalled = (0,) * len(self.waves)
        self.stores: list[tuple[Flight, int]] = []
        self.lds_issued = 0
        self.in_flight = 0
        self.early: dict[tuple[object, ...], tuple[Flight, Flight, int]] = {}

    def run(self, trace: Trace) -> Ordering:
        flights, barriers = [], []
        for index, event in enumerate(trace.events):
            if isinstance(event, Access):
                flights.append(self._access(event, index))
            elif isinstance(event, Barrier):
                barriers.append((index, event))
                self._barrier(event)
            elif isinstance(event, Wait):
                self._wait(event, index)
            elif isinstance(event, Mark):
                for number in self._taking_part(event.active):
                    self.waves[number].marks += 1
            elif isinstance(event, GlobalAccess) and (
                self.target.generation < 10 or not event.stores
            ):
                for wave in map(self.waves.__getitem__, self._taking_part(event.active)):
                    wave.issued += event.instructions
                    wave.tickets[event.instr] = wave.issued
        for number, wave in enumerate(self.waves):
            for queue in (wave.loads, wave.copies):
                self._land(queue, number, NEVER, NEVER)
        intervals = max(self.signalled) + 1
        return Ordering(flights, intervals, barriers, self.signalled, list(self.early.values()))

    def _taking_part(self, active: Mask | None) -> list[int] | range:
        if active is None:
            return range(len(self.waves))
        return sorted(set((np.flatnonzero(active) // self.target.wave).tolist()))

    def _access(self, access: Access, index: int) -> Flight:
        flight = Flight(access, index, self.waited, self.signalled)
        if access.kind == "transfer":
            self._issue(flight)
            return flight
        if self.in_flight:
            self._meet_pending(flight)
        self.lds_issued += 1
        if access.kind != "load":
            self.stores.append((flight, self.lds_issued))
        return flight

    def _issue(self, flight: Flight) -> None:
        transfer = flight.access.transfer
        flight.landed = [flight.index] * len(self.waves)
        for number in self._taking_part(flight.access.active):
            wave = self.waves[number]
            if transfer and transfer.per_lane:
                wave.copies_issued += 1
                wave.copies.append(_Pending(flight, wave.copies_issued, wave.marks))
            else:
                wave.issued += 1
                wave.tickets[flight.access] = wave.issued
                wave.loads.append(_Pending(flight, wave.issued, wave.marks))
            self.in_flight += 1
            self._land(wave.loads, number, wave.issued - _MOST_PENDING - 1, flight.index)
            self._land(wave.copies, number, wave.copies_issued - _MOST_PENDING - 1, flight.index)

    def _meet_pending(self, flight: Flight) -> None:
        """Note the wave's own loads that are still writing near these bytes."""
        access, own = flight.access, flight.access.footprint
        for number in self._taking_part(access.active) if own else ():
            wave = self.waves[number]
            for pending in (*wave.loads, *wave.copies):
                load = pending.flight.access
                if own and (other := load.footprint) and may_alias(load, access):
                    if own.buffer is not other.buffer or (
                        own.start < other.end and other.start < own.end
                    ):
                        key = access.instr, own, other, number
                        self.early.setdefault(key, (pending.flight, flight, number))

    def _wait(self, wait: Wait, index: int) -> None:
        if wait.lds is not None:
            self.stores = [each for each in self.stores if each[1] > self.lds_issued - wait.lds]
        for number in self._taking_part(wait.active) if self.in_flight else ():
            wave = self.waves[number]
            loads = max([0, *(wave.tickets.get(load, 0) for load in wait.after)])
            if wait.memory is not None:
                loads = max(loads, wave.issued - wait.memory)
            copies = 0 if wait.copies is None else wave.copies_issued - wait.copies
            for queue, done in ((wave.loads, loads), (wave.copies, copies)):
                if wait.groups is not None:
                    closed = (
                        p.ticket for p in reversed(queue) if p.group < wave.marks - wait.groups
                    )
                    done = max(done, next(closed, 0))
                self._land(queue, number, done, index + wait.for_next_access)

    def _land(self, queue: deque[_Pending], number: int, last_ticket: int, index: int) -> None:
        while queue and queue[0].ticket <= last_ticket:
            flight = queue.popleft().flight
            assert flight.landed
            flight.landed[number] = index
            flight.last = (
                *flight.last[:number],
                self.signalled[number],
                *flight.last[number + 1 :],
            )
            self.in_flight -= 1

    def _barrier(self, barrier: Barrier) -> None:
        # A divergent `gpu.barrier` is a fault of its own: what follows is judged as if all came.
        taking_part = set(self._taking_part(None if barrier.convergent else barrier.active))
        if barrier.signals:
            self.signalled = tuple(n + (w in taking_part) for w, n in enumerate(self.signalled))
            for flight, _ in self.stores:
                flight.unfenced = barrier.op
            self.stores = []
        if barrier.waits:
            pairs = enumerate(zip(self.signalled, self.waited, strict=True))
            self.waited = tuple(new if w in taking_part else old for w, (new, old) in pairs)


def may_alias(a: Access, b: Access) -> bool:
    if a.buffer is None or b.buffer is None or a.buffer is b.buffer:
        return True
    return a.buffer.kind == b.buffer.kind == "dynamic"
