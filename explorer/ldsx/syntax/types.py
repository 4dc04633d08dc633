"""Builtin and LLVM types, with the sizes and alignments that GPU back ends give them."""

from __future__ import annotations

import math
import re
from dataclasses import field
from functools import lru_cache

from ldsx.base.records import record
from ldsx.syntax import brackets
from ldsx.syntax.affine import AffineMap, parse_map
from ldsx.syntax.ops import integer_in

FLAT, GLOBAL, WORKGROUP, CONSTANT, PRIVATE, BUFFER = 0, 1, 3, 4, 5, 7
"""LLVM's address spaces, on AMDGPU and NVPTX alike."""

_MAX_DEPTH = 64
_POINTER_BITS = {2: 32, 3: 32, 5: 32, 6: 32, 7: 160, 8: 128, 9: 192}


def align_up(value: int, alignment: int) -> int:
    return -(-value // alignment) * alignment


def _power_of_two(bits: int) -> int:
    """The bytes of the smallest power of two that holds `bits`."""
    return 1 << max(0, (-(-bits // 8) - 1).bit_length())


@record()
class Scalar:
    name: str
    bits: int

    @property
    def is_integer(self) -> bool:
        return self.name == "index" or self.name.lstrip("su")[0] == "i"


@record()
class Pointer:
    space: int
    pointee: Type | None = field(default=None, compare=False)
    """Up to MLIR 17, pointers had element types."""


@record()
class Reference:
    """flang's pointer, whose type does not say which memory it is in."""

    element: Type


@record()
class Vector:
    shape: tuple[int, ...]
    element: Type


@record()
class Array:
    count: int | None
    element: Type


@record()
class Struct:
    fields: tuple[Type, ...]
    packed: bool = False


@record()
class MemRef:
    """None stands for `?`. With no `strides` and no `map`, the layout is row-major."""

    shape: tuple[int | None, ...]
    element: Type
    space: int
    strides: tuple[int | None, ...] | None = None
    offset: int | None = 0
    map: AffineMap | None = None


@record()
class Opaque:
    text: str


Type = Scalar | Pointer | Reference | Vector | Array | Struct | MemRef | Opaque


def element_of(type: Type) -> Type:
    return type.element if isinstance(type, Vector) else type


def innermost_element(type: Type) -> Type:
    """What nested arrays, memrefs and vectors hold in the end."""
    return innermost_element(type.element) if isinstance(type, Array | MemRef | Vector) else type


def width_of(type: Type) -> int:
    """The bits of each element; `index`, and a type that ldsx does not know, have 64."""
    return bits_of(element_of(type)) or 64


def spelled(type: Type) -> str:
    """A scalar, pointer, vector, array or struct type, as MLIR writes it."""
    match type:
        case Scalar(name):
            return name
        case Pointer(space):
            return f"!llvm.ptr<{space}>" if space else "!llvm.ptr"
        case Vector(shape, element):
            return f"vector<{''.join(f'{size}x' for size in shape)}{spelled(element)}>"
        case Array(count, element):
            return f"!llvm.array<{count} x {spelled(element)}>"
        case Struct(fields, packed):
            return f"!llvm.struct<{'packed ' * packed}({', '.join(map(spelled, fields))})>"
    return type.text if isinstance(type, Opaque) else "memref"


def bits_of(type: Type) -> int | None:
    """The bits that a load or store of this type moves."""
    match type:
        case Scalar(bits=bits):
            return bits
        case Pointer(space):
            return _POINTER_BITS.get(space, 64)
        case Vector(shape, element):
            each = bits_of(element)
            return each and each * math.prod(shape)
    size = size_of(type)
    return size and size * 8


def size_of(type: Type) -> int | None:
    """The bytes from one array element of this type to the next."""
    match type:
        case Vector(shape, element) if len(shape) > 1:
            row = size_of(Vector(shape[-1:], element))
            return row and row * math.prod(shape[:-1])
        case Scalar() | Pointer() | Vector():
            bits = bits_of(type)
            return bits and _power_of_two(bits)
        case Array(count, element):
            each = size_of(element)
            return None if count is None or each is None else count * each
        case Struct():
            offsets = field_offsets(type)
            return align_up(offsets[-1], alignment_of(type)) if offsets else None
        case MemRef(element=element):
            each, count = size_of(element), _span(type)
            return None if count is None or each is None else count * each
    return None


def _span(type: MemRef) -> int | None:
    """The elements from a memref's start to one past its last."""
    shape = [size for size in type.shape if size is not None]
    if len(shape) < len(type.shape):
        return None
    if type.strides is None or 0 in shape:
        return math.prod(shape)
    strides = [stride for stride in type.strides if stride is not None]
    if len(strides) != len(shape) or type.offset is None:
        return None
    return type.offset + 1 + sum((n - 1) * s for n, s in zip(shape, strides, strict=True))


@lru_cache(maxsize=1024)
def field_offsets(type: Struct) -> tuple[int, ...] | None:
    """Where each field starts, then where the last one ends."""
    offsets, end = [], 0
    for member in type.fields:
        size = size_of(member)
        if size is None:
            return None
        offsets.append(end if type.packed else align_up(end, alignment_of(member)))
        end = offsets[-1] + size
    return (*offsets, end)


def alignment_of(type: Type) -> int:
    match type:
        case Array(element=element) | MemRef(element=element):
            return alignment_of(element)
        case Struct(fields, packed):
            return 1 if packed else max(map(alignment_of, fields), default=1)
        case Vector(shape, element) if len(shape) > 1:
            return alignment_of(Vector(shape[-1:], element))
    return size_of(type) or 1


_SCALAR = re.compile(r"(?:[su]?i|bf|tf|f)([1-9]\d{0,6})(?:E\w+)?")
_COMPOUND = re.compile(r"!?([\w.]*)\s*<(.*)>", re.DOTALL)
_DIMENSION = re.compile(r"\s*(\d{1,30}|\?|\*)\s*x")


@lru_cache(maxsize=8192)
def parse_type(text: str, depth: int = 0) -> Type:
    """Read a type whose aliases are expanded. What ldsx does not know is `Opaque`."""
    text = text.strip()
    if text == "index":
        return Scalar(text, 64)
    if text == "!amdgpu.ds_barrier_state":
        return Scalar("i64", 64)
    if scalar := _SCALAR.fullmatch(text):
        return Scalar(text, int(scalar[1]))
    if text in ("!llvm.ptr", "ptr"):
        return Pointer(FLAT)
    compound = _COMPOUND.fullmatch(text) if depth < _MAX_DEPTH else None
    if not compound:
        return Opaque(text)
    kind, inside = compound[1].removeprefix("llvm."), compound[2]
    shape: list[int | None] = []
    at = 0
    while dimension := _DIMENSION.match(inside, at):
        shape.append(int(dimension[1]) if dimension[1].isdecimal() else None)
        at = dimension.end()
    parts = brackets.split(inside[at:]) or [""]
    if kind in ("ptr", ""):  # LLVM-dialect ops print `<3>` for `!llvm.ptr<3>`
        pointee = None if parts[0].isdecimal() else parse_type(parts[0], depth + 1)
        return Pointer(integer_in(parts[-1]) or FLAT, pointee)
    if kind == "struct":
        fields = brackets.groups(inside, "(")
        if not fields:
            return Opaque(text)
        types = tuple(parse_type(each, depth + 1) for each in brackets.split(fields[0]))
        return Struct(types, parts[-1].startswith("packed"))
    element = parse_type(parts[0], depth + 1)
    if kind in ("vector", "vec") and None not in shape:
        return Vector(tuple(size or 0 for size in shape), element)
    if kind in ("array", "fir.array"):
        for size in reversed(shape) if kind == "array" else shape:
            element = Array(size, element)
        return element
    if kind == "fir.ref":
        return Reference(element)
    if kind == "complex":
        return Struct((element, element))
    if kind == "memref":
        return _memref(tuple(shape), element, parts[1:])
    return Opaque(text)


def _memref(shape: tuple[int | None, ...], element: Type, attributes: list[str]) -> MemRef:
    strides: tuple[int | None, ...] | None = None
    offset: int | None = 0
    layout, space = None, FLAT
    for attribute in attributes:
        if attribute.startswith("strided"):
            listed = attribute.partition("[")[2].partition("]")[0]
            strides = tuple(map(integer_in, brackets.split(listed)))
            offset = integer_in(attribute.partition("offset:")[2].strip() or "0")
        elif attribute.startswith("affine_map"):
            layout = parse_map(attribute)
        else:
            space = _space(attribute)
    return MemRef(shape, element, space, strides, offset, layout)


def _space(attribute: str) -> int:
    if re.search(r"<\s*(?:[wW]orkgroup|shared)\s*>", attribute):
        return WORKGROUP
    if "<private>" in attribute:
        return PRIVATE
    if "<fat_raw_buffer>" in attribute:
        return BUFFER
    number = integer_in(attribute.rpartition("<")[2])
    return GLOBAL if number is None else number


def in_workgroup_space(type: Type) -> bool:
    return isinstance(type, MemRef | Pointer) and type.space == WORKGROUP
