"""Where each value of a function may come from, and what decides whether each block runs."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from ldsx.ir import flows
from ldsx.ir.control_flow import Graph, graph_of
from ldsx.ir.dialects import library_row
from ldsx.ir.instr import BasicBlock, Blocks, Instr, Variable


class Arrival(NamedTuple):
    """A value on its way to a block's argument or an op's result."""

    value: Variable
    carrier: Instr
    side: bool | None = None
    """What the carrier's condition is then, if it has one."""


class BlockPlace(NamedTuple):
    owner: Instr
    region: int
    number: int


def as_known(instr: Instr) -> Instr:
    """A call of a library's id or integer function stands for that function's op."""
    row = library_row(instr.symbol or "") if instr.row.opcode == "call" else None
    return instr.as_row(*row) if row else instr


def _side(terminator: Instr, edge: int) -> bool | None:
    jumps = len(terminator.successors)
    return edge == 0 if jumps == 2 and terminator.name.endswith("cond_br") else None


class _Cfg:
    """A region of several blocks."""

    def __init__(self, region: Blocks) -> None:
        self.region = region
        self.graph: Graph = graph_of(region)

    @cached_property
    def branches_over(self) -> dict[int, list[Instr]]:
        found, after = defaultdict(list), self.graph.post_dominators
        for source in self.graph.rank:
            for target in (jump.target for jump in self.graph.exits[source]):
                while target >= 0 and target != after[source]:
                    found[target].append(self.region[source].instrs[-1])
                    target = after[target]
        return found

    @cached_property
    def entries(self) -> dict[int, list[tuple[Instr, bool | None]]]:
        """The ways into each block. A loop's back edges are left out, if it has no side entry."""
        graph, found = self.graph, defaultdict(list)
        edges = [
            (b, n, j.target) for b, jumps in enumerate(graph.exits) for n, j in enumerate(jumps)
        ]
        reducible = all(
            header == target or source in graph.loops[header]
            for source, _, target in edges
            for header in graph.nest.get(target, ())
        )
        for source, edge, target in edges:
            if not reducible or source not in graph.loops.get(target, ()):
                branch = self.region[source].instrs[-1]
                found[target].append((branch, _side(branch, edge)))
        return found


class Structure:
    """Of one function, with the bodies of its launches."""

    def __init__(self, function: Instr) -> None:
        self.function = function
        self.block_of: dict[Instr, BasicBlock] = {}
        self.home: dict[Variable, BasicBlock] = {}
        """The block that has an argument."""
        self.position: dict[BasicBlock, BlockPlace] = {}
        self._cfgs: dict[tuple[Instr, int], _Cfg] = {}
        self._arrivals: dict[Instr, dict[Variable, list[Arrival]]] = {}
        owners = [function]
        for owner in owners:
            for index, region in enumerate(owner.regions):
                for number, block in enumerate(region):
                    self.position[block] = BlockPlace(owner, index, number)
                    self.home.update(dict.fromkeys(block.arguments, block))
                    self.block_of.update(dict.fromkeys(block.instrs, block))
                    owners += (instr for instr in block.instrs if instr.regions)

    def owner_of(self, value: Variable) -> Instr | None:
        """The op that has it as a result, or as an argument of a block."""
        block = self.home.get(value)
        return self.position[block].owner if block else value.definer

    def _cfg(self, block: BasicBlock) -> _Cfg | None:
        owner, index, _ = self.position[block]
        if len(owner.regions[index]) > 1 and (owner, index) not in self._cfgs:
            self._cfgs[owner, index] = _Cfg(owner.regions[index])
        return self._cfgs.get((owner, index))

    def arrivals(self, value: Variable) -> list[Arrival]:
        """All that a branch, a loop or a region may pass for it; none where that is not known."""
        if not (owner := self.owner_of(value)) or not owner.regions:
            return []
        if owner not in self._arrivals:
            self._arrivals[owner] = self._find_arrivals(owner)
        return self._arrivals[owner].get(value, [])

    def _find_arrivals(self, owner: Instr) -> dict[Variable, list[Arrival]]:
        found: dict[Variable, list[Arrival]] = defaultdict(list)
        ends = [block.instrs[-1] for region in owner.regions for block in region if block.instrs]
        if not all(flows.is_followed(end) for end in ends if end.successors):
            return {}
        for region in owner.regions:
            for block in region:
                for edge, jump in enumerate(flows.jumps(block)):
                    branch = block.instrs[-1]
                    for passed, taker in zip(
                        jump.passed, region[jump.target].arguments, strict=False
                    ):
                        found[taker].append(Arrival(passed, branch, _side(branch, edge)))
        by_branches, exits = set(found), [end for end in ends if not end.successors]
        for source, taker in flows.flows(owner):
            if taker not in by_branches:
                # A counted loop's results come from its own arguments, which no op need name.
                carriers = [each for each in (owner, *exits) if source in each.operands]
                for carrier in carriers or exits[:1]:
                    side = taker in self.home if carrier.name == "scf.condition" else None
                    found[taker].append(Arrival(source, carrier, side))
        return found

    def branches_over(self, block: BasicBlock) -> list[Instr]:
        """The branches of its own region on which a block is directly control dependent."""
        cfg = self._cfg(block)
        return cfg.branches_over.get(self.position[block].number, []) if cfg else []

    def controllers(self, instr: Instr) -> set[Instr]:
        """Every branch, loop and other op with regions that decides whether an op runs."""
        found: set[Instr] = set()
        todo = [instr]
        while todo:
            if block := self.block_of.get(todo.pop()):
                new = {self.position[block].owner, *self.branches_over(block)} - found
                found |= new
                todo += new
        return found - {self.function}

    def loops_around(self, instr: Instr) -> set[Instr | BasicBlock]:
        """The loop ops that hold an op, and the headers of the CFG's loops that do."""
        found: set[Instr | BasicBlock] = set()
        while block := self.block_of.get(instr):
            instr, _, number = self.position[block]
            if cfg := self._cfg(block):
                found.update(cfg.region[header] for header in cfg.graph.nest.get(number, ()))
            if instr.row.opcode in ("loop", "while"):
                found.add(instr)
        return found

    def way_in(self, block: BasicBlock) -> tuple[Instr, bool | None]:
        """An op that always comes before a block, and what its condition is on the way here."""
        owner, index, number = self.position[block]
        cfg = self._cfg(block) if number else None
        if cfg and len(ways := cfg.entries.get(number, [])) == 1:
            return ways[0]
        return owner, index == 0 if owner.row.opcode == "if" else None
