"""Loads, stores and atomics: the address of each thread, at memref, vector and LLVM level."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import product

import numpy as np

from ldsx.ir.form import require
from ldsx.ir.instr import Instr
from ldsx.ir.integers import wrap
from ldsx.ir.payloads import MemoryAccess, VectorAccess
from ldsx.syntax.types import WORKGROUP, Pointer, Scalar, Vector, bits_of, size_of
from ldsx.trace.events import Access, Control, GlobalAccess
from ldsx.trace.machine import Machine, control_by
from ldsx.trace.semantics import memories
from ldsx.trace.semantics.addresses import address, bad_index, touch
from ldsx.trace.semantics.formulas import evaluator_of
from ldsx.trace.semantics.memrefs import exact, view_of
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import (
    LOADED,
    ONE,
    ZERO,
    Aggregate,
    Int,
    Ptr,
    Remote,
    Slot,
    UndecidedError,
    Unknown,
    Value,
    Vec,
    View,
    as_unknown,
    constant,
    plus,
)

_WIDEST = 16
_MAX_PARTS = 4096
_MAX_FEEDERS = 256
_BYTE = Scalar("i8", 8)


class _Site:
    def __init__(self, instr: Instr, machine: Machine) -> None:
        self.instr, self.machine, self.how = instr, machine, instr.payload(MemoryAccess)
        self.kind, self.position = instr.row.kind or "load", instr.row.pointer
        require(self.position < len(instr.operands), "an operand is missing")
        self.may_be_lds = instr in machine.trace.sites or instr in machine.slice.may_access
        is_fed = self.kind == "store" and self.may_be_lds and machine.slice.counts_global_traffic
        self.fed_by = _feeding_loads(instr) if is_fed else ()
        self.stores_data = self.kind != "load" and not self.how.memref
        self.loads_pointer = isinstance(self.how.moved, Pointer)
        self.indices = evaluator_of(self.how.indices)

    def run(self, *operands: Value) -> Value:
        machine, target = self.machine, operands[self.position]
        if isinstance(target, Slot):
            return self._kept(target, operands)
        for stored in operands if self.stores_data else ():
            if stored is not target and isinstance(stored, Ptr | Slot | Aggregate):
                machine.leaked |= bool(machine.pointers_in([stored]))
        events = machine.trace.events
        first = len(events)
        if isinstance(target, View):
            self._through_view(target, operands)
        elif isinstance(target, Ptr):
            self._through_pointer(target, operands)
        elif isinstance(target, Vec) and any(isinstance(each, Ptr) for each in target.elements):
            pointers = [
                p if isinstance(p, Ptr) else Ptr(None, as_unknown(p)) for p in target.elements
            ]
            self._masked(pointers, operands, contiguous=False)
        else:
            return self._elsewhere(target, operands)
        for part, access in enumerate(events[first:]):
            if isinstance(access, Access):
                access.part, access.data = part, operands[: self.position]
                access.scopes, access.fed_by = self.how.scopes, () if part else self.fed_by
                access.window = target.window if isinstance(target, View) else None
        return memories.unknown_data(machine, self.how.moved) if self.loads_pointer else LOADED

    def _elsewhere(self, target: Value, operands: Sequence[Value]) -> Value:
        """The pointer is not known to be into LDS."""
        machine, moved = self.machine, self.how.moved
        if isinstance(target, Remote) and target.struct and self.kind == "load":
            offset = exact(target.offset)
            if (
                isinstance(moved, Scalar)
                and moved.is_integer
                and moved.bits <= 64
                and offset is not None
            ):
                return machine.sample(f"{target.struct}.{offset}", bits=moved.bits)
        is_global = all(
            isinstance(each, Remote)
            for each in (target.elements if isinstance(target, Vec) else [target])
        )
        if isinstance(target, Aggregate):  # a whole Fortran array
            machine.escape(self.instr, operands)
        elif self.how.space == WORKGROUP or (self.may_be_lds and not is_global):
            touch(machine, self.instr, self.kind, Ptr(None, as_unknown(target)), self.how.width)
        else:
            count_global(machine, self.instr, self.how.width, self.kind == "store")
        return memories.unknown_data(machine, moved)

    def _kept(self, slot: Slot, operands: Sequence[Value]) -> Value:
        machine, how = self.machine, self.how
        is_plain = how.mask is None and not (
            how.vector and (how.vector.strided or how.vector.axes[1:])
        )
        if how.memref:
            element = address(view_of(Ptr(None, slot.offset), how.memref), self.indices(operands))
            slot = Slot(slot.memory, element.offset)
        if self.kind == "load":
            return memories.load(machine, slot, how.moved) if is_plain else LOADED
        length = None if how.length is None else exact(plus(ZERO, operands[how.length]))
        if length is not None and 0 < length <= _MAX_PARTS:
            memories.store(machine, slot, Vector((length,), _BYTE), operands[1])
        elif self.kind == "store" and self.position and is_plain:
            memories.store(machine, slot, how.moved, operands[0])
        else:
            memories.lose(machine, slot, *operands)
        return LOADED

    def _through_pointer(self, pointer: Ptr, operands: Sequence[Value]) -> None:
        how = self.how
        width = how.width if how.length is None else constant(operands[how.length])
        if how.memref or not (width or how.length):
            why = as_unknown(pointer.offset) if isinstance(pointer.offset, Unknown) else None
            pointer = Ptr(
                pointer.buffer, why or Unknown("the size of a type that ldsx does not know")
            )
        elif not width:
            self.machine.record(self.instr, self.kind, pointer.buffer, None)
            return
        if how.mask is not None and isinstance(how.moved, Vector) and not how.memref:
            starts = range(0, width, size_of(how.moved.element) or 1)
            pointers = [Ptr(pointer.buffer, plus(pointer.offset, Int(at))) for at in starts]
            self._masked(pointers or [pointer], operands, contiguous=True)
        elif pointer.partly and not self.machine.slice.counts_global_traffic:
            self._run_of([pointer.partly[1]], [pointer.partly[0]], width, contiguous=False)
        else:
            touch(self.machine, self.instr, self.kind, pointer, width)

    def _masked(self, pointers: list[Ptr], operands: Sequence[Value], contiguous: bool) -> None:
        mask = LOADED if self.how.mask is None else operands[self.how.mask]
        bits = [_element(mask, (index,)) for index in range(len(pointers))]
        self._run_of(pointers, bits, self.how.width // len(pointers), contiguous)

    def _through_view(self, view: View, operands: Sequence[Value]) -> None:
        how, indices = self.how, self.indices(operands)
        if len(indices) != len(view.sizes) or not how.memref:
            raise UndecidedError(Unknown("a memref whose rank is not that of its type"))
        if how.vector and isinstance(how.moved, Vector):
            self._vector(view, indices, operands, how.vector, how.moved)
            return
        access = touch(self.machine, self.instr, self.kind, address(view, indices), how.width)
        if access.footprint and not view.map and not isinstance(how.moved, Vector):
            access.bad_index = bad_index(view, indices, access.footprint.threads)
            self.machine.note_indices(access, view, indices)

    def _vector(
        self,
        view: View,
        indices: Sequence[Value],
        operands: Sequence[Value],
        layout: VectorAccess,
        moved: Vector,
    ) -> None:
        """Access each row of a vector; a row that is masked or strided, element by element."""
        how, (axes, clipped, strided) = self.how, layout
        offsets = None if how.offsets is None else operands[how.offsets]
        mask = self.machine.vector_mask if how.mask is None else operands[how.mask]
        inner = view.strides[axes[-1]] if axes[-1] is not None and not view.map else ZERO
        is_unit = isinstance(inner, Int) and bool(np.all(inner.value == 1))
        dense = offsets is None and (is_unit or not strided)
        bits = bits_of(moved.element) or view.element_bits
        counted = zip(moved.shape or (1,), axes, strict=True)
        rows = [range(n if axis is not None or offsets else 1) for n, axis in counted]
        simple = dense and mask is None and not clipped
        if not 0 < math.prod(map(len, rows[:-1] if simple else rows)) <= _MAX_PARTS:
            raise UndecidedError(Unknown("a huge or empty vector"))

        def place(position: tuple[int, ...]) -> list[Value]:
            at = list(indices)
            if offsets:
                at[-1] = plus(plus(ZERO, _element(offsets, position)), at[-1])
            for step, axis in zip(position, axes, strict=False):
                if step and axis is not None and not offsets:
                    at[axis] = plus(Int(step), at[axis])
            return at

        for row in product(*rows[:-1]):
            if simple:
                width = -(-len(rows[-1]) * bits // 8)
                touch(self.machine, self.instr, self.kind, address(view, place(row)), width)
                continue
            pointers, enabled = [], []
            for position in ((*row, column) for column in rows[-1]):
                at = place(position)
                pointers.append(address(view, at))
                on = (
                    _element(mask, _in_memref_order(position, axes) if strided else position)
                    if mask
                    else ONE
                )
                for axis in clipped:
                    on = _and_below(on, at[axis], view.sizes[axis])
                enabled.append(on)
            self._run_of(pointers, enabled, -(-bits // 8), dense)

    def _run_of(
        self, pointers: list[Ptr], enabled: Sequence[Value], width: int, contiguous: bool
    ) -> None:
        """Access neighbouring elements: as one run if the same threads take them all."""
        machine = self.machine
        known = [on for on in enabled if isinstance(on, Int)]
        alike = len(known) == len(enabled) and all(
            np.all((on.value != 0) == (known[0].value != 0)) for on in known
        )
        if contiguous and alike:
            merged = reduce(lambda first, other: first.derive(other, first.value), known)
            pointers, enabled, width = pointers[:1], [merged], width * len(pointers)
        for pointer, on in zip(pointers, enabled, strict=True):
            if isinstance(on, Int):
                active, control = machine.split(on)[0], control_by(on)
            else:
                active, control = (
                    machine.active,
                    Control(doubt=on if isinstance(on, Unknown) else LOADED),
                )
            if isinstance(active, bool):
                machine.record(self.instr, self.kind, pointer.buffer, None)
                continue
            with machine.under(active, machine.control.joined(control)):
                touch(machine, self.instr, self.kind, pointer, width)


def _element(vector: Value, position: tuple[int, ...]) -> Value:
    if not isinstance(vector, Vec):
        return vector
    position, shape = position or (0,), vector.shape or (1,)
    if len(position) != len(shape) or any(at >= n for at, n in zip(position, shape, strict=True)):
        return Unknown("a mask or an index of another shape")
    return vector.elements[int(np.ravel_multi_index(position, shape))]


def _in_memref_order(position: tuple[int, ...], axes: Sequence[int | None]) -> tuple[int, ...]:
    """A transfer's mask follows the memref's order of axes, and has none for a broadcast."""
    pairs = sorted(
        (axis, step) for axis, step in zip(axes, position, strict=True) if axis is not None
    )
    return tuple(step for _, step in pairs)


def _and_below(on: Value, index: Value, size: Value) -> Value:
    if not (isinstance(on, Int) and isinstance(index, Int) and isinstance(size, Int)):
        return as_unknown(next(each for each in (on, index, size) if not isinstance(each, Int)))
    return on.derive(index, 0).derive(size, wrap((on.value != 0) & (index.value < size.value), 1))


def _feeding_loads(store: Instr) -> tuple[Instr, ...]:
    """The loads whose data a store writes, with nothing but arithmetic between."""
    loads, todo, seen = [], list(store.operands[:1]), set[Instr]()
    while todo and len(seen) < _MAX_FEEDERS:
        if (definer := todo.pop().definer) and definer not in seen:
            seen.add(definer)
            if definer.row.effect == "memory":
                loads.append(definer)
            elif definer.row.effect in ("pure", "alias"):
                todo += definer.operands
    return tuple(loads)


def count_global(machine: Machine, instr: Instr, width: int, stores: bool) -> None:
    if machine.slice.counts_global_traffic:
        instructions = max(1, -(-width // _WIDEST))
        machine.trace.events.append(GlobalAccess(instr, machine.active, instructions, stores))


@transfer("access", 1, ANY_NUMBER)
def _access(instr: Instr, machine: Machine) -> Run:
    run: Run = _Site(instr, machine).run
    if instr in machine.slice.handed_loads:
        from ldsx.trace.waiting.handed_values import with_handed_value

        run = with_handed_value(instr, machine, run)
    if machine.target.per_lane_transfers:  # such a chip also keeps barriers in plain words of LDS
        from ldsx.trace.waiting.polls import with_barrier_words

        return with_barrier_words(instr, machine, run)
    return run


@transfer("buffer_access", most=ANY_NUMBER)
def _buffer_access(instr: Instr, machine: Machine) -> Run:
    width = instr.payload(MemoryAccess).width

    def run(*_: Value) -> Value:
        count_global(machine, instr, width, not instr.results)
        return LOADED

    return run
