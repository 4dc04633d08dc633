"""A function of machine code. Its LDS has no variables: only a static part, and a dynamic one."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

from ldsx.ir.amdgcn.launch import arguments_of
from ldsx.ir.decoders import amdgcn
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import MemoryAccess
from ldsx.ir.rows import Opcode, Row
from ldsx.kernels.bodies import Body
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.launches import Launch
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.ops import Op, Span
from ldsx.syntax.types import WORKGROUP, Array, Scalar

_WIDEST = 16
_BYTE = Scalar("i8", 8)


class MachineBody(Body):
    """Its `root` holds only what LDS addresses depend on, with each callee inlined."""

    def __init__(self, op: Op, aliases: Aliases, without_data: MachineBody | None = None) -> None:
        super().__init__(op, aliases)
        self.descriptor = amdgcn.function_of(op).descriptor
        self._without_data = without_data

    @cached_property
    def root(self) -> Instr:
        return amdgcn.build(self.op, self.aliases, with_data=self._without_data is not None)

    @cached_property
    def with_data(self) -> Body:
        return self if self._without_data else MachineBody(self.op, self.aliases, self)

    def twin_of(self, instr: Instr) -> Instr | None:
        return self._twins.get(instr) if self._without_data else instr

    @cached_property
    def _twins(self) -> dict[Instr, Instr]:
        own = _lds_accesses(self)
        others = _lds_accesses(self._without_data) if self._without_data else []
        return dict(zip(others, own, strict=False)) | {e: e for e in (self.root, *self.instrs)}

    @cached_property
    def rows(self) -> dict[str, Row]:
        return {}

    @cached_property
    def opcodes(self) -> set[Opcode]:
        return {instr.row.opcode for instr in self.instrs}

    @cached_property
    def launches(self) -> list[Launch]:
        return []

    @cached_property
    def addressed(self) -> dict[str, list[Instr]]:
        return {}

    @cached_property
    def _by_op(self) -> dict[Op, Instr]:
        """An instruction becomes several instrs, of which the one with an effect stands for it."""
        effects = (each for each in self.instrs if each.row.effect in ("memory", "orders"))
        by_op = {each.op: each for each in self.instrs if each.op is not self.op}
        return by_op | {each.op: each for each in sorted(effects, key=lambda i: bool(i.row.kind))}

    @property
    def addresses_as_numbers(self) -> set[str]:
        return {each.name for each in arguments_of(self.descriptor) if each.kind == "global_buffer"}

    @property
    def declares_dynamic(self) -> bool:
        """Only some compilers say so, and only of some kernels."""
        return any(
            each.kind.startswith("dynamic_shared") or each.kind.endswith("dynamic_lds_size")
            for each in arguments_of(self.descriptor)
        )

    @cached_property
    def buffers(self) -> list[Buffer]:
        if self._without_data:
            return self._without_data.buffers
        op, size = self.op, self.attributes.static_bytes
        if size is None or not self.marked:
            return []
        label = Span(op.piece, op.start, max(op.start, op.end - 1))
        place = self.descriptor.size_place or label
        alignment = math.gcd(size, _WIDEST)
        static = Buffer("static", "static", op, place, Array(size, _BYTE), size, _WIDEST, address=0)
        dynamic = Buffer("dynamic", "dynamic", op, label, Array(0, _BYTE), 0, alignment)
        static, dynamic = (
            replace(each, external=True, shown_as=f"{each.name} LDS") for each in (static, dynamic)
        )
        return [static, dynamic] if size else [dynamic]


def _lds_accesses(body: Body) -> list[Instr]:
    return [
        instr
        for instr in body.instrs
        if instr.row.kind
        and ((how := instr.payload_if(MemoryAccess)) is None or how.space == WORKGROUP)
    ]
