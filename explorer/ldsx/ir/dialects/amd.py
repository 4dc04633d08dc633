"""The rocdl and amdgpu dialects, which are also LLVM's `amdgcn` intrinsics."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Literal

from ldsx.ir.dialects.assembly import amd_engine, assembly
from ldsx.ir.dialects.gpu import WORKGROUP_FENCE
from ldsx.ir.dialects.memory import access_row, bytes_of, through_pointer, vector_access
from ldsx.ir.dialects.shared import (
    Decode,
    always,
    ballot,
    computes,
    given,
    operands,
    query,
    scopes,
    segment_sizes,
)
from ldsx.ir.form import Form, UnreadableError, require
from ldsx.ir.hints import read_hint
from ldsx.ir.payloads import (
    Atomic,
    Barrier,
    DirectLoad,
    Immediate,
    MatrixProduct,
    MemoryAccess,
    Query,
    Shuffle,
    Wait,
)
from ldsx.ir.rows import Effect, Row
from ldsx.syntax import brackets
from ldsx.syntax.ops import types_in
from ldsx.syntax.types import BUFFER, MemRef, Pointer, Vector

_ROLES = {
    "rsrc": "the buffer resource to read",
    "source": "each lane's global address",
    "lds": "the LDS base, one for the whole wave; lane i lands i strides after it",
    "lane": "each lane's own LDS address",
    "size": "bytes for each lane",
    "vindex": "each lane's record index; moves the source only",
    "voffset": "each lane's byte offset; moves the source only",
    "soffset": "the wave's byte offset; moves the source only",
    "offset": "constant byte offset; moves the source and the destination",
    "aux": "cache policy; moves nothing",
}
_BUFFER_OFFSET_BITS = 12


def _direct_load(form: Form) -> DirectLoad:
    bits, is_buffer = re.search(r"\.b(\d+)$", form.name), ".buffer." in form.name
    if bits:
        names = ["source", "lane", "offset", "aux"]
    elif is_buffer:
        index = ["vindex"] * (".struct." in form.name)
        names = ["rsrc", "lds", "size", *index, "voffset", "soffset", "offset", "aux"]
    else:
        names = ["source", "lds", "size", "offset", "aux"]
    require(form.operand_count >= 2, "an operand is missing")
    parts = dict(zip(names, form.arguments(*names), strict=True))
    return DirectLoad(
        destination=(1,),
        size=int(bits[1]) // 8 if bits else given(parts["size"]),
        offset=given(parts["offset"]),
        asynchronous=".async." in form.name,
        per_lane=bool(bits),
        roles=tuple((repr(part), _ROLES[role]) for role, part in parts.items() if part is not None),
        offset_bits=_BUFFER_OFFSET_BITS if is_buffer else None,
        scopes=scopes(form),
    )


def _gather(form: Form) -> DirectLoad:
    if form.generic:
        counts = segment_sizes(form)[1:4:2]
        moved = form.attribute("transferType") or form.attribute("transfer_type") or ""
    else:
        counts = [group.count("%") for group in brackets.groups(form.text, "[")[:2]]
        moved = "".join(types_in(form.text)[:1])
    require(len(counts) == 2 and form.operand_count >= 2 + sum(counts), "an operand is missing")
    start, end, per_lane = 1 + counts[0], 2 + sum(counts), form.name != "amdgpu.gather_to_lds"
    require(size := bytes_of(form.read_type(moved)), "the size of what it moves is unknown")

    def indexed(first: int, last: int) -> str:
        return f"%{first}[{', '.join(f'%{n}' for n in range(first + 1, last))}]"

    return DirectLoad(
        destination=tuple(range(start, end)),
        size=size,
        offset=0,
        asynchronous=per_lane or form.has("async"),
        per_lane=per_lane,
        roles=(
            (indexed(0, start), _ROLES["source"]),
            (indexed(start, end), _ROLES["lane" if per_lane else "lds"]),
            (moved, "what each lane moves"),
        ),
        mask=end if end < form.operand_count else None,
    )


def _transposing(form: Form) -> MemoryAccess:
    in_memref = form.name.startswith("amdgpu.")
    access = vector_access(form, 0) if in_memref else through_pointer(form, form.type(-1))
    natural = access.width if access.width in (8, 16) else 1
    return access._replace(transposing=True, assumed_alignment=natural)


def _buffer_access(form: Form) -> MemoryAccess:
    moved = max(
        (t for t in form.types if not isinstance(t, MemRef | Pointer)), key=bytes_of, default=None
    )
    if moved is None:
        raise UnreadableError("a type is missing")
    atomic = Atomic("update", "monotonic") if "atomic" in form.name else None
    return MemoryAccess(moved, bytes_of(moved), BUFFER, atomic=atomic, bounded=True)


def _split_barrier(form: Form) -> Barrier:
    waits = form.name.endswith("wait")
    return Barrier(signals=not waits, waits=waits, id=given(form.arguments("id")[0]))


def _wait(form: Form) -> Wait:
    counter = re.sub(r"^rocdl\.(?:s\.)?(?:wait\.)?", "", form.name).replace(".", "_")
    key = "bitfield" if counter == "waitcnt" else "count"
    return Wait(((counter, given(form.arguments(key)[0])), *_stages(form, 1).counts))


def _stages(form: Form, position: int = 0) -> Wait:
    """From LLVM 23, a mark may be for only some kinds of load. 0 is all, as it was before."""
    require("all" in (form.attribute("stages") or "all"), "it is for only some stages")
    return Wait(
        tuple(("stages", each) for each in operands(form, min(position, form.operand_count)))
    )


def _counter_wait(form: Form) -> Wait:
    found = re.findall(r"\b(load|store|ds|tensor)\s*[(=]\s*(\d{1,9})", form.text)
    return Wait(tuple((counter, int(count)) for counter, count in found))


def _shuffling(mode: str, value: int, *names: str) -> Decode:
    """`names` are all of the intrinsic's arguments."""
    return lambda form: Shuffle(mode, value, tuple(form.arguments(*names)))


