"""`illegal-transfer-size` and `nonuniform-lds-base`: direct loads that the hardware cannot do."""

from __future__ import annotations

from collections.abc import Iterator

from ldsx.checks import wording
from ldsx.checks.problems import Problem
from ldsx.hardware.targets import TARGETS, Target
from ldsx.ir.memory_ops import lane_slot
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Transfer


def check_transfers(analysis: Analysis) -> Iterator[Problem]:
    target = analysis.kernel.target
    for op, site in analysis.sites.items():
        loads = (
            [(a, a.transfer) for a in analysis.accesses[op] if a.transfer]
            if site.kind == "transfer"
            else []
        )
        if not loads:
            continue
        if not _supports(target, transfer := loads[0][1]):
            yield Problem(
                "illegal-transfer-size", op, _illegal(target, transfer), likeness=transfer.size
            )
        elif stray := next(
            (a for a, t in loads if t.stray and not (a.sampled or a.control.doubt)), None
        ):
            yield _nonuniform(analysis, stray)


def _supports(target: Target, transfer: Transfer) -> bool:
    right_form = transfer.per_lane == (target.name == "gfx1250")
    return target.is_amd and right_form and transfer.size in target.transfer_sizes


def _illegal(target: Target, transfer: Transfer) -> str:
    chips = [name for name, other in TARGETS.items() if _supports(other, transfer)]
    if not (target.is_amd and target.transfer_sizes):
        limit = "has no direct loads"
    elif transfer.per_lane != (target.name == "gfx1250"):
        limit = f"has {'no' if transfer.per_lane else 'only'} asynchronous per-lane direct loads"
    else:
        *most, last = map(str, target.transfer_sizes)
        limit = f"moves only {', '.join(most)} or {last}"
    remedy = f"this needs {' or '.join(chips[:3])}" if chips else "no chip moves that many"
    moved = f"each lane moves {transfer.size} bytes straight to LDS"
    return f"{moved}, but {target.name} {limit}; {remedy}"


def _nonuniform(analysis: Analysis, access: Access) -> Problem:
    assert access.transfer and access.transfer.stray
    thread, leader, named, landed = access.transfer.stray
    stride, width = lane_slot(access.transfer.size)
    message = (
        f"{wording.thread_phrase(analysis, thread)} points at byte {named} of "
        f"{wording.buffer_phrase(access.buffer)}{wording.iteration_phrase(access.iteration)}, "
        f"but its data lands at byte {landed}: the hardware takes thread {leader}'s pointer for "
        f"the whole wave and adds {stride} bytes for each lane"
    )
    witness = wording.witness(analysis, access, [thread], landed, landed + width)
    return Problem(
        "nonuniform-lds-base",
        access.op,
        message,
        (),
        None,
        witness,
        access.buffer,
        likeness=access.buffer,
    )
