"""What each wave has in flight, in the queues that its counters count."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from ldsx.base.records import record
from ldsx.ir.integers import Lanes
from ldsx.syntax.ops import Op
from ldsx.trace.events import Access, Await, Barrier
from ldsx.trace.values import Mask

NEVER = 1 << 62
IN_ORDER = "memory", "copies", "stores", "tensors", "events"
"""The engines that run one wave's copies in turn."""
MOST_PENDING = 63
"""What a wave's counter can hold. LLVM too takes any older load to be done."""


@record(eq=False, frozen=False)
class Flight:
    access: Access
    index: int
    """Its place among the trace's events."""
    first: tuple[int, ...]
    """For each wave, the barrier interval in which it starts."""
    last: tuple[int, ...]
    """For each wave, the last interval in which it may still be under way."""
    landed: list[int] | None = None
    """For a copy, the event at which each wave has waited for it, or NEVER."""
    hoped: dict[int, tuple[int, int]] | None = None
    """The event and the interval at which a wave has waited for it sooner, if the compiler leaves
    every ordinary global access as it is written."""
    lingers: tuple[int, ...] | None = None
    """For an LDS instruction that a barrier was passed with, `last` as the hardware has it."""
    movable: bool = False
    """It lingers only because LLVM may move it."""
    passed: dict[int, int] | None = None
    """For a store, where each wave last signalled a named barrier with it in flight."""


Knowledge = dict[Hashable, int]
"""A vector clock. By a wave's number: its events before this one are done. By a wave and an engine:
so are its copies. By a barrier's name: this many phases are complete."""


class Turn(NamedTuple):
    """One wave's part in an access, with what the wave knows by then."""

    flight: Flight
    wave: int
    knows: Knowledge


Unsettled = Literal["phase", "overrun", "count", "set-up"]


class Schedule(NamedTuple):
    turns: list[Turn]
    """In an order that the barriers allow."""
    heard: dict[tuple[Flight, int], tuple[Hashable, int]]
    """For a wave's bulk copy, its barrier's name and the count of phases by which it is done."""
    stuck: tuple[Await | Barrier, int] | None
    """A wave that waits for ever, and where. The turns end there."""
    unsettled: dict[Op, tuple[int, Unsettled]]
    """The steps that another order of the waves may give another meaning, each with a wave."""


def members(waves: int) -> Iterator[int]:
    """The waves in a set of bits."""
    return (wave for wave in range(waves.bit_length()) if waves >> wave & 1)


@record(frozen=False)
class Pending:
    flight: Flight
    ticket: int
    written: int
    """Its ticket if the compiler changes nothing."""
    group: int


class CopyQueue:
    """One wave's copies on one engine. They end in order, so a count names which are done."""

    __slots__ = ("issued", "pending", "written")

    def __init__(self) -> None:
        self.issued = self.written = 0
        self.pending: deque[Pending] = deque()

    def add(self, flight: Flight, group: int) -> None:
        if not flight.access.part:  # the runs of one copy take one turn
            self.issued, self.written = self.issued + 1, self.written + 1
        self.pending.append(Pending(flight, self.issued, self.written, group))

    def add_ordinary(self, instructions: int, sure: bool, overtakes: int) -> None:
        self.written += instructions
        if sure:
            self.issued += instructions
            for back in range(1, min(overtakes, len(self.pending)) + 1):
                self.pending[-back].ticket += instructions

    def take(self, ticket: int, index: int = 0, group: int = 0) -> Iterator[Flight]:
        """Remove those up to a ticket, before an event, or before a group."""
        pending = self.pending
        while pending and (
            pending[0].ticket <= ticket
            or pending[0].flight.index < index
            or pending[0].group < group
        ):
            yield pending.popleft().flight


@record(frozen=False)
class _Uncommitted:
    flight: Flight
    groups: Lanes
    threads: Mask
    """Those that have not waited for it."""


class GroupQueue:
    """NVIDIA's copies on one engine. Each thread closes groups of its own, and waits for them."""

    def __init__(self, waves: int, wave: int, threads: int) -> None:
        self._starts = np.arange(waves) * wave
        self._all = np.ones(threads, bool)
        self._closed: Lanes = np.zeros(threads, np.int64)
        self.pending: list[_Uncommitted] = []

    def add(self, flight: Flight) -> None:
        active = flight.access.active
        self.pending.append(
            _Uncommitted(flight, self._closed, self._all if active is None else active)
        )

    def close(self, active: Mask | None) -> None:
        self._closed = self._closed + (1 if active is None else active)

    def take(self, active: Mask | None, left: int) -> Iterator[tuple[Flight, list[int]]]:
        """Each copy with the waves that are now done with it. A count of -1 takes all."""
        kept, groups, done = [], None, self._all
        for position, each in enumerate(self.pending):
            if each.groups is not groups:
                groups = each.groups
                done = (self._closed - groups > left) & (True if active is None else active)
                if not done.any():
                    kept += self.pending[position:]
                    break
            before, each.threads = self._waves(each.threads), each.threads & ~done
            after = self._waves(each.threads)
            kept += [each] * bool(after.any())
            yield each.flight, np.flatnonzero(before & ~after).tolist()
        self.pending = kept

    def _waves(self, threads: Mask) -> Mask:
        waves: Mask = np.logical_or.reduceat(threads, self._starts)
        return waves

    def ages(self, oldest: int) -> Iterator[tuple[Flight, Hashable]]:
        """How many groups each thread has closed since each copy; -1 where it has waited."""
        for each in self.pending:
            ages = np.minimum(self._closed - each.groups, oldest)
            yield each.flight, np.where(each.threads, ages, -1).tobytes()
