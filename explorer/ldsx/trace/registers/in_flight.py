"""What may be in flight at each instruction of machine code, on any path through it.

A forward dataflow analysis over the basic blocks. An instruction's *age* is the number of later
ones in its queue, and a wait for N completes those of age N or more. Where paths join, the least
age is the one that counts. No value is computed, so every branch may go either way,
and `routes` then rules out the paths that no wave can take.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from ldsx.base.cancel import token_in_force
from ldsx.hardware.counters import Queue, largest_count, queues_of, wait_counts
from ldsx.hardware.targets import Target
from ldsx.ir.amdgcn.parts import overlap
from ldsx.ir.dominators import reverse_postorder
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.amdgcn.instructions import Instruction, read_instruction
from ldsx.syntax.amdgcn.ops import FunctionOp, InstructionOp
from ldsx.trace.registers.routes import Route, Routes


class Pending(NamedTuple):
    op: InstructionOp
    queue: Queue
    since: int = 0
    """When following it from some point: its age there."""


Ages = dict[Pending, int]


class Point(NamedTuple):
    """Just before an instruction."""

    block: int
    position: int


class EarlyUse(NamedTuple):
    """An instruction that reads or overwrites registers which a load may not have filled."""

    op: InstructionOp
    load: Pending
    registers: int
    reads: bool


def counts_of(instruction: Instruction, target: Target) -> dict[str, int | None]:
    """What it waits for, by the counter's name on this chip. None is a count that is not known."""
    counts: dict[str, int | None] = {}
    for name, given in instruction.waits.items():
        count = given if isinstance(given, int) else None
        if name == "waitcnt":
            packed = wait_counts({name: count or 0}, target)
            parts = {"vmcnt": packed.memory, "lgkmcnt": packed.lds}
        elif name.endswith("_dscnt"):
            first = name.removesuffix("_dscnt")
            parts = {first: (count or 0) >> 8 & 63, "dscnt": (count or 0) & 63}
        else:
            parts = {name: count or 0}
        for counter, part in parts.items():
            if part is not None and part < largest_count(counter, target.generation):
                counts[counter] = None if count is None else part
    if target.generation >= 12 and instruction.name == "s_waitcnt":
        # gfx12 keeps the old instruction, as a wait for everything.
        return counts_of(read_instruction("s_wait_idle"), target)
    return counts


def functions_of(kernel: Kernel) -> list[FunctionOp]:
    """The kernel and what it calls; nothing for IR."""
    ops = (kernel.op, *(callee.op for callee in kernel.callees))
    found = [op for op in ops if isinstance(op, FunctionOp)]
    for function in found:
        landings = (block[-1].landing for block in function.blocks)
        found += dict.fromkeys(to[0] for to in landings if to and to[0] not in found)
    return found


class _Effect(NamedTuple):
    joins: tuple[Queue, ...]
    waits: Mapping[str, int]
    completes_all: bool
    """A callee waits on entry. What is not understood may wait too, so nothing rests on it."""


@lru_cache(maxsize=1 << 14)
def _effect_of(instruction: Instruction, target: Target) -> _Effect:
    name = "ds_gws" if "gds" in instruction.modifiers else instruction.name  # one of its queue
    return _Effect(
        queues_of(name, target.generation, instruction.destinations > 0),
        {counter: count or 0 for counter, count in counts_of(instruction, target).items()},
        instruction.flow == "call" or not instruction.form.is_known,
    )


@lru_cache(maxsize=4096)
def _has_effect(name: str) -> bool:
    return bool(queues_of(name, 12)) or name.startswith(("s_wait", "s_swappc", "s_call"))


