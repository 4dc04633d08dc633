"""Ops that copy a whole run of bytes."""

from __future__ import annotations

from functools import reduce

from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Copy
from ldsx.trace.machine import Machine
from ldsx.trace.semantics import memories
from ldsx.trace.semantics.addresses import address, touch
from ldsx.trace.semantics.memrefs import exact, row_major
from ldsx.trace.transfer import Run, transfer
from ldsx.trace.values import ONE, ZERO, Int, Ptr, Slot, Unknown, Value, View, plus, times


def run_in(value: Value, length: int | None) -> tuple[Ptr, int | None] | None:
    """Where a copy touches LDS and for how long, if that is one run of known length."""
    if isinstance(value, Ptr):
        return value, length
    if not isinstance(value, View):
        return None
    count = exact(reduce(times, value.sizes, plus(ZERO, ONE)))
    dense = list(map(exact, value.strides)) == list(map(exact, row_major(value.sizes)))
    whole = count is not None and dense and not (value.map or value.swizzle)
    start = address(value, [Int(0)] * len(value.sizes))
    return start, -(-(count or 0) * value.element_bits // 8) if whole else None


@transfer("copy", 2, 4)
def _copy(instr: Instr, machine: Machine) -> Run:
    copy = instr.payload(Copy)
    may_be_lds = [each in machine.slice.may_point_into_lds for each in instr.operands[:2]]

    def run(*operands: Value) -> None:
        source, destination = operands[copy.source], operands[copy.destination]
        length = exact(plus(ZERO, operands[2])) if operands[2:] else copy.length
        read, written = run_in(source, length), run_in(destination, length)
        is_lost = any(
            may and isinstance(each, Unknown)
            for may, each in zip(may_be_lds, operands, strict=False)
        )
        if is_lost or any(each and each[1] is None for each in (read, written)):
            machine.escape(instr, operands)
            return
        if isinstance(source, Slot) and isinstance(destination, Slot) and length is not None:
            memories.copy(machine, source, destination, length)
        elif isinstance(destination, Slot):
            memories.lose(machine, destination, *[source] * isinstance(source, Slot))
        elif isinstance(source, Slot):
            machine.leaked |= bool(
                machine.pointers_in([held for _, held in source.memory.cells.values()])
            )
        if read and read[1]:
            touch(machine, instr, "load", read[0], read[1]).data = (destination,)
        if written and written[1]:
            touch(machine, instr, "store", written[0], written[1]).part = bool(read)

    return run
