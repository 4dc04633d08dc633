"""Ranking other layouts for a tensor by its traced accesses, so that few need compiling.

Each traced offset is taken back to its element, and then through the other layout. That assumes
that each lane keeps its elements and its width; the compile that follows shows whether it does.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from ldsx.base.cancel import token_in_force
from ldsx.base.records import record
from ldsx.hardware.targets import Target
from ldsx.ir.integers import Lanes
from ldsx.ir.triton_layouts import MemDesc, Padding, SharedLayout
from ldsx.trace.cycles import Service, costs_of, service_of
from ldsx.trace.events import Access, Footprint

_WIDEST = 16
"""The bytes of the widest LDS instruction."""
_MOST_PATTERNS = 48
_MOST_GROWTH = 1 / 4
_POWERS = tuple(1 << n for n in range(16))


@record()
class Choice:
    """A swizzle or a padding, to give to a tensor's layout and to those of its views."""

    swizzle: tuple[int, ...] = ()
    padding: Padding = ()

    def applied_to(self, type: MemDesc) -> SharedLayout | None:
        if type.layout and self.swizzle:
            return type.layout.swizzled_by(self.swizzle)
        return type.layout and type.layout.padded_by(self.padding, type.whole_shape)


@record(eq=False)
class _Pattern:
    footprint: Footprint
    service: Service
    elements: Lanes
    """Each lane's first, counted in the order of the layout's fastest dimension."""
    executions: int


class LayoutModel:
    def __init__(self, type: MemDesc, accesses: Sequence[Access], target: Target) -> None:
        """`type` is swizzled or padded, and each access has its tensor as its window."""
        assert type.layout and type.element_bytes
        self._type, self._layout, self._bytes = type, type.layout, type.element_bytes
        self._target, self._count = target, math.prod(type.shape)
        tile = type.shape[-type.layout.rank :]
        self._row, self._rows, *_ = (*(tile[axis] for axis in type.layout.order), 1, 1)
        self._tile = math.prod(tile)
        moved = (each.transfer.reach for each in accesses if each.transfer)
        # A wave's direct load writes one run, which padding must not cut.
        self._run = max((end - start for start, end in moved), default=0) // self._bytes
        counts = Counter(
            (each.footprint, service_of(each.instr, each.kind), each.window.start)
            for each in accesses
            if each.footprint and each.window and each.kind in ("load", "store")
        )
        step = -(-len(counts) // _MOST_PATTERNS) | 1  # odd, since patterns repeat by powers of two
        self._patterns = [
            _Pattern(footprint, service, self._elements(footprint.offsets - start), executions)
            for (footprint, service, start), executions in list(counts.items())[::step]
        ]
        widths = (min(each.footprint.width, _WIDEST) for each in self._patterns)
        self._width = max(max(widths, default=1) // self._bytes, 1)

    def ranked(self) -> list[Choice]:
        """Those that lose fewer cycles than its own layout: the fewest first, then the smallest."""
        own = self._lost(Choice(self._layout.swizzle, self._layout.padding))
        lost = dict[Choice, int]()
        for family in (self._swizzles(), self._paddings(1), self._paddings(2)):
            if 0 in lost.values():
                break
            lost |= {choice: self._lost(choice) for choice in family}
        better = [choice for choice in lost if lost[choice] < own]
        return sorted(better, key=lambda choice: (lost[choice], self._padding(choice)))

    def _swizzles(self) -> Iterator[Choice]:
        """Of equals, the widest vector and the fewest phases come first."""
        vectors = [n for n in _POWERS if self._width <= n < self._row]
        vectors.sort(key=lambda n: abs(n - _WIDEST // self._bytes))
        if self._layout.kind == "swizzled":
            for vector, phases, rows in product(vectors, _POWERS[1:7], _POWERS[:5]):
                if vector * phases <= self._row and rows * phases <= self._rows:
                    yield Choice(swizzle=(vector, rows, phases))

    def _paddings(self, levels: int) -> Iterator[Choice]:
        least = max(
            self._run, self._width, min(self._row, self._tile // 2) if self._layout.order else 32
        )
        intervals = [n for n in _POWERS if least <= n < self._tile][:5]
        pads = [n for n in _POWERS if max(self._width, 4 // self._bytes) <= n <= 128 // self._bytes]
        for chosen in combinations(intervals, levels):
            for sizes in product(pads, repeat=levels):
                choice = Choice(padding=tuple(zip(chosen, sizes, strict=True)))
                if self._padding(choice) <= self._count * _MOST_GROWTH:
                    yield choice

    def _padding(self, choice: Choice) -> int:
        return sum(self._count // interval * pad for interval, pad in choice.padding)

    def _elements(self, offsets: Lanes) -> Lanes:
        slots = offsets // self._bytes
        if self._layout.padding:
            return np.searchsorted(self._slots(np.arange(self._count), self._layout), slots)
        return self._slots(slots, self._layout)  # a swizzle undoes itself

    def _slots(self, elements: Lanes, layout: SharedLayout | Choice) -> Lanes:
        if layout.swizzle:
            vector, rows, phases = layout.swizzle
            row = elements // self._row % self._rows
            return elements ^ (row // rows % phases * vector % self._row)
        return elements + sum(elements // interval * pad for interval, pad in layout.padding)

    def _lost(self, choice: Choice) -> int:
        token_in_force().check()
        moved = []
        for each in self._patterns:
            old = each.footprint
            offsets = self._slots(each.elements, choice) * self._bytes
            moved.append((Footprint(None, old.threads, offsets, min(old.width, _WIDEST)), each))
        costs = costs_of(((footprint, each.service) for footprint, each in moved), {}, self._target)
        lost = ((costs[footprint, each.service], each.executions) for footprint, each in moved)
        return sum((cost.cycles - cost.ideal) * executions for cost, executions in lost)
