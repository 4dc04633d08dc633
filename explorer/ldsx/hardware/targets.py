"""The chips that ldsx knows: one row of data each. docs/targets.md gives the sources."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ldsx.base.errors import LdsxError
from ldsx.base.records import record
from ldsx.syntax.types import align_up

_SIMDS_PER_POOL = 4


@record(frozen=True)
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
    generation: int = 0
    """9 for gfx942, 12 for gfx1201, and 0 for NVIDIA."""
    features: frozenset[str] = frozenset()
    """Of `mfma`, `wmma`, `gfx950-insts`, `split-barrier` and `gfx1250-insts`."""
    fixed_wave: bool = True
    """The IR cannot choose another wave size."""
    barrier_waits: bool = True
    """LLVM drains every counter before even a bare `s_barrier`."""
    vgprs: int = 0
    """The vector registers of one SIMD, for each lane of a wave of the chip's own size."""
    vgpr_granule: int = 0
    ptx: int = 0
    """The PTX version to compile to, such as 86 for 8.6."""
    members: tuple[str, ...] = ()
    """The chips that a generic target's code runs on, the least capable first."""
    unverified: frozenset[str] = frozenset()
    """The fields whose values no source or compiler confirms. No error may rest on one."""

    def __hash__(self) -> int:
        return hash(self.name)  # targets key hot caches

    @property
    def is_amd(self) -> bool:
        return self.generation > 0

    @property
    def per_lane_transfers(self) -> bool:
        """Each lane of a direct load has its own LDS pointer."""
        return "gfx1250-insts" in self.features

    @property
    def native_wave(self) -> int:
        """The wave size where the IR chooses none."""
        return self.wave if self.fixed_wave else 32


_K = 1024
_CHIPS: dict[str, Target] = {}


def _add(
    names: str, products: str, like: Target, has: str = "", doubts: str = "", **changes: Any
) -> Target:
    """Add a row that differs from `like` as given, and has more features or more doubts."""
    features, unverified = like.features.union(has.split()), like.unverified.union(doubts.split())
    row = replace(like, products=products, features=features, unverified=unverified, **changes)
    _CHIPS.update({name: replace(row, name=name) for name in names.split()})
    return row


def _add_generic(name: str, members: str) -> None:
    """What holds for all the members. Where no one figure does, the first one's is unverified."""
    rows = [_CHIPS[member] for member in members.split()]
    disputed = {f for f in ("granule", "banks", "phases") if len({getattr(r, f) for r in rows}) > 1}
    sizes = set.intersection(*(set(row.transfer_sizes) for row in rows))
    _CHIPS[name] = replace(
        min(rows, key=lambda row: (row.limit, row.vgprs)),
        name=name,
        products=", ".join(dict.fromkeys(filter(None, (row.products for row in rows)))),
        transfer_sizes=tuple(sorted(sizes)),
        features=frozenset.intersection(*(row.features for row in rows)),
        members=tuple(row.name for row in rows),
        unverified=frozenset(disputed).union(*(row.unverified for row in rows)),
    )


