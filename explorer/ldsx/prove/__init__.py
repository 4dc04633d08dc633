"""Checking every value, where the checks try one: a proof, or the values that break a kernel."""

from __future__ import annotations

from ldsx.base.faults import SLIPS
from ldsx.checks.problems import Problem
from ldsx.checks.proofs import GaveUp, Proof, is_left_open
from ldsx.checks.replays import with_smallest_values
from ldsx.checks.report import problems_of
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Barrier


def prove(analysis: Analysis, wants_witnesses: bool = True) -> Proof:
    return analysis.remember(f"proof {wants_witnesses}", lambda: _prove(analysis, wants_witnesses))


def _prove(analysis: Analysis, wants_witnesses: bool) -> Proof:
    problems = problems_of(analysis)
    if any(each.is_error for each in problems) or (
        not wants_witnesses and any(each.is_fault for each in problems)
    ):
        return Proof(with_smallest_values(analysis, problems) if wants_witnesses else [])
    if (
        any(each.fact.is_gap and not is_left_open(each.fact) for each in problems)
        and not analysis.sites
    ):
        return Proof()
    if _is_the_only_run(analysis):
        return Proof(is_whole=True, is_one_run=True)
    from ldsx.prove.proof import attempt_proof  # with it comes all that is symbolic

    try:
        proof = attempt_proof(analysis, wants_witnesses)
    except SLIPS as error:
        why = f"of a fault of ldsx's own ({error!r})"
        return Proof(doubts=[Problem(GaveUp(why), analysis.kernel.op)])
    if wants_witnesses:
        proof.faults.extend(with_smallest_values(analysis, problems))
    return proof


def _is_the_only_run(analysis: Analysis) -> bool:
    """No argument, id or datum had a say in what the kernel did to LDS."""
    trace = analysis.trace
    if not (analysis.sites or analysis.ordering.barriers or trace.steering or trace.capped):
        return not any(isinstance(each, Barrier) for each in trace.events)
    if trace.capped or trace.steering or trace.has_guessed or analysis.leniencies:
        return False
    if any(site.gap and trace.samples for site in analysis.sites.values()):
        return False
    accesses = (each for each in trace.events if isinstance(each, Access))
    return all(each.proves_address and not each.unknown for each in accesses)
