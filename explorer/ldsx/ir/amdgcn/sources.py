"""The sources of an ALU instruction, as its modifiers make them."""

from __future__ import annotations

from ldsx.ir.amdgcn import alu, crossing
from ldsx.ir.amdgcn.graph import Node
from ldsx.ir.amdgcn.steps import Step
from ldsx.syntax.amdgcn.operands import SCC, Operand, Register

PLAIN_MODIFIERS = (
    frozenset("dst_sel dst_unused src0_sel src1_sel op_sel bitop3".split()) | crossing.DPP_MODIFIERS
)
"""Those that only pick and place parts of operands."""
_CARRY_IN = ("addc_", "subb_", "subbrev_")


def source_word(step: Step, number: int, operand: Operand, offset: int = 0) -> Node:
    """A source's word, after DPP, SDWA and `op_sel` have had their say."""
    modifiers = step.instruction.modifiers
    if not modifiers:
        return step.word(operand, offset)
    value = step.word(operand, offset)
    value = crossing.through_dpp(step, value) if number == 0 else value
    if part := step.part(f"src{number}_sel"):
        is_signed = isinstance(operand, Register) and "sext" in operand.modifier
        value >>= part[0]
        return value.signed(part[1]) if is_signed else value & (1 << part[1]) - 1
    is_high = step.listed("op_sel")[number : number + 1] == [1]
    has_half = isinstance(operand, Register) and operand.half
    return (
        value >> 16 if is_high and not has_half and "_pk_" not in step.instruction.name else value
    )


def source_words(step: Step) -> list[Node]:
    instruction, masks = step.instruction, step.masks
    name, operands = instruction.name, instruction.sources
    has_carry = name[2:].startswith(_CARRY_IN)
    values = [
        source_word(step, n, each) for n, each in enumerate(operands[: 2 if has_carry else 3])
    ]
    if has_carry:
        lanes = step.lanes(operands[-1]) if name[0] == "v" else masks.where(step.register(SCC))
        values.append(masks.node(lanes).resized(32))
    if name in ("s_movk_i32", "s_addk_i32", "s_mulk_i32"):
        values = [each.signed(16) for each in values]
    if instruction.form.keeps_destination and name[2:] in alu.WORD:
        kept = step.word(instruction.operands[0])
        values = [*values, kept] if "mac" in name else [kept, *values]
    return values


def extended(value: Node, key: str) -> Node:
    return value.signed(16) if key.endswith("i16") else value & 0xFFFF


def with_rest(step: Step, register: int, value: Node, field: int) -> Node:
    """The bits of a field, and the register's old ones around them."""
    old = step.register(register)
    return value if old is step.graph.undefined else step.graph.as_bits(old) & ~field | value
