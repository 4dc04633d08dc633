"""What an ALU instruction leaves in each register that it writes."""

from __future__ import annotations

import re
from functools import lru_cache
from inspect import signature

from ldsx.ir.amdgcn import alu, crossing
from ldsx.ir.amdgcn.graph import Node, words_type
from ldsx.ir.amdgcn.masks import ALL, NONE, Mask
from ldsx.ir.amdgcn.steps import Step
from ldsx.ir.payloads import Arithmetic, MatrixProduct, Query
from ldsx.syntax.amdgcn.operands import EXEC, SCC, VCC, Operand, Register
from ldsx.syntax.types import Scalar, Vector

_COMPARISON = re.compile(r"[sv]_cmp[xk]?_(\w+)_([iuf])(16|32|64)")
_SAVES_EXEC = re.compile(r"s_(\w+)_(save|wr)exec_(b\d+)")
_MATRIX = re.compile(r"v_(mfma|wmma)_(?:scale\d*_)?([a-z]+)(\d+)_(\d+)x(\d+)x")
_FLOAT_PREDICATES = {"o": "ord", "u": "uno", "neq": "une", "nlg": "ueq", "lg": "one"}
_FLOAT_PREDICATES |= {"nlt": "uge", "nle": "ugt", "ngt": "ule", "nge": "ult"}
_SETS_SCC_IF_NOT_ZERO = re.compile(r"s_(?:and|or|x|n|lshl_|lshr|ashr|bfe|abs|bcnt|wqm|quadmask)")
_CARRY_IN = ("addc_", "subb_", "subbrev_")
_PLAIN_MODIFIERS = (
    frozenset("dst_sel dst_unused src0_sel src1_sel op_sel bitop3".split()) | crossing.DPP_MODIFIERS
)
_NOT_A_FUNCTION = re.compile(r"s_(?:get|mem|sendmsg|barrier|alloc|swappc|call)|v_(?:prng|interp)")


def result_of(step: Step, register: int) -> Node:
    """SCC is an `i1`. A vector register's result is right only in the lanes that run."""
    instruction = step.instruction
    if instruction.dual and instruction.dual.writes >> register & 1:
        return result_of(Step(step.context, step.block, step.index, instruction.dual), register)
    name = instruction.name
    if name.startswith(("v_cmp", "s_cmp", "s_bitcmp")):
        return _compared(step, register)
    if saving := _SAVES_EXEC.fullmatch(name):
        return _saved_exec(step, register, saving)
    if register == SCC:
        return _condition_code(step)
    for position, operand in enumerate(instruction.operands[: instruction.destinations]):
        if isinstance(operand, Register) and operand.bits >> register & 1:
            offset = register - operand.first
            if moved := crossing.result_of(step, position, offset):
                return moved
            if position:
                return _carry_out(step, offset)
            return crossing.under_dpp(step, _computed(step, operand, offset), register)
    return step.unknown()


@lru_cache(maxsize=512)
def _arity(function: alu.Function) -> int:
    return len(signature(function).parameters)


def _source(step: Step, number: int, operand: Operand, offset: int = 0) -> Node:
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


def _sources(step: Step) -> list[Node]:
    instruction, masks = step.instruction, step.masks
    name, operands = instruction.name, instruction.sources
    has_carry = name[2:].startswith(_CARRY_IN)
    values = [_source(step, n, each) for n, each in enumerate(operands[: 2 if has_carry else 3])]
    if has_carry:
        lanes = step.lanes(operands[-1]) if name[0] == "v" else masks.where(step.register(SCC))
        values.append(masks.node(lanes).resized(32))
    if name in ("s_movk_i32", "s_addk_i32", "s_mulk_i32"):
        values = [each.signed(16) for each in values]
    if instruction.form.keeps_destination and name[2:] in alu.WORD:
        kept = step.word(instruction.operands[0])
        values = [*values, kept] if "mac" in name else [kept, *values]
    return values


