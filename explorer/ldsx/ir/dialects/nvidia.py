"""The nvvm and nvgpu dialects, which are also LLVM's `nvvm` intrinsics."""

from __future__ import annotations

import re

from ldsx.ir.dialects.assembly import inline_ptx, nvidia_engine
from ldsx.ir.dialects.gpu import WORKGROUP_FENCE
from ldsx.ir.dialects.memory import access_row, called_atomic
from ldsx.ir.dialects.shared import ballot, computes, is_aligned_barrier, operands, query
from ldsx.ir.form import Form, UnreadableError
from ldsx.ir.payloads import Allocation, Barrier, Shuffle, Vote
from ldsx.ir.rows import Row
from ldsx.syntax.types import Array, Scalar

_REGISTERS = {
    r"tid\.[xyz]": "thread_id",
    r"ntid\.[xyz]": "block_dim",
    r"ctaid\.[xyz]": "block_id",
    r"nctaid\.[xyz]": "grid_dim",
    "laneid": "lane_id",
    **{rf"lanemask\.{order}": f"lanes_{order}" for order in ("eq", "lt", "le", "gt", "ge")},
    "warpid": "subgroup_id",
    "warpsize": "subgroup_size",
}
_ATOMICS = {"xchg": "exch", "cmpxchg": "cas", "update": "add|min|max|inc|dec|and|or|xor"}
_ENGINE_FLAGS = """
    id number_of_threads aligned scope relaxed noinc predicate n group read size cache ca cg
    modifier num layout shape eltType numTiles transpose dstElements bypassL1 numGroups to box mode
    isCTAOnly l2_cache_hint redKind kind space multicast_mask
"""
_INTEGERS = {"mul24.i": "smul24", "mul24.ui": "umul24", "mulhi.i": "smulhi", "mulhi.ui": "umulhi"}


def _barrier(form: Form) -> Barrier:
    """Only `__syncthreads` and its kin must be reached by all threads at one place."""
    reduces = "reduction" in form.text or bool(re.search(r"\.(?:red\.|and$|or$|popc$)", form.name))
    count, aligned = form.operand_count - reduces, is_aligned_barrier(form.name)
    if form.has("number_of_threads") or count > 1:
        first, *rest = operands(form, 0, max(count, 1))
        id, threads = first if rest else 0, (first, *rest)[-1]
        return Barrier(WORKGROUP_FENCE, id=id, threads=threads, aligned=aligned)
    number = operands(form, 0, 1)[0] if count == 1 else 0
    return Barrier(WORKGROUP_FENCE, convergent=aligned, aligned=aligned, number=number)


def _mbarriers(form: Form) -> Allocation:
    count = re.search(r"num_barriers\s*=\s*(\d{1,9})", form.expand(form.text))
    return Allocation("static", Array(int(count[1]) if count else 1, Scalar("i64", 64)), 8)


def _shuffle(form: Form) -> Shuffle:
    modes = ("bfly", "up", "down", "idx")
    mode = next((m for m in modes if f".{m}" in form.name), None) or form.choice("kind", modes)
    if not mode or form.has("return_value_and_is_valid") or form.name.endswith("32p"):
        raise UnreadableError("its mode is unknown")
    return Shuffle(f"ptx_{mode}", 1, operands(form, 2, 2))


def _vote(form: Form) -> Vote:
    found = re.search(r"\b(ballot|any|all)\b", f"{form.name} {form.text}")
    if not found:
        raise UnreadableError("its kind is unknown")
    return Vote(found[1], form.type(-1))


ROWS = (
    *(
        Row(rf"nvvm\.read\.ptx\.sreg\.{name}", "query", query(what))
        for name, what in _REGISTERS.items()
    ),
    *(Row(f"nvvm.{n}", "integer", computes(f)) for n, f in _INTEGERS.items()),
    Row(
        r"nvvm.barrier nvvm.barrier0 nvvm.bar.sync nvvm\.barrier\.(?:n|(?:cta\.)?sync.*)",
        "barrier",
        _barrier,
        "orders",
        flags="id number_of_threads reductionOp",
    ),
    Row(
        r"nvvm\.barrier0\.(?:and|or|popc) nvvm\.barrier\.cta\.red\..*",
        "barrier",
        _barrier,
        "orders",
        "workgroup",
    ),
    *(
        access_row(
            rf"nvvm\.atomic\.(?:{names})\.gen\.[if]\.(?:cta|sys)",
            "atomic",
            0,
            called_atomic(operation),
        )
        for operation, names in _ATOMICS.items()
    ),
    Row("nvvm.activemask", "ballot", ballot),
    Row(
        r"nvvm.bar.warp.sync nvvm\.barrier\.(?:cta\.arrive.*|arrive|cluster\..*)"
        r" nvvm\.cluster\.(?:arrive|wait).* nvvm\.mbarrier\.(?!pending).*"
        r" nvvm\.cp\.async\.(?!.*prefetch).* nvvm\.(?:ld|st)matrix.* nvvm\.fence\.proxy.*"
        r" nvgpu.ldmatrix nvgpu\.device_async_\w+ nvgpu\.tma\.async\.\w+"
        r" nvgpu\.mbarrier\.(?:init|arrive|t\w+[._]wait).* nvvm\.wgmma\.(?:commit|wait).*",
        "engine",
        nvidia_engine,
        "orders",
        "dropped",
        _ENGINE_FLAGS,
    ),
    Row("nvvm.elect.sync nvgpu.mbarrier.get", "engine", nvidia_engine, "alias"),
    Row("nvgpu.mbarrier.create", "allocate", _mbarriers, "allocates"),
    Row("nvvm.inline_ptx", "assembly", inline_ptx, "orders", flags=None),
    Row(
        r"nvvm\.(?:wgmma\.fence.*|tcgen05\.(?:wait|fence).*|fence\.mbarrier.*|setmax.*|.*prefetch.*)"
        r" nvgpu\.tma\.(?:prefetch|fence)\.descriptor",
        "nothing",
        effect="inert",
        flags=None,
    ),
    Row(r"nvvm\.shfl\.sync.*", "shuffle", _shuffle, taint="carried", flags="kind bfly up down idx"),
    Row(r"nvvm\.vote\.(?:\w+\.)?sync", "ballot", _vote, taint="wave", flags="kind ballot any all"),
    Row(
        r"nvvm\.(?:w?mma\.(?!load|store|.*\.(?:load|store)\.).*|redux\.sync.*) nvgpu\.mma\..*",
        "opaque_value",
        taint="lanes",
        flags=None,
    ),
    Row(r"nvvm\.(?:wgmma|tcgen05)\.mma.*", "unknown", effect="may_reach_lds", flags=None),
)
