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
    Tainted,
    Value,
    Vec,
    at_most,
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
        case Remote(offset=offset) | Ptr(offset=offset):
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


def tainted(marks: Lanes | None, sureness: int = SURELY) -> Value:
    """A value with these marks, by thread or by byte and thread; plain data if there are none."""
    if marks is None or not marks.any():
        return LOADED
    return Tainted(LOADED.reason, at_most(np.atleast_2d(marks), sureness))


def mixed(*values: Value) -> Value:
    return tainted(marks_in(values))


def elements_of(value: Value, count: int) -> tuple[Value, ...]:
    fits = isinstance(value, Vec) and len(value.elements) == count
    return value.elements if isinstance(value, Vec) and fits else (mixed(value),) * count
