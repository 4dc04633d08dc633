"""`unused-buffer`: LDS that does no work."""

from __future__ import annotations

from collections.abc import Iterator

from ldsx.checks.problems import Problem
from ldsx.kernels.layout import usage_of
from ldsx.kernels.usage import Usage
from ldsx.trace.analysis import Analysis


def check_unused(analysis: Analysis) -> Iterator[Problem]:
    for buffer in analysis.kernel.buffers:
        if buffer.kind != "static":
            continue
        usage, dropped = usage_of(analysis.kernel, buffer), buffer in analysis.layout.dropped
        if usage == Usage.NONE or (usage == Usage.WRITTEN and dropped):
            how = "never used" if usage == Usage.NONE else "written but never read"
            fate = ", so the compiler drops it" if dropped else ""
            yield Problem(
                "unused-buffer", buffer.place, f"{buffer.label} is {how}{fate}", buffer=buffer
            )
