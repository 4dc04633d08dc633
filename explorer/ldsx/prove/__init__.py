"""Checking every value, where the checks try one: a proof, or the values that break a kernel."""

from __future__ import annotations

from dataclasses import replace

from ldsx.base.faults import SLIPS
from ldsx.checks.problems import Problem
from ldsx.checks.proofs import COUNTS_ARRIVALS, GaveUp, Proof
from ldsx.checks.replays import with_smallest_values
from ldsx.checks.report import problems_of
from ldsx.prove.short_runs import with_short_runs
from ldsx.trace.analysis import Analysis


def prove(analysis: Analysis, wants_witnesses: bool = True) -> Proof:
    return analysis.remember(f"proof {wants_witnesses}", lambda: _prove(analysis, wants_witnesses))


def _prove(analysis: Analysis, wants_witnesses: bool) -> Proof:
    problems = problems_of(analysis)
    is_decided = any(each.is_error or (each.is_fault and not wants_witnesses) for each in problems)
    proof = Proof() if is_decided else _for_all_values(analysis, wants_witnesses)
    if not wants_witnesses:
        return proof
    shown = {(each.code, each.place) for each in proof.faults}
    others = [each for each in problems if (each.code, each.place) not in shown]
    return replace(proof, faults=[*proof.faults, *with_smallest_values(analysis, others)])


def _for_all_values(analysis: Analysis, wants_witnesses: bool) -> Proof:
    if _is_the_only_run(analysis):
        guesses = [
            Problem(GaveUp(why), op, likeness=why) for op, why in analysis.trace.guesses.items()
        ]
        return Proof(doubts=guesses, is_whole=True, is_one_run=True)
    if analysis.ordering.schedule:
        return with_short_runs(analysis, _no_proof(analysis, COUNTS_ARRIVALS))
    from ldsx.prove.proof import attempt_proof  # with it comes all that is symbolic

    try:
        return attempt_proof(analysis, wants_witnesses)
    except SLIPS as error:
        return _no_proof(analysis, f"of a fault of ldsx's own ({error!r})")


def _no_proof(analysis: Analysis, why: str) -> Proof:
    return Proof(doubts=[Problem(GaveUp(why), analysis.kernel.op)])


def _is_the_only_run(analysis: Analysis) -> bool:
    """No argument, id or datum had a say in what the kernel did to LDS."""
    trace = analysis.trace
    if trace.capped or trace.is_one_of_many or analysis.leniencies:
        return False
    return not any(site.gap and site.gap.cause != "unreached" for site in analysis.sites.values())
