"""`race` within a wave: lanes of one store write different values to the same bytes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from ldsx.checks.problems import Fact, Problem
from ldsx.checks.stored_data import MOST_EXECUTIONS, StoredData
from ldsx.checks.witnesses import steering, witness
from ldsx.checks.wording import bytes_phrase, iteration_phrase
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import MemoryAccess
from ldsx.kernels.buffers import Buffer
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Footprint


class LanesRace(Fact):
    code = "race"
    threads: tuple[int, int]
    wave: int
    start: int
    end: int
    buffer: Buffer | None
    iteration: tuple[int, ...]
    is_data: bool

    def words(self) -> str:
        values = "data from different addresses" if self.is_data else "different values"
        return (
            f"threads {self.threads[0]} and {self.threads[1]} of wave {self.wave} write {values} "
            f"to {bytes_phrase(self.start, self.end, self.buffer)}"
            f"{iteration_phrase(self.iteration)} at once, and either may be the one that stays"
        )


def check_lane_stores(analysis: Analysis, data: StoredData) -> Iterator[Problem]:
    overlaps: dict[Footprint, bool] = {}

    def may_meet(access: Access) -> bool:
        footprint = access.footprint
        if not footprint or access.kind != "store" or access.sampled or access.control.doubt:
            return False
        if footprint not in overlaps:
            overlaps[footprint] = _overlaps_itself(footprint)
        return overlaps[footprint]

    for op, site in analysis.sites.items():
        how = site.instr.payload_if(MemoryAccess) if site.kind == "store" else None
        if not how or how.atomic:
            continue
        for access in islice(filter(may_meet, analysis.accesses[op]), MOST_EXECUTIONS):
            if problem := _problem(analysis, data, access):
                yield problem
                break


def _overlaps_itself(footprint: Footprint) -> bool:
    ordered = np.sort(footprint.offsets)
    return bool((ordered[1:] - ordered[:-1] < footprint.width).any())


def _problem(analysis: Analysis, data: StoredData, access: Access) -> Problem | None:
    agreement, threads = data.between(access, access, data.meetings(access, access, True))
    if not threads or not len(cells := data.shared_cells(access, access, *threads)):
        return None
    if not _may_be_read(analysis, data, access, cells):
        return None
    start, end = data.cells.bytes_of(cells, access.buffer)
    wave, is_data = threads[0] // analysis.kernel.target.wave, agreement == "by data"
    fact = LanesRace(threads, wave, start, end, access.buffer, access.iteration, is_data)
    instance = witness(analysis, access, threads, start, end)
    values = steering(analysis, access.control)
    return Problem(fact, access.op, "warning", instance, access.buffer, values=values)


def _may_be_read(analysis: Analysis, data: StoredData, store: Access, cells: Lanes) -> bool:
    """Kernels send the lanes that have nothing to store to a spare word."""
    events = analysis.trace.events
    later = (each for each in events[events.index(store) + 1 :] if isinstance(each, Access))
    reads = [each for each in later if each.kind in ("load", "atomic")]
    if any(each.unknown and each.buffer in (None, store.buffer) for each in reads):
        return True
    footprints = {each.footprint for each in reads if each.footprint}
    return any(np.isin(cells, data.cells.of(each).cells).any() for each in footprints)
