"""Running the values that an alarm suggests. Only a run that shows the fault makes a finding."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse

from ldsx.base.options import Options
from ldsx.checks.faults import find_faults
from ldsx.checks.hazard_facts import Race
from ldsx.checks.other_runs import Values
from ldsx.checks.problems import Place, Problem
from ldsx.checks.replays import faults_in, is_a_matter_of_trips
from ldsx.prove.alarms import HAZARDS, Alarm
from ldsx.prove.candidates import Candidate, candidate_for, compared_data, mixed_data
from ldsx.prove.expressions.terms import GaveUpError
from ldsx.prove.requirements import Requirements, is_of_grid, subject_of
from ldsx.prove.running.exploration import Exploration, Walked
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Control
from ldsx.trace.values import Unknown

_TRIES_FOR_AN_OP = 4
_WORK_TO_REPLAY, _WORK_OF_ANY_REPLAY = 120_000, 5_000
_SMALL_VALUES = range(4)
_SUMMARISED = Unknown("the trip of a long loop")


def findings(
    analysis: Analysis, requirements: Requirements, alarms: list[Alarm], exploration: Exploration
) -> list[Problem]:
    groups: dict[object, list[Alarm]] = {}
    for alarm in filterfalse(_is_a_matter_of_indices, alarms):
        groups.setdefault((alarm.code, alarm.ops), []).append(alarm)
    replays = _Replays(analysis)
    for alike in groups.values():
        if replays.is_worth_trying(alike[0]):
            candidates: list[Candidate] = []
            for alarm in sorted(alike, key=lambda each: len(each.path.choices))[:_TRIES_FOR_AN_OP]:
                with suppress(GaveUpError):
                    candidates += filter(None, [candidate_for(alarm, requirements, exploration)])
            candidates.sort(key=lambda each: (bool(each.data), sum(n for _, n in each.values)))
            any(replays.shows(each, alike[:1]) for each in candidates)
    # An alarm does not say which values skip a wait, or make two stores differ.
    if not replays.found and (hazards := [each for each in alarms if each.code in HAZARDS]):
        any(replays.shows(each, hazards) for each in _small_values(analysis, requirements))
        blind = [each for each in hazards if each.is_vague]
        values = tuple((each.name, each.value) for each in analysis.samples)
        if not replays.found and blind and (mixed := mixed_data(blind[0])):
            replays.shows(Candidate(values, mixed), blind, between_writes=False)
        for data in compared_data(hazards[0], analysis):
            if not replays.found:
                replays.shows(Candidate(values, data), hazards, between_writes=False)
    derived = set(analysis.kernel.options.derived)
    return [
        each
        for each in replays.found.values()
        if each.is_error or derived.isdisjoint(value.name for value in each.values)
    ]


def _is_a_matter_of_indices(alarm: Alarm) -> bool:
    """Loaded indices that go into one address must fit each other, which no bound can say."""
    parts = list(alarm.addresses) if alarm.code == "out-of-bounds" and not alarm.is_vague else []
    seen = set(parts)
    for part in parts:
        parts += (new := [each for each in part.args if each.op != "decide" and each not in seen])
        seen.update(new)
    return sum(isinstance(each, Op) for each in set(map(subject_of, parts))) > 1


def _small_values(analysis: Analysis, requirements: Requirements) -> Iterator[Candidate]:
    names = [each.name for each in analysis.samples if not is_of_grid(each.name)]
    for number in _SMALL_VALUES:
        for name in names:
            allowed = requirements.ranges.get(name)
            if not allowed or (allowed.low or 0) <= number <= (allowed.high or number):
                yield Candidate(((name, number),), {})


class _Replays:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.work = analysis, 0
        self.found: dict[object, Problem] = {}
        self._runs: dict[Values, tuple[list[Problem], int]] = {}

    def is_worth_trying(self, alarm: Alarm) -> bool:
        is_shown = any(_is_about(each, alarm) for each in self.found.values())
        return self.work < _WORK_TO_REPLAY and not is_shown

    def shows(self, candidate: Candidate, alarms: list[Alarm], between_writes: bool = True) -> bool:
        faults, work = self._run(candidate)
        shown = [each for each in faults if any(_is_about(each, alarm) for alarm in alarms)]
        shown = [each for each in shown if between_writes or not _is_between_writes(each)]
        for problem in shown:
            if (key := (problem.code, problem.place)) not in self.found:
                self.found[key] = self._judged(problem, candidate, work)
        return bool(shown)

    def _run(self, candidate: Candidate) -> tuple[list[Problem], int]:
        """Its faults and its work. Many alarms suggest the same values."""
        if not candidate.data and candidate.values in self._runs:
            return self._runs[candidate.values]
        run = self.analysis.under(Options(values=candidate.values), candidate.data)
        if self.work >= _WORK_TO_REPLAY or not run.scenario.is_as_assumed:
            return [], 0
        self.work += run.trace.work + _WORK_OF_ANY_REPLAY
        result = faults_in(run, candidate.values), run.trace.work
        if not candidate.data:
            self._runs[candidate.values] = result
        return result

    def _judged(self, problem: Problem, candidate: Candidate, work: int) -> Problem:
        """An error needs no particular values: a workgroup that surely runs, or enough trips."""
        analysis, (values, data) = self.analysis, candidate
        has_grid = analysis.kernel.grid is not None
        is_sure = all(name.startswith("block_id.") and (has_grid or not n) for name, n in values)
        if not data and (is_sure or is_a_matter_of_trips(analysis, problem, values, work)):
            return problem
        return replace(problem, severity="warning", data=tuple(data))


def on_every_path(analysis: Analysis, paths: list[Walked]) -> list[Problem]:
    """Where a loop is too long for any run to get past it: the faults that all paths show."""
    common: dict[tuple[str, Place], Problem] | None = None
    for walked in (each for each in paths if not each.trace.capped):
        for use in (each for each in walked.uses if not each.is_concrete or each.context.trips):
            use.access.control = Control(doubt=_SUMMARISED)
        faults = find_faults(analysis.of_path(walked.trace, walked.ordering))
        sure = (each for each in faults if each.is_error and each.code != "uninitialized-read")
        own = {(each.code, each.place): each for each in sure if not _is_between_writes(each)}
        common = (
            own if common is None else {key: each for key, each in common.items() if key in own}
        )
    return list((common or {}).values())


def _is_between_writes(problem: Problem) -> bool:
    """Their values would have to be compared in a run."""
    return isinstance(problem.fact, Race) and problem.fact.is_between_writes


def _is_about(problem: Problem, alarm: Alarm) -> bool:
    """A run reports one of several faults with one cause, so it need not be at the same op."""
    if alarm.code in HAZARDS:
        places = {problem.place, *(place for place, _ in problem.related)}
        return problem.code in HAZARDS and not places.isdisjoint(alarm.ops)
    if alarm.code == "out-of-bounds" and problem.code.startswith("dynamic-size"):
        return True
    is_anywhere = alarm.code in ("uninitialized-read", "out-of-bounds")
    return problem.code == alarm.code and (is_anywhere or problem.place in alarm.ops)
