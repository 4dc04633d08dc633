"""Vectors, masks and LLVM's structs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product

import numpy as np

from ldsx.ir.dialects.vectors import MAX_VECTOR
from ldsx.ir.form import require
from ldsx.ir.instr import Instr
from ldsx.ir.integers import BINARY, wrap
from ldsx.ir.payloads import Arithmetic, Position, Produces, Rearrangement
from ldsx.syntax.types import Scalar, Vector
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.formulas import combine, operate, resolve
from ldsx.trace.semantics.layouts import splat
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import (
    UNDEFINED,
    Aggregate,
    Int,
    Mask,
    UndecidedError,
    Unknown,
    Value,
    Vec,
    as_unknown,
    constant,
    integer,
    steer,
)

_MISSHAPEN = Unknown("a vector that does not have its op's shape")


def _vector_type(type: object) -> Vector:
    require(isinstance(type, Vector) and math.prod(type.shape) <= MAX_VECTOR, "its vector is huge")
    assert isinstance(type, Vector)
    return type


def _elements(value: Value, count: int) -> tuple[Value, ...]:
    """An unknown vector is unknown in each element."""
    if not isinstance(value, Vec):
        return (as_unknown(value),) * count
    if len(value.elements) != count:
        raise UndecidedError(_MISSHAPEN)
    return value.elements


def _picked(elements: Sequence[Value], places: np.ndarray) -> Value:
    picked = tuple(elements[place] for place in places.flat)
    return Vec(places.shape, picked) if places.shape else picked[0]


@transfer("broadcast", 1)
def _broadcast(instr: Instr, machine: Machine) -> Run:
    type = _vector_type(instr.payload(Produces).type)

    def run(value: Value) -> Value:
        if not isinstance(value, Vec):
            return splat(type, value)
        sizes = zip(reversed(value.shape), reversed(type.shape), strict=False)
        if len(value.shape) > len(type.shape) or any(old not in (1, new) for old, new in sizes):
            return _MISSHAPEN
        places = np.arange(len(value.elements)).reshape(value.shape)
        return _picked(value.elements, np.broadcast_to(places, type.shape))

    return run


@transfer("assemble", most=ANY_NUMBER)
def _assemble(instr: Instr, machine: Machine) -> Run:
    type = instr.payload(Produces).type
    if isinstance(type, Vector):
        require(len(instr.operands) == math.prod(type.shape), "its elements do not fill its type")
        return lambda *elements: Vec(type.shape, elements)
    return lambda *fields: reduce(
        lambda whole, each: _with_field(whole, (each[0],), each[1]),
        enumerate(fields),
        Aggregate({}),
    )


@transfer("scatter_elements", 1)
def _to_elements(instr: Instr, machine: Machine) -> Run:
    return lambda vector: list(_elements(vector, len(instr.results)))


@transfer("rearrange", 1, 2)
def _rearrange(instr: Instr, machine: Machine) -> Run:
    shape, places, counts = instr.payload(Rearrangement)
    require(len(counts) == len(instr.operands), "an operand is missing")

    def run(*vectors: Value) -> Value:
        pool = [each for pair in zip(vectors, counts, strict=True) for each in _elements(*pair)]
        pool.append(UNDEFINED)
        return Vec(shape, tuple([pool[place] for place in places]))

    return run


def _at_position(
    machine: Machine,
    position: Position,
    operands: Sequence[Value],
    act: Callable[[np.ndarray], Value],
) -> Value:
    """`act` on the places that a position names. Where threads differ, each gets its own."""
    shape = _vector_type(position.type).shape
    places, steps = (
        np.arange(math.prod(shape)).reshape(shape),
        list(map(integer, resolve(position.steps, operands))),
    )
    if len(steps) > len(shape):
        raise UndecidedError(_MISSHAPEN)

    def at(where: Sequence[int]) -> Value:
        inside = all(0 <= step < size for step, size in zip(where, shape, strict=False))
        return (
            act(np.asarray(places[tuple(where)]))
            if inside
            else Unknown("a position outside its vector")
        )

    if all(isinstance(step.value, int) for step in steps):
        result = at([constant(step) for step in steps])
    else:
        columns, result = np.array([machine.per_thread(step.value) for step in steps]), UNDEFINED
        for where in np.unique(
            columns if machine.active is None else columns[:, machine.active], axis=1
        ).T:
            machine.spend(1)
            threads: Mask = (columns == where[:, None]).all(0)
            result = machine.merge(threads, at(where.tolist()), result)
    return reduce(lambda value, step: steer(value, step.sampled | step.steered), steps, result)


@transfer("extract", 1, ANY_NUMBER)
def _extract(instr: Instr, machine: Machine) -> Run:
    position = instr.payload(Position)

    def run(*operands: Value) -> Value:
        if not isinstance(vector := operands[0], Vec):
            return as_unknown(vector)
        # Custom syntax may spell only the result's type.
        own = position._replace(type=Vector(vector.shape, Scalar("index", 64)))
        return _at_position(machine, own, operands, lambda places: _picked(vector.elements, places))

    return run


@transfer("insert", 2, ANY_NUMBER)
def _insert(instr: Instr, machine: Machine) -> Run:
    position = instr.payload(Position)
    shape = _vector_type(position.type).shape

    def run(*operands: Value) -> Value:
        new, old = operands[0], _elements(operands[1], math.prod(shape))

        def put(places: np.ndarray) -> Value:
            elements = list(old)
            parts = _elements(new, places.size) if places.shape else (new,)
            for place, part in zip(places.flat, parts, strict=True):
                elements[place] = part
            return Vec(shape, tuple(elements))

        return _at_position(machine, position, operands, put)

    return run


@transfer("shuffle_vector", 2, 3)
def _shuffle(instr: Instr, machine: Machine) -> Run:
    fixed, type = instr.payload(Position)
    count = math.prod(_vector_type(type).shape)

    def run(first: Value, second: Value, mask: Value | None = None) -> Value:
        pool = (*_elements(first, count), *_elements(second, count))
        if mask is not None and not isinstance(mask, Vec):
            return as_unknown(mask)
        given = mask.elements if mask else resolve(fixed, ())
        picks = [-1 if each is UNDEFINED else constant(each) for each in given]
        return Vec(
            (len(picks),), tuple(pool[n] if 0 <= n < len(pool) else UNDEFINED for n in picks)
        )

    return run


@transfer("reduce", 1, 2)
def _reduce(instr: Instr, machine: Machine) -> Run:
    name, type = instr.payload(Arithmetic)
    function = BINARY.get(name)
    if not (function and isinstance(type, Scalar) and type.is_integer and type.bits <= 64):
        return lambda *_: Unknown("a reduction that ldsx does not evaluate")

    def step(a: Int, b: Int) -> Int:
        return a.derive(b, wrap(function(a.value, b.value, type.bits), type.bits))

    def run(vector: Value, *first: Value) -> Value:
        if not (isinstance(vector, Vec) and vector.elements):
            return as_unknown(vector)
        return reduce(step, map(integer, (*first, *vector.elements)))

    return run


@transfer("mask", most=ANY_NUMBER)
def _mask(instr: Instr, machine: Machine) -> Run:
    bounds, type = instr.payload(Position)
    shape = _vector_type(type).shape

    def run(*operands: Value) -> Value:
        limits = list(map(integer, resolve(bounds, operands)))
        inside = (
            combine("and", [operate("<", Int(i), n) for i, n in zip(index, limits, strict=True)])
            for index in product(*map(range, shape or (1,)))
        )
        return Vec(shape, tuple(bit.derive(bit, wrap(bit.value, 1)) for bit in inside))

    return run


def _with_field(whole: Value, path: tuple[int, ...], new: Value) -> Aggregate:
    fields = whole.fields if isinstance(whole, Aggregate) else {}
    kept = {key: value for key, value in fields.items() if key[: len(path)] != path}
    inner = new.fields if isinstance(new, Aggregate) else {(): new}
    return Aggregate(kept | {path + rest: value for rest, value in inner.items()})


def _path(instr: Instr) -> tuple[int, ...]:
    return tuple(step for step in instr.payload(Position).steps if isinstance(step, int))


@transfer("insert_field", 2)
def _insert_field(instr: Instr, machine: Machine) -> Run:
    path = _path(instr)
    return lambda new, into: _with_field(into, path, new)


@transfer("extract_field", 1)
def _extract_field(instr: Instr, machine: Machine) -> Run:
    path = _path(instr)

    def run(whole: Value) -> Value:
        if not isinstance(whole, Aggregate):
            return as_unknown(whole)
        if path in whole.fields:
            return whole.fields[path]
        inner = {k[len(path) :]: v for k, v in whole.fields.items() if k[: len(path)] == path}
        return Aggregate(inner) if inner else Unknown("a field that ldsx does not know")

    return run
