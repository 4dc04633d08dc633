"""LLVM's pointers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ldsx.ir.flows import mixed_list
from ldsx.ir.integers import unsigned, wrap
from ldsx.syntax import brackets
from ldsx.syntax.ops import Op
from ldsx.syntax.types import (
    WORKGROUP,
    Array,
    Pointer,
    Struct,
    Type,
    Vector,
    field_offsets,
    size_of,
)
from ldsx.trace.machine import Machine
from ldsx.trace.meanings.affine import resolve
from ldsx.trace.meanings.arithmetic import elementwise
from ldsx.trace.registry import Run, means
from ldsx.trace.values import (
    FAR,
    ZERO,
    Int,
    Ptr,
    Remote,
    Slot,
    Unknown,
    Value,
    absolute,
    constant,
    plus,
    times,
)


def advanced(pointer: Value, by: Int | Unknown) -> Value:
    if isinstance(pointer, Ptr):
        return Ptr(pointer.buffer, plus(pointer.offset, by), pointer.masks)
    if isinstance(pointer, Slot | Remote):
        return replace(pointer, offset=plus(pointer.offset, by))
    return pointer


@means("llvm.mlir.addressof")
def _address_of(op: Op, machine: Machine) -> Run:
    buffer = machine.kernel.module.globals.get(op.symbol or "")
    return lambda: Ptr(buffer, ZERO) if buffer else Unknown(f"the address of @{op.symbol}")


@means("llvm.alloca", "fir.alloca")
def _local_variable(op: Op, machine: Machine) -> Run:
    return lambda *_: Slot({})


@means("llvm.addrspacecast", "llvm.intr.launder.invariant.group", "llvm.intr.ssa.copy")
def _same_address(op: Op, machine: Machine) -> Run:
    return lambda pointer: pointer


@means("llvm.getelementptr")
def _element_pointer(op: Op, machine: Machine) -> Run:
    listed = None if op.generic else brackets.groups(op.body, "[")[0]
    indices = mixed_list(op, listed, "rawConstantIndices", iter(op.operands[1:]))
    base = machine.aliases.type(op.types[0])
    element = machine.aliases.type(op.attribute("elem_type") or op.types[-1])
    element = base.pointee or element if isinstance(base, Pointer) else element

    def step(pointer: Value, *positions: Value) -> Value:
        return advanced(pointer, _offset_in(Array(None, element), positions))

    return lambda pointer, *_: elementwise(step, pointer, *resolve(indices, machine))


def _offset_in(type: Type, positions: Sequence[Value]) -> Int | Unknown:
    offset: Int | Unknown = ZERO
    for position in positions:
        if isinstance(type, Struct) and (offsets := field_offsets(type)):
            offset = plus(offset, Int(offsets[constant(position)]))
            type = type.fields[constant(position)]
        elif isinstance(type, Array | Vector) and (size := size_of(type.element)) is not None:
            offset = plus(offset, position if size == 1 else times(Int(size), position))
            type = type.element
        else:
            return Unknown("the size of a type that ldsx does not know")
    return offset


@means("llvm.ptrtoint", "llvm.ptrtoaddr")
def _to_integer(op: Op, machine: Machine) -> Run:
    def run(pointer: Value) -> Value:
        if isinstance(pointer, Ptr):
            return absolute(pointer, machine.bases)
        return pointer if isinstance(pointer, Unknown) else Unknown("a global address")

    return run


@means("llvm.inttoptr")
def _to_pointer(op: Op, machine: Machine) -> Run:
    in_lds = machine.aliases.last_type(op) == Pointer(WORKGROUP)

    def run(address: Value) -> Value:
        if not in_lds:
            return Unknown("a global address")
        if not isinstance(address, Int):
            return Ptr(None, plus(ZERO, address))
        offset = wrap(address.value, 32)
        is_off = isinstance(offset, int) and unsigned(offset, 32) >= FAR
        return Ptr(None, address.derive(address, FAR * 64 if is_off else offset), is_off)

    return run
