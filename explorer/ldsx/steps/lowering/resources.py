"""What a compiled kernel takes, read from its assembly, and what limits its occupancy."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass

from ldsx.hardware.code_objects import read_assembly_metadata
from ldsx.hardware.residency import waves_by_vgprs
from ldsx.hardware.targets import Target, occupancy
from ldsx.steps.machine_lines import instructions

# The most scalar registers that allow each number of waves, from 10 down: before gfx8, and after.
_EARLY_SGPRS, _GFX8_SGPRS = (48, 56, 64, 72, 80), (80, 88, 100)
_LDS_INSTRUCTION = re.compile(r"ds_|.*\blds\b|.*_lds_|.*\.shared\b")


@dataclass(frozen=True, slots=True)
class Resources:
    """None where the assembly does not say: PTX has no registers yet, and no layout."""

    instructions: int
    lds_instructions: tuple[tuple[str, int], ...]
    """Each mnemonic that touches LDS with its count, commonest first."""
    static_bytes: int | None = None
    dynamic_bytes: int | None = None
    vgprs: int | None = None
    """With the AGPRs, where they share one file."""
    agprs: int | None = None
    sgprs: int | None = None
    vgpr_spills: int | None = None
    sgpr_spills: int | None = None
    scratch_bytes: int | None = None
    waves_allowed: tuple[tuple[str, int], ...] = ()
    """The waves per SIMD that each of `LDS`, `VGPRs`, `SGPRs` and `wave slots` allows."""

    @property
    def waves_per_simd(self) -> int | None:
        return min((waves for _, waves in self.waves_allowed), default=None)

    @property
    def limited_by(self) -> tuple[str, ...]:
        tightest = tuple(name for name, n in self.waves_allowed if n == self.waves_per_simd)
        return ("wave slots",) if "wave slots" in tightest else tightest


def read_resources(
    isa: str, symbol: str, target: Target, threads: int, dynamic: int | None
) -> Resources:
    name = re.escape(symbol)
    code = re.search(rf'^"?{name}"?:.*?^\.Lfunc_end', isa, re.MULTILINE | re.DOTALL)
    listed = list(instructions(code[0] if code else isa))
    in_lds = Counter(mnemonic for _, mnemonic, text in listed if _LDS_INSTRUCTION.match(text))
    counts = len(listed), tuple(in_lds.most_common())
    if (stated := read_assembly_metadata(isa, symbol)) is None:
        return Resources(*counts)
    vgprs, sgprs = stated.vector_registers or 0, stated.scalar_registers or 0
    lds_bytes, wave = stated.static_bytes + (dynamic or 0), stated.wave or target.wave
    return Resources(
        *counts,
        static_bytes=stated.static_bytes,
        dynamic_bytes=dynamic,
        vgprs=vgprs,
        agprs=stated.accumulation_registers,
        sgprs=sgprs,
        vgpr_spills=stated.vector_spills,
        sgpr_spills=stated.scalar_spills,
        scratch_bytes=stated.scratch_bytes,
        waves_allowed=waves_allowed(target, lds_bytes, threads, vgprs, sgprs, wave),
    )


def waves_allowed(
    target: Target, lds_bytes: int, threads: int, vgprs: int, sgprs: int, wave: int
) -> tuple[tuple[str, int], ...]:
    """The waves per SIMD that each resource of an AMD chip allows."""
    return (
        ("LDS", occupancy(target, lds_bytes, threads).waves_per_simd),
        ("VGPRs", waves_by_vgprs(target, vgprs, wave)),
        ("SGPRs", _waves_by_sgprs(target, sgprs)),
        ("wave slots", occupancy(target, 0, threads).waves_per_simd),
    )


def _waves_by_sgprs(target: Target, count: int) -> int:
    if target.generation >= 10:  # every wave has its own
        return target.waves_per_simd
    steps = _GFX8_SGPRS if target.generation >= 8 else _EARLY_SGPRS
    return min(target.waves_per_simd, 10 - bisect_left(steps, count))