def _computed(step: Step, destination: Register, offset: int) -> Node:
    instruction = step.instruction
    name, key, sources = instruction.name, instruction.name[2:], instruction.sources
    value: Node | None = None
    is_half = key in alu.HALF or (key.endswith("_b16") and not key.startswith("pack"))
    if key.startswith("pk_") and "clamp" not in instruction.modifiers:
        value = _packed(step, offset)
    elif not _PLAIN_MODIFIERS.issuperset(instruction.modifiers):
        value = _saturated(step)
    elif (function := alu.BITWISE.get(key)) and _arity(function) == len(sources):
        value = function(*(_source(step, n, each, offset) for n, each in enumerate(sources)))
    elif key.startswith(("cndmask", "cselect", "cmov")):
        value = _chosen(step, destination, offset)
    elif isinstance(table := instruction.modifiers.get("bitop3", 0), int) and "bitop" in key:
        value = alu.by_truth_table(table & 255, [*_sources(step), *[step.graph.number(0)] * 3][:3])
    elif wide := (name[0] == "s" and alu.SCALAR_ONLY.get(key)) or alu.WIDE.get(key):
        value = _wide(step, *wide)
        value = value.half(offset) if value and value.bits == 64 else value
    elif function := alu.WORD.get(key) or alu.HALF.get(key):
        values = [_extended(each, key) if is_half else each for each in _sources(step)]
        value = function(*values) if _arity(function) == len(values) else None
    elif key in ("bitset0_b32", "bitset1_b32") and sources:
        bit, old = step.graph.number(1) << step.word(sources[0]), step.word(destination)
        value = old | bit if key[6] == "1" else old & ~bit
    elif name == "s_getreg_b32":
        value = step.context.launch.hardware_register(str(instruction.modifiers.get("hwreg")))
    if value is None:
        value, is_half = _opaque(step, destination, offset), _has_half_result(name)
    return _placed(step, destination, value, is_half)


def _extended(value: Node, key: str) -> Node:
    return value.signed(16) if key.endswith("i16") else value & 0xFFFF


def _wide(step: Step, widths: str, function: alu.Function) -> Node | None:
    sources = step.instruction.sources
    if len(sources) != len(widths):
        return None
    pairs = zip(sources, widths, strict=True)
    return function(*(step.wide(each) if n == "2" else step.word(each) for each, n in pairs))


def _saturated(step: Step) -> Node | None:
    instruction = step.instruction
    found = re.fullmatch(r"v_(add|sub)(?:_co)?_([ui])32", instruction.name)
    if not found or [*instruction.modifiers] != ["clamp"] or len(values := _sources(step)) != 2:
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
            *(_extended(step.word(s) >> 16 * p, key) for s, p in zip(sources, each, strict=False))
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
    return masks.select(lanes, _source(step, 1, sources[1]), _source(step, 0, sources[0]))


def _has_half_result(name: str) -> bool:
    types = re.findall(r"_b?[fiub](\d+)", name)
    return types[:1] == ["16"] and not re.search("pk|pack|mfma|wmma|dot|mix", name)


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


def with_rest(step: Step, register: int, value: Node, field: int) -> Node:
    """The bits of a field, and the register's old ones around them."""
    old = step.register(register)
    return value if old is step.graph.undefined else old & ~field | value


def _opaque(step: Step, destination: Register | None, offset: int = 0) -> Node:
    """Some function of the instruction's sources. Only a run that follows data needs those."""
    instruction, graph = step.instruction, step.graph
    name, count = instruction.name, destination.count if destination else 1
    if not step.context.with_data or _NOT_A_FUNCTION.match(name):
        return step.unknown(32 if destination else 1)
    operands = [*instruction.sources]
    if destination and instruction.form.keeps_destination:
        operands.append(destination)
    sources = [
        graph.vector([_source(step, n, each, word) for word in range(getattr(each, "count", 1))])
        if isinstance(each, Register)
        else step.word(each)
        for n, each in enumerate(operands)
    ]
    if re.search(r"_b?f16$", name) and not re.search("pk|mfma|wmma|dot|mix", name):
        sources = [each & 0xFFFF for each in sources]
    if name.startswith("v_div_fmas"):
        sources.append(step.masks.node(step.lanes(Register(VCC))))
    if matrix := _MATRIX.match(name):
        element = Scalar(matrix[2] + matrix[3], int(matrix[3]))
        moves = [int(key in instruction.modifiers) for key in ("cbsz", "abid", "blgp")]
        moves = [int(element.bits != 32)] if "f8f6f4" in name else [*moves, int(element.bits != 32)]
        result = Vector((count,), element)
        payload: object = MatrixProduct(
            "mfma" if matrix[1] == "mfma" else "wmma",
            int(matrix[4]),
            int(matrix[5]),
            (0, 1, 2),
            result,
            (*moves,),
        )
        whole = graph.node("amdgcn.matrix", (name, payload), tuple(sources), uniform=False)
    else:
        modifiers = " ".join(
            f"{k}:{v}"
            for k, v in instruction.modifiers.items()
            if k not in _PLAIN_MODIFIERS - {"op_sel"}
        )
        payload = Arithmetic(f"{name} {modifiers}".strip(), words_type(count))
        crosses = re.search("mma|mfma|permlane|lane", name)
        row = "amdgcn.across_lanes" if crosses else "amdgcn.opaque"
        whole = graph.node(
            row, payload, tuple(sources), 32 if destination else 1, False if crosses else None
        )
    return graph.element(whole, offset) if count > 1 else whole


