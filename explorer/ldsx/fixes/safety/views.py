"""The bytes of a buffer that its views may span, and that pointers into it may reach."""

from __future__ import annotations

import math

from ldsx.fixes.safety.intervals import Interval
from ldsx.fixes.safety.ranges import Ranges
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.payloads import MemoryAccess, Offset, Produces
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.types import Array, MemRef, Type, size_of

_ADDRESS_SPACE = 1 << 24


def _bases(kernel: Kernel, buffer: Buffer | None) -> list[Variable] | None:
    """The values that point to a buffer, or to all dynamic LDS. None if a callee has one."""
    body, found = kernel.body, list[Variable]()
    dynamic = [each for each in kernel.buffers if each.kind == "dynamic"]
    for each in [buffer] if buffer and buffer.kind != "dynamic" else dynamic:
        if each.variable and kernel.body_with(each.op) is body:
            found.append(each.variable)
        elif each.variable or any(each.name in callee.addressed for callee in kernel.callees):
            return None
        elif takers := body.addressed.get(each.name):
            found += (taker.results[0] for taker in takers)
        else:
            return None
    return found


def views_over(kernel: Kernel, buffer: Buffer | None) -> list[Instr] | None:
    """The views of a buffer, or of all dynamic LDS. None if anything else reaches those bytes."""
    if (bases := _bases(kernel, buffer)) is None:
        return None
    users = [user for base in bases for user in base.users if user.row.effect != "inert"]
    return users if all(each.row.opcode == "byte_view" for each in users) else None


def sizes_of(view: Instr) -> list[int | Variable] | None:
    """The factors of a view's size in bytes."""
    made = view.payload_if(Produces)
    if not (made and isinstance(type := made.type, MemRef) and (element := size_of(type.element))):
        return None
    if type.shape.count(None) != len(view.operands) - 2:
        return None
    return [element * math.prod(n for n in type.shape if n is not None), *view.operands[2:]]


def extent_of(view: Instr, ranges: Ranges) -> tuple[Interval, int] | None:
    """Where a view may start, and the furthest that it may end."""
    if (factors := sizes_of(view)) is None:
        return None
    start = ranges.interval(view.operands[1], view)
    end = start.high + math.prod(max(0, ranges.interval(each, view).high) for each in factors)
    return (start, end) if end < _ADDRESS_SPACE else None


def dynamic_end(kernel: Kernel, ranges: Ranges) -> int | None:
    """The dynamic bytes that hold every view, and all that any pointer may reach."""
    if not (bases := _bases(kernel, None)):
        return None
    most, todo = 0, [(base, list[Instr]()) for base in bases]
    while todo:
        pointer, steps = todo.pop()
        for user in pointer.users:
            opcode = user.row.opcode
            if (
                opcode in ("offset", "identity")
                and user.operands[0] is pointer
                and user not in steps
            ):
                todo += ((each, [*steps, user]) for each in user.results)
            elif opcode == "byte_view" and not steps and (extent := extent_of(user, ranges)):
                most = max(most, extent[1])
            elif opcode == "access" and (end := _end_of(user, pointer, steps, ranges)):
                most = max(most, end)
            elif user.row.effect != "inert":
                return None
    return most if 0 < most < _ADDRESS_SPACE else None


def _end_of(instr: Instr, pointer: Variable, steps: list[Instr], ranges: Ranges) -> int | None:
    """The furthest byte of an access, whose pointer these steps made from the base."""
    access = instr.payload_if(MemoryAccess)
    if not access or not access.width or access.memref or access.length is not None:
        return None
    if [at for at, each in enumerate(instr.operands) if each is pointer] != [instr.row.pointer]:
        return None
    end = access.width
    for step in (each for each in steps if each.row.opcode == "offset"):
        if not (offset := step.payload_if(Offset)):
            return None
        type: Type = Array(None, offset.element)
        for index in offset.indices:
            if not isinstance(type, Array) or (size := size_of(type.element)) is None:
                return None
            value = index if isinstance(index, int) else step.operands[index.position]
            end += size * ranges.interval(value, instr).high
            type = type.element
    return end
