"""Compiling an edited source, and asking what became of its kernels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ldsx.base.edits import Edit, apply_edits
from ldsx.base.findings import Finding, Report
from ldsx.base.progress import report_progress
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.producers.hip.sources import SourceBuild
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis


@dataclass(frozen=True)
class Version:
    """One text of the source, compiled."""

    build: SourceBuild
    document: Document
    is_thorough: bool
    """Every value is tried. A padding pairs the same accesses as before, so it needs no proof."""

    @cached_property
    def report(self) -> Report:
        document = self.document
        checks = (
            document.check_alone(each, every_value=self.is_thorough) for each in document.kernels
        )
        return document.judge().report(checks)

    def analyses(self) -> Iterator[Analysis]:
        checked = {each.name for each in self.report.kernels if each.checked}
        return (self.document.analysis(k) for k in self.document.kernels if k.name in checked)

    def offsets(self, kernel: Kernel, op: Op) -> list[int]:
        """Where an op stands in the source: its own place, then each call that led to it."""
        origin = kernel.origin_of(op)
        frames = filter(self.build.has, (origin, *origin.callers) if origin else ())
        return [self.build.cpp.offset(each.line, each.column) for each in frames]

    def faults(self) -> Counter[tuple[str | None, str]]:
        return Counter((each.kernel, each.code) for each in self.report.findings if each.is_fault)

    def undecided(self) -> set[str]:
        return {each.name for each in self.report.kernels if each.gaps}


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
        if new := after.faults() - self.now.faults():
            return f"the kernel would then have a new finding, {next(iter(new))[1]}"
        if after.undecided() - self.now.undecided():
            return "ldsx could then follow less of the kernel"
        return after
