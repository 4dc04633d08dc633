"""NVIDIA's copies, mbarriers and matrix moves, as ops of nvvm and nvgpu and as intrinsics."""

from __future__ import annotations

import re

from ldsx.ir.dialects.memory import bytes_of
from ldsx.ir.dialects.shared import given, operands, segment_sizes
from ldsx.ir.engines import ptx
from ldsx.ir.engines.steps import (
    BY_TENSOR_MAP,
    ELECTED,
    Address,
    AsyncCopy,
    Groups,
    Guarded,
    ProxyFence,
    assemble,
)
from ldsx.ir.form import Form, UnreadableError, require
from ldsx.ir.payloads import Assembly, Formula, OperandAt
from ldsx.syntax import brackets
from ldsx.syntax.types import MemRef, Scalar, Struct

_MBARRIER_BYTES = 8


def decode(form: Form) -> Assembly:
    name = form.name.replace("_", ".")
    if "elect" in name:
        has_lane = any(isinstance(each, Struct) for each in form.types)
        return assemble((), [None, ELECTED] if has_lane else [ELECTED])
    if name == "nvgpu.mbarrier.get":
        return assemble((), [_in_group(*operands(form, 0, 2))], Scalar("i32", 32))
    steps = _nvgpu(form, name) if name.startswith("nvgpu") else _nvvm(form, name)
    if steps is None or form.has("multicast_mask"):
        raise UnreadableError("other blocks of its cluster may take part")
    if _has_predicate(form, name):
        steps = [Guarded(OperandAt(form.operand_count - 1), each) for each in steps]
    return assemble(steps, [1] * (".wait" in name and form.result_count))


def _has_predicate(form: Form, name: str) -> bool:
    """Only MLIR's own ops have one, as their last operand."""
    if not form.generic:
        return form.has("predicate")
    may_have = re.search(
        r"mbarrier\.(?:init|arrive\.expect\.tx)$|tma\.async|tensor\.\w+\.\w+\.\w+$", name
    )
    return bool(may_have) and form.type(form.operand_count - 1) == Scalar("i1", 1)


def _nvvm(form: Form, name: str) -> list[object] | None:
    def at(position: int) -> Address:
        return Address(operands(form, position, 1)[0])

    if "fence.proxy" in name:
        kind = f"{name} {form.text}"
        return [ProxyFence()] * ("async" in kind and not re.search(r"async.global", kind))
    if "mbarrier" in name:
        count = form.operand_count - _has_predicate(form, name)
        # MLIR's one op takes a token or a parity, and tells them apart by their types.
        by_type = name.endswith(".wait") and form.type(1) == Scalar("i32", 32)
        name += ".parity" * by_type + ".noinc" * (form.attribute("noinc") == "true")
        name += ".relaxed" * (form.attribute("relaxed") == "true")
        numbers = operands(form, 1, 1) if count > 1 else ()
        return ptx.mbarrier_steps(name, at(0), numbers, not form.result_count)
    if re.search(r"\.bar(?:rier)?\.|cluster\.(?:arrive|wait)", name):
        is_one = name == "nvvm.barrier.arrive" and form.operand_count == 1
        return ptx.barrier_steps(name, [*[0] * is_one, *operands(form, 0)[:2]])
    if re.search(r"\.(?:commit|wait)\.", name):
        key = "group" if re.search(r"\.bulk|wgmma", name) else "n"
        return [ptx.group_step(name, given(form.arguments(key)[0]) if "wait.group" in name else -1)]
    if "matrix" in name:
        count = form.integer("num") or form.operand_count - 1
        shape = "".join(map("".join, re.findall(r"\b([mn]) = (\d+)", form.text)))
        return ptx.matrix_steps(name if ".x" in name else f"{name}.{shape}.x{count}", at(0))
    if ".bulk" not in name:
        size = re.search(r"global\.(\d+)", name)
        moved = int(size[1]) if size else given(form.arguments("to", "from", "size")[2])
        return [AsyncCopy("cp.async", at(0), form.integer("size") or moved)]
    return _bulk_copy(form, name.partition(".bulk.")[2])


