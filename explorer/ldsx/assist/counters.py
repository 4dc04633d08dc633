"""A wait op's counts, under the names that its chip gives the counters."""

from __future__ import annotations

from dataclasses import dataclass

from ldsx.hardware.counters import WaitCounts, wait_counts
from ldsx.ir.memory_ops import meaning_of
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Wait


@dataclass(frozen=True, slots=True)
class WaitCounter:
    name: str
    counts: str
    allowed: int | None
    """How many may stay in flight; None if the op does not wait on this counter."""


def is_wait(op: Op) -> bool:
    meaning = meaning_of(op)
    return (
        meaning.startswith(("rocdl.", "amdgpu.")) and "wait" in meaning and "barrier" not in meaning
    )


def counters(analysis: Analysis, op: Op) -> list[WaitCounter]:
    """Empty if the counts are an operand that the trace never reached."""
    target = analysis.kernel.target
    if op.operands:
        waits = (e for e in analysis.trace.events if isinstance(e, Wait) and e.op is op)
        if not (wait := next(waits, None)):
            return []
        counts = WaitCounts(wait.memory, wait.lds, wait.copies, wait.groups)
    else:
        counts = wait_counts(op, target)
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
