"""Ops that copy a whole run of bytes."""

from __future__ import annotations

from functools import reduce

from ldsx.ir.memory_ops import COPIES
from ldsx.syntax.ops import Op
from ldsx.trace.machine import Machine
from ldsx.trace.meanings.addresses import address, touch
from ldsx.trace.meanings.memrefs import exact, row_major
from ldsx.trace.registry import Run, means
from ldsx.trace.values import ONE, ZERO, Int, Ptr, Slot, Value, View, plus, times


def _run_in(value: Value, length: Value | None) -> tuple[Ptr, int | None] | None:
    """Where a copy touches LDS and for how long, if that is one run of known length."""
    if isinstance(value, Ptr):
        return value, exact(plus(ZERO, length)) if length else None
    if not isinstance(value, View):
        return None
    count = exact(reduce(times, value.sizes, plus(ZERO, ONE)))
    dense = list(map(exact, value.strides)) == list(map(exact, row_major(value.sizes)))
    whole = count is not None and dense and not (value.map or value.swizzle)
    start = address(value, [Int(0)] * len(value.sizes))
    return start, -(-(count or 0) * value.element_bits // 8) if whole else None


@means(*COPIES)
def _copy(op: Op, machine: Machine) -> Run:
    def run(first: Value, second: Value, length: Value | None = None, *_: Value) -> None:
        source, destination = (first, second) if op.name == "memref.copy" else (second, first)
        read, written = _run_in(source, length), _run_in(destination, length)
        if isinstance(destination, Slot):
            destination.cells.clear()
        if any(each and each[1] is None for each in (read, written)):
            machine.escape(op, [source, destination])
            return
        if read and read[1]:
            touch(machine, op, "load", read[0], read[1]).data = (destination,)
        if written and written[1]:
            touch(machine, op, "store", written[0], written[1]).part = bool(read)

    return run
