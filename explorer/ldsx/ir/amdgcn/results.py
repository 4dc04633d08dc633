"""What an ALU instruction leaves in each register that it writes."""

from __future__ import annotations

import re
from functools import lru_cache
from inspect import signature

from ldsx.ir.amdgcn import alu, crossing
from ldsx.ir.amdgcn.comparisons import compared
from ldsx.ir.amdgcn.graph import Node
from ldsx.ir.amdgcn.masks import ALL, NONE, Mask
from ldsx.ir.amdgcn.opaque import has_half_result, opaque_result
from ldsx.ir.amdgcn.sources import PLAIN_MODIFIERS, extended, source_word, source_words, with_rest
from ldsx.ir.amdgcn.steps import Step
from ldsx.syntax.amdgcn.instructions import IMPLIED_VCC
from ldsx.syntax.amdgcn.operands import EXEC, SCC, VCC, Register

_SAVES_EXEC = re.compile(r"s_(\w+)_(save|wr)exec_(b\d+)")
_SETS_SCC_IF_NOT_ZERO = re.compile(r"s_(?:and|or|x|n|lshl_|lshr|ashr|bfe|abs|bcnt|wqm|quadmask)")


def result_of(step: Step, register: int) -> Node:
    """SCC is an `i1`. A vector register's result is right only in the lanes that run."""
    instruction = step.instruction
    if instruction.dual and instruction.dual.writes >> register & 1:
        return result_of(Step(step.context, step.block, step.index, instruction.dual), register)
    name = instruction.name
    if not (instruction.sources or "swap" in name or name == "s_getreg_b32"):
        return step.unknown(1 if register == SCC else 32)
    if name.startswith(("v_cmp", "s_cmp", "s_bitcmp")):
        return compared(step, register)
    if saving := _SAVES_EXEC.fullmatch(name):
        return _saved_exec(step, register, saving)
    if register == SCC:
        return _condition_code(step)
    for position, operand in enumerate(instruction.operands[: instruction.destinations]):
        is_implied = operand is IMPLIED_VCC and register == VCC + 1
        if isinstance(operand, Register) and (operand.bits >> register & 1 or is_implied):
            offset = register - operand.first
            if moved := crossing.result_of(step, position, offset):
                return moved
            if position:
                return _carry_out(step, offset)
            if _is_mask_logic(step, operand):
                return step.masks.word(_as_mask(step, operand), offset)
            result = _computed(step, operand, offset)
            return crossing.under_dpp(step, result, lambda: step.register(register))
    return step.unknown()


@lru_cache(maxsize=512)
def _arity(function: alu.Function) -> int:
    return len(signature(function).parameters)


def _is_mask_logic(step: Step, destination: Register) -> bool:
    """As a mask, its result is known even where the lanes that it drops hold leftovers."""
    instruction = step.instruction
    is_logic = instruction.name[0] == "s" and instruction.name[2:] in alu.BITWISE
    has_exec = instruction.reads >> EXEC & 1 and 32 * destination.count == step.masks.wave
    return is_logic and bool(has_exec)


def _as_mask(step: Step, destination: Register) -> Mask:
    words = [_computed(step, destination, offset) for offset in range(destination.count)]
    return step.registers.mask_of(words)


def _computed(step: Step, destination: Register, offset: int) -> Node:
    instruction = step.instruction
    name, key, sources = instruction.name, instruction.name[2:], instruction.sources
    value: Node | None = None
    is_half = key in alu.HALF or (key.endswith("_b16") and not key.startswith("pack"))
    if key.startswith("pk_") and "clamp" not in instruction.modifiers:
        value = _packed(step, offset)
    elif name == "s_getreg_b32":
        value = step.context.launch.hardware_register(str(instruction.modifiers.get("hwreg")))
    elif not PLAIN_MODIFIERS.issuperset(instruction.modifiers):
        value = _saturated(step)
    elif (function := alu.BITWISE.get(key)) and _arity(function) == len(sources):
        value = function(*(source_word(step, n, each, offset) for n, each in enumerate(sources)))
    elif key.startswith(("cndmask", "cselect", "cmov")):
        value = _chosen(step, destination, offset)
    elif isinstance(table := instruction.modifiers.get("bitop3", 0), int) and "bitop" in key:
        value = alu.by_truth_table(
            table & 255, [*source_words(step), *[step.graph.number(0)] * 3][:3]
        )
    elif wide := (name[0] == "s" and alu.SCALAR_ONLY.get(key)) or alu.WIDE.get(key):
        value = _wide(step, *wide)
        value = value.half(offset) if value and value.bits == 64 else value
    elif function := alu.WORD.get(key) or alu.HALF.get(key):
        values = [extended(each, key) if is_half else each for each in source_words(step)]
        value = function(*values) if _arity(function) == len(values) else None
    elif key in ("bitset0_b32", "bitset1_b32") and sources:
        bit, old = step.graph.number(1) << step.word(sources[0]), step.word(destination)
        value = old | bit if key[6] == "1" else old & ~bit
    if value is None:
        value, is_half = opaque_result(step, destination, offset), has_half_result(name)
    return _placed(step, destination, value, is_half)


def _wide(step: Step, widths: str, function: alu.Function) -> Node | None:
    sources = step.instruction.sources
    if len(sources) != len(widths):
        return None
    pairs = zip(sources, widths, strict=True)
    return function(*(step.wide(each) if n == "2" else step.word(each) for each, n in pairs))


