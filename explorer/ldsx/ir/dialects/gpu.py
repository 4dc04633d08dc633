"""The gpu dialect: launches, ids, barriers, and values that lanes pass to each other."""

from __future__ import annotations

import re
from itertools import accumulate, pairwise

from ldsx.ir.dialects.shared import ballot, operands, query, segment_sizes
from ldsx.ir.form import Form, UnreadableError
from ldsx.ir.payloads import Allocation, Barrier, Fence, LaunchOperands, Query, Shuffle
from ldsx.ir.rows import Row
from ldsx.syntax import brackets
from ldsx.syntax.types import Array

WORKGROUP_FENCE = Fence("acq_rel", "workgroup")
_SPACES = {"workgroup": "local", "global": "global"}


def _barrier(form: Form) -> Barrier:
    text = form.expand(form.text)
    listed = re.search(r"(?:memfence|address_spaces =)\s*\[([^\]]*)\]", text)
    spaces = frozenset(own for word, own in _SPACES.items() if listed and word in listed[1])
    fence = WORKGROUP_FENCE._replace(spaces=spaces if listed else None)
    scope = re.search(r"\bscope\W+(?:gpu\.barrier_scope<)?(\w+)", text)
    if scope and scope[1] == "subgroup":
        return Barrier(fence, signals=False, waits=False)
    return Barrier(fence, convergent=True, id=None if form.operand_count else -1)


def _partial_sums(form: Form) -> Allocation:
    """Its lowering adds a buffer with a slot for each of 32 subgroups."""
    return Allocation("static", Array(32, form.type(-1)))


def _shuffle(form: Form) -> Shuffle:
    if not (mode := form.choice("mode", ("xor", "up", "down", "idx"))):
        raise UnreadableError("its mode is unknown")
    return Shuffle(mode, 0, operands(form, 1, 2), reports_validity=True)


def _broadcast(form: Form) -> Shuffle:
    return (
        Shuffle("lane", 0, operands(form, 1, 1)) if form.operand_count > 1 else Shuffle("first", 0)
    )


def _positions(text: str | None) -> list[int]:
    return [int(digits) for digits in re.findall(r"%(\d+)", text or "")]


def launch(form: Form) -> LaunchOperands:
    is_fortran = form.name == "cuf.kernel_launch"
    sizes: list[int | None] = []
    if form.generic:
        runs = pairwise(accumulate(segment_sizes(form), initial=0))
        segments = [list(range(start, end)) for start, end in runs]
        if is_fortran:
            del segments[7:8]  # the stream
        else:
            clusters = 3 if len(segments) >= 11 else 0  # MLIR 18 put them before the dynamic size
            segments = segments[1:7] + segments[7 + clusters :]
        segments += [[]] * 8
        sizes += (next(iter(segment), None) for segment in segments[:6])
        dynamic, arguments = segments[6], segments[7] if form.name != "gpu.launch" else []
    elif is_fortran:
        configuration, _, rest = form.text.partition(">>>")
        listed = _positions(configuration.partition("stream")[0])
        sizes += [*listed, *[None] * 6][:6]
        dynamic, arguments = listed[6:7], _positions(rest)
    else:
        for keyword in ("blocks", "threads"):
            group = brackets.group_after(form.text, rf"{keyword}\s*(?:\([^)]*\))?\s*in")
            sizes += [*_positions(group), None, None, None][:3]
        dynamic = _positions("".join(re.findall(r"dynamic_shared_memory_size\s+(%\d+)", form.text)))
        arguments = _positions(brackets.group_after(form.text, "args"))
    return LaunchOperands(tuple(sizes), next(iter(dynamic), None), tuple(arguments), _ids(form))


def _ids(form: Form) -> tuple[Query | None, ...]:
    """Custom syntax lists each size beside its id, and any cluster first; generic does not."""
    order = ["block_id", "thread_id", "grid_dim", "block_dim"]
    if not form.generic:
        order[1:3] = order[2], order[1]
    clusters = (None,) * 6 * (not form.generic and form.has("clusters"))
    return (*clusters, *(Query(what, axis) for what in order for axis in range(3)))


_QUERIES = """
    thread_id block_id block_dim grid_dim global_id lane_id subgroup_id subgroup_size num_subgroups
"""

ROWS = (
    Row("gpu.launch gpu.launch_func", "launch", launch, "control", flags=None),
    Row(
        "gpu.dynamic_shared_memory",
        "allocate",
        lambda form: Allocation("dynamic", form.type(-1)),
        "allocates",
    ),
    *(
        Row(f"gpu.{what}", "query", query(what), flags="x y z dimension upper_bound")
        for what in _QUERIES.split()
    ),
    Row("gpu.barrier", "barrier", _barrier, "orders", flags="memfence address_spaces scope"),
    Row("gpu.shuffle", "shuffle", _shuffle, taint="carried", flags="mode xor up down idx"),
    Row(
        "gpu.subgroup_broadcast",
        "shuffle",
        _broadcast,
        taint="carried",
        flags="broadcast_type first_active_lane specific_lane",
    ),
    Row("gpu.ballot", "ballot", ballot, taint="wave"),
    Row(
        r"gpu.rotate gpu\.subgroup_mma_(?:compute|elementwise)",
        "opaque_value",
        taint="lanes",
        flags=None,
    ),
    Row(
        "gpu.subgroup_reduce",
        "opaque_value",
        lambda form: Shuffle("clusters" if form.has("cluster", "cluster_size") else "all", 0),
        taint="wave",
        flags=None,
    ),
    Row(
        "gpu.all_reduce",
        "unknown",
        _partial_sums,
        effect="may_synchronise",
        taint="workgroup",
        flags=None,
    ),
    Row("gpu.printf vector.print", "nothing", effect="unknown", flags=None),
)
