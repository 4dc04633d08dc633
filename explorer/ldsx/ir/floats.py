"""Floating-point arithmetic that IEEE 754 defines exactly, on arrays of doubles."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

_PRECISIONS = {"f16": np.float16, "f32": np.float32, "f64": np.float64}

_EXACT_POWERS = 14
"""Up to this exponent, a power of two and its reciprocal are normal numbers even in f16."""


def _log2(a: Any) -> Any:
    fraction, exponent = np.frexp(a)
    exact = (fraction == 0.5) & (np.abs(exponent - 1) <= _EXACT_POWERS)
    return exponent - 1.0 if np.all(exact) else None


def _exp2(a: Any) -> Any:
    return np.exp2(a) if np.all((a == np.trunc(a)) & (np.abs(a) <= _EXACT_POWERS)) else None


FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "fneg": (1, np.negative),
    "fabs": (1, np.abs),
    "floor": (1, np.floor),
    "ceil": (1, np.ceil),
    "trunc": (1, np.trunc),
    "rint": (1, np.rint),
    "round": (1, lambda a: np.trunc(a) + np.trunc(2 * (a - np.trunc(a)))),
    "sqrt": (1, np.sqrt),
    "log2": (1, _log2),
    "exp2": (1, _exp2),
    "rcp": (1, lambda a: None if _log2(np.abs(a)) is None else 1 / a),
    "fadd": (2, np.add),
    "fsub": (2, np.subtract),
    "fmul": (2, np.multiply),
    "fdiv": (2, np.divide),
    "frem": (2, np.fmod),
    "minnum": (2, np.fmin),
    "maxnum": (2, np.fmax),
    "minimum": (2, np.minimum),
    "maximum": (2, np.maximum),
    "copysign": (2, np.copysign),
    "fma": (3, lambda a, b, c: np.longdouble(a) * b + c),
}
"""How many numbers each takes. One that chips approximate gives None but for powers of two."""

_ORDERS = {"eq": np.equal, "gt": np.greater, "ge": np.greater_equal, "lt": np.less}
_ORDERS |= {"le": np.less_equal, "ne": np.not_equal}


def compare(predicate: str, a: Any, b: Any) -> Any:
    unordered = np.isnan(a) | np.isnan(b)
    if order := _ORDERS.get(predicate[1:]):
        return order(a, b) & ~unordered | unordered & (predicate[0] == "u")
    return {"ord": ~unordered, "uno": unordered}.get(predicate, np.bool_(predicate == "true"))


def rounded(value: Any, type: str) -> Any:
    """The nearest number of a type, as a double. None for a type that NumPy lacks."""
    precision = _PRECISIONS.get(type)
    return precision and np.asarray(value).astype(precision).astype(np.float64)


def to_bits(value: Any, type: str) -> Any:
    precision = _PRECISIONS.get(type)
    return precision and np.asarray(value).astype(precision).view(f"i{int(type[1:]) // 8}")


def from_bits(value: Any, type: str) -> Any:
    if precision := _PRECISIONS.get(type):
        return np.asarray(value).astype(f"i{int(type[1:]) // 8}").view(precision).astype(np.float64)
    return None
