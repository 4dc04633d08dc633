"""The instructions for other memory than LDS, some of which may reach LDS too."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from ldsx.ir.amdgcn.effects import (
    Effect,
    by_engine,
    effect_of,
    lds_access,
    lds_pointer,
    loaded_word,
    moved_type,
    pointer_into,
    size_of,
    stored_data,
    unfollowed,
)
from ldsx.ir.amdgcn.graph import Node
from ldsx.ir.amdgcn.launch import APERTURE
from ldsx.ir.amdgcn.lds import LdsForm
from ldsx.ir.amdgcn.masks import ALL
from ldsx.ir.amdgcn.spills import Spill
from ldsx.ir.amdgcn.steps import Step
from ldsx.ir.engines.steps import Guess, assemble
from ldsx.ir.payloads import DirectLoad, Kind, MemoryAccess
from ldsx.syntax.amdgcn.operands import M0, Operand, Register
from ldsx.syntax.types import GLOBAL, PRIVATE

_KINDS: dict[str, Kind] = {"load": "load", "store": "store", "atomic": "atomic"}
_OUTSIDE = re.compile(r"(s_buffer|s|t?buffer|global|flat|scratch|image|cluster)_([a-z0-9]+)")
_WIDE_SCOPES = ("SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS")
_WIDEST_RANGE = 0x7FFF0000
"""Kernels send a lane past this offset to turn it off."""


class Outside(NamedTuple):
    """An instruction for memory other than LDS, or a flat one."""

    family: str
    kind: Kind | None
    size: int
    signed: bool


@lru_cache(maxsize=4096)
def outside_form(name: str) -> Outside | None:
    if not (found := _OUTSIDE.match(name)):
        return None
    family, kind = found[1], _KINDS.get(found[2])
    if family in ("s", "s_buffer") and not kind:
        return None
    return Outside(family, kind or ("load" if family == "image" else None), *size_of(name))


def outside_effects(step: Step, form: Outside) -> list[Effect]:
    instruction = step.instruction
    if instruction.loads_to_lds:
        return _copy(step, form)
    if "_async_" in instruction.name:
        return by_engine(step)
    effects = _flat(step, form) if form.kind and form.family == "flat" else []
    if step.context.has_direct_loads and _takes_a_turn(step, form):
        queue = "load" if instruction.destinations else "store"
        effects.append(Effect(effect_of(step, "amdgcn.issue", queue)))
    if step.context.with_data and form.kind in ("store", "atomic"):
        spill = _spill(step, form)
        if not (spill and step.registers.blocks.slots.is_only_reloaded(spill)):
            effects.append(_leaving(step, form))
    return effects


def skipping(step: Step) -> list[Effect]:
    """`s_setvskip` drops the vector instructions up to the next. Kernels mask stores with it."""
    if step.instruction.operands[:1] == (0,):
        return []
    for op in step.block.ops[step.index + 1 :]:
        if op.instruction.name == "s_setvskip":
            guess = Guess("the stores that this may skip are taken to count for later waits")
            return [Effect(effect_of(step, "amdgcn.engine", assemble([guess]), bits=64))]
        form = outside_form(op.instruction.name)
        if not form or form.family == "flat" or form.kind == "load" or op.instruction.writes:
            break
    return unfollowed(step)


def _takes_a_turn(step: Step, form: Outside) -> bool:
    """Among direct loads, so that a wait may leave it in flight and still complete older ones."""
    if form.family == "flat":
        return step.context.launch.generation >= 10
    is_counted = form.kind or step.instruction.name.startswith(("buffer_inv", "buffer_wb"))
    return bool(is_counted) and form.family not in ("s", "s_buffer")


def _leaving(step: Step, form: Outside) -> Effect:
    """A store to global or private memory, for a run that follows where data goes."""
    (parts, data), modifiers = _addressing(step, form), step.instruction.modifiers
    lanes, masks = step.exec, step.masks
    if "buffer" in form.family and len(parts) == 3 and "idxen" not in modifiers:
        # A lane is dropped whose offset lies outside the resource. gfx1250 lays that out anew.
        offset = step.word(parts[0]) + step.word(modifiers.get("offset", 0))
        is_anew = step.context.launch.chip.startswith("gfx125")
        limit = _WIDEST_RANGE if is_anew else step.word(parts[1], 2)
        lanes = masks.both(lanes, masks.where(offset.compare("ult", limit)))
    words = sum(each.count for each in data if isinstance(each, Register))
    size = form.size if form.size < 4 else 4 * max(1, words)
    space = PRIVATE if _is_private(step, form) else GLOBAL
    pointer = pointer_into(step, space, _address(step, form, parts))
    access = MemoryAccess(moved_type(size), size, space)
    return Effect(
        effect_of(step, "llvm.store", access, stored_data(step, data, size), pointer), lanes
    )


def _flat(step: Step, form: Outside) -> list[Effect]:
    """It is an access of LDS in the lanes whose pointers lie there."""
    (parts, data), name = _addressing(step, form), step.instruction.name
    if not parts or not form.kind:
        return unfollowed(step)
    address, masks, lanes = _address(step, form, parts), step.masks, step.exec
    base = next((each for each in parts if isinstance(each, Register) and each.count == 2), None)
    high = step.word(base, 1) if base else address.half(1)
    if not step.context.may_be_in_lds(high):
        return []
    if high is not step.context.launch.aperture:
        lanes = masks.both(lanes, masks.where(high.compare("eq", APERTURE)))
    operation = name.split("_")[2].replace("swap", "xchg") if form.kind == "atomic" else None
    access = LdsForm(form.kind, form.size * (1 + name.endswith("_x2")), operation=operation)
    effects = lds_access(step, access, [address.half(0)], data, lanes)
    return [effects[0], Effect(effect_of(step, "amdgcn.issue", "flat"))]


def outside_word(step: Step, form: Outside, register: int, loads: dict[int, Node]) -> Node:
    """What it leaves in a register or a spill slot. `loads` has those so far, by position."""
    destination = step.instruction.operands[0]
    if spill := _spill(step, form):
        if register in spill.slots:
            return step.word(spill.data, spill.slots.index(register))
        if form.kind == "load":
            return step.register(spill.slots[register - spill.data.first])
    if not isinstance(destination, Register) or not destination.bits >> register & 1:
        return step.graph.unread("a value loaded from memory")
    address = _address(step, form, _addressing(step, form)[0])
    if form.kind == "load" and form.family in ("s", "global", "flat"):
        at = address.half(0) + 4 * (register - destination.first)
        if known := step.context.launch.read(at, min(4, form.size)):
            return known if form.size >= 4 else loaded_word(step, register, known)
    if step.position not in loads:
        size = form.size if form.size < 4 else 4 * destination.count
        space = PRIVATE if _is_private(step, form) else GLOBAL
        row = "llvm.load" if form.kind == "load" else "amdgcn.returned"
        access, pointer = (
            MemoryAccess(moved_type(size), size, space, volatile=_sees_other_writers(step, space)),
            pointer_into(step, space, address),
        )
        loads[step.position] = effect_of(step, row, access, pointer, bits=min(32, 8 * size))
        loads[step.position].uniform = form.family in ("s", "s_buffer")
    return loaded_word(step, register, loads[step.position])


def _sees_other_writers(step: Step, space: int) -> bool:
    """It passes the nearest cache by, as an atomic or volatile load does."""
    modifiers = step.instruction.modifiers
    is_coherent = "glc" in modifiers or "sc1" in modifiers or modifiers.get("scope") in _WIDE_SCOPES
    return space == GLOBAL and is_coherent


def _addressing(step: Step, form: Outside) -> tuple[tuple[Operand, ...], tuple[Operand, ...]]:
    """The operands that make up its address, and those with the data that it writes."""
    instruction, sources = step.instruction, step.instruction.sources
    if "_async_" in instruction.name:  # the first address is in LDS
        return sources[1:], ()
    if instruction.loads_to_lds and "buffer" in form.family:
        return sources[-3:], ()
    if form.kind == "load":
        return sources, ()
    if form.family in ("global", "flat", "scratch"):
        return sources[:1] + sources[2:], sources[1:2]
    return instruction.operands[1:], instruction.operands[:1]


def _address(step: Step, form: Outside, parts: tuple[Operand, ...]) -> Node:
    """64 bits. For a buffer, they stand for all that chooses the bytes."""
    modifiers, graph = step.instruction.modifiers, step.graph
    scale = form.size if "scale_offset" in modifiers else 1
    total = (step.masks.lane * (4 * ("addtid" in step.instruction.name))).resized(64)
    for each in (*parts, modifiers.get("offset", 0)):
        count = each.count if isinstance(each, Register) else 2
        if (isinstance(each, Register) and each.is_vector and "idxen" in modifiers) or count > 4:
            inputs = (w for part in parts for w in step.words(part) if step.context.with_data)
            return graph.unread("an address that ldsx does not follow", 64, inputs=inputs)
        if count == 4:
            total += step.word(each).below(step.word(each, 1) & 0xFFFF)
        else:
            total += step.wide(each) * (scale if count == 1 else 1)
    return total


def _spill(step: Step, form: Outside) -> Spill | None:
    spill = step.registers.blocks.slots.spills.get((step.op, step.block.frame))
    return spill if spill and _is_private(step, form) else None


def _is_private(step: Step, form: Outside) -> bool:
    if form.family != "buffer":
        return form.family == "scratch"
    resource = step.instruction.operands[-2:][0] if step.instruction.operands else "off"
    return step.context.launch.is_scratch(step.word(resource, 2))


def _copy(step: Step, form: Outside) -> list[Effect]:
    instruction, is_async = step.instruction, "_async_" in step.instruction.name
    offset = instruction.modifiers.get("offset", 0)
    if not isinstance(offset, int) or not instruction.sources or form.family == "cluster":
        return unfollowed(step)
    base = step.word(instruction.sources[0]) if is_async else step.register(M0)
    source = step.graph.unfollowed
    if step.context.with_data:
        source = pointer_into(step, GLOBAL, _address(step, form, _addressing(step, form)[0]))
    load = DirectLoad((1,), form.size, offset, True, is_async, ())
    base = lds_pointer(step, base, step.exec, offset)
    effects = [Effect(effect_of(step, "rocdl.global.load.lds", load, source, base), step.exec)]
    if step.exec != ALL and not is_async:
        effects.append(Effect(effect_of(step, "amdgcn.issue", "load", step.masks.node(step.exec))))
    return effects
