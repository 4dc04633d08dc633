"""The shape of a region's control flow: its order, loops and post-dominators."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ldsx.base.records import record
from ldsx.ir import flows
from ldsx.ir.dispatch import role_load
from ldsx.ir.dominators import immediate_dominators, reverse_postorder
from ldsx.ir.instr import Blocks, Variable

EXIT = -1


@record()
class Graph:
    """Blocks are numbered by their place in the region."""

    exits: list[list[flows.Jump]]
    rank: dict[int, float]
    """An order in which a block follows its predecessors, and a loop's exits follow its body."""
    loops: dict[int, set[int]]
    """The blocks of each loop, by its header."""
    latch_rank: dict[int, float]
    """Where a loop's next trip comes: just after its last block."""
    nest: dict[int, list[int]]
    """The headers of the loops around each block, outermost first."""
    post_dominators: dict[int, int]
    """The first block that every path from a block passes through."""
    peers: dict[int, int]
    """The first block with the same loops and post-dominator, which stands for them all."""
    returns: set[int]
    """Blocks that do nothing but return."""
    live_out: dict[int, list[Variable]]
    always_ends: bool
    """Every block has a path to the region's end."""


def graph_of(region: Blocks, shortcuts: Mapping[int, int] = {}) -> Graph:
    """A block in `shortcuts` goes straight to the given one, or to `EXIT`."""
    exits = [flows.jumps(block) for block in region]
    for block, target in shortcuts.items():
        exits[block] = [] if target == EXIT else [flows.Jump(target, (), None)]
    successors = {block: [jump.target for jump in each] for block, each in enumerate(exits)}
    order = reverse_postorder(0, successors)
    predecessors: dict[int, list[int]] = defaultdict(list)
    for block in order:
        for target in successors[block] or [EXIT]:
            predecessors[target].append(block)
    loops = _loops(order, successors, predecessors)
    nest: dict[int, list[int]] = {block: [] for block in order}
    for header in sorted(loops, key=lambda each: -len(loops[each])):
        for block in loops[header]:
            nest[block].append(header)
    # What the search visits first comes last, so it must visit a loop's exits first.
    # Before even those come the workers that wait for other waves to tell them what to do.
    workers = [header for header in loops if role_load(region[header])]
    for block in workers:
        only_lead_here = (b for b in predecessors[block] if successors[b] == [block])
        workers += (b for b in only_lead_here if b not in workers and not nest[b])
    outward = {
        block: sorted(successors[block], key=lambda t: (t not in workers, len(nest[t]), -t))
        for block in order
    }
    rank = {block: float(i) for i, block in enumerate(reverse_postorder(0, outward))}
    latches = {h: max(map(rank.__getitem__, loops[h])) + 1 / (1 + len(nest[h])) for h in loops}
    returns = {b for b in order if not exits[b] and len(region[b].instrs) <= 1} - shortcuts.keys()
    ends = {block: successors[block] or [EXIT] for block in order}
    found = immediate_dominators(EXIT, predecessors, ends)
    post_dominators = dict.fromkeys(order, EXIT) | found
    firsts: dict[tuple[int, ...], int] = {}
    peers = {
        block: firsts.setdefault((post_dominators[block], *nest[block]), block) for block in order
    }
    live_out, always_ends = _live_out(region), len(found) > len(order)
    return Graph(
        exits, rank, loops, latches, nest, post_dominators, peers, returns, live_out, always_ends
    )


def control_dependences(graph: Graph) -> dict[int, list[int]]:
    """For each block, those whose branch decides directly whether it runs."""
    branches = [block for block in graph.rank if len(graph.exits[block]) > 1]
    if not graph.always_ends:
        return dict.fromkeys(graph.rank, branches)
    found: dict[int, list[int]] = {block: [] for block in graph.rank}
    for branch in branches:
        for block in {jump.target for jump in graph.exits[branch]}:
            while block != graph.post_dominators[branch]:
                found[block].append(branch)
                block = graph.post_dominators[block]
    return found


def _loops(
    order: list[int], successors: dict[int, list[int]], predecessors: dict[int, list[int]]
) -> dict[int, set[int]]:
    position = {block: index for index, block in enumerate(order)}
    loops: dict[int, set[int]] = {}
    for latch in order:
        for header in (each for each in successors[latch] if position[each] <= position[latch]):
            body, todo = loops.setdefault(header, {header}), [latch]
            while todo:
                if (block := todo.pop()) not in body and position[block] > position[header]:
                    body.add(block)
                    todo += predecessors[block]
    return loops


def _live_out(region: Blocks) -> dict[int, list[Variable]]:
    """The variables that each block defines and another uses."""
    homes: dict[Variable, int] = {}
    for number, block in enumerate(region):
        own = [*block.arguments, *(each for instr in block.instrs for each in instr.results)]
        homes.update(dict.fromkeys(own, number))
    live: dict[int, dict[Variable, None]] = {number: {} for number in range(len(region))}
    for number, block in enumerate(region):
        for top in block.instrs:
            for instr in (top, *top.nested()) if top.regions else (top,):
                for variable in instr.operands:
                    if homes.get(variable, number) != number:
                        live[homes[variable]][variable] = None
    return {number: list(variables) for number, variables in live.items()}
