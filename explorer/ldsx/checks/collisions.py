"""Finding accesses of different waves that touch the same bytes with nothing to order them."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, get_args

import numpy as np

from ldsx.base.cancel import token_in_force
from ldsx.base.records import record
from ldsx.checks.cells import Cells, Touch
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import Kind
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Footprint, Opaque
from ldsx.trace.ordering import Flight, Ordering

ALL_WAVES = -1


class Role(NamedTuple):
    kind: Kind
    is_late: bool = False
    """It lingers past a barrier that did not wait for it."""

    def rivals(self, other: Role) -> bool:
        """Two late ones have met before."""
        return conflict(self.kind, other.kind) and not (self.is_late and other.is_late)


def conflict(a: Kind, b: Kind) -> bool:
    return a != b or a in ("store", "transfer")


_ON_TIME = {kind: Role(kind) for kind in get_args(Kind)}


class Participant(NamedTuple):
    """An access, as far as it is under way in one barrier interval."""

    flight: Flight
    footprint: Footprint
    waves: int
    """A bit for each wave."""
    role: Role


@record()
class Collision:
    earlier: Flight
    later: Flight
    earlier_thread: int
    later_thread: int
    cells: Lanes
    """Those that the later thread shares with the earlier thread's wave."""
    interval: int
    unfenced: bool = False
    """They meet only because the earlier one lingers past a barrier."""


@lru_cache(maxsize=1024)
def _spans(first: tuple[int, ...], last: tuple[int, ...]) -> list[tuple[int, int, int]]:
    """Each distinct (first, last) interval, with the waves that have it."""
    waves: dict[tuple[int, int], int] = defaultdict(int)
    for wave, (start, end) in enumerate(zip(first, last, strict=True)):
        waves[start, max(start, end)] |= 1 << wave
    return [(*span, bits if len(waves) > 1 else ALL_WAVES) for span, bits in waves.items()]


@lru_cache(maxsize=1024)
def _late_spans(last: tuple[int, ...], lingers: tuple[int, ...]) -> list[tuple[int, int, int]]:
    spans = _spans(last, lingers)
    return [(start + 1, end, waves) for start, end, waves in spans if end > start]


def participants(ordering: Ordering, sampled: bool = False) -> dict[int, list[Participant]]:
    """What is under way in each interval. Addresses that a sample chose are left out by default."""
    members: dict[int, list[Participant]] = defaultdict(list)
    # What is never waited for would be in every later interval; its repeat takes over.
    repeats: dict[object, int] = {}
    for flight in reversed(ordering.flights):
        access, footprint = flight.access, flight.access.footprint
        if footprint is None or (access.sampled and not sampled):
            continue
        until, role = ordering.intervals, _ON_TIME[access.kind]
        if flight.landed or flight.lingers:
            key = footprint, access.kind, access.transfer and access.transfer.engine
            until = repeats.get(key, until)
            repeats[key] = max(flight.first if flight.landed else flight.last)
        for first, last, waves in _spans(flight.first, flight.last):
            for interval in range(
                first, (min(last, max(first, until)) if flight.landed else last) + 1
            ):
                members[interval].append(Participant(flight, footprint, waves, role))
        for first, last, waves in (
            _late_spans(flight.last, flight.lingers) if flight.lingers else ()
        ):
            late = Participant(flight, footprint, waves, Role(access.kind, True))
            for interval in range(first, min(last, until) + 1):
                members[interval].append(late)
    return {interval: members[interval][::-1] for interval in sorted(members)}


