"""A wait op's counts, under the names that its chip gives the counters."""

from __future__ import annotations

from collections.abc import Iterator

from ldsx.base.records import record
from ldsx.hardware.counters import WaitCounts, wait_counts
from ldsx.ir import payloads
from ldsx.ir.instr import Instr
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Wait


@record()
class WaitCounter:
    name: str
    counts: str
    allowed: int | None
    """How many may stay in flight; None if the op does not wait on this counter."""


def counters(analysis: Analysis, instr: Instr) -> list[WaitCounter]:
    """Empty if the counts are an operand that the trace never reached."""
    target, said = analysis.kernel.target, instr.payload_if(payloads.Wait)
    literal = {name: count for name, count in said.counts if isinstance(count, int)} if said else {}
    if said and len(literal) == len(said.counts):
        counts = wait_counts(literal, target)
    else:
        waits = (e for e in analysis.trace.events if isinstance(e, Wait) and e.instr is instr)
        if not (wait := next(waits, None)):
            return []
        counts = WaitCounts(wait.memory, wait.lds, wait.copies, wait.groups)
    split = target.generation >= 12
    stores = " and stores" * (target.generation < 10)
    usual = [
        WaitCounter(
            "loadcnt" if split else "vmcnt", f"global loads{stores}, direct loads", counts.memory
        ),
        WaitCounter("dscnt", "LDS accesses", counts.lds)
        if split
        else WaitCounter("lgkmcnt", "LDS accesses, scalar loads", counts.lds),
    ]
    rare = [
        WaitCounter("asynccnt", "asynchronous copies", counts.copies),
        WaitCounter("asyncmark", "marked groups of asynchronous loads", counts.groups),
    ]
    return usual + [each for each in rare if each.allowed is not None]


def wait_effects(analysis: Analysis, instr: Instr) -> Iterator[str]:
    """For a wait in machine code, a paragraph of Markdown on each counter that it waits on."""
    if instr.op.language == "amdgcn":
        from ldsx.checks.wait_counts import counter_waits

        for each in counter_waits(analysis, instr.op):
            yield f"`{each.spelled}`: {' '.join(each.sentences())}"
