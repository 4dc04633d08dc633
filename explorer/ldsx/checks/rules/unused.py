"""`unused-buffer`: LDS that does no work."""

from __future__ import annotations

from collections.abc import Iterator

from ldsx.checks.problems import Fact, Problem
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.layout import usage_of
from ldsx.kernels.usage import Usage
from ldsx.trace.analysis import Analysis


class Unused(Fact):
    code = "unused-buffer"
    buffer: Buffer
    usage: Usage
    dropped: bool

    def words(self) -> str:
        how = "never used" if self.usage == Usage.NONE else "written but never read"
        return f"{self.buffer.label} is {how}" + ", so the compiler drops it" * self.dropped


def check_unused(analysis: Analysis) -> Iterator[Problem]:
    for buffer in analysis.kernel.buffers:
        if buffer.kind != "static":
            continue
        usage, dropped = usage_of(analysis.kernel, buffer), buffer in analysis.layout.dropped
        if usage == Usage.NONE or (usage == Usage.WRITTEN and dropped):
            yield Problem(Unused(buffer, usage, dropped), buffer.place, buffer=buffer)
