"""The chips that ldsx knows: one row of data each. docs/targets.md gives the sources."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ldsx.base.errors import LdsxError
from ldsx.syntax.types import align_up

_SIMDS_PER_POOL = 4


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    products: str
    wave: int
    limit: int
    """The most LDS that one workgroup may have."""
    pool: int
    """The LDS that the workgroups of one `unit` share."""
    unit: str
    granule: int
    banks: int
    waves_per_simd: int
    max_workgroups: int
    transfer_sizes: tuple[int, ...]
    """The bytes that a lane can load straight into LDS."""
    phases: str
    """Which table of `banks` serves this chip."""
    static_limit: int | None = None
    reserved: int = 0
    """Bytes that the driver adds to each workgroup."""
    features: frozenset[str] = frozenset()
    """Of `mfma`, `wmma`, `gfx950-insts`, `split-barrier` and `gfx1250-insts`."""
    unverified: frozenset[str] = frozenset()
    """The fields whose values no source or compiler confirms. No error may rest on one."""

    def __hash__(self) -> int:
        return hash(self.name)  # targets key hot caches

    @property
    def is_amd(self) -> bool:
        return self.name.startswith("gfx")

    @property
    def generation(self) -> int:
        """9 for gfx942, 12 for gfx1201, and 0 for NVIDIA."""
        return int(self.name[3:-2]) if self.is_amd else 0

    @property
    def per_lane_transfers(self) -> bool:
        """Each lane of a direct load has its own LDS pointer."""
        return "gfx1250-insts" in self.features

    @property
    def fixed_wave(self) -> bool:
        """The IR cannot choose another wave size."""
        return self.generation < 10 or "gfx1250-insts" in self.features

    @property
    def barrier_waits(self) -> bool:
        """LLVM drains every counter before even a bare `s_barrier`."""
        return (self.name.startswith("gfx90") and self.name != "gfx90a") or not self.is_amd


_K = 1024
_NARROW = (1, 2, 4)
# fmt: off
_ROWS = (
    Target("gfx942", "MI300", 64, 64 * _K, 64 * _K, "CU", 512, 32, 8, 16, _NARROW, "gfx942"),
    Target("gfx950", "MI350", 64, 160 * _K, 160 * _K, "CU", 1280, 64, 8, 16, (*_NARROW, 12, 16),
           "gfx950"),
    Target("gfx90a", "MI200", 64, 64 * _K, 64 * _K, "CU", 512, 32, 8, 16, _NARROW, "gfx942"),
    Target("gfx908", "MI100", 64, 64 * _K, 64 * _K, "CU", 512, 32, 10, 16, _NARROW, "gfx942"),
    Target("gfx906", "MI50", 64, 64 * _K, 64 * _K, "CU", 512, 32, 10, 16, _NARROW, "gfx942"),
    Target("gfx900", "Vega", 64, 64 * _K, 64 * _K, "CU", 512, 32, 10, 16, _NARROW, "gfx942"),
    Target("gfx1100", "RDNA3", 32, 64 * _K, 128 * _K, "WGP", 1024, 32, 16, 32, (), "gfx1100"),
    Target("gfx1151", "RDNA3.5", 32, 64 * _K, 128 * _K, "WGP", 1024, 32, 16, 32, (), "gfx1100"),
    Target("gfx1201", "RDNA4", 32, 64 * _K, 128 * _K, "WGP", 1024, 32, 16, 32, (), "gfx1201"),
    Target("gfx1200", "RDNA4", 32, 64 * _K, 128 * _K, "WGP", 1024, 32, 16, 32, (), "gfx1201"),
    Target("gfx1030", "RDNA2", 32, 64 * _K, 128 * _K, "WGP", 1024, 32, 16, 32, _NARROW, "gfx1100"),
    Target("gfx1250", "MI400", 32, 320 * _K, 320 * _K, "WGP", 2048, 64, 16, 16, (1, 4, 8, 16),
           "gfx1250"),
    Target("sm_90", "H100", 32, 227 * _K, 228 * _K, "SM", 128, 32, 16, 32, (4, 8, 16), "sm_90",
           static_limit=48 * _K, reserved=_K),
    Target("sm_80", "A100", 32, 163 * _K, 164 * _K, "SM", 128, 32, 16, 32, (4, 8, 16), "sm_90",
           static_limit=48 * _K, reserved=_K),
)
# fmt: on
_FEATURES = {
    "mfma": "gfx908 gfx90a gfx942 gfx950",
    "wmma": "gfx1100 gfx1151 gfx1200 gfx1201 gfx1250",
    "gfx950-insts": "gfx950",
    "split-barrier": "gfx1200 gfx1201 gfx1250",
    "gfx1250-insts": "gfx1250",
}
TARGETS = {
    row.name: replace(row, features=frozenset(f for f in _FEATURES if row.name in _FEATURES[f]))
    for row in _ROWS
}
"""In the order that ldsx prefers when it must assume a chip."""

SIBLINGS = {
    **dict.fromkeys(("gfx902", "gfx904", "gfx909", "gfx90c"), "gfx900"),
    **dict.fromkeys((f"gfx103{n}" for n in range(1, 7)), "gfx1030"),
    **dict.fromkeys(("gfx1101", "gfx1102", "gfx1103"), "gfx1100"),
    **dict.fromkeys(("gfx1150", "gfx1152", "gfx1153"), "gfx1151"),
    "sm_90a": "sm_90",
}


def find_target(name: str, place: str = "") -> Target:
    """The target for a chip's name; features such as `:xnack-` do not matter to LDS."""
    chip = name.partition(":")[0].lower()
    if chip in SIBLINGS:
        return replace(TARGETS[SIBLINGS[chip]], name=chip)
    if chip not in TARGETS:
        choices = ", ".join(sorted(TARGETS, key=lambda n: (n[0], len(n), n)))
        raise LdsxError(
            f"{place}unknown chip '{name}'; choose one of {choices}, or a sibling such as gfx1101"
        )
    return TARGETS[chip]


@dataclass(frozen=True, slots=True)
class Occupancy:
    """What LDS and the block size allow; registers can lower it."""

    workgroups_per_cu: int
    waves_per_simd: int
    bytes_to_next: int | None
    """How much less LDS would fit one more workgroup; None where LDS is not the limit."""


def occupancy(target: Target, lds_bytes: int, threads: int) -> Occupancy:
    if lds_bytes > target.limit:
        return Occupancy(0, 0, lds_bytes - target.limit)
    waves = -(-threads // target.wave)
    slots = _SIMDS_PER_POOL * target.waves_per_simd
    # AMD's cap counts barrier resources, which a workgroup of one wave does not take.
    most = slots if waves == 1 and target.is_amd else min(slots // waves, target.max_workgroups)
    groups, to_next = most, None
    if taken := align_up(lds_bytes + target.reserved, target.granule):
        groups = min(most, target.pool // taken)
    if groups < most:
        room = target.pool // (groups + 1) // target.granule * target.granule
        to_next = lds_bytes + target.reserved - room
    per_simd = -(-groups * waves // _SIMDS_PER_POOL)
    return Occupancy(groups, max(1, min(target.waves_per_simd, per_simd)), to_next)
