"""Copies that the hardware cannot do, or that outlive their workgroup's LDS."""

from __future__ import annotations

from collections.abc import Iterator

from ldsx.base.findings import Severity
from ldsx.checks.problems import Fact, Problem
from ldsx.checks.witnesses import witness
from ldsx.checks.wording import (
    Thread,
    buffer_phrase,
    iteration_phrase,
)
from ldsx.hardware.counters import lane_slot
from ldsx.hardware.targets import TARGETS, Target
from ldsx.ir.payloads import Engine
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Transfer
from ldsx.trace.ordering import NEVER

_NVIDIA: dict[Engine, int] = {"cp.async": 80, "bulk": 90}
"""The first chip that has each engine."""


class IllegalSize(Fact):
    code = "illegal-transfer-size"
    target: Target
    transfer: Transfer

    def words(self) -> str:
        target, transfer = self.target, self.transfer
        chips = [name for name, other in TARGETS.items() if _supports(other, transfer)]
        if transfer.engine in _NVIDIA:
            name = "cp.async.bulk" if transfer.engine == "bulk" else "cp.async"
            if not _has(target, transfer.engine):
                return f"{target.name} has no {name}; this needs sm_{_NVIDIA[transfer.engine]}"
            sizes = "a multiple of 16" if transfer.engine == "bulk" else "4, 8 or 16"
            return f"this moves {transfer.size} bytes, but {name} moves only {sizes}"
        if transfer.engine == "tensors":
            return f"{target.name} has no tensor copies; this needs gfx1250"
        if not (target.is_amd and target.transfer_sizes):
            limit = "has no direct loads"
        elif transfer.per_lane != target.per_lane_transfers:
            limit = (
                f"has {'no' if transfer.per_lane else 'only'} asynchronous per-lane direct loads"
            )
        else:
            *most, last = map(str, target.transfer_sizes)
            limit = f"moves only {', '.join(most)} or {last}"
        limit += " (unverified)" * ("transfer_sizes" in target.unverified)
        remedy = f"this needs {' or '.join(chips[:3])}" if chips else "no chip moves that many"
        moved = f"each lane moves {transfer.size} bytes straight to LDS"
        return f"{moved}, but {target.name} {limit}; {remedy}"


class StrayPointer(Fact):
    code = "nonuniform-lds-base"
    thread: Thread
    leader: int
    named: int
    landed: int
    stride: int
    buffer: Buffer | None
    iteration: tuple[int, ...]

    def words(self) -> str:
        return (
            f"{self.thread} points at byte {self.named} of {buffer_phrase(self.buffer)}"
            f"{iteration_phrase(self.iteration)}, but its data lands at byte {self.landed}: the "
            f"hardware takes thread {self.leader}'s pointer for the whole wave and adds "
            f"{self.stride} bytes for each lane"
        )


class NeverAwaited(Fact):
    code = "missing-wait"
    buffer: Buffer | None

    def words(self) -> str:
        return (
            f"the kernel may end while this copy still reads {buffer_phrase(self.buffer)}, which "
            "another workgroup then gets: it must wait for the copy"
        )


def check_last_copies(analysis: Analysis) -> Iterator[Problem]:
    """AMD's own engines finish before a wave ends."""
    unwaited: dict[Op, Access] = {}
    for flight in () if analysis.capped or analysis.opaque else analysis.ordering.flights:
        access, transfer = flight.access, flight.access.transfer
        if transfer and transfer.engine in ("bulk", "events") and access.kind == "load":
            if NEVER in (flight.landed or ()) and not access.control.doubt:
                unwaited[access.op] = access
    for op, access in unwaited.items():
        yield Problem(NeverAwaited(access.buffer), op, "warning", likeness=NeverAwaited)


def check_transfers(analysis: Analysis) -> Iterator[Problem]:
    target = analysis.kernel.target
    for op, site in analysis.sites.items():
        loads = [(a, a.transfer) for a in analysis.accesses[op] if a.transfer] if site.reach else []
        if not loads:
            continue
        transfer = loads[0][1]
        if not (_supports(target, transfer) or (transfer.engine == "bulk" and loads[0][0].sampled)):
            severity: Severity | None = "warning" if "transfer_sizes" in target.unverified else None
            yield Problem(IllegalSize(target, transfer), op, severity, likeness=transfer.size)
        elif stray := next(
            (a for a, t in loads if t.stray and not (a.sampled or a.control.doubt)), None
        ):
            yield _nonuniform(analysis, stray)


def _has(target: Target, engine: Engine) -> bool:
    return not target.is_amd and int(target.name[3:].rstrip("af")) >= _NVIDIA[engine]


def _supports(target: Target, transfer: Transfer) -> bool:
    if transfer.engine in ("wgmma", "events"):
        return True
    if transfer.engine in _NVIDIA:
        is_bulk = transfer.engine == "bulk"
        fits = transfer.size % 16 == 0 if is_bulk else transfer.size in target.transfer_sizes
        return fits and _has(target, transfer.engine)
    if transfer.engine == "tensors":
        return target.per_lane_transfers
    right_form = transfer.per_lane == target.per_lane_transfers
    return target.is_amd and right_form and transfer.size in target.transfer_sizes


def _nonuniform(analysis: Analysis, access: Access) -> Problem:
    assert access.transfer and access.transfer.stray
    thread, leader, named, landed = access.transfer.stray
    stride, width = lane_slot(access.transfer.size)
    who, buffer = Thread(thread, analysis.kernel.target.wave), access.buffer
    fact = StrayPointer(who, leader, named, landed, stride, buffer, access.iteration)
    instance = witness(analysis, access, [thread], landed, landed + width)
    return Problem(fact, access.op, None, instance, buffer, likeness=buffer)
