"""Working out a kernel's chip and block size from what the IR says, or else assuming them."""

from __future__ import annotations

import math
import re
from collections.abc import Container, Iterable

from ldsx.base.options import MAX_THREADS, Dim3
from ldsx.hardware.targets import TARGETS, Target
from ldsx.ir.declarations import AMD_CHIP, Attributes
from ldsx.ir.dialects import library_row
from ldsx.ir.folding import constant_in
from ldsx.ir.payloads import Query
from ldsx.kernels.bodies import Body

DEFAULT_THREADS = 256
"""MLIR's own bound for a kernel that states none."""

_RUN_LINE_CHIP = re.compile(rf"RUN:.*?\b({AMD_CHIP}|sm_\d+)\b")
_AMD_DIALECTS, _NVIDIA_DIALECTS = ("rocdl.", "amdgpu."), ("nvvm.", "nvgpu.", "cuf.")
USUAL_ROWS = 256, 128, 64, 512, 1024, 32, 16, 8
"""Threads in a block of one dimension, the likeliest first."""
_TILES = (16, 16), (32, 32), (32, 8), (8, 8), (64, 4), (32, 4), (16, 8), (8, 16)
_CUBES = (8, 8, 4), (8, 8, 8), (4, 4, 4)


def usual_shapes(axes: Container[int]) -> list[Dim3]:
    """The blocks with several rows for a kernel that asks for these axes, the likeliest first."""
    return [*_CUBES * (2 in axes), *((x, y, 1) for x, y in _TILES * (1 in axes))]


def run_line_chip(text: str) -> str | None:
    found = _RUN_LINE_CHIP.search(text, 0, 4096)
    return found[1] if found else None


def allowed_targets(bodies: list[Body], attributes: Attributes) -> list[Target]:
    """The chips that can run these ops, in order of preference. Never empty."""
    every = set(TARGETS.values())
    nvidia = {target for target in every if not target.is_amd}
    needs = [nvidia] * attributes.is_nvidia
    for name, row in sorted({name: row for b in bodies for name, row in b.rows.items()}.items()):
        if name.startswith((*_AMD_DIALECTS, *_NVIDIA_DIALECTS)):
            needs.append(every - nvidia if name.startswith(_AMD_DIALECTS) else nvidia)
        if row.needs:
            needs.append({target for target in every if row.needs in target.features})
    for size in sorted({size for body in bodies for size in body.transfer_sizes}):
        needs.append({t for t in every if size in t.transfer_sizes and not t.per_lane_transfers})
    allowed = every
    for chips in needs:
        allowed = allowed & chips or allowed
    return [t for t in TARGETS.values() if t in allowed and t.is_amd != (allowed <= nvidia)]


def as_block(sizes: Iterable[int]) -> Dim3 | None:
    listed = list(sizes)[:3]
    x, y, z = [*listed, 1, 1, 1][:3]
    return (x, y, z) if listed and min(listed) > 0 and x * y * z <= MAX_THREADS else None


def stated_block(attributes: Attributes, wave: int, is_triton: bool) -> Dim3 | None:
    if block := as_block(attributes.block):
        return block
    if attributes.waves:
        return as_block([attributes.waves * wave])
    low, high = attributes.threads or (1, 0)
    return as_block([high]) if low == high or is_triton else None


def thread_id_bounds(bodies: list[Body]) -> dict[int, int | None]:
    """Each axis whose thread id is read, with the bound that the op states."""
    bounds: dict[int, int | None] = {}
    for body in bodies:
        known = ((each, library_row(each.symbol or "")) for each in body.having("call"))
        unlinked = (call.as_row(*row) for call, row in known if row)
        for instr in (*body.having("query"), *unlinked):
            query = instr.payload_if(Query)
            if query and query.what == "thread_id":
                bounds[constant_in(instr, query.axis) or 0] = query.bound
    return bounds


def assumed_block(bodies: list[Body], attributes: Attributes) -> Dim3:
    """A likely block: the bounds on the thread ids that the kernel reads, or else 256 threads.

    Machine code has no such bounds. It gets rows if its LDS depends on more than `x`.
    """
    bounds = thread_id_bounds(bodies)
    if bounds and all(bounds.values()):
        block = as_block(bounds.get(axis) or 1 for axis in range(3))
        if block and math.prod(block) > 1:
            return block
    most = attributes.threads[1] if attributes.threads else 0
    row = as_block([most if most < MAX_THREADS else 0]) or (DEFAULT_THREADS, 1, 1)
    shapes = usual_shapes(bounds) if bodies[0].op.language == "amdgcn" else []
    return next((each for each in shapes if math.prod(each) == row[0]), row)
