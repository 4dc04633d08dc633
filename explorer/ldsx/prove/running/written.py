"""Which bytes a path has written: surely, or under a condition."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ldsx.ir.integers import Lanes
from ldsx.kernels.buffers import Buffer
from ldsx.prove.expressions.logic import as_mask, either, negated, possibly
from ldsx.prove.expressions.terms import Term
from ldsx.prove.running.uses import Use
from ldsx.trace.values import Mask

Space = Buffer | None
"""None is all the buffers that have an address. Each of the others stands alone."""

_ONES = {size: int.from_bytes(b"\1" * size) for size in (1, 2, 4, 8)}
"""So many written bytes, read as one number."""

Alike = list[tuple[Use, Term]]
"""Writes to one address, each with its guard."""


def guard_among(writes: Alike, at: int) -> Term:
    """The threads that have made one of these, as far as use number `at` may know."""
    known = (guard for use, guard in writes if at < use.stale_at or use.outlasts_loop)
    return either(writes[0][1].table.false, *dict.fromkeys(known))


class Written:
    def __init__(self, bases: Mapping[Buffer, int], limit: int) -> None:
        self._bases, self.limit = bases, limit
        self.surely: dict[Space, Mask] = defaultdict(lambda: np.zeros(limit, bool))
        self.perhaps: dict[tuple[Space, int, Term, int], Alike] = defaultdict(list)
        """By their space, base, address and width."""
        self.grain = 0
        """The OR of where each run of surely written bytes starts and ends."""
        self._seen: set[Hashable] = set()

    def place(self, buffer: Buffer | None) -> tuple[Space, int]:
        return (
            (None, self._bases[buffer] if buffer else 0)
            if not buffer or buffer in self._bases
            else (buffer, 0)
        )

    def add(self, use: Use, guard: Term) -> None:
        if not (use.writes and use.is_sure):
            return
        (space, base), address = self.place(use.access.buffer), use.address
        key = space, base, address, use.width
        if not (guard.is_constant and address.is_constant):
            if self.covers(use):
                return
            self.perhaps[key].append((use, guard))
            if not address.is_constant:
                return
            guard = negated(possibly(negated(self.guard_of(key, use.number))))
        if (key, guard) not in self._seen:
            self._seen.add((key, guard))
            self.grain |= base | address.ones | use.width
            offsets, mask = np.broadcast_to(address.data, address.table.threads), as_mask(guard)
            starts = base + (offsets if mask is None else offsets[mask])
            cells, places = self._cells(space, starts, use.width)
            cells[places] = _ONES[cells.itemsize]

    def guard_of(self, key: tuple[Space, int, Term, int], at: int) -> Term:
        return guard_among(self.perhaps[key], at) if key in self.perhaps else key[2].table.false

    def covers(self, use: Use) -> bool:
        """Every byte of its footprint is surely written."""
        footprint, (space, base) = use.access.footprint, self.place(use.access.buffer)
        if footprint and footprint not in self._seen:
            cells, places = self._cells(space, base + footprint.offsets, footprint.width)
            if (cells[places] != _ONES[cells.itemsize]).any():
                return False
            self._seen.add(footprint)
        return True

    def state(self) -> Hashable:
        return frozenset(
            (space, np.packbits(bits).tobytes()) for space, bits in self.surely.items()
        )

    def _cells(self, space: Space, starts: Lanes, width: int) -> tuple[NDArray[Any], Lanes]:
        """`surely` in the widest cells that these runs fill, and the places of those inside LDS.
        The others are a fault of their own."""
        bits = int(np.bitwise_or.reduce(starts)) | width | self.limit | 8
        cells = self.surely[space].view(f"u{(size := bits & -bits)}")
        places = (np.unique(starts) if width > 16 else starts) // size
        if width > size or not width:
            places = (places[:, None] + np.arange(width // size)).ravel()
        return cells, places[places.view(np.uint64) < len(cells)]
