"""Whether two versions of a kernel left the same outputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from .buffers import HostBuffer
from .elements import Array, Element
from .job import Agreement, DifferenceReport

ROUNDING_STEPS = 4
MOST_ZEROED = 0.1
"""The share of an output's non-zero values that may have cancelled to zero in one version."""
SCALE_SAMPLES = 1024

Relaunch = Callable[[int, Array], Array]
"""What a version, 0 or 1, makes of the buffer when it starts from this allocation instead."""


def agreement_of(differences: Sequence[DifferenceReport]) -> Agreement:
    if any(each["beyond_rounding"] for each in differences):
        return "different"
    if any(each["unequal"] for each in differences):
        return "rounding"
    return "equal" if any(each["computed"] for each in differences) else "inconclusive"


def compare(buffer: HostBuffer, outputs: Sequence[Array], relaunch: Relaunch) -> DifferenceReport:
    """`outputs` holds the allocation as each version left it."""
    a, b = (np.atleast_1d(buffer.numbers(each)) for each in outputs)
    changed = [np.atleast_1d(buffer.changed(each)) for each in outputs]
    is_number = (a == a) | (b == b)
    computed, unequal = (changed[0] | changed[1]) & is_number, (a != b) & is_number
    left = [unequal & ~each for each in changed]
    gaps = _gaps(a[unequal], b[unequal])
    beyond = unequal.copy()
    if buffer.element.is_float and gaps.size:
        beyond[unequal] = ~(gaps <= _tolerances(buffer.element, a, b, unequal, computed))
        zeroed = unequal & ((a == 0) | (b == 0))
        if zeroed.sum() > MOST_ZEROED * (computed & ((a != 0) | (b != 0))).sum():
            beyond |= zeroed
        # A fill that lies near the other version's result is not a result.
        for version, suspects in enumerate(left):
            if suspects.any() and not beyond.any():
                beyond = suspects & _stays(buffer, suspects, version, relaunch)
    rank = len(buffer.buffer["shape"])
    first = np.unravel_index(unequal.argmax(), a.shape)[:rank] if gaps.size else ()
    return DifferenceReport(
        name=buffer.buffer["name"],
        elements=a.size,
        computed=int(computed.sum()),
        unequal=gaps.size,
        beyond_rounding=int(beyond.sum()),
        unchanged=[int(each.sum()) for each in left],
        largest=float(gaps.max(initial=0)) if np.isfinite(gaps).all() else None,
        first=[int(index) for index in first],
    )


def _gaps(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        with np.errstate(invalid="ignore", over="ignore"):
            return np.asarray(np.abs(a.astype("f8") - b))
    # Exact, where a float would lose the low bits of an i64.
    return np.asarray(np.maximum(a, b).astype("u8") - np.minimum(a, b).astype("u8"))


def _tolerances(element: Element, a: Array, b: Array, unequal: Array, computed: Array) -> Array:
    """How far rounding may move each unequal element. Nothing excuses an infinity or a NaN."""
    sizes = _smaller_sizes(a[unequal], b[unequal])
    sizes = np.maximum(np.where(np.isfinite(sizes), sizes, 0), element.smallest_normal)
    if element.stored.itemsize == 1:
        # Sums are made in a wider type and rounded once, so only the next value is excused.
        return np.asarray(element.epsilon * sizes)
    # A sum in another order errs by a few steps of its terms, however small its result.
    scale = np.maximum(sizes, _typical_size(a, b, computed))
    return np.asarray(ROUNDING_STEPS * element.epsilon * scale)


def _typical_size(a: Array, b: Array, computed: Array) -> float:
    """The median of what was computed. Each size counts once, so a mask's value cannot set it."""
    places = np.flatnonzero(computed)
    if places.size > SCALE_SAMPLES:
        places = np.random.default_rng(0).choice(places, SCALE_SAMPLES)
    sizes = np.unique(_smaller_sizes(a.flat[places], b.flat[places]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(sizes[(sizes.size - 1) // 2]) if sizes.size else 0.0


def _smaller_sizes(a: Array, b: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.minimum(np.abs(a), np.abs(b)).astype("f8"))


def _stays(buffer: HostBuffer, suspects: Array, version: int, relaunch: Relaunch) -> Array:
    """Which elements keep another fill too, and so were not merely written with their own."""
    other = buffer.initial.copy()
    was_zero = np.atleast_1d(buffer.numbers(other))[suspects] == 0
    np.atleast_1d(buffer.elements(other))[suspects] = buffer.element.encode(was_zero.astype("f4"))
    return np.asarray(~buffer.changed(relaunch(version, other), other))
