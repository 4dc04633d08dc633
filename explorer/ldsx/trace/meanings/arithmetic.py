"""Constants, integer arithmetic, comparisons, casts and selects."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable

import numpy as np

from ldsx.ir import integers
from ldsx.ir.integers import unsigned, where, wrap
from ldsx.ir.memory_ops import meaning_of
from ldsx.syntax.ops import Op
from ldsx.syntax.types import WORKGROUP, Pointer, Scalar, Type, Vector, bits_of
from ldsx.trace.machine import Machine
from ldsx.trace.registry import Run, means
from ldsx.trace.values import (
    UNDEFINED,
    ZERO,
    Int,
    Ptr,
    Unknown,
    Value,
    Vec,
    absolute,
    as_unknown,
    integer,
    steer,
)

MAX_VECTOR = 4096
_POISON = Unknown("a division by zero, or a shift past the width")
_WIDE = Unknown("an integer of over 64 bits")
_FLOAT = Unknown("a floating-point value")


def element_of(type: Type) -> Type:
    return type.element if isinstance(type, Vector) else type


def width_of(type: Type) -> int:
    return bits_of(element_of(type)) or 64


def splat(type: Type, value: Value) -> Value:
    if not isinstance(type, Vector):
        return value
    count = math.prod(type.shape)
    return Vec(type.shape, (value,) * count) if count <= MAX_VECTOR else Unknown("a huge vector")


def elementwise(function: Callable[..., Value], *operands: Value) -> Value:
    """Apply a function to each element of vectors. A scalar operand serves every element."""
    vector = next((each for each in operands if isinstance(each, Vec)), None)
    if vector is None:
        return function(*operands)
    count = len(vector.elements)
    columns = [each.elements if isinstance(each, Vec) else (each,) * count for each in operands]
    return Vec(vector.shape, tuple(map(function, *columns)))


def lifted(function: Callable[[Int, Int], Value]) -> Callable[[Value, Value], Value]:
    """Extend a function of two integers to vectors and unknowns."""

    def run(a: Value, b: Value) -> Value:
        if isinstance(a, Int) and isinstance(b, Int):
            return function(a, b)
        if isinstance(a, Vec) or isinstance(b, Vec):
            return elementwise(run, a, b)
        return next((each for each in (a, b) if isinstance(each, Unknown)), UNDEFINED)

    return run


def _literal(text: str, type: Type) -> Value:
    if isinstance(type, Scalar) and not type.is_integer:
        # A float's bits stand for it, which is enough to tell whether two stores agree.
        found = re.match(r"[-+]?\d+\.\d*(?:[eE][-+]?\d+)?", text)
        return Int(struct.unpack("q", struct.pack("d", float(found[0])))[0]) if found else _FLOAT
    number = integers.literal_integer(text)
    if number is None or width_of(type) > 64:
        return Unknown("a constant that ldsx cannot read")
    return Int(wrap(number, width_of(type)))


@means(*integers.CONSTANTS)
def _constant(op: Op, machine: Machine) -> Run:
    text, type = integers.literal(op), machine.aliases.last_type(op)
    if text.startswith("dense<"):
        items = re.findall(r"[^\s,\[\]]+", text[6 : text.index(">")])
        elements = tuple(_literal(item, element_of(type)) for item in items[:MAX_VECTOR])
        if len(elements) == 1:
            value = splat(type, elements[0])
        else:
            fits = isinstance(type, Vector) and math.prod(type.shape) == len(elements)
            value = Vec(type.shape, elements) if fits and isinstance(type, Vector) else UNDEFINED
    else:
        value = _literal(text, type)
    return lambda: value


@means("llvm.mlir.zero")
def _zero(op: Op, machine: Machine) -> Run:
    type = machine.aliases.last_type(op)
    return lambda: Ptr(None, ZERO) if type == Pointer(WORKGROUP) else splat(type, ZERO)


@means("llvm.mlir.undef", "llvm.mlir.poison", "ub.poison")
def _undefined(op: Op, machine: Machine) -> Run:
    return lambda: UNDEFINED


@means(*integers.BINARY)
def _binary(op: Op, machine: Machine) -> Run:
    function, bits = integers.BINARY[meaning_of(op)], width_of(machine.aliases.last_type(op))

    def compute(a: Int, b: Int) -> Value:
        result = function(a.value, b.value, bits)
        return _POISON if result is None else a.derive(b, wrap(result, bits))

    return lifted(compute) if bits <= 64 else lambda *_: _WIDE


@means("arith.cmpi", "llvm.icmp", "index.cmp")
def _compare(op: Op, machine: Machine) -> Run:
    number = op.integer("predicate")
    if number is None:
        name = re.findall(r"\b(?:eq|ne|[su][lg][te])\b", op.attribute("pred") or op.body)[0]
    else:
        name = list(integers.PREDICATES)[number]
    predicate = integers.PREDICATES[name]
    bits = width_of(machine.aliases.type(op.types[0])) if op.types else 64

    def compute(a: Int, b: Int) -> Value:
        return a.derive(b, wrap(predicate(a.value, b.value, bits), 1))

    compare = lifted(compute)

    def run(a: Value, b: Value) -> Value:
        if isinstance(a, Ptr) and isinstance(b, Ptr):
            if a.buffer is b.buffer:
                return compare(a.offset, b.offset)
            return compare(absolute(a, machine.bases), absolute(b, machine.bases))
        return compare(a, b)

    return run


def _unary(function: Callable[[Int], object]) -> Run:
    apply = lifted(lambda a, _: a.derive(a, function(a)))
    return lambda value, *_: apply(value, ZERO)


@means(*integers.SIGN_EXTENDING, *integers.ZERO_EXTENDING)
def _resize(op: Op, machine: Machine) -> Run:
    types = machine.aliases.types(op)
    source, result = width_of(types[0]), width_of(types[-1])
    if not isinstance(element := element_of(types[0]), Scalar):
        return lambda value: value  # flang converts references with the same op
    if not element.is_integer:
        return lambda _: _FLOAT
    if op.name in integers.ZERO_EXTENDING and source < result <= 64:
        return _unary(lambda a: unsigned(a.value, source))
    if result > 64:
        return lambda _: _WIDE
    return (lambda value: value) if result >= source else _unary(lambda a: wrap(a.value, result))


@means("llvm.intr.ctpop", "math.ctpop")
def _population(op: Op, machine: Machine) -> Run:
    bits = width_of(machine.aliases.last_type(op))
    return _unary(lambda a: population(unsigned(a.value, bits)))


def population(value: integers.Number) -> integers.Number:
    return value.bit_count() if isinstance(value, int) else np.bitwise_count(value).astype(np.int64)


@means("llvm.intr.abs", "math.absi")
def _magnitude(op: Op, machine: Machine) -> Run:
    return _unary(lambda a: abs(a.value))


@means("llvm.intr.bitreverse")
def _bit_reverse(op: Op, machine: Machine) -> Run:
    bits = width_of(machine.aliases.last_type(op))
    return _unary(
        lambda a: wrap(sum((a.value >> i & 1) << bits - 1 - i for i in range(bits)), bits)
    )


@means("llvm.intr.fshl", "llvm.intr.fshr")
def _funnel_shift(op: Op, machine: Machine) -> Run:
    bits, left = width_of(machine.aliases.last_type(op)), meaning_of(op).endswith("l")

    def run(*operands: Value) -> Value:
        high, low, by = map(integer, operands)
        if bits > 32:
            return _WIDE
        pair = high.value << bits | unsigned(low.value, bits)
        shift = bits - by.value % bits if left else by.value % bits
        return high.derive(low, 0).derive(by, wrap(pair >> shift, bits))

    return run


@means("arith.sitofp", "arith.uitofp", "llvm.sitofp", "llvm.uitofp")
def _to_float(op: Op, machine: Machine) -> Run:
    return _unary(lambda a: machine.per_thread(a.value).astype(np.float64).view(np.int64))


@means(
    *("llvm.freeze", "llvm.intr.expect", "iree_codegen.index_hint", "util.assume.int"),
    *("util.optimization_barrier", "memref.memory_space_cast"),
)
def _identity(op: Op, machine: Machine) -> Run:
    return lambda *values: list(values[: len(op.results)])


@means("arith.select", "llvm.select")
def _select(op: Op, machine: Machine) -> Run:
    def choose(condition: Value, a: Value, b: Value) -> Value:
        if not isinstance(condition, Int):
            return machine.merge(as_unknown(condition), a, b)
        holds = condition.value != 0
        chosen = machine.merge(holds, a, b) if isinstance(holds, np.ndarray) else where(holds, a, b)
        return steer(chosen, condition.sampled | condition.steered)

    def run(condition: Value, a: Value, b: Value) -> Value:
        if isinstance(condition, Vec):
            return elementwise(choose, condition, a, b)
        return choose(condition, a, b)

    return run
