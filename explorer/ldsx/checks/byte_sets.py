"""Sets of bytes that are quick to intersect, however wide the accesses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np

from ldsx.kernels.buffers import Buffer
from ldsx.trace.events import Footprint

_FARTHEST = 1 << 19


class ByteSets:
    """The bytes of each wave of a footprint, as the bits of an integer."""

    def __init__(self, wave: int, bases: Mapping[Buffer, int]) -> None:
        self._wave, self._bases = wave, dict(bases)
        self._sets: dict[Footprint, dict[int, int]] = {}
        self._shapes: dict[tuple[int, int, int], Footprint] = {}
        self.rivals: dict[object, list[tuple[int, int]]] = {}
        """Which of an interval's accesses meet, for each interval that has been searched."""

    def shape_of(self, footprint: Footprint) -> Footprint:
        """One footprint stands for all its copies."""
        key = id(footprint.offsets), id(footprint.buffer), footprint.width
        return self._shapes.setdefault(key, footprint)

    def of(self, footprint: Footprint) -> dict[int, int]:
        if (found := self._sets.get(footprint := self.shape_of(footprint))) is None:
            found = self._sets[footprint] = dict(self._find(footprint))
        return found

    def _find(self, footprint: Footprint) -> Iterator[tuple[int, int]]:
        buffer, waves = footprint.buffer, footprint.threads // self._wave
        # A buffer with no address gets room of its own.
        base = self._bases.setdefault(buffer, _FARTHEST * (len(self._bases) + 1)) if buffer else 0
        low, high = (min(max(each, 0), _FARTHEST) for each in (footprint.start, footprint.end))
        width, size = footprint.width, high - low
        starts = np.clip(footprint.offsets - low, -width, size) + width
        # Threads are in order, so each wave's are a slice.
        cuts = [0, *(np.flatnonzero(waves[1:] != waves[:-1]) + 1).tolist(), len(waves)]
        for first, end in pairwise(cuts):
            is_start = np.zeros(width + size + 1, bool)
            is_start[starts[first:end]] = True
            bits = int.from_bytes(np.packbits(is_start, bitorder="little").tobytes(), "little")
            yield waves.item(first), (_spread(bits, width) >> width & (1 << size) - 1) << base + low


def _spread(starts: int, width: int) -> int:
    """Each set bit becomes a run of `width`."""
    done = 1
    while done < width:
        step = min(done, width - done)
        starts, done = starts | starts << step, done + step
    return starts
