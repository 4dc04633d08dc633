"""Every pair of accesses that a trace leaves unordered. Nothing is excused, so that a proof can
rest on there being none: not an unknown condition, a sample, an unknown op or equal data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import reduce
from operator import or_
from typing import Literal, NamedTuple

import numpy as np

from ldsx.base.cancel import token_in_force
from ldsx.checks.collisions import Participant, participants
from ldsx.kernels.buffers import Buffer
from ldsx.trace.events import Access, Footprint
from ldsx.trace.ordering import Ordering

_FARTHEST = 1 << 19

Why = Literal["race", "missing-wait", "unfenced-barrier"]


class Unordered(NamedTuple):
    earlier: Access
    later: Access
    """The same access, where two of its waves write one byte."""
    why: Why


class ByteSets:
    """The bytes of each wave of a footprint, as the bits of an integer."""

    def __init__(self, wave: int, bases: Mapping[Buffer, int]) -> None:
        self._wave, self._bases = wave, dict(bases)
        self._sets: dict[Footprint, dict[int, int]] = {}

    def of(self, footprint: Footprint) -> dict[int, int]:
        if (found := self._sets.get(footprint)) is None:
            found = self._sets[footprint] = dict(self._find(footprint))
        return found

    def _find(self, footprint: Footprint) -> Iterator[tuple[int, int]]:
        buffer, waves = footprint.buffer, footprint.threads // self._wave
        # A buffer with no address gets room of its own.
        base = self._bases.setdefault(buffer, _FARTHEST * (len(self._bases) + 1)) if buffer else 0
        low, high = np.clip([footprint.start, footprint.end], 0, _FARTHEST).tolist()
        starts, ends = (
            np.clip(footprint.offsets + n, low, high) - low for n in (0, footprint.width)
        )
        for wave in np.unique(waves).tolist():
            opened, closed = (
                np.bincount(e[waves == wave], None, high - low + 1) for e in (starts, ends)
            )
            bits = np.packbits(np.cumsum(opened - closed) > 0, bitorder="little")
            yield wave, int.from_bytes(bits.tobytes(), "little") << base + low


def unordered_pairs(
    ordering: Ordering, wave: int, bases: Mapping[Buffer, int]
) -> Iterator[Unordered]:
    """Like pairs are given once. An access with no footprint is in none. Barriers for only some of
    the waves count for nothing here, and the lanes of one wave are taken to be in step."""
    sets = ByteSets(wave, bases)
    for earlier, later, own in ordering.early:
        a, b = (each.access.footprint for each in (earlier, later))
        if a and b and sets.of(a).get(own, 0) & sets.of(b).get(own, 0):
            yield Unordered(earlier.access, later.access, "missing-wait")
    seen: set[object] = set()
    for members in participants(ordering, sampled=True).values():
        token_in_force().check()
        distinct = {(each.flight.access.instr, *each[1:]): each for each in members}
        if (key := frozenset(distinct)) not in seen:
            seen.add(key)
            yield from _within(list(distinct.values()), sets)


def _within(members: list[Participant], sets: ByteSets) -> Iterator[Unordered]:
    touched = [
        {wave: bits for wave, bits in sets.of(each.footprint).items() if each.waves >> wave & 1}
        for each in members
    ]
    writers = [n for n, each in enumerate(members) if each.role.kind != "load"]
    written: dict[int, int] = {}
    for wave, bits in (each for n in writers for each in touched[n].items()):
        written[wave] = written.get(wave, 0) | bits
    waves = {wave for each in touched for wave in each}
    by_others = {w: reduce(or_, (b for v, b in written.items() if v != w), 0) for w in waves}
    for n, member in enumerate(members):
        contested = [(wave, bits) for wave, bits in touched[n].items() if bits & by_others[wave]]
        for m in writers if contested else ():
            rival = members[m]
            if (m > n and member.role.kind != "load") or not member.role.rivals(rival.role):
                continue
            if any(x & y for v, x in contested for w, y in touched[m].items() if v != w):
                pair = sorted((member, rival), key=lambda p: (not p.role.is_late, p.flight.index))
                why: Why = "missing-wait" if pair[0].flight.landed else "race"
                a, b = (each.flight.access for each in pair)
                yield Unordered(a, b, "unfenced-barrier" if pair[0].role.is_late else why)
