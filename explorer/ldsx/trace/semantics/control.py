"""Structured control flow, calls, and ops that ldsx does not know."""

from __future__ import annotations

from functools import partial

import numpy as np

from ldsx.ir.dialects import library_row
from ldsx.ir.form import require
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Formulas, OperandAt, Switch
from ldsx.trace.cfg import run_region
from ldsx.trace.events import Control
from ldsx.trace.machine import Machine, Way, control_by
from ldsx.trace.semantics.formulas import evaluate
from ldsx.trace.semantics.memrefs import bind_attributions
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import Code, Int, Unknown, Value, as_unknown, steer

_MAX_CALL_DEPTH = 32


def _branch(
    instr: Instr, machine: Machine, condition: Value, then: Way, otherwise: Way
) -> list[Value]:
    """Run each side for the threads that take it, and merge what the sides yield."""
    if machine.flow:
        return machine.flow.branch(instr, condition, then, otherwise)
    if isinstance(condition, Int):
        masks, control = machine.split(condition), control_by(condition)
    else:
        masks, control = (machine.active, machine.active), Control(doubt=as_unknown(condition))
    sides = []
    for mask, way in zip(masks, (then, otherwise), strict=True):
        if not isinstance(mask, bool):
            with machine.under(mask, machine.control.joined(control)):
                sides.append(way())
    if len(sides) == 2:
        choice = masks[0] if isinstance(masks[0], np.ndarray) and not control.doubt else None
        merge = partial(machine.merge, as_unknown(condition) if choice is None else choice)
        sides = [list(map(merge, *sides))]
    return [steer(value, control.steered) for value in sides[0]]


def _region(instr: Instr, machine: Machine, index: int) -> Way:
    return lambda: run_region(machine, instr.regions[index]) if index < len(instr.regions) else []


@transfer("if", most=ANY_NUMBER)
def _if(instr: Instr, machine: Machine) -> Run:
    (condition,) = instr.payload(Formulas).results
    ways = _region(instr, machine, 0), _region(instr, machine, 1)
    return lambda *operands: _branch(instr, machine, evaluate(condition, operands), *ways)


@transfer("switch", 1)
def _switch(instr: Instr, machine: Machine) -> Run:
    cases, default = instr.payload(Switch)
    require(len(instr.regions) == len(cases) + 1, "its cases do not match its regions")

    def run(flag: Value, position: int = 0) -> list[Value]:
        if position == len(cases):
            return _region(instr, machine, default)()
        case, index = cases[position]
        matches = evaluate(("==", OperandAt(0), case), [flag])
        rest = partial(run, flag, position + 1)
        return _branch(instr, machine, matches, _region(instr, machine, index), rest)

    return run


@transfer("scope")
def _scope(instr: Instr, machine: Machine) -> Run:
    return _region(instr, machine, 0)


@transfer("masked", 1, 2)
def _masking(instr: Instr, machine: Machine) -> Run:
    def run(mask: Value, *_: Value) -> Value:
        machine.vector_mask = mask
        try:
            _region(instr, machine, 0)()
        finally:
            machine.vector_mask = None
        return Unknown("the result of a masked op")

    return run


@transfer("call", most=ANY_NUMBER)
def _call(instr: Instr, machine: Machine) -> Run:
    functions = machine.kernel.module.by_symbol
    if instr.symbol and instr.symbol not in functions and (known := library_row(instr.symbol)):
        return machine.prepare(machine.slice.library_ops.setdefault(instr, instr.as_row(*known)))
    only_computes = machine.kernel.module.only_computes(instr)

    def run(*operands: Value) -> Value | list[Value]:
        symbol, passed = instr.symbol, operands
        if symbol is None and operands and isinstance(pointer := operands[0], Code):
            symbol, passed = pointer.symbol, operands[1:]
        callee = functions.get(symbol) if symbol else None
        if (
            callee not in machine.kernel.bodies
            or not callee
            or machine.call_depth >= _MAX_CALL_DEPTH
        ):
            machine.escape(instr, operands)
            may_find_lds = callee or not symbol or machine.leaked or machine.exposed
            if not only_computes:
                machine.record_opaque(instr, writes=bool(may_find_lds))
            return Unknown(f"the result of a call to @{symbol}" if symbol else "an indirect call")
        caller, machine.env = machine.env, {}
        machine.call_depth += 1
        try:
            machine.bind(callee.root.arguments(), passed)
            bind_attributions(machine, callee, with_arguments=False)
            return run_region(machine, callee.root.regions[0])
        finally:
            machine.env = caller
            machine.call_depth -= 1

    return run


@transfer("nothing", most=ANY_NUMBER)
@transfer("assume", most=ANY_NUMBER)
@transfer("exit", most=ANY_NUMBER)
@transfer("branch", most=ANY_NUMBER)
def _nothing(instr: Instr, machine: Machine) -> Run:
    """Where control goes is for the op around, or for the walk of the CFG, to say."""
    return lambda *_: None


@transfer("launch", most=ANY_NUMBER)
@transfer("unknown", most=ANY_NUMBER)
def unknown_op(instr: Instr, machine: Machine) -> Run:
    """Its results are unknown, and its regions may run for any thread, any number of times."""
    name, effect = instr.name.removeprefix("library."), instr.row.effect
    result = Unknown(f"the result of the unknown op '{name}'")
    doubt = Unknown(f"the unknown op '{name}'")

    def run(*operands: Value) -> Value:
        before = len(machine.trace.events)
        machine.escape(instr, operands)
        if effect == "may_reach_lds" and len(machine.trace.events) == before:
            machine.record_opaque(instr)
        elif effect == "may_synchronise":
            machine.record_opaque(instr, writes=False)
        for index, region in enumerate(instr.regions):
            machine.env.update(dict.fromkeys(instr.arguments(index), doubt))
            with machine.under(machine.active, machine.control.joined(Control(doubt=doubt))):
                run_region(machine, region)
        return result

    return run