def _carry_out(step: Step, half: int) -> Node:
    name = step.instruction.name
    function = alu.CARRIES.get(name) or alu.CARRIES.get(name[2:])
    if not function or len(values := _sources(step)) not in (2, 3):
        return step.masks.word(step.masks.where(_opaque(step, None)), half)
    return step.masks.word(step.masks.both(step.masks.where(function(*values)), step.exec), half)


def _condition_code(step: Step) -> Node:
    instruction = step.instruction
    destination = instruction.operands[0] if instruction.operands else None
    if (function := alu.CARRIES.get(instruction.name[2:])) and len(_sources(step)) in (2, 3):
        return function(*_sources(step))
    if not (_SETS_SCC_IF_NOT_ZERO.match(instruction.name) and isinstance(destination, Register)):
        return step.unknown(1)
    words = [_computed(step, destination, offset) for offset in range(destination.count)]
    named = (each.first for each in instruction.operands if isinstance(each, Register))
    is_mask = EXEC in named or any(o.lanes for each in words for o in (each, *each.operands))
    if is_mask and instruction.name[2:] in alu.BITWISE and 32 * len(words) == step.masks.wave:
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


def _compared(step: Step, register: int) -> Node:
    instruction, masks = step.instruction, step.masks
    holds = masks.where(_condition(step))
    if register == SCC:
        return masks.node(holds)
    first = instruction.operands[0] if instruction.destinations else None
    is_named = isinstance(first, Register) and first.first <= register < first.first + 2
    half = register - (first.first if isinstance(first, Register) and is_named else EXEC)
    lanes: Mask = masks.both(holds, step.exec)
    return masks.word(lanes, half) if 32 * half < masks.wave else step.graph.number(0)


def _condition(step: Step) -> Node:
    name, sources = step.instruction.name, step.instruction.operands[-2:]
    if len(sources) < 2:
        return step.unknown(1)
    if name.startswith("s_bitcmp"):
        value = step.wide(sources[0]) if name.endswith("64") else step.word(sources[0])
        return (value >> step.word(sources[1]) & 1).compare("ne" if name[8] == "1" else "eq", 0)
    found = _COMPARISON.fullmatch(name)
    if not found or found[1] == "class" or (found[2] == "f" and found[3] != "32"):
        return _opaque(step, None)
    predicate, kind, bits = found.groups()
    if predicate in ("t", "tru", "f"):
        return step.graph.number(predicate != "f", 1)
    a, b = (step.wide(s) if bits == "64" else _source(step, n, s) for n, s in enumerate(sources))
    if kind == "f":
        return alu.compare_floats(_FLOAT_PREDICATES.get(predicate, f"o{predicate}"), a, b)
    if bits == "16" or name.startswith("s_cmpk"):
        b = _extended(b, f"{kind}16")
        a = _extended(a, f"{kind}16") if bits == "16" else a
    if predicate in ("eq", "ne", "lg"):
        return _equal(step, a, b) if predicate == "eq" else ~_equal(step, a, b)
    if predicate not in ("lt", "le", "gt", "ge"):
        return step.unknown(1)
    ids = [each.payload for each in (a, b) if isinstance(each.payload, Query)]
    if (
        predicate == "lt"
        and ids[1:]
        and ids == [Query("block_id", ids[0].axis), Query("grid_dim", ids[0].axis)]
    ):
        return step.graph.number(1, 1)  # HIP asks this to tell whether a workgroup is a partial one
    return a.compare(f"{'s' if kind == 'i' else 'u'}{predicate}", b)


def _equal(step: Step, a: Node, b: Node) -> Node:
    """The compiler passes a condition through a register as 0 or 1, and then tests that."""
    a, b = (b, a) if a.constant is not None else (a, b)
    if b.constant is not None and a.row == "llvm.select":
        condition, *sides = a.operands
        if all(each.constant is not None for each in sides):
            yes, no = (ALL if each is b else NONE for each in sides)
            return step.masks.node(step.masks.choose(step.masks.where(condition), yes, no))
    return a.compare("eq", b)
