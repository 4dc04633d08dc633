"""Calls of the device libraries, in code that is not linked yet.

LLVM's AMDGPUUsage gives the convention: arguments and results go in vector registers from v0 up.
"""

from __future__ import annotations

import re

from ldsx.ir.amdgcn import alu
from ldsx.ir.amdgcn.effects import Effect, by_engine
from ldsx.ir.amdgcn.graph import Node, words_type
from ldsx.ir.amdgcn.steps import Step
from ldsx.ir.dialects.libraries import IDS
from ldsx.ir.payloads import Arithmetic
from ldsx.syntax.amdgcn.instructions import read_instruction
from ldsx.syntax.amdgcn.operands import VGPR

_ID = re.compile(r"__ockl_get_(\w+)|_Z\d+get_(\w+)j")
_PRODUCT = re.compile(r"__ockl_mul(24|_hi)_([iu])32")
_MATH = re.compile(r"__ocml_(\w+?)_2?f(16|32|64)")
_OF_THREE = re.compile(r"fma(?!x)|mad")
_OF_TWO = re.compile(
    r"atan2|pow|r?hypot|f(?:mod|min|max|dim)|m(?:in|ax)|copysign|remainder|nextafter|add|sub|mul|div"
)
_WITH_AN_INTEGER = ("ldexp", "scalbn", "pown", "rootn")
_BITS = {"thread_id": 10, "block_dim": 11}


def call_effects(step: Step) -> list[Effect]:
    """A compiled function begins by waiting for all that is in flight."""
    wait = "s_waitcnt 0" if step.context.launch.generation < 12 else "s_wait_loadcnt_dscnt 0"
    return by_engine(Step(step.context, step.block, step.index, read_instruction(wait)))


def returned(step: Step, register: int) -> Node:
    name, word = step.op.target or "", register - VGPR
    found = None
    if word == 0 and (product := _PRODUCT.fullmatch(name)):
        size, sign = product.groups()
        key = f"mul_{sign}32_{sign}24" if size == "24" else f"mul_hi_{sign}32"
        found = alu.WORD[key](step.register(VGPR), step.register(VGPR + 1))
    elif word == 0 and name == "__ockl_lane_u32":
        found = step.masks.lane
    elif word in (0, 1) and (asked := _ID.fullmatch(name)):
        found = _id(step, IDS.get(asked[1] or asked[2]), word)
    elif word in (0, 1) and step.context.with_data and (math := _MATH.fullmatch(name)):
        given = tuple(step.register(VGPR + n) for n in range(_words_passed(*math.groups())))
        found = step.graph.node("amdgcn.opaque", Arithmetic(f"{name} {word}", words_type(1)), given)
    if not found:
        found = step.graph.unread(f"the result of '{name}'")
        found.position = step.position
    return found


def _id(step: Step, what: str | None, word: int) -> Node | None:
    query, axis = step.context.launch.query, step.register(VGPR).constant
    if not what or axis not in (0, 1, 2):
        return None
    if word:
        return step.graph.number(0)
    if what == "global_id":
        thread, size = (query(each, axis, bits) for each, bits in _BITS.items())
        return query("block_id", axis) * size + thread
    return query(what, axis, _BITS.get(what, 32))


def _words_passed(function: str, bits: str) -> int:
    function, words = re.sub("^(?:native|half|fast)_", "", function), 2 if bits == "64" else 1
    if function in _WITH_AN_INTEGER:
        return words + 1
    return words * (3 if _OF_THREE.match(function) else 2 if _OF_TWO.match(function) else 1)
