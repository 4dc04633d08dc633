"""Numbering the ops that read other lanes: shuffles, votes and matrix products."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ldsx.checks.matrix_layout import matrix_layout
from ldsx.checks.numbering.places import Place
from ldsx.checks.numbering.terms import (
    Numbers,
    applied,
    by_part,
    chosen,
    depth_of,
    in_elements,
    is_known,
    mix,
    numbers_of,
    seed_of,
    term,
)
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import OperandAt, Shuffle
from ldsx.syntax.types import Vector
from ldsx.trace.machine import Machine
from ldsx.trace.values import UNDEFINED, Aggregate, Int, Value, Vec

Evaluate = Callable[[Instr, Sequence[Value]], list[Value]]
"""Runs an op in the evaluator, for all threads. It gives no results where it cannot."""


def by_wave(machine: Machine, numbers: Numbers) -> Numbers:
    """For each thread, a number for what all the lanes of its wave have, in their order."""
    threads, wave = machine.threads, machine.target.wave
    placed = mix(seed_of("lane"), [numbers_of(Int(threads % wave)), numbers, seed_of("end")])
    sums: Numbers = np.add.reduceat(placed, threads[::wave])[threads // wave]
    return sums


def is_same_in_waves(machine: Machine, numbers: Numbers) -> bool:
    firsts = machine.threads // machine.target.wave * machine.target.wave
    return len(numbers) == 1 or bool((numbers == numbers[firsts]).all())


def _wave_key(machine: Machine, place: Place) -> Numbers:
    """Waves with equal numbers have the same lanes at work. An idle lane may hold anything."""
    if is_same_in_waves(machine, place.path):
        return by_wave(machine, seed_of("all lanes"))
    return numbers_of(Int(machine.threads // machine.target.wave))


def from_whole_wave(
    machine: Machine, place: Place, instr: Instr, operands: Sequence[Value], is_shared: bool = False
) -> Value:
    """Any function of the wave's operands. Unless it `is_shared`, each lane may get another."""
    given = by_wave(machine, applied(place.seed(instr), *operands).numbers)
    lanes = Int(0 if is_shared else machine.threads % machine.target.wave)
    return term(mix(given, [_wave_key(machine, place), numbers_of(lanes)]), place.depth)


def multiplied(machine: Machine, place: Place, instr: Instr, operands: Sequence[Value]) -> Value:
    """Each result is a function of one row of a, one column of b, and its own element of c."""
    layout, wave = matrix_layout(machine, instr, operands), machine.target.wave
    others = [each for n, each in enumerate(operands) if layout and n not in layout.factors]
    is_whole = is_same_in_waves(machine, place.path)
    if not layout or not is_whole or any(len(numbers_of(each)) > 1 for each in others):
        return from_whole_wave(machine, place, instr, operands)
    a, b, c = (operands[position] for position in layout.factors)
    c = in_elements(c, Vector(layout.shape, layout.element))
    if not isinstance(c, Vec) or len(c.elements) != len(layout.rows):
        return from_whole_wave(machine, place, instr, operands)
    seed = applied(place.seed(instr), *others).numbers
    lines = []
    for factor, wanted in ((a, layout.rows), (b, layout.columns)):
        held = np.broadcast_to(numbers_of(factor), machine.threads.shape)
        by_line = mix(seed, held.reshape(-1, wave // layout.lines, layout.lines).swapaxes(0, 1))
        lines.append(np.concatenate(list(by_line[:, wanted]), axis=1))
    added = np.array([np.broadcast_to(numbers_of(n), machine.threads.shape) for n in c.elements])
    depth = depth_of(operands)
    return Vec(layout.shape, tuple(term(each, depth) for each in mix(seed, [*lines, added])))


def shuffled(
    machine: Machine, place: Place, instr: Instr, operands: Sequence[Value], evaluate: Evaluate
) -> list[Value]:
    """The evaluator shuffles tickets in place of the data, which shows where each comes from."""
    shuffle, count = instr.payload(Shuffle), len(machine.threads)
    value, is_shared = operands[shuffle.value], shuffle.mode.startswith("first")
    if is_shared and is_same_in_waves(machine, numbers_of(value)):
        return [value]
    carriers = [shuffle.value]
    if shuffle.mode.startswith("swap"):
        carriers.append(1)
    elif shuffle.mode == "dpp" and isinstance(old := shuffle.parameters[0], OperandAt):
        carriers.append(old.position)
    given = list(operands)
    for number, position in enumerate(carriers):
        given[position] = Int(1 + number * count + machine.threads)  # DPP may give a 0
    tickets, *validity = evaluate(instr, given) or [UNDEFINED]
    if not is_known(tickets):
        return [from_whole_wave(machine, place, instr, operands, is_shared)]

    carried = [operands[position] for position in carriers]
    if isinstance(tickets, Aggregate):
        fields = tickets.fields.items()
        return [Aggregate({n: _taken(machine, place, instr, each, carried) for n, each in fields})]
    return [_taken(machine, place, instr, tickets, carried), *validity]


def _taken(
    machine: Machine, place: Place, instr: Instr, ticket: Value, carried: Sequence[Value]
) -> Value:
    assert isinstance(ticket, Int)
    tickets, count = machine.per_thread(ticket.value), len(machine.threads)
    sources = np.where(tickets, (tickets - 1) % count, machine.threads)
    is_there = place.path[sources] == place.path
    if count % machine.target.wave:  # the evaluator gives the last lane for those past it
        is_there &= sources != count - 1
    is_there |= ~place.threads
    if instr.payload(Shuffle).mode in ("first", "first_of", "lane") and not is_there.all():
        return applied(place.seed(instr), ticket, depth=place.depth)

    def moved(*parts: Value) -> Value:
        pool = [np.broadcast_to(numbers_of(part), count) for part in parts]
        numbers = np.concatenate([np.zeros(1, np.uint64), *pool])[tickets]
        are_integers = all(isinstance(part, Int) for part in parts)
        got = Int(numbers.view(np.int64)) if are_integers else term(numbers, depth_of(parts))
        # What an idle lane gives is anyone's guess.
        return got if is_there.all() else chosen(is_there, got, place.own())

    return by_part(moved, carried)
