"""Deciding, for all arguments and data, whether a kernel can have a fault."""

from __future__ import annotations

from dataclasses import replace

from ldsx.checks.problems import Problem
from ldsx.checks.proofs import Proof
from ldsx.prove.attempt import STEPS_AFTER_AN_ALARM, Attempt
from ldsx.prove.expressions.solver import STEPS_FOR_A_KERNEL, Solver
from ldsx.prove.running.counters import Hints
from ldsx.prove.running.exploration import Exploration
from ldsx.trace.analysis import Analysis

_PATIENCES = 1, 3
_MOST_NARROWINGS = 3
_OF_READS = "race", "uninitialized-read"
_STEPS_TO_TRY_AGAIN = 4_000_000


def attempt_proof(analysis: Analysis, wants_witnesses: bool) -> Proof:
    """A second attempt runs more trips of each loop one by one, and remembers more of them."""
    solver, proofs, hints = Solver(), [], []
    for patience in _PATIENCES:
        attempt = Attempt(analysis, Exploration(analysis, solver).run(patience))
        hints.append(attempt.exploration.hints)
        proofs.append(proof := attempt.conclude(wants_witnesses))
        if not proof.doubts or proof.faults:
            break
        solver.allow(_STEPS_TO_TRY_AGAIN)
        if not proof.is_whole:
            if attempt.exploration.has_cut_loops:
                continue
            break
        may_be_too_general = attempt.may_be_too_general()
        narrower, faults = _narrowed(attempt, patience, wants_witnesses)
        if narrower or faults:
            return narrower or replace(proof, faults=faults)
        if not may_be_too_general:
            break
        solver.allow(_STEPS_TO_TRY_AGAIN)
    proof = proof if proof.faults or not proof.doubts else proofs[0]
    if wants_witnesses and not (proof.faults or proof.is_whole or proof.decided):
        return _with_addresses(proof, attempt, hints[0])
    return proof


def _with_addresses(proof: Proof, last: Attempt, hints: Hints) -> Proof:
    """Where the paths are too many, one pass still holds each access against its buffer."""
    analysis, solver = last.analysis, last.exploration.solver
    if not any(site.gap for site in analysis.sites.values()):
        return proof
    solver.allow(STEPS_FOR_A_KERNEL)
    exploration = Exploration(analysis, solver, keeps_order=False).run(_PATIENCES[0], hints)
    if exploration.gave_up:
        return proof
    attempt = Attempt(analysis, exploration, last.requirements.ranges)
    return replace(attempt.conclude(wants_witnesses=True), doubts=proof.doubts)


def _narrowed(
    attempt: Attempt, patience: int, wants_witnesses: bool
) -> tuple[Proof | None, list[Problem]]:
    """A proof without the reads whose data is dropped, and then without negative and huge sizes.

    It may instead find the values that keep such data, and gives their faults.
    """
    analysis, exploration = attempt.analysis, attempt.exploration
    as_given = analysis
    for _ in range(_MOST_NARROWINGS):
        ops = {op for each in attempt.alarms if each.code in _OF_READS for op in each.ops}
        if attempt.is_inside and (sparing := analysis.with_loads_on_demand(ops)):
            analysis = sparing
            exploration = Exploration(analysis, exploration.solver).run(patience)
        elif not attempt.require_usual_sizes():
            break
        attempt = Attempt(analysis, exploration, attempt.requirements.ranges)
        if (proof := attempt.conclude(wants_witnesses=False)).holds or not proof.is_whole:
            return proof if proof.holds else None, []
        if wants_witnesses and analysis is not as_given:
            if faults := attempt.faults_in(as_given):
                return None, faults
            wants_witnesses = False
        exploration.solver.allow(STEPS_AFTER_AN_ALARM)
    return None, []
