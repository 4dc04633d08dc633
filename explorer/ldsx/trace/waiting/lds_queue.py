"""The LDS instructions that waves have not waited for, which lgkmcnt or dscnt counts.

Scalar loads share lgkmcnt but return out of order. So they never count as younger than an LDS
instruction, and never keep one from being complete: they need no place here.
"""

from __future__ import annotations

from collections.abc import Callable

from ldsx.base.records import record
from ldsx.trace.events import Access
from ldsx.trace.values import Mask
from ldsx.trace.waiting.queues import Flight


@record(frozen=False)
class Issued:
    flight: Flight | None
    active: Mask | None
    waves: int | None = None
    """A bit for each wave that has not waited for it; None until that is asked."""

    @property
    def counts(self) -> bool:
        """It is surely an instruction of its own, and keeps its place."""
        access = self.flight and self.flight.access
        return not (access and (access.part or access.flat or access.may_merge))


class LdsQueue:
    """One list serves all waves, as they mostly issue the same instructions."""

    def __init__(self, waves_in: Callable[[Mask | None], int]) -> None:
        self.pending: list[Issued] = []
        self._waves_in, self._all = waves_in, waves_in(None)
        self._signalled: tuple[int, ...] | None = None
        """How many barriers each wave has signalled, if one was with something in flight."""

    def waiting_for(self, issued: Issued) -> int:
        if issued.waves is None:
            issued.waves = self._waves_in(issued.active)
        return issued.waves

    def pass_barrier(self, signalled: tuple[int, ...]) -> None:
        self._signalled = signalled if self.pending else None

    def leave(self, count: int, waves: int) -> None:
        """Complete all but each wave's youngest instructions. Only 0 completes a flat one."""
        if not count:
            self._complete_first(len(self.pending), waves, flat_too=True)
        while count and waves and len(self.pending) > count:
            # Waves that issued the same instructions are dealt with together.
            wave, alike, left, end = waves & -waves, waves, count, len(self.pending)
            while end and left:
                issued = self.pending[end := end - 1]
                has = self.waiting_for(issued)
                alike &= has if has & wave else ~has
                left -= bool(has & wave) and issued.counts
            self._complete_first(end, alike, flat_too=False)
            waves &= ~alike

    def complete(self, last: Access, waves: int) -> None:
        """An access, and all that is older."""
        flights = enumerate(each.flight for each in self.pending)
        end = next((n + 1 for n, flight in flights if flight and flight.access is last), 0)
        self._complete_first(end, waves, flat_too=True)

    def _complete_first(self, count: int, waves: int, flat_too: bool) -> None:
        now, kept = self._signalled, []
        for issued in self.pending[:count] if now or waves != self._all or not flat_too else ():
            flight = issued.flight
            is_kept = flight and flight.access.flat and not flat_too
            done = 0 if is_kept else self.waiting_for(issued) & waves
            if now and flight and flight.last is not now:
                before = flight.lingers or flight.last
                until = tuple(now[w] if done >> w & 1 else n for w, n in enumerate(before))
                flight.lingers = until if until != flight.last else None
            issued.waves = self.waiting_for(issued) & ~done
            if issued.waves:
                kept.append(issued)
        self.pending[:count] = kept
        if not self.pending:
            self._signalled = None
