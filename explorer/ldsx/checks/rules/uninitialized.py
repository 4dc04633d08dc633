"""`uninitialized-read`: a value that is read from unwritten bytes, and then used."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Literal

import numpy as np

from ldsx.checks.atomics import is_update, reads_bytes, sets_atomically
from ldsx.checks.cells import Cells
from ldsx.checks.problems import Fact, Note, Problem
from ldsx.checks.witnesses import steering, witness
from ldsx.checks.wording import (
    Threads,
    buffer_phrase,
    bytes_phrase,
    iteration_phrase,
)
from ldsx.ir.payloads import Kind
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Footprint
from ldsx.trace.ordering import Flight
from ldsx.trace.values import LOOSELY, SURELY, Mask

if TYPE_CHECKING:
    from ldsx.checks.taint.follower import Fates

Fate = Literal["leaves", "steers", "likely leaves", "may leave"]
_ENDINGS: dict[Fate, str] = {
    "leaves": "",
    "steers": "; they decide a branch or an address",
    "likely leaves": "; they reach global memory, unless an op that ldsx cannot model drops them",
    "may leave": "; whether they are then used depends on what ldsx does not know",
}


class Unwritten(Fact):
    code = "uninitialized-read"
    threads: Threads
    kind: Kind
    start: int
    end: int
    buffer: Buffer | None
    iteration: tuple[int, ...]
    writers: list[Op]
    fate: Fate

    def words(self) -> str:
        return (
            f"{self.threads.doing(self.kind)} bytes that nothing has written"
            f"{iteration_phrase(self.iteration)}, such as "
            f"{bytes_phrase(self.start, self.end, self.buffer)}{_ENDINGS[self.fate]}"
        )

    def notes(self) -> Iterable[Note]:
        return ((op, f"{buffer_phrase(self.buffer)} is written here") for op in self.writers)


class PerhapsUsed(Unwritten):
    code, is_gap = "not-analysed", True


def check_uninitialized(
    analysis: Analysis, cells: Cells, faulty: set[Buffer | None]
) -> Iterator[Problem]:
    """`faulty` buffers have another error, of which such a read would be a consequence."""
    skipped = faulty | _maybe_written(analysis)
    if None in skipped:
        return
    if any(buffer and buffer.kind == "dynamic" for buffer in skipped):
        skipped |= {buffer for buffer in analysis.kernel.buffers if buffer.kind == "dynamic"}
    blanks = _blank_reads(analysis, cells, skipped)
    if not blanks:
        return
    from ldsx.checks.taint.follower import Fates, follow

    loads = {access: rows for access, rows in blanks.items() if not is_update(access.instr)}
    fates = follow(analysis, cells, loads) if loads else Fates({}, {})
    worst: dict[Op, tuple[Fate, Access]] = {}
    ranks = list(_ENDINGS)
    for access in blanks:
        fate = _fate(fates, access)
        if fate or not fates.are_final:
            analysis.leniencies.add(access.op)
        if fate and (
            access.op not in worst or ranks.index(fate) < ranks.index(worst[access.op][0])
        ):
            worst[access.op] = fate, access
    for fate, access in worst.values():
        yield _problem(analysis, cells, access, blanks[access], fate)


def _fate(fates: Fates, access: Access) -> Fate | None:
    leaves, steers = fates.leaves.get(access, 0), fates.steers.get(access, 0)
    if is_update(access.instr) or leaves == SURELY:
        return "leaves"
    if steers == SURELY:
        return "steers"
    return "likely leaves" if leaves == LOOSELY else "may leave" if leaves or steers else None


def _blank_reads(
    analysis: Analysis, cells: Cells, skipped: set[Buffer | None]
) -> dict[Access, Mask]:
    """Each read of unwritten cells, with the rows of its `Touch` that they are."""
    written = np.zeros(cells.count, bool)
    covered: set[Footprint] = set()
    blanks: dict[Access, Mask] = {}
    flights = sorted(analysis.ordering.flights, key=_soonest_write_latest_read)
    for _, together in groupby(flights, _soonest_write_latest_read):
        setters = None  # for each cell, a bit for each wave that has set it atomically
        for access in (flight.access for flight in together):
            footprint = access.footprint
            if footprint is None or footprint in covered or access.buffer in skipped:
                continue
            touch = cells.of(footprint)
            if reads_bytes(analysis.kernel, access.instr, access.kind):
                done = written[touch.cells]
                if setters is not None:
                    done = done | (setters[touch.cells] >> touch.waves & 1 != 0)
                past_a_sample = analysis.sites[access.op].open_ended and any(access.iteration)
                if not done.all() and access.proves_address and not past_a_sample:
                    blanks[access] = ~done
                if access.kind == "load" and not written[touch.cells].all():
                    continue
            if sets_atomically(access.instr) and not analysis.ordering.schedule:
                setters = np.zeros(cells.count, np.int64) if setters is None else setters
                np.bitwise_or.at(setters, touch.cells, 1 << touch.waves)
                continue
            if sets_atomically(access.instr) and not written[touch.cells].all():
                analysis.leniencies.add(access.op)
            written[touch.cells] = True
            covered.add(footprint)
        if setters is not None:
            written |= setters != 0
    return blanks


def _soonest_write_latest_read(flight: Flight) -> int:
    return max(flight.first) if flight.access.kind == "load" else min(flight.first)


def written_by_caller(kernel: Kernel) -> set[Buffer]:
    is_entry = kernel.body.marked or kernel.launches or kernel.triton_bytes is not None
    return {
        buffer
        for buffer in kernel.buffers
        if buffer.kind == "argument"
        or (not is_entry and (buffer.kind == "dynamic" or not buffer.variable))
    }


def _maybe_written(analysis: Analysis) -> set[Buffer | None]:
    """Buffers that may be written where the trace does not show it. None stands for all."""
    unknown = {buffer for each in analysis.opaque if each.writes for buffer in each.buffers}
    unknown |= written_by_caller(analysis.kernel)
    for op, site in analysis.sites.items():
        if site.kind == "load" or is_update(site.instr):
            continue
        accesses = analysis.accesses[op]
        if not accesses and analysis.trace.is_one_of_many:
            unknown.add(None)
        if site.gap or any(a.control.selected and a.active is not None for a in accesses):
            unknown.update(site.buffers)
    return unknown


def _problem(analysis: Analysis, cells: Cells, access: Access, rows: Mask, fate: Fate) -> Problem:
    assert access.footprint
    blank, threads, _ = (column[rows] for column in cells.of(access.footprint))
    start, end = cells.bytes_of(blank, access.buffer)
    buffer, sites = access.buffer, analysis.sites.items()
    writers = [
        op for op, s in sites if s.kind != "load" and buffer in s.buffers and op is not access.op
    ]
    kind = PerhapsUsed if fate == "may leave" else Unwritten
    return Problem(
        kind(
            Threads.of(threads),
            access.kind,
            start,
            end,
            buffer,
            access.iteration,
            writers[:3],
            fate,
        ),
        access.op,
        "warning" if fate in ("steers", "likely leaves") else None,
        witness(analysis, access, [threads[blank.argmin()]], start, end),
        buffer,
        likeness=buffer,
        values=steering(analysis, access.control),
    )
