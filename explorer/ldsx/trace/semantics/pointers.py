"""LLVM's pointers, and the globals that they start from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Conversion, Offset
from ldsx.syntax.types import (
    FLAT,
    Array,
    Pointer,
    Struct,
    Type,
    Vector,
    element_of,
    field_offsets,
    size_of,
    width_of,
)
from ldsx.trace.cfg import run_region
from ldsx.trace.machine import Machine
from ldsx.trace.semantics import fortran_builtins, memrefs
from ldsx.trace.semantics.formulas import resolve
from ldsx.trace.semantics.layouts import elementwise, to_integer, to_pointer
from ldsx.trace.semantics.memories import memory_holding
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import (
    FAR,
    LOADED,
    ZERO,
    Code,
    Int,
    Ptr,
    Remote,
    Slot,
    Unknown,
    Value,
    absolute,
    constant,
    partly_inside,
    plus,
    times,
)

_UNPLACED = Unknown("an address outside LDS")


def advanced(pointer: Value, by: Int | Unknown) -> Value:
    if isinstance(pointer, Ptr):
        threads, inside = pointer.partly or (None, pointer)
        moved = Ptr(inside.buffer, plus(inside.offset, by), inside.masks)
        return moved if threads is None else partly_inside(threads, moved)
    if isinstance(pointer, Slot | Remote):
        return replace(pointer, offset=plus(pointer.offset, by))
    return pointer


@transfer("address_of")
def _address_of(instr: Instr, machine: Machine) -> Run:
    module, symbol = machine.kernel.module, instr.symbol or ""
    if buffer := module.globals.get(symbol):
        return lambda: memrefs.whole(buffer)
    if symbol in module.by_symbol:
        return lambda: Code(symbol)
    if (declared := module.declared.get(symbol)) and declared.contents:
        return lambda: _table(machine, symbol)
    elsewhere = Remote(LOADED) if declared else Unknown(f"the address of @{symbol}")
    return lambda: fortran_builtins.builtin(machine, symbol) or elsewhere


def _table(machine: Machine, symbol: str) -> Value:
    """A constant's initial value is computed the first time that its address is taken."""
    if symbol not in machine.tables:
        machine.tables[symbol] = Remote(LOADED)  # ends a cycle
        declared = machine.kernel.module.declared[symbol]
        assert declared.contents
        root = declared.contents()
        machine.slice.instrs.update(root.nested())
        for value in run_region(machine, root.regions[0])[:1]:
            if not isinstance(value, Unknown):
                machine.tables[symbol] = Slot(memory_holding(declared.type, value))
    return machine.tables[symbol]


@transfer("offset", 1, ANY_NUMBER)
def _element_pointer(instr: Instr, machine: Machine) -> Run:
    element, indices = instr.payload(Offset)
    array = Array(None, element)

    def step(pointer: Value, *positions: Value) -> Value:
        return advanced(pointer, _offset_in(array, positions))

    return lambda *operands: elementwise(step, operands[0], *resolve(indices, operands))


def _offset_in(type: Type, positions: Sequence[Value]) -> Int | Unknown:
    offset: Int | Unknown = ZERO
    for position in positions:
        offsets = field_offsets(type) if isinstance(type, Struct) else None
        if isinstance(type, Struct) and offsets and 0 <= constant(position) < len(type.fields):
            offset = plus(offset, Int(offsets[constant(position)]))
            type = type.fields[constant(position)]
        elif isinstance(type, Array | Vector) and (size := size_of(type.element)) is not None:
            offset = plus(offset, position if size == 1 else times(Int(size), position))
            type = type.element
        else:
            return Unknown("the size of a type that ldsx does not know")
    return offset


@transfer("mask_pointer", 2)
def _mask_pointer(instr: Instr, machine: Machine) -> Run:
    """The pointer keeps its buffer, and moves back by the bits that are cleared."""

    def masked(pointer: Value, mask: Value) -> Value:
        address = absolute(pointer, machine.bases) if isinstance(pointer, Ptr) else _UNPLACED
        if not isinstance(address, Int) or not isinstance(mask, Int):
            return advanced(pointer, plus(address, mask))
        if np.any(mask.value >= 0) or np.any(mask.value < -FAR):
            return advanced(pointer, Unknown("a mask that clears a pointer's upper bits"))
        return advanced(pointer, address.derive(mask, -(address.value & ~mask.value)))

    return lambda *operands: elementwise(masked, *operands)


def _space(type: Type) -> int:
    pointer = element_of(type)
    return pointer.space if isinstance(pointer, Pointer) else FLAT


@transfer("pointer_to_integer", 1)
def _to_integer(instr: Instr, machine: Machine) -> Run:
    source, result, *_ = instr.payload(Conversion)
    space, bits = _space(source), min(64, width_of(result))
    return lambda pointers: elementwise(
        lambda each: to_integer(machine, each, space, bits), pointers
    )


@transfer("integer_to_pointer", 1)
def _to_pointer(instr: Instr, machine: Machine) -> Run:
    space = _space(instr.payload(Conversion).result)
    # Only an integer that was computed from a pointer into LDS can be one again.
    derived = instr.operands[0] in machine.slice.may_point_into_lds
    return lambda numbers: elementwise(
        lambda each: to_pointer(machine, each, space, derived), numbers
    )
