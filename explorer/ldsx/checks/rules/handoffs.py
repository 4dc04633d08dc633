"""Hazards and endless waits, where waves hand data on through named barriers or ones in LDS."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ldsx.base.findings import Witness
from ldsx.checks.causal import Meeting, meetings
from ldsx.checks.hazard_facts import Pair, Race
from ldsx.checks.hazard_problems import (
    are_atomic,
    collision_of,
    doubted,
    missing_wait,
    race_of,
    unfenced,
)
from ldsx.checks.problems import Fact, Problem
from ldsx.checks.rules.coverage import Unfollowed
from ldsx.checks.stored_data import StoredData
from ldsx.checks.witnesses import steering
from ldsx.checks.wording import VERBS, bytes_phrase, iteration_phrase
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Arrival, Await, Barrier, Handoff
from ldsx.trace.ordering import Clock
from ldsx.trace.values import Mask, Unknown
from ldsx.trace.waiting.lane_handoffs import LanePlayer
from ldsx.trace.waiting.queues import NEVER, Schedule, Unsettled

_UNFOLLOWED = Unknown("an op that ldsx does not follow")
_MAY_FAIL = Unknown("a failure of this wait")
_UNSETTLED: dict[Unsettled, str] = {
    "phase": "may get here while the barrier's earlier phase is still open, and count for that",
    "overrun": "may get here after the barrier has ended one more phase, and so miss its own",
    "count": "gives this barrier another count than the waves that may have come before it",
    "set-up": "may get here before the barrier is set up",
}
_CAPPED = Unknown("what comes after the run's cap")


class EndlessWait(Fact):
    code = "divergent-barrier"
    wave: int
    iteration: tuple[int, ...]

    def words(self) -> str:
        return (
            f"wave {self.wave} waits here for ever{iteration_phrase(self.iteration)}: its barrier "
            "never gets all the arrivals and bytes that it expects"
        )


class UnsureWait(Unfollowed):
    wait: EndlessWait
    doubt: Unknown

    def words(self) -> str:
        return f"unless {self.doubt.reason} ends it, {self.wait.words()}; nothing later is checked"


class OneOrder(Unfollowed):
    wave: int
    how: Unsettled

    def words(self) -> str:
        return f"wave {self.wave} {_UNSETTLED[self.how]}; only the order without that is checked"


class OneLaneOnly(Race):
    def words(self) -> str:
        later, earlier = self.later, self.earlier
        return (
            f"wave {later.thread.wave} {VERBS[later.kind]} "
            f"{bytes_phrase(self.start, self.end, self.buffer)}"
            f"{iteration_phrase(later.iteration)}, which wave {earlier.thread.wave} "
            f"{VERBS[earlier.kind]}{iteration_phrase(earlier.iteration)}; only some of a warp's "
            "lanes arrive or wait between them, with no __syncwarp for the rest"
        )


def check_handoffs(
    analysis: Analysis, schedule: Schedule, data: StoredData, doubt: Unknown | None
) -> Iterator[Problem]:
    """Waves that run apart have no one place in the trace, so any doubt is cast on every pair."""
    steps = (each for each in analysis.trace.events if isinstance(each, Handoff | Barrier))
    doubt = doubt or next(filter(None, (each.control.doubt for each in steps)), None)
    doubt = doubt or (_UNFOLLOWED if analysis.opaque else None)
    blamed: set[Op] = set()
    excused: set[tuple[Op, Op]] = set()
    overlaps: list[Problem] = []  # of one wave's copies, which most other hazards bring along
    wave, bases = analysis.kernel.target.wave, analysis.layout.offsets
    for meeting in meetings(analysis.ordering, schedule, wave, bases):
        a, b = meeting.earlier.flight.access, meeting.later.flight.access
        if a.op in blamed or b.op in blamed or (a.op, b.op) in excused or are_atomic(a, b):
            continue
        problem = _problem(analysis, meeting, data)
        unsure = doubt or a.control.doubt or b.control.doubt
        if problem and problem.is_error and not unsure:
            blamed |= {a.op, b.op}
        else:
            excused.add((a.op, b.op))
        if problem and a.kind == b.kind and problem.code == "missing-wait":
            overlaps += [problem] * (not unsure)
        elif problem:
            alike = replace(problem, likeness=(a.kind, b.kind, b.buffer))
            yield doubted(problem, b.op, unsure) if unsure else alike
    if blamed:
        return
    yield from overlaps
    if schedule.stuck:
        doubt = doubt or (_CAPPED if analysis.capped else None)
        doubt = doubt or (_MAY_FAIL if schedule.stuck[0].op in analysis.trace.guesses else None)
        yield _endless(analysis, *schedule.stuck, doubt)
    elif not doubt:
        for op, (number, how) in schedule.unsettled.items():
            if how != "overrun" or not analysis.capped:
                yield Problem(OneOrder(number, how), op, likeness=how)
        yield from _between_lanes(analysis, data, excused)


def _between_lanes(
    analysis: Analysis, data: StoredData, excused: set[tuple[Op, Op]]
) -> Iterator[Problem]:
    """The hazards that are left if a lane arrives and waits for itself alone, as NVIDIA's do."""
    kernel, events, ordering = analysis.kernel, analysis.trace.events, analysis.ordering
    wave = kernel.target.wave
    masks = {id(e.active): e.active for e in events if isinstance(e, Arrival | Await)}.values()
    if kernel.target.is_amd or not any(_splits_a_wave(each, wave) for each in masks):
        return
    waves_in = Clock(kernel.target, kernel.threads).waves_in
    strict = LanePlayer(ordering.flights, wave, kernel.threads).play(events, waves_in)
    for meeting in meetings(ordering, strict, wave, analysis.layout.offsets):
        a, b = meeting.earlier.flight.access, meeting.later.flight.access
        if (a.op, b.op) in excused or are_atomic(a, b) or a.control.doubt or b.control.doubt:
            continue
        excused.add((a.op, b.op))
        problem = _problem(analysis, meeting, data)
        if problem and problem.is_fault and isinstance(pair := problem.fact, Pair):
            fact = OneLaneOnly(
                pair.earlier, pair.later, pair.start, pair.end, pair.buffer, "unknown"
            )
            yield replace(problem, fact=fact, severity="warning", likeness=OneLaneOnly)


