"""The nvvm and nvgpu dialects, which are also LLVM's `nvvm` intrinsics."""

from __future__ import annotations

import re

from ldsx.ir.dialects.gpu import WORKGROUP_FENCE
from ldsx.ir.dialects.memory import access_row, called_atomic
from ldsx.ir.dialects.shared import always, ballot, computes, operands, query
from ldsx.ir.form import Form, UnreadableError
from ldsx.ir.payloads import Barrier, Shuffle, Vote
from ldsx.ir.rows import Row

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
_INTEGERS = {"mul24.i": "smul24", "mul24.ui": "umul24", "mulhi.i": "smulhi", "mulhi.ui": "umulhi"}


def _barrier(form: Form) -> Barrier:
    counted = form.has("number_of_threads") or form.name.endswith(".count")
    some = counted or form.operand_count > 1
    return Barrier(WORKGROUP_FENCE, convergent=True, id=None if some else -1)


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
        r"nvvm.barrier nvvm.barrier0 nvvm.bar.sync nvvm\.barrier\.cta\.sync.*",
        "barrier",
        _barrier,
        "orders",
        flags="id number_of_threads",
    ),
    Row(
        r"nvvm\.barrier0\.(?:and|or|popc) nvvm\.barrier\.cta\.red\.\w+(?:\.aligned)?\.all",
        "barrier",
        always(Barrier(WORKGROUP_FENCE, convergent=True)),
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
    Row("nvvm.bar.warp.sync", "nothing", effect="inert", flags=None),
    Row(r"nvvm\.shfl\.sync.*", "shuffle", _shuffle, taint="carried", flags="kind bfly up down idx"),
    Row(r"nvvm\.vote\.(?:\w+\.)?sync", "ballot", _vote, taint="wave", flags="kind ballot any all"),
    Row(
        r"nvvm\.(?:w?mma\.(?!load|store|.*\.(?:load|store)\.).*|redux\.sync.*) nvgpu\.mma\..*",
        "opaque_value",
        taint="lanes",
        flags=None,
    ),
    Row(r"nvvm\.cp\.async\.(?!commit|wait).*", "unknown", effect="may_reach_lds", flags=None),
)
