"""The instructions that move values between the lanes of a wave."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from ldsx.ir.amdgcn.graph import Node
from ldsx.ir.amdgcn.masks import ALL
from ldsx.ir.amdgcn.steps import Step
from ldsx.ir.payloads import OperandAt, Shuffle
from ldsx.syntax.amdgcn.operands import Register

_ROW_CONTROLS = {"row_shl": 0x100, "row_shr": 0x110, "row_ror": 0x120, "row_xmask": 0x160}
_ROW_CONTROLS |= {"row_share": 0x150, "row_newbcast": 0x150}
_FIXED_CONTROLS = {"wave_shl": 0x130, "wave_rol": 0x134, "wave_shr": 0x138, "wave_ror": 0x13C}
_FIXED_CONTROLS |= {"row_mirror": 0x140, "row_half_mirror": 0x141}
_ROUTES = frozenset((*_ROW_CONTROLS, *_FIXED_CONTROLS, "quad_perm", "row_bcast", "dpp8"))
DPP_MODIFIERS = _ROUTES | {"row_mask", "bank_mask", "bound_ctrl", "fi"}
_OWN_LANE = 0xE4
_FIRST, _SECOND = OperandAt(0), OperandAt(1)
_FIRST_OF = Shuffle("first_of", 0, (_FIRST, _SECOND))


def result_of(step: Step, position: int, offset: int) -> Node | None:
    """For one of its destinations. None if it is no such instruction."""
    name, operands = step.instruction.name, step.instruction.operands
    if "lane" not in name and "swap" not in name and not name.startswith("ds_"):
        return None
    registers, graph, lane = step.registers, step.graph, step.masks.lane
    match name, operands:
        case "v_readfirstlane_b32", (_, source):
            first = _from_first(step, step.word(source))
            if (is_busy := step.any_lane(step.exec)) == ALL:
                return first
            idle = registers.from_lane(step.word(source, care=ALL), graph.number(0))
            return step.masks.select(is_busy, first, idle)
        case "v_readlane_b32", (_, Register() as source, int() as number):
            return registers.lane(source.first, number % step.masks.wave, step.block, step.index)
        case "v_readlane_b32", (_, source, number):
            return registers.from_lane(step.word(source, care=ALL), step.word(number))
        case "v_writelane_b32", (old, value, number):
            is_own = lane.compare("eq", step.word(number) & step.masks.wave - 1)
            return is_own.choose(step.word(value), step.word(old, care=ALL))
        case "v_swap_b32", (_, _):
            return step.word(operands[1 - position])
        case "v_permlane16_swap_b32" | "v_permlane32_swap_b32", (first, second):
            # The odd rows of the first change places with the even rows of the second.
            size, words = int(name[10:12]), [step.word(each, care=ALL) for each in (first, second)]
            moves = (lane & size).compare("eq" if position else "ne", 0)
            return moves.choose(
                registers.from_lane(words[1 - position], lane ^ size), words[position]
            )
        case "v_permlane64_b32", (old, source):
            if step.masks.wave == 32:
                return step.word(old)
            return registers.from_lane(step.word(source, care=ALL), lane ^ 32)
        case "v_permlane16_b32" | "v_permlanex16_b32", (_, source, low, high):
            selectors = (lane & 8).compare("eq", 0).choose(step.word(low), step.word(high))
            row = (lane ^ 16 if "x" in name else lane) & ~15
            if step.exec == ALL or step.listed("op_sel")[:1] == [1]:
                return registers.from_lane(
                    step.word(source, care=ALL), row | selectors >> (lane & 7) * 4 & 15
                )
            return _from_running(
                step,
                step.word(source),
                row | selectors >> (lane & 7) * 4 & 15,
                step.listed("op_sel")[1:] != [1],
            )
        case "ds_bpermute_b32", (_, address, source):
            offset_bytes = step.word(step.instruction.modifiers.get("offset", 0))
            wanted = (step.word(address) + offset_bytes) >> 2
            # From gfx10 on, a wave of 64 lanes does this within each half.
            if step.context.launch.generation in (10, 11):
                wanted = wanted & 31 | lane & 32
            return _from_running(step, step.word(source), wanted)
        case "ds_swizzle_b32", (_, source):
            if (wanted_lane := _swizzled(step)) is not None:
                return _from_running(step, step.word(source), wanted_lane)
        case _ if "swap" in name:
            return step.unknown()
    return None


def _from_first(step: Step, value: Node) -> Node:
    graph = step.graph
    if value.uniform:
        return value
    if step.exec == ALL:
        return graph.node("rocdl.readlane", Shuffle("first", 0), (value,), uniform=True)
    lanes = step.masks.node(step.exec)
    return graph.node("rocdl.readlane", _FIRST_OF, (value, lanes), uniform=True)


def _from_running(step: Step, value: Node, lane: Node, keeps_old: bool = False) -> Node:
    """A lane that does not run gives 0, or else leaves the destination as it was."""
    registers, graph = step.registers, step.graph
    moved = registers.from_lane(value, lane)
    if step.exec == ALL:
        return moved
    runs = registers.from_lane(step.masks.node(step.exec).resized(32), lane).compare("ne", 0)
    return runs.choose(
        moved, step.word(step.instruction.operands[0]) if keeps_old else graph.number(0)
    )


def _swizzled(step: Step) -> Node | None:
    pattern, lane = step.instruction.modifiers.get("offset", 0), step.masks.lane
    if isinstance(pattern, str):
        pattern = _swizzle_pattern(pattern)
    if pattern >= 0xC000:
        return None
    if pattern & 0x8000:
        return lane & ~3 | step.graph.number(pattern) >> (lane & 3) * 2 & 3
    return (lane & (pattern & 31 | 32) | pattern >> 5 & 31) ^ pattern >> 10


@lru_cache(maxsize=256)
def _swizzle_pattern(macro: str) -> int:
    """The offset that the assembler makes of `swizzle(...)`; 0xFFFF for one that is not known."""
    mode, *words = (each.strip(' "') for each in macro.partition("(")[2][:-1].split(","))
    numbers = [int(each) for each in words if each.isdecimal() and len(each) < 3]
    match mode, numbers:
        case "BITMASK_PERM", _ if len(words) == 1 and len(words[0]) == 5:
            kept, raised, flipped = (
                sum(16 >> n for n, letter in enumerate(words[0]) if letter in letters)
                for letters in ("pi", "1", "i")
            )
            return kept | raised << 5 | flipped << 10
        case "QUAD_PERM", [_, _, _, _]:
            return 0x8000 | sum(each << 2 * n for n, each in enumerate(numbers))
        case "BROADCAST", [size, source]:
            return 32 - size | source << 5
        case "SWAP", [size]:
            return 31 | size << 10
        case "REVERSE", [size]:
            return 31 | size - 1 << 10
    return 0xFFFF


def _dpp(step: Step, value: Node, control: int | None = None, masked: bool = False) -> Node:
    """A lane with no source, or whose row or bank is masked, gets 0."""
    modifiers, graph = step.instruction.modifiers, step.graph
    if control is None and "dpp8" in modifiers:
        selectors = graph.number(sum(n << 3 * at for at, n in enumerate(step.listed("dpp8"))))
        lane = step.masks.lane
        return step.registers.from_lane(value, lane & ~7 | selectors >> (lane & 7) * 3 & 7)
    control = _control(step) if control is None else control
    masks = [modifiers.get(key, 15) if masked else 15 for key in ("row_mask", "bank_mask")]
    if control is None or not (isinstance(masks[0], int) and isinstance(masks[1], int)):
        return step.unknown()
    shuffle = Shuffle("dpp", 1, (_FIRST, _SECOND, control, masks[0], masks[1], 0))
    return graph.node("rocdl.update.dpp", shuffle, (graph.number(0), value), uniform=False)


def _control(step: Step) -> int | None:
    for key, value in step.instruction.modifiers.items():
        if key == "quad_perm":
            return sum(each << 2 * n for n, each in enumerate(step.listed(key)))
        if key in _ROUTES and isinstance(value, int):
            if key == "row_bcast":
                return 0x142 + (value == 31)
            return _FIXED_CONTROLS.get(key) or _ROW_CONTROLS[key] + (value & 15)
    return None


def _has_source(step: Step) -> Node:
    fetches_idle = step.instruction.modifiers.get("fi") == 1
    return _dpp(step, step.masks.node(ALL if fetches_idle else step.exec).resized(32))


def through_dpp(step: Step, value: Node) -> Node:
    """The first source, as DPP routes it."""
    if _ROUTES.isdisjoint(step.instruction.modifiers):
        return value
    moved = _dpp(step, value)
    if step.exec == ALL:
        return moved
    if step.instruction.modifiers.get("fi") == 1:
        return _dpp(step, step.word(step.instruction.sources[0], care=ALL))
    return _has_source(step).compare("ne", 0).choose(moved, step.graph.number(0))


def under_dpp(step: Step, result: Node, otherwise: Callable[[], Node]) -> Node:
    """A masked lane gets no result. Nor does one with no source, but for `bound_ctrl`."""
    modifiers = step.instruction.modifiers
    if _ROUTES.isdisjoint(modifiers) or "dpp8" in modifiers:
        return result
    writes = step.graph.number(1) if "bound_ctrl" in modifiers else _has_source(step)
    if modifiers.get("row_mask", 15) != 15 or modifiers.get("bank_mask", 15) != 15:
        writes = _dpp(step, writes, _OWN_LANE, masked=True)
    if writes.constant:
        return result
    return writes.compare("ne", 0).choose(result, otherwise())
