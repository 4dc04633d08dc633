"""Vectors of integers and masks, and LLVM's structs."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product

import numpy as np

from ldsx.ir.flows import mixed_list
from ldsx.ir.integers import BINARY, unsigned, wrap
from ldsx.ir.memory_ops import meaning_of
from ldsx.syntax import brackets
from ldsx.syntax.ops import Op, integers_in
from ldsx.syntax.types import Pointer, Scalar, Vector
from ldsx.trace.machine import Machine
from ldsx.trace.meanings.affine import combine, operate, resolve
from ldsx.trace.meanings.arithmetic import MAX_VECTOR, element_of, splat, width_of
from ldsx.trace.registry import Run, means
from ldsx.trace.values import (
    UNDEFINED,
    Aggregate,
    Int,
    UndecidedError,
    Unknown,
    Value,
    Vec,
    as_unknown,
    constant,
    integer,
)


def _vector_type(op: Op, machine: Machine) -> Vector:
    """The last vector type that the op spells."""
    type = [each for each in machine.aliases.types(op) if isinstance(each, Vector)][-1]
    if math.prod(type.shape) > MAX_VECTOR:
        raise ValueError(type)
    return type


def _as_vector(value: Value, type: Vector | None = None) -> Vec:
    if isinstance(value, Vec):
        return value
    if type and isinstance(filled := splat(type, value), Vec):
        return filled
    raise UndecidedError(as_unknown(value))


def _rearranged(vector: Vec, arrange: Callable[[np.ndarray], np.ndarray]) -> Value:
    """Move elements as NumPy moves their positions."""
    places = np.asarray(arrange(np.arange(len(vector.elements)).reshape(vector.shape)))
    elements = tuple(vector.elements[place] for place in places.flat)
    return Vec(places.shape, elements) if places.shape else elements[0]


def _listed(op: Op, key: str) -> list[int]:
    return integers_in(op.attribute(key) if op.generic else brackets.groups(op.body, "[")[-1])


@means("vector.broadcast", "vector.splat")
def _broadcast(op: Op, machine: Machine) -> Run:
    type = _vector_type(op, machine)

    def run(value: Value) -> Value:
        if not isinstance(value, Vec):
            return splat(type, value)
        return _rearranged(value, lambda places: np.broadcast_to(places, type.shape))

    return run


@means("vector.step", "llvm.intr.stepvector")
def _step(op: Op, machine: Machine) -> Run:
    shape = _vector_type(op, machine).shape
    return lambda: Vec(shape, tuple(map(Int, range(shape[0]))))


@means("vector.from_elements")
def _from_elements(op: Op, machine: Machine) -> Run:
    shape = _vector_type(op, machine).shape
    return lambda *elements: (
        Vec(shape, elements) if len(elements) == math.prod(shape) else UNDEFINED
    )


@means("vector.to_elements")
def _to_elements(op: Op, machine: Machine) -> Run:
    return lambda vector: list(_as_vector(vector).elements)


@means("vector.shape_cast")
def _shape_cast(op: Op, machine: Machine) -> Run:
    shape = _vector_type(op, machine).shape
    return lambda vector: _rearranged(_as_vector(vector), lambda places: places.reshape(shape))


@means("vector.transpose")
def _transpose(op: Op, machine: Machine) -> Run:
    order = _listed(op, "permutation")
    return lambda vector: _rearranged(_as_vector(vector), lambda places: places.transpose(order))


def _position(op: Op, after: int) -> Sequence[int | str]:
    if op.name.endswith("element"):
        return op.operands[after:]
    listed = next(iter(brackets.groups(op.body, "[")), "")
    return mixed_list(op, listed, "static_position", iter(op.operands[after:]))


@means("vector.extract", "vector.extractelement", "llvm.extractelement")
def _extract(op: Op, machine: Machine) -> Run:
    position = _position(op, 1)

    def run(vector: Value, *_: Value) -> Value:
        where = tuple(map(constant, resolve(position, machine)))
        return _rearranged(_as_vector(vector), lambda places: places[where])

    return run


@means("vector.insert", "vector.insertelement", "llvm.insertelement")
def _insert(op: Op, machine: Machine) -> Run:
    position, type = _position(op, 2), _vector_type(op, machine)
    # Only llvm.insertelement's generic form puts the vector first.
    swapped = op.generic and op.name == "llvm.insertelement"

    def run(new: Value, into: Value, *_: Value) -> Value:
        new, into = (into, new) if swapped else (new, into)
        elements = list(_as_vector(into, type).elements)
        where = tuple(map(constant, resolve(position, machine)))
        places = np.asarray(np.arange(len(elements)).reshape(type.shape)[where])
        for index, place in enumerate(places.flat):
            elements[place] = new.elements[index] if isinstance(new, Vec) else new
        return Vec(type.shape, tuple(elements))

    return run


@means("vector.shuffle", "llvm.shufflevector")
def _shuffle(op: Op, machine: Machine) -> Run:
    type = machine.aliases.type(op.types[0])
    fixed = _listed(op, "mask") if len(op.operands) == 2 else None
    if not isinstance(type, Vector) or len(type.shape) != 1:
        raise ValueError(type)

    def run(first: Value, second: Value, mask: Value = UNDEFINED) -> Value:
        pool = (*_as_vector(first, type).elements, *_as_vector(second, type).elements, UNDEFINED)
        picks = fixed or [-1 if e is UNDEFINED else constant(e) for e in _as_vector(mask).elements]
        return Vec((len(picks),), tuple(pool[pick] for pick in picks))

    return run


@means("vector.reduction", pattern=r"llvm\.intr\.vector\.reduce\.(?:add|mul|and|x?or)")
def _reduce(op: Op, machine: Machine) -> Run:
    kind = re.findall(r"(?:<|reduce\.)(\w+)", f"{meaning_of(op)} {op.body}")[0]
    type = machine.aliases.last_type(op)
    function = BINARY.get(f"llvm.{kind}") or BINARY.get(f"arith.{kind}")
    if not (function and isinstance(type, Scalar) and type.is_integer):
        return lambda *_: Unknown("a reduction that ldsx does not evaluate")

    def step(a: Int, b: Int) -> Int:
        return a.derive(b, wrap(function(a.value, b.value, type.bits), type.bits))

    return lambda vector, *first: reduce(step, map(integer, (*first, *_as_vector(vector).elements)))


@means("vector.create_mask", "vector.constant_mask")
def _mask(op: Op, machine: Machine) -> Run:
    shape = _vector_type(op, machine).shape
    bounds = op.operands or _listed(op, "mask_dim_sizes")

    def run(*_: Value) -> Value:
        limits = [operate("-", integer(each), Int(1)) for each in resolve(bounds, machine)]
        inside = (
            combine("and", [operate("<=", Int(i), n) for i, n in zip(index, limits, strict=True)])
            for index in product(*map(range, shape))
        )
        return Vec(shape, tuple(bit.derive(bit, wrap(bit.value, 1)) for bit in inside))

    return run


@means("llvm.bitcast", "arith.bitcast", "vector.bitcast")
def _bitcast(op: Op, machine: Machine) -> Run:
    source, result = machine.aliases.type(op.types[0]), machine.aliases.last_type(op)
    if isinstance(source, Pointer) or source == result:
        return lambda value: value
    if not all(isinstance(e, Scalar) and e.is_integer for e in map(element_of, (source, result))):
        return lambda _: Unknown("a floating-point value")
    old, new = width_of(source), width_of(result)

    def run(value: Value) -> Value:
        parts = [integer(each) for each in (value.elements if isinstance(value, Vec) else [value])]
        if old >= new:
            cuts = product(parts, range(0, old, new))
            pieces = [part.derive(part, part.value >> shift) for part, shift in cuts]
        else:
            count = new // old
            placed = [
                p.derive(p, unsigned(p.value, old) << i % count * old) for i, p in enumerate(parts)
            ]
            pieces = [combine("+", placed[i : i + count]) for i in range(0, len(parts), count)]
        wrapped = tuple(piece.derive(piece, wrap(piece.value, new)) for piece in pieces)
        return Vec(result.shape, wrapped) if isinstance(result, Vector) else wrapped[0]

    return run if max(old, new) <= 64 else lambda _: Unknown("an integer of over 64 bits")


@means("llvm.insertvalue")
def _insert_value(op: Op, machine: Machine) -> Run:
    path = tuple(_listed(op, "position"))

    def run(new: Value, into: Value) -> Value:
        new, into = (into, new) if op.generic else (new, into)
        fields = into.fields if isinstance(into, Aggregate) else {}
        inner = new.fields if isinstance(new, Aggregate) else {(): new}
        return Aggregate(fields | {path + rest: value for rest, value in inner.items()})

    return run


@means("llvm.extractvalue")
def _extract_value(op: Op, machine: Machine) -> Run:
    path = tuple(_listed(op, "position"))

    def run(whole: Value) -> Value:
        if not isinstance(whole, Aggregate):
            return as_unknown(whole)
        if path in whole.fields:
            return whole.fields[path]
        inner = {k[len(path) :]: v for k, v in whole.fields.items() if k[: len(path)] == path}
        return Aggregate(inner) if inner else Unknown("a field that ldsx does not know")

    return run
