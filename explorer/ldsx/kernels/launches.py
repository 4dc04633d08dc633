"""Launches: the grid, block and dynamic size that host code gives a kernel."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import accumulate, pairwise

from ldsx.base.options import Dim3
from ldsx.syntax import brackets
from ldsx.syntax.ops import VALUE, Op, values_in

LAUNCHES = ("gpu.launch_func", "gpu.launch", "cuf.kernel_launch")

_DYNAMIC = re.compile(rf"dynamic_shared_memory_size\s+({VALUE}(?:#\d+)?)")


@dataclass(frozen=True, slots=True, eq=False)
class Launch:
    """What is computed at run time is None."""

    op: Op
    callee: tuple[str, ...]
    grid: Dim3 | None
    block: Dim3 | None
    dynamic_bytes: int | None
    """0 where the launch gives no size."""
    dynamic_value: str | None
    arguments: tuple[int | None, ...]


def read_launch(op: Op, constants: dict[str, int]) -> Launch:
    sizes, dynamic, arguments = _generic_operands(op) if op.generic else _custom_operands(op)

    def triple(names: list[str]) -> Dim3 | None:
        known = [constants[name] for name in names if constants.get(name, 0) > 0]
        return (known[0], known[1], known[2]) if len(known) == 3 else None

    return Launch(
        op,
        next(iter(op.symbol_paths), ()),
        triple(sizes[:3]),
        triple(sizes[3:6]),
        constants.get(dynamic[0]) if dynamic else 0,
        dynamic[0] if dynamic else None,
        tuple(map(constants.get, arguments)),
    )


def _custom_operands(op: Op) -> tuple[list[str], list[str], list[str]]:
    body = op.body
    if op.name == "cuf.kernel_launch":
        configuration, _, arguments = body.partition(">>>")
        names = values_in(configuration.partition("stream")[0])
        return names[:6], names[6:7], values_in(arguments)
    sizes = []
    for keyword in ("blocks", "threads"):
        listed = brackets.group_after(body, rf"{keyword}\s*(?:\([^)]*\))?\s*in") or ""
        sizes += ([*(n for i in brackets.split(listed) for n in values_in(i)[-1:]), "", "", ""])[:3]
    dynamic = [name for found in _DYNAMIC.findall(body) for name in values_in(found)]
    return sizes, dynamic, values_in(brackets.group_after(body, "args") or "")


def _generic_operands(op: Op) -> tuple[list[str], list[str], list[str]]:
    counts = op.segment_sizes
    segments = [list(op.operands[a:b]) for a, b in pairwise(accumulate(counts, initial=0))]
    if op.name != "cuf.kernel_launch":
        clusters = 3 if len(segments) >= 11 else 0  # MLIR 18 put them before the dynamic size
        segments = segments[1:7] + segments[7 + clusters :]
    else:
        del segments[7:8]  # the stream
    segments += [[]] * 8
    arguments = segments[7] if op.name != "gpu.launch" else []
    return [name for segment in segments[:6] for name in segment], segments[6], arguments
