"""What a register holds at a point of a kernel. Asking is what lifts an instruction.

So only the instructions that LDS depends on are ever looked at, and phis are made on the way.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from ldsx.base.cancel import token_in_force
from ldsx.ir.amdgcn.blocks import Block, Blocks
from ldsx.ir.amdgcn.graph import PHI, Graph, Node
from ldsx.ir.amdgcn.masks import ALL, NONE, Mask, Masks
from ldsx.ir.payloads import OperandAt, Shuffle
from ldsx.syntax.amdgcn.operands import EXEC, SCC, VGPR, Register

T = TypeVar("T")

_DEEPEST = 40
_MOST_PHIS = 8
"""For one register at one block, each right in other lanes. A loop can ask for ever new lanes."""
_FROM_LANE = Shuffle("lane", 0, (OperandAt(0), OperandAt(1)))


class _TooDeepError(Exception):
    """Its argument computes what was being asked for. That is done first, on an empty stack."""


class Registers:
    def __init__(
        self,
        blocks: Blocks,
        masks: Masks,
        at_start: Callable[[int], Node],
        written: Callable[[Block, int, int], Node],
        unsteady: set[Block],
    ) -> None:
        """`written` gives what an instruction puts in a register, in the lanes that it runs.

        EXEC is taken to be steady around each loop whose header is not `unsteady`.
        """
        self.blocks, self.masks = blocks, masks
        self.graph: Graph = masks.graph
        self._at_start, self._written, self._unsteady = at_start, written, unsteady
        self._halves = masks.wave // 32
        self._known: dict[object, Any] = {}
        self._depth, self._token = 0, token_in_force()
        self._open: list[Callable[[], None]] = []
        """What fills in the operands of loops' phis."""
        self._sources: dict[tuple[int, Block], tuple[Block, int]] = {}
        """What `_source` gives at the start of a block."""
        self._last_tests = _last_tests_of_exec(blocks)
        self._guessed: dict[Block, Mask] = {}
        self._phi_places: dict[Node, tuple[Block, int]] = {}
        self._cares: dict[tuple[int, Block], set[Mask]] = defaultdict(set)

    def settled(self, compute: Callable[[], T]) -> T:
        """Ask from outside, so that no chain of instructions is too long for the stack."""
        waiting: list[Callable[[], Any]] = [compute]
        while True:
            self._token.check()
            self._depth = 0
            try:
                result: T = waiting[-1]()
            except _TooDeepError as error:
                waiting.append(error.args[0])
                continue
            waiting.pop()
            if not waiting:
                return result

    def _once(self, compute: Callable[..., T], *key: object) -> T:
        result: T | None = self._known.get((compute, key))
        if result is None:
            if self._depth > _DEEPEST:
                raise _TooDeepError(partial(self._once, compute, *key))
            self._depth += 1
            result = self._known[compute, key] = compute(*key)
            self._depth -= 1
        return result

    def close_loops(self) -> None:
        while self._open:
            self.settled(self._open.pop())

    def word(self, register: int, block: Block, index: int, care: Mask = ALL) -> Node:
        """Before an instruction. Of a vector register, only the lanes in `care` are right."""
        is_vector = register >= VGPR
        care = care if is_vector else ALL
        while care != NONE:
            block, index = self._source(register, block, index)
            if index < 0:
                return self._once(self._on_entry, register, block, care)
            active = self.exec(block, index) if is_vector else ALL
            if active != ALL and block.ops[index].instruction.name == "v_writelane_b32":
                active = ALL
            if active == ALL or self.masks.within(care, active):
                return self._once(self._written, block, index, register)
            if not self.masks.apart(care, active):
                return self._once(self._partly_written, register, block, index, care)
        return self.graph.undefined

    def _source(self, register: int, block: Block, index: int) -> tuple[Block, int]:
        """The last instruction that writes it; or else, with -1, the block where paths join."""
        passed = []
        while True:
            if block.written >> register & 1 and (last := block.last_writer(register, index)) >= 0:
                found = block, last
            elif not block.dominator or block.written_since_dominator >> register & 1:
                found = block, -1
            elif (key := (register, block)) in self._sources:
                found = self._sources[key]
            else:
                passed.append(key)
                block = block.dominator
                index = len(block.ops)
                continue
            self._sources.update(dict.fromkeys(passed, found))
            return found

    def _partly_written(self, register: int, block: Block, index: int, care: Mask) -> Node:
        active, masks = self.exec(block, index), self.masks
        new = self._once(self._written, block, index, register)
        rest = masks.without(care, active)
        old = self.word(register, block, index, rest if masks.is_simple(rest) else ALL)
        # Where no lane that matters keeps the old value, an unknown one then does no harm.
        return masks.select(rest, old, new)

    def lane(self, register: int, lane: int, block: Block, index: int) -> Node:
        """One lane of a vector register, where the compiler spills scalar ones."""
        while True:
            found, at = self._source(register, block, index)
            if at < 0 and found.dominator:
                return self._once(self._lane_on_entry, register, lane, found)
            writer = found.ops[at].instruction if at >= 0 else None
            if not writer or writer.name != "v_writelane_b32" or len(writer.operands) != 3:
                break
            _, value, written_lane = writer.operands
            if written_lane == lane and isinstance(value, Register):
                return self.word(value.first, found, at)
            if written_lane == lane or not isinstance(written_lane, int):
                break
            block, index = found, at
        return self.from_lane(self.word(register, block, index), self.graph.number(lane))

    def from_lane(self, value: Node, lane: Node) -> Node:
        if value.uniform:
            return value
        return self.graph.node("rocdl.readlane", _FROM_LANE, (value, lane), uniform=lane.uniform)

    def _lane_on_entry(self, register: int, lane: int, block: Block) -> Node:
        return self._phi(block, lambda b: self.lane(register, lane, b, len(b.ops)), 32, True)

    def _on_entry(self, register: int, block: Block, care: Mask) -> Node:
        if not block.dominator:
            return self._at_start(register)
        if register >= VGPR:
            return self._vector_on_entry(register, block, care)
        if block.is_header and register & ~1 == EXEC and block not in self._unsteady:
            return self.masks.word(self._once(self._steady_exec, block), register - EXEC)
        bits = 1 if register == SCC else 32
        phi = self._phi(block, lambda b: self.word(register, b, len(b.ops)), bits, True)
        if phi.row == PHI and phi.position == block.position and register != SCC:
            self._phi_places[phi] = block, register
        return phi

    def _vector_on_entry(self, register: int, block: Block, care: Mask) -> Node:
        masks = self.masks
        outer = masks.widened(care, partial(self._is_settled_before, block))
        is_running = masks.within(care, self.exec(block, 0))
        if len(cares := self._cares[register, block]) < _MOST_PHIS:
            cares.add(outer)
        outer = outer if outer in cares else ALL
        return self._once(self._vector_phi, register, block, outer, is_running)

    def _vector_phi(self, register: int, block: Block, care: Mask, is_running: bool) -> Node:
        """`is_running` says that only the lanes in EXEC at the block's start matter."""

        def incoming(before: Block) -> Node:
            masks, end = self.masks, len(before.ops)
            own = masks.both(care, self.exec(before, end)) if is_running else care
            if is_idle(before, block):
                own = masks.without(own, self.exec(before, end))
            return self.word(register, before, end, own)

        return self._phi(block, incoming, 32, False)

    def _is_settled_before(self, block: Block, node: Node) -> bool:
        return node.position < block.position and block.is_dominated_by(
            self.blocks.at(node.position)
        )

    def _phi(
        self, block: Block, incoming: Callable[[Block], Node], bits: int, uniform: bool
    ) -> Node:
        phi = Node(self.graph, PHI, None, (), bits)
        phi.position, phi.uniform = block.position, uniform

        def fill() -> None:
            phi.operands = tuple([incoming(each) for each in block.predecessors])

        if block.is_header:
            self._open.append(fill)
            return phi
        fill()
        first, *others = {*phi.operands} - {self.graph.undefined} or {self.graph.undefined}
        if not others and self._is_settled_before(block, first):
            return first
        phi.ones = 0
        for each in phi.operands:
            phi.ones |= each.ones
        return phi

    def exec(self, block: Block, index: int) -> Mask:
        """The lanes that run an instruction."""
        if index and block.written >> EXEC & 3:
            index = max(block.last_writer(EXEC, index), block.last_writer(EXEC + 1, index)) + 1
        else:
            index = 0
        return self._once(self.mask, EXEC, block, index)

    def mask(self, first: int, block: Block, index: int) -> Mask:
        """The lanes whose bits are set in a scalar register, or in a pair for 64 lanes."""
        return self.mask_of([self.word(first + n, block, index) for n in range(self._halves)])

    def mask_of(self, words: list[Node]) -> Mask:
        low, high = self._lanes_of(words[0], 0), self._lanes_of(words[-1], len(words) - 1)
        if low == high:
            return low
        return self.masks.choose(self.masks.where(self.masks.lane.compare("ult", 32)), low, high)

    def _lanes_of(self, word: Node, half: int) -> Mask:
        """It is right for the 32 lanes of one half of a wave."""
        if word.lanes and word.lanes[1] == half:
            return word.lanes[0]
        if word.constant in (0, -1) or word is self.graph.undefined:
            return ALL if word.constant else NONE
        return self._once(self._lanes_of_word, word, half)

    def _lanes_of_word(self, word: Node, half: int) -> Mask:
        masks = self.masks
        if word.function in ("and", "or", "xor"):
            a, b = (self._lanes_of(each, half) for each in word.operands)
            return masks.combine(word.function, a, b)
        if word.row == "llvm.select":
            a, b = (self._lanes_of(each, half) for each in word.operands[1:])
            return masks.choose(masks.where(word.operands[0]), a, b)
        block, register = self._phi_places.get(word, (None, 0))
        if block and register % self._halves == half:
            return self._once(self._mask_on_entry, register - half, block)
        return masks.where((self.graph.as_bits(word) >> masks.lane & 1).compare("ne", 0))

    def _mask_on_entry(self, first: int, block: Block) -> Mask:
        """The lanes that ran on the way here are kept apart: the others often hold leftovers."""
        masks, before = self.masks, block.dominator
        assert before
        ran = self.exec(before, len(before.ops))
        if block.is_header and block not in self._unsteady and first == _gathers_finished(block):
            self._once(self._steady_exec, block)
            return masks.both(self._once(self._mask_phi, first, block, ALL), ran)
        inside = self._once(self._mask_phi, first, block, ran)
        outside = (
            self._once(self._mask_phi, first, block, masks.invert(ran)) if ran != ALL else NONE
        )
        return masks.choose(ran, inside, outside)

    def _mask_phi(self, first: int, block: Block, care: Mask) -> Mask:
        masks = self.masks

        def incoming(before: Block) -> Mask | None:
            end = len(before.ops)
            if is_idle(before, block) and masks.within(care, self.exec(before, end)):
                return None
            return masks.both(self.mask(first, before, end), care)

        def joined() -> Mask:
            phi = self._phi(block, lambda b: masks.node(incoming(b) or NONE), 1, False)
            if phi.row == PHI and phi.position == block.position and phi.operands:
                phi.uniform = all(each.uniform for each in phi.operands)
            return masks.where(phi)

        if block.is_header:
            return joined()
        most, least = NONE, ALL
        for each in map(incoming, block.predecessors):
            if each is not None:
                most, least = masks.either(most, each), masks.both(least, each)
        is_settled = partial(self._is_settled_before, block)
        most = masks.widened(most, is_settled)
        least = masks.invert(masks.widened(masks.invert(least), is_settled))
        return most if masks.within(most, least) else masks.choose(joined(), most, least)

    def _steady_exec(self, header: Block) -> Mask:
        """A guess, which is tested later: all lanes that came in, less those that are done."""
        assert header.dominator
        lanes = self._guessed[header] = self.exec(header.dominator, len(header.dominator.ops))
        if (finished := _gathers_finished(header)) is None:
            return lanes
        return self.masks.without(lanes, self._once(self._mask_phi, finished, header, ALL))

    def wrong_guesses(self) -> set[Block]:
        """The innermost headers around whose loops EXEC turns out not to be steady."""
        tested: dict[Block, bool] = {}
        while untested := [header for header in self._guessed if header not in tested]:
            for header in untested:
                tested[header] = self.settled(partial(self._is_steady, header))
            self.close_loops()
        wrong = {header for header, is_steady in tested.items() if not is_steady}
        return {a for a in wrong if all(b.rank <= a.rank for b in wrong & a.since_dominator)}

    def _is_steady(self, header: Block) -> bool:
        masks, entered, finished = self.masks, self._guessed[header], _gathers_finished(header)
        for before in header.predecessors:
            end = len(before.ops)
            done = NONE if finished is None else self.mask(finished, before, end)
            if not masks.within(done, entered):
                return False
            if self.exec(before, end) != masks.without(entered, done):
                return False
        return True

    def steady_lanes(self, header: Block, latch: Block) -> tuple[Mask, Mask] | None:
        """EXEC at the start and at the end of a trip, where it is steady around the loop."""
        if header not in self._guessed:
            return None
        return self.exec(header, 0), self.exec(latch, len(latch.ops))

    def occupied(self, block: Block) -> Mask:
        """A mask of which each wave that gets here has a lane, as it has passed a test of EXEC."""
        test = self._last_tests.get(block)
        return self.exec(test, len(test.ops)) if test else ALL


