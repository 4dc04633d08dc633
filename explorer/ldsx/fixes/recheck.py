"""The second check: what only the edited text can show about a candidate."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ldsx.base.edits import Shifts
from ldsx.checks.problems import Place, Problem
from ldsx.checks.report import problems_of
from ldsx.fixes.candidates import Candidate
from ldsx.fixes.safety.premises import possible_runs
from ldsx.hardware.targets import occupancy
from ldsx.prove import prove
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Barrier

# An assumed chip or block makes these warnings.
_FAULTS = (
    *("race", "missing-wait", "unfenced-barrier", "divergent-barrier", "lds-overflow"),
    *("out-of-bounds", "misaligned", "dynamic-size-missing", "dynamic-size-too-small"),
)


def for_every_value(analysis: Analysis) -> list[Problem]:
    """A kernel's problems, with those that only other values show."""
    problems = problems_of(analysis)
    has_error = any(each.is_error for each in problems)
    return problems if has_error else prove(analysis).applied_to(problems)


def harm(before: Analysis, after: Analysis, candidates: Sequence[Candidate]) -> str | None:
    """What is worse in the edited kernel."""
    if after.kernel.is_broken:
        return "the edited text could not be read"
    for room in (each.room for each in candidates if each.room):
        if found := room.harm(after):
            return found
    # A padding or swizzle pairs the same accesses as before, so a second run can show nothing new.
    if all(each.cycles for each in candidates):
        return None
    if new := _faults(after) - _faults(before):
        return f"the kernel would then have a new finding, {next(iter(new))}"
    if _undecided(after) > _undecided(before):
        return "ldsx could then follow fewer accesses"
    doubt = next(filter(None, (each.doubt for each in candidates)), None)
    return doubt if doubt and not _is_right_in_every_launch(after) else None


def _is_right_in_every_launch(analysis: Analysis) -> bool:
    """It is proved with no pinned value, and no barrier leaves out a thread that is alive."""
    kernel = analysis.kernel
    runs = list(possible_runs(kernel, replace(kernel.options, grid=None, values=())))
    for run in runs:
        barriers = (each for each in run.trace.events if isinstance(each, Barrier))
        if any(map(_leaves_some_out, barriers)):
            return False
    return bool(runs) and all(prove(run, wants_witnesses=False).holds for run in runs)


def _leaves_some_out(barrier: Barrier) -> bool:
    active, expected = barrier.active, barrier.expected
    return active is not None and not (active if expected is None else active[expected]).all()


def _faults(analysis: Analysis) -> Counter[str]:
    return Counter(p.code for p in problems_of(analysis) if p.is_error or p.code in _FAULTS)


def _undecided(analysis: Analysis) -> int:
    return sum(site.undecided is not None for site in analysis.sites.values())


def remaining(
    problems: Sequence[Problem], before: Analysis, after: Analysis, shifts: Shifts
) -> list[Problem]:
    """Those that the edits did not remove for every value. A conflict's cycles were counted
    beforehand. A race remains while its two ops race in either order, as on a loop's next trip."""
    faults = [problem for problem in problems if problem.code != "bank-conflict"]
    old, new = before.kernel.tree, after.kernel.tree
    found = for_every_value(after) if faults else []
    places = {(each.code, new.offset(each.place)) for each in found}
    races = {frozenset(map(new.offset, _racing(each))) for each in found if each.code == "race"}

    def moved(place: Place) -> int:
        return shifts.forward(old.offset(place))

    return [
        each
        for each in faults
        if (each.code, moved(each.place)) in places
        or (each.code == "race" and frozenset(map(moved, _racing(each))) in races)
    ]


def _racing(race: Problem) -> list[Place]:
    return [race.place, *(place for place, _ in race.related[:1])]


def title_of(candidate: Candidate, before: Analysis, after: Analysis) -> str:
    """For a conflict, with what it gains and costs."""
    if not candidate.cycles:
        return candidate.title
    kernel, (old, new) = before.kernel, candidate.cycles
    after = after if candidate.room else before
    extra = (after.layout.static_bytes or 0) - (before.layout.static_bytes or 0)
    costs = [f"{old:.4g} → {new:.4g} cycles", f"{extra:+} bytes"]
    sizes = [size for each in (before, after) if (size := each.total_bytes) is not None]
    if groups := [
        occupancy(kernel.target, size, kernel.threads).workgroups_per_cu for size in sizes
    ]:
        change = f"still {groups[0]}" if groups[0] == groups[-1] else f"{groups[0]} → {groups[-1]}"
        costs.append(f"{change} workgroups per {kernel.target.unit}")
    return f"{candidate.title} ({', '.join(costs)})"
