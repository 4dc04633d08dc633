"""The second run: where taint starts, waits in LDS, and leaves the kernel."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ldsx.checks.cells import Cells
from ldsx.checks.taint.marks import elements_of, marks_in, marks_in_all, marks_of, tainted
from ldsx.checks.taint.propagation import across_lanes, propagate
from ldsx.ir import flows
from ldsx.ir.dialects import library_row
from ldsx.ir.dialects.vectors import MAX_VECTOR
from ldsx.ir.folding import constant_of
from ldsx.ir.instr import Instr
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import MemoryAccess
from ldsx.syntax.types import PRIVATE, Array, Struct, Vector
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.formulas import resolve
from ldsx.trace.values import LOADED, PERHAPS, SURELY, Int, Mask, Slot, Value, Vec, at_most

_WHOLE_RANGE = 0x7FFF0000
"""A buffer resource of so many bytes clips only the lanes that are sent far away on purpose."""


class Fates(NamedTuple):
    """For each read of unwritten cells, how sure it is that its data does so."""

    leaves: dict[Access, int]
    steers: dict[Access, int]
    """It decides a branch or an address."""


def follow(analysis: Analysis, cells: Cells, blanks: dict[Access, Mask]) -> Fates:
    """`blanks` marks, for each load, the rows of its `Touch` that nothing has written."""
    follower = _Follower(analysis, cells, blanks)
    every = frozenset(instr for body in analysis.kernel.bodies for instr in body.instrs)
    analysis.retrace(every, observer=follower.observe)
    return follower.fates


def _holds_structs(parts: list[Access]) -> bool:
    type = parts[0].buffer.type if parts and parts[0].buffer else None
    while isinstance(type, Array):
        type = type.element
    return isinstance(type, Struct)


def _stored_value(instr: Instr, how: MemoryAccess, operands: Sequence[Value]) -> Value:
    if instr.row.pointer or instr.row.opcode == "buffer_access":
        return operands[0]
    return (
        operands[-1]
        if how.mask is not None
        else operands[1]
        if operands[1:] and not how.memref
        else LOADED
    )


class _Follower:
    """Each suspect load has a number from 1, which marks the data that came from it."""

    def __init__(self, analysis: Analysis, cells: Cells, blanks: dict[Access, Mask]) -> None:
        self.analysis, self.cells, self.blanks = analysis, cells, blanks
        self.reads = list(blanks)
        self.marks = {access: SURELY + number for number, access in enumerate(blanks, 1)}
        self.fates = Fates({}, {})
        self.memory = np.zeros(cells.count, np.int64)
        self.executions: Counter[Instr] = Counter()

    def observe(
        self,
        machine: Machine,
        instr: Instr,
        operands: Sequence[Value],
        parts: list[Access],
        ran: bool,
    ) -> Value | None:
        """The op's result where taint decides it; None leaves the result as it is."""
        row = instr.row
        if parts:
            return self._in_lds(machine, instr, operands, parts)
        if row.effect == "control":
            self._note(
                machine, self.fates.steers, marks_in(machine.values(flows.control_operands(instr)))
            )
        elif marks_in(operands) is None:
            pass
        elif row.effect == "memory":
            self._outside_lds(machine, instr, operands)
        elif row.opcode != "call" or instr.symbol not in machine.kernel.module.by_symbol:
            known = library_row(instr.symbol) if row.opcode == "call" and instr.symbol else None
            instr = instr.as_row(*known) if known else instr
            if instr.row.effect not in ("pure", "alias") and instr.row.taint == "flows":
                self._note(machine, self.fates.leaves, marks_in(operands), PERHAPS)
            return propagate(machine, instr, operands, ran)
        return None

    def _note(
        self,
        machine: Machine,
        fates: dict[Access, int],
        marks: Lanes | None,
        sureness: int = SURELY,
    ) -> None:
        if marks is not None:
            control = machine.control
            marks = at_most(marks, PERHAPS if control.doubt or control.selected else sureness)
            for mark in set(
                (marks if machine.active is None else marks[machine.active]).tolist()
            ) - {0}:
                read = self.reads[mark % PERHAPS - 1]
                fates[read] = max(fates.get(read, 0), mark - mark % PERHAPS)

    def _in_lds(
        self, machine: Machine, instr: Instr, operands: Sequence[Value], parts: list[Access]
    ) -> Value | None:
        # The first run's twin of each access has the footprint that `cells` knows.
        done, how = self.executions[instr], instr.payload_if(MemoryAccess)
        self.executions[instr] += len(parts)
        twins = self.analysis.accesses.get(instr.op, [])[done : done + len(parts)]
        if instr.row.opcode == "copy":
            self._copy(machine, twins, parts[0].data)
        elif how and parts[0].kind == "load":
            self._note(machine, self.fates.steers, _address_marks(instr, how, operands))
            return self._load(machine, how, twins)
        else:
            self._store(twins, _stored_value(instr, how, operands) if how else LOADED)
        return None

    def _columns(self, machine: Machine, parts: list[Access]) -> list[Value]:
        """The taint in each cell of what each thread reads."""
        columns: list[Value] = []
        for part in parts:
            if not part.footprint or not part.proves_address:
                return []
            touch = self.cells.of(part.footprint)
            marks = self.memory[touch.cells]
            if part in self.blanks:
                marks = np.where(self.blanks[part], self.marks[part], marks)
            count = part.footprint.width // self.cells.width
            for cell in range(count):
                column = np.zeros(len(machine.threads), np.int64)
                column[touch.threads[cell::count]] = marks[cell::count]
                columns.append(tainted(column))
        return columns

    def _copy(self, machine: Machine, parts: list[Access], destination: Sequence[Value]) -> None:
        """A struct has padding that nothing writes, so only a wholly unwritten run counts."""
        marks = marks_in_all(self._columns(machine, parts[:1])) if destination else None
        if len(parts) == 1 and destination:
            sureness = PERHAPS if isinstance(destination[0], Slot) else SURELY
            self._note(machine, self.fates.leaves, marks, sureness)
        self._store([part for part in parts if part.kind == "store"], tainted(marks))

    def _load(self, machine: Machine, how: MemoryAccess, parts: list[Access]) -> Value | None:
        columns, type = self._columns(machine, parts), how.moved
        if marks_in(columns) is None:
            return None
        count = math.prod(type.shape) if isinstance(type, Vector) else 0
        is_even = 0 < count <= MAX_VECTOR and not (len(columns) % count and count % len(columns))
        if not (isinstance(type, Vector) and is_even) or _holds_structs(parts):
            return tainted(marks_in_all(columns))
        starts = (index * len(columns) // count for index in range(count))
        step = max(1, len(columns) // count)
        made = Vec(
            type.shape, tuple(tainted(marks_in_all(columns[at : at + step])) for at in starts)
        )
        # A transposing load hands each lane's bytes to other lanes.
        return across_lanes(machine, [made]) if how.transposing else made

    def _store(self, parts: list[Access], value: Value) -> None:
        """Taint that is only parked in LDS is followed from there."""
        elements = value.elements if isinstance(value, Vec) else (value,)
        cells = sum(part.footprint.width for part in parts if part.footprint) // self.cells.width
        is_whole, done = all(part.footprint and part.proves_address for part in parts), 0
        for part in parts:
            if part.footprint:
                touch = self.cells.of(part.footprint)
                count = part.footprint.width // self.cells.width
                for cell in range(count):
                    first = (done + cell) * len(elements) // cells
                    last = max(first + 1, (done + cell + 1) * len(elements) // cells)
                    marks, where = marks_in_all(elements[first:last]), touch.cells[cell::count]
                    self.memory[where] *= part.kind == "atomic"
                    if marks is not None and is_whole:
                        np.maximum.at(self.memory, where, marks[touch.threads[cell::count]])
                done += count

    def _outside_lds(self, machine: Machine, instr: Instr, operands: Sequence[Value]) -> None:
        row, how = instr.row, instr.payload_if(MemoryAccess)
        if not how or (row.kind and isinstance(operands[row.pointer], Slot)):
            return
        if row.kind:
            self._note(machine, self.fates.steers, _address_marks(instr, how, operands))
        if row.kind == "load" or (not row.kind and instr.results and not how.atomic):
            return
        value, sureness = _stored_value(instr, how, operands), SURELY
        mask = machine.vector_mask if how.mask is None else operands[how.mask]
        marks = marks_of(value)
        if marks is not None and isinstance(mask, Vec):
            pairs = zip(elements_of(value, len(mask.elements)), mask.elements, strict=True)
            marks = marks_in(_where_stored(each, on) for each, on in pairs)
        elif mask is not None or how.space == PRIVATE or (how.vector and how.vector.clipped):
            sureness = PERHAPS
        if marks is not None and how.bounded:
            marks, clipped = _inside_resource(machine, instr, operands, marks)
            sureness = PERHAPS if clipped else sureness
        self._note(machine, self.fates.leaves, marks, sureness)


def _address_marks(instr: Instr, how: MemoryAccess, operands: Sequence[Value]) -> Lanes | None:
    return marks_in([operands[instr.row.pointer], *resolve(how.indices, operands)])


def _where_stored(element: Value, on: Value) -> Value:
    marks = marks_of(element)
    if marks is None or not isinstance(on, Int):
        return tainted(marks, PERHAPS)
    return tainted(marks * (on.value != 0), PERHAPS if on.sampled or on.steered else SURELY)


def _inside_resource(
    machine: Machine, instr: Instr, operands: Sequence[Value], marks: Lanes
) -> tuple[Lanes, bool]:
    """The marks of the lanes that a buffer store keeps, and whether it may drop more of them."""
    resource = instr.operands[1].definer if instr.operands[2:] else None
    if resource and resource.name == "rocdl.make.buffer.rsrc" and resource.operands[2:]:
        size, offset = constant_of(resource.operands[2]) or 0, operands[2]
        if size % (1 << 32) >= _WHOLE_RANGE and isinstance(offset, Int):
            return marks * (offset.value >= 0), bool(offset.steered)
    return marks, not (marks if machine.active is None else marks[machine.active]).all()
