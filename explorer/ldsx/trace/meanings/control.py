"""Structured control flow, calls, and ops that ldsx does not know."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count

import numpy as np

from ldsx.lds.integers import PREDICATES
from ldsx.lds.memory_ops import CALLS, meaning_of
from ldsx.syntax.ops import Op, integers_in, values_in
from ldsx.trace import flows
from ldsx.trace.cfg import run_region
from ldsx.trace.events import Control, Opaque
from ldsx.trace.machine import Machine, control_by
from ldsx.trace.meanings import ids
from ldsx.trace.meanings.affine import apply_map, combine, map_in, operate
from ldsx.trace.meanings.memrefs import bind_attributions
from ldsx.trace.registry import Run, means
from ldsx.trace.slicing import NAMES_LDS
from ldsx.trace.values import (
    ONE,
    UNDEFINED,
    ZERO,
    Int,
    UndecidedError,
    Unknown,
    Value,
    constant,
    integer,
    plus,
    steer,
)

_MAX_CALL_DEPTH = 32
_UNKNOWN_TRIPS = 2
_NEVER_SYNCHRONISES = re.compile(
    r"llvm\.|__(?:ocml|nv|ockl_(?!wg|grid|gws))|_?_?v?printf|malloc|free"
)
_Way = Callable[[], list[Value]]


def _attempt(compute: Callable[[], Int]) -> Value:
    try:
        return compute()
    except UndecidedError as error:
        unknown: Unknown = error.args[0]
        return unknown


def _doubt(condition: Value) -> Unknown:
    return condition if isinstance(condition, Unknown) else UNDEFINED


def _branch(machine: Machine, condition: Value, then: _Way, otherwise: _Way) -> list[Value]:
    """Run each side for the threads that take it, and merge what the sides yield."""
    if isinstance(condition, Int):
        masks, control = machine.split(condition), control_by(condition)
    else:
        masks, control = (machine.active, machine.active), Control(doubt=_doubt(condition))
    sides = []
    for mask, way in zip(masks, (then, otherwise), strict=True):
        if not isinstance(mask, bool):
            with machine.under(mask, machine.control.joined(control)):
                sides.append(way())
    if len(sides) == 2:
        choice = masks[0] if isinstance(masks[0], np.ndarray) and not control.doubt else None
        merge = partial(machine.merge, _doubt(condition) if choice is None else choice)
        sides = [list(map(merge, *sides))]
    return [steer(value, control.steered) for value in sides[0]]


def _region(op: Op, machine: Machine, index: int) -> _Way:
    return lambda: run_region(machine, op.regions[index]) if index < len(op.regions) else []


@means("scf.if", "fir.if")
def _if(op: Op, machine: Machine) -> Run:
    return lambda flag: _branch(machine, flag, _region(op, machine, 0), _region(op, machine, 1))


@means("affine.if")
def _affine_if(op: Op, machine: Machine) -> Run:
    constraints = map_in(op.body, machine)

    def run(*operands: Value) -> list[Value]:
        flag = _attempt(lambda: combine("and", [ONE, *apply_map(constraints, operands)]))
        return _branch(machine, flag, _region(op, machine, 0), _region(op, machine, 1))

    return run


@means("scf.index_switch")
def _switch(op: Op, machine: Machine) -> Run:
    # Generic syntax puts the default region first; custom syntax, last.
    spelled = (
        op.attribute("cases") if op.generic else " ".join(re.findall(r"case\s+(\S+)", op.body))
    )
    cases = integers_in(spelled)

    def run(flag: Value, position: int = 0) -> list[Value]:
        if position == len(cases):
            return _region(op, machine, 0 if op.generic else position)()
        matches = _attempt(lambda: operate("==", integer(flag), Int(cases[position])))
        rest = partial(run, flag, position + 1)
        return _branch(machine, matches, _region(op, machine, position + op.generic), rest)

    return run


@means(*flows.SCOPES)
def _scope(op: Op, machine: Machine) -> Run:
    return _region(op, machine, 0)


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
            if guesses > _UNKNOWN_TRIPS:
                break
            doubt = _doubt(condition)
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
        low = _attempt(lambda: combine("max", apply_map(maps[0], operands[:cut])))
        high = _attempt(
            lambda: combine("min", apply_map(maps[1], operands[cut : len(bound_names)]))
        )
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


@means("scf.forall")
def _forall(op: Op, machine: Machine) -> Run:
    """Over workgroups, one of them runs. Ldsx does not guess how other loops are distributed."""
    if not re.search(r"workgroup_mapping|gpu\.block<", machine.aliases.expand(op.body)):
        return _unknown(op, machine)

    def run(*_: Value) -> Value:
        machine.bind(op.arguments(), [machine.sample(name[1:], 0) for name in op.arguments()])
        run_region(machine, op.regions[0])
        return UNDEFINED

    return run


@means(*CALLS)
def _call(op: Op, machine: Machine) -> Run:
    symbol = op.symbol
    callee = machine.kernel.module.by_symbol.get(symbol)

    def run(*operands: Value) -> Value | list[Value]:
        if query := ids.LIBRARY_QUERIES.get(symbol):
            return query(machine, constant(operands[0]))
        if callee is None or machine.call_depth >= _MAX_CALL_DEPTH:
            machine.escape(op, operands)
            if callee or not _NEVER_SYNCHRONISES.match(symbol or ""):
                machine.trace.events.append(Opaque(op, frozenset([None]), writes=bool(callee)))
            return Unknown(f"the result of a call to @{symbol}" if symbol else "an indirect call")
        caller, machine.env = machine.env, {}
        machine.call_depth += 1
        try:
            machine.bind([parameter.name for parameter in callee.signature.parameters], operands)
            bind_attributions(machine, callee, with_arguments=False)
            return run_region(machine, callee.op.regions[0])
        finally:
            machine.env = caller
            machine.call_depth -= 1

    return run


@means("unknown")
def _unknown(op: Op, machine: Machine) -> Run:
    """Its results are unknown, and its regions may run for any thread, any number of times."""
    name = meaning_of(op)
    if flows.is_exit(op):
        return lambda *_: None
    result = Unknown(f"the result of '{name}', which ldsx does not evaluate")
    doubt = Unknown(f"'{name}', whose regions ldsx does not evaluate")
    synchronises = re.search(r"barrier|all_reduce|wait|\bsync", name) and "optimization" not in name

    def run(*operands: Value) -> Value:
        before = len(machine.trace.events)
        machine.escape(op, operands)
        if NAMES_LDS.search(name) and len(machine.trace.events) == before:
            machine.trace.events.append(Opaque(op, frozenset([None])))
        elif synchronises and not name.endswith(("mma.sync", "redux.sync", "vote.sync")):
            machine.trace.events.append(Opaque(op, frozenset([None]), writes=False))
        for index, region in enumerate(op.regions):
            machine.env.update(dict.fromkeys(op.arguments(index), doubt))
            with machine.under(machine.active, machine.control.joined(Control(doubt=doubt))):
                run_region(machine, region)
        return result

    return run
