"""Running a loop in a proof: trip by trip while its course is known, and then for any trip."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import count

from ldsx.prove.expressions.logic import both, either, knowing, negated, possibly
from ldsx.prove.expressions.terms import Term
from ldsx.prove.running.arrivals import AGAIN, Arrivals, deliver
from ldsx.prove.running.counters import Counters, Hint, Hints, WrongGuessError, numbers_in
from ldsx.prove.running.machine import SymbolicMachine
from ldsx.prove.running.states import Revisits, Visits
from ldsx.prove.running.summaries import RunTrip, summarise
from ldsx.trace.semantics.memories import lose
from ldsx.trace.values import Slot, Value

_MOST_UNROLLED = 34
"""Enough for a number to be shifted away."""
_LONG = 12_000
"""The work after which a loop of known length is treated as one of any."""
_MOST_FORKING_TRIPS = 8
_FEW_TRIPS = 16


class PathEndError(Exception):
    """The path need go no further. With an argument, it cannot, and that says why."""


class Loops:
    """`patience` is how many trips of an open-ended loop are run one by one, and remembered."""

    def __init__(self, hints: Hints, patience: int) -> None:
        self.hints, self.patience = hints, patience
        self.visits: dict[Hashable, Visits] = {}
        self.are_long: dict[Hashable, bool] = {}
        """A path that retraces another does less work, and must still go the same way."""
        self.guessed_wrong = False
        """The path went on only to learn `hints`, and is of no other use."""
        self.were_cut = False
        """A loop of known length was treated as one of any."""

    def run(
        self,
        machine: SymbolicMachine,
        loop: Hashable,
        synchronises: bool,
        values: list[Value],
        trip: RunTrip,
    ) -> Arrivals:
        outer = machine.iteration
        run = _Run(self, machine, loop, values, trip)
        left = run.with_barriers() if synchronises else run.freely()
        machine.iteration = outer
        return left


class _Run:
    def __init__(
        self,
        loops: Loops,
        machine: SymbolicMachine,
        loop: Hashable,
        values: list[Value],
        trip: RunTrip,
    ) -> None:
        self.loops, self.machine, self.loop, self.trip = loops, machine, loop, trip
        self.before, self.values = values, values
        self.guard = machine.table.true
        """The threads that are still in the loop."""
        self.left: Arrivals = {}
        self.trips_run = 0
        self.outer, self.work = machine.iteration, machine.trace.work
        self.first = len(machine.path.symbols)
        machine.flush()
        self.first_use = len(machine.uses)
        self.memories = list(machine.memories)

    @property
    def is_long(self) -> bool:
        machine, path = self.machine, self.machine.path
        key = path.choices, len(path.symbols), len(machine.trace.events), self.loop, self.trips_run
        is_long = machine.trace.work - self.work > _LONG * self.loops.patience**2
        is_long = self.loops.are_long.setdefault((key, self.outer), is_long)
        self.loops.were_cut |= is_long
        return is_long

    def only_reads(self, number: int) -> bool:
        """A summary of such a loop loses little, and every path would run all of its trips."""
        machine = self.machine
        if number not in (_FEW_TRIPS, _MOST_UNROLLED) or self.loops.patience > 1:
            return False
        machine.flush()
        return not any(each.writes for each in machine.uses[self.first_use :])

    def counters(self) -> Counters:
        self.machine.path.has_generalised = True
        with self.machine.guarded(self.guard):
            return Counters(
                self.machine, self.loops.hints, self.loop, self.first, self.before, self.values
            )

    def step(self, number: int) -> tuple[Term, bool]:
        """Run a trip. Gives those of its threads that go on, and whether a symbol could end it."""
        machine = self.machine
        machine.iteration, self.trips_run = (*self.outer, number), number + 1
        with machine.guarded(self.guard):
            sent = self.trip(self.values)
        going, values = sent.pop(AGAIN, (machine.table.false, self.values))
        self.before, self.values = self.values, values
        deliver(machine, self.left, sent, self.guard)
        return going, not all(each.guard.is_constant for each in sent.values())

    def goes_on(self, going: Term) -> bool:
        self.guard = both(self.guard, going)
        return self.machine.allows(self.guard)

    def freely(self) -> Arrivals:
        machine, is_open = self.machine, False
        for number in count():
            going = knowing(self.step(number)[0], machine.path.known)
            if not self.goes_on(going):
                break
            is_open |= not going.is_constant
            if (
                (is_open and number + 1 >= self.loops.patience)
                or self.is_long
                or self.only_reads(number)
            ):
                if self.has_summarised(number):
                    break
        return self.left

    def has_summarised(self, number: int) -> bool:
        """After a wrong guess it tries again here, so that one pass learns about every loop."""
        machine = self.machine
        while True:
            counters, numbers = self.counters(), numbers_in(machine, self.values)
            hinted = (term for place, term in numbers.items() if counters.hint(place).is_irregular)
            if number < _MOST_UNROLLED and any(each.is_constant for each in hinted):
                return False
            machine.iteration = (*self.outer, number + 1)
            before = machine.guard, machine.active, machine.trips, machine.unmasked
            try:
                with machine.guarded(self.guard):
                    contents = self.lose_memories()
                    sent = summarise(machine, counters, self.values, self.trip)
                    self.check_memories(contents)
                    self.lose_memories()
            except WrongGuessError:
                machine.guard, machine.active, machine.trips, machine.unmasked = before
                self.loops.guessed_wrong = True
            else:
                deliver(machine, self.left, sent, self.guard)
                return True

    def with_barriers(self) -> Arrivals:
        machine, path, loops = self.machine, self.machine.path, self.loops
        machine.loops_entered += 1
        visits = loops.visits.setdefault((path.choices, machine.loops_entered), Visits())
        revisits, ended = Revisits(machine, visits, loops.patience), machine.ended
        contents, forking, is_open, is_divergent = self.contents(), 0, False, False
        for number in count():
            choices = len(path.choices)
            going, may_end = self.step(number)
            going = machine.decided(going)
            if machine.leaves_some_behind(both(self.guard, going)):
                going = machine.decided(going, thoroughly=True)
            if not self.goes_on(going):
                break
            machine.set_ended(knowing(machine.ended, path.known))
            if is_divergent:
                machine.flush()
                raise PathEndError("threads may leave a loop with a barrier on different trips")
            forking += len(path.choices) > choices
            is_open |= may_end and (len(path.choices) > choices or not going.is_constant)
            if not going.is_constant and machine.leaves_some_behind(self.guard):
                is_divergent = True  # one more trip shows the barrier that some miss
                continue
            is_general = (
                (is_open and number + 1 >= loops.patience)
                or forking > _MOST_FORKING_TRIPS
                or self.is_long
            )
            if revisits.counters:
                self.check_memories(contents)
            elif is_general:
                revisits.counters = self.counters()
            with machine.guarded(self.guard):
                self.values = revisits.next_trip(self.values)
            if revisits.counters:
                contents = self.lose_memories()
                if not self.guard.is_constant:
                    self.any_may_have_ended(ended)
            if revisits.counters or (forking and contents == self.contents()):
                if revisits.has_been_here(self.values, self.guard):
                    raise PathEndError
        return self.left

    def any_may_have_ended(self, before: Term) -> None:
        machine = self.machine
        self.guard = both(possibly(self.guard), machine.fresh("unknown", None, 1))
        machine.set_ended(either(before, both(machine.guard, negated(self.guard))))
        self.left = {}

    def contents(self) -> list[object]:
        return [(dict(each.cells), each.rest) for each in self.memories]

    def _hint(self, number: int) -> Hint:
        return self.loops.hints.setdefault((self.loop, "memory", number), Hint())

    def lose_memories(self) -> list[object]:
        """Nothing is known of the local variables that the loop writes."""
        for number, memory in enumerate(self.memories):
            if self._hint(number).is_irregular:
                lose(self.machine, Slot(memory))
        return self.contents()

    def check_memories(self, before: list[object]) -> None:
        pairs = enumerate(zip(before, self.contents(), strict=True))
        changed = [self._hint(number) for number, (old, new) in pairs if old != new]
        if unexpected := [each for each in changed if not each.is_irregular]:
            for hint in unexpected:
                hint.is_irregular = True
            raise WrongGuessError
