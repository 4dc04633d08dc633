"""Unordered accesses in a kernel whose waves hand data on through barriers of their own."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ldsx.base.cancel import token_in_force
from ldsx.checks.byte_sets import ByteSets
from ldsx.checks.collisions import conflict
from ldsx.ir.payloads import Engine, Kind
from ldsx.kernels.buffers import Buffer
from ldsx.trace.events import Footprint
from ldsx.trace.ordering import Ordering
from ldsx.trace.waiting.queues import IN_ORDER, Schedule, Turn

_Key = tuple[Footprint, int, Kind, Engine | None]


class Meeting(NamedTuple):
    earlier: Turn
    later: Turn
    is_late: bool
    """They meet only because the earlier one lingers past a bare barrier."""


def meetings(
    ordering: Ordering, schedule: Schedule, wave: int, bases: Mapping[Buffer, int]
) -> Iterator[Meeting]:
    """Of like accesses by one wave only the latest is kept, as the others end before it."""
    sets, token = ByteSets(wave, bases), token_in_force()
    latest: dict[_Key, Turn] = {}
    bits: dict[_Key, int] = {}
    rivals: dict[_Key, list[_Key]] = {}
    writes: list[_Key] = []
    signals = _Signals(ordering, wave)
    for turn in schedule.turns:
        access = turn.flight.access
        if not access.footprint:
            continue
        engine = access.transfer.engine if access.transfer else None
        key = access.footprint, turn.wave, access.kind, engine
        if key not in bits:
            token.check()
            bits[key] = own = sets.of(access.footprint).get(turn.wave, 0)
            writes += [key] * (access.kind != "load")
            others = writes if access.kind == "load" else bits
            rivals[key] = [k for k in others if own & bits[k] and _may_race(key, k)]
            for other in rivals[key]:
                rivals[other] += [key] * (other != key)
        for earlier in filter(None, map(latest.get, rivals[key])):
            if not is_done(schedule, earlier, turn):
                yield Meeting(earlier, turn, False)
            elif earlier.wave != turn.wave and (earlier.flight.lingers or earlier.flight.passed):
                if signals.lingering(earlier) >= turn.knows.get(earlier.wave, -1):
                    yield Meeting(earlier, turn, True)
        latest[key] = turn


def _may_race(a: _Key, b: _Key) -> bool:
    """A wave's own accesses keep their order, as do its copies on some engines."""
    is_in_order = a[1] == b[1] and a[3] == b[3] and (a[3] is None or a[3] in IN_ORDER)
    return conflict(a[2], b[2]) and not is_in_order


def is_done(schedule: Schedule, earlier: Turn, later: Turn) -> bool:
    flight, wave = earlier.flight, earlier.wave
    transfer, knows = flight.access.transfer, later.knows
    reached = later.flight.index if wave == later.wave else knows.get(wave, -1)
    if not (transfer and flight.landed):
        return flight.index < reached
    if flight.landed[wave] <= reached or flight.index < knows.get((wave, transfer.engine), -1):
        return True
    barrier, phases = schedule.heard.get((flight, wave), (None, 1))
    return knows.get(barrier, 0) >= phases


class _Signals:
    """Where each wave signals the workgroup's barrier."""

    def __init__(self, ordering: Ordering, wave: int) -> None:
        self._places: list[list[int]] = [[] for _ in ordering.arrivals]
        for index, barrier in ordering.barriers if any(f.lingers for f in ordering.flights) else ():
            for number, places in enumerate(self._places):
                own = barrier.active is None or barrier.active[number * wave :][:wave].any()
                places += [index] * bool(barrier.signals and (own or barrier.convergent))

    def lingering(self, turn: Turn) -> int:
        """The last barrier that a wave passes with an access in flight; -1 for none."""
        flight, places = turn.flight, self._places[turn.wave]
        passed = (flight.lingers or flight.last)[turn.wave] - flight.last[turn.wave]
        last = places[bisect_left(places, flight.index) + passed - 1] if passed > 0 else -1
        return max(last, (flight.passed or {}).get(turn.wave, -1))
