"""`not-analysed`, and the assumptions that a clean report rests on."""

from __future__ import annotations

from collections.abc import Iterator

from ldsx.checks.problems import Problem
from ldsx.checks.wording import buffer_phrase
from ldsx.trace.analysis import Analysis
from ldsx.trace.run import WORK_CAP


def check_coverage(analysis: Analysis) -> Iterator[Problem]:
    if analysis.layout.unknown:
        yield Problem("not-analysed", analysis.kernel.op, analysis.layout.unknown)
        if not analysis.sites:
            return
    if analysis.capped and analysis.sites:
        message = (
            f"the run stopped at ldsx's cap of {WORK_CAP:,} ops, so only the iterations before "
            "that are checked"
        )
        yield Problem("not-analysed", analysis.kernel.op, message)
    for op, site in analysis.sites.items():
        if site.undecided:
            message = f"this {site.kind} is not checked: {site.undecided}"
            yield Problem("not-analysed", op, message, likeness=site.undecided)
    for opaque in analysis.opaque if analysis.sites or analysis.layout.offsets else ():
        what = f"@{opaque.op.symbol}" if opaque.op.name.endswith("call") else f"'{opaque.op.name}'"
        names = " and ".join(sorted(map(buffer_phrase, opaque.buffers)))
        effect = f"written or synchronised {names}" if opaque.writes else "synchronised the waves"
        message = f"ldsx does not know what {what} does, so takes it that it may have {effect}"
        yield Problem("not-analysed", opaque.op, message, likeness=what)


def assumptions(analysis: Analysis) -> list[str]:
    kernel, found = analysis.kernel, []
    if kernel.target_assumed:
        found.append(f"the target is {kernel.target.name} where a kernel names none (--target)")
    if kernel.block_assumed and analysis.sites:
        block = "x".join(map(str, kernel.block))
        found.append(f"the block is {block} where a kernel gives none (--block)")
    steering = analysis.trace.steering if analysis.sites else 0
    for flight in analysis.ordering.flights if analysis.samples else ():
        steering |= flight.access.steered
    if samples := analysis.trace.samples_in(steering):
        values = ", ".join(f"%{sample.name} = {sample.value}" for sample in samples)
        found.append(f"@{kernel.name} takes the path that it takes with {values} (--set)")
    if any(barrier.control.doubt for _, barrier in analysis.ordering.barriers):
        found.append(f"@{kernel.name}: all threads take each barrier whose condition is unknown")
    return found
