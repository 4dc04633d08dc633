"""Sets of integers, as bounds and known low bits, and MLIR's arithmetic on them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ldsx.base.records import record
from ldsx.ir.integers import Number

_ALL_BITS = 1 << 64


def lowest_bit(number: int) -> int:
    """The largest power of two that divides a number."""
    return number & -number or _ALL_BITS


@record()
class Interval:
    """The signed numbers from `low` to `high` that differ from `low` by a multiple of `unit`."""

    low: int
    high: int
    unit: int = 1
    """A power of two."""

    @classmethod
    def of(cls, numbers: Number) -> Interval:
        if isinstance(numbers, int):
            return cls(numbers, numbers, _ALL_BITS)
        low = int(numbers.min())
        return cls(low, int(numbers.max()), lowest_bit(int(np.bitwise_or.reduce(numbers ^ low))))

    @classmethod
    def anything(cls, bits: int = 64) -> Interval:
        return cls(-(1 << bits - 1), (1 << bits - 1) - 1)

    @property
    def only(self) -> int | None:
        return self.low if self.low == self.high else None

    @property
    def alignment(self) -> int:
        """The largest power of two that divides them all."""
        return min(self.unit, lowest_bit(self.low))

    def between(self, low: int, high: int) -> Interval:
        """The numbers between two bounds that have these low bits. It may be empty."""
        low, high = low + (self.low - low) % self.unit, high - (high - self.low) % self.unit
        return Interval(low, high, _ALL_BITS if low == high else self.unit)

    def within(self, low: int, high: int) -> Interval:
        """Where none is, the code cannot run, and any answer is true."""
        part = self.between(max(low, self.low), min(high, self.high))
        return part if part.low <= part.high else self

    def wrapped(self, bits: int) -> Interval:
        whole = Interval.anything(bits)
        if whole.low <= self.low and self.high <= whole.high:
            return self
        coarse = Interval(self.low, self.high, min(self.unit, 1 << bits))
        return coarse.between(whole.low, whole.high)

    def as_unsigned(self, bits: int) -> Interval:
        if self.low >= 0:
            return self
        return Interval(self.low, self.high, min(self.unit, 1 << bits)).between(0, (1 << bits) - 1)

    def __or__(self, other: Interval) -> Interval:
        unit = min(self.unit, other.unit, lowest_bit(self.low - other.low))
        return Interval(min(self.low, other.low), max(self.high, other.high), unit)

    def __add__(self, other: Interval) -> Interval:
        return Interval(self.low + other.low, self.high + other.high, min(self.unit, other.unit))

    def __sub__(self, other: Interval) -> Interval:
        return Interval(self.low - other.high, self.high - other.low, min(self.unit, other.unit))

    def __mul__(self, other: Interval) -> Interval:
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        unit = min(self.unit * other.alignment, other.unit * self.alignment, _ALL_BITS)
        return Interval(min(corners), max(corners), unit)

    def starts_runs_within(self, length: int, group: int) -> bool:
        """No run of this length from any of them crosses a multiple of `group`, a power of two."""
        unit = min(self.unit, group)
        in_one = self.low // group == (self.high + length - 1) // group
        return in_one or self.low % unit + length <= unit


_Rule = Callable[[Interval, Interval], Interval | None]


def _quotient(a: Interval, b: Interval) -> Interval | None:
    """Rounded down."""
    if b.low <= 0:
        return None
    corners = [x // y for x in (a.low, a.high) for y in (b.low, b.high)]
    divides = b.only is not None and a.unit % b.low == 0
    return Interval(min(corners), max(corners), a.unit // b.low if divides else 1)


def _modulo(a: Interval, b: Interval) -> Interval | None:
    if b.low <= 0:
        return None
    if b.only and a.low // b.low == a.high // b.low:
        return Interval(a.low % b.low, a.high % b.low, a.unit)
    high = min(a.high, b.high - 1) if a.low >= 0 else b.high - 1
    return Interval(a.low, a.high, min(a.unit, b.alignment)).between(0, high)


def _bitwise(function: Callable[[int, int], int], a: Interval, b: Interval) -> Interval | None:
    if min(a.low, b.low) < 0:
        return None
    bits = function(a.low, b.low)
    most = (1 << max(a.high, b.high).bit_length()) - 1
    return Interval(bits, bits, min(a.unit, b.unit)).between(0, most)


def _or(a: Interval, b: Interval) -> Interval | None:
    found = _bitwise(int.__or__, a, b)
    return found and found.within(0, a.high + b.high)


def _xor(a: Interval, b: Interval) -> Interval | None:
    """Only the bits that the smaller side has can change."""
    found, (small, large) = _bitwise(int.__xor__, a, b), sorted((a.high, b.high))
    return found and found.within(0, min(small + large, large | (1 << small.bit_length()) - 1))


def _and(a: Interval, b: Interval) -> Interval | None:
    bounds = [each.high for each in (a, b) if each.low >= 0]
    if not bounds:
        return None
    bits = a.low & b.low
    unit = max(min(a.unit, b.unit), a.alignment, b.alignment)
    return Interval(bits, bits, unit).between(0, min(bounds))


def _by_power(rule: _Rule) -> _Rule:
    def shift(a: Interval, b: Interval) -> Interval | None:
        if not 0 <= b.low <= b.high < 64:
            return None
        return rule(a, Interval(1 << b.low, 1 << b.high, _ALL_BITS if b.only is not None else 1))

    return shift


def _least(a: Interval, b: Interval) -> Interval:
    return (a | b).within(min(a.low, b.low), min(a.high, b.high))


def _most(a: Interval, b: Interval) -> Interval:
    return (a | b).within(max(a.low, b.low), max(a.high, b.high))


def _ceiling(a: Interval, b: Interval) -> Interval | None:
    return _quotient(a + b - Interval.of(1), b)


def _truncating(rule: _Rule) -> _Rule:
    return lambda a, b: rule(a, b) if a.low >= 0 else None


_SIGNED: dict[str, _Rule] = {
    "add": Interval.__add__,
    "sub": Interval.__sub__,
    "mul": Interval.__mul__,
    "and": _and,
    "or": _or,
    "xor": _xor,
    "sdiv": _truncating(_quotient),
    "srem": _truncating(_modulo),
    "floordiv": _quotient,
    "ceildiv": _ceiling,
    "mod": _modulo,
    "shl": _by_power(Interval.__mul__),
    "ashr": _by_power(_quotient),
    "smin": _least,
    "smax": _most,
    "+": Interval.__add__,
    "-": Interval.__sub__,
    "*": Interval.__mul__,
    "min": _least,
    "max": _most,
}
_UNSIGNED: dict[str, _Rule] = {
    "udiv": _quotient,
    "urem": _modulo,
    "uceildiv": _ceiling,
    "lshr": _by_power(_quotient),
    "umin": _least,
    "umax": _most,
}


def operate(operator: str, a: Interval, b: Interval, bits: int) -> Interval:
    """`operator` is a key of `integers.BINARY` or `FORMULA_OPERATORS`."""
    result = None
    if operator in _UNSIGNED:
        result = _UNSIGNED[operator](a.as_unsigned(bits), b.as_unsigned(bits))
    elif operator in _SIGNED:
        result = _SIGNED[operator](a, b)
    return result.wrapped(bits) if result else Interval.anything(bits)


def satisfying(a: Interval, predicate: str, b: Interval) -> Interval:
    """The part of `a` that can stand in this relation, such as `ult`, to some number of `b`."""
    if predicate == "eq":
        return a.within(b.low, b.high)
    if predicate == "ne":
        return a.within(a.low + (a.low == b.only), a.high - (a.high == b.only))
    strict, low = predicate[2] == "t", a.low
    if predicate[0] == "u":
        if b.low < 0 or (predicate[1] == "g" and a.low < 0):
            return a
        low = 0
    if predicate[1] == "l":
        return a.within(low, b.high - strict)
    return a.within(b.low + strict, a.high)
