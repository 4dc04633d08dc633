"""Memrefs in LDS: allocations, and the views that reshape them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

from ldsx.ir.flows import mixed_list
from ldsx.kernels.bodies import Body
from ldsx.kernels.buffers import Buffer
from ldsx.syntax import brackets
from ldsx.syntax.ops import Op, integers_in
from ldsx.syntax.types import MemRef, Scalar, Struct, Type, size_of
from ldsx.trace.events import NamedView, Promise
from ldsx.trace.machine import Machine
from ldsx.trace.meanings.affine import map_in, resolve
from ldsx.trace.registry import Run, means
from ldsx.trace.values import (
    ONE,
    UNDEFINED,
    ZERO,
    Aggregate,
    Int,
    Ptr,
    Swizzle,
    UndecidedError,
    Unknown,
    Value,
    View,
    Window,
    absolute,
    constant,
    plus,
    times,
)

_Number = Int | Unknown
_OUTSIDE = Unknown("a memref outside LDS")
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
        raise TypeError(type)
    given = iter(dynamic_sizes)
    sizes = tuple(_number(next(given, _RUN_TIME)) if n is None else Int(n) for n in type.shape)
    strides = row_major(sizes)
    if type.strides is not None:
        strides = tuple(_RUN_TIME if n is None else Int(n) for n in type.strides)
    offset = Int(type.offset) if type.offset else ZERO  # an unknown one is part of the unknown base
    return View(base, element_bits(type.element), offset, sizes, strides, type.map)


def _whole(buffer: Buffer, sizes: Sequence[Value] = ()) -> Value:
    pointer = Ptr(buffer, ZERO)
    if buffer.kind == "private":
        return _OUTSIDE
    try:
        return view_of(pointer, buffer.type, sizes) if isinstance(buffer.type, MemRef) else pointer
    except UndecidedError as error:
        return Ptr(buffer, error.args[0])


def bind_attributions(machine: Machine, body: Body, with_arguments: bool = True) -> None:
    for buffer in body.buffers:
        if buffer.op is body.op and buffer.value and (with_arguments or buffer.kind != "argument"):
            machine.env[buffer.value] = _whole(buffer)


def _view(value: Value) -> View:
    if isinstance(value, View):
        return value
    raise UndecidedError(value if isinstance(value, Unknown) else _OUTSIDE)


def _swizzled(value: Value, text: str) -> Value:
    found = re.search(r"(xor_shuffle|rotate_rows)<([^>]*)>", text)
    if not found or not isinstance(value, View):
        return value
    row, access, stride, phase = [*integers_in(found[2]), 0, 0][:4]
    swizzle = Swizzle(found[1] == "xor_shuffle", row, access, stride or row, phase or 1)
    return replace(value, swizzle=swizzle)


@means("gpu.dynamic_shared_memory", "cuf.shared_memory", pattern=r"\w+\.alloca?")
def _allocate(op: Op, machine: Machine) -> Run:
    buffer, text = machine.buffers.get((op, op.results[0])), machine.aliases.expand(op.body)
    return lambda *sizes: _swizzled(_whole(buffer, sizes), text) if buffer else _OUTSIDE


@means("iree_codegen.swizzle_hint")
def _swizzle_hint(op: Op, machine: Machine) -> Run:
    return lambda view: _swizzled(view, machine.aliases.expand(op.body))


@means("memref.get_global")
def _global(op: Op, machine: Machine) -> Run:
    buffer = machine.kernel.module.globals.get(op.symbol or "")
    return lambda: _whole(buffer) if buffer else _OUTSIDE


@means("memref.dealloc", "llvm.intr.assume", pattern=r"llvm\.intr\.(?:lifetime|dbg|invariant)\..*")
def _no_effect(op: Op, machine: Machine) -> Run:
    return lambda *_: None


def exact(number: _Number) -> int | None:
    with suppress(UndecidedError):
        if isinstance(number, Int) and not number.sampled:
            return constant(number)
    return None


def _named(op: Op, machine: Machine, view: View, start: _Number) -> View:
    """Note a view for the map, and bound the accesses through it."""
    offset, count = exact(start), exact(reduce(times, view.sizes, _number(ONE)))
    size = None if count is None else -(-count * view.element_bits // 8)
    if not op.results:
        return view
    if view.base.buffer:
        machine.trace.views.setdefault(op, NamedView(op, view.base.buffer, offset, size))
    if offset is None or size is None:
        return view
    return replace(view, window=Window(op.results[0], offset, offset + size))


@means("memref.view")
def _byte_view(op: Op, machine: Machine) -> Run:
    type = machine.aliases.last_type(op)

    def run(source: Value, shift: Value, *sizes: Value) -> Value:
        bytes = _view(source)
        start = plus(plus(bytes.base.offset, bytes.offset), shift)
        return _named(op, machine, view_of(Ptr(bytes.base.buffer, start), type, sizes), start)

    return run


def _offsets_sizes_strides(op: Op) -> list[list[int | str]]:
    keys, operands = ("static_offsets", "static_sizes", "static_strides"), iter(op.operands[1:])
    texts = [""] * 3 if op.generic else brackets.groups(op.body, "[")
    return [mixed_list(op, text, key, operands) for text, key in zip(texts, keys, strict=False)]


@means("memref.reinterpret_cast")
def _reinterpret(op: Op, machine: Machine) -> Run:
    lists, type = _offsets_sizes_strides(op), machine.aliases.last_type(op)

    def run(source: Value, *_: Value) -> Value:
        (offset,), sizes, strides = (tuple(map(_number, resolve(each, machine))) for each in lists)
        view = replace(_view(source), offset=offset, sizes=sizes, strides=strides, map=None)
        buffer = view.base.buffer
        if isinstance(type, MemRef) and buffer and buffer.kind == "dynamic" and not view.window:
            start = plus(view.base.offset, times(offset, Int(view.element_bits // 8)))
            _named(op, machine, view, start)
        return view

    return run


@means("memref.subview")
def _subview(op: Op, machine: Machine) -> Run:
    offsets, sizes, steps = _offsets_sizes_strides(op)
    type = machine.aliases.last_type(op)
    if not isinstance(type, MemRef):
        raise TypeError(type)
    wanted = type.strides or (None,) * len(type.shape)

    def run(source: Value, *_: Value) -> Value:
        view = _view(source)
        if view.map:
            return Ptr(view.base.buffer, Unknown("a subview of a memref with a layout map"))
        offset = reduce(plus, map(times, view.strides, resolve(offsets, machine)), view.offset)
        strides = list(map(times, view.strides, resolve(steps, machine)))
        kept: list[int] = []
        for index, size in enumerate(sizes):  # a rank-reducing subview drops dimensions of size 1
            spare = len(sizes) - index > len(type.shape) - len(kept)
            matches = len(kept) < len(type.shape) and type.shape[len(kept)] == 1
            matches = matches and wanted[len(kept)] in (None, exact(strides[index]))
            if size != 1 or matches or not spare:
                kept.append(index)
        values = resolve(sizes, machine)
        return replace(
            view,
            offset=offset,
            sizes=tuple(_number(values[index]) for index in kept),
            strides=tuple(strides[index] for index in kept),
        )

    return run


def _reassociation(op: Op) -> list[list[int]]:
    text = op.attribute("reassociation") or f"[{brackets.groups(op.body, '[')[0]}]"
    return [integers_in(group) for group in brackets.groups(text[1:-1], "[")]


@means("memref.expand_shape")
def _expand(op: Op, machine: Machine) -> Run:
    groups, type = _reassociation(op), machine.aliases.last_type(op)

    def run(source: Value, *dynamic: Value) -> Value:
        view = _view(source)
        sizes = view_of(view.base, type, dynamic).sizes
        strides = [
            stride
            for group, innermost in zip(groups, view.strides, strict=True)
            for stride in row_major([sizes[index] for index in group], innermost)
        ]
        return replace(view, sizes=sizes, strides=tuple(strides) or row_major(sizes))

    return run


@means("memref.collapse_shape")
def _collapse(op: Op, machine: Machine) -> Run:
    groups = _reassociation(op)

    def run(source: Value) -> Value:
        view = _view(source)
        sizes = tuple(reduce(times, (view.sizes[index] for index in group)) for group in groups)
        wide = ([i for i in group if exact(view.sizes[i]) != 1] or group for group in groups)
        return replace(view, sizes=sizes, strides=tuple(view.strides[each[-1]] for each in wide))

    return run


@means("memref.transpose")
def _transpose(op: Op, machine: Machine) -> Run:
    inline = f"affine_map<{brackets.split(op.body, ':')[0].partition(' ')[2]}>"
    permutation = map_in(op.attribute("permutation") or inline, machine)
    order = [permutation.variables.index(str(result)) for result in permutation.results]

    def run(source: Value) -> Value:
        view = _view(source)
        sizes, strides = (tuple(each[i] for i in order) for each in (view.sizes, view.strides))
        return replace(view, sizes=sizes, strides=strides)

    return run


@means("memref.cast")
def _cast(op: Op, machine: Machine) -> Run:
    return lambda source: source


@means("memref.assume_alignment")
def _assume_alignment(op: Op, machine: Machine) -> Run:
    alignment = op.integer("alignment") or integers_in(op.body)[0]

    def run(view: Value) -> Value:
        if isinstance(view, View) and not machine.control.doubt:
            start = exact(plus(view.base.offset, times(view.offset, Int(view.element_bits // 8))))
            if start is not None and alignment > 0:
                promise = Promise(view.base.buffer, start, alignment)
                machine.trace.promises.setdefault(op, set()).add(promise)
        return view

    return run


@means("memref.dim")
def _dimension(op: Op, machine: Machine) -> Run:
    type = machine.aliases.type(op.types[0])

    def run(source: Value, index: Value) -> Value:
        position = constant(index)
        if isinstance(source, View):
            return source.sizes[position]
        size = type.shape[position] if isinstance(type, MemRef) else None
        return machine.sample(f"{op.operands[0][1:]}.{position}") if size is None else Int(size)

    return run


@means("memref.extract_strided_metadata")
def _metadata(op: Op, machine: Machine) -> Run:
    def run(source: Value) -> list[Value]:
        view = _view(source)
        base = replace(view, offset=ZERO, sizes=(), strides=())
        return [base, view.offset, *view.sizes, *view.strides]

    return run


@means("memref.extract_aligned_pointer_as_index")
def _aligned_pointer(op: Op, machine: Machine) -> Run:
    return lambda source: absolute(_view(source).base, machine.bases)


@means("builtin.unrealized_conversion_cast")
def _half_lowered(op: Op, machine: Machine) -> Run:
    """Between passes, a memref and its descriptor struct stand for each other."""
    type = machine.aliases.last_type(op)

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
                tuple(_number(value.fields.get((f, i), UNDEFINED)) for i in range(len(type.shape)))
                for f in (3, 4)
            )
            offset = _number(value.fields.get((2,), UNDEFINED))
            return View(base, element_bits(type.element), offset, sizes, strides)
        return (
            view_of(value, type) if isinstance(value, Ptr) and isinstance(type, MemRef) else value
        )

    return run
