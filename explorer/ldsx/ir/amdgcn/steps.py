"""One instruction of a kernel that is being lifted, with the values of its operands."""

from __future__ import annotations

import re
import struct
from contextlib import suppress
from typing import Protocol

from ldsx.ir.amdgcn.blocks import Block
from ldsx.ir.amdgcn.graph import WORD_ONES, Node
from ldsx.ir.amdgcn.launch import Launch
from ldsx.ir.amdgcn.masks import ALL, Mask
from ldsx.ir.amdgcn.registers import Registers
from ldsx.ir.integers import wrap
from ldsx.syntax.amdgcn.instructions import Instruction
from ldsx.syntax.amdgcn.operands import EXEC, SCC, VCC, Operand, Register

IN_PROGRAM = "where the program is loaded"
"""What the program counter and the distances to symbols depend on."""

_RELATIVE = re.compile("@(?:gotpc)?rel")
_OF_64_BITS = re.compile(r"[sv]_(?!\w*(?:load|store|atomic))\w*_([biu])64\w*")
_SIGN = 1 << 31
_PARTS = {f"BYTE_{n}": (8 * n, 8) for n in range(4)} | {"WORD_0": (0, 16), "WORD_1": (16, 16)}


class Context(Protocol):
    registers: Registers
    launch: Launch
    with_data: bool
    has_direct_loads: bool
    """They share their counter with other accesses of global memory."""
    has_copies: bool
    """Those, or the copies of any other engine."""
    has_lds_barriers: bool

    def may_be_in_lds(self, high: Node) -> bool: ...


class Step:
    __slots__ = ("block", "context", "graph", "index", "instruction", "masks", "op", "registers")

    def __init__(
        self, context: Context, block: Block, index: int, instruction: Instruction | None = None
    ) -> None:
        """`instruction` picks one half of a `v_dual_` pair."""
        self.context, self.block, self.index, self.op = context, block, index, block.ops[index]
        self.instruction = instruction or self.op.instruction
        self.registers = registers = context.registers
        self.graph, self.masks = registers.graph, registers.masks

    @property
    def position(self) -> int:
        return self.block.position + 1 + self.index

    @property
    def exec(self) -> Mask:
        return self.registers.exec(self.block, self.index)

    def register(self, number: int, care: Mask | None = None) -> Node:
        """Of a vector register, by default only the lanes that run this instruction are right."""
        if care is None:
            care = self.exec if number > SCC else ALL
        return self.registers.word(number, self.block, self.index, care)

    def word(self, operand: Operand, offset: int = 0, care: Mask | None = None) -> Node:
        """One of an operand's words."""
        graph = self.graph
        if isinstance(operand, Register):
            if offset >= operand.count:
                return graph.number(0)
            value = self.register(operand.first + offset, care)
            if operand.first == SCC:
                return value.resized(32)
            value = value >> 16 if operand.half == "h" else value
            if operand.modifier and offset == operand.count - 1:
                sign = _SIGN >> 16 if self.instruction.name.endswith("16") else _SIGN
                value = value & ~sign if "abs" in operand.modifier else value
                value = value ^ sign if "neg" in operand.modifier else value
            return value
        if isinstance(operand, int):
            return graph.number(self._literal(operand) >> 32 * offset)
        if isinstance(operand, float):
            with suppress(OverflowError):
                return graph.number(_float_bits(operand, self.instruction.name) >> 32 * offset)
        return self._named(str(operand), offset)

    def _literal(self, number: int) -> int:
        """Before gfx1250 one has 32 bits, and the instruction's type says how they are extended."""
        found = _OF_64_BITS.fullmatch(self.instruction.name) if not -16 <= number <= 64 else None
        if not found or self.context.launch.chip.startswith("gfx125"):
            return number
        if -16 <= wrap(number, 64) <= 64:
            return number
        return int(wrap(number, 32)) if found[1] == "i" else number & WORD_ONES

    def _named(self, name: str, offset: int) -> Node:
        if name in ("null", "off"):
            return self.graph.number(0)
        if name == "src_shared_base":
            is_pair = any(
                isinstance(o, Register) and o.count == 2 for o in self.instruction.operands
            )
            return self.context.launch.aperture if offset or not is_pair else self.graph.number(0)
        if flag := re.fullmatch("(?:src_)?(vcc|exec)z", name):
            lanes = self.registers.mask(VCC if flag[1] == "vcc" else EXEC, self.block, self.index)
            return self.masks.node(self.masks.invert(self.masks.any_lane(lanes))).resized(32)
        reason = IN_PROGRAM if _RELATIVE.search(name) else f"the symbol '{name}'"
        return self.graph.unread(reason, uniform=True)

    def wide(self, operand: Operand) -> Node:
        return self.word(operand).below(self.word(operand, 1))

    def words(self, operand: Operand, care: Mask | None = None) -> list[Node]:
        count = operand.count if isinstance(operand, Register) else 1
        return [self.word(operand, offset, care) for offset in range(count)]

    def lanes(self, operand: Operand) -> Mask:
        """An operand that is a lane mask."""
        if isinstance(operand, Register) and operand.first == VCC:  # `vcc` may be only implied
            return self.registers.mask(VCC, self.block, self.index)
        return self.registers.mask_of([self.word(operand, n) for n in range(self.masks.wave // 32)])

    def any_lane(self, lanes: Mask) -> Mask:
        return self.masks.any_lane(lanes, self.registers.occupied(self.block))

    def part(self, key: str) -> tuple[int, int] | None:
        """The first bit and the width that an SDWA modifier selects, unless it is the whole."""
        return _PARTS.get(str(self.instruction.modifiers.get(key)))

    def listed(self, key: str) -> list[int]:
        """The numbers of a modifier such as `op_sel:[0,1]`."""
        return [
            int(n) for n in re.findall(r"\d{1,9}", str(self.instruction.modifiers.get(key, "")))
        ]

    def unknown(self, bits: int = 32, register: int | None = None) -> Node:
        """`register` gets it, and may instead stay as it was if M0 picks another."""
        is_counter = self.op.name in ("s_getpc_b64", "s_get_pc_i64")
        reason = IN_PROGRAM if is_counter else f"the result of '{self.op.name}'"
        node = self.graph.unread(reason, bits, inputs=self._inputs(register))
        node.position = self.position
        return self.graph.flags.setdefault(self.position, node) if bits == 1 else node

    def _inputs(self, register: int | None) -> list[Node]:
        """All that a result may come from, for a run that follows where data goes."""
        if not self.context.with_data:
            return []
        read = self.instruction.reads
        if indexed := self.block.indexed.get(self.index):
            read |= indexed | (0 if register is None else 1 << register)
        return [self.register(n) for n in range(read.bit_length()) if read >> n & 1]


def _float_bits(number: float, name: str) -> int:
    letter = "d" if name.endswith("64") else "e" if name.endswith("16") else "f"
    return int.from_bytes(struct.pack(f"<{letter}", number), "little")
