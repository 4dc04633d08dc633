"""`uninitialized-read`: a value that is read from unwritten bytes, and then used."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ldsx.checks import wording
from ldsx.checks.cells import Cells
from ldsx.checks.problems import Problem
from ldsx.checks.taint import used_reads
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Footprint
from ldsx.trace.ordering import Flight
from ldsx.trace.values import Mask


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
    loads = {access: rows for access, rows in blanks.items() if access.kind == "load"}
    used, steering = used_reads(analysis, cells, loads) if loads else (set(), set())
    reported: set[Op] = set()
    for access, rows in blanks.items():
        if (access in used or access.kind == "atomic") and access.op not in reported:
            reported.add(access.op)
            yield _problem(analysis, cells, access, rows)
    for access, rows in blanks.items():
        if access in steering and access.op not in reported:
            reported.add(access.op)
            problem = _problem(analysis, cells, access, rows)
            message = f"{problem.message}; they decide a branch or an address"
            yield replace(problem, message=message, severity="warning")


def _blank_reads(
    analysis: Analysis, cells: Cells, skipped: set[Buffer | None]
) -> dict[Access, Mask]:
    """Each read of unwritten cells, with the rows of its `Touch` that they are."""
    written = np.zeros(cells.count, bool)
    covered: set[Footprint] = set()
    blanks: dict[Access, Mask] = {}
    for flight in sorted(analysis.ordering.flights, key=_soonest_write_latest_read):
        access, footprint = flight.access, flight.access.footprint
        if footprint is None or footprint in covered or access.buffer in skipped:
            continue
        touch = cells.of(footprint)
        if _reads(access) and not (done := written[touch.cells]).all():
            past_a_sample = analysis.sites[access.op].open_ended and any(access.iteration)
            if access.proves_address and not past_a_sample:
                blanks[access] = ~done
            if access.kind == "load":
                continue
        written[touch.cells] = True
        covered.add(footprint)
    return blanks


def _soonest_write_latest_read(flight: Flight) -> int:
    return max(flight.first) if flight.access.kind == "load" else min(flight.first)


def _reads(access: Access) -> bool:
    if access.kind == "atomic":  # generic syntax numbers the kinds, differently by version
        return not re.search(r"\b(?:xchg|assign|bin_op = 0|kind = [23])\b", access.op.body)
    return access.kind == "load"


def _maybe_written(analysis: Analysis) -> set[Buffer | None]:
    """Buffers that may be written where the trace does not show it. None stands for all."""
    kernel = analysis.kernel
    unknown = {buffer for each in analysis.opaque if each.writes for buffer in each.buffers}
    is_entry = kernel.body.marked or kernel.launches or kernel.triton_bytes is not None
    for buffer in kernel.buffers:
        if buffer.kind == "argument" or (
            not is_entry and (buffer.kind == "dynamic" or not buffer.value)
        ):
            unknown.add(buffer)
    for op, site in analysis.sites.items():
        if site.kind == "load":
            continue
        accesses = analysis.accesses[op]
        if not accesses and analysis.samples:
            unknown.add(None)
        if site.undecided or any(a.control.selected and a.active is not None for a in accesses):
            unknown.update(site.buffers)
    return unknown


def _problem(analysis: Analysis, cells: Cells, access: Access, rows: Mask) -> Problem:
    assert access.footprint
    blank, threads, _ = (column[rows] for column in cells.of(access.footprint))
    start, end = cells.bytes_of(blank, access.buffer)
    message = (
        f"{wording.threads_phrase(threads)} {wording.verb(access, threads)} bytes that nothing has "
        f"written{wording.iteration_phrase(access.iteration)}"
        f"{wording.samples_phrase(analysis, access.control)}, such as "
        f"{wording.bytes_phrase(start, end, access.buffer)}"
    )
    buffer = access.buffer
    writers = (
        op for op, site in analysis.sites.items() if site.kind != "load" and buffer in site.buffers
    )
    related = tuple(
        (op, f"{wording.buffer_phrase(buffer)} is written here")
        for op in writers
        if op is not access.op
    )[:3]
    witness = wording.witness(analysis, access, [threads[blank.argmin()]], start, end)
    return Problem(
        "uninitialized-read", access.op, message, related, None, witness, buffer, None, buffer
    )
