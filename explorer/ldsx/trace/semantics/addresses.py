"""From a pointer, or a memref and its indices, to the bytes that each thread touches."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ldsx.ir.instr import Instr
from ldsx.ir.integers import wrap
from ldsx.ir.payloads import Kind, Swizzle
from ldsx.trace.events import Access
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.formulas import apply_layout
from ldsx.trace.values import (
    FAR,
    ONE,
    Int,
    Mask,
    Ptr,
    Unknown,
    Value,
    View,
    as_unknown,
    plus,
    times,
)

_LONGEST_RUN = 1 << 19
_TOO_LONG = Unknown("a length that no LDS could hold")


def address(view: View, indices: Sequence[Value], swizzled: bool = True) -> Ptr:
    """Where a memref's element is."""
    strides, unit = view.strides, view.element_bits >> 3
    if view.map:
        indices = apply_layout(view.map, indices)
        strides = (ONE,) if len(indices) == 1 else strides
        if len(indices) > 1 and view.map.results != view.map.variables:
            return Ptr(view.base.buffer, Unknown("a memref layout that is not strided"))
    if len(indices) != len(strides):
        return Ptr(view.base.buffer, Unknown("a memref whose rank is not that of its type"))
    swizzle = view.swizzle if swizzled else None
    scale = unit if unit and not swizzle else 1
    # Numbers that all threads share are summed first, so that few arrays are made.
    shared, varying, sampled, steered = 0, None, 0, 0
    for index, stride in ((view.offset, ONE), *zip(indices, strides, strict=True)):
        if not (isinstance(index, Int) and isinstance(stride, Int)):
            return _not_concrete(view, indices, strides, is_linear=scale == unit and not swizzle)
        sampled |= index.sampled | stride.sampled
        steered |= index.steered | stride.steered
        term = index.value * (stride.value * scale)
        if isinstance(term, int):
            shared += term
        else:
            varying = term if varying is None else varying + term
    value = shared if varying is None else varying + shared if shared else varying
    if scale != unit:
        value = (_permuted(value, swizzle) if swizzle else value) * view.element_bits >> 3
    elif swizzle:
        value = _permuted(value, swizzle)
    return Ptr(view.base.buffer, plus(view.base.offset, Int(value, sampled, steered)))


def _not_concrete(
    view: View, indices: Sequence[Value], strides: Sequence[Int | Unknown], is_linear: bool
) -> Ptr:
    element = reduce(plus, map(times, strides, indices), view.offset)
    offset = plus(view.base.offset, times(element, Int(view.element_bits >> 3)))
    return Ptr(view.base.buffer, offset if is_linear else as_unknown(element))


def _permuted(element: int | np.ndarray, swizzle: Swizzle) -> int | np.ndarray:
    groups = swizzle.row_width // swizzle.access_width
    row = element // swizzle.row_stride // swizzle.per_phase % groups
    column = element % swizzle.row_width // swizzle.access_width
    moved = column ^ row if swizzle.xor else (column + row) % groups
    return element + (moved - column) * swizzle.access_width


def switched_on(pointer: Ptr, offsets: np.ndarray, active: Mask | None) -> Mask | None:
    if not pointer.masks:
        return active
    on: Mask = offsets < FAR
    return on if active is None else on & active


def touch(machine: Machine, instr: Instr, kind: Kind, pointer: Ptr, width: int) -> Access:
    """Record that the active threads access `width` bytes at a pointer."""
    offset = pointer.offset if 0 <= width <= _LONGEST_RUN else _TOO_LONG
    if isinstance(offset, Unknown):
        return machine.record_unplaced(instr, kind, pointer.buffer, offset, width)
    offsets = machine.per_thread(offset.value)
    active = switched_on(pointer, offsets, machine.active)
    footprint = machine.footprint(pointer.buffer, offsets, active, width)
    if footprint and not -FAR < footprint.start < footprint.end < FAR:
        footprint = machine.footprint(pointer.buffer, wrap(offsets, 32), active, width)
    access = machine.record(instr, kind, pointer.buffer, footprint)
    access.sampled, access.steered = offset.sampled, offset.steered
    return access


def bad_index(
    view: View, indices: Sequence[Value], threads: np.ndarray
) -> tuple[int, int, int, int] | None:
    for axis, (index, size) in enumerate(zip(indices, view.sizes, strict=True)):
        if not (isinstance(size, Int) and isinstance(index, Int)) or size.sampled:
            continue
        if isinstance(limit := size.value, int):
            values = index.value
            if isinstance(values, int):
                if limit and not 0 <= values < limit:
                    return int(threads[0]), axis, values, limit
                continue
            values = values if len(values) == len(threads) else values[threads]
            unsigned = values.view(np.uint64)
            if limit and unsigned.item(unsigned.argmax()) >= limit:
                first = int((unsigned >= limit).argmax())
                return int(threads[first]), axis, int(values[first]), limit
    return None
