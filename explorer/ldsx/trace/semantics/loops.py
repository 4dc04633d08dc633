"""Loops: counted, conditional and parallel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import count

import numpy as np

from ldsx.ir import flows
from ldsx.ir.form import require
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Loop, Parallel
from ldsx.trace.cfg import run_region
from ldsx.trace.events import Control
from ldsx.trace.machine import UNKNOWN_TRIPS, Machine, Step, Test, control_by
from ldsx.trace.semantics import ids
from ldsx.trace.semantics.control import unknown_op
from ldsx.trace.semantics.formulas import applied, evaluator_of, operate, resolve
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import (
    ONE,
    ZERO,
    Int,
    Unknown,
    Value,
    as_unknown,
    integer,
    plus,
    steer,
)

_REDUCED = Unknown("the result of a parallel loop")


def _loop(
    instr: Instr, machine: Machine, carried: list[Value], test: Test, body: Step
) -> list[Value]:
    """Alternate `test` with `body`."""
    if machine.flow:
        return machine.flow.loop(instr, carried, test, body)
    results: list[Value] = []
    outer, guesses = machine.iteration, 0
    with machine.under(machine.active, machine.control):
        before = machine.control.steered
        for trip in count():
            machine.iteration = (*outer, trip)
            condition, passed = test(carried)
            # Threads that left on an earlier trip keep what they left with.
            choice = machine.control.doubt if guesses else machine.active
            if choice is not None and results:
                results = list(map(partial(machine.merge, choice), passed, results))
            else:
                results = passed
            if isinstance(condition, Int):
                going = machine.split(condition)[0]
                if condition.sampled or condition.steered:
                    machine.control = machine.control.joined(control_by(condition))
                if isinstance(going, bool):
                    break
                machine.active = going
                carried = body(passed)
                continue
            guesses += 1
            machine.trace.is_one_of_many = True
            if guesses > UNKNOWN_TRIPS:
                break
            doubt = as_unknown(condition)
            machine.control = machine.control.joined(Control(doubt=doubt))
            carried = list(map(partial(machine.merge, doubt), body(passed), carried))
        return [steer(value, machine.control.steered & ~before) for value in results]


@transfer("loop", most=ANY_NUMBER)
def _counted(instr: Instr, machine: Machine) -> Run:
    loop, bounds = instr.payload(Loop), len(flows.loop_operands(instr)[0])
    require(arguments := instr.arguments(), "it has no index")
    limits = evaluator_of(loop[:3])

    def run(*operands: Value) -> list[Value]:
        (low, high, step), first = limits(operands), operands[bounds:]
        less = "<" if loop.signed else "u<"
        if loop.inclusive:
            less = ">=" if isinstance(step, Int) and np.any(step.value < 0) else "<="

        def test(values: list[Value]) -> tuple[Value, list[Value]]:
            return applied(less, values[0], high), values

        def body(values: list[Value]) -> list[Value]:
            machine.bind(arguments, values)
            yielded = run_region(machine, instr.regions[0])
            return [plus(plus(ZERO, values[0]), step), *yielded[len(yielded) - len(first) :]]

        final = _loop(instr, machine, [low, *first], test, body)
        return final[len(final) - len(instr.results) :]

    return run


@transfer("while", most=ANY_NUMBER)
def _while(instr: Instr, machine: Machine) -> Run:
    require(len(instr.regions) == 2 and flows.yielded(instr.regions[0][-1]), "it has no condition")

    def run_part(index: int, values: list[Value]) -> list[Value]:
        machine.bind(instr.arguments(index), values)
        return run_region(machine, instr.regions[index])

    def test(values: list[Value]) -> tuple[Value, list[Value]]:
        condition, *passed = run_part(0, values) or [_REDUCED]
        return condition, passed

    return lambda *first: _loop(instr, machine, list(first), test, partial(run_part, 1))


_Bounds = Sequence[Sequence[Value]]
"""The lower bound, upper bound and step of each index of a parallel loop."""


def _in_turn(instr: Instr, machine: Machine, bounds: _Bounds, depth: int = 0) -> list[Value]:
    if depth == len(bounds):
        run_region(machine, instr.regions[0])
        return []
    low, high, step = map(integer, bounds[depth])

    def test(values: list[Value]) -> tuple[Value, list[Value]]:
        return operate("<=", integer(values[0]) + ONE, high), values

    def body(values: list[Value]) -> list[Value]:
        machine.bind(instr.arguments()[depth : depth + 1], values)
        _in_turn(instr, machine, bounds, depth + 1)
        return [integer(values[0]) + step]

    return _loop(instr, machine, [low], test, body)


def _across_threads(instr: Instr, machine: Machine, bounds: _Bounds, axes: Sequence[str]) -> None:
    """Each thread takes one point of a forall that is mapped to threads."""
    rest, inside = Int(machine.threads), ONE
    for index in sorted(range(len(axes)), key=axes.__getitem__):
        low, high, step = map(integer, bounds[index])
        trips = operate("ceildiv", operate("-", high, low), step)
        if axes[index] in "xyz":
            own = ids.thread_id(machine, "xyz".index(axes[index]))
        elif axes[index] == max(axes):
            own = rest
        else:
            own, rest = operate("mod", rest, trips), operate("floordiv", rest, trips)
        inside = operate("and", inside, operate("<=", own + ONE, trips))
        machine.env[instr.arguments()[index]] = low + own * step
    for axis in (axis for axis in range(3) if axes[0] in "xyz" and "xyz"[axis] not in axes):
        inside = operate("and", inside, operate("==", ids.thread_id(machine, axis), ZERO))
    if not isinstance(active := machine.split(inside)[0], bool):
        with machine.under(active, machine.control.joined(control_by(inside))):
            run_region(machine, instr.regions[0])
    # Distributing the loop may add a barrier after it, and may not.
    machine.record_opaque(instr, writes=False)


@transfer("parallel", most=ANY_NUMBER)
def _parallel(instr: Instr, machine: Machine) -> Run:
    """With no mapping, each thread runs the whole loop. Over workgroups, one of them is run."""
    loops, over, axes = instr.payload(Parallel)
    require(instr.regions, "it has no body")
    if over == "unknown":
        return unknown_op(instr, machine)

    def run(*operands: Value) -> Value:
        indices, bounds = instr.arguments(), [resolve(loop[:3], operands) for loop in loops]
        if over == "workgroups":
            machine.bind(indices, [machine.sample(index.name[1:], 0) for index in indices])
            run_region(machine, instr.regions[0])
        elif over == "threads":
            _across_threads(instr, machine, bounds, axes)
        else:
            _in_turn(instr, machine, bounds)
        return _REDUCED

    return run
