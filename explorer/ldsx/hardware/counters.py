"""Decoding what a wait op allows to stay in flight."""

from __future__ import annotations

import re
from typing import NamedTuple

from ldsx.hardware.targets import Target
from ldsx.ir.memory_ops import meaning_of
from ldsx.syntax.ops import Op, integers_in


class WaitCounts(NamedTuple):
    """None where the op does not wait on that counter."""

    memory: int | None = None
    """vmcnt, or loadcnt."""
    lds: int | None = None
    """lgkmcnt, or dscnt."""
    copies: int | None = None
    """asynccnt."""
    groups: int | None = None
    """Groups that `asyncmark` has closed."""


def wait_counts(
    op: Op, target: Target, immediate: int | None = None, assembly: str | None = None
) -> WaitCounts:
    """`immediate` is an intrinsic call's operand; `assembly` is one inline instruction."""
    if assembly and (named := dict(re.findall(r"(vm|lgkm)cnt\((\d+)\)", assembly))):
        return WaitCounts(*(int(named[key]) if key in named else None for key in ("vm", "lgkm")))
    meaning = assembly.split()[0] if assembly else meaning_of(op)
    if meaning == "amdgpu.memory_counter_wait":
        given = {k: int(n) for k, n in re.findall(r"\b(load|store|ds)\s*[(=]\s*(\d+)", op.body)}
        shared = ("load", "store") if target.generation < 10 else ("load",)
        counts = [given[key] for key in shared if key in given]
        return WaitCounts(sum(counts) if counts else None, given.get("ds"))
    if immediate is None:
        hexadecimal = re.search(r"\b0x[0-9a-fA-F]{1,8}\b", assembly or op.body)
        numbers = integers_in(assembly or op.body)
        immediate = int(hexadecimal[0], 16) if hexadecimal else numbers[0] if numbers else 0
    if meaning.endswith("waitcnt"):
        return _unpack(immediate, target)
    if "loadcnt" in meaning and "dscnt" in meaning:
        return WaitCounts(immediate >> 8 & 63, immediate & 63)
    endings = ("loadcnt", "dscnt", "asynccnt", "asyncmark")
    return WaitCounts(*(immediate if meaning.endswith(each) else None for each in endings))


def _unpack(bits: int, target: Target) -> WaitCounts:
    """A field of all ones does not wait."""
    if target.generation >= 11:
        memory, lds, lds_ones = bits >> 10 & 63, bits >> 4 & 63, 63
    else:
        lds_ones = 63 if target.generation == 10 else 15
        memory, lds = bits & 15 | (bits >> 14 & 3) << 4, bits >> 8 & lds_ones
    return WaitCounts(None if memory == 63 else memory, None if lds == lds_ones else lds)


def pack_waitcnt(target: Target, memory: int | None, lds: int | None) -> int:
    """The `s_waitcnt` immediate for these counts, which does not wait for exports."""
    memory = 63 if memory is None else memory
    if target.generation >= 11:
        return memory << 10 | (63 if lds is None else lds) << 4 | 7
    lds = (63 if target.generation == 10 else 15) if lds is None else lds
    return memory >> 4 << 14 | lds << 8 | 0x70 | memory & 15
