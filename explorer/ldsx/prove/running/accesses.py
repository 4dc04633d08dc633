"""Loads, stores and copies in a proof: what a load gives, and which lanes take part."""

from __future__ import annotations

from dataclasses import replace
from itertools import count

import numpy as np

from ldsx.ir.instr import Instr
from ldsx.ir.payloads import MemoryAccess
from ldsx.prove.expressions.algebra import added, narrowed, substituted
from ldsx.prove.expressions.logic import both, negated
from ldsx.prove.expressions.terms import (
    BY_THREAD,
    BY_WAVE,
    Source,
    Term,
    subterms,
)
from ldsx.prove.running.machine import SymbolicMachine
from ldsx.prove.running.symbolic import (
    Expression,
    spread_of,
    term_of,
    value_of,
    with_scalars,
)
from ldsx.prove.running.unknowns import Result, is_open, unknown_of
from ldsx.syntax.types import PRIVATE, element_of, size_of
from ldsx.trace.transfer import Run
from ldsx.trace.values import (
    FAR,
    Ptr,
    Remote,
    Slot,
    Unknown,
    Value,
    View,
    plain,
)


def access(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    """A load gives symbols. Threads that load from one address agree, if no write races with it."""
    how, position = instr.payload(MemoryAccess), instr.row.pointer
    run = _without_far_lanes(machine, run, position)
    if not instr.results or instr.results[0] not in machine.slice.needed:
        return run

    def symbolic(*operands: Value) -> Result:
        target = operands[position]
        if instr.row.kind == "load" and len(operands) == 1 and (choice := _two_places(target)):
            test, one, other = choice
            return machine.merge(test, *(_as_value(symbolic(each)) for each in (one, other)))
        result = run(*operands)
        is_loaded = isinstance(result, Remote) or (isinstance(result, Unknown) and is_open(result))
        if isinstance(target, Slot) and not (target.memory.is_constant and is_loaded):
            return result
        is_global = (
            isinstance(target, Remote)
            and how.space != PRIVATE  # each thread has its own, and has filled it itself
            and (target.struct or isinstance(target.offset, Expression))
        )
        is_lds = isinstance(target, Ptr | View)
        is_plain = instr.row.kind == "load" and not how.atomic and (is_lds or not how.volatile)
        varies = BY_THREAD
        if is_plain and (is_global or is_lds or isinstance(target, Slot)):
            varies = spread_of(machine.table, operands) | BY_WAVE * (is_lds and machine.staggered())
        kind: Source = (
            "data"
            if is_global
            else "shared"
            if is_lds and is_plain and not varies & BY_WAVE
            else "unknown"
        )
        address = (
            term_of(machine.table, target.offset)
            if isinstance(target, Remote) and is_global and is_plain and len(operands) == 1
            else None
        )

        offsets = count(0, size_of(element_of(how.moved)) or 1)

        span = (how.values[0], how.values[-1], -1) if how.values else None

        def make(bits: int) -> Value:
            own = address and added(address, next(offsets))
            return value_of(machine.loaded(kind, instr, bits, varies, own, span))

        if isinstance(result, Remote):
            return Remote(value_of(machine.fresh("unknown", instr, 64, varies)))
        return (is_loaded and unknown_of(how.moved, make)) or result

    return symbolic


def copied(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    """A struct is copied whole, to or from an address that may be a symbol."""
    return lambda *operands: run(
        *(each if isinstance(each, Ptr) and not each.masks else plain(each) for each in operands)
    )


def _two_places(pointer: Value) -> tuple[Expression, Slot, Slot] | None:
    """A condition, and where in a local variable it points if that holds and if it fails."""
    if isinstance(pointer, Slot) and isinstance(pointer.offset, Expression):
        if (offset := pointer.offset.term).op == "select":
            test, *ways = offset.args
            one, other = (replace(pointer, offset=value_of(each)) for each in ways)
            return Expression(test), one, other
    return None


def _as_value(result: Result) -> Value:
    assert result and not isinstance(result, list)
    return result


def on_settled(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    """Copies, waits and barriers need concrete operands. A lane that a condition turns off, by
    pointing it far away, may or may not take part."""

    def symbolic(*operands: Value) -> Result:
        on = machine.table.true

        def settled(value: Value) -> Value:
            if not isinstance(value, Expression):
                return value
            return plain(value_of(machine.settled(value.term, with_data=True)))

        def placed(value: Value) -> Value:
            nonlocal on
            if isinstance(value, Ptr) and isinstance(value.offset, Expression):
                near, term = _near_side(value.offset.term)
                on, value = both(on, near), replace(value, offset=value_of(term))
            return plain(value) if isinstance(value, Remote) else with_scalars(value, settled)

        given = [
            placed(v) if x in machine.slice.needed else plain(v)
            for x, v in zip(instr.operands, operands, strict=False)
        ]
        with machine.only(on):
            return run(*given)

    return symbolic


def _without_far_lanes(machine: SymbolicMachine, run: Run, position: int) -> Run:
    def symbolic(*operands: Value) -> Result:
        pointer = operands[position]
        if not (
            isinstance(pointer, Ptr) and pointer.masks and isinstance(pointer.offset, Expression)
        ):
            return run(*operands)
        on, offset = _near_side(pointer.offset.term)
        near = replace(pointer, offset=value_of(offset))
        with machine.only(on):
            return run(*operands[:position], near, *operands[position + 1 :])

    return symbolic


def _near_side(offset: Term) -> tuple[Term, Term]:
    """For a choice between an offset and one outside LDS: when it is the first, and that offset."""
    memo = offset.table.memo
    if ("is near", offset) not in memo:
        memo["is near", offset], memo["near", offset] = _find_near_side(offset)
    return memo["is near", offset], memo["near", offset]


def _find_near_side(offset: Term) -> tuple[Term, Term]:
    table = offset.table
    for choice in (each for each in subterms(offset) if each.op == "select"):
        test, *ways = choice.args
        yes, no = (narrowed(substituted([offset], {choice: way})[0], 32) for way in ways)
        for holds, near, far in ((test, yes, no), (negated(test), no, yes)):
            if far.is_constant and np.all(np.abs(far.data) >= FAR):
                return holds, near
    return table.true, offset
