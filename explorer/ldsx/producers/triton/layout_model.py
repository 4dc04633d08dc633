"""Ranking other layouts for a tensor by its traced accesses, so that few need compiling.

Each traced offset is taken back to its element, and then through the other layout. That assumes
that each lane keeps its elements and its width; the compile that follows shows whether it does.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from ldsx.base.cancel import token_in_force
from ldsx.base.records import record
from ldsx.hardware.banks import WORD
from ldsx.hardware.targets import Target
from ldsx.ir.integers import Lanes
from ldsx.ir.triton_layouts import MemDesc, Padding, SharedLayout
from ldsx.trace.cycles import Service, costs_of, service_of
from ldsx.trace.events import Access, Footprint

_WIDEST = 16
"""The bytes of the widest LDS instruction."""
_MOST_PATTERNS, _MOST_PADDINGS = 32, 200
_ENOUGH = 3
"""Layouts with no conflict. Triton refuses some, such as a swizzle across a direct load."""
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
            _Pattern(footprint, service, self._elements(footprint.offsets + at - start), executions)
            for (footprint, service, start), executions in list(counts.items())[::step]
            for at in range(0, footprint.width, _WIDEST)
        ]
        widths = (min(each.footprint.width, _WIDEST) for each in self._patterns)
        self._width = max(max(widths, default=1) // self._bytes, 1)

    def ranked(self) -> list[Choice]:
        """Those that lose fewer cycles than its own layout: the fewest first, then the smallest."""
        own = self._lost(Choice(self._layout.swizzle, self._layout.padding))
        lost, perfect = dict[Choice, int](), 0
        for choice in (*self._swizzles(), *self._paddings(1), *self._paddings(2)):
            lost[choice] = self._lost(choice)
            if (perfect := perfect + (not lost[choice])) == _ENOUGH:
                break
        better = [choice for choice in lost if lost[choice] < own]
        return sorted(better, key=lambda choice: (lost[choice], self._padding(choice)))

    def _swizzles(self) -> list[Choice]:
        """The usual ones first: 16-byte vectors, and a phase for the rows that fill the banks."""
        vectors = [n for n in _POWERS if self._width <= n and self._layout.kind == "swizzled"]
        fitting = [
            (vector, rows, phases)
            for vector, rows, phases in product(vectors, _POWERS[:5], _POWERS[1:7])
            if vector * phases <= self._row and rows * phases <= self._rows
        ]
        usual = _WIDEST // self._bytes, self._target.banks * WORD // (self._row * self._bytes)
        fitting.sort(key=lambda each: (abs(each[0] - usual[0]), abs(each[1] - usual[1])))
        return [Choice(swizzle=each) for each in fitting]

    def _paddings(self, levels: int) -> list[Choice]:
        """The smallest first."""
        intervals = [n for n in _POWERS if max(self._run, self._width) <= n < self._tile]
        pads = [n for n in _POWERS if max(self._width, WORD // self._bytes) <= n]
        choices = (
            Choice(padding=tuple(zip(chosen, sizes, strict=True)))
            for chosen in combinations(intervals, levels)
            if chosen[-1] <= 4 * chosen[0]
            for sizes in product(pads[:4], repeat=levels)
        )
        small = (each for each in choices if self._padding(each) <= self._count * _MOST_GROWTH)
        return sorted(small, key=self._padding)[:_MOST_PADDINGS]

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
