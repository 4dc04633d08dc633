"""Memrefs in LDS: allocations, and the views that reshape them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

from ldsx.ir.form import require
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Aligned, Allocation, Position, Produces, Reshape, Subview, Swizzle
from ldsx.kernels.bodies import Body
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.types import WORKGROUP, MemRef, Scalar, Struct, Type, size_of
from ldsx.trace.events import NamedView, Promise
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.formulas import resolve
from ldsx.trace.semantics.layouts import to_integer
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import (
    ONE,
    UNFOLLOWED,
    ZERO,
    Aggregate,
    Int,
    Memory,
    Ptr,
    Slot,
    UndecidedError,
    Unknown,
    Value,
    View,
    Window,
    as_unknown,
    constant,
    plus,
    times,
)

_Number = Int | Unknown
_OUTSIDE = Unknown("a memref outside LDS")
_MISSHAPEN = Unknown("a memref that does not have its op's shape")
_RUN_TIME = Unknown("a size or stride that only the caller knows")


def _number(value: Value) -> _Number:
    return plus(ZERO, value)


def row_major(sizes: Sequence[_Number], innermost: _Number = ONE) -> tuple[_Number, ...]:
    strides = [innermost]
    for size in reversed(sizes[1:]):
        strides.append(times(strides[-1], size))
    return tuple(reversed(strides)) if sizes else ()


def element_bits(element: Type) -> int:
    """Integers and floats under a byte are packed, as narrow-type emulation lays them out."""
    if isinstance(element, Scalar) and 1 < element.bits < 8:
        return element.bits
    if (size := size_of(element)) is None:
        raise UndecidedError(Unknown("the size of a type that ldsx does not know"))
    return size * 8


def view_of(base: Ptr, type: Type, dynamic_sizes: Sequence[Value] = ()) -> View:
    """A memref of this type at a pointer."""
    if not isinstance(type, MemRef):
        raise UndecidedError(_MISSHAPEN)
    given = iter(dynamic_sizes)
    sizes = tuple(_number(next(given, _RUN_TIME)) if n is None else Int(n) for n in type.shape)
    strides = row_major(sizes)
    if type.strides is not None:
        strides = tuple(_RUN_TIME if n is None else Int(n) for n in type.strides)
    if len(strides) != len(sizes):
        raise UndecidedError(_MISSHAPEN)
    offset = Int(type.offset) if type.offset else ZERO  # an unknown one is part of the unknown base
    return View(base, element_bits(type.element), offset, sizes, strides, type.map)


def whole(buffer: Buffer, sizes: Sequence[Value] = ()) -> Value:
    pointer = Ptr(buffer, ZERO)
    if buffer.kind == "private":
        return _OUTSIDE
    try:
        return view_of(pointer, buffer.type, sizes) if isinstance(buffer.type, MemRef) else pointer
    except UndecidedError as error:
        return Ptr(buffer, error.args[0])


def bind_attributions(machine: Machine, body: Body, with_arguments: bool = True) -> None:
    for buffer in body.buffers:
        is_bound = buffer.op is body.op and (with_arguments or buffer.kind != "argument")
        if is_bound and buffer.variable:
            machine.env[buffer.variable] = whole(buffer)


def _view(value: Value, rank: int | None = None) -> View:
    if not isinstance(value, View):
        unknown = value.offset if isinstance(value, Ptr) else value
        raise UndecidedError(as_unknown(unknown) if isinstance(unknown, Unknown) else _OUTSIDE)
    if rank not in (None, len(value.sizes)):
        raise UndecidedError(_MISSHAPEN)
    return value


def _swizzled(value: Value, swizzle: Swizzle | None) -> Value:
    return replace(value, swizzle=swizzle) if swizzle and isinstance(value, View) else value


@transfer("allocate", most=ANY_NUMBER)
def _allocate(instr: Instr, machine: Machine) -> Run:
    made = instr.payload(Allocation)
    if made.home in ("local", "private") and not isinstance(made.type, MemRef):
        return lambda *_: Slot(Memory())
    buffer = machine.buffers.get(instr.results[0]) if instr.results else None
    return lambda *sizes: _swizzled(whole(buffer, sizes), made.swizzle) if buffer else _OUTSIDE


@transfer("swizzle", 1)
def _swizzle_hint(instr: Instr, machine: Machine) -> Run:
    swizzle = instr.payload(Swizzle)
    return lambda view: _swizzled(view, swizzle)


def exact(number: _Number) -> int | None:
    with suppress(UndecidedError):
        if isinstance(number, Int) and not number.sampled:
            return constant(number)
    return None


def _named(instr: Instr, machine: Machine, view: View, start: _Number) -> View:
    """Note a view for the map, and bound the accesses through it."""
    offset, count = exact(start), exact(reduce(times, view.sizes, _number(ONE)))
    size = None if count is None else -(-count * view.element_bits // 8)
    if not instr.results:
        return view
    op, name = instr.op, instr.results[0].name
    if view.base.buffer:
        machine.trace.views.setdefault(op, NamedView(op, name, view.base.buffer, offset, size))
    if offset is None or size is None:
        return view
    return replace(view, window=Window(name, offset, offset + size))


@transfer("byte_view", 2, ANY_NUMBER)
def _byte_view(instr: Instr, machine: Machine) -> Run:
    type = instr.payload(Produces).type

    def run(source: Value, shift: Value, *sizes: Value) -> Value:
        bytes = _view(source)
        start = plus(plus(bytes.base.offset, bytes.offset), shift)
        return _named(instr, machine, view_of(Ptr(bytes.base.buffer, start), type, sizes), start)

    return run


@transfer("reinterpret", 1, ANY_NUMBER)
def _reinterpret(instr: Instr, machine: Machine) -> Run:
    cast = instr.payload(Subview)

    def run(*operands: Value) -> Value:
        (offset,), sizes, strides = (
            tuple(map(_number, resolve(each, operands))) for each in cast[:3]
        )
        view = replace(_view(operands[0]), offset=offset, sizes=sizes, strides=strides, map=None)
        buffer = view.base.buffer
        if (
            isinstance(cast.type, MemRef)
            and buffer
            and buffer.kind == "dynamic"
            and not view.window
        ):
            start = plus(view.base.offset, times(offset, Int(view.element_bits // 8)))
            _named(instr, machine, view, start)
        return view

    return run


@transfer("subview", 1, ANY_NUMBER)
def _subview(instr: Instr, machine: Machine) -> Run:
    offsets, sizes, steps, type = instr.payload(Subview)
    require(isinstance(type, MemRef), "it gives no memref")
    assert isinstance(type, MemRef)
    wanted = (*(type.strides or ()), *(None,) * len(type.shape))

    def run(*operands: Value) -> Value:
        view = _view(operands[0], len(sizes))
        if view.map:
            return Ptr(view.base.buffer, Unknown("a subview of a memref with a layout map"))
        offset = reduce(plus, map(times, view.strides, resolve(offsets, operands)), view.offset)
        strides = list(map(times, view.strides, resolve(steps, operands)))
        kept: list[int] = []
        for index, size in enumerate(sizes):  # a rank-reducing subview drops dimensions of size 1
            spare = len(sizes) - index > len(type.shape) - len(kept)
            matches = len(kept) < len(type.shape) and type.shape[len(kept)] == 1
            matches = matches and wanted[len(kept)] in (None, exact(strides[index]))
            if size != 1 or matches or not spare:
                kept.append(index)
        values = resolve(sizes, operands)
        return replace(
            view,
            offset=offset,
            sizes=tuple(_number(values[index]) for index in kept),
            strides=tuple(strides[index] for index in kept),
        )

    return run


def _is_partition(groups: Sequence[Sequence[int]], rank: int) -> bool:
    return not groups or [index for group in groups for index in group] == list(range(rank))


@transfer("expand", 1, ANY_NUMBER)
def _expand(instr: Instr, machine: Machine) -> Run:
    groups, type = instr.payload(Reshape)
    require(isinstance(type, MemRef) and _is_partition(groups, len(type.shape)), "wrong groups")

    def run(source: Value, *dynamic: Value) -> Value:
        view = _view(source, len(groups))
        sizes = view_of(view.base, type, dynamic).sizes
        strides = [
            stride
            for group, innermost in zip(groups, view.strides, strict=True)
            for stride in row_major([sizes[index] for index in group], innermost)
        ]
        return replace(view, sizes=sizes, strides=tuple(strides) or row_major(sizes))

    return run


@transfer("collapse", 1)
def _collapse(instr: Instr, machine: Machine) -> Run:
    groups = instr.payload(Reshape).groups

    def run(source: Value) -> Value:
        if not _is_partition(groups, len((view := _view(source)).sizes)):
            return _MISSHAPEN
        sizes = tuple(reduce(times, (view.sizes[index] for index in group)) for group in groups)
        wide = ([i for i in group if exact(view.sizes[i]) != 1] or group for group in groups)
        return replace(view, sizes=sizes, strides=tuple(view.strides[each[-1]] for each in wide))

    return run


@transfer("transpose", 1)
def _transpose(instr: Instr, machine: Machine) -> Run:
    order = [axis for axis in instr.payload(Position).steps if isinstance(axis, int)]
    require(sorted(order) == list(range(len(order))), "its map is no permutation")

    def run(source: Value) -> Value:
        view = _view(source, len(order))
        sizes, strides = (tuple(each[i] for i in order) for each in (view.sizes, view.strides))
        return replace(view, sizes=sizes, strides=strides)

    return run


@transfer("assume_alignment", 1)
def _assume_alignment(instr: Instr, machine: Machine) -> Run:
    alignment = instr.payload(Aligned).bytes

    def run(view: Value) -> Value:
        if isinstance(view, View) and not machine.control.doubt:
            start = exact(plus(view.base.offset, times(view.offset, Int(view.element_bits // 8))))
            if start is not None and alignment > 0:
                promise = Promise(view.base.buffer, start, alignment)
                machine.trace.promises.setdefault(instr.op, set()).add(promise)
        return view

    return run


@transfer("dimension", 2)
def _dimension(instr: Instr, machine: Machine) -> Run:
    type = instr.payload(Produces).type

    def run(source: Value, index: Value) -> Value:
        position = constant(index)
        if isinstance(source, View):
            return source.sizes[position] if 0 <= position < len(source.sizes) else _MISSHAPEN
        shape = type.shape if isinstance(type, MemRef) else ()
        size = shape[position] if 0 <= position < len(shape) else None
        name = f"{instr.operands[0].name[1:]}.{position}"
        return machine.sample(name) if size is None else Int(size)

    return run


@transfer("metadata", 1)
def _metadata(instr: Instr, machine: Machine) -> Run:
    def run(source: Value) -> list[Value]:
        view = _view(source)
        base = replace(view, offset=ZERO, sizes=(), strides=())
        return [base, view.offset, *view.sizes, *view.strides]

    return run


@transfer("aligned_pointer", 1)
def _aligned_pointer(instr: Instr, machine: Machine) -> Run:
    return lambda source: to_integer(machine, _view(source).base, WORKGROUP, 64)


@transfer("half_lowered", 1, ANY_NUMBER)
def _half_lowered(instr: Instr, machine: Machine) -> Run:
    """Between passes, a memref and its descriptor struct stand for each other."""
    type = instr.payload(Produces).type

    def run(value: Value, *_: Value) -> Value:
        if isinstance(value, View) and isinstance(type, Struct):
            fields: dict[tuple[int, ...], Value] = {(0,): value.base, (1,): value.base}
            fields[2,] = value.offset
            for field, numbers in ((3, value.sizes), (4, value.strides)):
                fields |= {(field, index): number for index, number in enumerate(numbers)}
            return Aggregate(fields)
        if isinstance(value, Aggregate) and isinstance(type, MemRef):
            if not isinstance(base := value.fields.get((1,)), Ptr):
                return _OUTSIDE
            sizes, strides = (
                tuple(_number(value.fields.get((f, i), UNFOLLOWED)) for i in range(len(type.shape)))
                for f in (3, 4)
            )
            offset = _number(value.fields.get((2,), UNFOLLOWED))
            return View(base, element_bits(type.element), offset, sizes, strides)
        return (
            view_of(value, type) if isinstance(value, Ptr) and isinstance(type, MemRef) else value
        )

    return run
