"""Warp specialisation, in which spare waves wait in a loop and read their work from LDS.

The first waves store a byte for each worker, and the values that it needs. After a barrier, each
worker branches on its byte and loads those values.
"""

from __future__ import annotations

from itertools import takewhile

from ldsx.ir import flows
from ldsx.ir.instr import BasicBlock, Blocks, Instr, Variable
from ldsx.ir.payloads import MemoryAccess
from ldsx.syntax.types import WORKGROUP


def role_load(block: BasicBlock) -> Instr | None:
    """The load of an LDS byte that decides where a block with a barrier goes."""
    if not block.instrs or len(block.instrs[-1].successors) < 2:
        return None
    load = next((each.definer for each in block.instrs[-1].operands), None)
    if load and load.row.opcode == "compare":
        load = load.operands[0].definer
    if not (load and load.row.kind == "load" and load in block.instrs):
        return None
    how = load.payload_if(MemoryAccess)
    is_byte = how and how.width == 1 and how.space == WORKGROUP and not how.memref
    return load if is_byte and any(map(_is_barrier, block.instrs)) else None


def _is_barrier(instr: Instr) -> bool:
    return instr.row.opcode in ("barrier", "engine", "assembly")


def handed_loads(region: Blocks) -> frozenset[Instr]:
    """Each worker's load of its role, and its loads up to the next barrier."""
    found: set[Instr] = set()
    for block in region:
        if role := role_load(block):
            found.add(role)
            for jump in flows.jumps(block):
                first = takewhile(lambda e: not _is_barrier(e), region[jump.target].instrs)
                found.update(e for e in first if e.row.kind == "load" and is_at_fixed_place(e))
    return frozenset(found)


def is_at_fixed_place(access: Instr) -> bool:
    return access.row.opcode == "access" and all(
        map(_is_fixed, access.operands[access.row.pointer :][:1])
    )


def _is_fixed(value: Variable) -> bool:
    if not (definer := value.definer):
        return False
    opcode = definer.row.opcode
    return opcode in ("address_of", "constant", "offset") and all(map(_is_fixed, definer.operands))
