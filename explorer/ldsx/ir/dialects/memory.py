"""Loads, stores, atomics, copies and fences, at memref, vector and LLVM level."""

from __future__ import annotations

import re

from ldsx.ir.dialects.memrefs import alignment
from ldsx.ir.dialects.shared import (
    Decode,
    always,
    applied_map,
    operands,
    permutation,
    scopes,
    written_out,
)
from ldsx.ir.form import Form, UnreadableError, require
from ldsx.ir.payloads import Atomic, Copy, Fence, Formula, Kind, MemoryAccess, Scope, VectorAccess
from ldsx.ir.rows import Row
from ldsx.syntax import brackets
from ldsx.syntax.types import (
    BUFFER,
    MemRef,
    Pointer,
    Reference,
    Scalar,
    Type,
    Vector,
    alignment_of,
    bits_of,
    element_of,
)

# Both in the order that generic syntax numbers them.
_ORDERINGS = "not_atomic unordered monotonic - acquire release acq_rel seq_cst".split()
_OPERATIONS = """
    xchg add sub _and nand _or _xor max min umax umin fadd fsub fmax fmin uinc_wrap udec_wrap
    usub_cond usub_sat fmaximum fminimum and or xor
""".split()
_SCOPES: dict[str, Scope] = {
    "singlethread": "thread",
    "wavefront": "wave",
    **dict.fromkeys(("workgroup", "block"), "workgroup"),
    **dict.fromkeys(("", "cluster", "agent", "device", "system"), "device"),
}