def _last_tests_of_exec(blocks: Blocks) -> dict[Block, Block | None]:
    """For each block, the latest whose branch every wave that gets there has passed with a lane."""
    found: dict[Block, Block | None] = {}
    for block in blocks.order:
        if before := block.dominator:
            passes = len(block.predecessors) == 1 and _tests_exec(before)
            found[block] = before if passes and not is_idle(before, block) else found.get(before)
    return found


def _tests_exec(block: Block) -> bool:
    is_branch = len(set(block.successors)) == 2
    return is_branch and block.ops[-1].instruction.name.startswith("s_cbranch_exec")


def is_idle(before: Block, after: Block) -> bool:
    """A wave takes this edge only with no lane in EXEC."""
    if not _tests_exec(before):
        return False
    return (after is before.successors[0]) == before.ops[-1].instruction.name.endswith("execz")


def _gathers_finished(header: Block) -> int | None:
    """The register in which a loop gathers the lanes that have left it, as LLVM lowers one."""
    inside = header.since_dominator
    for block in sorted(inside, key=lambda each: -each.rank):
        if _tests_exec(block) and not inside.issuperset(block.successors):
            writer = block.ops[block.last_writer(EXEC, len(block.ops))].instruction
            if writer.name.startswith("s_andn2_b") and writer.writes >> EXEC & 1:
                kept, finished = (*writer.sources, None, None)[:2]
                if isinstance(kept, Register) and isinstance(finished, Register):
                    return finished.first if kept.first == EXEC else None
    return None
