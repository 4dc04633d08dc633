"""MLIR's element types as NumPy arrays, including the floats that NumPy lacks."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TABLE_BITS = 18


class Element:
    """A type that NumPy has. `stored` arrays hold the device's bytes; `decode` gives numbers."""

    def __init__(self, stored: str) -> None:
        self.stored = np.dtype(stored)
        self.is_float = self.stored.kind == "f"
        self.epsilon = float(np.finfo(self.stored).eps) if self.is_float else 0.0
        self.largest = float(np.finfo(self.stored).max) if self.is_float else 0.0
        self.smallest_normal = float(np.finfo(self.stored).tiny) if self.is_float else 0.0

    def encode(self, numbers: Array) -> Array:
        with np.errstate(over="ignore"):
            return numbers.astype(self.stored)

    def decode(self, stored: Array) -> Array:
        return stored


class NarrowFloat(Element):
    """A float of 8 or 16 bits, defined by the value of each of its codes.

    `specials` follows MLIR's names: "" has IEEE's infinities and NaNs; "FN" is finite, with NaN
    at all ones; "FNUZ" is finite, with NaN in place of -0.
    """

    def __init__(self, exponent_bits: int, fraction_bits: int, bias: int, specials: str) -> None:
        bits = 1 + exponent_bits + fraction_bits
        super().__init__(f"<u{bits // 8}")
        self.sign = 1 << (bits - 1)
        self.specials = specials
        exponent, fraction = np.divmod(np.arange(self.sign), 1 << fraction_bits)
        significand = fraction + (exponent > 0) * (1 << fraction_bits)
        sizes = significand * 2.0 ** (np.maximum(exponent, 1) - bias - fraction_bits)
        finite = self.sign - {"": 1 << fraction_bits, "FN": 1, "FNUZ": 0}[specials]
        self.is_float = True
        self.epsilon = 2.0**-fraction_bits
        self.largest = float(sizes[finite - 1])
        self.smallest_normal = 2.0 ** (1 - bias)
        # Only a type with an infinity overflows; the others stop at their largest value.
        reachable = sizes[: finite + (not specials)]
        self.midpoints = (reachable[:-1] + reachable[1:]) / 2
        sizes[finite:] = np.nan
        if not specials:
            sizes[finite] = np.inf
        self.values = np.concatenate([sizes, -sizes]).astype("f4")
        self.nan = self.sign if specials == "FNUZ" else self.sign - 1
        self.values[self.nan] = np.nan

    def encode(self, numbers: Array) -> Array:
        """Round to nearest, ties to even."""
        if numbers.dtype == np.float32 and numbers.size > 1 << TABLE_BITS:
            # Rounding to 7 fraction bits or fewer reads only a float32's top bits, and whether
            # any lower one is set. A table of those is 10x faster than a search.
            bits, dropped = numbers.view("u4"), 32 - TABLE_BITS
            table = self.encode((np.arange(1 << TABLE_BITS, dtype="u4") << dropped).view("f4"))
            return np.asarray(table[bits >> dropped | (bits << TABLE_BITS != 0)])
        with np.errstate(invalid="ignore"):  # signalling NaNs
            size = np.abs(numbers.astype("f8"))
        codes = np.searchsorted(self.midpoints, size)
        codes = codes + (codes & (self.midpoints.take(codes, mode="clip") == size))
        negative = np.signbit(numbers) & ((codes > 0) | (self.specials != "FNUZ"))
        return np.where(np.isnan(size), self.nan, codes + negative * self.sign).astype(self.stored)

    def decode(self, stored: Array) -> Array:
        return np.asarray(self.values[stored])


NARROW_FLOATS = {
    "bf16": (8, 7, 127, ""),
    "f8E5M2": (5, 2, 15, ""),
    "f8E4M3": (4, 3, 7, ""),
    "f8E3M4": (3, 4, 3, ""),
    "f8E4M3FN": (4, 3, 7, "FN"),
    "f8E5M2FNUZ": (5, 2, 16, "FNUZ"),
    "f8E4M3FNUZ": (4, 3, 8, "FNUZ"),
    "f8E4M3B11FNUZ": (4, 3, 11, "FNUZ"),
}
NATIVE = {"f16": "<f2", "f32": "<f4", "f64": "<f8", "index": "<i8", "i1": "?"}


def find_element(name: str) -> Element | None:
    """The element that MLIR spells `name`."""
    if name in NARROW_FLOATS:
        return NarrowFloat(*NARROW_FLOATS[name])
    if name in NATIVE:
        return Element(NATIVE[name])
    if integer := re.fullmatch(r"(u|s?)i(8|16|32|64)", name):
        return Element(f"<{'u' if integer[1] == 'u' else 'i'}{int(integer[2]) // 8}")
    return None
