"""Words of scratch memory at fixed offsets, numbered like registers: addresses get spilled too."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from ldsx.syntax.amdgcn.instructions import Instruction
from ldsx.syntax.amdgcn.operands import REGISTERS, VCC, Operand, Register
from ldsx.syntax.amdgcn.ops import InstructionOp

_ACCESS = re.compile(r"(scratch|buffer)_(load|store|atomic)_(\w+)")
_WHOLE_WORDS = re.compile(r"dword(?:x\d)?|b(?:32|64|96|128)")
_STACK_POINTERS = (32, 33)
_SCALARS = (1 << VCC) - 1


class Spill(NamedTuple):
    data: Register
    slots: tuple[int, ...]
    resource: Register | None
    """A buffer instruction reaches scratch memory only if this turns out to describe it."""


@lru_cache(maxsize=4096)
def _kind(name: str) -> tuple[bool, bool, bool] | None:
    """Whether it has a buffer resource, whether it writes, and whether it moves whole words."""
    found = _ACCESS.fullmatch(name)
    if not found:
        return None
    is_whole = found[2] != "atomic" and bool(_WHOLE_WORDS.fullmatch(found[3]))
    return found[1] == "buffer", found[2] != "load", is_whole


class Slots:
    def __init__(self) -> None:
        self._numbers: dict[tuple[object, ...], int] = {}
        self._spaces: dict[int | None, int] = {}
        """The set of slots behind each buffer resource, by its first register."""
        self._by_base: dict[object, int] = {}
        self.spills: dict[tuple[InstructionOp, object], Spill] = {}
        """By instruction and call frame."""
        self._used_elsewhere: set[int | None] = set()
        """The resources that something reads or writes other than at a fixed offset."""

    def is_only_reloaded(self, spill: Spill) -> bool:
        """What it stores goes to its reloads, and nowhere else."""
        return (spill.resource.first if spill.resource else None) not in self._used_elsewhere

    def add_writes(self, blocks: list[tuple[list[InstructionOp], object, list[int]]]) -> None:
        """Each block has its instructions, its call frame and their sets of written registers."""
        if not any(_kind(name) for name in {op.instruction.name for b in blocks for op in b[0]}):
            return
        elsewhere: list[tuple[list[int], int, int | None]] = []
        leaked = any(
            "src_private_base" in op.instruction.operands
            for ops, _, _ in blocks
            for op in ops
            if op.instruction.is_symbolic
        )
        self._used_elsewhere.update((None, 0) if leaked else ())
        for ops, frame, writes in blocks:
            setters: dict[int, Instruction] = {}
            for index, op in enumerate(ops):
                if scalars := writes[index] & _SCALARS:
                    for register in [each for each in setters if scalars >> each & 1]:
                        del setters[register]
                    if op.instruction.name in ("s_mov_b32", "s_movk_i32"):
                        setters[scalars.bit_length() - 1] = op.instruction
                if kind := _kind(op.instruction.name):
                    spill, space = self._spill(op.instruction, setters, frame, kind)
                    if spill:
                        self.spills[op, frame] = spill
                        writes[index] |= sum(1 << slot for slot in spill.slots) * kind[1]
                    else:
                        self._used_elsewhere.add(space)
                        elsewhere += [(writes, index, space)] * kind[1]
                elif leaked and op.instruction.name.startswith(("flat_store", "flat_atomic")):
                    elsewhere += ((writes, index, space) for space in (None, 0))
        for writes, index, space in elsewhere:  # such a store may land on any of them
            writes[index] |= self._spaces.get(space, 0)
        for _, frame, writes in blocks:
            self._add_aliases(frame, writes)

    def _add_aliases(self, frame: object, writes: list[int]) -> None:
        """A slot behind a stack pointer is another once that moves, and may be a fixed one."""
        behind = {each: self._by_base.get((frame, each), 0) for each in _STACK_POINTERS}
        if not (floating := sum(behind.values())):
            return
        fixed = 0 if frame else sum(v for k, v in self._by_base.items() if isinstance(k, int))
        self._used_elsewhere.update(self._spaces if fixed else ())
        for index, written in enumerate(writes):
            moved = sum(slots for pointer, slots in behind.items() if written >> pointer & 1)
            writes[index] |= moved | fixed * bool(written & floating)
            writes[index] |= floating * bool(written & fixed)

    def _spill(
        self,
        instruction: Instruction,
        setters: dict[int, Instruction],
        frame: object,
        kind: tuple[bool, bool, bool],
    ) -> tuple[Spill | None, int | None]:
        is_buffer, stores, is_whole = kind
        operands, offset = instruction.operands, instruction.modifiers.get("offset", 0)
        if len(operands) != 3 + is_buffer:
            return None, None
        data, address = operands[1::-1] if stores and not is_buffer else operands[:2]
        resource = operands[2] if isinstance(operands[2], Register) and is_buffer else None
        space, base = resource.first if resource else None, _base(operands[-1], setters, frame)
        is_fixed = address == "off" and is_whole and base is not None
        if not (is_fixed and isinstance(offset, int) and isinstance(data, Register)):
            return None, space
        if not is_buffer and isinstance(base, int):
            base, offset = 0, offset + base
        keys = [(space, base, offset + 4 * word) for word in range(data.count)]
        slots = tuple(self._numbers.setdefault(k, REGISTERS + len(self._numbers)) for k in keys)
        self._spaces[space] = self._spaces.get(space, 0) | sum(1 << slot for slot in slots)
        self._by_base[base] = self._by_base.get(base, 0) | sum(1 << slot for slot in slots)
        return Spill(data, slots, resource), space


def _base(operand: Operand, setters: dict[int, Instruction], frame: object) -> object:
    """What tells one scalar offset from another; None if that is not plain.

    `setters` has the moves that the block's scalar registers were last written by.
    """
    if not isinstance(operand, Register):
        return operand if isinstance(operand, int) else 0 if operand in ("off", "null") else None
    if (setter := setters.get(operand.first)) and isinstance(value := setter.operands[-1], int):
        return value
    # A function reloads through the same stack or frame pointer that it spilled through.
    return (frame, operand.first) if operand.first in _STACK_POINTERS else None
