"""Symbols for the results of ops that a proof does not compute."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Arithmetic, Conversion
from ldsx.prove.expressions.terms import (
    Source,
)
from ldsx.prove.running.machine import SymbolicMachine
from ldsx.prove.running.symbolic import (
    Expression,
    scalars,
    spread_of,
    term_of,
    value_of,
    with_scalars,
)
from ldsx.syntax.types import Scalar, Type, Vector, element_of
from ldsx.trace.semantics.layouts import splat
from ldsx.trace.transfer import Run
from ldsx.trace.values import (
    LOADED,
    UNDEFINED,
    Ptr,
    Remote,
    Slot,
    Unknown,
    Value,
    Vec,
    View,
    plain,
)

Result = Value | list[Value] | None
_WIDEST_VECTOR = 64


def blind(run: Run) -> Run:
    return lambda *operands: run(*map(plain, operands))


def is_open(value: Value) -> bool:
    return (
        isinstance(value, Unknown) and not isinstance(value, Expression) and value is not UNDEFINED
    )


def unknown_of(type: Type, make: Callable[[int], Value]) -> Value | None:
    """A value of a type whose every scalar `make` gives, from its bits."""
    element = element_of(type)
    if not isinstance(element, Scalar) or element.bits > 64:
        return None
    shape = splat(type, LOADED)
    if isinstance(type, Vector) and not (
        isinstance(shape, Vec) and len(shape.elements) <= _WIDEST_VECTOR
    ):
        return None
    return with_scalars(shape, lambda _: make(element.bits if element.is_integer else 64))


def _result_type(instr: Instr) -> Type | None:
    if conversion := instr.payload_if(Conversion):
        return conversion.result
    if not (arithmetic := instr.payload_if(Arithmetic)):
        return None
    if not instr.row.opcode.startswith("compare"):
        return arithmetic.type
    type, flag = arithmetic.type, Scalar("i1", 1)
    return replace(type, element=flag) if isinstance(type, Vector) else flag


def lane_by_lane(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    """An op that ldsx does not compute still gives one result wherever its operands agree."""
    type = _result_type(instr)

    def symbolic(*operands: Value) -> Result:
        result = run(*map(plain, operands))
        if result is None or isinstance(result, list) or len(instr.results) != 1:
            return result
        if isinstance(result, Ptr | View | Slot | Remote) or not any(map(is_open, scalars(result))):
            return result
        terms = [term_of(machine.table, each) for value in operands for each in scalars(value)]
        kinds = {s.symbol.kind for term in terms if term for s in term.symbols}
        is_free = None not in terms and bool(kinds & {"data", "shared"}) and "unknown" not in kinds
        kind: Source = "unknown" if not is_free else "shared" if "shared" in kinds else "data"
        varies = spread_of(machine.table, operands)
        inputs = (s for term in terms if term for s in term.symbols if s.symbol.kind != "fixed")
        stems = frozenset(
            each for s in inputs for each in s.symbol.stems or [s.symbol.address or s]
        )

        def make(bits: int) -> Value:
            made = machine.fresh(kind, instr, bits, varies)
            symbol = machine.path.symbols[-1]
            symbol.symbol.stems = stems
            symbol.symbol.axiom = machine.arguments.assumed_of(instr.results[0].name[1:], symbol)
            return value_of(made)

        if type and isinstance(result, Vec):  # some of its elements may be known
            return with_scalars(
                result, lambda x: (unknown_of(element_of(type), make) or x) if is_open(x) else x
            )
        if type:
            return unknown_of(type, make) or result
        is_scalar = None not in terms and not any(isinstance(each, Vec) for each in operands)
        return make(64) if is_scalar and operands else result

    return symbolic
