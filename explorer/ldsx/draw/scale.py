"""From bytes to columns: to scale, but bent just enough that nothing tiny vanishes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from itertools import pairwise

from ldsx.draw.picture import Range, Row, Run, placed


class Scale:
    """Spreads `window` over `columns`, with at least one column between any two `edges`."""

    def __init__(self, window: Range, columns: int, edges: Iterable[int] = ()) -> None:
        self.start, self.end = start, end = window
        self.width = columns
        inner = {edge for edge in edges if start < edge < end}
        self.edges = [start, *(sorted(inner) if len(inner) < columns else ()), end]
        at = [round((edge - start) * columns / (end - start)) for edge in self.edges]
        for i in range(1, len(at) - 1):
            at[i] = max(at[i], at[i - 1] + 1)
        for i in reversed(range(1, len(at) - 1)):
            at[i] = min(at[i], at[i + 1] - 1)
        self.columns = at

    def column(self, byte: int) -> int:
        byte = min(max(byte, self.start), self.end)
        i = min(bisect_right(self.edges, byte), len(self.edges) - 1)
        (low, high), (left, right) = self.edges[i - 1 : i + 1], self.columns[i - 1 : i + 1]
        return left + int((byte - low) * (right - left) / (high - low) + 0.5)

    def cells(self, start: int, end: int) -> range:
        """The columns of some bytes: at least one, unless they are all out of the window."""
        if end <= max(start, self.start) or start >= self.end:
            return range(0)
        left = min(self.column(start), self.width - 1)
        return range(left, max(self.column(end), left + 1))

    def ruler(self, start: tuple[Run, ...], sign: str = "") -> Row:
        """Both ends, then the edges, then round numbers, as far as their labels fit."""
        last = f"{sign}{self.end:,}"
        ticks = [(self.width - len(last) - 1, Run(f"{last}▕", "muted", "tick", last))]
        free = bytearray(b"\1" * max(0, ticks[0][0] - 1))
        step = 1
        while step * self.width < (self.end - self.start) * (len(last) + 3):
            step *= 2
        widest = sorted(pairwise(self.edges[1:]), key=lambda pair: pair[0] - pair[1])
        rounds = range(-(-self.start // step) * step, self.end, step)
        for byte in (self.start, *(low for low, _ in widest), *rounds):
            label, left = f"{sign}{byte:,}", self.column(byte)
            right = left + len(label) + 2
            if right <= len(free) + 1 and all(free[left:right]):
                free[left:right] = bytes(len(free[left:right]))
                ticks.append((left, Run(f"▏{label}", "muted", "tick", label)))
        return placed(ticks, start)


def zoomed(window: Range, whole: Range, factor: float, around: int | None = None) -> Range:
    """A window `factor` times as wide, centred on a byte as far as `whole` allows."""
    size = min(max(round((window[1] - window[0]) * factor), 8), whole[1] - whole[0])
    centre = sum(window) // 2 if around is None else around
    start = min(max(centre - size // 2, whole[0]), whole[1] - size)
    return start, start + size
