"""A loop with barriers is followed trip by trip, until it starts one in a state that it has had.

To make states repeat, counters are written in a new symbol for each trip, and what concerns trips
before the last is forgotten. Symbols are then compared by their age.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from ldsx.prove.expressions.algebra import compare, substituted
from ldsx.prove.expressions.logic import Literal, both, literals_of
from ldsx.prove.expressions.terms import UNIFORM, Symbol, Term, subterms
from ldsx.prove.running.counters import (
    Counters,
    Place,
    Trip,
    WrongGuessError,
    floats_in,
    held_before,
    is_older,
    numbers_in,
    widened,
)
from ldsx.prove.running.machine import SymbolicMachine
from ldsx.prove.running.symbolic import outline
from ldsx.trace.values import Value

_TRIPS_TO_CYCLE = 34
"""A number that takes longer to come round, or to be shifted away, is given up."""


@dataclass(slots=True)
class Visits:
    """What all paths that enter a loop in the same way have seen in it."""

    states: dict[Hashable, list[frozenset[Hashable]]] = field(default_factory=dict)
    shapes: dict[Hashable, int] = field(default_factory=dict)
    always: set[Literal] | None = None
    """What held in every general trip that was followed by another, in stand-in symbols."""
    trips: dict[Term, tuple[Counters, Trip]] = field(default_factory=dict)

    def standing_in(self, trip: Trip) -> dict[Term, Term]:
        table = trip.number.table
        keys = [(trip.number, trip.number.high), *((m, step) for step, m in trip.offsets.items())]
        return {
            s: table.symbol((id(self), key), Symbol("trip"), 64, UNIFORM, (s.low, s.high, s.ones))
            for s, key in keys
        }

    def conclude(self) -> None:
        """Once every path is done, each trip knows what held in all those before it."""
        for counters, trip in self.trips.values():
            back = {new: old for old, new in self.standing_in(trip).items()}
            held = [
                (substituted([atom], back)[0], holds)
                for atom, holds in sorted(self.always or (), key=lambda each: each[0].serial)
                if all(
                    s in back or s.symbol.kind != "trip" or s.symbol.number >= 0
                    for s in atom.symbols
                )
            ]
            literals = [
                (atom, holds == sign)
                for test, holds in held
                for atom, sign in literals_of(test)[:1]
            ]
            axiom = both(
                trip.number.table.true,
                *(held_before(each, trip) for each in literals),
                *counters.in_range(trip, (atom for atom, _ in literals)),
            )
            for symbol in trip.symbols:
                symbol.symbol.axiom = axiom


class Revisits:
    """One path's way through such a loop."""

    def __init__(self, machine: SymbolicMachine, visits: Visits, window: int) -> None:
        """`window` is how many trips are remembered."""
        self.machine, self.visits, self.window = machine, visits, window
        machine.flush()
        self.starts = [len(machine.path.symbols)]
        """The number of each trip's first symbol."""
        self.first_uses = [len(machine.uses)]
        self.counters: Counters | None = None
        self.trips: list[Trip] = []
        self._last: dict[Place, Term] = {}
        self._learned = len(machine.path.history)

    def next_trip(self, values: list[Value]) -> list[Value]:
        machine, path = self.machine, self.machine.path
        machine.flush()
        self.starts.append(len(path.symbols))
        self.first_uses.append(len(machine.uses))
        if counters := self.counters:
            trip = counters.new_trip(is_private=False)
            self.visits.trips[trip.number] = counters, trip
            if self.trips:
                self._link(counters, self.trips[-1], trip, values)
            elif self.window > 1 or counters.hint("trip").is_irregular:
                path.learn(compare("eq", trip.number, machine.table.false))
            else:
                path.preferred.append(compare("eq", trip.number, machine.table.false))
            self.trips.append(trip)
            floats = floats_in(values)
            values = counters.general(
                values, trip, lambda p, t: self._carried(t, p in floats and self._has_changed(p, t))
            )
            self._last = numbers_in(machine, values)
        self._learned = len(path.history)
        return values

    def _has_changed(self, place: Place, term: Term) -> bool:
        return self._last.get(place, term) is not term

    def _link(self, counters: Counters, last: Trip, trip: Trip, values: list[Value]) -> None:
        machine, path, visits = self.machine, self.machine.path, self.visits
        if not counters.have_stepped(last, numbers_in(machine, values)):
            raise WrongGuessError
        if last.number in path.settled_on and not (hint := counters.hint("trip")).is_irregular:
            hint.is_irregular = True  # the first state then goes with only some trip numbers
            raise WrongGuessError
        own, stand_ins = set(last.symbols), visits.standing_in(last)
        learned = (
            f
            for f in path.history[self._learned :]
            if f.symbols & own
            and all(s in own or s.symbol.number < self.starts[0] for s in f.symbols)
        )
        held = {each for fact in substituted([*learned], stand_ins) for each in literals_of(fact)}
        visits.always = held if visits.always is None else visits.always & held
        for new, old in zip(trip.symbols, last.moved(1).values(), strict=True):
            path.learn(compare("eq", new, old))

    def _carried(self, term: Term, is_float: bool) -> Term:
        """A number that is no counter stays as it is, unless it could then never come round."""
        inner = [each.symbol for each in term.symbols if each.symbol.number >= self.starts[0]]
        is_recent = all(each.number >= self.starts[-2] and each.kind != "unknown" for each in inner)
        may_repeat = len(self.trips) < _TRIPS_TO_CYCLE or term in self._last.values()
        if is_recent and may_repeat and not is_float:
            return term
        return self.machine.fresh("unknown", None, 64, term.varies, widened(term.low, term.high))

    def has_been_here(self, values: list[Value], guard: Term) -> bool:
        """Forget the older trips, and note the state that is left."""
        machine, path, first = self.machine, self.machine.path, self.starts[0]
        numbers = numbers_in(machine, values)
        kept = {s for term in numbers.values() for s in term.symbols}
        kept.update(s for trip in self.trips[-1 - self.window :] for s in trip.symbols)
        path.facts = tuple(
            f for f in path.facts if all(s in kept or s.symbol.number < first for s in f.symbols)
        )
        recent = self.first_uses[max(0, len(self.first_uses) - 1 - self.window)]
        for use in machine.uses[self.first_uses[0] : recent]:
            use.stale_at = min(use.stale_at, len(machine.uses))
            use.outlasts_loop &= is_older(use.guard, first) and is_older(use.address, first)
        if path.is_retracing:
            return False
        uses = [each for each in machine.uses[recent:] if not each.is_concrete]
        terms = [
            guard,
            machine.ended,
            *numbers.values(),
            *(t for u in uses for t in (u.guard, u.address)),
        ]
        shapes = self._shapes([*terms, *path.facts])
        lasting = (
            u
            for u in machine.uses[self.first_uses[0] : recent]
            if u.outlasts_loop and u.writes and not u.is_concrete
        )
        state = (
            tuple(map(outline, values)), tuple(numbers), tuple(each.access.instr for each in uses),
            tuple(shapes[each] for each in terms), machine.history(),
            frozenset((u.access.buffer, u.address, u.guard, u.width) for u in lasting),
        )  # fmt: skip
        facts = frozenset(shapes[each] for each in path.facts)
        earlier = self.visits.states.setdefault(state, [])
        if any(each <= facts for each in earlier):
            return True
        earlier.append(facts)
        return False

    def _shapes(self, roots: Iterable[Term]) -> dict[Term, Hashable]:
        """Terms that differ only in which trip's symbols they have get equal shapes."""
        known, shapes = self.visits.shapes, dict[Term, Hashable]()
        for term in subterms(*roots):
            if is_older(term, self.starts[0]):
                shapes[term] = term
                continue
            if term.op == "symbol":
                about = term.symbol
                trip = bisect_right(self.starts, about.number) - 1
                place = len(self.starts) - trip, about.number - self.starts[trip]
                shape: Hashable = *place, about.kind, about.source, term.low, term.high, term.varies
            else:
                shape = term.op, term.bits, term.data, *(shapes[each] for each in term.args)
            shapes[term] = known.setdefault(shape, len(known))
        return shapes
