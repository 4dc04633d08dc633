"""Hazards and endless waits, where waves hand data on through named barriers or ones in LDS."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ldsx.base.findings import Witness
from ldsx.checks.causal import Meeting, meetings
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
from ldsx.checks.wording import iteration_phrase
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Await, Barrier, Handoff
from ldsx.trace.values import Unknown
from ldsx.trace.waiting.queues import NEVER, Schedule

_UNFOLLOWED = Unknown("an op that ldsx does not follow")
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


def check_handoffs(
    analysis: Analysis, schedule: Schedule, data: StoredData, doubt: Unknown | None
) -> Iterator[Problem]:
    """Waves that run apart have no one place in the trace, so any doubt is cast on every pair."""
    steps = (each for each in analysis.trace.events if isinstance(each, Handoff | Barrier))
    doubt = doubt or next(filter(None, (each.control.doubt for each in steps)), None)
    doubt = doubt or (_UNFOLLOWED if analysis.opaque else None)
    blamed: set[Op] = set()
    excused: set[tuple[Op, Op]] = set()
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
        if problem:
            alike = replace(problem, likeness=(a.kind, b.kind, b.buffer))
            yield doubted(problem, b.op, unsure) if unsure else alike
    if schedule.stuck and not blamed:
        yield _endless(analysis, *schedule.stuck, doubt or (_CAPPED if analysis.capped else None))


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