def _saturated(step: Step) -> Node | None:
    instruction = step.instruction
    found = re.fullmatch(r"v_(add|sub)(?:_co)?_([ui])32", instruction.name)
    if not found or [*instruction.modifiers] != ["clamp"] or len(values := source_words(step)) != 2:
        return None
    return values[0].apply(f"{'u' if found[2] == 'u' else 's'}{found[1]}.sat", values[1])


def _packed(step: Step, offset: int) -> Node | None:
    """Two results side by side. `op_sel` picks the first one's sources, `op_sel_hi` the other's."""
    instruction = step.instruction
    key, sources = instruction.name[5:], instruction.sources
    picks = [[*step.listed("op_sel"), 0, 0, 0], [*step.listed("op_sel_hi"), 1, 1, 1]]
    if key == "mov_b32" and len(sources) == 2:
        return step.word(sources[offset], picks[0][offset])
    function = alu.WORD.get(key) if key.endswith("f32") else alu.HALF.get(key)
    if not function or _arity(function) != len(sources):
        return None
    if key.endswith("f32"):
        signs = [*step.listed(("neg_lo", "neg_hi")[offset & 1]), 0, 0, 0]
        chosen = zip(sources, picks[offset & 1], signs, strict=False)
        return function(*(step.word(each, pick) ^ sign << 31 for each, pick, sign in chosen))
    low, high = (
        function(
            *(extended(step.word(s) >> 16 * p, key) for s, p in zip(sources, each, strict=False))
        )
        for each in picks
    )
    return low & 0xFFFF | high << 16


def _chosen(step: Step, destination: Register, offset: int) -> Node | None:
    name, sources, masks = step.instruction.name, step.instruction.sources, step.masks
    if name[0] == "s":
        a, b = (step.word(each, offset) for each in (*sources, destination, destination)[:2])
        return masks.select(
            masks.where(step.register(SCC)), a.signed(16) if "movk" in name else a, b
        )
    if len(sources) != 3:
        return None
    lanes, active = step.lanes(sources[2]), step.exec
    if masks.within(active, lanes) or masks.apart(active, lanes):
        lanes = ALL if masks.within(active, lanes) else NONE
    else:  # EXEC is part of every comparison's result, and may be unknown
        own = (each for each in masks.factors(lanes) if not masks.within(active, each))
        lanes = ALL
        for each in own:
            lanes = masks.both(lanes, each)
    return masks.select(lanes, source_word(step, 1, sources[1]), source_word(step, 0, sources[0]))


def _placed(step: Step, destination: Register, value: Node, is_half: bool) -> Node:
    """A result of under 32 bits, with what the rest of its register then holds."""
    instruction = step.instruction
    if "dst_sel" in instruction.modifiers or "src0_sel" in instruction.modifiers:
        start, width = step.part("dst_sel") or (0, 16 if is_half else 32)
        unused = str(instruction.modifiers.get("dst_unused", "PRESERVE"))
        if "SEXT" in unused and step.part("dst_sel"):
            return value.signed(width) << start
        keeps = "PRESERVE" in unused and bool(step.part("dst_sel"))
    elif is_half:
        is_high = destination.half == "h" or step.listed("op_sel")[len(instruction.sources) :] == [
            1
        ]
        start, width = 16 * is_high, 16
        is_newer = re.match(r"v_(?:mad|fma|m\w+3|add_i|sub_i|bitop)", instruction.name)
        keeps = step.context.launch.generation >= 10 or bool(
            is_newer and "legacy" not in instruction.name
        )
    else:
        return value
    field = (1 << width) - 1
    value = (value & field) << start
    return with_rest(step, destination.first, value, field << start) if keeps else value


def _carry_out(step: Step, half: int) -> Node:
    name = step.instruction.name
    function = alu.CARRIES.get(name) or alu.CARRIES.get(name[2:])
    if not function or len(values := source_words(step)) not in (2, 3):
        return step.masks.word(step.masks.where(opaque_result(step, None)), half)
    return step.masks.word(step.masks.both(step.masks.where(function(*values)), step.exec), half)


def _condition_code(step: Step) -> Node:
    instruction = step.instruction
    destination = instruction.operands[0] if instruction.operands else None
    if (function := alu.CARRIES.get(instruction.name[2:])) and len(source_words(step)) in (2, 3):
        return function(*source_words(step))
    if not (_SETS_SCC_IF_NOT_ZERO.match(instruction.name) and isinstance(destination, Register)):
        return step.unknown(1)
    words = [_computed(step, destination, offset) for offset in range(destination.count)]
    has_mask = any(operand.lanes for each in words for operand in (each, *each.operands))
    is_logic = instruction.name[2:] in alu.BITWISE and 32 * len(words) == step.masks.wave
    if _is_mask_logic(step, destination) or (is_logic and has_mask):
        return step.masks.node(step.any_lane(step.registers.mask_of(words)))
    return (words[0] | words[-1]).compare("ne", 0)


def _saved_exec(step: Step, register: int, saving: re.Match[str]) -> Node:
    operands, count = step.instruction.operands, int(saving[3][1:]) // 32
    function = alu.BITWISE.get(f"{saving[1]}_b32")
    if not function or len(operands) != 2:
        return step.unknown(1 if register == SCC else 32)
    old = [step.register(EXEC + n) for n in range(count)]
    new = [function(step.word(operands[1], n), old[n]) for n in range(count)]
    if register == SCC:
        return step.masks.node(step.any_lane(step.registers.mask_of(new)))
    if register & ~1 == EXEC:
        return new[register - EXEC]
    assert isinstance(operands[0], Register)
    return (old if saving[2] == "save" else new)[(register - operands[0].first) % count]
