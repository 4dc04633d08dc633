"""The part of flang's FIR and HLFIR that CUDA Fortran's shared arrays need."""

from __future__ import annotations

import re

from ldsx.syntax.ops import Op
from ldsx.syntax.types import size_of
from ldsx.trace.machine import Machine
from ldsx.trace.meanings import ids
from ldsx.trace.meanings.pointers import advanced
from ldsx.trace.registry import Run, means
from ldsx.trace.values import (
    ONE,
    UNDEFINED,
    ZERO,
    Aggregate,
    Int,
    Slot,
    Unknown,
    Value,
    Vec,
    plus,
    times,
)

_BUILTINS = {
    "threadidx": (ids.thread_id, ONE),
    "blockidx": (ids.block_id, ONE),
    "blockdim": (ids.block_dim, ZERO),
    "griddim": (ids.grid_dim, ZERO),
}


@means("fir.address_of")
def _builtin(op: Op, machine: Machine) -> Run:
    found = _BUILTINS.get((op.symbol or "").rpartition("__builtin_")[2])
    if not found:
        return lambda: Unknown(f"the address of @{op.symbol}")
    query, first = found
    return lambda: Slot({axis: query(machine, axis) + first for axis in range(3)})


@means("fir.coordinate_of")
def _component(op: Op, machine: Machine) -> Run:
    axis = re.search(r'(?:,\s*|\{")([xyz])(?:"\})?\s*:.*dim3', op.body)
    step = Int("xyz".index(axis[1])) if axis else Unknown("a component of a Fortran type")
    return lambda record, *_: advanced(record, step)


@means("fir.declare", "fir.embox")
def _declare(op: Op, machine: Machine) -> Run:
    return lambda reference, *_: reference


@means("hlfir.declare")
def _declare_with_shape(op: Op, machine: Machine) -> Run:
    """Its first result also knows the array's shape, which `hlfir.designate` is not given."""

    def run(reference: Value, shape: Value = UNDEFINED, *_: Value) -> list[Value]:
        shaped = Aggregate({(0,): reference, (1,): shape}) if isinstance(shape, Vec) else reference
        return [shaped, reference]

    return run


@means("hlfir.designate")
def _designate(op: Op, machine: Machine) -> Run:
    component, element = _component(op, machine), _array_element(op, machine)

    def run(base: Value, *indices: Value) -> Value | list[Value] | None:
        if isinstance(base, Aggregate):
            return element(base.fields[0,], base.fields[1,], *indices)
        return component(base)

    return run


@means("fir.shape")
def _shape(op: Op, machine: Machine) -> Run:
    """A row of (lower bound, extent) for each dimension."""
    return lambda *extents: Vec((len(extents), 2), tuple(v for e in extents for v in (ONE, e)))


@means("fir.shape_shift")
def _shifted_shape(op: Op, machine: Machine) -> Run:
    return lambda *pairs: Vec((len(pairs) // 2, 2), pairs)


@means("fir.array_coor")
def _array_element(op: Op, machine: Machine) -> Run:
    size = size_of(machine.aliases.type(op.types[-1].removeprefix("!fir.ref<")[:-1]))

    def run(array: Value, shape: Value, *indices: Value) -> Value:
        if not (size and isinstance(shape, Vec) and shape.shape[0] == len(indices)):
            return advanced(array, Unknown("a Fortran array section"))
        offset: Int | Unknown = ZERO
        stride: Int | Unknown = Int(size)
        for index, low, extent in zip(
            indices, shape.elements[::2], shape.elements[1::2], strict=True
        ):
            offset = plus(offset, times(stride, plus(times(Int(-1), low), index)))
            stride = times(stride, extent)
        return advanced(array, offset)

    return run
