"""What an atomic reads and writes. Atomics never race, so their order is still open."""

from __future__ import annotations

from ldsx.ir.engines.steps import touches_of
from ldsx.ir.flows import handed_out
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Assembly, Atomic, MemoryAccess
from ldsx.kernels.kernel import Kernel


def atomic_of(instr: Instr) -> Atomic | None:
    """Of inline assembly, only if all its accesses are the same atomic."""
    payload = instr.decoded.payload
    if isinstance(payload, Assembly):
        found = {each.atomic for each in touches_of(payload)}
        return found.pop() if len(found) == 1 else None
    return payload.atomic if isinstance(payload, MemoryAccess) else None


def is_atomic(instr: Instr) -> bool:
    return atomic_of(instr) is not None


def is_update(instr: Instr) -> bool:
    """What it writes depends on what was there."""
    operation = atomic.operation if (atomic := atomic_of(instr)) else None
    return operation != "xchg" and (instr.row.kind == "atomic" or operation is not None)


def sets_atomically(instr: Instr) -> bool:
    """Another wave's atomic may come before it, and find nothing written."""
    program = instr.payload_if(Assembly)
    kind = program.kind if program else instr.row.kind
    return kind != "load" and is_atomic(instr) and not is_update(instr)


def reads_bytes(kernel: Kernel, instr: Instr, kind: str) -> bool:
    """An exchange does only if its result is used."""
    if kind != "atomic" or is_update(instr):
        return kind in ("load", "atomic")
    twin = kernel.with_data.body.twin_of(instr) or instr
    return any(handed_out(result).users for result in twin.results)
