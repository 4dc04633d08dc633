"""Running the rules again with given values: to show a fault, and to find the least that do."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import replace

from ldsx.base.options import Options
from ldsx.checks.assumed import demote_assumed
from ldsx.checks.faults import find_faults
from ldsx.checks.other_runs import Values
from ldsx.checks.problems import Problem
from ldsx.checks.rules.bounds import check_bounds
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Sample

_WORK_TO_SHRINK = 150_000
"""The ops that all the runs may execute which look for smaller values."""
_MANY_TILES = 1024
_OF_GRID = "block_id.", "grid_dim."


def faults_with(analysis: Analysis, values: Values) -> list[Problem]:
    return faults_in(analysis.under(Options(values=values)), values)


def faults_in(other: Analysis, values: Values) -> list[Problem]:
    """Of the run that these values give."""
    pinned = [Sample(*each) for each in values]
    faults = demote_assumed(other, find_faults(other), find_faults)
    return [replace(fault, values=(*pinned, *fault.values)) for fault in faults if fault.is_fault]


def _shown(analysis: Analysis, problem: Problem) -> Problem | None:
    """The same fault, in this other run."""
    faults = find_faults(analysis) if analysis.scenario.is_as_assumed else ()
    return next((p for p in faults if (p.code, p.place) == (problem.code, problem.place)), None)


def overruns_with(analysis: Analysis, name: str, value: int) -> bool | None:
    """None if the value is not allowed, or its run is too long to tell."""
    run = analysis.under(Options(values=((name, value),)))
    if analysis.capped or not run.scenario.is_as_assumed or run.capped:
        return None
    return any(each.code == "out-of-bounds" for each in check_bounds(run))


def is_a_matter_of_trips(analysis: Analysis, problem: Problem, values: Values, work: int) -> bool:
    """It shows with any large, round sizes, and with all else as usual.

    `work` is that of the run with these values.
    """
    sizes = [(name, n) for name, n in values if not name.startswith(_OF_GRID)]
    if not sizes or not (problem.witness and any(problem.witness.iteration)):
        return False
    least = max(_MANY_TILES, 16 << max(number for _, number in sizes).bit_length())
    if work * least > _WORK_TO_SHRINK * max(8, *(number for _, number in sizes)):
        return False
    runs = (tuple((name, size) for name, _ in sizes) for size in (least, least * 3 // 2))
    return all(_shown(analysis.under(Options(values=run)), problem) for run in runs)


def with_smallest_values(analysis: Analysis, problems: list[Problem]) -> list[Problem]:
    """The faults that samples led to, as the least values show them."""
    search = _Search(analysis)
    return [search.shrunk(each) for each in problems if each.is_fault and each.values]


class _Search:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.work = analysis, 0
        self.runs: dict[Values, list[Problem]] = {}

    def shown(self, problem: Problem, values: dict[str, int]) -> Problem | None:
        if (key := tuple(values.items())) not in self.runs and self.work < _WORK_TO_SHRINK:
            run = self.analysis.under(Options(values=key))
            self.runs[key] = find_faults(run) if run.scenario.is_as_assumed else []
            self.work += run.trace.work + 2000
        faults = self.runs.get(key, ())
        return next((p for p in faults if (p.code, p.place) == (problem.code, problem.place)), None)

    def shrunk(self, problem: Problem) -> Problem:
        values = {each.name: each.value for each in problem.values}
        for name in sorted(values, key=lambda each: not each.startswith(_OF_GRID)):
            values[name] = self.least(problem, values, name)
        if not (found := self.shown(problem, values)):
            return problem
        pinned = (*(Sample(*each) for each in values.items()), *found.values)
        return replace(
            found, severity=problem.severity, avoided_by=problem.avoided_by, values=pinned
        )

    def least(self, problem: Problem, values: dict[str, int], name: str) -> int:
        def shows(number: int) -> bool:
            return bool(self.shown(problem, values | {name: number}))

        known = values[name]
        ids = (
            values.get(name.replace("grid_dim.", "block_id."), 0)
            if name.startswith("grid_dim.")
            else -1
        )
        low = ids + 1
        for high in (low, *(low + (1 << n) for n in range(known.bit_length()))):
            if high >= known or shows(high):
                break
            low = high + 1
        else:
            high = known
        high = min(high, known)
        return bisect_left(range(high), True, min(low, high), key=shows) if known > 0 else known
