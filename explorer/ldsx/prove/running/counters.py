"""What a loop carries from trip to trip, written for any trip at all.

A number that grew by a fixed step in the last trip is guessed to do so always. Each guess is then
checked on the general trip. A wrong one is noted, and the whole proof later starts again.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ldsx.prove.expressions.algebra import apply, compare, masked, narrowed, substituted, where
from ldsx.prove.expressions.logic import Literal, both, either, holding, negated
from ldsx.prove.expressions.terms import UNIFORM, Span, Term, limits
from ldsx.prove.running.machine import SymbolicMachine
from ldsx.prove.running.symbolic import Sum, outline, scalars, term_of, value_of, with_scalars
from ldsx.trace.values import UNFOLLOWED, Real, Value

_LARGEST_COUNT = (1 << 31) - 1
_MOST_TRIPS = 2_000_000_000
_LARGEST_STEP = 1 << 16
"""A number that grows faster is taken to wrap on purpose, as a hash does."""
_SIZES = 1, 8, 16, 32, 64

Place = tuple[int, int]
"""Which carried value, and which of its scalars."""


class WrongGuessError(Exception):
    pass


@dataclass(slots=True)
class Hint:
    """What failed guesses have shown about a carried number."""

    bits: int | None = None
    is_irregular: bool = False
    varies: int = UNIFORM
    low: int = 0
    high: int = 0
    last: int | None = None
    """Of a loop itself: the number of its last general trip, where that is fixed."""


Hints = dict[Hashable, Hint]


class Counter(NamedTuple):
    start: Term
    step: Term
    bits: int


class Trip(NamedTuple):
    """The symbols of one general trip."""

    number: Term
    offsets: dict[Term, Term]
    """For each symbolic step, a symbol for its sum so far: a solver is slow to multiply."""

    @property
    def symbols(self) -> list[Term]:
        return [self.number, *self.offsets.values()]

    def moved(self, trips: int) -> dict[Term, Term]:
        table = self.number.table
        steps = {self.number: table.constant(1), **{m: step for step, m in self.offsets.items()}}
        return {each: table.sum([(each, 1), (step, trips)]) for each, step in steps.items()}


def _placed(values: Sequence[Value]) -> Iterator[tuple[Place, Value]]:
    return (
        ((n, m), each) for n, value in enumerate(values) for m, each in enumerate(scalars(value))
    )


def floats_in(values: Sequence[Value]) -> set[Place]:
    return {place for place, each in _placed(values) if isinstance(each, Real)}


def numbers_in(machine: SymbolicMachine, values: Sequence[Value]) -> dict[Place, Term]:
    found = ((place, term_of(machine.table, each)) for place, each in _placed(values))
    return {place: where(term, machine.guard) for place, term in found if term}


def rewritten(values: Sequence[Value], new: Callable[[Place, Value], Value]) -> list[Value]:
    def one(number: int, value: Value) -> Value:
        places = iter(range(1 << 30))
        return with_scalars(value, lambda old: new((number, next(places)), old))

    return [one(*each) for each in enumerate(values)]


def is_older(term: Term, first: int) -> bool:
    """It has no symbol that its path made from this one on."""
    return all(each.symbol.number < first for each in term.symbols)


def widened(low: int, high: int) -> Span:
    """One of a few ranges that holds these, so that a growing one soon stops."""
    least, most = next(limits(n) for n in _SIZES if limits(n)[0] <= low and high <= limits(n)[1])
    return least * (low < 0), most, -1


class Counters:
    def __init__(
        self,
        machine: SymbolicMachine,
        hints: Hints,
        loop: Hashable,
        first: int,
        before: Sequence[Value],
        now: Sequence[Value],
    ) -> None:
        """The loop's own symbols are those from number `first` on."""
        self.machine, self._hints, self._loop = machine, hints, loop
        self.found: dict[Place, Counter] = {}
        old = numbers_in(machine, before)
        floats = floats_in(now)
        sums = {place: each.bits for place, each in _placed(now) if isinstance(each, Sum)}
        for place, term in numbers_in(machine, now).items():
            if (
                old.get(place, term) is term
                or place in floats
                or (hint := self.hint(place)).is_irregular
            ):
                continue
            bits = hint.bits or sums.get(place) or (term.bits if term.op == "sum" else 64)
            step = machine.table.sum([(term, 1), (old[place], -1)], bits)
            is_fixed = is_older(step, first) and (step.is_constant or not step.varies)
            if (
                is_fixed
                and term.op != "decide"
                and outline(before[place[0]]) == outline(now[place[0]])
            ):
                self.found[place] = Counter(term, step, bits)

    def hint(self, place: Hashable) -> Hint:
        return self._hints.setdefault((self._loop, place), Hint())

    def new_trip(self, is_private: bool, most: int = _MOST_TRIPS) -> Trip:
        """It is taken that no counter overflows, which bounds the trip's number."""
        machine = self.machine
        for start, step, bits in self.found.values():
            size = max(-step.low, step.high)
            if step.is_constant and 0 < size <= _LARGEST_STEP and bits == 32:
                used = max(-start.low, start.high) if start.is_constant else 0
                most = min(most, (_LARGEST_COUNT - min(used, 1 << 30)) // size - 1)
        number = machine.fresh("trip", None, 64, UNIFORM, (0, most, -1))
        steps = dict.fromkeys(
            each.step for each in self.found.values() if not each.step.is_constant
        )
        trip = Trip(
            number,
            {step: machine.fresh("trip", None, 64, UNIFORM, _sums_of(step)) for step in steps},
        )
        for each in trip.symbols:
            each.symbol.private = is_private
        return trip

    def at(self, place: Place, trip: Trip) -> Term:
        start, step, bits = self.found[place]
        offset = trip.offsets.get(step) or apply("mul", [trip.number, step], 64)
        return self.machine.table.sum([(start, 1), (offset, 1)], bits)

    def general(
        self, values: Sequence[Value], trip: Trip, other: Callable[[Place, Term], Term]
    ) -> list[Value]:
        """The values in a general trip. `other` gives those that are no counters."""
        numbers = numbers_in(self.machine, values)

        def new(place: Place, old: Value) -> Value:
            if place not in numbers:
                return UNFOLLOWED
            term = self.at(place, trip) if place in self.found else other(place, numbers[place])
            return old if term is term_of(term.table, old) else value_of(term)

        return rewritten(values, new)

    def have_stepped(self, trip: Trip, following: dict[Place, Term]) -> bool:
        """Whether each counter has made its step. If not, that is noted."""
        table, right = self.machine.table, True
        for place, (_, step, bits) in self.found.items():
            expected = table.sum([(self.at(place, trip), 1), (step, 1)], bits)
            if (term := following.get(place)) is not expected:
                right, hint = False, self.hint(place)
                if (
                    term
                    and term.op == "sum"
                    and hint.bits is None
                    and narrowed(expected, min(bits, term.bits))
                    is narrowed(term, min(bits, term.bits))
                ):
                    hint.bits = term.bits
                else:
                    hint.is_irregular = True
        return right

    def in_range(self, trip: Trip, tested: Iterable[Term]) -> Iterator[Term]:
        """That the counters which decide whether the loop goes on have not overflowed."""
        table = self.machine.table
        symbols = {symbol for atom in tested for symbol in atom.symbols}
        first = compare("eq", trip.number, table.false)
        for offset in trip.offsets.values():
            yield either(negated(first), compare("eq", offset, table.false))
        for place, (start, step, bits) in self.found.items():
            value = self.at(place, trip)
            is_hash = step.is_constant and max(-step.low, step.high) > _LARGEST_STEP
            if bits >= 32 and not is_hash and value.symbols <= symbols and not value.is_exact_sum:
                rises = compare("sge", step, table.false)
                yield either(negated(rises), compare("sge", value, start))
                yield either(rises, compare("sle", value, start))


def _sums_of(step: Term) -> Span:
    return (*limits(64), -1 << min(step.zeros, 63))


def is_monotonic(literal: Literal, trip: Trip) -> bool:
    """`held_before` says exactly that it held in every earlier trip."""
    atom, holds = literal
    if not atom.symbols.isdisjoint(trip.offsets.values()):
        return False
    slopes = [_slope(side, trip.number) for side in atom.args]
    return None not in slopes and (atom.op != "eq" or holds or _never_met(atom, trip) is not None)


def held_before(literal: Literal, trip: Trip) -> Term:
    """What follows from a comparison's having held in every trip before this one."""
    atom, holds = literal
    condition, table = holding(atom, holds), atom.table
    (first,) = substituted([condition], dict.fromkeys(trip.symbols, table.false))
    (last,) = substituted([condition], trip.moved(-1))
    between = _never_met(atom, trip) if atom.op == "eq" and not holds else None
    return either(compare("eq", trip.number, table.false), both(first, last, between or table.true))


def _slope(term: Term, number: Term) -> int | None:
    """How much it grows with each trip; None if that is not fixed."""
    parts = dict(term.parts()) if term.op == "sum" else {term: 1}
    slope = parts.pop(number, 0)
    return None if any(number in each.symbols for each in parts) else slope


def _never_met(equality: Term, trip: Trip) -> Term | None:
    """Two sides that draw nearer by a fixed step have not been equal yet."""
    table, (a, b) = equality.table, equality.args
    bits = (
        32
        if all(limits(32)[0] <= each.low and each.high <= limits(32)[1] for each in (a, b))
        else 64
    )
    gap = table.sum([(a, 1), (b, -1)], bits)
    slope = _slope(gap, trip.number)
    if not slope or not gap.symbols.isdisjoint(trip.offsets.values()):
        return None
    (start,) = substituted([gap], {trip.number: table.false})
    distance = table.sum([(start, -1 if slope > 0 else 1)], bits)
    covered = table.sum([(trip.number, abs(slope))])
    rest = (
        masked(distance, abs(slope) - 1)
        if abs(slope).bit_count() == 1
        else apply("urem", [distance, table.constant(abs(slope))], bits)
    )
    misses = compare("ne", rest, table.false)
    return (
        either(misses, compare("uge", distance, covered, bits))
        if covered.high <= limits(bits)[1]
        else None
    )
