"""Whether LLVM has waited for a read by the time of a barrier.

It waits just before the value's first use, and its scheduler sinks arithmetic below a bare barrier
to hide the latency. So a use counts only once it is pinned: by an op with an effect that needs the
result, by a scheduling barrier, or by the end of its block.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ldsx.ir import flows, hints
from ldsx.ir.instr import BasicBlock, Instr, Variable
from ldsx.ir.payloads import Assembly, Barrier
from ldsx.trace.events import Access, GlobalAccess

_MOVES = frozenset(
    """identity bitcast extract insert shuffle_vector rearrange broadcast assemble insert_field
    extract_field""".split()
)
"""These only give registers other names."""
_OF_A_FLAG = "constant", "compare", "convert", "integer", "extract_field"


class Place(NamedTuple):
    """Where a read's value has got to."""

    after: Instr
    held: frozenset[Variable]
    computed: frozenset[Variable] = frozenset()
    """Made from it by ops that may still be moved."""


class Unused(NamedTuple):
    read: Access | GlobalAccess
    place: Place

    @property
    def likeness(self) -> Hashable:
        read = self.read
        return read.instr, read.footprint if isinstance(read, Access) else None, self.place


def needed_by(
    barrier: Instr, unused: list[Unused], reads: Sequence[Access | GlobalAccess]
) -> tuple[Access | GlobalAccess | None, list[Unused]]:
    """The youngest read that is complete at a barrier, as all older ones then are; and the rest."""
    fresh = (Unused(each, Place(each.instr, frozenset(each.instr.results))) for each in reads)
    left: dict[object, Unused] = {}
    for read, place in reversed([*unused, *fresh]):
        if not _is_used(read.instr):  # it is deleted, or returns nothing
            continue
        if (reached := _follow(place, barrier)) is None:
            return read, list(reversed(left.values()))
        left.setdefault(Unused(read, reached).likeness, Unused(read, reached))
    return None, list(reversed(left.values()))


def _is_used(instr: Instr) -> bool:
    return any(each.users for each in instr.results)


@lru_cache(maxsize=16)
def _places_in(parent: Instr) -> dict[Instr, tuple[int, BasicBlock, int]]:
    """Each op's region, block and position."""
    return {
        instr: (number, block, position)
        for number, region in enumerate(parent.regions)
        for block in region
        for position, instr in enumerate(block.instrs)
    }


_Step = tuple[Instr, int, BasicBlock, int, frozenset[Variable], frozenset[Variable]]


def _after(instr: Instr, held: frozenset[Variable], computed: frozenset[Variable]) -> list[_Step]:
    if not instr.parent or instr.row.opcode == "launch" or instr not in _places_in(instr.parent):
        return []
    region, block, position = _places_in(instr.parent)[instr]
    return [(instr.parent, region, block, position + 1, held, computed)]


@lru_cache(maxsize=4096)
def _follow(start: Place, barrier: Instr) -> Place | None:
    """The value at the next barrier, if some path gets there with no wait for it."""
    todo, seen = _after(*start), set[object]()
    while todo:
        parent, region, block, position, held, computed = todo.pop()
        if (block, position) in seen:
            continue
        seen.add((block, position))
        for instr in block.instrs[position:]:
            opcode, operands = instr.row.opcode, instr.operands
            is_needed = not (held.isdisjoint(operands) and computed.isdisjoint(operands))
            if instr.regions or instr.successors or opcode == "exit":
                if not computed and held.isdisjoint(flows.control_operands(instr)):
                    todo += _onward(instr, parent, region, block, held)
                break
            if is_needed and instr.row.effect not in ("pure", "alias"):
                break
            if instr is barrier or (
                opcode == "call" and _function(barrier) is not _function(instr)
            ):
                return Place(instr, held, computed)
            if (computed and hints.pins(instr, hints.ARITHMETIC)) or _signals(instr):
                break
            if is_needed and opcode in _MOVES and computed.isdisjoint(operands):
                held = held.union(instr.results)
            elif is_needed:
                computed = computed.union(instr.results)
        else:  # a region may leave its terminator unwritten
            todo += [] if computed else _onward(None, parent, region, block, held)
    return None