def _bulk_copy(form: Form, what: str) -> list[object] | None:
    """The intrinsics and MLIR's ops order their operands differently."""
    sizes = segment_sizes(form) if form.generic else []
    places: tuple[int, int | None, int | None]  # of the address, the barrier and the size
    if what.startswith("global.to.shared"):
        places = 0, 1, 3
    elif what == "shared.cluster.global":
        places = 0, 2, 3
    elif what.startswith(("shared.cta.to.global", "global.shared.cta")):
        places = 1, None, 2
    elif what.startswith("tensor.g2s"):
        places = 0, 1, None
    elif what == "tensor.shared.cluster.global":
        places = 0, sum(sizes[:3]) or 2, None
    elif what.startswith("tensor."):
        places = int(what in ("tensor.global.shared.cta", "tensor.reduce")), None, None
    else:
        return None
    if what.endswith("shared.cluster.global") and any(sizes[4 + ("tensor" in what) :][:1]):
        return None  # a multicast
    address, barrier, size = (n if n is None else operands(form, n, 1)[0] for n in places)
    heard_by = Address(barrier) if barrier else None
    copy = AsyncCopy("bulk", Address(address), size or BY_TENSOR_MAP, not barrier, heard_by)
    if what == "global.to.shared.cluster" or (what.startswith("tensor.g2s") and ".cta" not in what):
        # The intrinsic ends with two flags and perhaps a number. The first makes it a multicast.
        back = 2 if form.type(form.operand_count - 1) == Scalar("i1", 1) else 3
        return [copy._replace(multicast=OperandAt(form.operand_count - back))]
    return [copy]


def _in_group(group: Formula, index: Formula) -> Address:
    return Address(("+", group, ("*", index, _MBARRIER_BYTES)))


def _nvgpu(form: Form, name: str) -> list[object] | None:
    every = operands(form, 0)
    listed = [group.count("%") for group in brackets.groups(form.text, "[")]
    sizes = segment_sizes(form) if form.generic else []
    require(every or "create" in name, "an operand is missing")
    if name == "nvgpu.ldmatrix":
        return ptx.matrix_steps(
            f"ldmatrix.x{form.integer('numTiles')}", Address(every[0], every[1:])
        )
    if name == "nvgpu.device.async.create.group":
        return [Groups("cp.async")]
    if name == "nvgpu.device.async.wait":
        return [Groups("cp.async", form.integer("numGroups") or 0)]
    if name == "nvgpu.device.async.copy":
        require(sizes[1:] or listed[1:], "an operand is missing")
        start, rank = (0, sizes[1]) if form.generic else (1 + listed[0], listed[1])
        written = re.search(r"\]\s*,\s*(\d{1,9})", form.text)
        elements = form.integer("dstElements") or (written and int(written[1]))
        memref = next((each for each in form.types if isinstance(each, MemRef)), None)
        if not (elements and memref):
            raise UnreadableError("the size of what it moves is unknown")
        base, *indices = operands(form, start, 1 + rank)
        size = elements * bytes_of(memref.element)
        return [AsyncCopy("cp.async", Address(base, (*indices,)), size)]
    if name == "nvgpu.tma.async.store":
        return [AsyncCopy("bulk", Address(every[0]), BY_TENSOR_MAP, outgoing=True)]
    if name == "nvgpu.tma.async.load":
        require(sizes[5:] or listed, "an operand is missing")
        if form.generic and sizes[5]:
            return None
        places = (0, 1, 3 + sizes[3]) if form.generic else [listed[0] + n for n in (3, 1, 2)]
        tile, group, index = (operands(form, n, 1)[0] for n in places)
        return [AsyncCopy("bulk", Address(tile), BY_TENSOR_MAP, barrier=_in_group(group, index))]
    # Custom syntax has the barrier's index second, and generic syntax after the numbers.
    own = list(every[1 : len(every) - _has_predicate(form, name)])
    require(own, "an operand is missing")
    index = own.pop(-1 if form.generic and "nocomplete" not in name else 0)
    return ptx.mbarrier_steps(name, _in_group(every[0], index), own, "parity" in name)
