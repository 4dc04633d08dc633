"""Buffers: every way that IR declares LDS or private memory."""

from __future__ import annotations

import math
import re
from typing import Literal

from ldsx.base.records import record
from ldsx.ir.declarations import Declared, Global, Signature
from ldsx.ir.folding import constant_of
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.payloads import Allocation
from ldsx.syntax.ops import Op, Span
from ldsx.syntax.types import (
    WORKGROUP,
    Array,
    MemRef,
    Opaque,
    Pointer,
    Type,
    alignment_of,
    in_workgroup_space,
    size_of,
)

BufferKind = Literal["static", "dynamic", "private", "argument"]


@record(eq=False)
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
    variable: Variable | None = None
    """The value that points to it, unless it is a global."""
    symbol: str = ""
    """Its name in LLVM, by which the layout breaks ties."""
    external: bool = False
    """The optimiser cannot see all its uses, so keeps it."""
    defined: bool = True
    """LLVM raises the alignment of definitions only."""
    address: int | None = None
    """Where LLVM has already put it."""
    shown_as: str | None = None
    """Another label for messages, such as the one that it has in an earlier step."""

    @property
    def value(self) -> str | None:
        return self.variable.name if self.variable else None

    @property
    def align(self) -> int:
        return self.declared_align or alignment_of(self.type)

    @property
    def shape(self) -> tuple[int, ...] | None:
        """Its dimensions, if it is an array and all are known."""
        type, sizes = self.type, list[int | None]()
        while isinstance(type, Array | MemRef):
            sizes += type.shape if isinstance(type, MemRef) else [type.count]
            type = type.element
        return tuple(filter(None, sizes)) if sizes and all(sizes) else None

    @property
    def label(self) -> str:
        return self.shown_as or f"{'%' if self.value else '@'}{self.name}"


def signature_buffers(owner: Instr, signature: Signature) -> list[Buffer]:
    """The attributions, and the parameters that point into LDS."""
    kinds: list[tuple[BufferKind, Declared]] = [
        *(("static", each) for each in signature.workgroup),
        *(("private", each) for each in signature.private),
        *(("argument", each) for each in signature.parameters if in_workgroup_space(each.type)),
    ]
    op, variables = owner.op, {each.name: each for each in owner.arguments()}
    header = op.regions[0][0].header if op.regions and op.language == "mlir" else None
    found = []
    for kind, declared in kinds:
        name, type = declared.name, declared.type
        size = None if isinstance(type, Pointer) else size_of(type)
        place = _place_of(name, header or Span(op.piece, op.start, op.end))
        variable, align = variables.get(name) or Variable(name), declared.alignment
        found.append(Buffer(name[1:], _kind(kind, size), op, place, type, size, align, variable))
    return found


def local_buffer(instr: Instr) -> Buffer | None:
    """The buffer that an op inside a function makes."""
    made = instr.payload_if(Allocation)
    if not (made and instr.results) or made.home == "local" or made.home == "elsewhere":
        return None
    op, variable, type = instr.op, instr.results[0], made.type
    counts = list(map(constant_of, instr.operands))
    if made.home == "private" and isinstance(type, Array) and counts:
        type = Array(counts[0], type.element)
    size = 0 if made.home == "dynamic" else _allocated(type, counts)
    place = _place_of(variable.name, Span(op.piece, op.start, op.end))
    name, kind = made.label or variable.name[1:], _kind(made.home, size)
    return Buffer(name, kind, op, place, type, size, made.alignment, variable)


def lowering_buffer(instr: Instr) -> Buffer | None:
    """The buffer that lowering an op will add, to which no value points yet."""
    if not (instr.row.decode and instr.results and (made := instr.payload_if(Allocation))):
        return None
    op, result = instr.op, instr.results[0].name
    name, place = f"{instr.name}.{result[1:]}", _place_of(result, Span(op.piece, op.start, op.end))
    return Buffer(name, "static", op, place, made.type, size_of(made.type), shown_as=name)


def global_buffer(op: Op, declared: Global) -> Buffer | None:
    # A named barrier is declared as LDS, but takes none.
    is_barrier = isinstance(declared.type, Opaque) and "named.barrier" in declared.type.text
    if declared.space != WORKGROUP or is_barrier:
        return None
    name, size = declared.name, size_of(declared.type)
    return Buffer(
        name,
        _kind("static", size),
        op,
        _place_of(f"@{name}", Span(op.piece, op.start, op.end)),
        declared.type,
        size,
        declared.alignment,
        symbol=name,
        external=declared.external,
        defined=declared.defined,
        address=declared.address,
    )


def _kind(kind: BufferKind, size: int | None) -> BufferKind:
    return "dynamic" if kind == "static" and size == 0 else kind


def _place_of(name: str, within: Span) -> Span:
    found = re.search(rf"{re.escape(name)}(?![\w$.-])", within.text)
    start, end = found.span() if found else (0, 1)
    return Span(within.piece, within.start + start, within.start + end)


def _allocated(type: Type, sizes: list[int | None]) -> int | None:
    if not isinstance(type, MemRef) or None not in type.shape:
        return size_of(type)
    each = size_of(type.element)
    if each is None or None in sizes or len(sizes) != type.shape.count(None):
        return None
    return each * math.prod(n for n in (*type.shape, *sizes) if n is not None)
