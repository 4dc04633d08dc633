"""Structured control flow, calls, and ops that ldsx does not know."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from ldsx.ir import flows
from ldsx.ir.memory_ops import CALLS, meaning_of
from ldsx.syntax.ops import Op, integers_in
from ldsx.trace.cfg import run_region
from ldsx.trace.events import Control
from ldsx.trace.machine import Machine, control_by
from ldsx.trace.meanings import ids
from ldsx.trace.meanings.affine import apply_map, combine, map_in, operate
from ldsx.trace.meanings.memrefs import bind_attributions
from ldsx.trace.registry import Run, means
from ldsx.trace.slicing import NAMES_LDS
from ldsx.trace.values import (
    ONE,
    Int,
    UndecidedError,
    Unknown,
    Value,
    as_unknown,
    constant,
    integer,
    steer,
)

_MAX_CALL_DEPTH = 32
_NEVER_SYNCHRONISES = re.compile(
    r"llvm\.|__(?:ocml|nv|ockl_(?!wg|grid|gws))|_?_?v?printf|malloc|free"
)
_Way = Callable[[], list[Value]]


def attempt(compute: Callable[[], Int]) -> Value:
    try:
        return compute()
    except UndecidedError as error:
        unknown: Unknown = error.args[0]
        return unknown


def _branch(machine: Machine, condition: Value, then: _Way, otherwise: _Way) -> list[Value]:
    """Run each side for the threads that take it, and merge what the sides yield."""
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


def _region(op: Op, machine: Machine, index: int) -> _Way:
    return lambda: run_region(machine, op.regions[index]) if index < len(op.regions) else []


@means("scf.if", "fir.if")
def _if(op: Op, machine: Machine) -> Run:
    return lambda flag: _branch(machine, flag, _region(op, machine, 0), _region(op, machine, 1))


@means("affine.if")
def _affine_if(op: Op, machine: Machine) -> Run:
    constraints = map_in(op.body, machine)

    def run(*operands: Value) -> list[Value]:
        flag = attempt(lambda: combine("and", [ONE, *apply_map(constraints, operands)]))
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
        matches = attempt(lambda: operate("==", integer(flag), Int(cases[position])))
        rest = partial(run, flag, position + 1)
        return _branch(machine, matches, _region(op, machine, position + op.generic), rest)

    return run


@means(*flows.SCOPES)
def _scope(op: Op, machine: Machine) -> Run:
    return _region(op, machine, 0)


@means("vector.mask")
def _masking(op: Op, machine: Machine) -> Run:
    def run(mask: Value, *_: Value) -> Value:
        machine.vector_mask = mask
        try:
            run_region(machine, op.regions[0])
        finally:
            machine.vector_mask = None
        return Unknown("the result of a masked op")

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
                machine.record_opaque(op, writes=bool(callee))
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
def unknown_op(op: Op, machine: Machine) -> Run:
    """Its results are unknown, and its regions may run for any thread, any number of times."""
    name = meaning_of(op)
    if flows.is_exit(op):
        return lambda *_: None
    result = Unknown(f"the result of the unknown op '{name}'")
    doubt = Unknown(f"the unknown op '{name}'")
    synchronises = (
        re.search(r"barrier|all_reduce|wait|syncthreads", name) and "optimization" not in name
    )

    def run(*operands: Value) -> Value:
        before = len(machine.trace.events)
        machine.escape(op, operands)
        if NAMES_LDS.search(name) and len(machine.trace.events) == before:
            machine.record_opaque(op)
        elif synchronises:
            machine.record_opaque(op, writes=False)
        for index, region in enumerate(op.regions):
            machine.env.update(dict.fromkeys(op.arguments(index), doubt))
            with machine.under(machine.active, machine.control.joined(Control(doubt=doubt))):
                run_region(machine, region)
        return result

    return run
