"""Where two versions of a text differ."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

_BLOCK = 1 << 16


class Change(NamedTuple):
    """`old[start:old_end]` became `new[start:new_end]`."""

    start: int
    old_end: int
    new_end: int

    def lines_in(self, new: str) -> str:
        """The whole lines that it touches."""
        return new[new.rfind("\n", 0, self.start) + 1 : new.find("\n", self.new_end) + 1 or None]


def change_between(old: str, new: str) -> Change:
    """The one run that covers every difference, found at the speed of memcmp."""
    shorter = min(len(old), len(new))
    if old is new:
        return Change(shorter, shorter, shorter)
    head = _agreeing(shorter, lambda a, b: new.startswith(old[a:b], a))
    tail = _agreeing(
        shorter - head, lambda a, b: new.startswith(old[len(old) - b : len(old) - a], len(new) - b)
    )
    return Change(head, len(old) - tail, len(new) - tail)


def _agreeing(most: int, agree: Callable[[int, int], bool]) -> int:
    length, step = 0, _BLOCK
    while step:
        if length + step <= most and agree(length, length + step):
            length += step
        else:
            step //= 2
    return length