def _signals(instr: Instr) -> bool:
    """Another barrier, which the run would have met first."""
    how = instr.payload_if(Barrier) if instr.row.opcode == "barrier" else None
    return bool(how and how.signals)


def _function(instr: Instr) -> Instr:
    while instr.parent:
        instr = instr.parent
    return instr


def _onward(
    instr: Instr | None, parent: Instr, region: int, block: BasicBlock, held: frozenset[Variable]
) -> list[_Step]:
    """The blocks that may come after a branch, the end of a region, or an op that has regions."""
    none = frozenset[Variable]()
    if instr and instr.successors:
        steps: list[_Step] = []
        for jump in flows.jumps(block):
            target = parent.regions[region][jump.target]
            pairs = zip(jump.passed, target.arguments, strict=False)
            passed = held.union(to for given, to in pairs if given in held)
            steps.append((parent, region, target, 0, passed, none))
        return steps
    owner = instr if instr and instr.regions else parent
    if owner.parent is None:
        return []
    for _ in range(2):  # a loop passes what it yields to its arguments, and those to its results
        held = held.union(to for given, to in flows.flows(owner) if given in held)
    enters = owner is instr or owner.row.opcode in ("loop", "while", "parallel")
    inside = [(owner, n, each[0], 0, held, none) for n, each in enumerate(owner.regions) if each]
    is_skipped = owner is not instr or owner.row.opcode != "if" or len(inside) < 2
    return _after(owner, held, none) * is_skipped + inside * enters


@lru_cache(maxsize=256)
def is_spun_on(test: Instr) -> bool:
    """Its block is a loop that does nothing else, and that only its result can end."""
    if not test.parent or test not in _places_in(test.parent):
        return False
    region, block, _ = _places_in(test.parent)[test]
    *body, last = block.instrs
    if last.successors:
        targets = [test.parent.regions[region][each.target] for each in flows.jumps(block)]
        others = [*body] if block in targets else None
    else:
        is_loop = test.parent.row.opcode == "while"
        others = [e for e in test.parent.nested() if e.row.opcode != "exit"] if is_loop else None
    if others is None or any(e.row.effect not in ("pure", "alias") for e in {*others} - {test}):
        return False
    todo = [*flows.control_operands(last)]
    for variable in todo:
        if (definer := variable.definer) is not test:
            if not definer or definer.row.opcode not in _OF_A_FLAG:
                return False
            todo += definer.operands
    return True


def early_use(load: Instr, age: int, aged: Callable[[Instr, int], int | None]) -> Instr | None:
    """An op that some path brings a load's value to while it is in flight.

    `aged` gives how many younger loads there are after an op, or None if that completes it.
    """
    todo = [(each, age) for each in _after(load, frozenset(load.results), frozenset())]
    seen: dict[object, int] = {}
    while todo:
        (parent, region, block, position, held, _), age = todo.pop()
        if seen.get((block, position), age + 1) <= age:
            continue
        seen[block, position] = age
        for instr in block.instrs[position:]:
            if instr is load or (older := aged(instr, age)) is None:
                break
            age = older
            if instr.regions or instr.successors or instr.row.opcode == "exit":
                todo += ((each, age) for each in _onward(instr, parent, region, block, held))
                break
            if not held.isdisjoint(instr.operands):
                # An empty statement only ties the value to a place in the schedule.
                program = instr.payload_if(Assembly)
                is_empty = program and not program.steps and None not in program.results
                if instr.row.opcode not in _MOVES and not (is_empty and instr.results):
                    return instr
                held = held.union(instr.results)
        else:
            todo += ((each, age) for each in _onward(None, parent, region, block, held))
    return None