class InFlight:
    def __init__(self, function: FunctionOp, target: Target, with_stores: bool = False) -> None:
        """`with_stores` also follows what fills no register."""
        self.function, self.target = function, target
        self._follows: Callable[[Instruction], object] = lambda each: with_stores or each.writes
        self.early: dict[InstructionOp, list[EarlyUse]] = {}
        """After one, its counter is taken to be drained, so that a missing wait shows once."""
        self._found_routes: dict[Pending, dict[InstructionOp, Route]] = {}
        self._entries: dict[int, Ages] = {block: {} for block in self._roots()}
        self._spread(self._entries, lambda block, ages: self.after(function.blocks[block], ages))

    def _roots(self) -> Sequence[int]:
        edges = self.function.edges
        return range(len(edges)) if any(None in each for each in edges) else range(len(edges[:1]))

    @cached_property
    def points(self) -> dict[InstructionOp, Point]:
        blocks = enumerate(self.function.blocks)
        return {op: Point(block, at) for block, ops in blocks for at, op in enumerate(ops)}

    @cached_property
    def _rank(self) -> dict[int, int]:
        """Reverse postorder, in which a block is seldom visited twice."""
        edges = enumerate(self.function.edges)
        successors = {block: [to for to in targets if to is not None] for block, targets in edges}
        order = reverse_postorder(-1, successors | {-1: list(self._roots())})
        return {block: rank for rank, block in enumerate(order)}

    def _spread(self, entries: dict[int, Ages], through: Callable[[int, Ages], Ages]) -> None:
        """Carry each block's entry state on to its successors, until none changes."""
        rank, token = self._rank, token_in_force()
        waiting, queued = sorted((rank[block], block) for block in entries), set(entries)
        while waiting:
            token.check()
            _, block = heapq.heappop(waiting)
            queued.remove(block)
            ages = through(block, entries[block])
            for successor in self.function.edges[block]:
                if successor is None:
                    continue
                is_new, known = successor not in entries, entries.setdefault(successor, {})
                younger = {key: age for key, age in ages.items() if age < known.get(key, age + 1)}
                known.update(younger)
                is_first = is_new and entries is self._entries
                if (younger or is_first) and successor not in queued:
                    queued.add(successor)
                    heapq.heappush(waiting, (rank[successor], successor))

    def after(
        self, ops: Iterable[InstructionOp], ages: Ages, uses: list[EarlyUse] | None = None
    ) -> Ages:
        """The state after some instructions.

        Given `uses`, it follows only what is in `ages`, and each of those up to its first use.
        """
        issued: dict[Queue, int] = {}
        stamps = {key: -age for key, age in ages.items()}
        busy = _registers_of(stamps)
        for op in ops:
            instruction = op.instruction
            if not busy and uses is not None:
                return {}
            if busy and busy & (instruction.reads | instruction.writes):
                stamps = self._unfinished(stamps, issued, {})
                found = [e for e in self._uses(op, stamps) if uses is not None or self.route(e)]
                if found:
                    if uses is None:
                        self.early[op] = [*dict.fromkeys((*self.early.get(op, ()), *found))]
                        drained = {each.load.queue.counter: 0 for each in found}
                        stamps = self._unfinished(stamps, issued, drained)
                    else:
                        uses += found
                        for each in found:
                            del stamps[each.load]
                busy = _registers_of(stamps)
            if not _has_effect(instruction.name) and instruction.form.is_known:
                continue
            joins, waits, completes_all = _effect_of(instruction, self.target)
            for queue in joins:
                stamp = issued[queue] = issued.get(queue, 0) + (queue.order is not None)
                if uses is None and self._follows(instruction):
                    stamps[Pending(op, queue)] = stamp
                    busy |= instruction.writes
            if stamps and (waits or completes_all):
                stamps = {} if completes_all else self._unfinished(stamps, issued, waits)
                busy = _registers_of(stamps)
        stamps = self._unfinished(stamps, issued, {})
        return {key: issued.get(key.queue, 0) - stamp for key, stamp in stamps.items()}

    def route(self, use: EarlyUse) -> Route | None:
        """The way from the load to the use; None if there is none that a wave can take."""

        def advance(
            ops: Sequence[InstructionOp], age: int
        ) -> tuple[int | None, list[InstructionOp]]:
            uses: list[EarlyUse] = []
            return self.after(ops, {use.load: age}, uses).get(use.load), [e.op for e in uses]

        if use.load not in self._found_routes:
            self._found_routes[use.load] = self._routes.of(*self.points[use.load.op], advance)
        return self._found_routes[use.load].get(use.op)

    @cached_property
    def _routes(self) -> Routes:
        return Routes(self.function)

    def _unfinished(self, stamps: Ages, issued: dict[Queue, int], waits: Mapping[str, int]) -> Ages:
        """A full counter holds up the next instruction, which is as good as a wait."""
        limits = self._capacities | dict(waits)
        return {
            key: stamp
            for key, stamp in stamps.items()
            if issued.get(key.queue, 0) - stamp < limits.get(key.queue.counter, 63)
        }

    @cached_property
    def _capacities(self) -> dict[str, int]:
        narrow = ("vmcnt", "lgkmcnt", "bvhcnt", "kmcnt")
        return {counter: largest_count(counter, self.target.generation) for counter in narrow}

    def _uses(self, op: InstructionOp, stamps: Ages) -> Iterator[EarlyUse]:
        user = op.instruction
        for key in stamps:
            load = key.op.instruction
            if load.writes & (user.reads | user.writes):
                read, written = overlap(load, user)
                if read or (written and not self._may_refill(key, op)):
                    yield EarlyUse(op, key, read or written, bool(read))

    def _may_refill(self, first: Pending, second: InstructionOp) -> bool:
        """Two loads of one queue fill a register in order, but from gfx12 only LDS reads do."""
        queue, load = first.queue, first.op.instruction
        if _effect_of(second.instruction, self.target).joins != (queue,):
            return False
        if queue.order is None:  # the order does not matter where both load the same
            (block, start), (other, end) = self.points[first.op], self.points[second]
            between = self.function.blocks[block][start:end]
            is_repeat = repr(load) == repr(second.instruction) and block == other and start < end
            return is_repeat and not any(op.instruction.writes & load.reads for op in between)
        is_ordered = queue.order == "lds" or self.target.generation < 12
        return is_ordered and not load.name.startswith("flat")

    def states(self, chosen: Callable[[InstructionOp], object]) -> dict[InstructionOp, Ages]:
        """What is in flight just before each chosen instruction that can be reached."""
        found = {}
        for block, ages in sorted(self._entries.items()):
            ops, start = self.function.blocks[block], 0
            for at in (at for at, op in enumerate(ops) if chosen(op)):
                ages = found[ops[at]] = self.after(ops[start:at], ages)
                start = at
        return found

    def first_uses(self, op: InstructionOp, ages: Ages, replaces: bool) -> list[EarlyUse]:
        """What a wait at `op` has to prevent: the uses of what is then in flight that no other
        wait comes before. The wait `replaces` the op, or else goes before it.

        Each load's `since` is the loosest count there that completes it.
        """
        blocks, (home, position) = self.function.blocks, self.points[op]
        uses: list[EarlyUse] = []

        def onwards(ages: Ages) -> Ages:
            # What comes round a loop can be waited for the next time, by its age then.
            aged = {Pending(key.op, key.queue, age): age for key, age in ages.items()}
            return self.after(_from(blocks[home], position + replaces), aged, uses)

        def through(block: int, ages: Ages) -> Ages:
            if block != home:
                return self.after(blocks[block], ages, uses)
            return onwards(self.after(blocks[home][:position], ages, uses))

        if left := onwards({key: age for key, age in ages.items() if key.op.instruction.writes}):
            following = (each for each in self.function.edges[home] if each is not None)
            self._spread({block: dict(left) for block in following}, through)
        return uses


def _from(ops: list[InstructionOp], start: int) -> Iterator[InstructionOp]:
    """A slice, with no copy of a long block."""
    return map(ops.__getitem__, range(start, len(ops)))


def _registers_of(stamps: Ages) -> int:
    busy = 0
    for key in stamps:
        busy |= key.op.instruction.writes
    return busy
