"""What instructions do to LDS and to the order of waves, and what their loads give."""

from __future__ import annotations

import re
from typing import NamedTuple

from ldsx.ir import payloads
from ldsx.ir.amdgcn.graph import Node, integer_type, words_type
from ldsx.ir.amdgcn.lds import LdsForm, lds_form, moves_between_lanes
from ldsx.ir.amdgcn.masks import ALL, NONE, Mask
from ldsx.ir.amdgcn.rows import Pointing
from ldsx.ir.amdgcn.sources import with_rest
from ldsx.ir.amdgcn.steps import Step
from ldsx.ir.engines.amdgcn import steps_of
from ldsx.ir.engines.steps import assemble
from ldsx.ir.payloads import Arithmetic, Atomic, Formula, Kind, MemoryAccess, OperandAt, Produces
from ldsx.syntax.amdgcn.operands import M0, Operand, Register
from ldsx.syntax.types import WORKGROUP, Pointer, Type, Vector

_SIZE = re.compile(
    r"_(?:([us]?)(byte|short)|dword(?:x(\d+))?|([biu]|f(?=64))(\d+))(?:_d16(?:_hi)?)?$"
)
_ROWS: dict[Kind, str] = {"load": "llvm.load", "store": "llvm.store", "atomic": "llvm.atomicrmw"}
_ABOUT_LDS = re.compile("waitcnt|lgkmcnt|dscnt")
_OUTSIDE_ANY_LDS, _OFF = 1 << 20, 1 << 30
_DEEPEST_SELECT = 5
_TWO_POINTERS = Produces(Vector((2,), Pointer(WORKGROUP)))


class Effect(NamedTuple):
    node: Node
    lanes: Mask = ALL
    """Those that take part. With ALL, it is for the whole wave even if none does."""


