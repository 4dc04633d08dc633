"""Constants, arithmetic, comparisons, conversions and selects."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from ldsx.ir import floats, integers
from ldsx.ir.form import require
from ldsx.ir.instr import Instr
from ldsx.ir.integers import unsigned, where, wrap
from ldsx.ir.payloads import Arithmetic, Constant, Conversion
from ldsx.syntax.types import WORKGROUP, Pointer, Scalar, Type, Vector, element_of, width_of
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.layouts import FLOAT, WIDE, elementwise, leaves, reinterpreted, splat
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import (
    NULL,
    UNDEFINED,
    UNFOLLOWED,
    Aggregate,
    GridNumber,
    Int,
    Ptr,
    Real,
    Slot,
    UndecidedError,
    Unknown,
    Value,
    Vec,
    absolute,
    as_unknown,
    steer,
)

_POISON = Unknown("a division by zero, a shift past the width, or a conversion out of range")


def _first_unknown(operands: Sequence[Value]) -> Unknown:
    """Arithmetic on an undefined value need not give just any value, so it is only unknown."""
    found = next((each for each in operands if isinstance(each, Unknown)), UNFOLLOWED)
    return UNFOLLOWED if found is UNDEFINED else found


def lifted(function: Callable[[Int, Int], Value]) -> Callable[[Value, Value], Value]:
    """Extend a function of two integers to vectors and unknowns."""

    def run(a: Value, b: Value) -> Value:
        if isinstance(a, Int) and isinstance(b, Int):
            return function(a, b)
        if isinstance(a, Vec) or isinstance(b, Vec):
            return elementwise(run, a, b)
        return _first_unknown((a, b))

    return run


def _on_numbers(kind: type[Int | Real], arity: int, function: Callable[..., object]) -> Run:
    """`function` takes the numbers and gives an `Int`, a `Real` or, for unknown, an `Unknown`."""

    def scalar(*operands: Value) -> Value:
        numbers = [each for each in operands if isinstance(each, kind)]
        if len(numbers) < arity:
            return _first_unknown(operands)
        if any(isinstance(each, Real) and each.stands_in for each in numbers):
            return FLOAT
        result = function(*(each.value for each in numbers))
        assert isinstance(result, Int | Real | Unknown)
        for each in numbers if not isinstance(result, Unknown) else ():
            assert not isinstance(result, Unknown)
            result = type(result)(
                result.value, result.sampled | each.sampled, result.steered | each.steered
            )
        return result

    return lambda *operands: elementwise(scalar, *operands[:arity])


def _whole(number: Any, bits: int) -> Int | Unknown:
    if number is None:
        return _POISON
    return Int(
        wrap(number if isinstance(number, np.ndarray) and number.ndim else int(number), bits)
    )


def _real(number: object, type: Type) -> Real | Unknown:
    rounded = floats.rounded(number, type.name) if isinstance(type, Scalar) else None
    return FLOAT if rounded is None else Real(rounded)


def _scalar(number: int | float | None, type: Type) -> Value:
    if number is None:
        return UNDEFINED
    if isinstance(type, Pointer):
        return Ptr(None, Int(0)) if type.space == WORKGROUP else NULL
    if isinstance(type, Scalar) and not type.is_integer:
        # One of a type that NumPy lacks still tells whether two stores agree.
        exact = _real(number, type)
        return Real(np.float64(number), stands_in=True) if exact is FLOAT else exact
    if not isinstance(number, int):
        return UNFOLLOWED
    return Int(wrap(number, width_of(type))) if width_of(type) <= 64 else WIDE


def constant_value(constant: Constant) -> Value:
    type, elements = constant
    numbers: Iterator[int | float | None] = (
        repeat(elements[0]) if len(elements) == 1 else iter(elements)
    )
    fields: dict[tuple[int, ...], Value] = {}
    count = 0
    for path, _, leaf in leaves(type):
        if isinstance(leaf, Vector) and len(elements) > 1:
            some = [next(numbers, None) for _ in range(min(len(elements), math.prod(leaf.shape)))]
            fields[path] = Vec(leaf.shape, tuple(_scalar(each, leaf.element) for each in some))
            count += math.prod(leaf.shape)
        else:
            fields[path] = splat(leaf, _scalar(next(numbers, None), element_of(leaf)))
            count += 1
    if len(elements) not in (1, count):
        return Unknown("a constant that does not fit its type")
    return fields.get(()) or Aggregate(fields)


@transfer("constant")
def _constant(instr: Instr, machine: Machine) -> Run:
    try:
        value = constant_value(instr.payload(Constant))
    except UndecidedError as error:
        value = error.args[0]
    return lambda: value


@transfer("undefined")
def _undefined(instr: Instr, machine: Machine) -> Run:
    return lambda: UNDEFINED


def _integer_function(instr: Instr, name: str, bits: int, result_bits: int) -> Run:
    arity, function = integers.FUNCTIONS[name]
    require(len(instr.operands) >= arity, "an operand is missing")
    if bits > 64:
        return lambda *_: WIDE
    if arity != 2 or len(instr.operands) != 2:
        return _on_numbers(
            Int, arity, lambda *numbers: _whole(function(*numbers, bits), result_bits)
        )

    def compute(a: Int, b: Int) -> Value:
        result = function(a.value, b.value, bits)
        return _POISON if result is None else a.derive(b, wrap(result, result_bits))

    return lifted(compute)


@transfer("integer", 1, 4)
def _integer(instr: Instr, machine: Machine) -> Run:
    name, type = instr.payload(Arithmetic)
    return _integer_function(instr, name, width_of(type), width_of(type))


@transfer("overflowing", 2)
def _overflowing(instr: Instr, machine: Machine) -> Run:
    name, type = instr.payload(Arithmetic)
    bits = width_of(type)
    low = _integer_function(instr, name[1:4], bits, bits)
    high = _integer_function(instr, name, bits, bits if name.endswith("hi") else 1)

    def run(a: Value, b: Value) -> Value | list[Value]:
        both = [each for each in (low(a, b), high(a, b)) if each and not isinstance(each, list)]
        return both if len(instr.results) == 2 else Aggregate({(0,): both[0], (1,): both[1]})

    return run


@transfer("float", 1, 3)
def _float(instr: Instr, machine: Machine) -> Run:
    name, type = instr.payload(Arithmetic)
    arity, function = floats.FUNCTIONS[name]
    require(len(instr.operands) == arity, "an operand is missing")
    inexact = _result_of(instr)

    def compute(*numbers: Any) -> Value:
        result = function(*numbers)
        return inexact if result is None else _real(result, element_of(type))

    return _on_numbers(Real, arity, compute)


def _result_of(instr: Instr) -> Unknown:
    return Unknown(f"the result of '{instr.name.removeprefix('library.')}'")


@transfer("compare_float", 2)
def _compare_float(instr: Instr, machine: Machine) -> Run:
    predicate, type = instr.payload(Arithmetic)
    if instr.operands[0] is instr.operands[1]:  # then all that matters is whether it is a NaN
        usual, nan = (floats.compare(predicate, x, x) for x in np.array([0.0, np.nan]))
        if usual == nan:
            result = splat(type, _whole(usual, 1))
            return lambda *_: result
    return _on_numbers(Real, 2, lambda a, b: _whole(floats.compare(predicate, a, b), 1))


@transfer("compare", 2)
def _compare(instr: Instr, machine: Machine) -> Run:
    name, type = instr.payload(Arithmetic)
    predicate, bits = integers.PREDICATES[name], min(64, width_of(type))
    compare = lifted(lambda a, b: a.derive(b, wrap(predicate(a.value, b.value, bits), 1)))

    def run(a: Value, b: Value) -> Value:
        match a, b:
            case GridNumber(), GridNumber() if a.axis == b.axis and a.is_size != b.is_size:
                # The device library asks this to tell whether a workgroup is a partial one.
                return compare(Int(int(a.is_size)), Int(int(b.is_size)))
            case Ptr(), Ptr() if a.buffer is not b.buffer:
                return compare(absolute(a, machine.bases), absolute(b, machine.bases))
            case Ptr(), Ptr():
                return compare(a.offset, b.offset)
            case Slot(), Slot() if a.memory is b.memory:
                return compare(a.offset, b.offset)
            case Ptr(offset=Int()) | Slot(), _ if b is NULL:
                return compare(Int(1), Int(0))
        return compare(a, b)

    return run


@transfer("convert", 1)
def _convert(instr: Instr, machine: Machine) -> Run:
    conversion = instr.payload(Conversion)
    source, result, signed = (
        element_of(conversion.source),
        element_of(conversion.result),
        conversion.signed,
    )
    if not (isinstance(source, Scalar) and isinstance(result, Scalar)):
        return lambda value: value  # flang converts references with the same op
    if max(source.bits, result.bits) > 64:
        return lambda _: WIDE
    if not (source.is_integer or result.is_integer):
        return _on_numbers(Real, 1, lambda number: _real(number, result))
    if not source.is_integer:
        _, rounded = floats.FUNCTIONS[conversion.rounding]
        return _on_numbers(Real, 1, lambda number: _as_integer(rounded(number), result, signed))

    def widened(number: Any) -> Any:
        return number if signed else unsigned(number, source.bits)

    if not result.is_integer:
        return _on_numbers(Int, 1, lambda number: _real(np.longdouble(widened(number)), result))
    if result.bits >= source.bits and (signed or result.bits == source.bits):
        return lambda value: value
    resize = lifted(lambda a, _: a.derive(a, wrap(widened(a.value), result.bits)))
    return lambda value: resize(value, value)


def _as_integer(whole: np.ndarray, type: Scalar, signed: bool) -> Int | Unknown:
    low = -(1 << type.bits - 1) * signed
    if not np.all((whole >= low) & (whole < min(low + (1 << type.bits), 1 << 63))):
        return _POISON
    return _whole(whole.astype(np.int64), type.bits)


@transfer("bitcast", 1)
def _bitcast(instr: Instr, machine: Machine) -> Run:
    source, result, *_ = instr.payload(Conversion)
    return lambda value: reinterpreted(machine, value, source, result)


@transfer("identity", 1, ANY_NUMBER)
def _identity(instr: Instr, machine: Machine) -> Run:
    return lambda *values: list(values[: len(instr.results)])


@transfer("opaque_value", most=ANY_NUMBER)
def _opaque_value(instr: Instr, machine: Machine) -> Run:
    result = _result_of(instr)

    def run(*operands: Value) -> Value:
        if instr.row.effect == "alias":
            machine.escape(instr, operands)
        return result

    return run


@transfer("select", 3)
def _select(instr: Instr, machine: Machine) -> Run:
    def choose(condition: Value, a: Value, b: Value) -> Value:
        if not isinstance(condition, Int):
            return machine.merge(as_unknown(condition), a, b)
        holds = condition.value != 0
        if isinstance(holds, np.ndarray) and isinstance(a, Unknown) != isinstance(b, Unknown):
            running = holds if machine.active is None else holds[machine.active]
            holds = bool(running.any()) if running.all() or not running.any() else holds
        chosen = machine.merge(holds, a, b) if isinstance(holds, np.ndarray) else where(holds, a, b)
        return steer(chosen, condition.sampled | condition.steered)

    def run(condition: Value, a: Value, b: Value) -> Value:
        if isinstance(condition, Vec):
            return elementwise(choose, condition, a, b)
        return choose(condition, a, b)

    return run
