"""Running every check on a kernel, and placing what they find in the file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ldsx.base.findings import (
    CODES,
    Coverage,
    KernelVerdict,
    Report,
    verdict_of,
)
from ldsx.checks.assumed import demote_assumed
from ldsx.checks.faults import find_faults
from ldsx.checks.grouping import findings_of, reasons_of
from ldsx.checks.other_runs import possible_values, sure_values
from ldsx.checks.problems import Place, Problem
from ldsx.checks.proofs import Proof, is_left_open
from ldsx.checks.replays import faults_with
from ldsx.checks.rules.capacity import check_limit
from ldsx.checks.rules.conflicts import check_conflicts
from ldsx.checks.rules.coverage import Undecided, assumptions, check_coverage
from ldsx.checks.rules.miscompile import check_miscompile
from ldsx.checks.rules.unused import check_unused
from ldsx.kernels.buffers import Buffer
from ldsx.trace.analysis import Analysis


def problems_of(analysis: Analysis) -> list[Problem]:
    return analysis.remember("problems", lambda: _find_all(analysis))


def _find_all(analysis: Analysis) -> list[Problem]:
    faults = demote_assumed(analysis, find_faults(analysis), find_faults)
    faults += _in_other_runs(analysis, faults)
    if analysis.kernel.op.language == "amdgcn":
        from ldsx.checks.rules.registers import check_registers

        faults += check_registers(analysis)
    rules = check_conflicts, check_miscompile, check_unused, check_coverage
    return [*faults, *(problem for rule in rules for problem in rule(analysis))]


def _in_other_runs(analysis: Analysis, known: list[Problem]) -> list[Problem]:
    """Faults that the samples hid. One in a run that may never happen is a warning."""
    if not analysis.sites and not analysis.ordering.barriers:
        return []
    found: dict[tuple[str, Place], Problem] = {}
    for values in sure_values(analysis):
        for problem in faults_with(analysis, values):
            if CODES[problem.code][0] == "error" and not problem.code.startswith("dynamic"):
                found.setdefault((problem.code, problem.place), problem)
    for values in possible_values(analysis):
        for problem in faults_with(analysis, values):
            if problem.code in ("race", "divergent-barrier"):
                found.setdefault(
                    (problem.code, problem.place), replace(problem, severity="warning")
                )
    seen = {(problem.code, problem.place) for problem in known}
    return [problem for key, problem in found.items() if key not in seen]


def check_kernel(
    analysis: Analysis,
    max_lds: int | None = None,
    labels: Mapping[Buffer, str] | None = None,
    proof: Proof | None = None,
) -> Report:
    """`labels` gives buffers other names in the messages. With no `proof`, it is one run's."""
    proof = proof or Proof()
    kernel, sites = analysis.kernel, analysis.sites.values()
    identity = kernel.name, kernel.file, kernel.tree.line(kernel.op)
    if kernel.is_broken:  # what is missing from its text could be the very barrier or store
        cause = f"@{kernel.name} is not checked until its syntax is mended"
        verdict = KernelVerdict(*identity, "incomplete", (), (cause,), checked=False)
        return Report((), Coverage(len(sites), 0), (cause,), (verdict,))
    unknown_ops = (
        sum(each.writes for each in analysis.opaque) if sites or analysis.layout.offsets else 0
    )
    coverage = Coverage(
        len(sites) + unknown_ops,
        sum(site.gap is None or proof.holds or site.op in proof.decided for site in sites),
    )
    problems = proof.applied_to(problems_of(analysis))
    if max_lds is not None and not any(p.code == "lds-overflow" and p.is_error for p in problems):
        problems = [*problems, *check_limit(analysis, max_lds)]
    if labels:
        problems = [replace(each, fact=each.fact.relabelled(labels)) for each in problems]
    findings = findings_of(analysis, _without_repeats(problems))
    reasons = reasons_of(kernel, problems)
    requires = tuple(dict.fromkeys(filter(None, (each.fact.requirement() for each in problems))))
    checked = bool(sites) or not (analysis.layout.unknown or kernel.abstract)
    word = verdict_of(findings, reasons, proof.holds)
    if word == "tested":
        reasons = reasons_of(kernel, proof.doubts)
    elif word == "incomplete" and all(is_left_open(p.fact) for p in problems if p.fact.is_gap):
        reasons += reasons_of(kernel, proof.doubts[:1])  # a proof would have closed these
    verdict = KernelVerdict(*identity, word, requires, reasons, checked)
    assumed = analysis.remember("assumptions", lambda: assumptions(analysis))
    said = tuple(each.words() for each in assumed if not (proof.holds and each.is_of_one_run))
    return Report(findings, coverage, said, (verdict,))


def _without_repeats(problems: list[Problem]) -> list[Problem]:
    """That an access is undecided goes without saying where another note on it says more."""
    notes = (each for each in problems if each.code == "not-analysed")
    explained = {each.place for each in notes if not isinstance(each.fact, Undecided)}
    return [p for p in problems if not (isinstance(p.fact, Undecided) and p.place in explained)]
