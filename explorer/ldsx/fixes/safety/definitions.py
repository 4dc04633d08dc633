"""Where each value of a function comes from, and what decides whether each block runs."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from ldsx.ir import flows
from ldsx.ir.control_flow import graph_of
from ldsx.syntax.ops import Block, Op

Use = tuple[str, Op]
"""A value's name, and an op that can see it."""


@dataclass(frozen=True, slots=True, eq=False)
class Definition:
    """A result of `op`, or an argument of one of its blocks."""

    name: str
    op: Op
    index: int
    block: Block
    """The block that holds the op, or that has the argument."""
    is_argument: bool


@dataclass(frozen=True, slots=True)
class Position:
    """Where a block stands."""

    owner: Op
    region: int
    number: int


class Definitions:
    """Of one function. Sibling regions may reuse a name, so a name alone is not a value."""

    def __init__(self, function: Op) -> None:
        self.function = function
        self.block_of: dict[Op, Block] = {}
        self.position: dict[Block, Position] = {}
        self._scopes: dict[tuple[Op, int], dict[str, Definition]] = {}
        self._incoming: dict[Op, dict[str, list[Use]]] = {}
        self._controllers: dict[tuple[Op, int], dict[int, list[Op]]] = {}
        self._entries: dict[tuple[Op, int], dict[int, list[tuple[Block, bool | None]]]] = {}
        owners = [function]
        for owner in owners:
            for index, region in enumerate(owner.regions):
                scope = self._scopes[owner, index] = {}
                for number, block in enumerate(region):
                    self.position[block] = Position(owner, index, number)
                    names = [a.name for a in block.arguments] if number else owner.arguments(index)
                    for at, name in enumerate(names):
                        scope[name] = Definition(name, owner, at, block, True)
                    for op in block.ops:
                        self.block_of[op] = block
                        for at, name in enumerate(op.results):
                            scope[name] = Definition(name, op, at, block, False)
                        if op.regions:
                            owners.append(op)

    @cached_property
    def use_counts(self) -> Counter[str]:
        return Counter(name for op in self.block_of for name in op.operands)

    def find(self, name: str, at: Op) -> Definition | None:
        while block := self.block_of.get(at):
            position = self.position[block]
            if found := self._scopes[position.owner, position.region].get(name):
                return found
            at = position.owner
        return None

    def incoming(self, value: Definition) -> list[Use]:
        """What a branch, a loop or a region may pass for a block's argument or an op's result."""
        op = value.op
        if op not in self._incoming:
            ends = [block.ops[-1] for region in op.regions for block in region if block.ops]
            carriers = defaultdict(list)
            for carrier in (op, *ends):
                for name in set(carrier.operands):
                    carriers[name].append(carrier)
            passed: dict[str, dict[Use, None]] = defaultdict(dict)
            for source, destination in flows.flows(op):
                # A counted loop's results come from its own arguments, which no op need name.
                for carrier in carriers.get(source) or ends[:1]:
                    passed[destination][source, carrier] = None
            self._incoming[op] = {name: list(uses) for name, uses in passed.items()}
        return self._incoming[op].get(value.name, [])

    def branches_over(self, block: Block) -> list[Op]:
        """The branches of its own region on which a block is directly control dependent."""
        position = self.position[block]
        region, key = position.owner.regions[position.region], (position.owner, position.region)
        if len(region) == 1:
            return []
        if key not in self._controllers:
            graph, found = graph_of(region), defaultdict(list)
            for source, meeting in graph.meets.items():
                for _, target in graph.exits[source] if source >= 0 else ():
                    while target >= 0 and target != meeting:
                        found[target].append(region[source].ops[-1])
                        target = graph.meets[target]
            self._controllers[key] = found
        return self._controllers[key].get(position.number, [])

    def controllers(self, op: Op) -> set[Op]:
        """Every branch, loop and other op with regions that decides whether an op runs."""
        found: set[Op] = set()
        todo = [op]
        while todo:
            if block := self.block_of.get(todo.pop()):
                new = {self.position[block].owner, *self.branches_over(block)} - found
                found |= new
                todo += new
        return found - {self.function}

    def loops_around(self, op: Op) -> set[Op | Block]:
        """The loop ops that hold an op, and the headers of the CFG's loops that do."""
        found: set[Op | Block] = set()
        while block := self.block_of.get(op):
            position = self.position[block]
            op, region = position.owner, position.owner.regions[position.region]
            if len(region) > 1:
                found.update(region[n] for n in graph_of(region).nest.get(position.number, ()))
            if op.name in (*flows.COUNTED_LOOPS, "scf.while"):
                found.add(op)
        return found

    def way_in(self, block: Block) -> tuple[Block, bool | None] | None:
        """The one block from which another is entered, and the side of its branch, if it has two.

        A loop's header counts as entered from outside only: what held there holds on every trip.
        """
        position = self.position[block]
        region = position.owner.regions[position.region]
        key = position.owner, position.region
        if key not in self._entries:
            graph, entries = graph_of(region), defaultdict(list)
            edges = [(b, t) for b, exits in enumerate(graph.exits) for _, t in exits]
            reducible = all(
                header == target or source in graph.loops[header]
                for source, target in edges
                for header in graph.nest.get(target, ())
            )
            for source, exits in enumerate(graph.exits):
                for side, (_, target) in enumerate(exits):
                    if not reducible or source not in graph.loops.get(target, ()):
                        two_way = region[source].ops[-1].name.endswith("cond_br")
                        entries[target].append((region[source], side == 0 if two_way else None))
            self._entries[key] = entries
        ways = self._entries[key].get(position.number, [])
        return ways[0] if len(ways) == 1 else None
