"""How many workgroups fit once their registers are counted too."""

from __future__ import annotations

from ldsx.hardware.targets import Occupancy, Target, occupancy
from ldsx.syntax.types import align_up

_SIMDS = 4


def waves_by_vgprs(target: Target, count: int, wave: int) -> int:
    """For each SIMD. `count` includes the AGPRs where they share one file."""
    share = wave // target.native_wave or 1
    size, granule = target.vgprs // share, target.vgpr_granule // share
    return max(1, min(target.waves_per_simd, size // align_up(max(count, 1), granule)))


def occupancy_with(target: Target, lds_bytes: int, threads: int, vgprs: int | None) -> Occupancy:
    """Where registers allow no more workgroups than LDS does, less LDS would not help."""
    by_lds = occupancy(target, lds_bytes, threads)
    if not (vgprs and target.vgprs and by_lds.workgroups_per_cu):
        return by_lds
    waves = -(-threads // target.wave)
    groups = max(1, _SIMDS * waves_by_vgprs(target, vgprs, target.wave) // waves)
    if groups > by_lds.workgroups_per_cu:
        return by_lds
    return Occupancy(groups, min(by_lds.waves_per_simd, -(-groups * waves // _SIMDS)), None)
