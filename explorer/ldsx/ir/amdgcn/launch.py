"""What a wave finds when it starts: its first registers, and the kernel's arguments in memory.

LLVM's AMDGPUUsage gives both, under "Initial Kernel Execution State" and "Kernel Argument".
"""

from __future__ import annotations

import re
from functools import cached_property
from typing import NamedTuple

from ldsx.ir.amdgcn.graph import Node, integer_type
from ldsx.ir.amdgcn.masks import Masks
from ldsx.ir.payloads import Constant, Produces, Query
from ldsx.syntax.amdgcn.metadata import Descriptor
from ldsx.syntax.amdgcn.operands import EXEC, M0, REGISTERS, SCC, TTMP, VGPR, register_name

APERTURE = 0x10000
"""Stands in for the high word of a flat pointer into LDS."""

_USER_REGISTERS = (
    ("private_segment_buffer", 4), ("dispatch_ptr", 2), ("queue_ptr", 2),
    ("kernarg_segment_ptr", 2), ("dispatch_id", 2), ("flat_scratch_init", 2),
    ("private_segment_size", 1),
)  # fmt: skip
_PACKS_THREAD_IDS = re.compile(r"gfx(?:90a|9[45]|9-4|1[1-9])")
_HIDDEN = re.compile(r"hidden_(block_count|group_size|remainder|global_offset)_([xyz])")
_QUERIES = {"block_count": "grid_dim", "group_size": "block_dim"}
_ONE = 0x3F800000
"""The sample of a float, as its bits."""
_FAR_APART = 36
"""Each pointer's sample has its argument's number in the bits from here up."""


class Argument(NamedTuple):
    name: str
    """Its own, or else `arg` and its position."""
    offset: int
    size: int
    kind: str
    """Its `.value_kind`."""
    is_float: bool = False


def arguments_of(descriptor: Descriptor) -> list[Argument]:
    found = []
    for position, entry in enumerate(descriptor.arguments):
        offset, size = entry.get(".offset"), entry.get(".size")
        if isinstance(offset, int) and isinstance(size, int):
            name = re.sub(r"[^\w$.-]", "_", str(entry.get(".name") or f"arg{position}"))
            type = str(entry.get(".type_name") or entry.get(".value_type"))
            is_float = bool(re.fullmatch(r"(?i)b?f\d+|float|double|half", type))
            found.append(Argument(name, offset, size, str(entry.get(".value_kind")), is_float))
    return found


def generation_of(chip: str) -> int:
    found = re.match(r"gfx(1\d|\d)", chip)
    return int(found[1]) if found else 9


