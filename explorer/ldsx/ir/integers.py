"""Integer arithmetic, on one value or on an array with a value for each lane.

A value of width `bits` is held sign-extended to 64 bits, so `true` is -1.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from ldsx.base import arrays
from ldsx.base.arrays import np

Lanes: TypeAlias = arrays.Lanes
Number = int | Lanes
Binary = Callable[[Any, Any, int], Any]
"""Two numbers and their width to a result that may need wrapping. None is poison."""


def wrap(value: Any, bits: int) -> Any:
    if isinstance(value, int):
        half = 1 << bits - 1
        return (value + half & (half << 1) - 1) - half
    if bits == 32:
        return value.astype(np.int32).astype(np.int64)
    value = value.astype(np.int64, copy=False)
    return value if bits >= 64 else value << 64 - bits >> 64 - bits


def unsigned(value: Any, bits: int) -> Any:
    if bits < 64 or isinstance(value, int):
        return value & (1 << bits) - 1
    return value.view(np.uint64)


def where(condition: Any, a: Any, b: Any) -> Any:
    return np.where(condition, a, b) if getattr(condition, "ndim", 0) else a if condition else b


def _unsigned(function: Callable[[Any, Any], Any]) -> Binary:
    return lambda a, b, bits: function(unsigned(a, bits), unsigned(b, bits))


def _signed(function: Callable[[Any, Any], Any]) -> Binary:
    return lambda a, b, bits: function(a, b)


def _dividing(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def divide(a: Any, b: Any) -> Any:
        if isinstance(b, int):
            return function(a, b) if b else None
        return function(a, b + (b == 0))  # a lane that divides by zero is inactive, or undefined

    return divide


def _truncated_remainder(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        return abs(a) % abs(b) * (-1 if a < 0 else 1)
    return np.fmod(a, b)


def _shifting(function: Binary) -> Binary:
    def shift(a: Any, b: Any, bits: int) -> Any:
        if isinstance(b, int):
            return function(a, b, bits) if 0 <= b < bits else None
        return function(a, b & 63, bits)

    return shift


def _shift_in_zeros(a: Any, b: Any, bits: int) -> Any:
    return unsigned(a, bits) >> (unsigned(b, 64) if bits == 64 else b)


def _smaller(a: Any, b: Any) -> Any:
    return where(a < b, a, b)


def _larger(a: Any, b: Any) -> Any:
    return where(a > b, a, b)


def population(value: Any) -> Any:
    """The set bits of a number that is not negative."""
    return value.bit_count() if isinstance(value, int) else np.bitwise_count(value).astype(np.int64)


def _leading_zeros(a: Any, bits: int) -> Any:
    smeared = unsigned(a, bits)
    for shift in (1, 2, 4, 8, 16, 32):
        smeared = smeared | smeared >> shift
    return bits - population(smeared)


def _reversed(step: int) -> Callable[[Any, int], Any]:
    """Reverses the order of groups of so many bits."""
    return lambda a, bits: sum(
        (a >> at & (1 << step) - 1) << bits - step - at for at in range(0, bits, step)
    )


def _exact(function: Callable[..., Any], signed: bool = True) -> Callable[..., Any]:
    """For a function whose steps need over 64 bits, which Python's own integers have."""

    def compute(*arguments: Any) -> Any:
        *numbers, bits = arguments
        numbers = numbers if signed else [unsigned(each, bits) for each in numbers]
        whole = function(*(n if isinstance(n, int) else n.astype(object) for n in numbers), bits)
        if isinstance(whole, int):
            return whole
        return (whole.astype(object) & (1 << 64) - 1).astype(np.uint64)

    return compute


def _saturating(function: Callable[[Any, Any], Any], signed: bool) -> Binary:
    def clamp(a: Any, b: Any, bits: int) -> Any:
        low = -(1 << bits - 1) * signed
        return _larger(_smaller(function(a, b), low + (1 << bits) - 1), low)

    return _exact(clamp, signed)


def _overflows(function: Callable[[Any, Any], Any], signed: bool) -> Binary:
    return _exact(lambda a, b, bits: function(a, b) + (signed << bits - 1) >> bits != 0, signed)


def _field(signed: bool) -> Callable[[Any, Any, Any, int], Any]:
    def extract(a: Any, offset: Any, width: Any, bits: int) -> Any:
        width = width & bits - 1
        field = a >> (offset & bits - 1) & (1 << width) - 1
        return field - (field << 1 & 1 << width) if signed else field

    return _exact(extract, signed)


def _power(a: int, exponent: int, bits: int) -> int:
    """With a negative exponent, it is 1 divided by the power and rounded towards zero."""
    return pow(a, abs(exponent), 1 << bits) if exponent >= 0 or abs(a) == 1 else 0


