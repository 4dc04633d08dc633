"""The `ds_*` instructions that access LDS: their kind, their bytes and their operands."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from ldsx.ir.payloads import Kind

_TYPE = r"(?:[biuf]|bf)(8|16|32|64|96|128)"
_TRANSPOSING = re.compile(rf"ds_read_(?:tr\d+_{_TYPE}|{_TYPE}_tr_b\d+)$")
_PLAIN = re.compile(rf"ds_(read|write)(2|2st64)?(_addtid)?_{_TYPE}(?:_d16(?:_hi)?)?$")
_ATOMIC = re.compile(
    r"ds_(pk_)?(add|r?sub|inc|dec|min|max|and|or|xor|mskor|cmpst(?:ore)?|wrxchg|wrap|cond_sub"
    rf"|sub_clamp|condxchg32)(2|2st64)?(?:_rtn)?_{_TYPE}$"
)
_LANES_ONLY = re.compile(r"ds_(?:b?permute|swizzle|nop)")


class LdsForm(NamedTuple):
    kind: Kind
    width: int
    """The bytes at each address, for each lane."""
    stride: int = 0
    """With two addresses, the bytes that `offset0` and `offset1` count in. Otherwise 0."""
    transposing: bool = False
    by_lane: bool = False
    """It has no address operand: each lane's is M0, plus four times the lane's number."""
    operation: str | None = None
    """An atomic's, as `atomicrmw` names it where it has a name."""

    def offsets(self, modifiers: dict[str, int | str]) -> list[int | str]:
        """The bytes added to the address, for each run. One that is not a number stays text."""
        keys = ("offset0", "offset1") if self.stride else ("offset",)
        given = (modifiers.get(key, 0) for key in keys)
        return [each * (self.stride or 1) if isinstance(each, int) else each for each in given]


@lru_cache(maxsize=512)
def lds_form(name: str) -> LdsForm | None:
    """For `Instruction.name`. The address is its first source, and the data follows."""
    if found := _TRANSPOSING.match(name):
        return LdsForm("load", int(found[1] or found[2]) // 8, transposing=True)
    if found := _PLAIN.match(name):
        width = int(found[4]) // 8
        kind: Kind = "load" if found[1] == "read" else "store"
        return LdsForm(kind, width, _stride(found[2], width), by_lane=bool(found[3]))
    if found := _ATOMIC.match(name):
        width = 4 if found[1] else int(found[4]) // 8
        operation = {"wrxchg": "xchg", "cmpst": "cmpxchg", "cmpstore": "cmpxchg"}.get(found[2])
        return LdsForm("atomic", width, _stride(found[3], width), operation=operation or found[2])
    return None


def _stride(pairing: str | None, width: int) -> int:
    return {None: 0, "2": width, "2st64": 64 * width}[pairing]


def moves_between_lanes(name: str) -> bool:
    """It goes through the LDS's crossbar and counts as an LDS instruction, but touches no byte."""
    return bool(_LANES_ONLY.match(name))