def _add_nvidia(names: str, products: str, kib: int, warps: int, blocks: int, ptx: int = 80,
                doubts: str = "") -> None:  # fmt: skip
    """`kib`, `warps` and `blocks` are the most that one SM holds."""
    reserved, granule = (0, 256) if names.startswith("sm_7") else (_K, 128)
    sizes = (4, 8, 16) if reserved else ()
    row = Target("", "", 32, kib * _K - reserved, kib * _K, "SM", granule, 32,
                 warps // _SIMDS_PER_POOL, blocks, sizes, "sm_90", 48 * _K, reserved)  # fmt: skip
    _add(names, products, row, doubts=doubts, ptx=ptx)


# fmt: off
_GCN = Target("", "", 64, 64 * _K, 64 * _K, "CU", 512, 32, 10, 16, (1, 2, 4), "gfx942",
              generation=9, vgprs=256, vgpr_granule=4)
# LLVM 22 refuses direct loads before gfx9, though the instructions exist.
_GCN2 = _add("gfx700 gfx701 gfx704", "GCN2", _GCN, doubts="transfer_sizes", generation=7,
             transfer_sizes=())
_add("gfx600 gfx601 gfx602", "GCN1", _GCN2, generation=6, limit=32 * _K, pool=32 * _K, granule=256,
     doubts="pool")
_add("gfx702 gfx703 gfx705", "GCN2", _GCN2, banks=16, phases="16 banks")
_add("gfx801 gfx802 gfx803 gfx805", "GCN3, GCN4", _GCN2, generation=8)
_add("gfx810", "GCN3", _GCN2, generation=8, banks=16, phases="16 banks")
_add("gfx900 gfx902 gfx904 gfx909 gfx90c", "Vega", _GCN)
_add("gfx906", "MI50", _GCN)
_add("gfx908", "MI100", _GCN, has="mfma")
_CDNA2 = _add("gfx90a", "MI200", _GCN, has="mfma", waves_per_simd=8, barrier_waits=False,
              vgprs=512, vgpr_granule=8)
_add("gfx940 gfx941 gfx942", "MI300", _CDNA2)
_add("gfx950", "MI350", _CDNA2, has="gfx950-insts", limit=160 * _K, pool=160 * _K, granule=1280,
     banks=64, transfer_sizes=(1, 2, 4, 12, 16), phases="gfx950")

_RDNA = Target("", "", 32, 64 * _K, 128 * _K, "WGP", 1024, 32, 16, 32, (1, 2, 4), "gfx1100",
               generation=10, fixed_wave=False, barrier_waits=False, vgprs=1024, vgpr_granule=16)
_add("gfx1010 gfx1011 gfx1012 gfx1013", "RDNA1", _RDNA, doubts="granule", waves_per_simd=20,
     vgpr_granule=8)
_add("gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036", "RDNA2", _RDNA)
_RDNA3 = _add("gfx1102 gfx1103", "RDNA3", _RDNA, has="wmma", generation=11, transfer_sizes=())
_LARGE = _add("gfx1100 gfx1101", "RDNA3", _RDNA3, vgprs=1536, vgpr_granule=24)
_add("gfx1150 gfx1152 gfx1153", "RDNA3.5", _RDNA3)
_add("gfx1151", "RDNA3.5", _LARGE)
_add("gfx1154 gfx1170 gfx1171 gfx1172", "", _RDNA3, doubts="granule banks")
_RDNA4 = _add("gfx1200 gfx1201", "RDNA4", _LARGE, has="split-barrier", generation=12,
              phases="gfx1201")
_CDNA5 = _add("gfx1250 gfx1250-strict", "MI400", _RDNA4, has="gfx1250-insts", limit=320 * _K,
              pool=320 * _K, granule=2048, banks=64, max_workgroups=16, fixed_wave=True,
              transfer_sizes=(1, 4, 8, 16), phases="gfx1250", vgprs=1024, vgpr_granule=16)
_add("gfx1251", "", _CDNA5, doubts="banks")
# No manual is out, and LLVM's own figures for it are still changing.
_add("gfx1310", "", _RDNA4, has="gfx1250-insts", doubts="limit pool granule banks", generation=13,
     transfer_sizes=(1, 4, 8, 16))

_add_generic("gfx9-generic", "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c")
_add_generic("gfx9-4-generic", "gfx942 gfx950")
_add_generic("gfx10-1-generic", "gfx1010 gfx1011 gfx1012 gfx1013")
_add_generic("gfx10-3-generic", "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036")
_add_generic("gfx11-generic", "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153")
_add_generic("gfx11-7-generic", "gfx1170 gfx1171 gfx1172")
_add_generic("gfx12-generic", "gfx1200 gfx1201")
_add_generic("gfx12-5-generic", "gfx1250 gfx1251")
_add_generic("gfx13-generic", "gfx1310")

_add_nvidia("sm_70", "V100", 96, 64, 32)
_add_nvidia("sm_72", "Jetson Xavier", 96, 64, 32, doubts="limit pool waves_per_simd")
_add_nvidia("sm_75", "Turing", 64, 32, 16)
_add_nvidia("sm_80", "A100", 164, 64, 32)
_add_nvidia("sm_86", "Ampere", 100, 48, 16)
_add_nvidia("sm_87", "Jetson Orin", 164, 48, 16)
_add_nvidia("sm_88", "", 100, 48, 16, ptx=90)
_add_nvidia("sm_89", "Ada", 100, 48, 24)
_add_nvidia("sm_90 sm_90a", "H100", 228, 64, 32)
_add_nvidia("sm_100 sm_100a", "B200", 228, 64, 32, ptx=86)
_add_nvidia("sm_100f sm_103 sm_103a sm_103f", "Blackwell", 228, 64, 32, ptx=88)
_add_nvidia("sm_120 sm_120a", "Blackwell", 100, 48, 24, ptx=87)
_add_nvidia("sm_120f", "Blackwell", 100, 48, 24, ptx=88)

_CODE_NAMES = {
    "tahiti": "gfx600", "pitcairn": "gfx601", "verde": "gfx601", "hainan": "gfx602",
    "oland": "gfx602", "kaveri": "gfx700", "hawaii": "gfx701", "kabini": "gfx703",
    "mullins": "gfx703", "bonaire": "gfx704", "carrizo": "gfx801", "iceland": "gfx802",
    "tonga": "gfx802", "fiji": "gfx803", "polaris10": "gfx803", "polaris11": "gfx803",
    "tongapro": "gfx805", "stoney": "gfx810",
}
_PREFERRED = (
    "gfx942", "gfx950", "gfx90a", "gfx908", "gfx906", "gfx900", "gfx1100", "gfx1151", "gfx1201",
    "gfx1200", "gfx1030", "gfx1250", "sm_90", "sm_80",
)
# fmt: on

TARGETS = {name: _CHIPS[name] for name in _PREFERRED}
"""A chip or two of each family, in the order that ldsx prefers when it must assume one."""
CHIP_NAMES = (*_CHIPS, *_CODE_NAMES)
"""Every name that `find_target` takes."""


def find_target(name: str, place: str = "") -> Target:
    """The target for a chip's name; features such as `:xnack-` do not matter to LDS."""
    chip = name.partition(":")[0].lower()
    if target := _CHIPS.get(_CODE_NAMES.get(chip, chip)):
        return target
    choices = ", ".join(sorted(TARGETS, key=lambda n: (n[0], len(n), n)))
    raise LdsxError(
        f"{place}unknown chip '{name}'; choose one of {choices}, "
        "or another from gfx600 to gfx1310 or from sm_70 to sm_120"
    )


@record(frozen=True)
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
