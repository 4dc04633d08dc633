"""`aliased-dynamic`: two dynamic arrays start at one address, and one destroys the other's data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ldsx.checks.cells import Cells
from ldsx.checks.problems import Fact, Note, Problem
from ldsx.checks.witnesses import steering, witness
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis

_NOBODY = -1


class Overwritten(Fact):
    code = "aliased-dynamic"
    victim: Buffer
    culprit: Buffer
    start: int
    end: int
    read: Op

    def words(self) -> str:
        return (
            f"{self.culprit.label} and {self.victim.label} both start where dynamic LDS does, so "
            f"this overwrites bytes {self.start} to {self.end - 1} of {self.victim.label} before "
            "they are read; declare one array, and put the other at an offset in it"
        )

    def notes(self) -> Iterable[Note]:
        yield self.read, f"{self.victim.label} is read here"
        for buffer in (self.victim, self.culprit):
            yield buffer.place, f"{buffer.label} is declared here"


def check_aliased(analysis: Analysis, cells: Cells) -> Iterator[Problem]:
    """Taking turns is no fault. Nor is writing through one array what was just read through it."""
    arrays = [b for b in analysis.kernel.buffers if b.kind == "dynamic" and not b.variable]
    if len(arrays) < 2:
        return
    flights = [each for each in analysis.ordering.flights if each.access.buffer in arrays]
    holder = np.full(cells.count, _NOBODY)
    destroyer = np.full((len(arrays), cells.count), _NOBODY)
    shared = np.zeros((len(arrays), cells.count), bool)
    reported: set[Op] = set()
    for number, access in enumerate(flight.access for flight in flights):
        assert access.buffer
        own = arrays.index(access.buffer)
        if not (access.footprint and not access.sampled and not access.control.doubt):
            if access.kind != "load" and (access.footprint or access.unknown):
                holder[:] = destroyer[own] = _NOBODY  # it may have written anything anew
            continue
        touched = cells.of(access.footprint).cells
        if access.kind in ("load", "atomic"):
            shared[own, touched] = True
            if len(lost := touched[destroyer[own, touched] != _NOBODY]):
                write = flights[destroyer[own, lost[0]]].access
                if write.op not in reported and write.buffer and write.footprint:
                    reported.add(write.op)
                    start, end = cells.bytes_of(lost, access.buffer)
                    written = cells.of(write.footprint)
                    threads = written.threads[written.cells == lost.min()][:1].tolist()
                    yield Problem(
                        Overwritten(access.buffer, write.buffer, start, end, access.op),
                        write.op,
                        witness=witness(analysis, write, threads, start, end),
                        buffer=write.buffer,
                        likeness=(access.buffer, write.buffer),
                        values=steering(analysis, write.control, access.control),
                    )
        if access.kind != "load":
            taken = touched[(holder[touched] != _NOBODY) & ~shared[own, touched]]
            destroyer[holder[taken], taken] = number
            holder[touched], destroyer[own, touched], shared[:, touched] = own, _NOBODY, False
