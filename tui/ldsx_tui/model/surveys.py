"""A document's findings, gathered a few kernels at a time."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from ldsx.base.errors import LdsxError
from ldsx.base.findings import Coverage, Finding, Report, combine
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel

SEVERITIES = ("error", "warning", "note")

_SLICE_SECONDS = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class Survey:
    document: Document | None = None
    checked: frozenset[Kernel] = frozenset()
    findings: tuple[Finding, ...] = ()
    """The worst first, and then by line."""
    marks: Mapping[int, str] = field(default_factory=dict)
    by_kernel: Mapping[str | None, list[Finding]] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    left: int | None = None
    """How many kernels are still to check; None before the first look."""


def extended(
    survey: Survey, first: Kernel | None, more: Iterable[Finding], give_way: Callable[[], None]
) -> Survey:
    """Check `first`, or if that is done, as many others as fit in a moment."""
    document = survey.document
    assert document
    waiting = [kernel for kernel in document.kernels if kernel not in survey.checked]
    found, done = [*more, *document.check([]).findings], []
    deadline = time.monotonic() + _SLICE_SECONDS
    for kernel in [first] if first and first in waiting else waiting:
        found += _findings_in(document, kernel)
        done.append(kernel)
        if kernel is not first:
            give_way()
        if time.monotonic() > deadline:
            break
    report = combine([Report((*survey.findings, *found), Coverage())])
    findings = sorted(
        document.judge(report.findings).report(()).findings,
        key=lambda f: SEVERITIES.index(f.severity),
    )
    by_kernel: dict[str | None, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_kernel[finding.kernel].append(finding)
    return Survey(
        document,
        survey.checked.union(done),
        tuple(findings),
        {finding.line: finding.severity for finding in reversed(findings)},
        dict(by_kernel),
        Counter(finding.severity for finding in findings),
        len(waiting) - len(done),
    )


def _findings_in(document: Document, kernel: Kernel) -> Iterable[Finding]:
    """A kernel that cannot be analysed, such as one for an unknown chip, costs only itself."""
    try:
        return document.check([kernel]).findings
    except LdsxError as error:
        line = document.tree.line(kernel.op)
        return [Finding("not-analysed", "note", kernel.name, document.name, line, 1, str(error))]
