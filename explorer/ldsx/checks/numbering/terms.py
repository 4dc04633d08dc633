"""The values that numbering computes with: the evaluator's own where they are known, else terms."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import count

import numpy as np
from numpy.typing import NDArray

from ldsx.base.records import record
from ldsx.ir.dialects.vectors import MAX_VECTOR
from ldsx.ir.integers import wrap
from ldsx.syntax.types import Type, Vector
from ldsx.trace.values import UNDEFINED, Aggregate, Int, Mask, Slot, Unknown, Value, Vec

Numbers = NDArray[np.uint64]
"""One for each thread, or a single one for all."""

_ODD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_serials = count(1)


@record(eq=False)
class Term(Unknown):
    """A scalar, or a whole vector or struct, that is known only by its numbers."""

    numbers: Numbers
    depth: int
    """The innermost loop whose trip it may depend on, from 1. Numbers compare within one trip."""

    __eq__, __hash__ = object.__eq__, object.__hash__


def fresh_seed() -> Numbers:
    """The number of a function that is like no other."""
    return mix(np.array([next(_serials)], np.uint64) * _ODD, [np.array([_ODD])] * 2)


@lru_cache(maxsize=4096)
def seed_of(function: Hashable) -> Numbers:
    return fresh_seed()


def mix(seed: Numbers, parts: Iterable[Numbers]) -> Numbers:
    for part in parts:
        seed = (seed + part) * _ODD
        seed ^= seed >> _HALF
    return seed


def term(numbers: Numbers, depth: int = 0) -> Term:
    return Term("a value that is only numbered", numbers, depth)


def numbers_of(value: Value) -> Numbers:
    """A known integer is its own number."""
    match value:
        case Term():
            return value.numbers
        case Int(number) if isinstance(number, int):
            return np.array([wrap(number, 64)], np.int64).view(np.uint64)
        case Int(lanes):
            return np.asarray(lanes, np.int64).view(np.uint64)
        case Vec(elements=elements):
            return mix(_VECTOR, map(numbers_of, elements))
        case Aggregate(fields):
            parts = (mix(seed_of(path), [numbers_of(fields[path])]) for path in sorted(fields))
            return mix(_STRUCT, parts)
        case Slot(memory, offset):
            return mix(seed_of(memory), [numbers_of(offset)])
    assert value is UNDEFINED, value
    return _UNDEFINED


def depth_of(values: Iterable[Value]) -> int:
    depth = 0
    for value in values:
        if isinstance(value, Term):
            depth = max(depth, value.depth)
        elif isinstance(value, Vec | Aggregate):
            depth = max(depth, depth_of(parts_of(value)))
    return depth


def parts_of(value: Vec | Aggregate) -> Iterable[Value]:
    return value.elements if isinstance(value, Vec) else value.fields.values()


def applied(function: Numbers, *operands: Value, depth: int = 0) -> Term:
    return term(mix(function, map(numbers_of, operands)), max(depth, depth_of(operands)))


def is_known(value: Value) -> bool:
    """It is the same in every run."""
    if isinstance(value, Vec | Aggregate):
        return all(map(is_known, parts_of(value)))
    if isinstance(value, Slot):
        return value.memory.is_constant and is_known(value.offset)
    return isinstance(value, Int) and not (value.sampled or value.steered)


def is_numbered(value: Value) -> bool:
    if isinstance(value, Vec | Aggregate):
        return all(map(is_numbered, parts_of(value)))
    return isinstance(value, Term) or value is UNDEFINED or is_known(value)


def in_elements(value: Value, type: Type | None) -> Value:
    """A vector that has one number, as one that has a number for each element."""
    fits = isinstance(type, Vector) and 0 < math.prod(type.shape) <= MAX_VECTOR
    return _spread(value, type.shape) if fits and isinstance(type, Vector) else value


def _spread(value: Value, shape: tuple[int, ...]) -> Value:
    if isinstance(value, Vec):
        return value
    places = range(math.prod(shape))
    is_whole = value is not UNDEFINED
    return Vec(
        shape, tuple(applied(_ELEMENT, value, Int(n)) if is_whole else value for n in places)
    )


def by_part(function: Callable[..., Value], values: Sequence[Value]) -> Value:
    """Apply a function to each element or field of values that have one type."""
    whole = next((each for each in values if isinstance(each, Vec | Aggregate)), None)
    if isinstance(whole, Vec):
        vectors = [_spread(each, whole.shape) for each in values]
        columns = [each.elements for each in vectors if isinstance(each, Vec)]
        if all(len(column) == len(whole.elements) for column in columns):
            return Vec(whole.shape, tuple(map(function, *columns)))
    elif whole and all(isinstance(each, Aggregate) or each is UNDEFINED for each in values):
        structs = [each.fields if isinstance(each, Aggregate) else {} for each in values]
        paths = {path: None for fields in structs for path in fields}
        return Aggregate(
            {p: by_part(function, [each.get(p, UNDEFINED) for each in structs]) for p in paths}
        )
    return function(*values)


def chosen(choice: Mask, a: Value, b: Value) -> Value:
    """`a` for the threads that `choice` holds, and `b` for the rest."""
    if a is b or choice.all():
        return a
    if not choice.any():
        return b
    numbers = np.where(choice, numbers_of(a), numbers_of(b))
    if isinstance(a, Int) and isinstance(b, Int):
        return Int(numbers.view(np.int64))
    return term(numbers, depth_of((a, b)))


def classes_of(numbers: Numbers) -> Numbers:
    """For each thread, the first thread that has its number."""
    _, firsts, places = np.unique(numbers, return_index=True, return_inverse=True)
    return firsts[places].astype(np.uint64) if len(firsts) > 1 else np.zeros(1, np.uint64)


_VECTOR, _STRUCT, _ELEMENT, _UNDEFINED = (fresh_seed() for _ in range(4))
