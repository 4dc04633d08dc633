"""A document's findings and verdicts so far, arranged for showing."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING

from ldsx import Document, Finding, Kernel, KernelVerdict, Report
from ldsx.session import QUICK, STAGES, THOROUGH

if TYPE_CHECKING:
    from ldsx.session import Overview, Survey

_line = attrgetter("line")
_SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True, slots=True, eq=False)
class FindingIndex:
    document: Document | None = None
    findings: tuple[Finding, ...] = ()
    """The worst first, and then by line."""
    of_text: tuple[Finding, ...] = ()
    """The reader's and the verifier's, by line."""
    of_kernels: Mapping[Kernel, Report] = field(default_factory=dict)
    marks: Mapping[int, str] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    verified: Sequence[Finding] | None = None
    """What the verifier found; None while it is at work."""
    left: int | None = None
    """How many kernels are still to check; None before the first look."""
    stage: int | None = QUICK
    """The first that some kernel has yet to go through; None when all are over."""
    final: Collection[Kernel] = ()
    """The kernels whose verdicts will not change."""

    @property
    def is_done(self) -> bool:
        return self.left == 0 and self.verified is not None

    def verdict(self, kernel: Kernel | None) -> KernelVerdict | None:
        """None until the kernel has been both checked and verified."""
        report = self.of_kernels.get(kernel) if kernel and self.verified is not None else None
        return report.kernels[0] if report else None

    def own(self, kernel: Kernel) -> list[Finding]:
        """Those of its checks, and the errors in its text. The worst come first."""
        report, inside = self.of_kernels.get(kernel), self.of_text
        if self.of_text:
            first, last = kernel.tree.line_span(kernel.op)
            start, end = (bisect_left(self.of_text, n, key=_line) for n in (first, last + 1))
            inside = self.of_text[start:end]
        return sorted([*inside, *(report.findings if report else ())], key=_rank)


def indexed(
    document: Document,
    survey: Survey,
    verified: Sequence[Finding] | None,
    overview: Overview | None,
) -> FindingIndex:
    """With an `overview`, all builds have their verdicts, but only `document`'s findings count."""
    of_text: tuple[Finding, ...] = ()
    if overview:
        checked = [each for each in overview.kernels if survey.has_checked(each.kernel)]
        of_kernels = {each.kernel: overview.report(each) for each in checked}
        listed = [of_kernels[each.kernel] for each in checked if each.document is document]
    else:
        of_text, of_kernels = survey.reports(document, verified or ())
        listed = list(of_kernels.values())
    own = (each for report in listed for each in report.findings)
    findings = tuple(sorted([*of_text, *own], key=_rank))
    return FindingIndex(
        document,
        findings,
        of_text,
        of_kernels,
        {finding.line: finding.severity for finding in reversed(findings)},
        Counter(finding.severity for finding in findings),
        verified,
        len(survey.kernels) - len(of_kernels),
        next((stage for stage in STAGES if survey.waiting(stage)), None),
        {kernel for kernel in of_kernels if survey.has_checked(kernel, THOROUGH)},
    )


def _rank(finding: Finding) -> tuple[int, int, int]:
    return _SEVERITIES.index(finding.severity), finding.line, finding.column
