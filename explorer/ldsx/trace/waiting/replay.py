"""Implied waits and ordering, one event at a time, with a summary of the past that repeats."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from ldsx.hardware.counters import wait_counts
from ldsx.hardware.targets import Target
from ldsx.ir.engines.steps import Groups, Guarded
from ldsx.ir.folding import constant_in
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Assembly, Formula, Wait
from ldsx.kernels.kernel import Kernel
from ldsx.trace.events import Barrier, Event
from ldsx.trace.implied_waits import ImpliedWaits
from ldsx.trace.ordering import Clock, Flight, Ordering
from ldsx.trace.waiting.queues import MOST_PENDING, members


def deepest_wait(kernel: Kernel) -> int:
    """The most that any of its waits leaves in flight."""
    deepest = 0
    for instr in (each for body in kernel.bodies for each in body.instrs):
        payload = instr.decoded.payload if instr.row.effect == "orders" else None
        for step in payload.steps if isinstance(payload, Assembly) else [payload]:
            step = step.step if isinstance(step, Guarded) else step
            if isinstance(step, Wait):
                given = {name: _constant(instr, count) for name, count in step.counts}
                is_known = MOST_PENDING not in given.values()
                counts = wait_counts(given, kernel.target) if is_known else [MOST_PENDING]
                deepest = max([deepest, *filter(None, counts)])
            elif isinstance(step, Groups) and step.left is not None:
                deepest = max(deepest, _constant(instr, step.left))
    return deepest


def _constant(instr: Instr, count: Formula) -> int:
    number = None if isinstance(count, tuple) else constant_in(instr, count)
    return MOST_PENDING if number is None else number


class Replay:
    def __init__(
        self,
        target: Target,
        threads: int,
        implied: bool = True,
        deepest: int = MOST_PENDING,
        kernel: Kernel | None = None,
    ) -> None:
        """Machine code has no `implied` waits. The lower `deepest_wait` is, the sooner states
        repeat."""
        self._old = deepest + 1
        """No count tells this age from a greater one."""
        self.events: list[Event] = []
        """As the hardware gets them. Flights and barriers are numbered by their places here."""
        self._compiler = ImpliedWaits(target, kernel) if implied else None
        self._clock = Clock(target, threads)
        self._living = self._clock.waves_in(None)
        self._open: list[Flight] = []
        self._seen = 0

    def feed(self, event: Event) -> None:
        """An access must be whole: its op has finished running."""
        first = len(self.events)
        if self._compiler:
            self._compiler.feed(event, self.events)
        else:
            self.events.append(event)
        for each in self.events[first:]:
            self._clock.feed(each)
        if isinstance(event, Barrier) and not event.convergent:
            self._living = self._clock.waves_in(event.expected)

    def finish(self) -> Ordering:
        """Nothing may be fed after this."""
        return self._clock.finish(self.events)

    def state(self) -> Hashable:
        """After equal states, equal events meet equal hazards. It compares instrs and footprints
        by identity."""
        clock = self._clock
        if clock.has_handoffs:  # the waves' turns are only settled once all their events are known
            return object()
        base = min((clock.waited[wave] for wave in members(self._living)), default=0)

        def since(counts: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(max(count - base, -1) for count in counts)

        def summary(flight: Flight) -> Hashable:
            access = flight.access
            lingers = flight.lingers and since(flight.lingers)
            what = access.instr, access.kind, access.footprint, access.part
            return *what, since(flight.first), since(flight.last), lingers

        # A future access starts in no interval before `base`.
        flights = self._open + clock.flights[self._seen :]
        alive = {summary(f): f for f in flights if max(f.lingers or f.last) >= base}
        self._open, self._seen = [*alive.values()], len(clock.flights)
        pending = {f for queue in clock.queues.values() for f in (p.flight for p in queue.pending)}
        pending.update(each.flight for groups in clock.groups.values() for each in groups.pending)
        pending.update(each.flight for each in clock.lds.pending if each.flight)
        self._open += (f for f in flights if f in pending and alive.get(summary(f)) is not f)
        lds = [
            (e.flight and summary(e.flight), clock.lds.waiting_for(e), e.counts)
            for e in clock.lds.pending
        ]
        return (
            *(since(clock.waited), since(clock.signalled), self._living, frozenset(alive)),
            frozenset(self._lds_ages(lds)),
            frozenset((summary(flight), *rest) for flight, *rest in self._copy_ages()),
            frozenset(self._returns()),
            self._compiler and self._compiler.state(),
        )

    def _lds_ages(self, lds: list[tuple[Hashable, int, bool]]) -> Iterator[Hashable]:
        ages = [0] * self._clock.waves
        for what, waves, counts in reversed(lds):
            yield what, waves, counts, tuple(ages[wave] for wave in members(waves))
            for wave in members(waves):
                ages[wave] = min(ages[wave] + counts, self._old)

    def _copy_ages(self) -> Iterator[tuple[Flight, Hashable, Hashable]]:
        clock = self._clock
        for (engine, wave), queue in clock.queues.items():
            for each in queue.pending:
                ages = queue.issued - each.ticket, clock.marks[wave] - each.group
                yield each.flight, (engine, wave), tuple(min(age, self._old) for age in ages)
        for engine, groups in clock.groups.items():
            yield from ((flight, engine, ages) for flight, ages in groups.ages(self._old))

    def _returns(self) -> Iterator[Hashable]:
        """For each global load whose return would complete direct loads, how many it would not."""
        for (instr, wave), (index, _) in self._clock.returns.items():
            pending = self._clock.queues["memory", wave].pending
            younger = sum(each.flight.index >= index for each in pending)
            if younger < len(pending):
                yield instr, wave, younger