def bytes_of(type: Type) -> int:
    return -(-(bits_of(type) or 0) // 8)


def _memref(form: Form) -> MemRef:
    found = next((each for each in form.types if isinstance(each, MemRef)), None)
    if found is None:
        raise UnreadableError("it has no memref type")
    return found


def _in_memref(form: Form, pointer: int, moved: Type | None = None) -> MemoryAccess:
    memref = _memref(form)
    indices: tuple[Formula, ...]
    if not form.name.startswith("affine."):
        indices = operands(form, pointer + 1, len(memref.shape))
    elif form.generic:
        indices = applied_map(form, form.attribute("map"), pointer + 1)[0]
    else:
        indices = written_out(form, "".join(brackets.groups(form.text, "[")[:1]))
    require(len(indices) == len(memref.shape), "its indices do not match its memref")
    moved = moved or memref.element
    return MemoryAccess(
        moved,
        bytes_of(moved),
        memref.space,
        memref,
        indices,
        alignment=alignment(form),
        assumed_alignment=alignment_of(memref),
        bounded=memref.space == BUFFER,
    )


def _element(pointer: int) -> Decode:
    return lambda form: _in_memref(form, pointer)


def _memref_atomic(pointer: int) -> Decode:
    def decode(form: Form) -> MemoryAccess:
        # Generic syntax numbers the kinds, and `assign` has been both 2 and 3.
        assigns = form.has("assign") or (form.generic and form.integer("kind") in (2, 3))
        access = _in_memref(form, pointer)
        atomic = Atomic("xchg" if assigns else "update", "acq_rel")
        return access._replace(atomic=atomic, assumed_alignment=_natural(access.width))

    return decode


def _natural(width: int) -> int:
    return width if width in (2, 4, 8, 16) else 1


def vector_access(form: Form, pointer: int, which: int = -1) -> MemoryAccess:
    """An access of a whole vector. `which` of the op's vector types is the one that it moves."""
    vectors = [each for each in form.types if isinstance(each, Vector)]
    if not vectors:
        raise UnreadableError("it has no vector type")
    access = _in_memref(form, pointer, vectors[which])
    rank, own = len(access.indices), max(1, len(vectors[which].shape))
    if access.memref and isinstance(access.memref.element, Vector):
        return access
    axes = tuple(axis if axis >= 0 else None for axis in range(rank - own, rank))
    return access._replace(vector=VectorAccess(axes))


def _masked_vector(form: Form) -> MemoryAccess:
    access = vector_access(form, 0)
    after = 1 + len(access.indices)
    scattered = form.name in ("vector.gather", "vector.scatter")
    require(after + scattered < form.operand_count and access.indices, "an operand is missing")
    return access._replace(offsets=after if scattered else None, mask=after + scattered)


def _transfer(pointer: int) -> Decode:
    def decode(form: Form) -> MemoryAccess:
        access = vector_access(form, pointer, 0 if pointer else -1)
        if not access.vector:
            return access
        axes, text = access.vector.axes, form.attribute("permutation_map")
        if text:
            listed = tuple(permutation(form, text)) or (None,)
            inside = all(axis is None or axis < len(access.indices) for axis in listed)
            require(inside and len(listed) == len(axes), "its map does not match its types")
            axes = listed
        promised = re.findall("true|false", form.attribute("in_bounds") or "") + ["false"] * len(
            axes
        )
        pairs = zip(axes, promised, strict=False)
        clipped = tuple(axis for axis, inside in pairs if inside == "false" and axis is not None)
        mask = 2 + len(access.indices)  # after a read's padding, or a write's vector
        return access._replace(
            vector=VectorAccess(axes, clipped, strided=True),
            mask=mask if mask < form.operand_count else None,
        )

    return decode


def through_pointer(form: Form, moved: Type, pointer: Type | None = None) -> MemoryAccess:
    """`pointer` is the type of the address; by default, the first pointer type that it spells."""
    pointers = (each for each in map(element_of, form.types) if isinstance(each, Pointer))
    pointer = pointer or next(pointers, None)
    space = pointer.space if isinstance(pointer, Pointer) else None
    return MemoryAccess(
        moved,
        bytes_of(moved),
        space,
        alignment=alignment(form),
        volatile=form.has("volatile", "volatile_"),
        bounded=space == BUFFER,
        scopes=scopes(form),
    )


def _ordering(form: Form, key: str = "ordering") -> str | None:
    ordering = form.choice(key, _ORDERINGS)
    return None if ordering == "not_atomic" else ordering


def _plain(moved: int) -> Decode:
    """`llvm.load` moves its last type, and `llvm.store` its first."""

    def decode(form: Form) -> MemoryAccess:
        type, pointer = form.type(moved), form.type(-1 - moved)
        if len(form.types) == 1 and isinstance(type, Pointer) and type.pointee:
            type = type.pointee
        access, ordering = through_pointer(form, type, pointer), _ordering(form)
        atomic = Atomic(None, ordering) if ordering else None
        ends = re.fullmatch(r"!?\{ *i\d+ (\d+), i\d+ (\d+) *\}", form.attribute("range") or "")
        values = range(int(ends[1]), int(ends[2])) if ends else None
        return access._replace(
            atomic=atomic, assumed_alignment=alignment_of(type), values=values or None
        )

    return decode


def _atomic(form: Form) -> MemoryAccess:
    exchanges = form.name == "llvm.cmpxchg"
    operation = "cmpxchg" if exchanges else form.choice("bin_op", _OPERATIONS) or "update"
    ordering = _ordering(form, "success_ordering" if exchanges else "ordering") or "monotonic"
    access = through_pointer(form, form.type(1 if len(form.types) > 1 else 0))
    atomic = Atomic(operation.lstrip("_"), ordering)
    return access._replace(atomic=atomic, assumed_alignment=_natural(access.width))


def called_atomic(operation: str | None) -> Decode:
    """A function that takes a pointer and then a value, or else returns what it read."""

    def decode(form: Form) -> MemoryAccess:
        access = through_pointer(form, form.type(-1 if form.result_count else 1))
        # Where an argument gives the ordering, it may be the strongest.
        atomic = Atomic(operation, "seq_cst" if "_Atomic" in form.name else "monotonic")
        return access._replace(atomic=atomic, assumed_alignment=_natural(access.width))

    return decode


def _masked_pointer(form: Form) -> MemoryAccess:
    stores = form.name.endswith(("store", "scatter"))
    moved = form.type(0 if stores else -1)
    require(isinstance(moved, Vector) and moved.shape[:1] > (0,), "it moves no vector")
    # Until LLVM 22 the intrinsic had its alignment just before its mask.
    mask = 1 + stores
    mask += form.operand_count == 4
    require(mask < form.operand_count, "its mask is missing")
    return through_pointer(form, moved)._replace(mask=mask, alignment=None)


def _fill(form: Form) -> MemoryAccess:
    require(form.operand_count > 2 or form.attribute("len"), "its length is missing")
    access = through_pointer(form, Scalar("i8", 8))
    if form.operand_count > 2:
        return access._replace(length=2)
    return access._replace(width=max(0, form.integer("len") or 0))


def _fortran(form: Form) -> MemoryAccess:
    reference = form.type(-1)
    moved = reference.element if isinstance(reference, Reference) else reference
    return MemoryAccess(moved, bytes_of(moved), None)


def fence(form: Form) -> Fence:
    keyword = re.search(r'syncscope\("([^"]*)"\)', form.text)
    name = keyword[1] if keyword else (form.attribute("syncscope") or "").strip('"')
    scope, ordering = _SCOPES.get(re.sub(r"-?one-as$", "", name)), _ordering(form)
    if not (scope and ordering):
        raise UnreadableError(
            f"its scope '{name}' is unknown" if ordering else "it has no ordering"
        )
    tags = re.findall(r'amdgpu-(?:synchronize-)?as"\W+(\w+)', form.attribute("llvm.mmra") or "")
    return Fence(ordering, scope, frozenset(tags) or None, name.endswith("one-as"))


def access_row(
    names: str,
    kind: Kind,
    pointer: int,
    decode: Decode,
    flags: str | None = "",
    stored: int | None = 1,
) -> Row:
    """`stored` is for an op whose pointer comes first. In the others, the value does."""
    flags = None if flags is None else f"alignment {flags}"
    stored = None if kind == "load" else 0 if pointer else stored
    return Row(names, "access", decode, "memory", "carried", flags, kind, pointer, stored)


_TRANSFER = "in_bounds permutation_map"
_ORDERED = " ".join([*_ORDERINGS, "ordering atomic volatile volatile_ syncscope mmra llvm.mmra"])
_MEMREF_KINDS = """
    kind assign addf addi andi ori xori mulf muli maxf minf maxs maxu mins minu maximumf minimumf
    maxnumf minnumf
"""

ROWS = (
    access_row("memref.load affine.load", "load", 0, _element(0), "map"),
    access_row("memref.store affine.store", "store", 1, _element(1), "map"),
    access_row("memref.atomic_rmw", "atomic", 1, _memref_atomic(1), _MEMREF_KINDS),
    access_row("memref.generic_atomic_rmw", "atomic", 0, _memref_atomic(0), stored=None),
    access_row("vector.load affine.vector_load", "load", 0, lambda f: vector_access(f, 0), "map"),
    access_row(
        "vector.store affine.vector_store", "store", 1, lambda f: vector_access(f, 1), "map"
    ),
    access_row("vector.maskedload vector.gather", "load", 0, _masked_vector),
    access_row("vector.maskedstore vector.scatter", "store", 0, _masked_vector, stored=-1),
    access_row("vector.transfer_read", "load", 0, _transfer(0), _TRANSFER),
    access_row("vector.transfer_write", "store", 1, _transfer(1), _TRANSFER),
    access_row("llvm.load", "load", 0, _plain(-1), _ORDERED),
    access_row("llvm.store", "store", 1, _plain(0), _ORDERED),
    access_row(
        "llvm.atomicrmw", "atomic", 0, _atomic, " ".join([_ORDERED, "bin_op", *_OPERATIONS])
    ),
    access_row(
        "llvm.cmpxchg",
        "atomic",
        0,
        _atomic,
        f"{_ORDERED} weak success_ordering failure_ordering",
        2,
    ),
    access_row("llvm.intr.masked.load llvm.intr.masked.gather", "load", 0, _masked_pointer),
    access_row("llvm.intr.masked.store llvm.intr.masked.scatter", "store", 1, _masked_pointer),
    access_row("llvm.intr.memset llvm.intr.memset.inline", "store", 0, _fill, "isVolatile len"),
    access_row("fir.load", "load", 0, _fortran),
    access_row("fir.store hlfir.assign", "store", 1, _fortran, "to"),
    Row("memref.copy", "copy", always(Copy(0, 1)), "memory", "carried"),
    Row(
        "llvm.intr.memcpy llvm.intr.memmove llvm.intr.memcpy.inline",
        "copy",
        lambda form: Copy(1, 0, form.integer("len")),
        "memory",
        "carried",
        "isVolatile len",
    ),
    Row("llvm.intr.ptrmask", "mask_pointer", effect="alias", taint="carried"),
    Row("llvm.fence", "fence", fence, "orders", flags=_ORDERED),
)
