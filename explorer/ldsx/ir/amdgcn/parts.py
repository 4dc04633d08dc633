"""Instructions that use other than just what they name: half a register, or one that M0 picks."""

from __future__ import annotations

import re

from ldsx.syntax.amdgcn.instructions import Instruction
from ldsx.syntax.amdgcn.operands import AGPR, VCC, Register
from ldsx.syntax.amdgcn.ops import InstructionOp

_SELECTORS = {
    "WORD_0": "l",
    "BYTE_0": "l",
    "BYTE_1": "l",
    "WORD_1": "h",
    "BYTE_2": "h",
    "BYTE_3": "h",
}
_WIDEST_INDEXED = 32
"""The most registers that the compiler indexes through M0."""
_NARROW_STORE = re.compile(r"(?:write|store)_(?:b8|b16|byte|short)")
_NARROW_SOURCES = re.compile(
    r"v_(?!pk_|sa[dt]_|dot|s?mfma|s?wmma|\w+_mix|cvt_\w*pk)\w+_b?[fuib]16$"
)


def indexed_among(ops: list[InstructionOp], is_on: bool = False) -> tuple[list[int], bool]:
    """Those whose registers M0 picks, and whether gfx9's mode for that is on after them."""
    found = []
    for index, op in enumerate(ops):
        name = op.instruction.name
        if op.instruction.form.is_indexed and name.startswith("s_set_gpr_idx"):
            is_on = name != "s_set_gpr_idx_off"
        elif op.instruction.form.is_indexed or (is_on and name[0] == "v"):
            found.append(index)
    return found, is_on


def indexed_registers(instruction: Instruction) -> tuple[int, int]:
    """Those that it may read, and write, where M0 is added to their numbers."""
    name, read, written = instruction.name, 0, 0
    for position, operand in enumerate(instruction.operands):
        if isinstance(operand, Register) and operand.is_vector == (name[0] == "v"):
            end = min(operand.first + _WIDEST_INDEXED, AGPR if operand.is_vector else VCC)
            window = (1 << max(0, end - operand.first)) - 1 << operand.first
            if position < instruction.destinations:
                written |= window * ("movrels_" not in name)
            else:
                read |= window * ("movreld_" not in name)
    return read, written


def overlap(load: Instruction, user: Instruction) -> tuple[int, int]:
    """Of the registers that a load fills, those that another instruction reads, and writes."""
    read, written = load.writes & user.reads & ~_unselected(user), load.writes & user.writes
    if load.destinations and (half := _half(load, 0)):
        halves = [
            (position < user.destinations, _half(each, position))
            for each in filter(None, (user, user.dual))
            for position, operand in enumerate(each.operands)
            if isinstance(operand, Register) and operand.bits & load.writes
        ]
        clashing = {is_written for is_written, used in halves if used in ("", half)}
        return read * bool(clashing), written * (True in clashing)
    return read, written


def _half(instruction: Instruction, position: int) -> str:
    """`l` or `h` where only that half of an operand is used."""
    name, operand = instruction.name, instruction.operands[position]
    if isinstance(operand, Register) and operand.half:
        return operand.half
    if position < instruction.destinations:
        is_half = "_d16" in name and not re.search("format_x[yz]|d16_xy", name)
        return ("h" if "_hi" in name else "l") if is_half else ""
    source = position - instruction.destinations
    if selector := instruction.modifiers.get(f"src{source}_sel"):
        return _SELECTORS.get(str(selector), "")
    if _NARROW_STORE.search(name):
        is_data = source == (0 if name.startswith("buffer") else 1)
        return ("h" if "_hi" in name else "l") * is_data
    if _NARROW_SOURCES.match(name) and not (source == 2 and "32_" in name):
        return "lh"[_flag(instruction, "op_sel", source, 0)]
    return ""


def _unselected(user: Instruction) -> int:
    """A packed f32 instruction may take both its inputs from one register of a pair."""
    if not (user.name.startswith("v_pk_") and user.name.endswith("f32")):
        return 0
    used = 0
    for source, operand in enumerate(user.sources):
        if isinstance(operand, Register):
            for modifier, default in (("op_sel", 0), ("op_sel_hi", 1)):
                used |= 1 << operand.first + _flag(user, modifier, source, default) % operand.count
    return user.reads & ~used


def _flag(instruction: Instruction, modifier: str, source: int, default: int) -> int:
    flags = re.findall("[01]", str(instruction.modifiers.get(modifier, "")))
    return int(flags[source]) if source < len(flags) else default
