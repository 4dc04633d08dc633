"""All further trips of a loop with no barrier, as one trip whose number is a symbol."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from ldsx.prove.expressions.algebra import compare, substituted
from ldsx.prove.expressions.logic import (
    atoms_of,
    both,
    choose,
    either,
    holding,
    literals_of,
    negated,
)
from ldsx.prove.expressions.terms import BY_THREAD, UNIFORM, GaveUpError, Term
from ldsx.prove.running.arrivals import AGAIN, Arrival, Arrivals
from ldsx.prove.running.counters import (
    Counters,
    Place,
    Trip,
    WrongGuessError,
    held_before,
    is_monotonic,
    is_older,
    numbers_in,
    rewritten,
    widened,
)
from ldsx.prove.running.machine import SymbolicMachine
from ldsx.prove.running.symbolic import outline, value_of
from ldsx.trace.values import UNFOLLOWED, Aggregate, Code, Ptr, Slot, Value, Vec, View

RunTrip = Callable[[list[Value]], Arrivals]


def summarise(
    machine: SymbolicMachine, counters: Counters, values: list[Value], run: RunTrip
) -> Arrivals:
    """Gives those that leave the loop: all of the current threads, as it is taken to end."""
    machine.flush()
    first, outer = len(machine.path.symbols), machine.trips
    table, count = machine.table, counters.hint("count")
    trip = counters.new_trip(True) if count.last is None else counters.new_trip(True, count.last)
    machine.trips = (*outer, trip.number)
    reached = machine.fresh("trip", None, 1, BY_THREAD) if count.last is None else table.true
    flag = machine.path.symbols[-1].symbol

    def any_value(place: Place, term: Term) -> Term:
        hint = counters.hint(place)
        if not hint.is_irregular:
            return term
        span = widened(min(term.low, hint.low), max(term.high, hint.high))
        return machine.fresh("unknown", None, 64, term.varies | hint.varies, span)

    values = [UNFOLLOWED if counters.hint(n).is_irregular else v for n, v in enumerate(values)]
    values = counters.general(values, trip, any_value)
    with machine.guarded(reached):
        sent = run(values)
        going, following = sent.pop(AGAIN, Arrival(machine.table.false, values))
        with machine.guarded(going):
            if going is not machine.table.false:
                _check_guesses(machine, counters, trip, values, following)
        machine.flush()
    machine.trips = outer
    axiom, before = _meaning(machine, counters, trip, reached, going, first)
    if not count.is_irregular and (last := _last_number(trip, going, before)) != count.last:
        count.last, count.is_irregular = (last, False) if count.last is None else (None, True)
        raise WrongGuessError
    if count.last is not None:
        return _last_trip(machine, sent, {trip.number: table.constant(count.last)}, UNIFORM, first)
    flag.axiom, flag.definition = axiom, before
    is_last = either(negated(machine.guard), both(reached, negated(going)))
    return _last_trip(machine, sent, {}, going.varies, first, (trip.number, is_last))


def _last_number(trip: Trip, going: Term, before: Term | None) -> int | None:
    """Where nothing but its own count ends the loop."""
    table, number = going.table, trip.number
    if before is None or going.varies or going.symbols != {number}:
        return None

    def at(condition: Term, trips: int) -> Term:
        return substituted([condition], {number: table.constant(trips)})[0]

    last = bisect_left(range(number.high + 1), True, key=lambda n: at(before, n) is table.false) - 1
    return last if at(going, last) is table.false else None


def _holds_pointer(value: Value) -> bool:
    if isinstance(value, Vec | Aggregate):
        return any(
            map(_holds_pointer, value.elements if isinstance(value, Vec) else value.fields.values())
        )
    return isinstance(value, Ptr | View | Slot | Code)


def _check_guesses(
    machine: SymbolicMachine,
    counters: Counters,
    trip: Trip,
    values: list[Value],
    following: list[Value],
) -> None:
    assumed, found = numbers_in(machine, values), numbers_in(machine, following)
    right = counters.have_stepped(trip, found)
    for number, (old, new) in enumerate(zip(values, following, strict=True)):
        if outline(old) != outline(new):
            if _holds_pointer(old) or _holds_pointer(new):
                raise GaveUpError("a loop with no barrier switches a pointer between buffers")
            right &= old is UNFOLLOWED
            counters.hint(number).is_irregular = True
    for place, old_term in assumed.items():
        term, hint = found.get(place), counters.hint(place)
        if place in counters.found or term is old_term:
            continue
        varies, low, high = (term.varies, term.low, term.high) if term else (BY_THREAD, -1 << 63, 0)
        is_symbol = hint.is_irregular and old_term.op == "symbol"
        right &= (
            is_symbol
            and not varies & ~old_term.varies
            and old_term.low <= low
            and high <= old_term.high
        )
        hint.is_irregular, hint.varies = True, hint.varies | varies
        hint.low, hint.high = min(hint.low, low), max(hint.high, high)
    if not right:
        raise WrongGuessError


def _meaning(
    machine: SymbolicMachine, counters: Counters, trip: Trip, reached: Term, going: Term, first: int
) -> tuple[Term, Term | None]:
    """What holds of a trip's being reached, and the very condition for it if that is known."""
    table, own = machine.table, set(trip.symbols)
    literals = [
        each
        for each in literals_of(going)
        if all(s in own or s.symbol.number < first for s in each[0].symbols)
    ]
    before = both(table.true, *(held_before(each, trip) for each in literals))
    is_whole = going is both(table.true, *(holding(*each) for each in literals))
    if going is table.false:
        before, is_whole = compare("eq", trip.number, table.false), True
    is_exact = is_whole and all(
        is_older(each[0], first) or is_monotonic(each, trip) for each in literals
    )
    meaning = choose(reached, before, negated(before) if is_exact else table.true)
    in_range = counters.in_range(trip, atoms_of(going))
    return both(
        meaning, either(negated(reached), both(table.true, *in_range))
    ), before if is_exact else None


