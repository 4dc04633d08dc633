"""`out-of-bounds`: an access that leaves its buffer, its view, or a dimension of its memref."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator

import numpy as np

from ldsx.base.assumptions import spelled
from ldsx.checks.problems import Fact, Note, Place, Problem
from ldsx.checks.reach import sure_accesses
from ldsx.checks.rules.coverage import Unfollowed
from ldsx.checks.witnesses import steering, witness
from ldsx.checks.wording import (
    Thread,
    Threads,
    buffer_phrase,
    iteration_phrase,
)
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import Kind
from ldsx.kernels.buffers import Buffer
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Sample
from ldsx.trace.sites import accesses_by_op
from ldsx.trace.values import Int, Unknown, Window

_UNBOUNDED = 1 << 62


Room = Buffer | Window | None
"""What an access must stay inside."""


def room_phrase(room: Room) -> str:
    return room.name if isinstance(room, Window) else buffer_phrase(room)


class _Outside(Fact):
    code = "out-of-bounds"
    room: Room
    declared: Place | None
    iteration: tuple[int, ...]
    deselected: bool

    def _ending(self) -> str:
        when = iteration_phrase(self.iteration)
        return f"{when and ','}{when}" + "; a select then drops the value" * self.deselected

    def notes(self) -> Iterable[Note]:
        return (
            [(self.declared, f"{room_phrase(self.room)} is declared here")] if self.declared else []
        )


class BadIndex(_Outside):
    thread: Thread
    axis: int
    index: int
    size: int

    def words(self) -> str:
        return (
            f"{self.thread} uses index {self.index} in dimension {self.axis}, "
            f"whose size is {self.size}{self._ending()}"
        )


class Overrun(_Outside):
    threads: Threads
    kind: Kind
    start: int
    end: int
    size: int

    def words(self) -> str:
        extent = "before its start" if self.start < 0 else f"which has {self.size} bytes"
        return (
            f"{self.threads.doing(self.kind)} bytes {self.start} to {self.end - 1} of "
            f"{room_phrase(self.room)}, {extent}{self._ending()}"
        )


class Bound(Fact):
    """An argument must stay below a limit."""

    code = "not-analysed"
    room: Room
    argument: str
    limit: int

    def words(self) -> str:
        room = room_phrase(self.room)
        return f"%{self.argument} must be at most {self.limit - 1}, or this leaves {room}"

    def requirement(self) -> str:
        return f"{spelled(self.argument)} <= {self.limit - 1}"


class MayLeave(Unfollowed):
    room: Room
    cause: Sample | Unknown | None

    def words(self) -> str:
        if isinstance(cause := self.cause, Sample):
            return f"this leaves {room_phrase(self.room)} if %{cause.name} is {cause.value}"
        guard = cause.reason if cause else "a condition"
        return f"this leaves {room_phrase(self.room)} unless {guard} keeps some threads out"


def check_bounds(analysis: Analysis) -> Iterator[Problem]:
    total = analysis.total_bytes
    unproved: dict[Sample | Unknown | None, list[Access]] = {}
    for op in analysis.sites:
        outside = [access for access in analysis.accesses[op] if _is_outside(access, total)]
        if not outside:
            continue
        if proof := next((a for a in sure_accesses(analysis, op) if _is_outside(a, total)), None):
            yield _error(analysis, proof, total)
        else:
            unproved.setdefault(_cause(analysis, outside[0]), []).append(outside[0])
    for cause, accesses in unproved.items():
        yield from _conditions(analysis, cause, accesses, total)


def limits_of(access: Access, total: int | None) -> tuple[int, int, bool]:
    """The bytes that an access may touch, and whether its view is what bounds it."""
    buffer, window = access.buffer, access.window
    if buffer is None:
        low, high = 0, _UNBOUNDED if total is None else total
    elif buffer.size is None and buffer.kind == "argument":
        low, high = -_UNBOUNDED, _UNBOUNDED
    else:
        low, high = 0, buffer.size or _UNBOUNDED
    if window and (window.start > low or window.end < high):
        return max(low, window.start), min(high, window.end), window.end <= high
    return low, high, False


def _is_outside(access: Access, total: int | None) -> bool:
    if not (footprint := access.footprint):
        return False
    low, high, _ = limits_of(access, total)
    return footprint.start < low or footprint.end > high or access.bad_index is not None


def _error(analysis: Analysis, access: Access, total: int | None) -> Problem:
    footprint, buffer = access.footprint, access.buffer
    assert footprint
    low, high, by_view = limits_of(access, total)
    wrong = footprint.offsets + footprint.width > high
    wrong = wrong if wrong.any() else footprint.offsets < low
    threads, offsets = footprint.threads[wrong], footprint.offsets[wrong]
    dropped = access.kind == "load" and _is_deselected(analysis, access, threads)
    room: Room = buffer
    origin = 0
    declared: Place | None = buffer.place if buffer else None
    fact: Fact
    if not wrong.any():
        assert access.bad_index
        thread, *index = access.bad_index
        start = int(footprint.offsets[footprint.threads == thread][0])
        end, who = start + footprint.width, Thread(thread, analysis.kernel.target.wave)
        fact = BadIndex(room, declared, access.iteration, dropped, who, *index)
    else:
        thread, start, end = (
            int(threads[0]),
            int(offsets.min()),
            int(offsets.max()) + footprint.width,
        )
        if by_view and access.window:
            room, origin = access.window, access.window.start
            declared = next(
                (view.op for view in analysis.views if view.name == access.window.name), None
            )
        span = start - origin, end - origin, high - origin
        fact = Overrun(
            room, declared, access.iteration, dropped, Threads.of(threads), access.kind, *span
        )
    return Problem(
        fact,
        access.op,
        "warning" if dropped else None,
        witness(analysis, access, [thread], start, end),
        None if dropped else buffer,
        likeness=buffer,
        values=steering(analysis, access.control),
    )


def _is_deselected(analysis: Analysis, load: Access, threads: Lanes) -> bool:
    """The loaded value goes only to one select, which these threads take the other way."""
    users = [user for result in load.instr.results for user in result.users]
    if len(users) != 1 or users[0].row.opcode != "select" or not len(threads):
        return False
    flag, *chosen = users[0].operands[:2]
    watched = analysis.retrace(frozenset(filter(None, [flag.definer]))).watched
    values = [value for each in watched.values() for value in each]
    if load.iteration or len(values) != 1 or not isinstance(condition := values[0], Int):
        return True  # it may well drop the value
    holds = np.broadcast_to(condition.value != 0, analysis.kernel.threads)[threads]
    return not (holds == (tuple(chosen) == load.instr.results)).any()


def _cause(analysis: Analysis, access: Access) -> Sample | Unknown | None:
    bits = access.sampled or access.steered or access.control.selected or access.control.steered
    samples = analysis.trace.samples_in(bits)
    return access.control.doubt or max(samples, key=lambda each: each.value, default=None)


def _conditions(
    analysis: Analysis, cause: Sample | Unknown | None, accesses: list[Access], total: int | None
) -> Iterator[Problem]:
    """A sample never proves an address wrong, so say what would keep these accesses inside."""

    def leaving(value: int) -> list[Access]:
        assert isinstance(cause, Sample)
        runs = accesses_by_op(analysis.retrace(samples={cause.name: value}))
        return [a for a in accesses if any(_is_outside(e, total) for e in runs.get(a.op, ()))]

    limit = None
    if isinstance(cause, Sample):
        tried = () if analysis.capped else (1, 0)
        safe = next((value for value in tried if value < cause.value and not leaving(value)), None)
        if safe is not None:
            limit = bisect_left(range(cause.value), True, safe, key=lambda n: bool(leaving(n)))
            accesses = leaving(limit)[:1]
    for access in accesses:
        room = access.window or access.buffer
        fact = (
            Bound(room, cause.name, limit)
            if isinstance(cause, Sample) and limit is not None
            else MayLeave(room, cause)
        )
        yield Problem(fact, access.op, likeness=(room, cause, limit))
