"""The order that named barriers and barriers in LDS make, as vector clocks.

The evaluator may run a producer's whole loop before its consumer's. So each wave's events are
played again here, each wave going on until it must wait. A wait learns no more than it is sure to:
the first phase that lets it pass, given what its wave already knows.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from ldsx.base.cancel import token_in_force
from ldsx.syntax.ops import Op
from ldsx.trace.events import (
    Access,
    Arrival,
    Await,
    Barrier,
    Event,
    Handoff,
    Join,
    Setup,
    WaveBarrier,
)
from ldsx.trace.values import Mask
from ldsx.trace.waiting.queues import Flight, Knowledge, Schedule, Turn, Unsettled, members

Step = Access | Barrier | WaveBarrier | Handoff


@dataclass(slots=True)
class _Phases:
    """One barrier."""

    name: Hashable
    expected: int | None = None
    arrived: int = 0
    leaving: int = 0
    bytes: int = 0
    """Still to be brought by copies."""
    is_unsized: bool = False
    has_copies: bool = False
    gathered: Knowledge = field(default_factory=dict)
    done: list[tuple[Knowledge, bool]] = field(default_factory=list)
    """What each complete phase makes known, and whether copies had a part in it."""
    set_up: tuple[int, int] | None = None
    """The wave that did it, and the event."""

    @property
    def is_full(self) -> bool:
        return self.expected is not None and self.arrived >= max(self.expected, 1)

    def settle(self, forced: bool = False) -> None:
        while self.is_full and (forced or not (self.bytes or self.is_unsized)):
            assert self.expected is not None
            self.gathered[self.name] = len(self.done) + 1
            self.done.append((self.gathered, self.has_copies))
            self.arrived -= max(self.expected, 1)
            self.expected, self.leaving, self.bytes = self.expected - self.leaving, 0, 0
            self.gathered = dict(self.gathered)
            self.is_unsized = self.has_copies = forced = False


@dataclass(slots=True)
class Wave:
    number: int
    program: deque[tuple[int, Step]] = field(default_factory=deque)
    knows: Knowledge = field(default_factory=dict)
    """Replaced and never changed, as turns share it."""
    signals: list[Knowledge] = field(default_factory=list)
    """What it made known at each of the workgroup's barriers."""
    has_signalled: bool = False
    joined: Hashable = None
    arrivals: dict[Hashable, int] = field(default_factory=dict)


def joined(a: Knowledge, b: Knowledge) -> Knowledge:
    return a | {key: count for key, count in b.items() if count > a.get(key, -1)}


def _append(program: deque[tuple[int, Step]], index: int, event: Step) -> None:
    if isinstance(event, Await) and event.is_poll and len(program) > 1:
        before = program[-2][1]  # the poll's own read lies between
        if isinstance(before, Await) and before.is_poll and before.barrier == event.barrier:
            del program[-2]
    program.append((index, event))


