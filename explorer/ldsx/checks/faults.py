"""The rules that can give errors, on one run."""

from __future__ import annotations

from ldsx.checks.cells import Cells
from ldsx.checks.problems import Problem
from ldsx.checks.rules.aliased import check_aliased
from ldsx.checks.rules.alignment import check_alignment
from ldsx.checks.rules.barriers import check_barriers
from ldsx.checks.rules.bounds import check_bounds
from ldsx.checks.rules.capacity import check_capacity
from ldsx.checks.rules.dynamic_size import check_dynamic_size
from ldsx.checks.rules.hazards import check_hazards, spin_wait
from ldsx.checks.rules.transfers import check_last_copies, check_transfers
from ldsx.checks.rules.uninitialized import check_uninitialized
from ldsx.trace.analysis import Analysis


def find_faults(analysis: Analysis) -> list[Problem]:
    """The checks that can give errors. Later ones leave out what earlier ones have caused."""
    found = [*check_capacity(analysis), *check_dynamic_size(analysis), *check_bounds(analysis)]
    found += check_alignment(analysis)
    misplaced = list(check_transfers(analysis))
    divergent = list(check_barriers(analysis))
    stray = {problem.place for problem in misplaced}
    found = [p for p in found if p.code != "out-of-bounds" or p.place not in stray]
    found += [*misplaced, *divergent]
    if divergent or not analysis.sites:
        return found
    cells = Cells(analysis)
    blamed = {problem.place for problem in found if problem.code == "out-of-bounds"}
    blamed |= {problem.place for problem in misplaced if problem.code == "nonuniform-lds-base"}
    for hazard in check_hazards(analysis, cells):
        places = {hazard.place, *(place for place, _ in hazard.related[:1])}
        if hazard.code != "race" or blamed.isdisjoint(places):
            found.append(hazard)
    if all(problem.code != "missing-wait" for problem in found):
        found += check_last_copies(analysis)
    found += check_aliased(analysis, cells)
    causes = ("race", "missing-wait", "out-of-bounds", "nonuniform-lds-base")
    if spin_wait(analysis):  # which write comes before which read is then unknown
        return found
    faulty = {problem.buffer for problem in found if problem.code in causes and problem.is_error}
    return [*found, *check_uninitialized(analysis, cells, faulty)]