_ON_WHOLE_NUMBERS: dict[str, Callable[..., Any]] = {
    "hadd": lambda a, b, bits: a + b >> 1,
    "rhadd": lambda a, b, bits: a + b + 1 >> 1,
    "absdiff": lambda a, b, bits: abs(a - b),
}
_ceiling = _dividing(lambda a, b: a // b + (a % b != 0))

_UNARY: dict[str, Callable[..., Any]] = {
    "abs": lambda a, bits: abs(a),
    "ctpop": lambda a, bits: population(unsigned(a, bits)),
    "ctlz": _leading_zeros,
    "cttz": lambda a, bits: population(unsigned(~a & a - 1, bits)),
    "ffs": lambda a, bits: (population(unsigned(~a & a - 1, bits)) + 1) * (a != 0),
    "bitreverse": _exact(_reversed(1)),
    "bswap": _exact(_reversed(8)),
}
BINARY: dict[str, Binary] = {
    "add": _signed(operator.add),
    "sub": _signed(operator.sub),
    "mul": _signed(operator.mul),
    "and": _signed(operator.and_),
    "or": _signed(operator.or_),
    "xor": _signed(operator.xor),
    "udiv": _unsigned(_dividing(operator.floordiv)),
    "urem": _unsigned(_dividing(operator.mod)),
    "sdiv": _signed(_dividing(lambda a, b: (a - _truncated_remainder(a, b)) // b)),
    "srem": _signed(_dividing(_truncated_remainder)),
    "floordiv": _signed(_dividing(operator.floordiv)),
    "mod": _signed(_dividing(operator.mod)),
    "ceildiv": _signed(_ceiling),
    "uceildiv": _unsigned(_ceiling),
    "shl": _shifting(_signed(operator.lshift)),
    "ashr": _shifting(_signed(operator.rshift)),
    "lshr": _shifting(_shift_in_zeros),
    "smin": _signed(_smaller),
    "smax": _signed(_larger),
    "umin": _unsigned(_smaller),
    "umax": _unsigned(_larger),
    "smul24": lambda a, b, bits: wrap(a, 24) * wrap(b, 24),
    "umul24": lambda a, b, bits: unsigned(a, 24) * unsigned(b, 24),
    "smulhi": _exact(lambda a, b, bits: a * b >> bits),
    "umulhi": _exact(lambda a, b, bits: a * b >> bits, signed=False),
    "rotl": _exact(lambda a, by, bits: (a << bits | a) >> bits - by % bits, signed=False),
    "pow": _exact(lambda a, b, bits: np.frompyfunc(_power, 3, 1)(a, b, bits)),
    **{
        sign + name: _exact(function, sign == "s")
        for name, function in _ON_WHOLE_NUMBERS.items()
        for sign in "su"
    },
    **{
        f"{sign}{function.__name__}.{ending}": make(function, sign == "s")
        for ending, make in (("sat", _saturating), ("overflows", _overflows))
        for function in (operator.add, operator.sub, operator.mul)
        for sign in "su"
    },
}
_TERNARY: dict[str, Callable[..., Any]] = {
    "fshl": _exact(lambda a, b, by, bits: (a << bits | b) >> bits - by % bits, signed=False),
    "fshr": _exact(lambda a, b, by, bits: (a << bits | b) >> by % bits, signed=False),
    "smad24": lambda a, b, c, bits: wrap(a, 24) * wrap(b, 24) + c,
    "umad24": lambda a, b, c, bits: unsigned(a, 24) * unsigned(b, 24) + c,
    "sclamp": lambda a, low, high, bits: _smaller(_larger(a, low), high),
    "uclamp": _exact(lambda a, low, high, bits: _smaller(_larger(a, low), high), signed=False),
    "select": lambda a, b, takes_b, bits: where(takes_b != 0, b, a),
    "select.msb": lambda a, b, takes_b, bits: where(takes_b < 0, b, a),
    "bitselect": lambda a, b, takes_b, bits: a & ~takes_b | b & takes_b,
    "sbfe": _field(signed=True),
    "ubfe": _field(signed=False),
}
FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    name: (arity, function)
    for arity, table in enumerate((_UNARY, BINARY, _TERNARY), 1)
    for name, function in table.items()
}
"""How many numbers each takes, before their width. Most have the name that LLVM gives them."""

_ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
PREDICATES: dict[str, Binary] = {
    "eq": _signed(operator.eq),
    "ne": _signed(operator.ne),
    **{f"s{order.__name__}": _signed(order) for order in _ORDERS},
    **{f"u{order.__name__}": _unsigned(order) for order in _ORDERS},
}
"""In the order that generic syntax numbers them."""


FORMULA_NAMES = {
    **{"+": "add", "-": "sub", "*": "mul", "min": "smin", "max": "smax"},
    **{name: name for name in ("floordiv", "ceildiv", "mod", "and")},
    **{"<": "slt", "u<": "ult", ">=": "sge", "<=": "sle", "==": "eq"},
}
"""The function or predicate that each operator of a formula stands for."""
FORMULA_OPERATORS = {sign: (BINARY | PREDICATES)[name] for sign, name in FORMULA_NAMES.items()}