class Player:
    def __init__(self, flights: Sequence[Flight], wave: int, threads: int) -> None:
        self.flights, self.size, self.threads = {f.index: f for f in flights}, wave, threads
        self.waves = [Wave(number) for number in range(-(-threads // wave))]
        self.barriers: dict[Hashable, _Phases] = {}
        self.turns: list[Turn] = []
        self.heard: dict[tuple[Flight, int], tuple[Hashable, int]] = {}
        self._meetings: dict[int, Knowledge] = {}
        self._setups: dict[Hashable, int] = defaultdict(int)
        self._unsettled: dict[Op, tuple[int, Unsettled]] = {}
        self._waits: list[tuple[Op, int, int, _Phases, int]] = []
        """Those by parity: the wave, the event, the barrier and the phase that it waited for."""

    def play(self, events: Sequence[Event], waves_in: Callable[[Mask | None], int]) -> Schedule:
        for index, event in enumerate(events):
            if isinstance(event, Step) and self._is_played(event):
                is_for_all = isinstance(event, Barrier) and event.convergent
                for number in members(waves_in(None if is_for_all else event.active)):
                    _append(self.waves[number].program, index, event)
        while waiting := [each for each in self.waves if each.program]:
            token_in_force().check()
            if sum(map(self._advance, waiting)) or self._end_unsized(waiting):
                continue
            # Name a wave that waits for a phase, if there is one: the others wait for that wave.
            wave = min(waiting, key=lambda each: isinstance(each.program[0][1], Barrier))
            event = wave.program[0][1]
            assert isinstance(event, Await | Barrier)
            return Schedule(self.turns, self.heard, (event, wave.number), self._unsettled)
        for op, number, index, phases, phase in self._waits:
            if any(
                made_known.get(number, -1) < index for made_known, _ in phases.done[phase + 1 :][:1]
            ):
                self._unsettled.setdefault(op, (number, "overrun"))
        return Schedule(self.turns, self.heard, None, self._unsettled)

    def _is_played(self, step: Step) -> bool:
        return not isinstance(step, WaveBarrier)

    def _end_unsized(self, waiting: list[Wave]) -> bool:
        """Copies of unknown size are taken to bring what is expected, once no more can start."""
        for wave in waiting:
            if isinstance(event := wave.program[0][1], Await):
                if (phases := self._phases(event.barrier, wave)).is_unsized and phases.is_full:
                    phases.settle(forced=True)
                    return True
        return False

    def _phases(self, barrier: Hashable, wave: Wave) -> _Phases:
        barrier = wave.joined if barrier is None else barrier
        if barrier not in self.barriers:
            self.barriers[barrier] = _Phases((barrier, 0))
        return self.barriers[barrier]

    def _lanes(self, active: Mask | None, wave: Wave) -> int:
        start = wave.number * self.size
        if active is None:
            return min(self.size, self.threads - start)
        return int(active[start : start + self.size].sum())

    def _advance(self, wave: Wave) -> bool:
        program, before = wave.program, (len(wave.program), len(wave.signals))
        while program:
            index, event = program[0]
            if not self._passes(wave, index, event):
                break
            program.popleft()
            if not program:  # ending counts as coming to every later barrier
                wave.knows = wave.knows | {wave.number: index + 1}
        return before != (len(program), len(wave.signals))

    def _passes(self, wave: Wave, index: int, event: Step) -> bool:
        if isinstance(event, Access):
            self._access(wave, self.flights[index])
        elif isinstance(event, Barrier):
            return self._meet(wave, index, event)
        elif isinstance(event, Await):
            return self._await(wave, index, event)
        elif isinstance(event, Arrival):
            self._arrive(wave, index, event)
        elif isinstance(event, Join):
            wave.joined = event.barrier
        elif isinstance(event, Setup):
            self._set_up(event)
            self.barriers[event.barrier].set_up = wave.number, index
        return True

    def _require_phase(self, wave: Wave, phases: _Phases, op: Op) -> None:
        """What a wave adds to a phase may count for the one before, unless it saw that end."""
        if self._known_phases(wave, phases, by_arrivals=True) < len(phases.done):
            self._unsettled.setdefault(op, (wave.number, "phase"))

    def _made_known(self, wave: Wave, index: int, event: Arrival) -> Knowledge:
        behind = {(wave.number, event.behind): index} if event.behind else {}
        return wave.knows | {wave.number: index} | behind

    def _set_up(self, event: Setup) -> None:
        phases = self.barriers.get(event.barrier)
        if phases and phases.expected is None:  # a race with its first use, found by itself
            phases.expected = event.expected
            phases.settle()
        else:
            self._setups[event.barrier] += 1
            name = event.barrier, self._setups[event.barrier]
            self.barriers[event.barrier] = _Phases(name, event.expected)

    def _access(self, wave: Wave, flight: Flight) -> None:
        self.turns.append(Turn(flight, wave.number, wave.knows))
        transfer = flight.access.transfer
        if not transfer or transfer.barrier is None:
            return
        phases, index = self._phases(transfer.barrier, wave), flight.index
        self._require_phase(wave, phases, flight.access.op)
        if transfer.engine == "bulk":
            self.heard[flight, wave.number] = phases.name, len(phases.done) + 1
            phases.bytes -= transfer.size * self._lanes(flight.access.active, wave)
            phases.has_copies, phases.is_unsized = True, phases.is_unsized or not transfer.is_sized
            phases.gathered = joined(phases.gathered, wave.knows)
        elif not flight.access.part:
            while (part := self.flights.get(index + 1)) and part.access.transfer is transfer:
                index += 1
            made_known = wave.knows | {(wave.number, transfer.engine): index + 1}
            phases.gathered = joined(phases.gathered, made_known)
            phases.arrived += 1
        phases.settle()

    def _arrive(self, wave: Wave, index: int, event: Arrival) -> None:
        phases = self._phases(event.barrier, wave)
        phases.settle(forced=phases.is_unsized and event.count > 0)
        lanes = 1 if event.per_wave else self._lanes(event.active, wave)
        self._require_phase(wave, phases, event.op)
        if phases.arrived and event.expected not in (None, phases.expected):
            self._unsettled.setdefault(event.op, (wave.number, "count"))
        if event.per_wave and not (event.expected or self._knows_set_up(wave, phases)):
            self._unsettled.setdefault(event.op, (wave.number, "set-up"))
        phases.gathered = joined(phases.gathered, self._made_known(wave, index, event))
        phases.expected = event.expected or phases.expected
        wave.arrivals[phases.name] = len(phases.done)
        if event.leaves and not event.count and phases.expected:
            phases.expected -= 1
        phases.arrived += event.count * lanes
        phases.leaving += event.count * lanes * event.leaves
        phases.bytes += event.bytes * lanes
        phases.settle()

    @staticmethod
    def _knows_set_up(wave: Wave, phases: _Phases) -> bool:
        """Of a named barrier. One in LDS has bytes, whose races tell."""
        other, index = phases.set_up or (None, 0)
        return other == wave.number or wave.knows.get(other, -1) >= index

    def _await(self, wave: Wave, index: int, event: Await) -> bool:
        phases = self._phases(event.barrier, wave)
        phase = self._known_phases(wave, phases, event.parity is not None)
        if event.parity is None:
            phase = wave.arrivals.get(phases.name, phase)
        elif phase % 2 != event.parity:
            phase -= 1
        if phase >= len(phases.done):
            return False
        if event.parity is not None:
            self._waits.append((event.op, wave.number, index, phases, phase))
        if phase >= 0:
            wave.knows = joined(wave.knows, phases.done[phase][0])
        if event.barrier is None:  # AMD's waves may wait for phases that they take no part in
            wave.arrivals.pop(phases.name, None)
        return True

    @staticmethod
    def _known_phases(wave: Wave, phases: _Phases, by_arrivals: bool) -> int:
        """How many phases a wave knows to be complete: by a wait, or by knowing of each arrival."""
        count = wave.knows.get(phases.name, 0)
        for made_known, has_copies in phases.done[count:] if by_arrivals else ():
            others = (
                (w, n) for w, n in made_known.items() if isinstance(w, int) and w != wave.number
            )
            if has_copies or any(wave.knows.get(other, -1) < index for other, index in others):
                break
            count += 1
        return count

    def _meet(self, wave: Wave, index: int, barrier: Barrier) -> bool:
        if barrier.signals and not wave.has_signalled:
            wave.signals.append(wave.knows | {wave.number: index})
            wave.has_signalled = True
        if barrier.waits and (count := len(wave.signals)):
            if count not in self._meetings:
                if any(len(each.signals) < count and each.program for each in self.waves):
                    return False
                met: Knowledge = {}
                for each in self.waves:
                    met = joined(
                        met, each.signals[count - 1] if len(each.signals) >= count else each.knows
                    )
                self._meetings[count] = met
            wave.knows = joined(wave.knows, self._meetings[count])
        wave.has_signalled = False
        return True
