"""Threads on their way to a block, and the values that they bring."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from ldsx.prove.expressions.logic import as_mask, both, either, given, knowing
from ldsx.prove.expressions.terms import Term
from ldsx.prove.running.machine import SymbolicMachine
from ldsx.prove.running.symbolic import Expression
from ldsx.trace.values import Value


class Arrival(NamedTuple):
    guard: Term
    """Which of the threads that ran the enclosing code come this way."""
    values: list[Value]


Arrivals = dict[Hashable, Arrival]
"""By where they go."""

AGAIN, OUT = "again", "out"
"""To a loop's next trip, and out of a region."""


def joined(machine: SymbolicMachine, first: Arrival | None, second: Arrival) -> Arrival:
    if first is None:
        return second
    guard = either(first.guard, second.guard)
    if not (first.values and second.values):
        return Arrival(guard, first.values or second.values)
    known = machine.path.known
    choice = given(knowing(second.guard, known), knowing(both(machine.guard, guard), known))
    if choice.is_number:
        return Arrival(guard, second.values if choice.data else first.values)
    taken = as_mask(choice) if choice.is_constant else Expression(choice)
    assert taken is not None
    pairs = zip(second.values, first.values, strict=False)
    return Arrival(guard, [machine.merge(taken, new, old) for new, old in pairs])


def deliver(machine: SymbolicMachine, into: Arrivals, sent: Arrivals, guard: Term) -> None:
    """Add what was sent by the threads of a guard."""
    for target, (own, values) in sent.items():
        if machine.allows(whole := both(guard, own)):
            into[target] = joined(machine, into.get(target), Arrival(whole, values))
