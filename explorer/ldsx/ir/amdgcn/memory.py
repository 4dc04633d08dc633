"""What instructions do to memory and to the order of waves, and what their loads give."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from ldsx.ir import payloads
from ldsx.ir.amdgcn.graph import Node, integer_type, words_type
from ldsx.ir.amdgcn.launch import APERTURE
from ldsx.ir.amdgcn.lds import LdsForm, lds_form, moves_between_lanes
from ldsx.ir.amdgcn.masks import ALL, Mask
from ldsx.ir.amdgcn.results import with_rest
from ldsx.ir.amdgcn.steps import Step
from ldsx.ir.engines.amdgcn import steps_of
from ldsx.ir.engines.steps import assemble
from ldsx.ir.payloads import Atomic, DirectLoad, Formula, Kind, MemoryAccess, OperandAt, Produces
from ldsx.syntax.amdgcn.operands import M0, Operand, Register
from ldsx.syntax.types import GLOBAL, PRIVATE, WORKGROUP, Pointer, Type, Vector

_OUTSIDE = re.compile(
    r"(s|s_buffer|t?buffer|global|flat|scratch|image|cluster)_(load|store|atomic|\w+?)(?:_|$)"
)
_SIZE = re.compile(r"_(?:([us]?)(byte|short)|dword(?:x(\d+))?|([biu])(\d+))(?:_d16(?:_hi)?)?$")
_ROWS: dict[Kind, str] = {"load": "llvm.load", "store": "llvm.store", "atomic": "llvm.atomicrmw"}
_ABOUT_LDS = re.compile("waitcnt|lgkmcnt|dscnt")
_TWO_POINTERS = Produces(Vector((2,), Pointer(WORKGROUP)))
_WIDEST_RANGE = 0x7FFF0000


class Effect(NamedTuple):
    node: Node
    lanes: Mask = ALL
    """Those that take part. With ALL, it is for the whole wave even if none does."""


class Outside(NamedTuple):
    """An instruction for memory other than LDS, or a flat one."""

    family: str
    kind: Kind | None
    size: int
    signed: bool


@lru_cache(maxsize=4096)
def outside_form(name: str) -> Outside | None:
    found = _OUTSIDE.match(name)
    if not found or (found[1] == "s" and found[2] not in _ROWS and found[2] != "buffer"):
        return None
    family, verb = (
        ("s_buffer", name.split("_")[2]) if name.startswith("s_buffer_") else found.groups()
    )
    size, signed = _size_of(name)
    kind: Kind | None = verb if verb in _ROWS else "load" if family == "image" else None
    return Outside(family, kind, size, signed)


def _size_of(name: str) -> tuple[int, bool]:
    if not (found := _SIZE.search(name.replace("_d16_hi", "").replace("_d16", ""))):
        return 4, False
    if found[2]:
        return 1 if found[2] == "byte" else 2, found[1] == "s"
    return (int(found[5]) // 8, found[4] == "i") if found[4] else (4 * int(found[3] or 1), False)


def _moved(size: int) -> Type:
    return integer_type(8 * size) if size < 4 else words_type(size // 4)


def _effect(step: Step, row: str, payload: object, *operands: Node, bits: int = 32) -> Node:
    node = Node(step.graph, row, payload, operands, bits)
    node.op, node.position, node.uniform = step.op, step.position, False
    return node


def unfollowed(step: Step, row: str = "amdgcn.unfollowed") -> list[Effect]:
    return [Effect(_effect(step, row, None))]


def lds_effects(step: Step) -> list[Effect]:
    """Of a `ds_` instruction. The access, if there is one, comes first."""
    instruction = step.instruction
    if moves_between_lanes(instruction.name) or "gds" in instruction.modifiers:
        return [Effect(_effect(step, "amdgcn.issue", "lds"))]
    form, sources = lds_form(instruction.name), instruction.sources
    if "barrier_arrive" in instruction.name:
        return by_engine(step)
    if not form or len(sources) < (not form.by_lane) + (form.kind == "store"):
        return unfollowed(step)
    if form.by_lane:
        address, data = (step.register(M0) & 0xFFFF) + step.masks.lane * 4, sources
    else:
        address, data = step.word(sources[0]), sources[1:]
    addresses = [address + step.word(each) for each in form.offsets(instruction.modifiers)]
    return _lds_access(step, form, addresses, data, step.exec)


def _lds_access(
    step: Step, form: LdsForm, addresses: list[Node], data: tuple[Operand, ...], lanes: Mask
) -> list[Effect]:
    graph, width = step.graph, form.width * len(addresses)
    pointers = [_lds_pointer(step, each, lanes) for each in addresses]
    operands = pointers
    if pointers[1:]:
        both = graph.node("vector.from_elements", _TWO_POINTERS, tuple(pointers))
        operands = [both, graph.number(1, 1)]
    if form.kind != "load":
        operands.insert(form.kind == "atomic", _stored(step, data, width))
    is_whole = width == 8 and step.context.has_lds_barriers  # a barrier's state is one number
    access = MemoryAccess(
        integer_type(64) if is_whole else _moved(width),
        width,
        WORKGROUP,
        mask=len(operands) - 1 if pointers[1:] and form.stride else None,
        atomic=Atomic(form.operation, "monotonic") if form.operation else None,
        transposing=form.transposing,
    )
    node = _effect(
        step, _ROWS[form.kind], access, *operands, bits=64 if is_whole else min(32, 8 * width)
    )
    if lanes == ALL:
        return [Effect(node)]
    return [
        Effect(node, lanes),
        Effect(_effect(step, "amdgcn.issue", "lds", step.masks.node(lanes))),
    ]


def _pointer(step: Step, space: int, address: Node) -> Node:
    return step.graph.node("amdgcn.pointer", Produces(Pointer(space)), (address,))


def _lds_pointer(step: Step, address: Node, lanes: Mask, added: int = 0) -> Node:
    """Where there is static LDS, the lanes that use a pointer tell whether it is into that."""
    graph = step.graph
    if not step.context.launch.descriptor.static_bytes:
        return _pointer(step, WORKGROUP, address)
    operands = address, step.masks.node(lanes), graph.number(added)
    return _effect(step, "amdgcn.pointer", Produces(Pointer(WORKGROUP)), *operands)


def _stored(step: Step, data: tuple[Operand, ...], width: int) -> Node:
    if width == 8 and step.context.has_lds_barriers and len(data) == 1:
        return step.wide(data[0])  # it may set one up
    words = [word for each in data for word in step.words(each)] if step.context.with_data else []
    if not words:
        return step.graph.unfollowed
    if width < 4:
        return (words[0] >> 16 * ("_hi" in step.instruction.name)).resized(8 * width)
    return step.graph.vector(words[: width // 4])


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
    total = graph.number(0, 64)
    for each in (*parts, modifiers.get("offset", 0)):
        count = each.count if isinstance(each, Register) else 2
        if (isinstance(each, Register) and each.is_vector and "idxen" in modifiers) or count > 4:
            return graph.unread("an address that ldsx does not follow", 64)
        if count == 4:
            total += step.word(each).below(step.word(each, 1) & 0xFFFF)
        else:
            total += step.wide(each) * (scale if count == 1 else 1)
    return total


def outside_effects(step: Step, form: Outside) -> list[Effect]:
    instruction, is_counted = step.instruction, step.context.has_copies
    if instruction.loads_to_lds:
        return _copy(step, form)
    if "_async_" in instruction.name:
        return by_engine(step)
    effects = []
    if form.kind and form.family == "flat":
        effects += _flat(step, form)
    is_unordered = form.family == "flat" and step.context.launch.generation < 10
    if (
        is_counted
        and not is_unordered
        and form.family not in ("s", "s_buffer")
        and "prefetch" not in instruction.name
    ):
        if form.kind or not instruction.name.startswith("buffer_gl"):
            is_load = instruction.destinations or instruction.name == "global_inv"
            effects.append(Effect(_effect(step, "amdgcn.issue", "load" if is_load else "store")))
    if step.context.with_data and form.kind in ("store", "atomic") and not _is_private(step, form):
        effects += _leaving(step, form)
    return effects


def _leaving(step: Step, form: Outside) -> list[Effect]:
    """A store to global memory, for a run that follows where data goes."""
    parts, data = _addressing(step, form)
    lanes, masks, size = step.exec, step.masks, form.size
    if "buffer" in form.family and len(parts) == 3 and "idxen" not in step.instruction.modifiers:
        offset = step.word(parts[0]) + step.word(step.instruction.modifiers.get("offset", 0))
        records = step.word(parts[1], 2)
        # A lane is dropped whose offset lies outside the resource.
        limit = (
            records
            if step.context.launch.chip[:6] != "gfx125"
            else step.graph.number(_WIDEST_RANGE)
        )
        lanes = masks.both(lanes, masks.where(offset.compare("ult", limit)))
    size = (
        size
        if size < 4
        else 4 * sum(getattr(each, "count", 1) for each in data if isinstance(each, Register))
    )
    pointer = _pointer(step, GLOBAL, _address(step, form, parts))
    access = MemoryAccess(_moved(size or 4), size, GLOBAL)
    return [Effect(_effect(step, "llvm.store", access, _stored(step, data, size), pointer), lanes)]


def _is_private(step: Step, form: Outside) -> bool:
    if form.family != "buffer":
        return form.family == "scratch"
    resource = step.instruction.operands[-2:][0] if step.instruction.operands else "off"
    return step.context.launch.is_scratch(step.word(resource, 2))


def _flat(step: Step, form: Outside) -> list[Effect]:
    """It is an access of LDS in the lanes whose pointers lie there."""
    parts, data = _addressing(step, form)
    if not parts or not form.kind:
        return unfollowed(step)
    address = _address(step, form, parts)
    base = next((each for each in parts if isinstance(each, Register) and each.count == 2), None)
    high = step.word(base, 1) if base else address.half(1)
    if not step.context.may_be_in_lds(high):
        return []
    inside = (
        ALL
        if high is step.context.launch.aperture
        else step.masks.where(high.compare("eq", APERTURE))
    )
    operation = step.instruction.name.split("_")[2] if form.kind == "atomic" else None
    size = form.size * (2 if step.instruction.name.endswith("_x2") else 1)
    access = LdsForm(form.kind, size, operation="xchg" if operation == "swap" else operation)
    lanes = step.masks.both(step.exec, inside)
    effects = _lds_access(step, access, [address.half(0)], data, lanes)
    return [effects[0], Effect(_effect(step, "amdgcn.issue", "flat"))]


def _copy(step: Step, form: Outside) -> list[Effect]:
    instruction, is_async = step.instruction, "_async_" in step.instruction.name
    offset = instruction.modifiers.get("offset", 0)
    if not isinstance(offset, int) or not instruction.sources or form.family == "cluster":
        return unfollowed(step)
    base = step.word(instruction.sources[0]) if is_async else step.register(M0)
    source = step.graph.unfollowed
    if step.context.with_data:
        source = _pointer(step, GLOBAL, _address(step, form, _addressing(step, form)[0]))
    load = DirectLoad((1,), form.size, offset, True, is_async, ())
    base = _lds_pointer(step, base, step.exec, offset)
    effects = [Effect(_effect(step, "rocdl.global.load.lds", load, source, base), step.exec)]
    if step.exec != ALL and not is_async:
        effects.append(Effect(_effect(step, "amdgcn.issue", "load", step.masks.node(step.exec))))
    return effects


def by_engine(step: Step) -> list[Effect]:
    """Of a wait, a barrier, or what only an asynchronous engine has."""
    operands: list[Node] = []

    def value_of(operand: Operand) -> Formula:
        value = step.register(M0) if operand == "m0" else step.word(operand)
        if value.constant is not None:
            return value.constant
        operands.append(value)
        return OperandAt(len(operands) - 1)

    name = step.instruction.name
    if name.startswith("s_wait") and not step.context.has_copies:
        if not _ABOUT_LDS.search(" ".join(step.instruction.waits)):
            return []
    match steps := steps_of(step.instruction, value_of):
        case None:
            return unfollowed(step, "amdgcn.unfollowed" if name[0] != "s" else "amdgcn.unread_wait")
        case []:
            return []
        case [payloads.Wait() | payloads.Barrier() as only]:
            row = "rocdl.s.waitcnt" if isinstance(only, payloads.Wait) else "rocdl.s.barrier"
            return [Effect(_effect(step, row, only, *operands))]
    lanes = ALL if name.startswith(("s_", "tensor_")) else step.exec
    return [Effect(_effect(step, "amdgcn.engine", assemble(steps), *operands, bits=64), lanes)]


def loaded_word(step: Step, register: int, whole: Node, size: int, signed: bool) -> Node:
    """What a load leaves in one of its registers, given all that it read."""
    destination, name = step.instruction.operands[0], step.instruction.name
    assert isinstance(destination, Register)
    if whole.bits == 64:
        return whole.half(register - destination.first)
    if destination.count > 1:
        return step.graph.element(whole, register - destination.first)
    word = whole.resized(32)
    word = word.signed(8 * size) if signed and size < 4 else word
    if "_d16" not in name:
        return word
    shift = 16 * ("_hi" in name)
    return with_rest(step, register, (word & 0xFFFF) << shift, 0xFFFF << shift)


def lds_word(step: Step, register: int, access: Node) -> Node:
    return loaded_word(step, register, access, *_size_of(step.instruction.name))


def outside_word(step: Step, form: Outside, register: int, loads: dict[int, Node]) -> Node:
    """`loads` has the loads that were made so far, by position."""
    instruction, registers = step.instruction, step.registers
    destination, spill = (
        instruction.operands[0],
        registers.blocks.slots.spills.get((step.op, step.block.frame)),
    )
    is_private = form.family in ("scratch", "buffer") and _is_private(step, form)
    if spill and is_private:
        if register in spill.slots:
            return step.word(spill.data, spill.slots.index(register))
        return step.register(spill.slots[register - spill.data.first])
    if not isinstance(destination, Register) or not destination.bits >> register & 1:
        return step.graph.unread("a value loaded from memory")
    address = _address(step, form, _addressing(step, form)[0])
    if form.kind == "load" and form.family in ("s", "global", "flat"):
        at = address.half(0) + 4 * (register - destination.first)
        if known := step.context.launch.read(at, min(4, form.size)):
            first = Register(register)
            return (
                loaded_word(step, register, known, form.size, form.signed)
                if destination.count == first.count
                else known
            )
    if step.position not in loads:
        size = form.size if form.size < 4 else 4 * destination.count
        space = PRIVATE if is_private else GLOBAL
        atomic = Atomic(None, "monotonic") if form.kind == "atomic" else None
        access = MemoryAccess(_moved(size), size, space, atomic=atomic)
        row = "llvm.load" if form.kind == "load" else "amdgcn.returned"
        node = _effect(step, row, access, _pointer(step, space, address), bits=min(32, 8 * size))
        node.uniform = form.family in ("s", "s_buffer")
        loads[step.position] = node
    return loaded_word(step, register, loads[step.position], form.size, form.signed)