def _matrix_product(form: Form) -> MatrixProduct:
    shape = re.search(r"(\d{1,3})x(\d{1,3})x\d", f"{form.name} {form.text.partition('%')[0]}")
    rows, columns = (
        (int(shape[1]), int(shape[2])) if shape else (form.integer("m"), form.integer("n"))
    )
    is_wmma = "wmma" in form.name
    modifiers: list[Immediate | None] = []
    if form.name.startswith("amdgpu."):
        factors = [0, 1, 2]
        permuted = re.search(r"blgp\W+(?:amdgpu\W+mfma_perm_b\W+)?(?!none|amdgpu)\w", form.text)
        modifiers += form.integer("cbsz") or 0, int(bool(permuted))
    else:
        # WMMA has flags between its matrices.
        listed = enumerate(form.types[: form.operand_count])
        factors = [n for n, type in listed if isinstance(type, Vector) or not is_wmma][:3]
        if not is_wmma and ".scale." not in form.name:
            modifiers += form.arguments("a", "b", "c", "cbsz", "abid", "blgp")[3:]
    require(len(factors) == 3 <= form.operand_count, "an operand is missing")
    a, b, c = factors
    family: Literal["mfma", "wmma"] = "wmma" if is_wmma else "mfma"
    return MatrixProduct(family, rows or 16, columns or 16, (a, b, c), form.type(-1), (*modifiers,))


def _product(names: str, needs: str) -> Row:
    return Row(names, "opaque_value", _matrix_product, taint="matrix", flags=None, needs=needs)


def _shuffle(names: str, decode: Decode, flags: str = "", needs: str | None = None) -> Row:
    return Row(
        names, "shuffle", decode, taint="carried", flags=f"with true false {flags}", needs=needs
    )


def _loading(names: str, decode: Decode, needs: str | None = None) -> Row:
    flags = "async size offset aux transferType transfer_type"
    return Row(names, "direct_load", decode, "memory", "dropped", flags, "transfer", needs=needs)


def _waiting(names: str, needs: str | None = None) -> Row:
    return Row(names, "wait", _wait, "orders", flags="bitfield count stages", needs=needs)


def _engine(names: str, effect: Effect) -> Row:
    flags = """cachepolicy cachePolicy offset aux id member_cnt memberCnt globalSize globalStride
        sharedSize global_static_sizes global_static_strides shared_static_sizes padShared
        atomicBarrier iterate"""
    return Row(names, "engine", amd_engine, effect, "dropped", flags, needs=_GFX1250)


