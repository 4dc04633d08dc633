"""When each access is in flight, counted in barriers, for each wave. It models only the hardware.

An access lasts from the last barrier that its wave has waited at to the next that it signals
after the access completes. Accesses of two waves are unordered exactly when those spans overlap.
Barriers for only some of the waves order more than that: see `waiting/handoffs.py`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ldsx.base.records import record
from ldsx.hardware.counters import largest_count
from ldsx.hardware.targets import Target
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Engine
from ldsx.trace.events import (
    Access,
    Arrival,
    Await,
    Barrier,
    Event,
    Footprint,
    GlobalAccess,
    Mark,
    Permute,
    Trace,
    Wait,
)
from ldsx.trace.values import Mask
from ldsx.trace.waiting.lds_queue import Issued, LdsQueue
from ldsx.trace.waiting.queues import (
    IN_ORDER,
    MOST_PENDING,
    NEVER,
    CopyQueue,
    Flight,
    GroupQueue,
    Schedule,
    members,
)

__all__ = ["NEVER", "Clock", "Flight", "Ordering", "may_alias", "order"]


@record()
class Ordering:
    flights: list[Flight]
    intervals: int
    barriers: list[tuple[int, Barrier]]
    """Each with its place among the trace's events."""
    arrivals: tuple[int, ...]
    """How many barriers each wave signals."""
    early: list[tuple[Flight, Flight, int]]
    """An access, a later one near its bytes that may not wait for it, and their wave."""
    schedule: Schedule | None = None
    """Where there are handoffs. The flights are then in its order, and no longer in the trace's."""
    assumes_release: bool = False
    """A fence completed a direct load, in a file that does not say which LLVM made it."""


def order(trace: Trace, target: Target, threads: int) -> Ordering:
    clock = Clock(target, threads)
    for event in trace.events:
        clock.feed(event)
    return clock.finish(trace.events)


