"""Reading and writing the memory whose contents the evaluator keeps."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ldsx.syntax.types import WORKGROUP, Pointer, Scalar, Type, Vector, bits_of, element_of, size_of
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.layouts import (
    bits_in,
    field_of,
    from_bits,
    leaves,
    regrouped,
    reinterpreted,
)
from ldsx.trace.values import (
    LOADED,
    UNDEFINED,
    Aggregate,
    Int,
    Mask,
    Memory,
    Remote,
    Slot,
    Unknown,
    Value,
    Vec,
    as_unknown,
    plain,
    steer,
)

_WIDEST_CELL = 16
_MOST_PLACES = 64
"""Threads that store to more places than this at once make the variable unknown."""


def unknown_data(machine: Machine, type: Type) -> Value:
    """Data from memory that is not kept, where no pointer is into LDS unless one leaked."""
    is_clean = isinstance(type, Pointer) and type.space != WORKGROUP
    return Remote(LOADED) if is_clean and not (machine.leaked or machine.exposed) else LOADED


def _width(type: Type) -> int:
    return -(-(bits_of(type) or 8) // 8)


def _scalars(type: Type, value: Value) -> Iterator[tuple[int, Type, Value]]:
    for path, start, leaf in leaves(type):
        part = field_of(value, path)
        if isinstance(leaf, Vector) and (bits_of(leaf.element) or 0) >= 8:
            count, step = math.prod(leaf.shape), _width(leaf.element)
            elements = part.elements if isinstance(part, Vec) else (part,) * min(count, 1 << 12)
            yield from ((start + n * step, leaf.element, each) for n, each in enumerate(elements))
        else:
            yield start, leaf, part


def memory_holding(type: Type, value: Value) -> Memory:
    return Memory({start: (leaf, part) for start, leaf, part in _scalars(type, value)})


def _places(machine: Machine, offset: Int) -> list[tuple[int, Mask | None]]:
    """Each offset that an active thread has, with the threads that have it."""
    if isinstance(offset.value, int):
        return [(offset.value, None)]
    taken = np.unique(offset.value if machine.active is None else offset.value[machine.active])
    machine.spend(len(taken) // 4)
    return [(at, None if len(taken) == 1 else offset.value == at) for at in taken.tolist()]


def load(machine: Machine, slot: Slot, type: Type) -> Value:
    if not isinstance(slot.offset, Int):
        machine.leaked |= any(_may_hold_lds(held) for _, held in slot.memory.cells.values())
        return unknown_data(machine, type) if slot.memory.is_constant else as_unknown(slot.offset)
    found: Value = UNDEFINED
    for at, threads in _places(machine, slot.offset):
        value = _read(machine, slot.memory, at, type)
        value = LOADED if value is UNDEFINED and threads is not None else value
        found = value if threads is None else machine.merge(threads, value, found)
    return steer(found, slot.offset.sampled | slot.offset.steered)


def _may_hold_lds(value: Value) -> bool:
    return not isinstance(value, Int | Remote)


def _read(machine: Machine, memory: Memory, at: int, type: Type) -> Value:
    if (cell := memory.cells.get(at)) and _width(cell[0]) == _width(type):
        if isinstance(type, Scalar | Pointer) or type == cell[0]:
            held = cell[1] if type == cell[0] else plain(cell[1])
            return reinterpreted(machine, held, cell[0], type)
    if isinstance(type, Vector) and (bits_of(type.element) or 0) >= 8:
        starts = range(at, at + _width(type), _width(type.element))
        return Vec(type.shape, tuple(_read(machine, memory, n, type.element) for n in starts))
    if isinstance(type, Scalar | Pointer) and _width(type) <= 8:
        parts = [_byte(machine, memory, n) for n in range(at, at + _width(type))]
        if all(part is memory.rest for part in parts):
            return UNDEFINED if memory.rest is UNDEFINED else unknown_data(machine, type)
        parts = [LOADED if part is UNDEFINED else part for part in parts]
        return from_bits(machine, regrouped(parts, 8, 8 * len(parts))[0], type)
    fields = {path: (start, leaf) for path, start, leaf in leaves(type) if path}
    read = {path: _read(machine, memory, at + n, leaf) for path, (n, leaf) in fields.items()}
    return Aggregate(read) if read else LOADED


def _byte(machine: Machine, memory: Memory, at: int) -> Value:
    for start in range(at, at - _WIDEST_CELL, -1):
        if (cell := memory.cells.get(start)) and start + (width := _width(cell[0])) > at:
            bits = bits_in(machine, plain(cell[1]), element_of(cell[0]))
            return regrouped([bits], 8 * width, 8)[at - start] if width <= 8 else LOADED
    return memory.rest


def store(machine: Machine, slot: Slot, type: Type, value: Value) -> None:
    places = _places(machine, slot.offset) if isinstance(slot.offset, Int) else []
    if not 0 < len(places) <= _MOST_PLACES or slot.memory.is_lost:
        lose(machine, slot, value)
        return
    assert isinstance(slot.offset, Int)
    value = steer(value, slot.offset.sampled | slot.offset.steered | machine.control.steered)
    for at, threads in places:
        if threads is not None and machine.active is not None:
            threads = threads & machine.active
        choice = machine.doubt or (machine.active if threads is None else threads)
        for start, leaf, part in _scalars(type, value):
            _write(machine, slot.memory, at + start, leaf, part, choice)


def _write(
    machine: Machine,
    memory: Memory,
    at: int,
    type: Type,
    value: Value,
    choice: Mask | Unknown | None,
) -> None:
    if choice is not None:
        value = machine.merge(choice, value, _read(machine, memory, at, type))
    cells, width = memory.cells, _width(type)
    if not (at in cells and _width(cells[at][0]) == width):
        for start in range(at - _WIDEST_CELL + 1, at + width):
            if start in cells and start + _width(cells[start][0]) > at:
                machine.leaked |= bool(machine.pointers_in([cells.pop(start)[1]]))
                memory.rest = LOADED
    cells[at] = type, value


def lose(machine: Machine, slot: Slot, *written: Value) -> None:
    """Something was written to a variable, but ldsx does not know what or where."""
    machine.leaked |= bool(machine.pointers_in([slot, *written]))


def copy(machine: Machine, source: Slot, destination: Slot, length: int) -> None:
    first = source.offset.value if isinstance(source.offset, Int) else None
    if not isinstance(first, int) or not isinstance(destination.offset, Int):
        lose(machine, destination, *(held for _, held in source.memory.cells.values()))
        return
    cells = [item for item in source.memory.cells.items() if first <= item[0] < first + length]
    covered = sum(size_of(type) or 1 for _, (type, _) in cells)
    if covered != length and (destination.memory.cells or source.memory.rest is not UNDEFINED):
        lose(machine, destination)
    for start, (type, value) in cells:
        if start + _width(type) <= first + length:
            store(
                machine,
                Slot(destination.memory, destination.offset + Int(start - first)),
                type,
                value,
            )
