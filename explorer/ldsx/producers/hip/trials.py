"""Compiling an edited source, and asking what became of its kernels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ldsx.base.edits import Edit, apply_edits
from ldsx.base.findings import Finding, Report
from ldsx.base.progress import report_progress
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.producers.hip.sources import SourceBuild
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis

_NUMBERED = re.compile(r"[!#]\d+")


@dataclass(frozen=True)
class Version:
    """One text of the source, compiled."""

    build: SourceBuild
    document: Document
    is_thorough: bool
    """Every value is tried. A padding pairs the same accesses as before, so it needs no proof."""

    _reports: dict[str, Report] = field(default_factory=dict)

    def report(self, kernel: str) -> Report:
        if kernel not in self._reports:
            own = self.document.named(kernel)
            checks = (self.document.check_alone(each, every_value=self.is_thorough) for each in own)
            self._reports[kernel] = self.document.judge().report(checks)
        return self._reports[kernel]

    def analyses(self) -> Iterator[Analysis]:
        return (self.document.analysis(k) for k in self.document.kernels if not k.is_broken)

    @cached_property
    def code(self) -> dict[str, str]:
        """Each kernel's functions and buffers, without the numbers that any edit shifts."""
        tree = self.document.tree

        def text_of(kernel: Kernel) -> str:
            ops = (*(each.op for each in kernel.bodies), *(each.op for each in kernel.buffers))
            return "".join(tree.text[slice(*tree.extent(op))] for op in ops)

        return {each.name: _NUMBERED.sub("", text_of(each)) for each in self.document.kernels}

    def offsets(self, kernel: Kernel, op: Op) -> list[int]:
        """Where an op stands in the source: its own place, then each call that led to it."""
        origin = kernel.origin_of(op)
        frames = filter(self.build.has, (origin, *origin.callers) if origin else ())
        return [self.build.cpp.offset(each.line, each.column) for each in frames]

    def faults(self, kernel: str) -> Counter[str]:
        return Counter(each.code for each in self.report(kernel).findings if each.is_fault)

    def has_gaps(self, kernel: str) -> bool:
        return any(each.gaps for each in self.report(kernel).kernels)


@dataclass(frozen=True)
class Subject:
    """A finding in the LLVM IR of a source."""

    now: Version
    finding: Finding
    compile: Callable[[str], Version | None]

    @property
    def analysis(self) -> Analysis:
        return self.now.document.analysis(self.finding.kernel)

    def op_at(self, line: int, column: int) -> Op:
        tree = self.now.document.tree
        return tree.ops_at(tree.line_start(line) + column - 1)[-1]

    def tried(self, title: str, edits: Sequence[Edit]) -> Version | str:
        """The edited source, or what is worse in it."""
        report_progress(f"compiling to confirm: {title}")
        after = self.compile(apply_edits(self.now.build.cpp.text, edits))
        if after is None:
            return "the edited source does not compile"
        for kernel in (
            name for name, code in after.code.items() if code != self.now.code.get(name)
        ):
            if new := after.faults(kernel) - self.now.faults(kernel):
                return f"the kernel would then have a new finding, {next(iter(new))}"
            if after.has_gaps(kernel) and not self.now.has_gaps(kernel):
                return "ldsx could then follow less of the kernel"
        return after
