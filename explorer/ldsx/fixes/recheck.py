"""The second check: what only the edited text can show about a candidate."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ldsx.base.edits import Shifts
from ldsx.checks.problems import Problem
from ldsx.checks.report import problems_of
from ldsx.fixes.candidates import Candidate
from ldsx.hardware.targets import occupancy
from ldsx.trace.analysis import Analysis

# An assumed chip or block makes these warnings.
_FAULTS = (
    *("race", "missing-wait", "unfenced-barrier", "divergent-barrier", "lds-overflow"),
    *("out-of-bounds", "misaligned", "dynamic-size-missing", "dynamic-size-too-small"),
)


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
    return None


def _faults(analysis: Analysis) -> Counter[str]:
    return Counter(p.code for p in problems_of(analysis) if p.is_error or p.code in _FAULTS)


def _undecided(analysis: Analysis) -> int:
    return sum(site.undecided is not None for site in analysis.sites.values())


def remaining(
    problems: Sequence[Problem], before: Analysis, after: Analysis, shifts: Shifts
) -> list[Problem]:
    """Those that the edits did not remove. A conflict's cycles were counted beforehand."""
    faults = [problem for problem in problems if problem.code != "bank-conflict"]
    old, new = before.kernel.tree, after.kernel.tree
    found = {(p.code, new.offset(p.place)) for p in problems_of(after)} if faults else set()
    return [p for p in faults if (p.code, shifts.forward(old.offset(p.place))) in found]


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
