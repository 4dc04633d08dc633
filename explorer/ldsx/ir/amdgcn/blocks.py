"""A kernel's basic blocks, with a copy of each callee's at each call, and what each one writes."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property, lru_cache
from typing import NamedTuple

from ldsx.base.cancel import token_in_force
from ldsx.ir.amdgcn.parts import indexed_among, indexed_registers
from ldsx.ir.amdgcn.spills import Slots
from ldsx.ir.dialects import library_row
from ldsx.ir.dominators import immediate_dominators, reverse_postorder
from ldsx.syntax.amdgcn.instructions import IMPLIED_VCC, Instruction
from ldsx.syntax.amdgcn.operands import AGPR, EXEC, REGISTERS, VCC, VGPR
from ldsx.syntax.amdgcn.ops import FunctionOp, InstructionOp

EXIT = -1
EVERYTHING = -1
"""The set of all registers and spill slots."""

_DEEPEST_CALL, _MOST_INLINED = 16, 200_000
_MOST_LISTED = 64
_ALL_BUT_EXEC = EVERYTHING & ~(3 << EXEC)
_CALLERS_OWN = (
    3 << EXEC
    | (1 << 106) - (1 << 30)
    | sum(255 << VGPR + first for first in range(40, 256, 16))
    | (1 << REGISTERS) - (1 << AGPR + 32)
)
"""What the calling convention has a callee leave as it was: EXEC, s30 to s105, every other eight
vector registers from v40 on, and the accumulation registers from a32 on."""
_FOLLOWED_CALL = re.compile(r"__ocml_\w+_2?f\d+|__ockl_mul(?:24|_hi)_[iu]32")


class _Place(NamedTuple):
    function: FunctionOp
    number: int
    returns: tuple[_Place, ...] = ()
    """Where each of the calls that it is inside goes on."""


class Block:
    def __init__(self, ops: list[InstructionOp], frame: object = ()) -> None:
        self.ops, self.frame = ops, frame
        self.successors: list[Block] = []
        """A branch's target comes first."""
        self.predecessors: list[Block] = []
        self.is_lost = False
        """Its last instruction calls or jumps to code that cannot be found."""
        self.rank = self.position = 0
        """`position` is that of its start. Its instructions have those that follow."""
        self.dominator: Block | None = None
        self.dominated = range(0)
        """The numbers of itself and the blocks that it dominates, in preorder of that tree."""
        self.writes: list[int] = []
        """What each instruction writes, as a set of registers and spill slots."""
        self.unfollowed: set[int] = set()
        """The instructions whose results cannot be told from their operands."""
        self.indexed: dict[int, int] = {}
        """For those whose registers M0 picks: all that it may pick."""

    @cached_property
    def is_header(self) -> bool:
        return any(each.rank >= self.rank for each in self.predecessors)

    @cached_property
    def written(self) -> int:
        total = 0
        for each in self.writes:
            total |= each
        return total

    @cached_property
    def _writers(self) -> dict[int, list[int]]:
        """By register. Under EVERYTHING are the instructions that write too many to list."""
        found: dict[int, list[int]] = {EVERYTHING: []}
        for index, bits in enumerate(self.writes):
            for register in _members(bits):
                found.setdefault(register, []).append(index)
        return found

    def last_writer(self, register: int, before: int) -> int:
        """The index of the last instruction before an index that writes it; -1 if none does."""
        own = self._writers.get(register, ())
        count = bisect_right(own, before - 1)
        last = own[count - 1] if count else -1
        if sweeping := self._writers[EVERYTHING]:
            for index in reversed(sweeping[: bisect_right(sweeping, before - 1)]):
                if index < last or self.writes[index] >> register & 1:
                    return max(index, last)
        return last

    @cached_property
    def since_dominator(self) -> set[Block]:
        """The blocks that may run between its dominator's end and its own start."""
        found, todo = set[Block](), list(self.predecessors)
        while todo:
            if (block := todo.pop()) is not self.dominator and block not in found:
                found.add(block)
                todo += block.predecessors
        return found

    @cached_property
    def written_since_dominator(self) -> int:
        total = 0
        for block in self.since_dominator:
            total |= block.written
        return total

    def is_dominated_by(self, other: Block) -> bool:
        """Strictly."""
        return other.dominated.start < self.dominated.start < other.dominated.stop


@lru_cache(maxsize=1 << 12)
def _members(bits: int) -> tuple[int, ...]:
    if bits < 0 or bits.bit_count() > _MOST_LISTED:
        return (EVERYTHING,)
    found = []
    while bits:
        found.append(bits.bit_length() - 1)
        bits ^= 1 << found[-1]
    return tuple(found)


class Blocks:
    """In reverse postorder. The first is empty, so that no branch leads to it."""

    def __init__(self, kernel: FunctionOp, wave: int, generation: int) -> None:
        self.slots = Slots()
        found = _reachable(kernel)
        self.order = _in_order(found)
        if preheaders := _preheaders(self.order):
            self.order = _in_order(found + preheaders)
        position = 0
        for rank, block in enumerate(self.order):
            block.rank, block.position = rank, position
            position += len(block.ops) + 1
            for successor in dict.fromkeys(block.successors):
                successor.predecessors.append(block)
        self._positions = [block.position for block in self.order]
        forward = {b.rank: [each.rank for each in b.successors] or [EXIT] for b in self.order}
        backward = {b.rank: [each.rank for each in b.predecessors] for b in self.order}
        backward[EXIT] = [block.rank for block in self.order if not block.successors]
        forward[EXIT] = []
        for rank, dominator in immediate_dominators(0, forward, backward).items():
            if rank > 0:
                self.order[rank].dominator = self.order[dominator]
        _number_dominator_tree(self.order)
        self.post_dominators = immediate_dominators(EXIT, backward, forward)
        """By rank. A block from which no path ends is missing."""
        for block in self.order:
            token_in_force().check()
            _note_writes(block, wave, generation)
        _note_indexing(self.order)
        self.slots.add_writes([(b.ops, b.frame, b.writes) for b in self.order])

    def at(self, position: int) -> Block:
        return self.order[bisect_right(self._positions, position) - 1]


