"""Trying each candidate fix, and offering those that remove the finding and add no other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ldsx.base.edits import Fix
from ldsx.base.findings import Finding
from ldsx.checks.assumed import is_error
from ldsx.checks.problems import Problem
from ldsx.checks.report import place_problem, problems_of
from ldsx.fixes.alignment import realign
from ldsx.fixes.conflicts import spread_banks
from ldsx.fixes.launch_size import resize_launch
from ldsx.fixes.ordering import add_barrier, add_load_wait, add_store_wait
from ldsx.hardware.targets import occupancy
from ldsx.maps import total_bytes
from ldsx.trace.analysis import Analysis

if TYPE_CHECKING:
    from ldsx.document import Document

CANDIDATES: dict[str, Callable[[Analysis, Problem], Iterator[Fix]]] = {
    "race": add_barrier,
    "missing-wait": add_load_wait,
    "unfenced-barrier": add_store_wait,
    "dynamic-size-missing": resize_launch,
    "dynamic-size-too-small": resize_launch,
    "misaligned": realign,
    "bank-conflict": spread_banks,
}
_FAULTS = (
    *CANDIDATES.keys() - {"bank-conflict"},
    "divergent-barrier",
    "lds-overflow",
    "out-of-bounds",
)


def fixes_for(document: Document, finding: Finding) -> Iterator[Fix]:
    """The first candidate that passes; for a conflict, the best padding and the best swizzle."""
    if finding.code not in CANDIDATES:
        return
    for index, kernel in enumerate(document.kernels):
        if kernel.name != finding.kernel:
            continue
        before = document.analysis(kernel)
        placed = (
            (p, place_problem(kernel, p)) for p in problems_of(before) if p.code == finding.code
        )
        problem = next(
            (p for p, f in placed if (f.line, f.column) == (finding.line, finding.column)), None
        )
        offered: set[str] = set()
        for fix in CANDIDATES[finding.code](before, problem) if problem else ():
            assert problem
            if (verb := fix.title.partition(" ")[0]) not in offered:
                if checked := _rechecked(document, index, problem, fix):
                    offered.add(verb)
                    yield checked
                    if finding.code != "bank-conflict":
                        return


def _rechecked(document: Document, index: int, problem: Problem, fix: Fix) -> Fix | None:
    edited = document.edited(fix.apply(document.text))
    if len(edited.syntax_errors) > len(document.syntax_errors):
        return None
    before, after = (each.analysis(each.kernels[index]) for each in (document, edited))
    if _faults(after) - _faults(before) or _undecided(after) > _undecided(before):
        return None
    if _unsure_barriers(after) > _unsure_barriers(before):
        return None
    if problem.code == "bank-conflict":
        return _with_costs(fix, problem, before, after)
    where = fix.moved(document.tree.offset(problem.place))
    remaining = (p for p in problems_of(after) if p.code == problem.code)
    return None if any(edited.tree.offset(p.place) == where for p in remaining) else fix


def _faults(analysis: Analysis) -> Counter[str]:
    """Errors, and those that an assumed chip or block made warnings."""
    return Counter(p.code for p in problems_of(analysis) if is_error(p) or p.code in _FAULTS)


def _unsure_barriers(analysis: Analysis) -> int:
    """Barriers that all threads reach only for some arguments or data."""
    barriers = (barrier for _, barrier in analysis.ordering.barriers)
    return len({b.op for b in barriers if b.control.selected or b.control.doubt})


def _undecided(analysis: Analysis) -> int:
    return sum(site.undecided is not None for site in analysis.sites.values())


def _with_costs(fix: Fix, problem: Problem, before: Analysis, after: Analysis) -> Fix | None:
    """The fix with what it gains and costs, if this op and the whole kernel both gain."""
    position = [op is problem.place for op in before.sites].index(True)
    old, new = (list(each.sites.values())[position].cycles or 0 for each in (before, after))
    totals = [
        sum((s.cycles or 0) * s.executions for s in each.sites.values()) for each in (before, after)
    ]
    if new >= old or totals[1] >= totals[0]:
        return None
    kernel = before.kernel
    extra = (after.layout.static_bytes or 0) - (before.layout.static_bytes or 0)
    costs = [f"{old:.4g} → {new:.4g} cycles", f"{extra:+} bytes"]
    sizes = [size for each in (before, after) if (size := total_bytes(each)) is not None]
    if groups := [
        occupancy(kernel.target, size, kernel.threads).workgroups_per_cu for size in sizes
    ]:
        change = f"still {groups[0]}" if groups[0] == groups[-1] else f"{groups[0]} → {groups[-1]}"
        costs.append(f"{change} workgroups per {kernel.target.unit}")
    return Fix(f"{fix.title} ({', '.join(costs)})", fix.edits)


def fix_all(document: Document, kernel_name: str | None = None) -> tuple[Document, list[str]]:
    """Apply fixes until none is left, errors first. Returns the result and each fix's title."""
    titles = []
    for index in range(len(document.kernels)):
        while kernel_name is None or document.kernels[index] in document.named(kernel_name):
            findings = document.check([document.kernels[index]]).findings
            ranked = sorted(findings, key=lambda finding: finding.code == "bank-conflict")
            fix = next((each for finding in ranked for each in fixes_for(document, finding)), None)
            if fix is None:
                break
            titles.append(f"@{document.kernels[index].name}: {fix.title}")
            document = document.edited(fix.apply(document.text))
    return document, titles
