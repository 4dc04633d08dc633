"""Allocations, pointers, and the views that reshape a memref."""

from __future__ import annotations

import re
from typing import Literal

from ldsx.ir.dialects.shared import converts, permutation, produces
from ldsx.ir.form import Form, require
from ldsx.ir.payloads import (
    Aligned,
    Allocation,
    Immediate,
    Offset,
    OperandAt,
    Position,
    Produces,
    Reshape,
    Subview,
    Swizzle,
)
from ldsx.ir.rows import Row
from ldsx.syntax import brackets
from ldsx.syntax.ops import integers_in
from ldsx.syntax.types import PRIVATE, WORKGROUP, Array, MemRef, Pointer


def alignment(form: Form) -> int | None:
    stated = form.integer("alignment")
    return stated if stated and stated > 0 else None


def swizzle_hint(form: Form) -> Swizzle | None:
    require(found := swizzle(form), "its swizzle is unknown")
    return found


def swizzle(form: Form) -> Swizzle | None:
    found = re.search(r"(xor_shuffle|rotate_rows)<([^>]*)>", form.expand(form.text))
    if not found:
        return None
    row, access, stride, phase = [*integers_in(found[2]), 0, 0, 0, 0][:4]
    require(0 < access <= row and min(stride, phase) >= 0, "its swizzle has no width")
    return Swizzle(found[1] == "xor_shuffle", row, access, stride or row, phase or 1)


def allocation(form: Form) -> Allocation:
    type = form.type(-1)
    homes: dict[int, Literal["static", "private"]] = {WORKGROUP: "static", PRIVATE: "private"}
    if isinstance(type, MemRef) and type.space in homes:
        return Allocation(homes[type.space], type, alignment(form), None, swizzle(form))
    return Allocation("elsewhere", type)


def _stack_variable(form: Form) -> Allocation:
    after_count = form.text.partition(" x ")[2].rpartition(" :")[0].partition(" {")[0]
    element = form.read_type(form.attribute("elem_type") or after_count)
    # In LLVM IR the address space is a flag, and one element needs no count.
    is_private = Pointer(PRIVATE) in form.types[-1:] or form.has(f"addrspace({PRIVATE})")
    type = Array(None if form.operand_count else 1, element)
    return Allocation("private" if is_private else "local", type, alignment(form))


def _element_pointer(form: Form) -> Offset:
    base, spelled = form.type(0), form.attribute("elem_type")
    element = form.read_type(spelled) if spelled else form.type(-1)
    element = base.pointee or element if isinstance(base, Pointer) else element
    return Offset(element, form.indices("rawConstantIndices", 0, 1))


def _subview(form: Form) -> Subview:
    lists: list[tuple[Immediate, ...]] = []
    for group, key in enumerate(("static_offsets", "static_sizes", "static_strides")):
        used = sum(isinstance(item, OperandAt) for each in lists for item in each)
        lists.append(form.indices(key, group, 1 + used))
    offsets, sizes, strides = lists
    rank = 1 if form.name.endswith("cast") else len(sizes)
    require(len(sizes) == len(strides) and len(offsets) == rank, "its lists differ in length")
    return Subview(offsets, sizes, strides, form.type(-1))


def _reshape(form: Form) -> Reshape:
    text = form.attribute("reassociation") or f"[{''.join(brackets.groups(form.text, '[')[:1])}]"
    groups = tuple(tuple(integers_in(group)) for group in brackets.groups(text[1:-1], "["))
    require(all(groups), "a group of dimensions is empty")
    return Reshape(groups, form.type(-1))


def _transpose(form: Form) -> Position:
    inline = f"affine_map<{''.join(brackets.split(form.text, ':')[:1]).partition(' ')[2]}>"
    order = permutation(form, form.attribute("permutation") or inline)
    return Position(tuple(axis or 0 for axis in order))


def _assumed_alignment(form: Form) -> Aligned:
    stated = [form.integer("alignment") or 0, *integers_in(form.text)]
    return Aligned(next(filter(None, stated), 0))


_LISTS = "to offset sizes strides static_offsets static_sizes static_strides"
_GROUPS = "reassociation output_shape static_output_shape"

ROWS = (
    Row("memref.alloc memref.alloca", "allocate", allocation, "allocates", flags=None),
    Row("llvm.alloca", "allocate", _stack_variable, "allocates", flags=None),
    Row("memref.get_global llvm.mlir.addressof", "address_of", produces, flags="name global_name"),
    Row(
        "llvm.getelementptr",
        "offset",
        _element_pointer,
        "alias",
        "carried",
        "elem_type rawConstantIndices",
    ),
    Row(
        "llvm.addrspacecast memref.cast memref.memory_space_cast",
        "identity",
        converts(),
        "alias",
        "carried",
    ),
    Row("llvm.ptrtoint llvm.ptrtoaddr", "pointer_to_integer", converts(), taint="carried"),
    Row("llvm.inttoptr", "integer_to_pointer", converts(), taint="carried"),
    Row("memref.view", "byte_view", produces, "alias"),
    Row("memref.reinterpret_cast", "reinterpret", _subview, "alias", flags=_LISTS),
    Row("memref.subview", "subview", _subview, "alias", flags=_LISTS),
    Row("memref.expand_shape", "expand", _reshape, "alias", flags=_GROUPS),
    Row("memref.collapse_shape", "collapse", _reshape, "alias", flags=_GROUPS),
    Row("memref.transpose", "transpose", _transpose, "alias", flags="permutation"),
    Row("memref.reshape vector.type_cast", "opaque_value", effect="alias", flags=None),
    Row(
        "memref.assume_alignment",
        "assume_alignment",
        _assumed_alignment,
        "alias",
        flags="alignment",
    ),
    Row("memref.extract_strided_metadata", "metadata", effect="alias"),
    Row("memref.extract_aligned_pointer_as_index", "aligned_pointer"),
    Row("memref.dim", "dimension", lambda form: Produces(form.type(0)), "inert"),
    Row("memref.rank", "opaque_value", effect="inert"),
    Row("memref.dealloc memref.prefetch", "nothing", effect="inert", flags=None),
    Row("builtin.unrealized_conversion_cast", "half_lowered", produces, "alias", "carried", None),
)
