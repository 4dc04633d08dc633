"""What a compiled kernel takes, read from its assembly, and what limits its occupancy."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

from ldsx.hardware.targets import Target, occupancy
from ldsx.steps.machine_lines import instructions
from ldsx.syntax.types import align_up

# Vector registers per lane of one SIMD at the chip's own wave size, and their allocation granule.
_VGPR_FILES = (
    (r"gfx90[0-8]", 256, 4),
    (r"gfx9.*", 512, 8),
    (r"gfx1100|gfx1101|gfx1151|gfx120.", 1536, 24),
    (r"gfx1.*", 1024, 16),
)
_GFX9_WAVES_BY_SGPRS = ((80, 10), (88, 9), (100, 8))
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
    entries = re.split(r"^  - ", isa.partition("amdhsa.kernels:")[2], flags=re.MULTILINE)
    entry = next((e for e in entries if re.search(rf"\.symbol: +['\"]?{name}\.kd", e)), None)
    if entry is None:
        return Resources(*counts)
    facts = {key: int(n) for key, n in re.findall(r"^ {0,4}\.(\w+): +(\d+)$", entry, re.MULTILINE)}
    static = facts["group_segment_fixed_size"]
    registers = facts["vgpr_count"], facts["sgpr_count"], facts["wavefront_size"]
    return Resources(
        *counts,
        static_bytes=static,
        dynamic_bytes=dynamic,
        vgprs=facts["vgpr_count"],
        agprs=facts.get("agpr_count"),
        sgprs=facts["sgpr_count"],
        vgpr_spills=facts.get("vgpr_spill_count"),
        sgpr_spills=facts.get("sgpr_spill_count"),
        scratch_bytes=facts["private_segment_fixed_size"],
        waves_allowed=waves_allowed(target, static + (dynamic or 0), threads, *registers),
    )


def waves_allowed(
    target: Target, lds_bytes: int, threads: int, vgprs: int, sgprs: int, wave: int
) -> tuple[tuple[str, int], ...]:
    """The waves per SIMD that each resource of an AMD chip allows."""
    return (
        ("LDS", occupancy(target, lds_bytes, threads).waves_per_simd),
        ("VGPRs", _waves_by_vgprs(target, vgprs, wave)),
        ("SGPRs", _waves_by_sgprs(target, sgprs)),
        ("wave slots", occupancy(target, 0, threads).waves_per_simd),
    )


def _waves_by_vgprs(target: Target, count: int, wave: int) -> int:
    size, granule = next(row[1:] for row in _VGPR_FILES if re.fullmatch(row[0], target.name))
    if target.generation >= 10 and wave == 64:
        size, granule = size // 2, granule // 2
    return max(1, min(target.waves_per_simd, size // align_up(max(count, 1), granule)))


def _waves_by_sgprs(target: Target, count: int) -> int:
    if target.generation >= 10:  # every wave has its own
        return target.waves_per_simd
    waves = next((waves for most, waves in _GFX9_WAVES_BY_SGPRS if count <= most), 7)
    return min(target.waves_per_simd, waves)
