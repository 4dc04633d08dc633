"""The range of each integer function's result, from those of its operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product

from ldsx.prove.expressions.terms import Span, Term, fitted, limits

_Rule = Callable[[Term, Term, int], "Span | None"]


def _corners(function: Callable[[int, int], int], a: Term, b: Term) -> tuple[int, int]:
    results = [function(x, y) for x, y in product((a.low, a.high), (b.low, b.high))]
    return min(results), max(results)


def _up_to(high: int) -> Span:
    return 0, high, -1


def _bitwise(a: Term, b: Term, ones: int) -> Span:
    if ones >= 0:
        return 0, ones, ones
    size = 1 << max(
        (~end if end < 0 else end).bit_length() for x in (a, b) for end in (x.low, x.high)
    )
    return -size, size - 1, ones


def _and(a: Term, b: Term, bits: int) -> Span:
    low, high, ones = _bitwise(a, b, a.ones & b.ones)
    return low, min([high, *(each.high for each in (a, b) if each.low >= 0)]), ones


def _shift_left(a: Term, b: Term, bits: int) -> Span | None:
    if not 0 <= b.low <= b.high < bits:
        return None
    return *_corners(lambda x, by: x << by, a, b), -1 << min(a.zeros + b.low, 63)


def _shift_right(a: Term, b: Term, bits: int) -> Span:
    if not 0 <= b.low <= b.high < bits:
        return min(a.low, 0), max(a.high, 0), -1
    return *_corners(lambda x, by: x >> by, a, b), a.ones >> b.low if b.is_number else -1


def _shift_in_zeros(a: Term, b: Term, bits: int) -> Span | None:
    if a.low >= 0:
        return _shift_right(a, b, bits)
    return _up_to((1 << bits) - 1 >> b.low) if 0 < b.low < bits else None


def _quotient(a: Term, b: Term, bits: int) -> Span:
    """It holds for any rounding. A division by zero counts as 0."""
    if b.low > 0:
        low, high = _corners(lambda x, y: x // y, a, b)
        return low, high + (a.low < 0), -1
    most = max(-a.low, a.high)
    return 0 if min(a.low, b.low) >= 0 else -most, most, -1


def _ceiling(a: Term, b: Term, bits: int) -> Span:
    low, high, _ = _quotient(a, b, bits)
    return low, high + 1, -1


def _unsigned_quotient(a: Term, b: Term, bits: int) -> Span | None:
    if a.low >= 0:
        return _quotient(a, b, bits) if b.low >= 0 else _up_to(a.high)
    return _up_to(((1 << bits) - 1) // b.low) if b.low > 0 else None


def _unsigned_remainder(a: Term, b: Term, bits: int) -> Span | None:
    bounds = [a.high] * (a.low >= 0) + [max(b.high - 1, 0)] * (b.low >= 0)
    return _up_to(min(bounds)) if bounds else None


def _remainder(a: Term, b: Term, bits: int) -> Span:
    most = max(-b.low, b.high, 1) - 1
    return max(min(a.low, 0), -most), min(max(a.high, 0), most), -1


def _unsigned_extreme(pick: Callable[[int, int], int]) -> _Rule:
    def rule(a: Term, b: Term, bits: int) -> Span:
        small = [each.high for each in (a, b) if each.low >= 0]
        if len(small) == 2:
            return *_corners(pick, a, b), a.ones | b.ones
        if small and pick is min:
            return _up_to(small[0])
        return min(a.low, b.low), max(a.high, b.high), -1

    return rule


_RULES: dict[str, _Rule] = {
    "mul": lambda a, b, _: (*_corners(int.__mul__, a, b), -1 << min(a.zeros + b.zeros, 63)),
    "and": _and,
    **dict.fromkeys(("or", "xor"), lambda a, b, _: _bitwise(a, b, a.ones | b.ones)),
    "shl": _shift_left,
    "ashr": _shift_right,
    "lshr": _shift_in_zeros,
    **dict.fromkeys(("sdiv", "floordiv"), _quotient),
    "ceildiv": _ceiling,
    "udiv": _unsigned_quotient,
    "urem": _unsigned_remainder,
    "srem": _remainder,
    "mod": lambda a, b, _: _up_to(max(b.high - 1, 0)) if b.low >= 0 else None,
    "smin": lambda a, b, _: (*_corners(min, a, b), a.ones | b.ones),
    "smax": lambda a, b, _: (*_corners(max, a, b), a.ones | b.ones),
    "umin": _unsigned_extreme(min),
    "umax": _unsigned_extreme(max),
    "abs": lambda a, _, __: _up_to(max(-a.low, a.high)),
    **dict.fromkeys(("ctpop", "ctlz", "cttz", "ffs"), lambda a, _, bits: _up_to(bits)),
}


def span_of(function: str, operands: Sequence[Term], bits: int) -> Span:
    rule = _RULES.get(function)
    span = rule and rule(operands[0], operands[-1], bits)
    return fitted(*span, bits) if span else (*limits(bits), -1)
