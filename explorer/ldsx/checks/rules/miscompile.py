"""`upstream-miscompile`: accesses that upstream MLIR's own lowering gets wrong."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from ldsx.checks.problems import Fact, Note, Problem
from ldsx.ir.payloads import Kind
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access

_MOST_COMPARED = 64


class LostAllocation(Fact):
    code = "upstream-miscompile"
    name: str

    def words(self) -> str:
        fate = "a call to malloc" if self.name == "memref.alloc" else "nothing"
        return (
            f"upstream lowers a workgroup {self.name} to {fate} and reserves no LDS for it; make "
            "it a workgroup attribution (ldsx's own pipeline repairs it)"
        )


class Reordered(Fact):
    code = "upstream-miscompile"
    kind: Kind
    earlier_kind: Kind
    earlier: Op

    def words(self) -> str:
        return (
            "upstream lowers this dynamic LDS to a zero-size definition, so LLVM may reorder or "
            f"drop this {self.kind} and the {self.earlier_kind} before it, though a thread can use "
            "the same bytes in both (ldsx's own pipeline repairs it)"
        )

    def notes(self) -> Iterable[Note]:
        yield self.earlier, f"the {self.earlier_kind} that it can overlap"


def check_miscompile(analysis: Analysis) -> Iterator[Problem]:
    kernel = analysis.kernel
    for buffer in kernel.buffers if kernel.op.name in ("gpu.func", "gpu.launch") else ():
        if buffer.op.name in ("memref.alloc", "memref.alloca") and buffer.kind == "static":
            if buffer in analysis.layout.offsets:
                yield Problem(LostAllocation(buffer.op.name), buffer.op, buffer=buffer)
    if kernel.target.is_amd and any(map(_is_empty_definition, kernel.buffers)):
        yield from _reordered(analysis)


def _is_empty_definition(buffer: Buffer | None) -> bool:
    """LLVM takes a defined object of size 0 to be too small for any two accesses to overlap."""
    return (
        buffer is not None and buffer.kind == "dynamic" and buffer.defined and not buffer.external
    )


def _reordered(analysis: Analysis) -> Iterator[Problem]:
    flights = (f for f in analysis.ordering.flights if _is_empty_definition(f.access.buffer))
    for _, interval in groupby(flights, key=lambda flight: flight.first):
        plain = (flight.access for flight in interval if flight.access.kind in ("load", "store"))
        accesses = list({(each.op, each.footprint): each for each in plain}.values())
        if len({access.op for access in accesses}) < 2:
            continue
        for index, later in enumerate(accesses):
            for earlier in accesses[max(0, index - _MOST_COMPARED) : index]:
                if "store" in (earlier.kind, later.kind) and _may_overlap(earlier, later):
                    yield Problem(Reordered(later.kind, earlier.kind, earlier.op), later.op)
                    return


def _may_overlap(a: Access, b: Access) -> bool:
    """Whether one thread's two accesses can share bytes without plainly being the same bytes."""
    pointers = [each.instr.operands[each.instr.row.pointer :] for each in (a, b)]
    if a.op is b.op or (pointers[0] == pointers[1] and a.iteration == b.iteration):
        return False
    if a.window and b.window and (a.window.end <= b.window.start or b.window.end <= a.window.start):
        return False
    if a.unknown or b.unknown or a.sampled or b.sampled:
        return True
    x, y = a.footprint, b.footprint
    if not (x and y) or x is y or x.end <= y.start or y.end <= x.start:
        return False
    _, in_x, in_y = np.intersect1d(x.threads, y.threads, assume_unique=True, return_indices=True)
    gaps = x.offsets[in_x] - y.offsets[in_y]
    return bool(((gaps < y.width) & (-gaps < x.width)).any() and gaps.any())
