"""Sets of bytes that are quick to intersect, however wide the accesses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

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
