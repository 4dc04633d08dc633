"""Ops that read or write a whole run of bytes, or a whole memref."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import compress, product
from typing import NamedTuple

import numpy as np

from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Copy, Structured
from ldsx.trace.machine import Machine
from ldsx.trace.semantics import memories
from ldsx.trace.semantics.addresses import address, touch
from ldsx.trace.semantics.control import unknown_op
from ldsx.trace.semantics.memrefs import exact, row_major
from ldsx.trace.semantics.synchronization import alike_threads
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import ONE, ZERO, Int, Mask, Ptr, Slot, Unknown, Value, View, plus, times

_MOST_RUNS = 4096


class _Run(NamedTuple):
    start: Ptr
    length: int
    active: Mask | None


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


def _runs_in(machine: Machine, value: Value, length: int | None) -> list[_Run] | None:
    """All that a copy touches of LDS, in the order of its elements. None if that is not known."""
    if not (whole := run_in(value, length)):
        return []
    if whole[1] is not None:
        return [_Run(whole[0], whole[1], machine.active)] * bool(whole[1])
    if not isinstance(value, View) or value.element_bits % 8:
        return None
    if not all(isinstance(size, Int) and not size.sampled for size in value.sizes):
        return None
    runs: list[_Run] = []
    for sizes, active in alike_threads(machine, value.sizes):
        outer, count = list(sizes), 1
        while outer and not (value.map or value.swizzle):
            if outer[-1] != 1 and exact(value.strides[len(outer) - 1]) != count:
                break
            count *= outer.pop()
        if len(runs) + math.prod(outer) > _MOST_RUNS:
            return None
        for row in product(*map(range, outer)) if count > 0 else ():
            start = address(value, [*map(Int, row), *[ZERO] * (len(sizes) - len(row))])
            runs.append(_Run(start, count * value.element_bits // 8, active))
    return runs


@transfer("copy", 2, 4)
def _copy(instr: Instr, machine: Machine) -> Run:
    copy = instr.payload(Copy)

    def run(*operands: Value) -> None:
        source, destination = operands[copy.source], operands[copy.destination]
        length = exact(plus(ZERO, operands[2])) if operands[2:] else copy.length
        read, written = _runs_in(machine, source, length), _runs_in(machine, destination, length)
        if read is None or written is None or _is_lost(machine, instr, operands[:2]):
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
        _move(machine, instr, read, written, destination)

    return run


@transfer("structured", most=ANY_NUMBER)
def _structured(instr: Instr, machine: Machine) -> Run:
    how, unfollowed = instr.payload_if(Structured), unknown_op(instr, machine)
    if not how or any(each.row.effect not in ("pure", "control") for each in instr.nested()):
        return unfollowed
    reads = [n < how.inputs or how.accumulates for n in range(len(instr.operands))]
    if instr.regions and len(arguments := instr.arguments()) == len(reads):
        reads = [bool(each.users) for each in arguments]

    def run(*operands: Value) -> Value | list[Value] | None:
        runs = [_runs_in(machine, each, None) for each in operands]
        written = [each for listed in runs[how.inputs :] for each in listed or ()]
        is_plain = not any(isinstance(each, Slot) for each in operands)
        if None in runs or not is_plain or _is_lost(machine, instr, operands):
            return unfollowed(*operands)
        if written and _is_undistributed(machine, written):
            return unfollowed(*operands)
        read = [each for listed in compress(runs, reads) for each in listed or ()]
        _move(machine, instr, read, written, operands[-1])
        return None

    return run


def _is_lost(machine: Machine, instr: Instr, operands: Sequence[Value]) -> bool:
    pairs = zip(instr.operands, operands, strict=False)
    return any(isinstance(v, Unknown) and n in machine.slice.may_point_into_lds for n, v in pairs)


def _is_undistributed(machine: Machine, written: list[_Run]) -> bool:
    """Every thread would write all of it, so a later pass is still to share out the work."""
    offset = written[0].start.offset
    is_shared = isinstance(offset, Int) and np.ptp(offset.value) == 0
    return bool(is_shared and machine.active is None and len(machine.threads) > 1)


def _move(
    machine: Machine, instr: Instr, read: list[_Run], written: list[_Run], destination: Value
) -> None:
    for part, (start, length, active) in enumerate((*read, *written)):
        with machine.under(active, machine.control):
            access = touch(machine, instr, "load" if part < len(read) else "store", start, length)
        access.part, access.data = part, (destination,) * (part < len(read))
