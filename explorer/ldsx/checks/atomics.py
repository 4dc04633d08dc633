"""What an atomic reads and writes. Atomics never race, so their order is still open."""

from __future__ import annotations

from ldsx.ir.flows import handed_out
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import MemoryAccess
from ldsx.kernels.kernel import Kernel


def is_atomic(instr: Instr) -> bool:
    how = instr.payload_if(MemoryAccess)
    return bool(how and how.atomic)


def is_update(instr: Instr) -> bool:
    """What it writes depends on what was there."""
    how = instr.payload_if(MemoryAccess)
    is_exchange = how and how.atomic and how.atomic.operation == "xchg"
    return instr.row.kind == "atomic" and not is_exchange


def sets_atomically(instr: Instr) -> bool:
    """Another wave's atomic may come before it, and find nothing written."""
    return instr.row.kind != "load" and is_atomic(instr) and not is_update(instr)


def reads_bytes(kernel: Kernel, instr: Instr, kind: str) -> bool:
    """An exchange does only if its result is used."""
    if kind != "atomic" or is_update(instr):
        return kind in ("load", "atomic")
    twin = kernel.with_data.body.twin_of(instr) or instr
    return any(handed_out(result).users for result in twin.results)