def _last_trip(
    machine: SymbolicMachine,
    sent: Arrivals,
    twins: dict[Term, Term],
    varies: int,
    first: int,
    ending: tuple[Term, Term] | None = None,
) -> Arrivals:
    """After the loop, its symbols give way to those of the trip in which each thread left it.

    `twins` has those that are known. `ending` is the trip's number, and what holds of the last.
    """
    table = machine.table
    if not sent:
        raise GaveUpError("ldsx cannot see how one of its loops ends")
    numbers = {target: numbers_in(machine, values) for target, (_, values) in sent.items()}
    if len(sent) > 1 or not all(
        is_older(t, first) for each in numbers.values() for t in each.values()
    ):
        made = [each for each in machine.path.symbols[first:] if each not in twins]
        for symbol in made:
            about = replace(
                symbol.symbol, private=bool(machine.trips), address=None, definition=None
            )
            about.kind = "trip" if about.kind == "trip" else "unknown"
            twins[symbol] = machine.path.fresh(
                about, symbol.bits, symbol.varies | varies, (symbol.low, symbol.high, symbol.ones)
            )
        for symbol in made:
            axiom = ending[1] if ending and symbol is ending[0] else symbol.symbol.axiom
            twins[symbol].symbol.axiom = axiom and substituted([axiom], twins)[0]
    left: Arrivals = {}
    rest = table.true
    for count, (target, (guard, values)) in enumerate(sent.items(), 1):
        guard = rest if count == len(sent) else both(rest, substituted([guard], twins)[0])
        rest = both(rest, negated(guard))
        new = dict(
            zip(numbers[target], substituted([*numbers[target].values()], twins), strict=True)
        )
        changed = {
            place: value_of(term)
            for place, term in new.items()
            if term is not numbers[target][place]
        }
        left[target] = Arrival(guard, rewritten(values, changed.get))
    return left
