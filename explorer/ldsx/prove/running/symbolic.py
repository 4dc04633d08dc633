"""Terms as the evaluator's values, and back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np

from ldsx.ir.integers import FORMULA_NAMES, PREDICATES
from ldsx.prove.expressions.algebra import apply, compare, select, truth
from ldsx.prove.expressions.logic import of_mask
from ldsx.prove.expressions.terms import BY_THREAD, UNIFORM, Symbol, Term, Terms, variation
from ldsx.trace.values import (
    UNDEFINED,
    Aggregate,
    Code,
    Int,
    Mask,
    Ptr,
    Real,
    Remote,
    Slot,
    Symbolic,
    Unknown,
    Value,
    Vec,
    View,
    as_unknown,
)

_REASON = "a value that only the launch knows"


class Expression(Symbolic):
    __slots__ = ("term",)

    def __init__(self, term: Term) -> None:
        super().__init__(_REASON)
        self.term = term

    def computed(self, function: str, operands: Sequence[Value | Mask]) -> Int | Unknown:
        table, terms = self.term.table, []
        for each in operands:
            if isinstance(each, np.ndarray):
                terms.append(of_mask(table, each))
            elif term := term_of(table, each):
                terms.append(term)
            else:
                return as_unknown(each)
        if function == "select":
            return value_of(select(truth(terms[0]), *terms[1:]))
        name = FORMULA_NAMES[function]
        return value_of(
            compare(name, terms[0], terms[1]) if name in PREDICATES else apply(name, terms, 64)
        )


@dataclass(slots=True, eq=False)
class Sum(Int):
    """A concrete result of an addition, which may turn out to be a loop's counter."""

    bits: int = 64


def value_of(term: Term) -> Int | Expression:
    return Int(term.data) if term.is_constant else Expression(term)


def term_of(table: Terms, value: Value) -> Term | None:
    """Of a scalar. A float is a symbol, of which only its spread over the threads is kept."""
    if isinstance(value, Expression):
        return value.term
    if isinstance(value, Int):
        number = np.asarray(value.value, np.int64) if not isinstance(value.value, int) else None
        return table.constant(number if number is not None and number.ndim else int(value.value))
    if isinstance(value, Real):
        key = np.asarray(value.value).tobytes()
        about = Symbol("data" if value.stands_in else "fixed")
        return table.symbol(key, about, 64, variation(value.value, table.wave))
    return None


def scalars(value: Value) -> Iterator[Value]:
    """The numbers that a value is made of."""
    match value:
        case Vec(elements=parts):
            for part in parts:
                yield from scalars(part)
        case Aggregate(fields):
            for part in fields.values():
                yield from scalars(part)
        case View():
            yield from value.numbers
        case Ptr(offset=offset) | Slot(offset=offset) | Remote(offset=offset):
            yield offset
        case Int() | Real() | Unknown():
            yield value


def with_scalars(value: Value, new: Callable[[Value], Value]) -> Value:
    """The value with each of its `scalars` replaced, in their order."""

    def number(old: Int | Unknown) -> Int | Unknown:
        return found if isinstance(found := new(old), Int | Unknown) else old

    match value:
        case Vec(shape, parts):
            return Vec(shape, tuple(with_scalars(part, new) for part in parts))
        case Aggregate(fields):
            return Aggregate({path: with_scalars(part, new) for path, part in fields.items()})
        case View():
            return value.with_numbers([number(each) for each in value.numbers])
        case Ptr() | Slot() | Remote():
            return replace(value, offset=number(value.offset))
        case Code():
            return value
    return new(value)


def outline(value: Value) -> object:
    """All of a value but its `scalars`; None for one that is a scalar."""
    match value:
        case Vec(shape, parts):
            return shape, *map(outline, parts)
        case Aggregate(fields):
            return tuple((path, outline(part)) for path, part in fields.items())
        case View(base):
            return (
                outline(base),
                len(value.sizes),
                value.element_bits,
                value.map,
                value.window,
                value.swizzle,
            )
        case Ptr(buffer, _, masks):
            return Ptr, buffer, masks, value.partly and value
        case Slot(memory):
            return Slot, memory
        case Remote(_, struct):
            return Remote, struct
        case Code(symbol):
            return symbol
    return None


def spread_of(table: Terms, values: Sequence[Value]) -> int:
    """What any of these values may differ by."""

    def of_scalar(each: Value) -> int:
        term = term_of(table, each)
        return term.varies if term else UNIFORM if each is UNDEFINED else BY_THREAD

    return reduce(or_, (of_scalar(each) for value in values for each in scalars(value)), UNIFORM)
