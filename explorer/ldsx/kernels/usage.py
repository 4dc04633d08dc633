"""How a function uses a pointer, which decides whether LLVM's optimiser keeps its buffer."""

from __future__ import annotations

from enum import Flag, auto

from ldsx.ir.instr import Instr, Variable
from ldsx.ir.payloads import MemoryAccess
from ldsx.syntax.types import WORKGROUP


class Usage(Flag):
    NONE = 0
    READ = auto()
    WRITTEN = auto()
    ESCAPES = auto()
    """It goes where the optimiser does not follow: a call, a select, a direct load, an atomic."""


_BOTH = Usage.READ | Usage.WRITTEN


def usage_of_pointer(pointer: Variable) -> Usage:
    usage, todo, seen = Usage.NONE, [pointer], {pointer}
    while todo:
        variable = todo.pop()
        for instr in variable.users:
            if instr.row.opcode == "access":
                usage |= _accessed(instr, variable)
                if usage == _BOTH:
                    return usage
            elif instr.row.effect == "alias":
                todo += [result for result in instr.results if result not in seen]
                seen.update(instr.results)
            elif instr.row.effect != "inert":
                return usage | Usage.ESCAPES
    return usage


def is_used_as_lds(pointer: Variable) -> bool:
    """Whether it, or a view of it, is what an access of LDS goes through."""
    todo, seen = [pointer], {pointer}
    for variable in todo:
        for instr in variable.users:
            access = instr.payload_if(MemoryAccess) if instr.row.kind else None
            position = instr.row.pointer
            if (
                access
                and access.space == WORKGROUP
                and variable in instr.operands[position : position + 1]
            ):
                return True
            if instr.row.effect == "alias" and instr.operands[0] is variable:
                todo += [result for result in instr.results if result not in seen]
                seen.update(instr.results)
    return False


def _accessed(instr: Instr, pointer: Variable) -> Usage:
    access, position = instr.payload_if(MemoryAccess), instr.row.pointer
    if not access or access.atomic or access.volatile or access.transposing:
        return Usage.ESCAPES
    if instr.operands[position : position + 1] != (pointer,):
        return Usage.ESCAPES
    if instr.row.kind == "store":
        return Usage.WRITTEN
    return Usage.READ if not instr.results or _is_live(instr) else Usage.NONE


def _is_live(instr: Instr) -> bool:
    todo, seen = [instr], {instr}
    while todo:
        for result in todo.pop().results:
            for user in result.users:
                if user.row.effect not in ("pure", "alias"):
                    return True
                if user not in seen:
                    seen.add(user)
                    todo.append(user)
    return False
