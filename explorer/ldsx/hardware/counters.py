"""The counters of loads in flight, and where a direct load puts each lane's bytes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ldsx.hardware.targets import Target
from ldsx.ir.dialects.assembly import wait_in


class WaitCounts(NamedTuple):
    """None where the op does not wait on that counter."""

    memory: int | None = None
    """vmcnt, or loadcnt."""
    lds: int | None = None
    """lgkmcnt, or dscnt."""
    copies: int | None = None
    """asynccnt."""
    groups: int | None = None
    """Groups that `asyncmark` has closed."""


def wait_counts(given: Mapping[str, int], target: Target) -> WaitCounts:
    """From the counts of a `Wait` payload, by counter."""
    if "waitcnt" in given:
        return _unpack(given["waitcnt"], target)
    if (both := given.get("loadcnt_dscnt")) is not None:
        return WaitCounts(both >> 8 & 63, both & 63)
    shared = ("load", "store") if target.generation < 10 else ("load",)
    loads = [given[key] for key in ("loadcnt", *shared) if key in given]
    lds = given.get("dscnt", given.get("ds"))
    return WaitCounts(
        sum(loads) if loads else None, lds, given.get("asynccnt"), given.get("asyncmark")
    )


def waits_of(instruction: str, target: Target) -> WaitCounts | None:
    """What a line of compiled assembly waits for; None if it is no such wait."""
    wait = wait_in(instruction, lambda text: int(text, 0))
    counts = {name: n for name, n in wait.counts if isinstance(n, int)} if wait else None
    return wait_counts(counts, target) if counts else None


def _unpack(bits: int, target: Target) -> WaitCounts:
    """A field of all ones does not wait."""
    if target.generation >= 11:
        memory, lds, lds_ones = bits >> 10 & 63, bits >> 4 & 63, 63
    else:
        lds_ones = 63 if target.generation == 10 else 15
        memory, lds = bits & 15 | (bits >> 14 & 3) << 4, bits >> 8 & lds_ones
    if target.generation < 9:  # vmcnt has no high bits
        memory = 63 if bits & 15 == 15 else bits & 15
    return WaitCounts(None if memory == 63 else memory, None if lds == lds_ones else lds)


def pack_waitcnt(target: Target, memory: int | None, lds: int | None) -> int:
    """The `s_waitcnt` immediate for these counts, which does not wait for exports."""
    memory = 63 if memory is None else memory
    if target.generation >= 11:
        return memory << 10 | (63 if lds is None else lds) << 4 | 7
    lds = (63 if target.generation == 10 else 15) if lds is None else lds
    return (memory >> 4 << 14) * (target.generation >= 9) | lds << 8 | 0x70 | memory & 15


def lane_slot(size: int) -> tuple[int, int]:
    """The stride between lanes of a wave-based direct load, and the bytes that each writes."""
    return (4, 4) if size < 4 else (16, 12) if size == 12 else (size, size)
