"""Working out a kernel's chip and block size from what the IR says, or else assuming them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from ldsx.base.options import MAX_THREADS, Dim3
from ldsx.hardware.targets import TARGETS, Target
from ldsx.ir.memory_ops import meaning_of
from ldsx.kernels.bodies import Body
from ldsx.syntax.ops import attribute_in, integer_in, integers_in

DEFAULT_THREADS = 256
"""MLIR's own bound for a kernel that states none."""

_CHIP = re.compile(
    r'(?:\bchip|\barch|target[-_]cpu"?|\.target"?)\s*=\s*"(?:hip:)?(gfx\w+|sm_\w+)'
    r'|"cuda:(\d+)"|\bamdgpu(\d+)\.(\w\w)-'
)
_RUN_LINE_CHIP = re.compile(r"RUN:.*?\b(gfx\w+|sm_\d+)\b")
_NVIDIA = {"sm_80", "sm_90"}
_CDNA = {"gfx908", "gfx90a", "gfx942", "gfx950"}
_GFX12 = {"gfx1200", "gfx1201", "gfx1250"}
_NEEDS = [
    (re.compile(pattern), chips)
    for pattern, chips in (
        (r"(?:nvvm|nvgpu|cuf)\.", _NVIDIA),
        (r"(?:rocdl|amdgpu)\.", {name for name in TARGETS if name.startswith("gfx")}),
        (r"(?:rocdl|amdgpu)\.(?:mfma|smfmac)", _CDNA),
        (r"(?:rocdl|amdgpu)\.(?:wmma|swmmac)", {"gfx1100", "gfx1151", *_GFX12}),
        (r"amdgpu\.(?:scaled_mfma|transpose_load)|rocdl\.(?:ds\.read\.tr|mfma\.scale)", {"gfx950"}),
        (r"rocdl\.(?:permlane\d+\.swap|mfma\.f32\.(?:16x16x32|32x32x16)\.b?f16)", {"gfx950"}),
        (r"rocdl\.s\.(?:barrier\.(?:signal|wait)|wait\.(?:ds|load|store)cnt)", _GFX12),
        (r"rocdl\.(?:.*async\.to\.lds\.b|s\.wait\.asynccnt|ds\.load\.tr|tensor\.)", {"gfx1250"}),
        (r"amdgpu\.(?:global_load_async_to_lds|make_dma|tensor_)", {"gfx1250"}),
    )
]
_THREAD_ID = re.compile(r"gpu\.thread_id|rocdl\.workitem\.id\.|nvvm\.read\.ptx\.sreg\.tid\.")


def stated_chip(attributes: str) -> str | None:
    found = _CHIP.search(attributes)
    if not found:
        return None
    return found[1] or (f"sm_{found[2]}" if found[2] else f"gfx{found[3]}{found[4]}")


def run_line_chip(text: str) -> str | None:
    found = _RUN_LINE_CHIP.search(text, 0, 4096)
    return found[1] if found else None


def allowed_targets(bodies: list[Body], attributes: str) -> list[Target]:
    """The chips that can run these ops, in order of preference. Never empty."""
    needs = [_NVIDIA] if re.search(r"nvvm|nvptx|cuda_proc", attributes) else []
    for meaning in sorted({meaning for body in bodies for meaning in body.meanings}):
        if meaning.startswith(("nv", "cuf", "rocdl", "amdgpu")):
            needs += [chips for pattern, chips in _NEEDS if pattern.match(meaning)]
    for size in sorted({size for body in bodies for size in body.transfer_sizes}):
        needs.append({t.name for t in TARGETS.values() if size in t.transfer_sizes} - {"gfx1250"})
    allowed = set(TARGETS)
    for chips in needs:
        allowed = allowed & chips or allowed
    nvidia_only = allowed <= _NVIDIA
    return [t for t in TARGETS.values() if t.name in allowed and t.is_amd != nvidia_only]


def stated_wave(attributes: str) -> int | None:
    found = re.search(
        r'\+wavefrontsize(32|64)|(?:threads-per-warp"|\bsubgroup_size)\s*=\s*(32|64)\b', attributes
    )
    return int(found[1] or found[2]) if found else None


def as_block(sizes: Iterable[int]) -> Dim3 | None:
    listed = list(sizes)[:3]
    x, y, z = [*listed, 1, 1, 1][:3]
    return (x, y, z) if listed and min(listed) > 0 and x * y * z <= MAX_THREADS else None


def stated_size(attributes: str, *keys: str) -> list[int]:
    return next(
        (sizes for key in keys if (sizes := integers_in(attribute_in(attributes, key)))), []
    )


def stated_block(attributes: str, wave: int, is_triton: bool) -> Dim3 | None:
    keys = (
        *("known_block_size", "gpu.known_block_size", "rocdl.reqd_work_group_size"),
        *("reqd_work_group_size", "nvvm.reqntid", "workgroup_size"),
    )
    if block := as_block(stated_size(attributes, *keys)):
        return block
    counts = ("ttg.total-num-warps", "ttg.num-warps", "triton_gpu.num-warps")
    if warps := stated_size(attributes, *counts):
        return as_block([warps[0] * wave])
    low, high = _flat_range(attributes)
    return as_block([high]) if low == high or is_triton else None


def _flat_range(attributes: str) -> tuple[int, int]:
    found = re.search(
        r'flat[-_]work[-_]group[-_]size"?\s*[=,]\s*"(\d{1,9}),\s*(\d{1,9})"', attributes
    )
    return (int(found[1]), int(found[2])) if found else (1, 0)


def thread_id_bounds(bodies: list[Body]) -> dict[int, int | None]:
    """Each axis whose thread id is read, with the bound that the op states."""
    bounds: dict[int, int | None] = {}
    for op in (op for body in bodies for op in body.ops):
        if _THREAD_ID.match(meaning := meaning_of(op)):
            found = re.search(r"upper_bound\D+(\d+)|range\D+i32, 0, (\d+)", op.body)
            bounds[axis_of(meaning, op.body)] = integer_in(found[1] or found[2]) if found else None
    return bounds


def assumed_block(bodies: list[Body], attributes: str) -> Dim3:
    """A likely block: the bounds on the thread ids that the kernel reads, or else 256 threads."""
    bounds = thread_id_bounds(bodies)
    if bounds and all(bounds.values()):
        block = as_block(bounds.get(axis) or 1 for axis in range(3))
        if block and math.prod(block) > 1:
            return block
    most = _flat_range(attributes)[1]
    return as_block([most if most < MAX_THREADS else 0]) or (DEFAULT_THREADS, 1, 1)


def axis_of(meaning: str, body: str) -> int:
    """Which of x, y and z an id or size op asks for, in any spelling."""
    if meaning[-2:] in (".x", ".y", ".z"):
        return "xyz".index(meaning[-1])
    found = re.search(r"(?<![\w%])([xyz])\b|(?:\[|dimension = )([012])\b", body)
    return 0 if not found else int(found[2]) if found[2] else "xyz".index(found[1])
