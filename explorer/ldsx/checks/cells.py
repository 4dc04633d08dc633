"""LDS as an array of cells, each as wide as the narrowest step between any two accesses."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ldsx.ir.integers import Lanes
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.types import align_up
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Footprint

_FARTHEST = 1 << 20
_WIDEST_CELL = 16
_WIDE_RUN = 256


class Touch(NamedTuple):
    """A row for each cell that a thread touches."""

    cells: Lanes
    threads: Lanes
    waves: Lanes


class Cells:
    """Bytes outside their buffer have no cell: they are a fault of their own."""

    def __init__(self, analysis: Analysis) -> None:
        self._wave = analysis.kernel.target.wave
        footprints = {f.access.footprint for f in analysis.ordering.flights} - {None}
        ends: dict[Buffer | None, int] = {}
        bits = _WIDEST_CELL
        for each in filter(None, footprints):
            size = each.buffer.size if each.buffer else None
            ends[each.buffer] = min(
                max(ends.get(each.buffer, 0), each.end), size or _FARTHEST, _FARTHEST
            )
            bits |= each.address_bits | each.width
        self._ends = ends
        placed = {buffer: analysis.base_of(buffer) for buffer in ends}
        self._bases = {
            b: base for b, base in placed.items() if base is not None and base < _FARTHEST
        }
        end = max((base + ends[buffer] for buffer, base in self._bases.items()), default=0)
        for buffer in (
            ends.keys() - self._bases.keys()
        ):  # those with no address get room of their own
            self._bases[buffer] = align_up(end, _WIDEST_CELL)
            end = self._bases[buffer] + ends[buffer]
        for base in self._bases.values():
            bits |= base
        self.width = bits & -bits
        self.count = end // self.width + 1
        self._touches: dict[Footprint, Touch] = {}

    def of(self, footprint: Footprint) -> Touch:
        if (touch := self._touches.get(footprint)) is None:
            touch = self._touches[footprint] = self._find(footprint)
        return touch

    def _find(self, footprint: Footprint) -> Touch:
        threads, offsets, end = footprint.threads, footprint.offsets, self._ends[footprint.buffer]
        if footprint.start < 0 or footprint.end > end:
            inside = (offsets >= 0) & (offsets + footprint.width <= end)
            threads, offsets = threads[inside], offsets[inside]
        if footprint.width > _WIDE_RUN:  # a memset by every thread: one thread stands for its wave
            kept = np.unique(offsets * 64 + threads // self._wave, return_index=True)[1]
            threads, offsets = threads[np.sort(kept)], offsets[np.sort(kept)]
        cells = (offsets + self._bases[footprint.buffer]) >> self.width.bit_length() - 1
        if (count := footprint.width // self.width) > 1:
            cells, threads = (cells[:, None] + np.arange(count)).ravel(), threads.repeat(count)
        return Touch(cells, threads, threads >> self._wave.bit_length() - 1)

    def bytes_of(self, cells: Lanes, buffer: Buffer | None) -> tuple[int, int]:
        """The first unbroken run among these cells, in bytes from a buffer's start."""
        ordered = np.unique(cells)
        breaks = np.flatnonzero(np.diff(ordered) > 1)
        first, last = int(ordered[0]), int(ordered[breaks[0] if len(breaks) else -1])
        base = self._bases[buffer]
        return first * self.width - base, (last + 1) * self.width - base
