"""The second run: where taint starts, waits in LDS, and leaves the kernel."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ldsx.checks.atomics import is_update
from ldsx.checks.cells import Cells
from ldsx.checks.taint.doubts import Doubts
from ldsx.checks.taint.marks import elements_of, marks_by_bit, marks_in, marks_of, mixed, tainted
from ldsx.checks.taint.padding import Padding, fields_of, in_fields, is_only_stored
from ldsx.checks.taint.propagation import across_lanes, propagate
from ldsx.ir import flows
from ldsx.ir.dialects import library_row
from ldsx.ir.dialects.vectors import MAX_VECTOR
from ldsx.ir.folding import constant_of
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import MemoryAccess, Structured
from ldsx.syntax.types import PRIVATE, Array, Struct, Vector, size_of
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.formulas import resolve
from ldsx.trace.semantics.layouts import leaves
from ldsx.trace.values import (
    LOADED,
    PERHAPS,
    SURELY,
    Aggregate,
    Int,
    Mask,
    Slot,
    Value,
    Vec,
    at_most,
)

_WIDEST_BY_BIT = 1024
"""A copy of more bytes has one mark for each thread, which bounds the memory for marks."""
_WHOLE_RANGE = 0x7FFF0000
"""A buffer resource of so many bytes clips only the lanes that are sent far away on purpose."""


class Fates(NamedTuple):
    """For each read of unwritten cells, how sure it is that its data does so."""

    leaves: dict[Access, int]
    steers: dict[Access, int]
    """It decides a branch or an address."""
    are_final: bool = False
    """No other arguments or data would send it anywhere else."""


def follow(analysis: Analysis, cells: Cells, blanks: dict[Access, Mask]) -> Fates:
    """`blanks` marks, for each load, the rows of its `Touch` that nothing has written."""
    follower = _Follower(analysis, cells, blanks)
    every = frozenset(instr for body in analysis.kernel.with_data.bodies for instr in body.instrs)
    trace = analysis.retrace(every, observer=follower.observe)
    are_final = follower.doubts.are_none(trace) and not follower.padding.is_guessed
    return follower.fates._replace(are_final=are_final)


def _stored_value(instr: Instr, operands: Sequence[Value]) -> Value:
    """For an atomic, all that decides it."""
    position = instr.row.stored
    if instr.row.kind == "atomic":
        return mixed(*(each for n, each in enumerate(operands) if n != instr.row.pointer))
    return LOADED if position is None or position >= len(operands) else operands[position]


def _as_a_whole(bits: Lanes) -> Lanes:
    """One mark for each thread. It is sure only where every bit has one."""
    marks: Lanes = np.maximum(bits.min(0), at_most(bits.max(0), PERHAPS))
    return marks


def _in_fields(load: Instr, type: Struct | Array, bits: Lanes) -> Value:
    """Only a value that is at once taken apart keeps its fields' marks apart."""
    is_taken_apart = all(user.row.opcode == "extract_field" for user in load.results[0].users)
    if not is_taken_apart or size_of(type) != len(bits) // 8:
        return tainted(_as_a_whole(bits[fields_of(type, len(bits))]))
    return Aggregate(
        {
            path: tainted(_as_a_whole(bits[8 * start : 8 * (start + (size_of(leaf) or 1))]))
            for path, start, leaf in leaves(type)
        }
    )