def _splits_a_wave(active: Mask | None, wave: int) -> bool:
    if active is None:
        return False
    starts = np.arange(0, len(active), wave)
    return bool(
        (np.logical_or.reduceat(active, starts) != np.logical_and.reduceat(active, starts)).any()
    )


def _problem(analysis: Analysis, meeting: Meeting, data: StoredData) -> Problem | None:
    first, second, is_late = meeting
    copy, read = second.flight, first.flight
    # Either may come first. A read of a copy that the text has before it lacks a wait for that.
    is_fed = copy.index < read.index and copy.access.iteration <= read.access.iteration
    if is_fed and copy.access.kind == "transfer" and not is_late:
        first, second = second, first
    (earlier, wave, _), (later, other, knows) = first, second
    cells = data.cells
    if not (collision := collision_of(cells, earlier, wave, later, other)):
        return None
    if is_late:
        return (
            None if earlier.access.op is later.access.op else unfenced(analysis, cells, collision)
        )
    if earlier.landed and wave == other and earlier.access.kind == later.access.kind:
        return replace(missing_wait(analysis, cells, collision), severity="warning")
    if earlier.landed and earlier.access.kind != later.access.kind:
        has_begun = wave == other or earlier.index < knows.get(wave, -1)
        if has_begun or earlier.landed[wave] == NEVER:
            return missing_wait(analysis, cells, collision)
    return None if data.is_own_value(collision) else race_of(analysis, cells, collision, data)


def _endless(
    analysis: Analysis, wait: Await | Barrier, wave: int, doubt: Unknown | None
) -> Problem:
    fact = EndlessWait(wave, wait.iteration)
    if doubt:
        return Problem(UnsureWait(fact, doubt), wait.op)
    thread = wave * analysis.kernel.target.wave
    return Problem(
        fact,
        wait.op,
        "warning" if wait.control.selected else "error",
        Witness((thread,), (wave,), 0, 0, None, wait.iteration),
        values=steering(analysis, wait.control),
    )
