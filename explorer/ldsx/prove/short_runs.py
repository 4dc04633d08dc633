"""Where no proof can be tried: runs with a few trips, which reach the remainders of loops."""

from __future__ import annotations

from dataclasses import replace

from ldsx.base.options import Options
from ldsx.checks.problems import Problem
from ldsx.checks.proofs import Proof
from ldsx.checks.replays import faults_in
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis

_SIZES = (1, 7, 16, 112)
"""The last two are for sizes that are promised to be multiples of 16."""
_MOST_RUNS = 2
_OF_ORDER = "race", "missing-wait", "unfenced-barrier"


def with_short_runs(analysis: Analysis, proof: Proof) -> Proof:
    """A fault that they show is one for particular values, so it is a warning."""
    steering = analysis.trace.samples_in(analysis.trace.steering)
    names = [each.name for each in steering if not each.name.startswith(("block_id.", "grid_dim."))]
    if not names or analysis.capped:
        return proof
    choices = (tuple((name, size) for name in names) for size in _SIZES)
    runs = ((values, analysis.under(Options(values=values))) for values in choices)
    unreached = {op for op, site in analysis.sites.items() if not site.executions}
    faults: dict[object, Problem] = {}
    reached = set[Op]()
    for values, run in [each for each in runs if each[1].scenario.is_as_assumed][:_MOST_RUNS]:
        found = faults_in(run, values)
        for each in (each for each in found if each.code in _OF_ORDER):
            faults.setdefault((each.code, each.place), replace(each, severity="warning"))
        if not (found or run.capped or run.opaque):
            reached.update(op for op, site in run.sites.items() if not site.gap)
    return replace(proof, faults=list(faults.values()), decided=frozenset(unreached & reached))
