"""Which ops read or write memory, and through which operand."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ldsx.syntax import brackets
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.ops import Op, integer_in, values_in
from ldsx.syntax.types import bits_of

Kind = Literal["load", "store", "atomic", "transfer"]

CALLS = ("func.call", "llvm.call", "fir.call", "tt.call", "util.call")
COPIES = ("llvm.intr.memcpy", "llvm.intr.memmove", "llvm.intr.memcpy.inline", "memref.copy")

ACCESSES: dict[str, tuple[Kind, int]] = {
    **dict.fromkeys(
        (
            *("memref.load", "affine.load", "affine.vector_load", "vector.load"),
            *("vector.maskedload", "vector.gather", "vector.transfer_read", "llvm.load"),
            *(
                "amdgpu.transpose_load",
                "llvm.intr.masked.load",
                "llvm.intr.masked.gather",
                "fir.load",
            ),
        ),
        ("load", 0),
    ),
    **dict.fromkeys(
        (
            *("memref.store", "affine.store", "affine.vector_store", "vector.store"),
            *(
                "vector.transfer_write",
                "llvm.store",
                "llvm.intr.masked.store",
                "llvm.intr.masked.scatter",
                "fir.store",
                "hlfir.assign",
            ),
        ),
        ("store", 1),
    ),
    **dict.fromkeys(
        ("vector.maskedstore", "vector.scatter", "llvm.intr.memset", "llvm.intr.memset.inline"),
        ("store", 0),
    ),
    "memref.atomic_rmw": ("atomic", 1),
    **dict.fromkeys(("memref.generic_atomic_rmw", "llvm.atomicrmw", "llvm.cmpxchg"), ("atomic", 0)),
}
TRANSPOSING = r"rocdl\.ds\.(?:read|load)\.tr"
DIRECT = re.compile(
    r"rocdl\.(?:(?P<buffer>(?:raw|struct)\.(?:ptr\.)?buffer\.)|global\.|cluster\.)?load\."
    r"(?P<async>async\.)?(?:to\.)?lds(?:\.b(?P<bits>\d+))?$"
)
GATHERS = ("amdgpu.gather_to_lds", "amdgpu.global_load_async_to_lds")
_OVERLOAD = re.compile(r"(?:\.(?:p\d+\w*|v\d+\w+|[if]\d+|bf16))+$")
_INTRINSIC = re.compile(r'[@"]llvm\.([\w.]+)')


def meaning_of(op: Op) -> str:
    """The op's name; for a call of an intrinsic, the name of the op that stands for it."""
    if op.name not in ("llvm.call", "llvm.call_intrinsic"):
        return op.name
    found = _INTRINSIC.search(op.body, op.body.find("intrin =") + 1)
    return _op_for_intrinsic(found[1]) if found else op.name


@lru_cache(maxsize=1024)
def _op_for_intrinsic(intrinsic: str) -> str:
    family, _, rest = (name := _OVERLOAD.sub("", intrinsic)).partition(".")
    return {"amdgcn": f"rocdl.{rest}", "nvvm": name}.get(family, f"llvm.intr.{name}")


@lru_cache(maxsize=1024)
def access_of(meaning: str) -> tuple[Kind, int] | None:
    """An access's kind, and the position of its pointer among the operands."""
    found = ACCESSES.get(meaning)
    return ("load", 0) if not found and re.match(TRANSPOSING, meaning) else found


def is_atomic(op: Op, kind: Kind) -> bool:
    """An update, or a load or store that has an ordering."""
    return kind == "atomic" or bool(re.search(r"(?<![%\w])atomic\b|ordering = [1-9]", op.body))


@lru_cache(maxsize=1024)
def is_direct_load(meaning: str) -> bool:
    return meaning in GATHERS or bool(DIRECT.match(meaning))


@dataclass(frozen=True, slots=True)
class DirectLoad:
    """A load from global memory straight into LDS. A `str` is a value's name."""

    destination: tuple[str, ...]
    """A pointer, or a memref and its indices."""
    size: str | int | None
    offset: str | int
    asynchronous: bool
    """LLVM adds no wait for it, not even at a fenced barrier."""
    per_lane: bool
    """Each lane has its own destination, as on gfx1250. Otherwise a wave shares one base."""
    roles: tuple[tuple[str, str], ...]
    """Each operand or literal, with what it is for."""
    mask: str | None = None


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


def direct_load(op: Op, aliases: Aliases) -> DirectLoad | None:
    meaning = meaning_of(op)
    if meaning in GATHERS:
        return _gather(op, aliases)
    form = DIRECT.match(meaning)
    if not form or len(op.operands) < 2:
        return None
    if form["bits"]:
        names = ["source", "lane", "offset", "aux"]
    elif form["buffer"]:
        index = ["vindex"] * form["buffer"].startswith("struct")
        names = ["rsrc", "lds", "size", *index, "voffset", "soffset", "offset", "aux"]
    else:
        names = ["source", "lds", "size", "offset", "aux"]
    if op.generic or op.name != meaning:
        listed = [*op.operands, *(op.attribute(n) or "0" for n in names[len(op.operands) :])]
    else:
        listed = [(values_in(item) or item.split())[0] for item in brackets.split(op.body)]
    given = dict(zip(names, listed, strict=False))

    def number(role: str) -> str | int | None:
        text = given.get(role, "")
        return text if text.startswith("%") else integer_in(text)

    return DirectLoad(
        destination=(op.operands[1],),
        size=int(form["bits"]) // 8 if form["bits"] else number("size"),
        offset=number("offset") or 0,
        asynchronous=bool(form["async"]),
        per_lane=bool(form["bits"]),
        roles=tuple((text.partition(" :")[0], _ROLES[role]) for role, text in given.items()),
    )


def _gather(op: Op, aliases: Aliases) -> DirectLoad | None:
    operands = op.operands
    if op.generic:
        counts = op.segment_sizes[1:4:2]
        moved = op.attribute("transferType") or op.attribute("transfer_type")
    else:
        counts = [len(values_in(group)) for group in brackets.groups(op.body, "[")[:2]]
        moved = next(iter(op.types), None)
    if len(counts) < 2 or len(operands) < 2 + sum(counts):
        return None
    start, end = 1 + counts[0], 2 + sum(counts)
    bits = bits_of(aliases.type(moved or ""))
    per_lane = op.name != "amdgpu.gather_to_lds"
    return DirectLoad(
        destination=operands[start:end],
        size=bits and bits // 8,
        offset=0,
        asynchronous=per_lane or bool(re.search(r"(?<![%\w])async\b", op.body)),
        per_lane=per_lane,
        roles=(
            (_indexed(operands[:start]), _ROLES["source"]),
            (_indexed(operands[start:end]), _ROLES["lane" if per_lane else "lds"]),
            (moved or "?", "what each lane moves"),
        ),
        mask=next(iter(operands[end:]), None),
    )


def _indexed(names: tuple[str, ...]) -> str:
    return f"{names[0]}[{', '.join(names[1:])}]"


def lane_slot(size: int) -> tuple[int, int]:
    """The stride between lanes of a wave-based direct load, and the bytes that each writes."""
    return (4, 4) if size < 4 else (16, 12) if size == 12 else (size, size)
