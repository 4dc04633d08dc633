"""What a worker of a warp-specialised kernel reads of the values that were stored for it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ldsx.ir.instr import Instr
from ldsx.ir.payloads import MemoryAccess
from ldsx.trace.events import Access, Barrier, Footprint, Opaque
from ldsx.trace.machine import Machine
from ldsx.trace.semantics import memories
from ldsx.trace.transfer import Run
from ldsx.trace.values import LOADED, Aggregate, Int, Memory, Ptr, Remote, Slot, Value, Vec


def with_handed_value(instr: Instr, machine: Machine, run: Run) -> Run:
    """The first waves have run to their end by now. A store that is not ordered before the load
    is a race, which is found by itself."""
    moved = instr.payload(MemoryAccess).moved

    def load(pointer: Value, *others: Value) -> Value | list[Value] | None:
        unknown, read = run(pointer, *others), machine.trace.events[-1]
        if not (isinstance(read, Access) and read.instr is instr and isinstance(pointer, Ptr)):
            return unknown
        if machine.doubt or not read.footprint or (stores := _stores_for(machine, read)) is None:
            return unknown
        memory = Memory()
        memory.rest = LOADED
        for store in stores:
            assert store.footprint
            thread, at = int(store.footprint.threads[0]), Int(store.footprint.start)
            with machine.under(None, store.control):
                type = store.instr.payload(MemoryAccess).moved
                memories.store(machine, Slot(memory, at), type, _of_thread(store.data[0], thread))
        return memories.load(machine, Slot(memory, pointer.offset), moved)

    return load


def _stores_for(machine: Machine, read: Access) -> list[Access] | None:
    """Those between the reader's last two barriers. None if anything else may write its bytes."""
    assert read.footprint
    passed = np.zeros(len(machine.threads), np.int64)
    writes: list[tuple[int, Access | Opaque]] = []
    for event in machine.trace.events:
        if isinstance(event, Barrier) and event.signals:
            if event.control.doubt:
                return None
            passed += 1 if event.active is None else event.active
        elif isinstance(event, Opaque):
            writes.append((-1, event))
        elif isinstance(event, Access) and event.kind != "load" and _meets(event, read.footprint):
            writes.append(
                (int(passed[0 if event.active is None else event.active.argmax()]), event)
            )
    last = passed[read.footprint.threads[0]] - 1
    found = [event for interval, event in writes if interval in (last, -1)]
    stores = [each for each in found if isinstance(each, Access) and _is_plain(each)]
    return stores if len(stores) == len(found) else None


def _meets(write: Access, read: Footprint) -> bool:
    if not (written := write.footprint):
        return write.unknown is not None
    return written.buffer is read.buffer and written.start < read.end and read.start < written.end


def _is_plain(store: Access) -> bool:
    """All its threads store one value whole, at one place."""
    how, footprint = store.instr.payload_if(MemoryAccess), store.footprint
    if not (how and footprint and store.kind == "store" and store.data) or how.mask is not None:
        return False
    return footprint.end - footprint.start == footprint.width and not store.sampled


def _of_thread(value: Value, thread: int) -> Value:
    match value:
        case Int(value=np.ndarray() as lanes):
            return value.derive(value, int(lanes[thread]))
        case Ptr(offset=Int() as offset) | Remote(offset=Int() as offset):
            return replace(value, offset=_of_thread(offset, thread))  # type: ignore[arg-type]
        case Vec():
            return Vec(value.shape, tuple(_of_thread(each, thread) for each in value.elements))
        case Aggregate():
            return Aggregate({at: _of_thread(each, thread) for at, each in value.fields.items()})
    return value if isinstance(value, Int | Ptr | Remote) else LOADED
