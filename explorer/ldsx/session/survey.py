"""Checking kernels a few at a time, for a front end that must answer meanwhile."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ldsx.base.cancel import Cancelled, token_in_force
from ldsx.base.findings import Finding, Report
from ldsx.base.verdicts import Judge, KernelCheck
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.steps.logs.pass_log import PassLog
from ldsx.steps.model import Step


class Survey:
    """Its results are those of `Session.check`. It stops when the token in force is cancelled."""

    def __init__(self, selected: Iterable[tuple[Document, list[Kernel]]], in_dumps: bool) -> None:
        """With `in_dumps`, each document is judged by itself: it is a build, or a dump of a log."""
        self._in_dumps = in_dumps
        parts = [(document, kernels) for document, kernels in selected if kernels]
        self._documents = {kernel: document for document, kernels in parts for kernel in kernels}
        self._firsts = {kernels[0] for _, kernels in parts}
        self._checks: dict[Kernel, KernelCheck] = {}
        self._order: tuple[int, list[Kernel]] | None = None
        self._judged: tuple[tuple[Finding, ...], Judge, dict[Kernel, Report]] | None = None
        self.kernels = list(self._documents)

    @classmethod
    def of_step(cls, step: Step) -> Survey:
        """Of a log's step, only the kernels that it holds whole."""
        document, steps = step.document, step.steps
        kernels = document.kernels if document else []
        if isinstance(steps, PassLog):
            kernels = [each for each in kernels if steps.follows(step, each)]
        return cls([(document, kernels)] if document else [], in_dumps=False)

    def nearest_first(self, line: int) -> list[Kernel]:
        def distance(kernel: Kernel) -> int:
            first, last = kernel.tree.line_span(kernel.op)
            return max(first - line, line - last, 0)

        if not self._order or self._order[0] != line:
            self._order = line, sorted(self.kernels, key=distance)
        return self._order[1]

    @property
    def waiting(self) -> list[Kernel]:
        return [kernel for kernel in self.kernels if kernel not in self._checks]

    def has_checked(self, kernel: Kernel) -> bool:
        return kernel in self._checks

    def advance(self, kernels: Iterable[Kernel], seconds: float) -> Iterator[KernelCheck]:
        """Check the first of these, and as many more as fit in the time."""
        deadline = time.monotonic() + seconds
        for kernel in kernels:
            token_in_force().check()
            yield self.check(kernel)
            if time.monotonic() > deadline:
                return

    def check(self, kernel: Kernel) -> KernelCheck:
        if kernel not in self._checks:
            document = self._documents[kernel]
            check = _check_guarded(document, kernel)
            if self._in_dumps:
                check = _judged_in_dump(document, check, kernel in self._firsts)
            self._checks[kernel] = check
        return self._checks[kernel]

    def reports(
        self, document: Document, verified: Iterable[Finding]
    ) -> tuple[tuple[Finding, ...], dict[Kernel, Report]]:
        """For one document: the findings of its text, and the report of each kernel checked yet."""
        found = tuple(verified)
        if not self._judged or self._judged[0] != found:
            self._judged = found, document.judge(found), {}
        _, judge, reports = self._judged
        for kernel in self._checks.keys() - reports.keys():
            reports[kernel] = judge.kernel_report(self._checks[kernel])
        return judge.findings, {each: reports[each] for each in self.kernels if each in reports}


def _check_guarded(document: Document, kernel: Kernel) -> KernelCheck:
    """A bug that one kernel meets must not cost the others their findings."""
    try:
        return document.check_alone(kernel)
    except Cancelled:
        raise
    except Exception as error:
        logging.getLogger("ldsx").error("checking @%s failed", kernel.name, exc_info=error)
        return document.not_analysed(kernel, f"ldsx failed, please report it: {error!r}")


def _judged_in_dump(document: Document, check: KernelCheck, is_first: bool) -> KernelCheck:
    """No other text's errors can touch it. A dump's first kernel carries that dump's own."""
    judge = document.judge()
    report = judge.report([check]) if is_first else judge.kernel_report(check)
    verdict = report.kernels[0]
    return replace(check, findings=report.findings, verdict=verdict, hosts=(), own=(), chunk=-1)
