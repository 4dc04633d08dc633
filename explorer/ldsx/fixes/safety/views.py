"""The bytes that each `memref.view` of a buffer may span."""

from __future__ import annotations

import math

from ldsx.fixes.safety.intervals import Interval
from ldsx.fixes.safety.ranges import Ranges
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.ops import Op
from ldsx.syntax.types import MemRef, size_of

_ADDRESS_SPACE = 1 << 24


def views_over(kernel: Kernel, buffer: Buffer | None) -> list[Op] | None:
    """The views of a buffer, or of all dynamic LDS. None if anything else reaches those bytes."""
    body, views = kernel.body, []
    dynamic = [each for each in kernel.buffers if each.kind == "dynamic"]
    for each in [buffer] if buffer and buffer.kind != "dynamic" else dynamic:
        if not each.value or kernel.body_with(each.op) is not body:
            return None
        views += [op for op in body.uses.users.get(each.value, ()) if op.name != "memref.dealloc"]
    return views if all(op.name == "memref.view" and len(op.operands) > 1 for op in views) else None


def sizes_of(kernel: Kernel, view: Op) -> list[int | str] | None:
    """The factors of a view's size in bytes: numbers, and the names of values."""
    type = kernel.body.aliases.last_type(view)
    if not isinstance(type, MemRef) or not (element := size_of(type.element)):
        return None
    if type.shape.count(None) != len(view.operands) - 2:
        return None
    return [element * math.prod(n for n in type.shape if n is not None), *view.operands[2:]]


def extent_of(kernel: Kernel, view: Op, ranges: Ranges) -> tuple[Interval, int] | None:
    """Where a view may start, and the furthest that it may end."""
    if (factors := sizes_of(kernel, view)) is None:
        return None
    start = ranges.interval(view.operands[1], view)
    end = start.high + math.prod(max(0, ranges.interval(each, view).high) for each in factors)
    return (start, end) if end < _ADDRESS_SPACE else None


def views_end(kernel: Kernel, ranges: Ranges) -> int | None:
    """The dynamic bytes that hold every view, if views are all that reaches dynamic LDS."""
    extents = [extent_of(kernel, view, ranges) for view in views_over(kernel, None) or ()]
    ends = [extent[1] for extent in extents if extent]
    return max(ends) if ends and len(ends) == len(extents) else None