def _number_dominator_tree(order: list[Block]) -> None:
    sizes = dict.fromkeys(order, 1)
    for block in reversed(order):
        if block.dominator:
            sizes[block.dominator] += sizes[block]
    free: dict[Block | None, int] = {None: 0}
    for block in order:
        start = free[block.dominator]
        block.dominated = range(start, start + sizes[block])
        free[block.dominator], free[block] = block.dominated.stop, start + 1


def _in_order(blocks: list[Block]) -> list[Block]:
    numbers = {block: number for number, block in enumerate(blocks)}
    edges = {numbers[block]: [numbers[each] for each in block.successors] for block in blocks}
    return [blocks[number] for number in reverse_postorder(0, edges)]


def _preheaders(order: list[Block]) -> list[Block]:
    """Give each loop one way in, so that paths have joined before its first trip."""
    ranks = {block: rank for rank, block in enumerate(order)}
    entries: dict[Block, list[Block]] = {
        target: []
        for block in order
        for target in block.successors
        if ranks[target] <= ranks[block]
    }
    for block in order:
        for target in block.successors:
            if target in entries and ranks[target] > ranks[block]:
                entries[target].append(block)
    added = []
    for header, sources in entries.items():
        if len(sources) > 1:
            added.append(Block([]))
            added[-1].successors = [header]
            for source in sources:
                source.successors = [added[-1] if b is header else b for b in source.successors]
    return added


def _reachable(kernel: FunctionOp) -> list[Block]:
    entry, inlined = Block([]), 0
    blocks: dict[_Place, Block] = {}
    todo: list[_Place] = []

    def block_at(place: _Place) -> Block:
        if place not in blocks:
            blocks[place] = Block(place.function.blocks[place.number], place.returns)
            todo.append(place)
        return blocks[place]

    entry.successors = [block_at(_Place(kernel, 0))]
    while todo:
        function, number, returns = place = todo.pop()
        block, edges = blocks[place], function.edges[number]
        last, flow = block.ops[-1], block.ops[-1].instruction.flow
        following = [_Place(function, each, returns) for each in edges if each is not None]
        inlined += len(block.ops) * bool(returns)
        if flow == "call":
            if last.landing and len(returns) < _DEEPEST_CALL and inlined < _MOST_INLINED:
                # A call at a function's very end never returns.
                following = [_Place(*last.landing, (*returns, *following))]
            else:
                block.is_lost = not calls_library(last)
        elif None in edges and last.landing:
            following.insert(0, _Place(*last.landing, returns))
        elif None in edges and flow == "indirect" and returns and not last.target:
            following = [returns[-1]]
        else:
            block.is_lost = None in edges
        block.successors = list(map(block_at, following))
    return [entry, *blocks.values()]


def _note_writes(block: Block, wave: int, generation: int) -> None:
    block.writes = writes = [op.instruction.writes for op in block.ops]
    for index, op in enumerate(block.ops):
        instruction = op.instruction
        if not instruction.form.is_known:
            writes[index] = _ALL_BUT_EXEC
            block.unfollowed.add(index)
        elif generation < 10 and not instruction.destinations and instruction.name[:6] == "v_cmpx":
            writes[index] |= 3 << VCC
        elif wave == 64 and IMPLIED_VCC in instruction.operands[: instruction.destinations]:
            writes[index] |= 2 << VCC
        elif instruction.is_symbolic and _has_unread_destination(instruction):
            writes[index] = _ALL_BUT_EXEC
            block.unfollowed.add(index)
    if block.is_lost and block.ops[-1].instruction.flow == "call":
        writes[-1] = EVERYTHING & ~_CALLERS_OWN
        block.unfollowed.add(len(writes) - 1)
    elif writes and calls_library(block.ops[-1]):
        writes[-1] = (1 << REGISTERS) - 1 & ~_CALLERS_OWN


def calls_library(op: InstructionOp) -> bool:
    """It calls a function of the device libraries that reaches no memory, and the text lacks."""
    if op.landing or not op.target or op.instruction.flow != "call":
        return False
    _, row = library_row(op.target) or (None, None)
    if row and row.opcode in ("query", "fence"):
        return True
    return bool(row and row.taint == "elementwise" and _FOLLOWED_CALL.fullmatch(op.target))


def _has_unread_destination(instruction: Instruction) -> bool:
    written = instruction.operands[: instruction.destinations]
    return any(isinstance(each, str) and each not in ("null", "off") for each in written)


def _note_indexing(order: list[Block]) -> None:
    """M0 picks some instructions' registers, which ldsx does not follow."""
    todo = [(b, False) for b in order if any(op.instruction.form.is_indexed for op in b.ops)]
    seen = set(todo)
    for block, is_on in todo:
        indices, stays_on = indexed_among(block.ops, is_on)
        for index in indices:
            read, written = indexed_registers(block.ops[index].instruction)
            block.unfollowed.add(index)
            block.indexed[index] = read | written
            block.writes[index] |= written
        todo += (onward := {(each, True) for each in block.successors if stays_on} - seen)
        seen |= onward
