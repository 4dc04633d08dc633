"""Reading what `--arg NAME=FILL` says: `zeros`, `random:64x32xf16`, `0.5`, `weights.npy`."""

from __future__ import annotations

import re
from typing import Literal

import numpy as np

from ldsx.base.errors import LdsxError
from ldsx.base.records import record
from ldsx.gpu.runner.elements import Array, Element, NarrowFloat

_SUFFIX = re.compile(r"((?:\d{1,18}(?:x|$))*)([a-z]\w*)?")
_PATTERNS: tuple[Literal["zeros", "iota", "random"], ...] = ("zeros", "iota", "random")


@record()
class Fill:
    kind: Literal["zeros", "iota", "random", "value", "file"]
    source: str
    """The number, or the file's path."""
    shape: tuple[int, ...] | None
    element: str | None


def parse_fill(text: str) -> Fill:
    source, colon, suffix = text.strip().rpartition(":")
    if not colon or suffix.lower().endswith(".npy"):
        source, suffix = text.strip(), ""
    found = _SUFFIX.fullmatch(suffix)
    if not found:
        raise LdsxError(f"'{suffix}' is not a shape: write one such as 64x32 or 1024xf16")
    shape = tuple(map(int, re.findall(r"\d+", found[1]))) or None
    other: Literal["file", "value"] = "file" if source.lower().endswith(".npy") else "value"
    return Fill(
        next((kind for kind in _PATTERNS if kind == source), other), source, shape, found[2]
    )


def read_array(path: str) -> Array:
    try:
        return np.lib.format.open_memmap(path, mode="r")  # which refuses pickled objects
    except OSError as error:
        raise LdsxError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from None
    except ValueError as error:
        raise LdsxError(f"{path} is not a .npy file of numbers: {error}") from None


def element_name(array: Array) -> str | None:
    """MLIR's name for an array's type."""
    kind, bits = array.dtype.kind, 8 * array.itemsize
    return {"f": f"f{bits}", "i": f"i{bits}", "u": f"ui{bits}", "b": "i1"}.get(kind)


def store(array: Array, element: Element, name: str) -> Array:
    """An array as the device holds it. Floats are rounded; integers must stay as they are."""
    kind, size = array.dtype.kind, element.stored.itemsize
    if isinstance(element, NarrowFloat) and kind in "iuV" and array.itemsize == size:
        # NumPy has no such type, so people save its bits.
        return array.view(element.stored) if kind == "V" else array.astype(element.stored)
    if kind not in "biuf":
        raise LdsxError(f"the file holds {array.dtype}, which does not convert to {name}")
    with np.errstate(invalid="ignore"):
        stored = element.encode(array)
    same_bits = kind in "iu" and element.stored.kind in "iu" and array.itemsize == size
    if not (element.is_float or same_bits or np.array_equal(stored, array)):
        raise LdsxError(f"the file holds {array.dtype} values that do not fit {name}")
    return stored
