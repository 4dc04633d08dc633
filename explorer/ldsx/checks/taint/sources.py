"""Which data from global memory each thread stores into LDS.

Each datum is marked with a hash of its address, and a result keeps the greatest of its operands'
marks. So where two threads' marks differ, one has used a datum that the other has not.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ldsx.checks.taint.marks import marks_in, marks_of, mixed, tainted
from ldsx.checks.taint.propagation import propagate
from ldsx.ir.dialects.vectors import MAX_VECTOR
from ldsx.ir.instr import Instr
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import MemoryAccess
from ldsx.syntax.types import Vector
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access
from ldsx.trace.machine import CappedError, Machine
from ldsx.trace.semantics.formulas import resolve
from ldsx.trace.semantics.layouts import elementwise
from ldsx.trace.slicing import slice_of
from ldsx.trace.values import PERHAPS, SURELY, Int, Remote, Slot, Unknown, Value, Vec

_UNTOLD = SURELY + PERHAPS - 1
"""The greatest mark, for data that may have come from anywhere."""
_MOST_STEPS = 3_000
"""The stores that come later stay unknown."""
_SCATTER = 0x1E3779B97F4A7C15


def stored_sources(analysis: Analysis) -> dict[Access, Lanes]:
    """The mark of what each thread of each LDS store writes; 0 where it is not known."""
    found: dict[Instr, list[Lanes]] = defaultdict(list)
    steps = itertools.count()

    def observe(
        machine: Machine, instr: Instr, operands: Sequence[Value], parts: list[Access], ran: bool
    ) -> Value | None:
        row = instr.row
        if next(steps) > _MOST_STEPS:
            raise CappedError
        if parts and row.kind == "store" and row.stored is not None:
            stored = np.broadcast_to(_sure(marks_of(operands[row.stored])), len(machine.threads))
            found[instr] += [stored * (stored != _UNTOLD)] * len(parts)
        if row.effect == "memory":
            return _loaded(machine, instr, operands, bool(parts))
        if row.effect == "control" or (marks := marks_in(operands)) is None:
            return None
        if row.opcode == "call" and instr.symbol in machine.kernel.module.by_symbol:
            return None
        if row.opcode == "select" and marks_of(operands[0]) is not None:
            return elementwise(mixed, *operands)
        is_sure = all((_sure(marks_of(each)) != _UNTOLD).all() for each in operands)
        made = propagate(machine, instr, operands, ran) if is_sure else None
        is_exact = is_sure and (made is None or (_sure(marks_of(made)) != _UNTOLD).all())
        return made if is_exact else tainted(np.full(len(marks), _UNTOLD))

    kernel = analysis.kernel.with_data
    stores = (site.instr for site in analysis.sites.values() if site.kind == "store")
    needed = slice_of(kernel, frozenset(kernel.body.twin_of(each) or each for each in stores))
    analysis.retrace(frozenset(needed.instrs), observer=observe)
    return {
        access: marks
        for instr, listed in found.items()
        for access, marks in zip(analysis.accesses.get(instr.op, ()), listed, strict=False)
    }


def _sure(marks: Lanes | None) -> Lanes:
    """A mark that may not be there could hide a greater one."""
    marks = np.zeros(1, np.int64) if marks is None else marks
    return np.where((marks > 0) & (marks < SURELY), _UNTOLD, marks)


def _loaded(
    machine: Machine, instr: Instr, operands: Sequence[Value], is_lds: bool
) -> Value | None:
    how, untold = instr.payload_if(MemoryAccess), tainted(np.full(len(machine.threads), _UNTOLD))
    if is_lds or not how or instr.row.kind != "load" or how.mask is not None:
        return untold
    pointer = operands[instr.row.pointer]
    if isinstance(pointer, Slot):
        return None
    steps = [pointer.offset] if isinstance(pointer, Remote) else resolve(how.indices, operands)
    if not (how.memref or isinstance(pointer, Remote)) or any(
        isinstance(each, Unknown) for each in steps
    ):
        return untold
    if isinstance(pointer, Remote) and pointer.struct:  # an argument, which has its sample
        return None
    address = np.zeros(len(machine.threads), np.int64)
    for step in steps:
        assert isinstance(step, Int)
        address = address * _SCATTER + machine.per_thread(step.value)

    def datum(offset: int) -> Value:
        return tainted(SURELY + 1 + ((address + offset) * _SCATTER >> 20) % (PERHAPS - 2))

    if not isinstance(how.moved, Vector):
        return datum(0)
    count = math.prod(how.moved.shape)
    if not 0 < count <= MAX_VECTOR or how.moved.shape[1:]:
        return untold
    stride = 1 if how.memref else how.width // count
    return Vec(how.moved.shape, tuple(datum(n * stride) for n in range(count)))
