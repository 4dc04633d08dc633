"""Running every check on a kernel, and placing what they find in the file."""

from __future__ import annotations

from dataclasses import replace

from ldsx.base.findings import CODES, Coverage, Finding, KernelVerdict, Related, Report, verdict_of
from ldsx.base.options import Options
from ldsx.checks import wording
from ldsx.checks.assumed import demote_assumed, is_error
from ldsx.checks.cells import Cells
from ldsx.checks.other_runs import Values, possible_values, sure_values
from ldsx.checks.problems import Place, Problem
from ldsx.checks.rules.alignment import check_alignment
from ldsx.checks.rules.barriers import check_barriers
from ldsx.checks.rules.bounds import check_bounds
from ldsx.checks.rules.capacity import check_capacity, check_limit
from ldsx.checks.rules.conflicts import check_conflicts
from ldsx.checks.rules.coverage import assumptions, check_coverage
from ldsx.checks.rules.dynamic_size import check_dynamic_size
from ldsx.checks.rules.hazards import check_hazards, spin_wait
from ldsx.checks.rules.miscompile import check_miscompile
from ldsx.checks.rules.transfers import check_transfers
from ldsx.checks.rules.uninitialized import check_uninitialized
from ldsx.checks.rules.unused import check_unused
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.tree import Tree
from ldsx.trace.analysis import Analysis

_MOST_ALIKE = 4
_MOST_RELATED = 20


def problems_of(analysis: Analysis) -> list[Problem]:
    return analysis.remember("problems", lambda: _find_all(analysis))


def _find_all(analysis: Analysis) -> list[Problem]:
    faults = demote_assumed(analysis.kernel, _find_faults(analysis), _find_faults)
    faults += _in_other_runs(analysis, faults)
    explained = {problem.place for problem in faults if problem.code == "not-analysed"}
    return [
        *faults,
        *check_conflicts(analysis),
        *check_miscompile(analysis),
        *check_unused(analysis),
        *(
            p
            for p in check_coverage(analysis)
            if p.place not in explained or p.place is analysis.kernel.op
        ),
    ]


def _in_other_runs(analysis: Analysis, known: list[Problem]) -> list[Problem]:
    """Faults that the samples hid. One in a run that may never happen is a warning."""
    if not analysis.sites and not analysis.ordering.barriers:
        return []
    kernel, found = analysis.kernel, dict[tuple[str, Place], Problem]()
    for values in sure_values(analysis):
        for problem in _faults_with(kernel, values):
            if CODES[problem.code][0] == "error" and not problem.code.startswith("dynamic"):
                found.setdefault((problem.code, problem.place), problem)
    for values in possible_values(analysis):
        for problem in _faults_with(kernel, values):
            if problem.code in ("race", "divergent-barrier"):
                found.setdefault(
                    (problem.code, problem.place), replace(problem, severity="warning")
                )
    seen = {(problem.code, problem.place) for problem in known}
    return [problem for key, problem in found.items() if key not in seen]


def _faults_with(kernel: Kernel, values: Values) -> list[Problem]:
    other = kernel.with_options(Options(values=values))
    faults = demote_assumed(other, _find_faults(Analysis(other, shared=False)), _find_faults)
    return [replace(fault, message=wording.with_values(fault.message, values)) for fault in faults]


def _find_faults(analysis: Analysis) -> list[Problem]:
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
    causes = ("race", "missing-wait", "out-of-bounds", "nonuniform-lds-base")
    if spin_wait(analysis):  # which write comes before which read is then unknown
        return found
    faulty = {problem.buffer for problem in found if problem.code in causes and is_error(problem)}
    return [*found, *check_uninitialized(analysis, cells, faulty)]


def check_kernel(analysis: Analysis, max_lds: int | None = None) -> Report:
    kernel, sites = analysis.kernel, analysis.sites.values()
    unknown_ops = sum(each.writes for each in analysis.opaque) if sites else 0
    coverage = Coverage(len(sites) + unknown_ops, sum(site.undecided is None for site in sites))
    identity = kernel.name, kernel.file, kernel.tree.line(kernel.op)
    if kernel.is_broken:  # what is missing from its text could be the very barrier or store
        cause = f"@{kernel.name} is not checked until its syntax is mended"
        verdict = KernelVerdict(*identity, "incomplete", (), (cause,), checked=False)
        return Report((), Coverage(len(sites), 0), (cause,), (verdict,))
    problems = problems_of(analysis)
    if max_lds is not None and not any(p.code == "lds-overflow" and is_error(p) for p in problems):
        problems = [*problems, *check_limit(analysis, max_lds, "that --max-lds allows")]
    findings = tuple(place_problem(kernel, problem) for problem in _grouped(kernel, problems))
    reasons = tuple(each.message for each in findings if each.code == "not-analysed")
    checked = bool(sites) or not analysis.layout.unknown
    verdict = KernelVerdict(*identity, verdict_of(findings, reasons), (), reasons, checked)
    assumed = tuple(analysis.remember("assumptions", lambda: assumptions(analysis)))
    return Report(findings, coverage, assumed, (verdict,))


def _grouped(kernel: Kernel, problems: list[Problem]) -> list[Problem]:
    """An unrolled kernel repeats one cause hundreds of times, so the first stands for the rest."""
    groups: dict[object, list[Problem]] = {}
    for problem in problems:
        alike = (
            problem.likeness is not None
            and kernel.tree.line(problem.place) not in kernel.comments.ignored
        )
        groups.setdefault(
            (problem.code, problem.severity, problem.likeness) if alike else problem, []
        ).append(problem)
    kept = []
    for first, *rest in groups.values():
        if len(rest) < _MOST_ALIKE:
            kept += [first, *rest]
        else:
            others = tuple((each.place, "likewise here") for each in rest[:_MOST_RELATED])
            message = f"{first.message}; {len(rest)} more ops are like it"
            kept.append(replace(first, message=message, related=first.related + others))
    return kept


def place_problem(kernel: Kernel, problem: Problem) -> Finding:
    line, column, end = _position(kernel.tree, problem.place)
    return Finding(
        problem.code,
        problem.severity or CODES[problem.code][0],
        kernel.name,
        kernel.file,
        line,
        column,
        problem.message,
        tuple(Related(*_position(kernel.tree, place)[:2], note) for place, note in problem.related),
        end,
        problem.witness,
    )


def _position(tree: Tree, place: Place) -> tuple[int, int, int]:
    """The line, and the columns of the part of it that the place covers."""
    line, column = tree.position(tree.offset(place))
    text = place.piece.text[place.start : place.end].partition("\n")[0].rstrip()
    return line, column, column + len(text)