def _transposed(names: str, needs: str) -> Row:
    return replace(access_row(names, "load", 0, _transposing), needs=needs)


_GFX950, _GFX12, _GFX1250 = "gfx950-insts", "split-barrier", "gfx1250-insts"
_LOAD = r"rocdl\.(?:(?:raw|struct)\.(?:ptr\.)?buffer\.|global\.|cluster\.)?load\."
_INTEGERS = {
    "mul.u24": "umul24",
    "mul.i24": "smul24",
    "ubfe": "ubfe",
    "sbfe": "sbfe",
    "alignbit": "fshr",
}


ROWS = (
    *(
        Row(rf"rocdl\.{name}\.[xyz]", "query", query(what))
        for name, what in (
            (r"workitem\.id", "thread_id"),
            (r"workgroup\.id", "block_id"),
            (r"workgroup\.dim", "block_dim"),
            (r"grid\.dim", "grid_dim"),
        )
    ),
    Row("rocdl.wave.id", "query", query("subgroup_id")),
    Row("rocdl.wavefrontsize", "query", query("subgroup_size")),
    Row("rocdl.implicitarg.ptr", "launch_data", always(Query("hidden_arguments"))),
    Row("rocdl.dispatch.ptr", "launch_data", always(Query("packet"))),
    Row("rocdl.mbcnt.lo", "count_lanes", always(Query("lanes_below", 0)), taint="elementwise"),
    Row("rocdl.mbcnt.hi", "count_lanes", always(Query("lanes_below", 1)), taint="elementwise"),
    Row("rocdl.ballot", "ballot", ballot, taint="wave"),
    *(Row(f"rocdl.{n}", "integer", computes(f)) for n, f in _INTEGERS.items()),
    Row("rocdl.rcp", "float", computes("rcp"), taint="elementwise", flags=None),
    _shuffle("rocdl.readfirstlane", _shuffling("first", 0)),
    _shuffle("rocdl.readlane", _shuffling("lane", 0, "value", "lane")),
    _shuffle("rocdl.ds_bpermute rocdl.ds.bpermute", _shuffling("byte", 1, "index", "value")),
    _shuffle("rocdl.ds_swizzle rocdl.ds.swizzle", _shuffling("swizzle", 0, "value", "offset")),
    _shuffle(
        "rocdl.update.dpp",
        _shuffling("dpp", 1, "old", "value", "dppCtrl", "rowMask", "bankMask", "boundCtrl"),
        "dppCtrl rowMask bankMask boundCtrl",
    ),
    *(
        _shuffle(
            f"rocdl.{name}", _shuffling(name, 1, "old", "value", "low", "high"), "fi boundControl"
        )
        for name in ("permlane16", "permlanex16")
    ),
    *(
        _shuffle(f"rocdl.permlane{n}.swap", _shuffling(f"swap{n}", 0), "fi boundControl", _GFX950)
        for n in (16, 32)
    ),
    _shuffle("rocdl.permlane64", _shuffling("other_half", 0)),
    Row(
        r"amdgpu.dpp amdgpu.swizzle_bitmode amdgpu.permlane_swap"
        r" rocdl\.(?:mov\.dpp8?|ds[._]permute|writelane|wave\.reduce\..*|permlane.*)",
        "opaque_value",
        taint="lanes",
        flags=None,
    ),
    _product(r"rocdl\.mfma\.(?:scale\..*|f32\.(?:16x16x32|32x32x16)(?:\.b?f16)?)", _GFX950),
    _product(r"amdgpu.mfma rocdl\.mfma\..*", "mfma"),
    _product(r"amdgpu.wmma rocdl\.wmma\..*", "wmma"),
    Row("amdgpu.scaled_mfma", "opaque_value", taint="lanes", flags=None, needs=_GFX950),
    Row(
        r"amdgpu.sparse_mfma rocdl\.smfmac\..*",
        "opaque_value",
        taint="lanes",
        flags=None,
        needs="mfma",
    ),
    Row(
        r"amdgpu\.\w+_wmma rocdl\.swmmac\..*",
        "opaque_value",
        taint="lanes",
        flags=None,
        needs="wmma",
    ),
    Row(
        r"rocdl\.(?:rsq|sqrt|exp2?|log|sin|cos|tanh|fract|fmed3|ldexp|class|frexp\..*|div\..*)",
        "opaque_value",
        taint="elementwise",
        flags=None,
    ),
    Row(
        r"rocdl\.(?:cvt\..*|[fsu]+dot.*|perm|make\.buffer\.rsrc) amdgpu\.\w*packed\w*",
        "opaque_value",
        flags=None,
    ),
    Row("amdgpu.fat_raw_buffer_cast", "opaque_value", effect="alias", flags=None),
    _transposed(r"amdgpu.transpose_load rocdl\.ds\.read\.tr.*", _GFX950),
    _transposed(r"rocdl\.ds\.load\.tr.*", _GFX1250),
    _loading("amdgpu.gather_to_lds", _gather),
    _loading("amdgpu.global_load_async_to_lds", _gather, _GFX1250),
    _loading(rf"{_LOAD}async\.to\.lds\.b\d+", _direct_load, _GFX1250),
    _loading(rf"{_LOAD}(?:async\.)?(?:to\.)?lds", _direct_load),
    Row(
        r"rocdl\.(?:raw|struct)\.(?:ptr\.)?buffer\.(?!.*lds).* amdgpu\.raw_buffer_.*",
        "buffer_access",
        _buffer_access,
        "memory",
        "carried",
        flags=None,
        stored=0,
    ),
    Row("rocdl.barrier amdgpu.lds_barrier", "barrier", always(Barrier(WORKGROUP_FENCE)), "orders"),
    Row("rocdl.s.barrier", "barrier", always(Barrier()), "orders"),
    Row(
        "rocdl.s.barrier.signal rocdl.s.barrier.signal.isfirst rocdl.s.barrier.wait",
        "barrier",
        _split_barrier,
        "orders",
        flags="id",
        needs=_GFX12,
    ),
    Row(
        "amdgpu.memory_counter_wait",
        "wait",
        _counter_wait,
        "orders",
        flags="load store ds exp tensor",
    ),
    _waiting("rocdl.s.waitcnt rocdl.waitcnt rocdl.wait.asyncmark"),
    _waiting(r"rocdl\.s\.wait\.(?:async|tensor)cnt", _GFX1250),
    _waiting(r"rocdl\.s\.wait\.\w+cnt(?:\.dscnt)?", _GFX12),
    Row("rocdl.asyncmark", "mark", _stages, "orders", flags="stages"),
    Row(
        r"rocdl\.(?:sched\..*|iglp\.opt|s\.setprio) amdgpu.sched_barrier",
        "schedule",
        read_hint,
        effect="orders",
        flags=None,
    ),
    Row(r"rocdl\.(?:wave\.barrier|s\.(?:nop|sleep))", "nothing", effect="inert", flags=None),
    _engine(
        r"rocdl\.tensor\.(?:load\.to|store\.from)\.lds(?:\.d2)? amdgpu\.tensor_\w+_lds"
        r" rocdl\.global\.store\.async\.from\.lds\.b\d+ rocdl\.ds\.atomic\..*barrier\.arrive.*"
        r" amdgpu\.ds_(?:async_)?barrier_(?:init|arrive|poll_state)"
        r" rocdl\.s\.barrier\.(?:init|join|leave|signal\.var)",
        "orders",
    ),
    _engine(r"amdgpu\.make_\w*dma_(?:base|descriptor) amdgpu\.ds_barrier_state_phase\w*", "alias"),
    Row(r"amdgpu\.ds_barrier_state_\w+", "opaque_value", flags=None),
    Row(
        r"rocdl\.s\.(?:wakeup\.barrier|get\..*barrier\.state)",
        "nothing",
        effect="inert",
        flags=None,
    ),
    Row(r"rocdl\.tensor\..*", "unknown", effect="may_reach_lds", flags=None, needs=_GFX1250),
    Row(r"rocdl\.ds[._].*", "unknown", effect="may_reach_lds", flags=None),
    Row("llvm.inline_asm", "assembly", assembly, "orders", flags=None),
)