class Clock:
    def __init__(self, target: Target, threads: int) -> None:
        self.target, self.threads = target, threads
        self.waves = -(-threads // target.wave)
        self._all = (1 << self.waves) - 1
        self.waited = self.signalled = (0,) * self.waves
        self.flights: list[Flight] = []
        self.barriers: list[tuple[int, Barrier]] = []
        self.lds = LdsQueue(self.waves_in)
        self.queues: dict[tuple[Engine, int], CopyQueue] = defaultdict(CopyQueue)
        self.groups: dict[Engine, GroupQueue] = {}
        self.marks = [0] * self.waves
        self.returns: dict[tuple[Instr, int], tuple[int, int]] = {}
        """For a global load and a wave: the direct loads before these events are older than it,
        whatever the compiler does, and as it is written."""
        self.flying: dict[tuple[Footprint, Engine], Flight] = {}
        self.has_handoffs = False
        self._index = -1
        self._is_amd = target.is_amd
        self._assumes_release = False
        self._last_mask: tuple[Mask | None, int] = None, self._all
        self._early: dict[tuple[object, ...], tuple[Flight, Flight, int]] = {}

    def feed(self, event: Event) -> None:
        self._index += 1
        if isinstance(event, Access):
            self._access(event)
        elif isinstance(event, Wait):
            self._wait(event)
        elif isinstance(event, Barrier):
            self._barrier(event)
        elif isinstance(event, GlobalAccess):
            self._global_access(event)
        elif isinstance(event, Mark) and event.engine:
            self._groups(event.engine).close(event.active)
        elif isinstance(event, Mark):
            for wave in members(self.waves_in(event.active)):
                self.marks[wave] += 1
        elif isinstance(event, Permute):
            self.lds.pending.append(Issued(None, event.active))
        elif isinstance(event, Arrival | Await):
            self.has_handoffs = True
            if isinstance(event, Arrival) and event.per_wave:
                self._pass_named(event)

    def _pass_named(self, arrival: Arrival) -> None:
        for issued in self.lds.pending:
            if (flight := issued.flight) and flight.access.kind != "load":
                waves = members(self.lds.waiting_for(issued) & self.waves_in(arrival.active))
                flight.passed = (flight.passed or {}) | dict.fromkeys(waves, self._index)

    def finish(self, events: Sequence[Event]) -> Ordering:
        """`events` are all that were fed. What was never waited for lasts to the end."""
        self.lds.leave(0, self._all)
        for (_, wave), queue in self.queues.items():
            for flight in queue.take(NEVER):
                self._land(flight, wave, NEVER)
        for groups in self.groups.values():
            for flight, waves in groups.take(None, -1):
                for wave in waves:
                    self._land(flight, wave, NEVER)
        found = max(self.signalled) + 1, self.barriers, self.signalled, list(self._early.values())
        if not self.has_handoffs:
            return Ordering(self.flights, *found, None, self._assumes_release)
        from ldsx.trace.waiting.handoffs import Player

        played = Player(self.flights, self.target.wave, self.threads).play(events, self.waves_in)
        # A write counts from its first turn, and a read from its last.
        places: dict[Flight, int] = {}
        for place, (flight, _, _) in enumerate(played.turns):
            if flight.access.kind in ("load", "atomic") or flight not in places:
                places[flight] = place
        unplayed = {"load": NEVER, "atomic": NEVER}  # behind an endless wait
        flights = sorted(self.flights, key=lambda f: places.get(f, unplayed.get(f.access.kind, -1)))
        return Ordering(flights, *found, played, self._assumes_release)

    def waves_in(self, active: Mask | None) -> int:
        """A bit for each wave that has one of these threads."""
        if active is None:
            return self._all
        if active is not self._last_mask[0]:
            starts = np.arange(0, len(active), self.target.wave)
            present = np.packbits(np.logical_or.reduceat(active, starts), bitorder="little")
            self._last_mask = active, int.from_bytes(present.tobytes(), "little")
        return self._last_mask[1]

    def _groups(self, engine: Engine) -> GroupQueue:
        if engine not in self.groups:
            self.groups[engine] = GroupQueue(self.waves, self.target.wave, self.threads)
        return self.groups[engine]

    def _access(self, access: Access) -> None:
        flight = Flight(access, self._index, self.waited, self.signalled)
        self.flights.append(flight)
        if self.flying and access.footprint:
            self._meet_copies(flight, access.footprint)
        if access.transfer or access.kind == "transfer":
            self._issue(flight)
        elif self._is_amd:  # NVIDIA's barriers wait for all ordinary accesses
            self.lds.pending.append(Issued(flight, access.active))

    def _issue(self, flight: Flight) -> None:
        access, transfer = flight.access, flight.access.transfer
        engine = transfer.engine if transfer else "memory"
        waves = list(members(self.waves_in(access.active)))
        flight.landed = [NEVER if wave in waves else flight.index for wave in range(self.waves)]
        self.has_handoffs |= bool(transfer and transfer.barrier)
        if engine == "bulk" and access.kind == "transfer":  # only its barrier hears of its end
            return
        if access.footprint:
            self.flying[access.footprint, engine] = flight
            if engine in ("copies", "stores", "tensors"):
                self._meet_stores(flight, access.footprint)
        if engine in ("cp.async", "bulk", "wgmma", "events"):
            self._groups(engine).add(flight)
            return
        for wave in waves:
            queue = self.queues[engine, wave]
            queue.add(flight, self.marks[wave])
            for done in queue.take(queue.issued - MOST_PENDING - 1):
                self._land(done, wave, flight.index)

    def _global_access(self, access: GlobalAccess) -> None:
        if access.stores and self.target.generation >= 10:
            return
        for wave in members(self.waves_in(access.active)):
            queue, index = self.queues["memory", wave], self._index
            if not queue.pending:
                self.returns.pop((access.instr, wave), None)
                continue
            passed = min(access.overtakes, len(queue.pending))
            surely = queue.pending[-passed].flight.index if passed else index
            self.returns[access.instr, wave] = surely, index
            queue.add_ordinary(access.instructions, access.sure, access.overtakes)
            for done in queue.take(queue.issued - MOST_PENDING - 1):
                self._land(done, wave, index)

    def _meet_copies(self, flight: Flight, own: Footprint) -> None:
        """Note the wave's own copies that are still at work near these bytes."""
        access = flight.access
        for (other, engine), copy in self.flying.items():
            if own.buffer is other.buffer and (own.end <= other.start or other.end <= own.start):
                continue
            if access.kind == copy.access.kind == "load" or not may_alias(copy.access, access):
                continue
            if access.transfer and access.transfer.engine == engine and engine in IN_ORDER:
                continue
            assert copy.landed
            for wave in members(self.waves_in(access.active)):
                if copy.landed[wave] == NEVER:
                    self._early.setdefault((access.instr, own, other, wave), (copy, flight, wave))

    def _meet_stores(self, copy: Flight, own: Footprint) -> None:
        """An asynchronous copy does not take its turn behind the wave's own stores."""
        for issued in self.lds.pending[-MOST_PENDING:]:
            store = issued.flight
            if store and store.access.kind != "load" and may_alias(store.access, copy.access):
                for wave in members(
                    self.lds.waiting_for(issued) & self.waves_in(copy.access.active)
                ):
                    key = copy.access.instr, own, store.access.footprint, wave
                    self._early.setdefault(key, (store, copy, wave))

    def _wait(self, wait: Wait) -> None:
        if self.lds.pending and wait.lds is not None:
            self.lds.leave(wait.lds, self.waves_in(wait.active))
        elif wait.after and isinstance(last := wait.after[-1], Access) and not last.transfer:
            self.lds.complete(last, self.waves_in(wait.active))
        index = self._index + wait.for_next_access
        if wait.engine and wait.groups is not None:
            for flight, done in self._groups(wait.engine).take(wait.active, wait.groups):
                for wave in done:
                    self._land(flight, wave, index)
            return
        for (engine, wave), queue in self.queues.items():
            if queue.pending and self.waves_in(wait.active) >> wave & 1:
                self._wait_in(queue, wave, wait, wait.leaves(engine), engine == "memory", index)

    def _wait_in(
        self, queue: CopyQueue, wave: int, wait: Wait, left: int | None, shared: bool, index: int
    ) -> None:
        surely = as_written = 0
        if wait.likely_after and shared:
            hoped = (p.flight for p in queue.pending if p.flight.access in wait.likely_after)
            loads = (each for each in wait.likely_after if isinstance(each, Instr))
            returned = (self.returns.get((each, wave), (0, 0))[1] for each in loads)
            as_written = max([*returned, *(flight.index + 1 for flight in hoped)], default=0)
        if wait.after and shared:
            for each in (each for each in wait.after if isinstance(each, Instr)):
                sure, written = self.returns.get((each, wave), (0, 0))
                surely, as_written = max(surely, sure), max(as_written, written)
            named = (p.flight for p in reversed(queue.pending) if p.flight.access in wait.after)
            surely = max(surely, next((flight.index + 1 for flight in named), 0))
        group = 0 if wait.groups is None else self.marks[wave] - wait.groups
        for flight in queue.take(0 if left is None else queue.issued - left, surely, group):
            self._land(flight, wave, index)
            self._assumes_release |= bool(wait.fence and not wait.fence.llvm)
        ticket = 0 if left is None else queue.written - left
        for pending in queue.pending:
            if pending.written > ticket and pending.flight.index >= as_written:
                break
            pending.flight.hoped = pending.flight.hoped or {}
            pending.flight.hoped.setdefault(wave, (index, self.signalled[wave]))

    def _land(self, flight: Flight, wave: int, index: int) -> None:
        assert flight.landed
        flight.landed[wave] = index
        if flight.last[wave] != self.signalled[wave]:
            flight.last = (*flight.last[:wave], self.signalled[wave], *flight.last[wave + 1 :])
        access = flight.access
        if access.footprint and access.transfer and NEVER not in flight.landed:
            if self.flying.get(key := (access.footprint, access.transfer.engine)) is flight:
                del self.flying[key]

    def _barrier(self, barrier: Barrier) -> None:
        self.barriers.append((self._index, barrier))
        # A divergent `gpu.barrier` is a fault of its own: what follows is judged as if all came.
        waves = self.waves_in(None if barrier.convergent else barrier.active)
        if barrier.signals:
            if self.lds.pending and barrier.op.language not in ("mlir", "llvm"):
                self.lds.leave(largest_count("lgkmcnt", self.target.generation), self._all)
            self.signalled = tuple(n + (waves >> w & 1) for w, n in enumerate(self.signalled))
            self.lds.pass_barrier(self.signalled)
            if barrier.movable:
                self._move_past(barrier.movable)
        if barrier.waits:
            pairs = enumerate(zip(self.signalled, self.waited, strict=True))
            self.waited = tuple(new if waves >> w & 1 else old for w, (new, old) in pairs)

    def _move_past(self, stores: tuple[Access, ...]) -> None:
        left = set(stores) - {each.flight.access for each in self.lds.pending if each.flight}
        for flight in reversed(self.flights):
            if not left:
                return
            if flight.access in left:
                left.remove(flight.access)
                flight.lingers, flight.movable = self.signalled, True


def may_alias(a: Access, b: Access) -> bool:
    if a.buffer is None or b.buffer is None or a.buffer is b.buffer:
        return True
    return a.buffer.kind == b.buffer.kind == "dynamic"
