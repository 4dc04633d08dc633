"""Buffers: every way that IR declares LDS or private memory."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Literal

from ldsx.syntax import brackets
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.ops import Op, Span, Typed, attribute_in, integer_in, typed_values
from ldsx.syntax.types import (
    PRIVATE,
    WORKGROUP,
    Array,
    MemRef,
    Pointer,
    Type,
    alignment_of,
    in_workgroup_space,
    size_of,
)

BufferKind = Literal["static", "dynamic", "private", "argument"]

GLOBALS = ("llvm.mlir.global", "memref.global")


@dataclass(frozen=True, slots=True, eq=False)
class Buffer:
    name: str
    """The user's own name, without its `%` or `@`."""
    kind: BufferKind
    op: Op
    place: Span
    """Where its name stands."""
    type: Type
    size: int | None
    declared_align: int | None = None
    value: str | None = None
    """The value that points to it, unless it is a global."""
    symbol: str = ""
    """Its name in LLVM, by which the layout breaks ties."""
    external: bool = False
    """The optimiser cannot see all its uses, so keeps it."""
    defined: bool = True
    """LLVM raises the alignment of definitions only."""

    @property
    def align(self) -> int:
        return self.declared_align or alignment_of(self.type)

    @property
    def label(self) -> str:
        return f"{'%' if self.value else '@'}{self.name}"


@dataclass(frozen=True, slots=True)
class Signature:
    parameters: tuple[Typed, ...]
    workgroup: tuple[Typed, ...]
    private: tuple[Typed, ...]


def signature_of(op: Op, aliases: Aliases) -> Signature:
    """The parameters and attributions of a function or a `gpu.launch`."""
    if op.generic:
        return _generic_signature(op, aliases)
    listed = brackets.groups(op.body, "(")[:1] if op.is_function else []
    parameters = typed_values(listed[0]) if listed else ()
    if not parameters and op.is_function and op.regions:
        parameters = op.regions[0][0].arguments
    workgroup, private = (brackets.group_after(op.body, key) for key in ("workgroup", "private"))
    return Signature(parameters, typed_values(workgroup or ""), typed_values(private or ""))


def _generic_signature(op: Op, aliases: Aliases) -> Signature:
    arguments = op.regions[0][0].arguments if op.regions else ()
    if op.name == "gpu.func":
        inputs = brackets.groups(aliases.attribute(op, "function_type") or "", "(")
        first = len(brackets.split(inputs[0])) if inputs else len(arguments)
    elif op.name == "gpu.launch":
        first = sum(argument.type == "index" for argument in arguments)
    else:
        return Signature(arguments, (), ())
    middle = first + (op.integer("workgroup_attributions") or 0)

    def attributed(values: tuple[Typed, ...], key: str) -> tuple[Typed, ...]:
        listed = brackets.split((aliases.attribute(op, key) or "")[1:-1]) + [""] * len(values)
        return tuple(Typed(v.name, v.type, a) for v, a in zip(values, listed, strict=False))

    return Signature(
        arguments[:first] if op.is_function else (),
        attributed(arguments[first:middle], "workgroup_attrib_attrs"),
        attributed(arguments[middle:], "private_attrib_attrs"),
    )


def signature_buffers(op: Op, signature: Signature, aliases: Aliases) -> list[Buffer]:
    """The attributions, and the parameters that point into LDS."""
    passed = [p for p in signature.parameters if in_workgroup_space(aliases.type(p.type))]
    kinds: list[tuple[BufferKind, Typed]] = [
        *(("static", each) for each in signature.workgroup),
        *(("private", each) for each in signature.private),
        *(("argument", each) for each in passed),
    ]
    header = op.regions[0][0].header if op.regions else None
    found = []
    for kind, declared in kinds:
        type = aliases.type(declared.type)
        size = None if isinstance(type, Pointer) else size_of(type)
        align = _alignment(integer_in(attribute_in(declared.attributes, "llvm.align")))
        place = _place_of(declared.name, header or Span(op.piece, op.start, op.end))
        name = declared.name
        found.append(Buffer(name[1:], _kind(kind, size), op, place, type, size, align, name))
    return found


