"""Running every check on a kernel, and placing what they find in the file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ldsx.base.findings import (
    CODES,
    Coverage,
    Finding,
    KernelVerdict,
    Related,
    Report,
    Witness,
    verdict_of,
)
from ldsx.base.options import Options
from ldsx.checks.assumed import demote_assumed
from ldsx.checks.cells import Cells
from ldsx.checks.other_runs import Values, possible_values, sure_values
from ldsx.checks.problems import Place, Problem
from ldsx.checks.rules.aliased import check_aliased
from ldsx.checks.rules.alignment import check_alignment
from ldsx.checks.rules.barriers import check_barriers
from ldsx.checks.rules.bounds import check_bounds
from ldsx.checks.rules.capacity import check_capacity, check_limit
from ldsx.checks.rules.conflicts import check_conflicts
from ldsx.checks.rules.coverage import Undecided, assumptions, check_coverage
from ldsx.checks.rules.dynamic_size import check_dynamic_size
from ldsx.checks.rules.hazards import check_hazards, spin_wait
from ldsx.checks.rules.miscompile import check_miscompile
from ldsx.checks.rules.transfers import check_transfers
from ldsx.checks.rules.uninitialized import check_uninitialized
from ldsx.checks.rules.unused import check_unused
from ldsx.checks.wording import message_of
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.tree import Tree
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Sample

_MOST_ALIKE = 4
_MOST_RELATED = 20


def problems_of(analysis: Analysis) -> list[Problem]:
    return analysis.remember("problems", lambda: _find_all(analysis))


def _find_all(analysis: Analysis) -> list[Problem]:
    faults = demote_assumed(analysis, _find_faults(analysis), _find_faults)
    faults += _in_other_runs(analysis, faults)
    rules = check_conflicts, check_miscompile, check_unused, check_coverage
    return [*faults, *(problem for rule in rules for problem in rule(analysis))]


def _in_other_runs(analysis: Analysis, known: list[Problem]) -> list[Problem]:
    """Faults that the samples hid. One in a run that may never happen is a warning."""
    if not analysis.sites and not analysis.ordering.barriers:
        return []
    found: dict[tuple[str, Place], Problem] = {}
    for values in sure_values(analysis):
        for problem in _faults_with(analysis, values):
            if CODES[problem.code][0] == "error" and not problem.code.startswith("dynamic"):
                found.setdefault((problem.code, problem.place), problem)
    for values in possible_values(analysis):
        for problem in _faults_with(analysis, values):
            if problem.code in ("race", "divergent-barrier"):
                found.setdefault(
                    (problem.code, problem.place), replace(problem, severity="warning")
                )
    seen = {(problem.code, problem.place) for problem in known}
    return [problem for key, problem in found.items() if key not in seen]


def _faults_with(analysis: Analysis, values: Values) -> list[Problem]:
    other, pinned = analysis.under(Options(values=values)), [Sample(*each) for each in values]
    faults = demote_assumed(other, _find_faults(other), _find_faults)
    return [replace(fault, values=(*pinned, *fault.values)) for fault in faults]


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
    found += check_aliased(analysis, cells)
    causes = ("race", "missing-wait", "out-of-bounds", "nonuniform-lds-base")
    if spin_wait(analysis):  # which write comes before which read is then unknown
        return found
    faulty = {problem.buffer for problem in found if problem.code in causes and problem.is_error}
    return [*found, *check_uninitialized(analysis, cells, faulty)]


def check_kernel(
    analysis: Analysis, max_lds: int | None = None, labels: Mapping[Buffer, str] | None = None
) -> Report:
    """`labels` gives buffers other names in the messages."""
    kernel, sites = analysis.kernel, analysis.sites.values()
    identity = kernel.name, kernel.file, kernel.tree.line(kernel.op)
    if kernel.is_broken:  # what is missing from its text could be the very barrier or store
        cause = f"@{kernel.name} is not checked until its syntax is mended"
        verdict = KernelVerdict(*identity, "incomplete", (), (cause,), checked=False)
        return Report((), Coverage(len(sites), 0), (cause,), (verdict,))
    unknown_ops = (
        sum(each.writes for each in analysis.opaque) if sites or analysis.layout.offsets else 0
    )
    coverage = Coverage(len(sites) + unknown_ops, sum(site.gap is None for site in sites))
    problems = problems_of(analysis)
    if max_lds is not None and not any(p.code == "lds-overflow" and p.is_error for p in problems):
        problems = [*problems, *check_limit(analysis, max_lds)]
    if labels:
        problems = [replace(each, fact=each.fact.relabelled(labels)) for each in problems]
    findings = tuple(
        _finding(kernel, *group) for group in _groups(kernel, _without_repeats(problems))
    )
    gaps = _groups(kernel, [problem for problem in problems if problem.fact.is_gap], most_alike=1)
    reasons = tuple(dict.fromkeys(_reason(kernel, *group) for group in gaps))
    requires = tuple(dict.fromkeys(filter(None, (each.fact.requirement() for each in problems))))
    checked = bool(sites) or not (analysis.layout.unknown or kernel.abstract)
    verdict = KernelVerdict(*identity, verdict_of(findings, reasons), requires, reasons, checked)
    assumed = analysis.remember("assumptions", lambda: assumptions(analysis))
    return Report(findings, coverage, tuple(each.words() for each in assumed), (verdict,))


def _without_repeats(problems: list[Problem]) -> list[Problem]:
    """That an access is undecided goes without saying where another note on it says more."""
    notes = (each for each in problems if each.code == "not-analysed")
    explained = {each.place for each in notes if not isinstance(each.fact, Undecided)}
    return [p for p in problems if not (isinstance(p.fact, Undecided) and p.place in explained)]


def _groups(
    kernel: Kernel, problems: list[Problem], most_alike: int = _MOST_ALIKE
) -> Iterator[list[Problem]]:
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
    for group in groups.values():
        yield from [group] if len(group) > most_alike else ([each] for each in group)


def _reason(kernel: Kernel, problem: Problem, *alike: Problem) -> str:
    place = f"line {kernel.tree.line(problem.place)}: " * (problem.place is not kernel.op)
    return place + message_of(problem, len(alike))


def _finding(kernel: Kernel, problem: Problem, *alike: Problem) -> Finding:
    line, column, end = _position(kernel.tree, problem.place)
    notes = (*problem.related, *((each.place, "likewise here") for each in alike[:_MOST_RELATED]))
    related = tuple(
        Related(*_position(kernel.tree, place)[:2], note, kernel.file, kernel.origin_of(place))
        for place, note in notes
    )
    return Finding(
        problem.code,
        problem.severity or CODES[problem.code][0],
        kernel.name,
        kernel.file,
        line,
        column,
        message_of(problem, len(alike)),
        related,
        end,
        _witness(problem),
        kernel.origin_of(problem.place),
    )


def _witness(problem: Problem) -> Witness | None:
    if not problem.values:
        return problem.witness
    values = {each.name: each.value for each in problem.values}
    return replace(problem.witness or Witness(), values=values)


def _position(tree: Tree, place: Place) -> tuple[int, int, int]:
    """The line, and the columns of the part of it that the place covers."""
    line, column = tree.position(tree.offset(place))
    text = place.piece.text[place.start : place.end].partition("\n")[0].rstrip()
    return line, column, column + len(text)
