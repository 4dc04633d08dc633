"""Checking kernels a few at a time, for a front end that must answer meanwhile."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ldsx.base.cancel import Cancelled, token_in_force
from ldsx.base.findings import Coverage, Finding, Report, combine, verdict_of
from ldsx.base.verdicts import Judge, KernelCheck
from ldsx.document import Document
from ldsx.kernels.bodies import Body
from ldsx.kernels.footing import Footing, Footings
from ldsx.kernels.kernel import Kernel
from ldsx.session.stages import NOTES, QUICK, THOROUGH
from ldsx.steps.logs.pass_log import PassLog
from ldsx.steps.model import Step

_LONGEST_WITH_NOTES = 400_000
"""Characters. A proof for each barrier of a longer kernel takes minutes, and nobody has asked."""

KeptChecks = dict[Body, tuple[Footing, KernelCheck, int]]
"""Each with its stage."""


class Survey:
    """It stops when the token in force is cancelled. Its thorough results are `Session.check`'s."""

    def __init__(
        self,
        selected: Iterable[tuple[Document, list[Kernel]]],
        in_dumps: bool,
        kept: KeptChecks | None = None,
    ) -> None:
        """With `in_dumps`, each document is judged by itself: it is a build, or a dump of a log.

        `kept` is shared by the snapshots of one text, so that an edit costs only what it touches.
        """
        self._in_dumps = in_dumps
        parts = [(document, kernels) for document, kernels in selected if kernels]
        self._documents = {kernel: document for document, kernels in parts for kernel in kernels}
        self._firsts = {kernels[0] for _, kernels in parts}
        self._checks: dict[Kernel, KernelCheck] = {}
        self._stages: dict[Kernel, int] = {}
        self._order: tuple[int, list[Kernel]] | None = None
        self._judged: (
            tuple[tuple[Finding, ...], Judge, dict[Kernel, tuple[KernelCheck, Report]]] | None
        ) = None
        self.kernels = list(self._documents)
        self._kept, self._footings = kept, Footings()
        if kept is not None:
            self._borrow(kept)
        self._borrowed = set(self._checks)

    def _borrow(self, kept: KeptChecks) -> None:
        for kernel in self.kernels:
            if (earlier := kept.get(kernel.body)) and earlier[0] == self._footings.of(kernel):
                _, self._checks[kernel], self._stages[kernel] = earlier
        for body in set(kept) - {kernel.body for kernel in self._checks}:
            kept.pop(body, None)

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
            if kernel in self._borrowed:
                return sys.maxsize  # it costs nothing, so its turn does not matter
            first, last = kernel.tree.line_span(kernel.op)
            return max(first - line, line - last, 0)

        if not self._order or self._order[0] != line:
            self._order = line, sorted(self.kernels, key=distance)
        return self._order[1]

    def waiting(self, stage: int) -> list[Kernel]:
        return [kernel for kernel in self.kernels if not self.has_checked(kernel, stage)]

    def has_checked(self, kernel: Kernel, stage: int = QUICK) -> bool:
        return self._stages.get(kernel, -1) >= stage

    def advance(
        self, kernels: Iterable[Kernel], seconds: float, stage: int
    ) -> Iterator[KernelCheck]:
        """Check the first of these, and as many more as fit in the time."""
        deadline = time.monotonic() + seconds
        for kernel in kernels:
            token_in_force().check()
            yield self.check(kernel, stage)
            if time.monotonic() > deadline:
                return

    def check(self, kernel: Kernel, stage: int = QUICK) -> KernelCheck:
        """That of this stage, or of a later one if it is known."""
        if stage == NOTES:
            start, end = kernel.tree.extent(kernel.op)
            is_proved = self.check(kernel, THOROUGH).verdict.verdict == "proved"
            if not is_proved or end - start > _LONGEST_WITH_NOTES:
                self._stages[kernel] = NOTES
        if not self.has_checked(kernel, stage):
            document = self._documents[kernel]
            try:
                check = document.check_alone(
                    kernel, None, stage != QUICK, redundant_barriers=stage == NOTES
                )
                if stage == QUICK and check.verdict.checked:  # a proof may yet decide these
                    sure = (each for each in check.findings if each.code != "not-analysed")
                    check = replace(check, findings=tuple(sure))
                if self._in_dumps:
                    check = _judged_in_dump(document, check, kernel in self._firsts)
            except Cancelled:
                raise
            except Exception as error:  # a bug must not cost the other kernels their findings
                logging.getLogger("ldsx").error("checking @%s failed", kernel.name, exc_info=error)
                check = self._after_failure(kernel, f"ldsx failed, please report it: {error!r}")
            if not self.has_checked(kernel, stage):  # another thread may have got further
                self._checks[kernel], self._stages[kernel] = check, stage
                if self._kept is not None and (footing := self._footings.of(kernel)):
                    self._kept[kernel.body] = footing, check, stage
        return self._checks[kernel]

    def _after_failure(self, kernel: Kernel, why: str) -> KernelCheck:
        """An earlier stage's findings stand."""
        if not (known := self._checks.get(kernel)):
            return self._documents[kernel].not_analysed(kernel, why)
        reasons = (*known.verdict.reasons, why)
        word = verdict_of(known.findings, reasons)
        return replace(known, verdict=replace(known.verdict, verdict=word, reasons=reasons))

    def kernel_report(self, kernel: Kernel, judge: Judge) -> Report:
        """Its findings so far, with the errors in its text."""
        check = self.check(kernel)
        return combine([Report(judge.findings_in(check), Coverage()), judge.kernel_report(check)])

    def reports(
        self, document: Document, verified: Iterable[Finding]
    ) -> tuple[tuple[Finding, ...], dict[Kernel, Report]]:
        """For one document: the findings of its text, and the report of each kernel checked yet."""
        found = tuple(verified)
        if not self._judged or self._judged[0] != found:
            self._judged = found, document.judge(found), {}
        _, judge, reports = self._judged
        for kernel, check in list(self._checks.items()):
            if kernel not in reports or reports[kernel][0] is not check:
                reports[kernel] = check, judge.kernel_report(check)
        return judge.findings, {each: reports[each][1] for each in self.kernels if each in reports}


def _judged_in_dump(document: Document, check: KernelCheck, is_first: bool) -> KernelCheck:
    """No other text's errors can touch it. A dump's first kernel carries that dump's own."""
    judge = document.judge()
    report = judge.report([check]) if is_first else judge.kernel_report(check)
    verdict = report.kernels[0]
    return replace(check, findings=report.findings, verdict=verdict, hosts=(), own=(), chunk=-1)
