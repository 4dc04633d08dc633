"""What only machine code needs: addresses that are plain numbers, and exact counts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ldsx.ir.amdgcn.rows import Pointing, Unset
from ldsx.ir.instr import Instr
from ldsx.syntax.types import WORKGROUP
from ldsx.trace.events import Access, GlobalAccess, Permute
from ldsx.trace.machine import Machine
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import (
    FAR,
    ONE,
    UNDEFINED,
    ZERO,
    Int,
    Mask,
    Ptr,
    Remote,
    Unknown,
    Value,
    Window,
    constant,
    plus,
)


@transfer("unread", most=ANY_NUMBER)
def _unread(instr: Instr, machine: Machine) -> Run:
    value = Unknown(instr.payload(str))
    return lambda *_: value


@transfer("unset")
def _unset(instr: Instr, machine: Machine) -> Run:
    machine.trace.is_one_of_many = True
    value = ZERO if instr.payload(Unset).is_zero else UNDEFINED
    return lambda: value


@transfer("machine_pointer", 1, 3)
def _pointer(instr: Instr, machine: Machine) -> Run:
    """Its operands are an address, the lanes that will use it, and what they will add to it."""
    space, masks = instr.payload(Pointing)
    if space != WORKGROUP:
        return lambda address: Remote(plus(ZERO, address))
    pointer = lds_pointers(machine)
    return (lambda *operands: replace(pointer(*operands), masks=True)) if masks else pointer


def lds_pointers(machine: Machine) -> Callable[..., Ptr]:
    """What makes a pointer of an address. One that all its lanes take past the static LDS is into
    the dynamic LDS."""
    kernel = machine.kernel
    buffers = {buffer.kind: buffer for buffer in kernel.buffers}
    static, dynamic = buffers.get("static"), buffers.get("dynamic")
    if not static or kernel.dynamic_bytes == 0:
        return lambda address, *_: Ptr(static or dynamic, plus(ZERO, address))
    size, start = static.size or 0, Int(-(static.size or 0))
    across = None if kernel.has_dynamic_lds else static

    def pointer(address: Value, lanes: Value = ONE, added: Value = ZERO) -> Ptr:
        if not isinstance(address, Int):
            return Ptr(across, plus(ZERO, address))
        first = size - constant(added)
        if (address.value if isinstance(address.value, int) else address.value.max()) < first:
            return Ptr(static, address)
        reached, used = machine.per_thread(address.value), _running(machine, lanes)
        reached = reached if used is None else reached[used]
        past = reached[reached < FAR] >= first  # a direct load's far lanes are off
        if past.size and past.all() and not (across and address.sampled):
            return Ptr(dynamic, start + address)
        return Ptr(across if past.any() else static, address)

    return pointer


def _running(machine: Machine, lanes: Value) -> Mask | None:
    if not isinstance(lanes, Int):
        return machine.active
    own: Mask = machine.per_thread(lanes.value) != 0
    return own if machine.active is None else own & machine.active


@transfer("lds_limit", 1)
def _lds_limit(instr: Instr, machine: Machine) -> Run:
    """Bounds the accesses that its instruction has just made."""

    def run(m0: Value) -> None:
        is_unset = m0 is UNDEFINED
        limit = 0 if is_unset else constant(m0) % (1 << 32)
        name = f"the LDS that M0 allows{' (nothing has set M0)' * is_unset}"
        for event in reversed(machine.trace.events):
            if not (isinstance(event, Access) and event.op is instr.op) or event.window:
                break
            base = machine.bases.get(event.buffer, 0) if event.buffer else 0
            event.window = Window(name, -base, limit - base)

    return run


@transfer("issue", 0, 1)
def _issue(instr: Instr, machine: Machine) -> Run:
    """An instruction takes its turn in a queue. Given its lanes, only in the waves with none."""
    queue, wave = instr.payload(str), machine.target.wave

    def mark_flat() -> None:
        for event in machine.trace.events[-1:]:
            if isinstance(event, Access) and event.op is instr.op:
                event.flat = True

    def run(lanes: Value | None = None) -> None:
        active = machine.active
        if lanes is not None:
            if not isinstance(lanes, Int):
                return
            running = _running(machine, lanes)
            assert running is not None
            is_busy = np.logical_or.reduceat(running, machine.threads[::wave])
            idle = ~is_busy[machine.threads // wave]
            if not (active := idle if active is None else idle & active).any():
                return
        machine.trace.events.append(
            Permute(instr, active)
            if queue == "lds"
            else GlobalAccess(instr, active, 1, queue == "store")
        )

    return mark_flat if queue == "flat" else run
