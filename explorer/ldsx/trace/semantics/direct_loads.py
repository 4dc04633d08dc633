"""Direct-to-LDS loads: where the hardware puts each lane's bytes."""

from __future__ import annotations

import numpy as np

from ldsx.hardware.counters import lane_slot
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.integers import where, wrap
from ldsx.ir.payloads import DirectLoad, Engine, Kind
from ldsx.trace.events import Access, Control, Transfer
from ldsx.trace.machine import Machine, control_by
from ldsx.trace.semantics.addresses import address, bad_index, switched_on, touch
from ldsx.trace.semantics.formulas import resolve
from ldsx.trace.semantics.lanes import first_active
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import FAR, Int, Mask, Ptr, Unknown, Value, View, constant, plus

INLINE_M0 = Variable("m0")
"""Kept from one statement of inline assembly to the next, as its writers expect."""
_FAR_IF_UNSIZED = 1 << 20
_NO_BASE = Unknown("a pointer that ldsx cannot follow")


@transfer("direct_load", 2, ANY_NUMBER)
def _direct_load(instr: Instr, machine: Machine) -> Run:
    load = instr.payload(DirectLoad)

    def run(*operands: Value) -> None:
        machine.env.pop(INLINE_M0, None)  # LLVM puts the load's own base there
        size, offset = map(constant, resolve((load.size, load.offset), operands))
        if load.offset_bits:
            offset &= (1 << load.offset_bits) - 1  # the field wraps silently
        target, *indices = (operands[position] for position in load.destination)
        pointer = address(target, indices, swizzled=False) if isinstance(target, View) else target
        if not isinstance(pointer, Ptr):
            pointer = Ptr(None, pointer if isinstance(pointer, Unknown) else _NO_BASE)
        active: Mask | bool | None = machine.active
        control = Control()
        for mask in [] if load.mask is None else [operands[load.mask]]:
            if isinstance(mask, Int):
                active, control = machine.split(mask)[0], control_by(mask)
            else:
                control = Control(doubt=mask if isinstance(mask, Unknown) else _NO_BASE)
        if isinstance(active, bool):
            machine.record(instr, "transfer", pointer.buffer, None)
            return
        with machine.under(active, machine.control.joined(control)):
            engine: Engine = "copies" if load.per_lane else "memory"
            access = start_copy(machine, instr, engine, pointer, size, offset, load.asynchronous)
        if isinstance(target, View):
            access.window = target.window
            if access.footprint and not target.map and len(indices) > 1:
                access.bad_index = bad_index(target, indices, access.footprint.threads)
                machine.note_indices(access, target, indices)
        access.data = tuple(each for n, each in enumerate(operands) if n not in load.destination)
        access.scopes = load.scopes

    return run


def start_copy(
    machine: Machine,
    instr: Instr,
    engine: Engine,
    pointer: Ptr,
    size: int,
    offset: int = 0,
    asynchronous: bool = True,
    kind: Kind = "transfer",
) -> Access:
    """Each active thread starts moving `size` bytes."""
    pointer = Ptr(pointer.buffer, plus(pointer.offset, Int(offset)), pointer.masks)
    pointer = _far_lanes_off(machine, pointer) if machine.target.is_amd else pointer
    stride, width, stray = 0, size, None
    if engine == "memory":
        stride, width = lane_slot(size)
        pointer, stray = _spread(machine, pointer, stride)
    access = touch(machine, instr, kind, pointer, width)
    lanes = min(machine.target.wave, len(machine.threads))
    reach = offset, offset + (lanes - 1) * stride + width
    access.transfer = Transfer(size, asynchronous, engine != "memory", reach, stray, engine)
    return access


def _far_lanes_off(machine: Machine, pointer: Ptr) -> Ptr:
    """The hardware drops a load that aims outside LDS, and kernels mask lanes that way."""
    if not isinstance(offset := pointer.offset, Int):
        return pointer
    size = pointer.buffer.size if pointer.buffer else None
    far = max(machine.target.limit, 2 * size) if size else _FAR_IF_UNSIZED
    is_far = abs(wrap(offset.value, 32)) >= far
    if not np.any(is_far):
        return pointer
    return Ptr(pointer.buffer, offset.derive(offset, where(is_far, FAR, offset.value)), True)


def _spread(
    machine: Machine, pointer: Ptr, stride: int
) -> tuple[Ptr, tuple[int, int, int, int] | None]:
    """The hardware takes the first active lane's pointer, and adds a stride for each lane."""
    if not isinstance(pointer.offset, Int):
        return pointer, None
    given = machine.per_thread(pointer.offset.value)
    active = switched_on(pointer, given, machine.active)
    leaders = first_active(machine, active)
    landed = given[leaders] + machine.threads % machine.target.wave * stride
    # A pointer for each lane is harmless if it names the very byte that the lane gets.
    differs, misses = given != given[leaders], given != landed
    if active is not None:
        differs, misses = differs & active, misses & active
        landed = np.where(active | (not pointer.masks), landed, given)
    wrong = misses & np.isin(leaders, leaders[differs]) if differs.any() else differs
    stray = None
    if wrong.any():
        thread = int((wrong & differs if (wrong & differs).any() else wrong).argmax())
        stray = thread, int(leaders[thread]), int(given[thread]), int(landed[thread])
    return Ptr(pointer.buffer, pointer.offset.derive(pointer.offset, landed), pointer.masks), stray