class Launch:
    def __init__(self, masks: Masks, descriptor: Descriptor, chip: str) -> None:
        self.graph = graph = masks.graph
        self._masks, self.descriptor, self.chip = masks, descriptor, chip
        self.generation = generation_of(chip)
        self.arguments = arguments_of(descriptor)
        self.aperture = graph.node("llvm.mlir.constant", Constant(integer_type(32), (APERTURE,)))
        """Not folded like other constants, so that what is computed from it can be told."""
        self._pointers = {
            name: [graph.unread(f"the {name.replace('_', ' ')}", uniform=True) for _ in range(size)]
            for name, size in _USER_REGISTERS
        }

    def _is_enabled(self, name: str, default: int = 0) -> bool:
        """By its name in `.amdhsa_kernel`, or in the `.amd_kernel_code_t` of old."""
        old = "enable_sgpr_" + name.partition("sgpr_")[2]
        given = self.descriptor.directives
        return bool(given.get(name, given.get(old, default)))

    def query(self, what: str, axis: int = 0, bits: int = 32) -> Node:
        uniform = what != "thread_id"
        node = self.graph.node("rocdl.workitem.id.x", Query(what, axis), uniform=uniform)
        node.ones = (1 << bits) - 1
        return node

    @cached_property
    def _scalars(self) -> list[Node]:
        descriptor, found = self.descriptor, list[Node]()
        for name, _ in _USER_REGISTERS:
            found += self._pointers[name] if self._is_enabled(f"user_sgpr_{name}") else ()
        first = descriptor.number("user_sgpr_kernarg_preload_offset") or 0
        count = min(32, descriptor.number("user_sgpr_kernarg_preload_length") or 0)
        found += (self._argument_word(4 * (first + n)) for n in range(count))
        user_count = min(32, descriptor.number("user_sgpr_count") or 0)
        found += map(self.graph.unset, range(len(found), user_count))
        for axis in range(3) if self.generation < 12 else ():
            if self._is_enabled(f"system_sgpr_workgroup_id_{'xyz'[axis]}", not axis):
                found.append(self.query("block_id", axis))
        for name in ("workgroup_info", "private_segment_wavefront_offset"):
            if self._is_enabled(f"system_sgpr_{name}"):
                found.append(self.graph.unread(f"the {name.replace('_', ' ')}", uniform=True))
        return found

    def register(self, number: int) -> Node:
        graph = self.graph
        if number & ~1 == EXEC:
            return self._masks.launched(number - EXEC)
        if VGPR <= number < VGPR + 3 and (id := self._thread_ids(number - VGPR)):
            return id
        if self.generation >= 12 and (id := self._architected(number - TTMP)):
            return id
        if self.descriptor.directives and number < len(self._scalars):
            return self._scalars[number]
        if number >= REGISTERS:
            return graph.unread("a value loaded from memory")
        if number >= VGPR or ((number < TTMP or number == M0) and self.descriptor.directives):
            return graph.unset(number)
        reason = f"what {register_name(number)} holds at the start"
        reason += "" if self.descriptor.directives else ", which only a kernel descriptor tells"
        return graph.unread(reason, 1 if number == SCC else 32, uniform=True)

    def _thread_ids(self, number: int) -> Node | None:
        directives = self.descriptor.directives
        last = self.descriptor.number("system_vgpr_workitem_id")
        last = self.descriptor.number("enable_vgpr_workitem_id") if last is None else last
        ids = [self.query("thread_id", axis, 10) for axis in range(3)]
        ids = ids[: 1 + (last or 0) if directives else 3]
        if not _PACKS_THREAD_IDS.match(self.chip):
            return ids[number] if number < len(ids) else None
        x, y, z = [*ids, self.graph.number(0), self.graph.number(0)][:3]
        return None if number else x | y << 10 | z << 20

    def _architected(self, number: int) -> Node | None:
        """From gfx12 on, the ids are in `ttmp` registers."""
        if number == 9:
            return self.query("block_id")
        if number == 7:
            return self.query("block_id", 1, 16) | self.query("block_id", 2, 16) << 16
        if number == 8:
            rest = self.graph.unread("the bits of ttmp8 beside the wave's id", uniform=True)
            return rest & ~(31 << 25) | self.query("subgroup_id", bits=5) << 25
        return None

    def hardware_register(self, field: str) -> Node | None:
        """For `s_getreg_b32`."""
        field = field.replace(" ", "").replace("_WAVE_", "_")
        if field == "HW_REG_SH_MEM_BASES,16,16":
            return self.aperture >> 16
        if field == "HW_REG_IB_STS2,6,4" and ".cluster_dims" not in self.descriptor.metadata:
            return self.graph.number(0)  # the id of no cluster
        return None

    def is_scratch(self, third_word: Node) -> bool:
        """Whether a buffer resource is the one for private memory."""
        return third_word is self._pointers["private_segment_buffer"][2]

    def read(self, address: Node, size: int) -> Node | None:
        """Up to four bytes, given the low word of their address; None if it is in other memory."""
        base, offset = address, 0
        if address.function == "add" and address.operands[1].constant is not None:
            base, offset = address.operands[0], address.operands[1].constant
        if base is self._pointers["kernarg_segment_ptr"][0]:
            word = self._argument_word(offset & ~3)
        elif base is self._pointers["dispatch_ptr"][0]:
            word = self._packet_word(offset & ~3)
        elif base is self._pointers["queue_ptr"][0] and offset == 0x40:
            word = self.aperture
        else:
            return None
        return word >> 8 * (offset & 3) & (1 << 8 * size) - 1

    def _packet_word(self, offset: int) -> Node:
        sizes = [self.query("block_dim", axis, 11) for axis in range(3)]
        if offset in (4, 8):
            return sizes[0] | sizes[1] << 16 if offset == 4 else sizes[2]
        if offset in (12, 16, 20):
            return sizes[offset // 4 - 3] * self.query("grid_dim", offset // 4 - 3)
        return self.graph.unread("a field of the dispatch packet", uniform=True)

    def _argument_word(self, offset: int) -> Node:
        if not self.arguments:
            return self._sample(f"kernarg.{offset}", 32)
        word, is_listed = self.graph.number(0), False
        for position, argument in enumerate(self.arguments):
            start = offset - argument.offset
            if -4 < start < argument.size:
                part, is_listed = self._value(argument, position, max(0, start)), True
                word |= part << 8 * max(0, -start)
        return (
            word if is_listed else self.graph.unread("bytes that are no argument's", uniform=True)
        )

    def _value(self, argument: Argument, position: int, start: int) -> Node:
        """The word of an argument that starts so many bytes into it."""
        name, _, size, kind, is_float = argument
        if hidden := _HIDDEN.fullmatch(kind):
            what, axis = _QUERIES.get(hidden[1]), "xyz".index(hidden[2])
            # Only OpenCL has partial workgroups or a global offset, and rarely.
            return self.query(what, axis, 11 if size == 2 else 32) if what else self.graph.number(0)
        if kind == "hidden_shared_base":
            return self.aperture
        if kind == "global_buffer" and size == 8:
            return self._sample(name, 64, position + 1 << _FAR_APART).half(start // 4)
        if kind == "by_value" and is_float and size == 4:
            return self._sample(name, 32, _ONE)
        if kind == "by_value" and not is_float:
            if size in (1, 2, 4, 8):
                whole = self._sample(name, 8 * size)
                return whole.half(start // 4) if size == 8 else whole.resized(32)
            return self._sample(f"{name}.{start}", 32)
        what = kind.replace("_", " ") if kind.startswith("hidden") else f"argument %{name}"
        unknown = self.graph.node(
            "amdgcn.argument", f"the {what}", uniform=True, name=f"{name}.{start}"
        )
        return unknown & (1 << 8 * min(4, size)) - 1

    def _sample(self, name: str, bits: int, usual: int | None = None) -> Node:
        type = integer_type(bits)
        payload = Produces(type) if usual is None else Constant(type, (usual,))
        return self.graph.node("hal.interface.constant.load", payload, bits=bits, name=f"%{name}")
