"""Bank cycles: how each chip serves the lanes of one LDS instruction, phase by phase."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ldsx.hardware.targets import Target
from ldsx.ir.integers import Lanes

WORD = 4

_X8 = ((0, 20), (4, 16), (8, 28), (12, 24))
_X16 = ((0, 12, 20, 24), (4, 8, 16, 28))
_Rule = tuple[int | tuple[tuple[int, ...], ...], int, bool]
"""The lanes of a phase (a count, or the first lanes of runs of four), the banks, and whether
measurements back them."""

_NARROW_WRITES: dict[tuple[str, int], _Rule] = {
    ("write", 4): (32, 32, False),
    ("write", 8): (16, 32, False),
    ("write", 12): (8, 32, False),
    ("write", 16): (8, 32, False),
}
_CLASSIC: dict[tuple[str, int], _Rule] = {
    **_NARROW_WRITES,
    ("read", 4): (32, 32, True),
    ("read", 8): (16, 32, True),
    ("read", 12): (_X8, 32, False),
    ("read", 16): (_X8, 32, True),
}
_IN_ORDER = {**_CLASSIC, ("read", 12): (8, 32, False), ("read", 16): (8, 32, True)}


def _consecutive(banks: int) -> dict[tuple[str, int], _Rule]:
    """For chips with nothing published: consecutive lanes, as many as fill the banks once."""
    return {
        (direction, width): (min(32, banks // words), banks, False)
        for direction in ("read", "write")
        for width, words in ((4, 1), (8, 2), (12, 4), (16, 4))
    }


_TABLES: dict[str, dict[tuple[str, int], _Rule]] = {
    "gfx942": {**_CLASSIC, ("write", 16): (8, 32, True)},
    "gfx950": {
        **_NARROW_WRITES,
        ("write", 8): (16, 32, True),
        ("read", 4): (64, 64, True),
        ("read", 8): (32, 64, True),
        ("read", 12): (_X8, 32, True),
        ("read", 16): (_X16, 64, True),
    },
    "gfx1100": _CLASSIC,
    "gfx1201": _IN_ORDER,
    "sm_90": _IN_ORDER,
    "gfx1250": _consecutive(64),
    "16 banks": _consecutive(16),
}
_MEASURED = ("gfx942", "gfx950", "gfx1100", "gfx1201", "sm_90", "sm_90a")
"""The chips that the measurements were made on. Others only borrow their tables."""


@dataclass(frozen=True, slots=True, eq=False)
class Phases:
    lanes: Lanes
    """One row of lanes for each phase. Only lanes of one phase can conflict."""
    banks: int
    verified: bool


@lru_cache(maxsize=256)
def phases_for(target: Target, reads: bool, width: int, is_measured: bool = True) -> Phases:
    """How the chip serves an instruction that moves `width` bytes for each lane.

    `is_measured` is False for a kind of instruction that only borrows a plain one's table.
    """
    served = width if width in (8, 12, 16) else 4
    # Less than a word is taken to be served as a word is written.
    direction = "read" if reads and width >= WORD else "write"
    group, banks, verified = _TABLES[target.phases][direction, served]
    if isinstance(group, int):
        lanes = np.arange(target.wave).reshape(-1, min(group, target.wave))
    else:
        half = np.array([[first + i for first in runs for i in range(4)] for runs in group])
        lanes = np.concatenate([half + start for start in range(0, target.wave, 32)])
    as_measured = target.name in _MEASURED and target.wave == target.native_wave
    return Phases(lanes, banks, verified and as_measured and is_measured)


def instructions(width: int, alignment: int) -> list[tuple[int, int]]:
    """The start and width of each instruction in an access whose addresses are so aligned."""
    most = alignment if alignment in (4, 8) else 16
    parts, start = [], 0
    while start < width:
        part = next(w for w in (16, 12, 8, 4, 2, 1) if w <= min(most, width - start))
        parts.append((start, part))
        start += part
    return parts


def phase_costs(addresses: Lanes, width: int, phases: Phases, serial: bool = False) -> Lanes:
    """The cycles of each phase: one row for each wave-wide row of byte addresses.

    An inactive lane's address is -1. A phase costs the most distinct words in any one bank;
    `serial` counts lanes on one word too, as atomics must take turns.
    """
    first = addresses[:, phases.lanes] >> 2
    count = -(-width // WORD)
    idle = first < 0
    period, words = phases.banks, first
    if count in (2, 4) and not (first[~idle] & count - 1).any():
        period, words = period // count, first // count  # aligned lanes share all banks or none
    elif count > 1:
        words = np.where(idle[..., None], -1, first[..., None] + np.arange(count))
    words = np.sort(words.reshape(len(addresses) * len(phases.lanes), -1), axis=1)
    fresh: NDArray[np.bool_] = words >= 0
    if not serial:
        fresh[:, 1:] &= words[:, 1:] != words[:, :-1]
    slots = (words & period - 1) + np.arange(len(words))[:, None] * period
    loads = np.bincount(slots[fresh], minlength=len(words) * period)
    costs: Lanes = loads.reshape(len(addresses), -1, period).max(axis=2)
    return costs
