"""gfx1250's tensor copies and barriers, as ops of rocdl and amdgpu and as intrinsics."""

from __future__ import annotations

import re

from ldsx.ir.dialects.memory import bytes_of
from ldsx.ir.dialects.shared import folded, given, operands, segment_sizes
from ldsx.ir.engines.steps import (
    PHASE_SHIFT,
    Address,
    Arrive,
    AsyncCopy,
    Join,
    Named,
    Poll,
    SetUp,
    TensorCopy,
    Tile,
    assemble,
)
from ldsx.ir.form import Form, UnreadableError, require
from ldsx.ir.payloads import Assembly, Formula, OperandAt
from ldsx.syntax import brackets
from ldsx.syntax.types import Vector

_WORD = 4


def decode(form: Form) -> Assembly:
    name = form.name.replace("_", ".")
    if name.endswith("dma.base"):
        source = segment_sizes(form)[1:2] if form.generic else _counts(form)[:1]
        require(source and 1 + source[0] < form.operand_count, "an operand is missing")
        base, *indices = operands(form, 1 + source[0])
        return assemble((), [Address(base, (*indices,))])
    if name.endswith("dma.descriptor"):
        return assemble((), _tile(form))
    if "barrier.state.phase" in name:
        phase: Formula = (
            "&",
            (">>", operands(form, 0, 1)[0], PHASE_SHIFT),
            1 if "parity" in name else 7,
        )
        return assemble((), [phase], form.type(-1))
    return assemble([_step(form, name)])


def _counts(form: Form) -> list[int]:
    return [group.count("%") for group in brackets.groups(form.text, "[")]


def _step(form: Form, name: str) -> object:
    if name.endswith("leave"):
        return Arrive(Named(0), 0, leaves=True, in_lds=False)
    first, *rest = operands(form, 0, max(1, form.operand_count))
    if ".tensor." in name:
        vectors = 0 if name.startswith("amdgpu") else 2 if name.endswith(".d2") else 4
        require(not vectors or isinstance(form.type(0), Vector), "its descriptor is no vector")
        return TensorCopy(".store." in name, tuple((each,) for each in operands(form, 0, vectors)))
    if bits := re.search(r"from\.lds\.b(\d+)", name):
        _, address, offset = map(given, form.arguments("global", "lds", "offset"))
        return AsyncCopy("stores", Address(("+", address, offset)), int(bits[1]) // 8, True)
    if ".s.barrier." in name:
        if name.endswith("join"):
            return Join(Address(first))
        members = given(form.arguments("barrier", "memberCnt")[1])
        if name.endswith("init"):
            return SetUp(Address(first), members, in_lds=False)
        return Arrive(Address(first), expected=members, in_lds=False)
    is_counted = name.endswith("init") or ("arrive" in name and "async" not in name)
    require(rest or not is_counted, "an operand is missing")
    barrier = Address(first, (*rest[: len(rest) - is_counted],))
    if name.endswith("init"):
        return SetUp(barrier, rest[-1])
    if "poll" in name:
        return Poll(barrier)
    return Arrive(barrier, rest[-1]) if is_counted else Arrive(barrier, behind="copies")


def _tile(form: Form) -> Tile:
    is_gather = "gather" in form.name
    element = re.search(r"tdm_(?:gather_)?base<\s*(\w+)", form.expand(form.text))
    if not element:
        raise UnreadableError("its element type is unknown")
    if form.generic:
        sizes = segment_sizes(form)[1 + is_gather :]
        require(len(sizes) == 12, "wrong operand counts")
        starts = [1 + is_gather + sum(sizes[:n]) for n in range(12)]
        groups = [operands(form, *each) for each in zip(starts, sizes, strict=True)]
        padding, barrier, iterates = groups[5] + groups[6], groups[7] + groups[8], groups[11]
        shape = form.indices("shared_static_sizes", 0, starts[2])
    else:
        padding, barrier = (
            tuple(
                OperandAt(int(n))
                for n in re.findall(r"%(\d+)", brackets.group_after(form.text, key) or "")
            )
            for key in ("padShared", "atomicBarrier")
        )
        iterates = operands(form, 0, form.has("iterate"))
        shape = form.indices("shared_static_sizes", 2 + is_gather, 0)
    require(not iterates, "it iterates")
    if is_gather:  # a row for each index
        rows = next((each.shape[0] for each in form.types if isinstance(each, Vector)), 1)
        shape = rows, *shape[-1:]
    size = folded("*", [bytes_of(form.read_type(element[1])), *shape])
    pad, every = [("*", each, _WORD) for each in padding] if len(padding) == 2 else (0, 0)
    return Tile(OperandAt(0), size, every, pad, Address(barrier[0], barrier[1:]) if barrier else 0)