def _kind(kind: BufferKind, size: int | None) -> BufferKind:
    return "dynamic" if kind == "static" and size == 0 else kind


def _alignment(value: int | None) -> int | None:
    return value if value and value > 0 else None


def _place_of(name: str, within: Span) -> Span:
    found = re.search(rf"{re.escape(name)}(?![\w$.-])", within.text)
    start, end = found.span() if found else (0, 1)
    return Span(within.piece, within.start + start, within.start + end)


def declares_buffer(name: str) -> bool:
    return name.endswith((".alloc", ".alloca", "shared_memory"))


def local_buffer(op: Op, aliases: Aliases, constants: dict[str, int]) -> Buffer | None:
    """The buffer that an op inside a function makes."""
    if not op.results:
        return None
    value, type = op.results[0], aliases.last_type(op)
    name, kind = value[1:], _kind("static", None)
    size: int | None
    known = [constants.get(operand) for operand in op.operands]
    if op.name == "gpu.dynamic_shared_memory":
        kind, size = "dynamic", 0
    elif op.name == "cuf.shared_memory":
        spelled = op.attribute("in_type") or re.sub(r"^\[[^\]]*\]", "", op.body)
        type = aliases.type(next(iter(brackets.split(spelled.partition(" {")[0])), ""))
        name = (op.attribute("bindc_name") or name).strip('"')
        size = size_of(type) or 0
    elif op.name == "llvm.alloca" and type == Pointer(PRIVATE):
        spelled = op.attribute("elem_type") or op.body.partition(" x ")[2].rpartition(" :")[0]
        type = Array(known[0] if known else 1, aliases.type(spelled.partition(" {")[0]))
        kind, size = "private", size_of(type)
    elif isinstance(type, MemRef) and type.space in (WORKGROUP, PRIVATE):
        kind, size = "static" if type.space == WORKGROUP else "private", _allocated(type, known)
    else:
        return None
    place = _place_of(value, Span(op.piece, op.start, op.end))
    align = _alignment(op.integer("alignment"))
    return Buffer(name, _kind(kind, size), op, place, type, size, align, value)


def _allocated(type: MemRef, sizes: list[int | None]) -> int | None:
    if None not in type.shape:
        return size_of(type)
    each = size_of(type.element)
    if each is None or None in sizes or len(sizes) != type.shape.count(None):
        return None
    return each * math.prod(n for n in (*type.shape, *sizes) if n is not None)


def global_buffer(op: Op, aliases: Aliases) -> Buffer | None:
    name, body = op.symbol, op.body
    if op.name == "memref.global":
        spelled = op.attribute("type") or next(iter(brackets.split(body, ":")[1:]), "")
        type = aliases.type(re.split(r"(?<=[>\w])\s*=\s|\s\{", spelled)[0])
        shared = in_workgroup_space(type)
        external = '"private"' not in body
        defined = "uninitialized" in body or "dense" in body or "initial_value" in body
    else:
        spelled = op.attribute("global_type") or next(reversed(op.types), "")
        type = aliases.type(spelled.partition(" {")[0])
        shared = op.integer("addr_space") == WORKGROUP
        linkage = op.attribute("linkage") if op.generic else body.partition("@")[0]
        external = not re.search(r"\b(?:internal|private)\b", linkage or "")
        valued = op.attribute("value") if op.generic else brackets.groups(body, "(")[:1] != [""]
        defined = not external or bool(valued) or any(op.children())
    if not (shared and name):
        return None
    size, align = size_of(type), _alignment(op.integer("alignment"))
    place = _place_of(f"@{name}", Span(op.piece, op.start, op.end))
    kind = _kind("static", size)
    return Buffer(name, kind, op, place, type, size, align, None, name, external, defined)