class Search:
    """Yields collisions in program order. What the caller then forgives stops being a cause."""

    def __init__(self, analysis: Analysis, cells: Cells) -> None:
        self.analysis, self.cells = analysis, cells
        self.barriers: set[Op] = set()
        """Ops to treat as if a barrier came just before them."""
        self.landed: set[Flight] = set()
        """Direct loads to treat as waited for."""
        self.fenced: set[Op] = set()
        """LDS instructions to treat as done at the next barrier."""
        self.benign: set[tuple[Op, Op]] = set()
        self.under_way: list[Participant] = []
        self._owners = np.empty(cells.count, np.int8)
        self._opaque = [
            (index, event)
            for index, event in enumerate(analysis.trace.events if analysis.opaque else ())
            if isinstance(event, Opaque)
        ]

    def collisions(self) -> Iterator[Collision]:
        seen: set[frozenset[tuple[object, ...]]] = set()
        token = token_in_force()
        for interval, members in participants(self.analysis.ordering).items():
            token.check()
            members = [member for member in members if not self._is_forgiven(member)]
            if all(member.role.kind == "load" for member in members):
                continue
            key = frozenset((member.flight.access.op, *member[1:]) for member in members)
            if key not in seen:
                seen.add(key)
                if self._is_contested({member[1:]: member for member in members}):
                    yield from self._scan(members, interval)

    def _is_forgiven(self, member: Participant) -> bool:
        if member.role.is_late:
            return member.flight.access.op in self.fenced
        return member.flight in self.landed

    def touch(self, member: Participant) -> Touch:
        touch = self.cells.of(member.footprint)
        if member.waves == ALL_WAVES:
            return touch
        kept = (member.waves >> touch.waves & 1).astype(bool)
        return Touch(*(column[kept] for column in touch))

    def _is_contested(self, distinct: dict[tuple[object, ...], Participant]) -> bool:
        """A quick test: does a wave touch a cell that another wave writes?"""
        owners = self._owners
        owners.fill(-1)
        touches = [(member.role.kind == "load", self.touch(member)) for member in distinct.values()]
        for reads, touch in touches:
            if not reads:
                owners[touch.cells] = touch.waves
        found = owners[np.concatenate([touch.cells for _, touch in touches])]
        return bool(((found != np.concatenate([t.waves for _, t in touches])) & (found >= 0)).any())

    def _scan(self, members: list[Participant], interval: int) -> Iterator[Collision]:
        self.under_way = []
        shadows: dict[Role, Lanes] = {}
        present: set[tuple[object, ...]] = set()
        token = token_in_force()
        for member in members:
            token.check()
            access = member.flight.access
            if access.op in self.barriers and not member.role.is_late:
                self.under_way = [m for m in self.under_way if _outlives_barrier(m, member.flight)]
                present.clear()
                shadows = self._shadows(self.under_way)
            if self._is_forgiven(member) or (access.op, *member[1:]) in present:
                continue
            present.add((access.op, *member[1:]))
            touch = self.touch(member)
            rivals = [shadow for role, shadow in shadows.items() if member.role.rivals(role)]
            if any((shadow[touch.cells] & ~(1 << touch.waves)).any() for shadow in rivals):
                yield from self._partners(member, interval)
                self.under_way = [each for each in self.under_way if not self._is_forgiven(each)]
                if access.op in self.barriers:
                    self.under_way = [
                        m for m in self.under_way if _outlives_barrier(m, member.flight)
                    ]
            if member.role.rivals(member.role) and (access.op, access.op) not in self.benign:
                yield from self._between(member, member, interval)
            self.under_way.append(member)
            self._cast(member, shadows)

    def _shadows(self, members: list[Participant]) -> dict[Role, Lanes]:
        shadows: dict[Role, Lanes] = {}
        for member in members:
            self._cast(member, shadows)
        return shadows

    def _cast(self, member: Participant, shadows: dict[Role, Lanes]) -> None:
        """Each role's shadow has, for each cell, a bit for each wave that touches it so."""
        if member.role not in shadows:
            shadows[member.role] = np.zeros(self.cells.count, np.int64)
        touch = self.touch(member)
        np.bitwise_or.at(shadows[member.role], touch.cells, 1 << touch.waves)

    def _partners(self, later: Participant, interval: int) -> Iterator[Collision]:
        op = later.flight.access.op
        for earlier in reversed(self.under_way):
            if op in self.barriers and not _outlives_barrier(earlier, later.flight):
                continue
            if later.role.rivals(earlier.role) and not (
                self._is_forgiven(earlier) or (later.role.is_late and self._is_forgiven(later))
            ):
                if (earlier.flight.access.op, op) not in self.benign:
                    yield from self._between(earlier, later, interval)

    def _between(
        self, earlier: Participant, later: Participant, interval: int
    ) -> Iterator[Collision]:
        a, b = earlier.footprint, later.footprint
        if a.buffer is b.buffer and (a.end <= b.start or b.end <= a.start):
            return
        if self.may_be_synchronised(earlier.flight, later.flight):
            return
        if later.role.is_late:
            earlier, later = later, earlier
        first, second = self.touch(earlier), self.touch(later)
        shadow = self._shadows([earlier])[earlier.role]
        hits = shadow[second.cells] & ~(1 << second.waves) != 0
        if hits.any():
            row = int(hits.argmax())
            rivals = (first.cells == second.cells[row]) & (first.waves != second.waves[row])
            rival = int(rivals.argmax())
            shared = shadow[second.cells] >> first.waves[rival] & 1 != 0
            cells = second.cells[shared & (second.threads == second.threads[row])]
            threads = int(first.threads[rival]), int(second.threads[row])
            yield Collision(
                earlier.flight, later.flight, *threads, cells, interval, earlier.role.is_late
            )

    def may_be_synchronised(self, earlier: Flight, later: Flight) -> bool:
        """An op that ldsx does not know lies between the two, and has their buffer."""
        low, high = (
            bisect_right(self._opaque, f.index, key=lambda each: each[0]) for f in (earlier, later)
        )
        buffers = {None, earlier.access.buffer, later.access.buffer}
        return any(not buffers.isdisjoint(event.buffers) for _, event in self._opaque[low:high])


def _outlives_barrier(member: Participant, next_access: Flight) -> bool:
    landed = member.flight.landed
    return landed is not None and max(landed) >= next_access.index
