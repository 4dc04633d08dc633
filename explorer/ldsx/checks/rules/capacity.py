"""`lds-overflow` and `occupancy`: the kernel's total against the chip's."""

from __future__ import annotations

from collections.abc import Iterator

from ldsx.checks.problems import Place, Problem
from ldsx.checks.rules.dynamic_size import dynamic_need
from ldsx.hardware.targets import occupancy
from ldsx.maps import total_bytes
from ldsx.trace.analysis import Analysis

_FEW_BYTES = 1 / 20
"""The share of its LDS that a kernel can plausibly give up."""


def check_capacity(analysis: Analysis) -> Iterator[Problem]:
    kernel, target = analysis.kernel, analysis.kernel.target
    overflows = list(check_limit(analysis, target.limit, f"that {target.name} has"))
    static = analysis.layout.static_bytes or 0
    if not overflows and target.static_limit and static > target.static_limit:
        message = (
            f"{static} static bytes are over the {target.static_limit} that {target.name} allows; "
            "more than that must be dynamic"
        )
        overflows.append(Problem("lds-overflow", kernel.op, message))
    yield from overflows
    if not overflows and (total := total_bytes(analysis)):
        now = occupancy(target, total, kernel.threads)
        if now.bytes_to_next and now.bytes_to_next <= total * _FEW_BYTES:
            then = occupancy(target, total - now.bytes_to_next, kernel.threads)
            message = (
                f"{now.bytes_to_next} bytes less than these {total} would fit "
                f"{then.workgroups_per_cu} workgroups on a {target.unit}, "
                f"not {now.workgroups_per_cu}"
            )
            yield Problem("occupancy", kernel.op, message)


def check_limit(analysis: Analysis, limit: int, whose: str) -> Iterator[Problem]:
    kernel, static = analysis.kernel, analysis.layout.static_bytes
    if static is None:
        return
    sizes: list[tuple[Place, int]] = [
        (launch.op, launch.dynamic_bytes)
        for launch in kernel.launches
        if launch.dynamic_bytes and kernel.options.dynamic is None and static <= limit
    ]
    if not sizes:
        given = kernel.dynamic_bytes
        sizes = [(kernel.op, dynamic_need(analysis).size if given is None else given)]
    for place, dynamic in sizes:
        if (total := static + dynamic) > limit:
            if static and dynamic:
                amount = f"{static} static and {dynamic} dynamic bytes make {total}, which is"
            else:
                amount = f"{total} {'static' if static else 'dynamic'} bytes are"
            largest = sorted(analysis.layout.offsets, key=lambda buffer: -(buffer.size or 0))[:3]
            related = tuple((b.place, f"{b.label} takes {b.size} bytes") for b in largest if b.size)
            message = f"{amount} {total - limit} over the {limit} {whose}"
            yield Problem("lds-overflow", place, message, related)
