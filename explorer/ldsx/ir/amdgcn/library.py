"""Calls of the device libraries, in code that is not linked yet.

LLVM's AMDGPUUsage gives the convention: arguments and results go in vector registers from v0 up.
"""

from __future__ import annotations

import re

from ldsx.ir.amdgcn import alu
from ldsx.ir.amdgcn.blocks import library_row_of
from ldsx.ir.amdgcn.effects import Effect, by_engine
from ldsx.ir.amdgcn.graph import Node
from ldsx.ir.amdgcn.steps import Step
from ldsx.ir.dialects.libraries import _IDS as IDS
from ldsx.syntax.amdgcn.instructions import read_instruction
from ldsx.syntax.amdgcn.operands import VGPR

_ID = re.compile(r"__ockl_get_(\w+)|_Z\d+get_(\w+)j")
_PRODUCT = re.compile(r"__ockl_mul(24|_hi)_([iu])32")
_BITS = {"thread_id": 10, "block_dim": 11}


def call_effects(step: Step) -> list[Effect]:
    """A compiled function begins by waiting for all that is in flight."""
    wait = "s_waitcnt 0" if step.context.launch.generation < 12 else "s_wait_loadcnt_dscnt 0"
    return by_engine(Step(step.context, step.block, step.index, read_instruction(wait)))


def returned(step: Step, register: int) -> Node:
    row, name, launch = library_row_of(step.op), step.op.target or "", step.context.launch
    if register == VGPR and (product := _PRODUCT.fullmatch(name)):
        size, sign = product.groups()
        key = f"mul_{sign}32_{sign}24" if size == "24" else f"mul_hi_{sign}32"
        return alu.WORD[key](step.register(VGPR), step.register(VGPR + 1))
    if register == VGPR and name == "__ockl_lane_u32":
        return step.masks.lane
    asked = _ID.fullmatch(name) if row and row.opcode == "query" else None
    if asked and register in (VGPR, VGPR + 1) and (what := IDS.get(asked[1] or asked[2])):
        if (axis := step.register(VGPR).constant) in (0, 1, 2):
            if register > VGPR:
                return step.graph.number(0)
            thread, size = (launch.query(each, axis, bits) for each, bits in _BITS.items())
            if what == "global_id":
                return launch.query("block_id", axis) * size + thread
            return launch.query(what, axis, _BITS.get(what, 32))
    unknown = step.graph.unread(f"the result of '{name}'")
    unknown.position = step.position
    return unknown
