"""Which branches of a CFG matter: those that decide whether an op of the slice runs."""

from __future__ import annotations

from ldsx.ir import flows
from ldsx.ir.control_flow import Graph, control_dependences, graph_of
from ldsx.ir.instr import Blocks, Instr, Variable


class Branches:
    """One region's. It starts with none, and takes in those that each op or value needs."""

    def __init__(self, region: Blocks) -> None:
        self.region, self.graph = region, graph_of(region)
        self.kept: set[int] = set()
        self._deciders = control_dependences(self.graph)
        self._reached: set[int] = set()
        self._predecessors: dict[int, list[int]] = {}
        for block in self.graph.rank:
            for jump in self.graph.exits[block]:
                self._predecessors.setdefault(jump.target, []).append(block)

    def reach(self, block: int) -> list[Variable]:
        """Keep the branches that lead to a block. Returns the conditions that are new."""
        conditions, todo = list[Variable](), [block]
        while todo:
            if (block := todo.pop()) not in self._reached:
                self._reached.add(block)
                for decider in self._deciders.get(block, ()):
                    conditions += self._keep(decider)
                    todo.append(decider)
        return conditions

    def leave(self, block: int) -> list[Variable]:
        """Keep a block's own branch too."""
        return self._keep(block) + self.reach(block)

    def enter(self, block: int) -> list[Variable]:
        """Keep the branches that choose a block's arguments."""
        return [each for before in self._predecessors.get(block, ()) for each in self.leave(before)]

    def unreadable(self) -> list[int]:
        terminators = ((number, self._terminator(number)) for number in self.graph.rank)
        return [
            n for n, last in terminators if last and last.successors and not flows.is_followed(last)
        ]

    def pruned(self) -> Graph:
        """The graph in which every other branch goes straight to where its ways meet."""
        graph = self.graph
        skipped = (b for b in graph.rank if len(graph.exits[b]) > 1 and b not in self.kept)
        shortcuts = {block: graph.post_dominators[block] for block in skipped}
        return graph_of(self.region, shortcuts) if shortcuts else graph

    def _terminator(self, block: int) -> Instr | None:
        return next(reversed(self.region[block].instrs), None)

    def _keep(self, block: int) -> list[Variable]:
        if block in self.kept or not (last := self._terminator(block)):
            return []
        self.kept.add(block)
        return list(flows.control_operands(last))