def size_of(name: str) -> tuple[int, bool]:
    if not (found := _SIZE.search(name.replace("_d16_hi", "").replace("_d16", ""))):
        return 4, False
    if found[2]:
        return 1 if found[2] == "byte" else 2, found[1] == "s"
    return (int(found[5]) // 8, found[4] == "i") if found[4] else (4 * int(found[3] or 1), False)


def moved_type(size: int) -> Type:
    return integer_type(8 * size) if size < 4 else words_type(size // 4)


def effect_of(step: Step, row: str, payload: object, *operands: Node, bits: int = 32) -> Node:
    node = Node(step.graph, row, payload, operands, bits)
    node.op, node.position, node.uniform = step.op, step.position, False
    return node


def unfollowed(step: Step, row: str = "amdgcn.unfollowed") -> list[Effect]:
    return [Effect(effect_of(step, row, None))]


def lds_effects(step: Step) -> list[Effect]:
    """Of a `ds_` instruction. The access, if there is one, comes first."""
    instruction = step.instruction
    if "gds" in instruction.modifiers:  # it may overtake an access of LDS, so it takes no turn
        return []
    if moves_between_lanes(instruction.name):
        return [Effect(effect_of(step, "amdgcn.issue", "lds"))]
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
    access, *others = lds_access(step, form, addresses, data, step.exec)
    return [access, *_limit_by_m0(step), *others]


def _limit_by_m0(step: Step) -> list[Effect]:
    """Before gfx9, the hardware drops what lies past the byte count in M0."""
    if step.context.launch.generation >= 9 or (limit := step.register(M0)).constant == -1:
        return []
    return [Effect(effect_of(step, "amdgcn.lds_limit", None, limit), step.exec)]


def lds_access(
    step: Step, form: LdsForm, addresses: list[Node], data: tuple[Operand, ...], lanes: Mask
) -> list[Effect]:
    graph, width = step.graph, form.width * len(addresses)
    pointers = [lds_pointer(step, each, lanes) for each in addresses]
    operands = pointers
    if pointers[1:]:
        both = graph.node("vector.from_elements", _TWO_POINTERS, tuple(pointers))
        operands = [both, graph.number(1, 1)]
    if form.kind != "load":
        operands.insert(form.kind == "atomic", stored_data(step, data, width))
    is_whole = width == 8 and step.context.has_lds_barriers  # a barrier's state is one number
    access = MemoryAccess(
        integer_type(64) if is_whole else moved_type(width),
        width,
        WORKGROUP,
        mask=len(operands) - 1 if pointers[1:] and form.stride else None,
        atomic=Atomic(form.operation, "monotonic") if form.operation else None,
        transposing=form.transposing,
    )
    node = effect_of(
        step, _ROWS[form.kind], access, *operands, bits=64 if is_whole else min(32, 8 * width)
    )
    if lanes == ALL:
        return [Effect(node)]
    return [
        Effect(node, lanes),
        Effect(effect_of(step, "amdgcn.issue", "lds", step.masks.node(lanes))),
    ]


def pointer_into(step: Step, space: int, address: Node, masks: bool = False) -> Node:
    return step.graph.node("amdgcn.pointer", Pointing(space, masks), (address,))


def lds_pointer(step: Step, address: Node, lanes: Mask, added: int = 0) -> Node:
    """Where there is static LDS, the lanes that use a pointer tell whether it is into that."""
    graph, (off, address) = step.graph, _turned_off(step, address)
    if off != NONE:
        address = step.masks.select(off, graph.number(_OFF), address)
    if not step.context.launch.descriptor.static_bytes:
        return pointer_into(step, WORKGROUP, address, off != NONE)
    operands = address, step.masks.node(lanes), graph.number(added)
    return effect_of(step, "amdgcn.pointer", Pointing(WORKGROUP, off != NONE), *operands)


def _turned_off(step: Step, address: Node, depth: int = 0) -> tuple[Mask, Node]:
    """The lanes that get a fixed address far outside LDS, and the others' address.

    The hardware drops such accesses, and Triton and Tensile mask lanes that way.
    """
    masks = step.masks
    if address.constant is not None and abs(address.constant) >= _OUTSIDE_ANY_LDS:
        return ALL, step.graph.undefined
    if depth < _DEEPEST_SELECT and address.function == "add":
        (off, a), (more, b) = (
            (NONE, each) if each.constant is not None else _turned_off(step, each, depth + 1)
            for each in address.operands
        )
        return masks.either(off, more), a + b
    if depth < _DEEPEST_SELECT and address.row == "llvm.select":
        condition, *sides = address.operands
        (off, a), (more, b) = (_turned_off(step, each, depth + 1) for each in sides)
        if off != NONE or more != NONE:
            return masks.choose(masks.where(condition), off, more), condition.choose(a, b)
    return NONE, address


def stored_data(step: Step, data: tuple[Operand, ...], width: int) -> Node:
    if width == 8 and step.context.has_lds_barriers and len(data) == 1:
        return step.wide(data[0])  # it may set one up
    words = [word for each in data for word in step.words(each)] if step.context.with_data else []
    if not words:
        return step.graph.unfollowed
    if width < 4:
        return (words[0] >> 16 * ("_hi" in step.instruction.name)).resized(8 * width)
    if len(words) > width // 4:  # an atomic with two operands
        both = Arithmetic(step.instruction.name, words_type(width // 4))
        return step.graph.node("amdgcn.opaque", both, tuple(words))
    if words[0].row == "vector.extract":
        whole = words[0].operands[0]
        is_as_wide = isinstance(whole.payload, MemoryAccess) and whole.payload.width == width
        if is_as_wide and all(w is step.graph.element(whole, n) for n, w in enumerate(words)):
            return whole
    return step.graph.vector(words)


def by_engine(step: Step) -> list[Effect]:
    """Of a wait, a barrier, or what only an asynchronous engine has."""
    operands: list[Node] = []

    def value_of(operand: Operand) -> Formula | None:
        if operand == "":  # one that the instruction lacks
            return None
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
            return [Effect(effect_of(step, row, only, *operands))]
    lanes = ALL if name.startswith(("s_", "tensor_")) else step.exec
    return [Effect(effect_of(step, "amdgcn.engine", assemble(steps), *operands, bits=64), lanes)]


def loaded_word(step: Step, register: int, whole: Node) -> Node:
    """What a load leaves in one of its registers, given all that it read."""
    destination, name = step.instruction.operands[0], step.instruction.name
    if not isinstance(destination, Register):
        return step.unknown()
    if whole.bits == 64:
        return whole.half(register - destination.first)
    if destination.count > 1:
        return step.graph.element(whole, register - destination.first)
    word, (size, signed) = whole.resized(32), size_of(name)
    word = word.signed(8 * size) if signed and size < 4 else word
    if "_d16" not in name:
        return word
    shift = 16 * ("_hi" in name)
    return with_rest(step, register, (word & 0xFFFF) << shift, 0xFFFF << shift)