class _Follower:
    """Each suspect load has a number from 1, which marks the data that came from it."""

    def __init__(self, analysis: Analysis, cells: Cells, blanks: dict[Access, Mask]) -> None:
        self.analysis, self.cells, self.blanks = analysis, cells, blanks
        self.reads = list(blanks)
        self.marks = {access: SURELY + number for number, access in enumerate(blanks, 1)}
        self.fates = Fates({}, {})
        self.memory = np.zeros((cells.count, 8 * cells.width), np.int64)
        """The taint that is parked in each bit of each cell."""
        self.padding, self.doubts = Padding(), Doubts(not analysis.trace.is_one_of_many)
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
        self.doubts.see(machine, instr, operands, bool(parts))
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
        whole = instr.payload_if(Structured)
        if whole and not whole.copies:
            self._compute(machine, twins, operands)
        elif whole or instr.row.opcode == "copy":
            self._copy(machine, twins, parts[0].data)
        elif not how:
            self._note(machine, self.fates.leaves, marks_in(operands), PERHAPS)
            self._store(machine, twins, LOADED)
        else:
            self._note_operands(machine, instr, how, operands)
            old = self._load(machine, instr, how, twins) if parts[0].kind != "store" else None
            if parts[0].kind != "load":
                self._store(machine, twins, _stored_value(instr, operands))
            return old
        return None

    def _note_operands(
        self, machine: Machine, instr: Instr, how: MemoryAccess, operands: Sequence[Value]
    ) -> None:
        """All but what it stores. What a mask or a lane's fallback does is not followed."""
        row = instr.row
        if row.kind:
            address = [operands[row.pointer], *resolve(how.indices, operands)]
            self._note(machine, self.fates.steers, marks_in(address))
        if row.kind != "atomic":
            stored = _stored_value(instr, operands)
            others = marks_in(each for each in operands if each is not stored)
            self._note(machine, self.fates.steers, others, PERHAPS)

    def _read(self, machine: Machine, parts: list[Access], is_copied: bool) -> Lanes | None:
        """The taint in what each thread reads, a row for each bit."""
        runs: list[Lanes] = []
        for part in parts:
            if not part.footprint or not part.proves_address:
                return None
            touch = self.cells.of(part.footprint)
            marks = self.memory[touch.cells]
            if part in self.blanks:
                marks[self.blanks[part]] = self.marks[part]
            count = part.footprint.width // self.cells.width
            marks = marks.reshape(-1, 8 * part.footprint.width)
            if part.footprint.width > _WIDEST_BY_BIT:
                marks = _as_a_whole(marks.T)[:, None]
            runs.append(np.zeros((marks.shape[1], len(machine.threads)), np.int64))
            runs[-1][:, touch.threads[::count]] = marks.T
        if not any(run.any() for run in runs):
            return None
        bits = np.concatenate(runs)
        return self.padding.read(parts[0], bits, touch.threads[::count], is_copied)

    def _copy(self, machine: Machine, parts: list[Access], destination: Sequence[Value]) -> None:
        stores = [part for part in parts if part.kind == "store"]
        is_local = any(isinstance(each, Slot) for each in destination)
        is_copied = not (stores or is_local)
        loads = [part for part in parts if part.kind == "load"]
        bits = self._read(machine, loads, is_copied) if loads else None
        if bits is not None and is_local:  # a local variable's contents are not followed
            marks = (bits * in_fields(parts[0], len(bits))[:, None]).max(0)
            self._note(machine, self.fates.leaves, marks, PERHAPS)
        elif bits is not None and not stores:
            self._note(machine, self.fates.leaves, self.padding.leaving(tainted(bits)))
        self._store(machine, stores, tainted(bits))

    def _compute(self, machine: Machine, parts: list[Access], operands: Sequence[Value]) -> None:
        """Where each element goes is not followed."""
        self._note(machine, self.fates.leaves, marks_in(operands), PERHAPS)
        for part in parts:
            if part.kind == "store":
                self._store(machine, [part], LOADED)
            elif (bits := self._read(machine, [part], False)) is not None:
                self._note(machine, self.fates.leaves, bits.max(0), PERHAPS)

    def _load(
        self, machine: Machine, instr: Instr, how: MemoryAccess, parts: list[Access]
    ) -> Value | None:
        bits, type = self._read(machine, parts, is_only_stored(instr)), how.moved
        if bits is None:
            return None
        if isinstance(type, Struct | Array):
            return _in_fields(instr, type, bits)
        if not isinstance(type, Vector):
            return tainted(bits)
        count = math.prod(type.shape)
        if not 0 < count <= MAX_VECTOR or len(bits) % count:
            return tainted(_as_a_whole(bits))
        made = Vec(type.shape, tuple(map(tainted, np.split(bits, count))))
        # A transposing load hands each lane's bytes to other lanes.
        return across_lanes(machine, [made]) if how.transposing else made

    def _store(self, machine: Machine, parts: list[Access], value: Value) -> None:
        """Taint that is only parked in LDS is followed from there."""
        width = 8 * sum(part.footprint.width for part in parts if part.footprint)
        is_whole, done = all(part.footprint and part.proves_address for part in parts), 0
        is_parked = is_whole and width and marks_of(value) is not None
        bits = marks_by_bit(value, width, len(machine.threads)) if is_parked else None
        for part in parts:
            if part.footprint:
                touch, count = self.cells.of(part.footprint), 8 * part.footprint.width
                if not is_update(part.instr):
                    self.memory[touch.cells] = 0
                if bits is not None:
                    writers = touch.threads[:: part.footprint.width // self.cells.width]
                    marks = bits[done : done + count, writers].T.reshape(-1, 8 * self.cells.width)
                    order = np.argsort(marks.max(1), kind="stable")  # the surest is written last
                    where = touch.cells[order]
                    self.memory[where] = np.maximum(self.memory[where], marks[order])
                done += count

    def _outside_lds(self, machine: Machine, instr: Instr, operands: Sequence[Value]) -> None:
        row, how = instr.row, instr.payload_if(MemoryAccess)
        if not how:
            self._note(machine, self.fates.leaves, marks_in(operands), PERHAPS)
            return
        self._note_operands(machine, instr, how, operands)
        is_load = row.kind == "load" or (not row.kind and instr.results and not how.atomic)
        if is_load or (row.kind and isinstance(operands[row.pointer], Slot)):
            return
        value, sureness = _stored_value(instr, operands), SURELY
        mask = machine.vector_mask if how.mask is None else operands[how.mask]
        marks = self.padding.leaving(value)
        if marks is not None and isinstance(mask, Vec):
            pairs = zip(elements_of(value, len(mask.elements)), mask.elements, strict=True)
            marks = marks_in(_where_stored(each, on) for each, on in pairs)
        elif mask is not None or how.space == PRIVATE or (how.vector and how.vector.clipped):
            sureness = PERHAPS
        if marks is not None and how.bounded:
            marks, clipped = _inside_resource(machine, instr, how, operands, marks)
            sureness = PERHAPS if clipped else sureness
        self._note(machine, self.fates.leaves, marks, sureness)


def _where_stored(element: Value, on: Value) -> Value:
    marks = marks_of(element)
    if marks is None or not isinstance(on, Int):
        return tainted(marks, PERHAPS)
    return tainted(marks * (on.value != 0), PERHAPS if on.sampled or on.steered else SURELY)


def _is_zero(variable: Variable) -> bool:
    return constant_of(variable) == 0


def _inside_resource(
    machine: Machine, instr: Instr, how: MemoryAccess, operands: Sequence[Value], marks: Lanes
) -> tuple[Lanes, bool]:
    """The marks of the lanes that a buffer store keeps, and whether it may drop more of them."""
    resource = instr.operands[1].definer if instr.operands[2:] else None
    if resource and resource.name == "rocdl.make.buffer.rsrc" and resource.operands[2:]:
        size, offset = constant_of(resource.operands[2]) or 0, operands[2]
        if size % (1 << 32) >= _WHOLE_RANGE and isinstance(offset, Int):
            return marks * (offset.value >= 0), bool(offset.steered)
        is_plain = all(map(_is_zero, [*resource.operands[1:2], *instr.operands[3:4]]))
        if size and is_plain and isinstance(offset, Int) and "struct" not in instr.name:
            inside = (offset.value >= 0) & (offset.value + how.width <= size)
            return marks * inside, bool(offset.steered or offset.sampled)
    return marks, not (marks if machine.active is None else marks[machine.active]).all()
