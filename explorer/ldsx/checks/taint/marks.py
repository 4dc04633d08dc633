"""Reading and making the marks that tainted values carry."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

import numpy as np

from ldsx.ir.integers import Lanes
from ldsx.trace.values import (
    LOADED,
    SURELY,
    Aggregate,
    Ptr,
    Remote,
    Slot,
    Tainted,
    Value,
    Vec,
    at_most,
    bit_marks,
)


def marks_of(value: Value) -> Lanes | None:
    """For each thread, the surest mark in any part of a value. None if there is none."""
    match value:
        case Tainted(marks=marks):
            surest: Lanes = marks.max(0)
            return surest
        case Vec(elements=elements):
            return marks_in(elements)
        case Aggregate(fields):
            return marks_in(fields.values())
        case Remote(offset=offset) | Ptr(offset=offset) | Slot(offset=offset):
            return marks_of(offset)
    return None


def marks_in(values: Iterable[Value]) -> Lanes | None:
    found = [marks for marks in map(marks_of, values) if marks is not None]
    return reduce(np.maximum, found) if found else None


def marks_in_all(values: Iterable[Value]) -> Lanes | None:
    """For each thread, a mark only if every one of these values has one."""
    listed = list(map(marks_of, values))
    found = [marks for marks in listed if marks is not None]
    return reduce(np.minimum, found) if found and len(found) == len(listed) else None


def marks_by_bit(value: Value, count: int, threads: int) -> Lanes:
    """The marks of a value that is `count` bits wide in memory: a row for each bit."""
    if isinstance(value, Vec) and count % len(value.elements) == 0:
        each = count // len(value.elements)
        return np.concatenate([marks_by_bit(element, each, threads) for element in value.elements])
    marks = bit_marks(value if isinstance(value, Tainted) else mixed(value), count)
    return np.broadcast_to(marks, (count, threads))


def tainted(marks: Lanes | None, sureness: int = SURELY) -> Value:
    """A value with these marks, by thread or by bit and thread; plain data if there are none."""
    if marks is None or not marks.any():
        return LOADED
    rows = np.atleast_2d(marks)
    return Tainted(LOADED.reason, at_most(rows[:1] if (rows == rows[0]).all() else rows, sureness))


def mixed(*values: Value) -> Value:
    return tainted(marks_in(values))


def elements_of(value: Value, count: int) -> tuple[Value, ...]:
    fits = isinstance(value, Vec) and len(value.elements) == count
    return value.elements if isinstance(value, Vec) and fits else (mixed(value),) * count
