"""MLIR's integer arithmetic, on one value or on an array with a value for each lane.

A value of width `bits` is held sign-extended to 64 bits, so `true` is -1.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ldsx.syntax.ops import Op, integer_in

Lanes = NDArray[np.int64]
Number = int | Lanes
Binary = Callable[[Any, Any, int], Any]
"""Two numbers and their width to a result that may need wrapping. None is poison."""

CONSTANTS = ("arith.constant", "llvm.mlir.constant", "index.constant", "index.bool.constant")
SIGN_EXTENDING = (
    *("arith.index_cast", "arith.extsi", "arith.trunci", "index.casts"),
    *("llvm.sext", "llvm.trunc", "fir.convert"),
)
ZERO_EXTENDING = ("arith.index_castui", "arith.extui", "index.castu", "llvm.zext")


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
    return np.where(condition, a, b) if isinstance(condition, np.ndarray) else a if condition else b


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


_ceiling = _dividing(lambda a, b: a // b + (a % b != 0))
_MEANINGS: dict[str, Binary] = {
    "addi add add": _signed(operator.add),
    "subi sub sub": _signed(operator.sub),
    "muli mul mul": _signed(operator.mul),
    "andi and and": _signed(operator.and_),
    "ori or or": _signed(operator.or_),
    "xori xor xor": _signed(operator.xor),
    "divui udiv divu": _unsigned(_dividing(operator.floordiv)),
    "remui urem remu": _unsigned(_dividing(operator.mod)),
    "divsi sdiv divs": _signed(_dividing(lambda a, b: (a - _truncated_remainder(a, b)) // b)),
    "remsi srem rems": _signed(_dividing(_truncated_remainder)),
    "floordivsi - floordivs": _signed(_dividing(operator.floordiv)),
    "ceildivsi - ceildivs": _signed(_ceiling),
    "ceildivui - ceildivu": _unsigned(_ceiling),
    "shli shl shl": _shifting(_signed(operator.lshift)),
    "shrsi ashr shrs": _shifting(_signed(operator.rshift)),
    "shrui lshr shru": _shifting(_shift_in_zeros),
    "minsi intr.smin mins": _signed(_smaller),
    "maxsi intr.smax maxs": _signed(_larger),
    "minui intr.umin minu": _unsigned(_smaller),
    "maxui intr.umax maxu": _unsigned(_larger),
    "- intr.usub.sat -": _unsigned(lambda a, b: _larger(a, b) - b),
}
BINARY = {
    f"{dialect}.{name}": meaning
    for names, meaning in _MEANINGS.items()
    for dialect, name in zip(("arith", "llvm", "index"), names.split(), strict=True)
    if name != "-"
}

_ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
PREDICATES: dict[str, Binary] = {
    "eq": _signed(operator.eq),
    "ne": _signed(operator.ne),
    **{f"s{order.__name__}": _signed(order) for order in _ORDERS},
    **{f"u{order.__name__}": _unsigned(order) for order in _ORDERS},
}
"""In the order that generic syntax numbers them."""


def literal(op: Op) -> str:
    """The value that a constant op spells, and what follows it."""
    return op.attribute("value") or re.sub(r"^(?:\(|\{[^{}]*\})\s*", "", op.body)


def literal_integer(text: str) -> int | None:
    if text.startswith(("true", "false")):
        return -text.startswith("true")
    return integer_in(text)
