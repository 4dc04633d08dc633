"""Handoffs as NVIDIA promises them: what only some lanes of a warp have done or learnt stays
theirs until the warp meets."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ldsx.trace.events import Access, Arrival, Await, WaveBarrier, is_barriers_own, joins_all_lanes
from ldsx.trace.values import Mask
from ldsx.trace.waiting.handoffs import Player, Step, Wave, joined
from ldsx.trace.waiting.queues import Flight, Knowledge


class LanePlayer(Player):
    def __init__(self, flights: Sequence[Flight], wave: int, threads: int) -> None:
        super().__init__(flights, wave, threads)
        self._learnt: list[dict[int, Knowledge]] = [{} for _ in self.waves]
        """By set of lanes."""
        self._accesses: list[dict[int, int]] = [{} for _ in self.waves]
        """By set of lanes, their first access since the warp met."""
        self._copies: list[dict[int, Flight]] = [{} for _ in self.waves]
        """And their latest `cp.async`, which no meeting hands to another lane."""

    def _is_played(self, step: Step) -> bool:
        return not isinstance(step, WaveBarrier) or joins_all_lanes(step)

    def _lanes_of(self, active: Mask | None, wave: Wave) -> int:
        if active is None:
            return (1 << self._lanes(None, wave)) - 1
        own = active[wave.number * self.size :][: self.size]
        return int.from_bytes(np.packbits(own, bitorder="little").tobytes(), "little")

    def _passes(self, wave: Wave, index: int, event: Step) -> bool:
        lanes, learnt = self._lanes_of(event.active, wave), self._learnt[wave.number]
        is_whole = lanes == self._lanes_of(None, wave)
        if joins_all_lanes(event) or (isinstance(event, Arrival) and event.per_wave):
            wave.knows = reduce(joined, learnt.values(), wave.knows)
            learnt.clear()
            self._accesses[wave.number].clear()
            is_whole = True
        elif isinstance(event, Access) and not event.transfer and not is_barriers_own(event):
            self._accesses[wave.number].setdefault(lanes, index)
        elif isinstance(event, Access) and event.transfer and event.transfer.engine == "cp.async":
            self._copies[wave.number][lanes] = self.flights[index]
        shared = wave.knows
        # What all arrive with is what any of them has learnt.
        is_heard = is_whole and isinstance(event, Arrival)
        own = (knows for some, knows in learnt.items() if is_heard or not lanes & ~some)
        wave.knows = reduce(joined, own, shared)
        passes = super()._passes(wave, index, event)
        if isinstance(event, Await) and not is_whole:
            learnt[lanes] = wave.knows
        if not is_whole or is_heard:
            wave.knows = shared
        return passes

    def _made_known(self, wave: Wave, index: int, event: Arrival) -> Knowledge:
        lanes, known = self._lanes_of(event.active, wave), super()._made_known(wave, index, event)
        others = (at for some, at in self._accesses[wave.number].items() if some & ~lanes)
        known[wave.number] = min(others, default=index)
        if event.behind:
            copies = (f.index for some, f in self._copies[wave.number].items() if some & ~lanes)
            known[wave.number, event.behind] = min(copies, default=index)
        return known
