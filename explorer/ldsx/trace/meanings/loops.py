"""Loops: counted, conditional and parallel."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count

import numpy as np

from ldsx.ir import flows
from ldsx.ir.integers import PREDICATES
from ldsx.syntax import brackets
from ldsx.syntax.affine import parse_expressions
from ldsx.syntax.ops import Op, integers_in, values_in
from ldsx.trace.cfg import run_region
from ldsx.trace.events import Control
from ldsx.trace.machine import UNKNOWN_TRIPS, Machine, control_by
from ldsx.trace.meanings import ids
from ldsx.trace.meanings.affine import apply_map, combine, evaluate, map_in, operate, resolve
from ldsx.trace.meanings.control import attempt, unknown_op
from ldsx.trace.registry import Run, means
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
    machine: Machine,
    carried: list[Value],
    test: Callable[[list[Value]], tuple[Value, list[Value]]],
    body: Callable[[list[Value]], list[Value]],
) -> list[Value]:
    """Alternate `test`, which gives a condition and what to pass on, with `body`."""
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
            if guesses > UNKNOWN_TRIPS:
                break
            doubt = as_unknown(condition)
            machine.control = machine.control.joined(Control(doubt=doubt))
            carried = list(map(partial(machine.merge, doubt), body(passed), carried))
        return [steer(value, machine.control.steered & ~before) for value in results]


def _counted(op: Op, machine: Machine, bounds: Sequence[Value], first: list[Value]) -> list[Value]:
    low, high, step = bounds
    names, region = op.arguments(), op.regions[0]
    less = PREDICATES["ult" if re.search(r"\bunsigned", op.body) else "slt"]
    if op.name == "fir.do_loop":  # its bound is inclusive, and it may count down
        less = PREDICATES["sge" if isinstance(step, Int) and np.any(step.value < 0) else "sle"]

    def test(values: list[Value]) -> tuple[Value, list[Value]]:
        index = values[0]
        if isinstance(index, Int) and isinstance(high, Int):
            return index.derive(high, less(index.value, high.value, 64)), values
        return (high if isinstance(index, Int) else index), values

    def body(values: list[Value]) -> list[Value]:
        machine.bind(names, values)
        yielded = run_region(machine, region)
        return [plus(plus(ZERO, values[0]), step), *yielded[len(yielded) - len(first) :]]

    final = _loop(machine, [low, *first], test, body)
    return final[len(final) - len(op.results) :]


@means("scf.for", "fir.do_loop")
def _for(op: Op, machine: Machine) -> Run:
    return lambda *operands: _counted(op, machine, operands[:3], list(operands[3:]))


@means("affine.for")
def _affine_for(op: Op, machine: Machine) -> Run:
    bound_names = flows.loop_operands(op)[0]
    if op.generic:
        keys = (("lowerBoundMap", "lower_bound"), ("upperBoundMap", "upper_bound"))
        maps = [map_in(op.attribute(new) or op.attribute(old), machine) for new, old in keys]
        step = op.integer("step") or 1
    else:
        texts = re.split(r"\sto\s|\sstep\s|\siter_args|\{", op.body.partition("=")[2])
        inline = (
            "affine_map<()[s] -> (s)>" if values_in(t) else f"affine_map<() -> ({t})>"
            for t in texts
        )
        maps = [
            map_in(t if "(" in t else plain, machine)
            for t, plain in zip(texts[:2], inline, strict=False)
        ]
        step = integers_in(texts[2])[0] if re.search(r"\sstep\s", op.body) else 1
    cut = len(maps[0].variables)

    def run(*operands: Value) -> list[Value]:
        low = attempt(lambda: combine("max", apply_map(maps[0], operands[:cut])))
        high = attempt(lambda: combine("min", apply_map(maps[1], operands[cut : len(bound_names)])))
        return _counted(op, machine, [low, high, Int(step)], list(operands[len(bound_names) :]))

    return run


@means("scf.while")
def _while(op: Op, machine: Machine) -> Run:
    def run_part(index: int, values: list[Value]) -> list[Value]:
        machine.bind(op.arguments(index), values)
        return run_region(machine, op.regions[index])

    def test(values: list[Value]) -> tuple[Value, list[Value]]:
        condition, *passed = run_part(0, values)
        return condition, passed

    return lambda *first: _loop(machine, list(first), test, partial(run_part, 1))


_Bounds = list[tuple[Value, Value, Value]]


def _parallel_bounds(op: Op, machine: Machine) -> _Bounds:
    """The lower bound, upper bound and step of each index of a parallel loop."""
    rank, operands = len(op.arguments()) - len(op.results) * (op.name == "scf.forall"), op.operands
    lists: list[Sequence[Value]]
    if op.name == "scf.parallel":
        lists = [machine.values(operands[n * rank : (n + 1) * rank]) for n in range(3)]
    elif op.generic and op.name == "scf.forall":
        keys, dynamic = ("staticLowerBound", "staticUpperBound", "staticStep"), iter(operands)
        lists = [resolve(flows.mixed_list(op, None, key, dynamic), machine) for key in keys]
    elif op.generic:
        low, high = (map_in(op.attribute(f"{end}BoundsMap"), machine) for end in ("lower", "upper"))
        given, cut = machine.values(operands), len(low.variables)
        steps = [Int(step) for step in integers_in(op.attribute("steps"))]
        lists = [apply_map(low, given[:cut]), apply_map(high, given[cut:]), steps]
    else:
        texts = [brackets.group_after(op.body, word) for word in ("=", "(?:to|in)", "step")]
        spelled = (text or ",".join(usual * rank) for text, usual in zip(texts, "011", strict=True))
        lists = [[evaluate(e, machine.env) for e in parse_expressions(t) or ()] for t in spelled]
    if any(len(each) != rank for each in lists):
        raise ValueError(op)
    return list(zip(*lists, strict=True))


def _in_turn(op: Op, machine: Machine, bounds: _Bounds, depth: int = 0) -> list[Value]:
    if depth == len(bounds):
        run_region(machine, op.regions[0])
        return []
    low, high, step = map(integer, bounds[depth])

    def test(values: list[Value]) -> tuple[Value, list[Value]]:
        return operate("<=", integer(values[0]) + ONE, high), values

    def body(values: list[Value]) -> list[Value]:
        machine.bind(op.arguments()[depth : depth + 1], values)
        _in_turn(op, machine, bounds, depth + 1)
        return [integer(values[0]) + step]

    return _loop(machine, [low], test, body)


def _across_threads(op: Op, machine: Machine, axes: list[str]) -> None:
    """Each thread takes one point of a forall that is mapped to threads."""
    bounds = [tuple(map(integer, each)) for each in _parallel_bounds(op, machine)]
    rest, inside = Int(machine.threads), ONE
    for index in sorted(range(len(axes)), key=axes.__getitem__):
        low, high, step = bounds[index]
        trips = operate("ceildiv", operate("-", high, low), step)
        if axes[index] in "xyz":
            own = ids.thread_id(machine, "xyz".index(axes[index]))
        elif axes[index] == max(axes):
            own = rest
        else:
            own, rest = operate("mod", rest, trips), operate("floordiv", rest, trips)
        inside = operate("and", inside, operate("<=", own + ONE, trips))
        machine.env[op.arguments()[index]] = low + own * step
    for axis in (axis for axis in range(3) if axes[0] in "xyz" and "xyz"[axis] not in axes):
        inside = operate("and", inside, operate("==", ids.thread_id(machine, axis), ZERO))
    if not isinstance(active := machine.split(inside)[0], bool):
        with machine.under(active, machine.control.joined(control_by(inside))):
            run_region(machine, op.regions[0])
    # Distributing the loop may add a barrier after it, and may not.
    machine.record_opaque(op, writes=False)


@means("scf.forall", "scf.parallel", "affine.parallel")
def _parallel(op: Op, machine: Machine) -> Run:
    """With no mapping, each thread runs the whole loop. Over workgroups, one of them is run."""
    mapping = machine.aliases.attribute(op, "mapping") or ""
    axes = re.findall(r"gpu\.thread<(\w+)>", mapping)
    over_workgroups = re.search(r"workgroup_mapping|gpu\.block<", mapping)
    if mapping and not (axes or over_workgroups):
        return unknown_op(op, machine)

    def run(*_: Value) -> Value:
        if over_workgroups:
            machine.bind(op.arguments(), [machine.sample(name[1:], 0) for name in op.arguments()])
            run_region(machine, op.regions[0])
        elif axes:
            _across_threads(op, machine, axes)
        else:
            _in_turn(op, machine, _parallel_bounds(op, machine))
        return _REDUCED

    return run
