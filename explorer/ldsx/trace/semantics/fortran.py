"""The part of flang's FIR and HLFIR that CUDA Fortran's shared arrays need."""

from __future__ import annotations

from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Position
from ldsx.syntax.types import Reference, size_of
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.pointers import advanced
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import ONE, UNDEFINED, ZERO, Aggregate, Int, Unknown, Value, Vec, plus, times


@transfer("fortran_component", 1, ANY_NUMBER)
def _component(instr: Instr, machine: Machine) -> Run:
    axes = [axis for axis in instr.payload(Position).steps if isinstance(axis, int)]
    step = Int(4 * axes[0]) if axes else Unknown("a component of a Fortran type")
    return lambda record, *_: advanced(record, step)


@transfer("fortran_declare", 1, ANY_NUMBER)
def _declare_with_shape(instr: Instr, machine: Machine) -> Run:
    """Its first result also knows the array's shape, which `hlfir.designate` is not given."""

    def run(reference: Value, shape: Value = UNDEFINED, *_: Value) -> list[Value]:
        shaped = Aggregate({(0,): reference, (1,): shape}) if isinstance(shape, Vec) else reference
        return [shaped, reference]

    return run


@transfer("fortran_designate", 1, ANY_NUMBER)
def _designate(instr: Instr, machine: Machine) -> Run:
    component, element = _component(instr, machine), _array_element(instr, machine)

    def run(base: Value, *indices: Value) -> Value | list[Value] | None:
        if isinstance(base, Aggregate) and base.fields.keys() == {(0,), (1,)}:
            return element(base.fields[0,], base.fields[1,], *indices)
        return component(base)

    return run


@transfer("fortran_shape", most=ANY_NUMBER)
def _shape(instr: Instr, machine: Machine) -> Run:
    """A row of (lower bound, extent) for each dimension. `fir.shape` gives only the extents."""
    from_one = bool(instr.payload(Position).steps)

    def run(*given: Value) -> Value:
        pairs = tuple(each for extent in given for each in (ONE, extent)) if from_one else given
        return Vec((len(pairs) // 2, 2), pairs[: len(pairs) // 2 * 2])

    return run


@transfer("fortran_element", 2, ANY_NUMBER)
def _array_element(instr: Instr, machine: Machine) -> Run:
    result = instr.payload(Position).type
    size = size_of(result.element) if isinstance(result, Reference) else None

    def run(array: Value, shape: Value, *indices: Value) -> Value:
        if not (size and isinstance(shape, Vec) and shape.shape == (len(indices), 2)):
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
