"""The shape of a region's control flow: its order, loops and meeting points."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from ldsx.ir import flows
from ldsx.syntax.ops import Region

_EXIT = -1


@dataclass(frozen=True, slots=True)
class Graph:
    """Blocks are numbered by their place in the region."""

    exits: list[list[tuple[flows.Edge, int]]]
    rank: dict[int, float]
    """An order in which a block follows its predecessors, and a loop's exits follow its body."""
    loops: dict[int, set[int]]
    """The blocks of each loop, by its header."""
    latch_rank: dict[int, float]
    """Where a loop's next trip comes: just after its last block."""
    nest: dict[int, list[int]]
    """The headers of the loops around each block, outermost first."""
    meets: dict[int, int]
    """The first block that every path from a block passes through."""
    peers: dict[int, int]
    """The first block with the same loops and the same meeting point, which stands for them all."""
    returns: set[int]
    """Blocks that do nothing but return."""
    live_out: dict[int, list[str]]


@lru_cache(maxsize=32)
def graph_of(region: Region) -> Graph:
    numbers = {block.label: number for number, block in enumerate(region)}
    exits = [
        [(e, numbers[e.label]) for e in flows.edges(block.ops[-1]) if e.label in numbers]
        if block.ops and block.ops[-1].name in flows.BRANCHES
        else []
        for block in region
    ]
    successors = {block: [target for _, target in each] for block, each in enumerate(exits)}
    order = _reverse_postorder(0, successors)
    predecessors: dict[int, list[int]] = defaultdict(list)
    for block in order:
        for target in successors[block] or [_EXIT]:
            predecessors[target].append(block)
    loops = _loops(order, successors, predecessors)
    nest: dict[int, list[int]] = {block: [] for block in order}
    for header in sorted(loops, key=lambda each: -len(loops[each])):
        for block in loops[header]:
            nest[block].append(header)
    # What the search visits first comes last, so it must visit a loop's exits first.
    outward = {b: sorted(successors[b], key=lambda t: (len(nest[t]), -t)) for b in order}
    rank = {block: float(i) for i, block in enumerate(_reverse_postorder(0, outward))}
    latches = {h: max(map(rank.__getitem__, loops[h])) + 1 / (1 + len(nest[h])) for h in loops}
    returns = {b for b in order if not exits[b] and len(region[b].ops) <= 1}
    meets = _meeting_points(order, successors, predecessors)
    firsts: dict[tuple[int, ...], int] = {}
    peers = {block: firsts.setdefault((meets[block], *nest[block]), block) for block in order}
    return Graph(exits, rank, loops, latches, nest, meets, peers, returns, _live_out(region))


def _reverse_postorder(start: int, successors: dict[int, list[int]]) -> list[int]:
    finished, seen, stack = [], {start}, [(start, iter(successors[start]))]
    while stack:
        following = next((each for each in stack[-1][1] if each not in seen), None)
        if following is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(successors[following])))
    return finished[::-1]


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


def _meeting_points(
    order: list[int], successors: dict[int, list[int]], predecessors: dict[int, list[int]]
) -> dict[int, int]:
    """Immediate post-dominators, by Cooper, Harvey and Kennedy's iteration."""
    backward = _reverse_postorder(_EXIT, predecessors)
    position = {block: index for index, block in enumerate(backward)}
    meets, changed = {_EXIT: _EXIT}, True
    while changed:
        changed = False
        for block in backward[1:]:
            first, *others = [each for each in successors[block] or [_EXIT] if each in meets]
            for other in others:
                while first != other:
                    if position[first] > position[other]:
                        first = meets[first]
                    else:
                        other = meets[other]
            changed |= meets.get(block) != first
            meets[block] = first
    return dict.fromkeys(order, _EXIT) | meets


def _live_out(region: Region) -> dict[int, list[str]]:
    """The names that each block defines and another uses."""
    homes = {}
    for number, block in enumerate(region):
        names = [a.name for a in block.arguments] + [n for op in block.ops for n in op.results]
        homes.update(dict.fromkeys(names, number))
    live: dict[int, set[str]] = {number: set() for number in range(len(region))}
    for number, block in enumerate(region):
        for op in (each for top in block.ops for each in (top, *top.walk())):
            for name in op.operands:
                if homes.get(name, number) != number:
                    live[homes[name]].add(name)
    return {number: sorted(names) for number, names in live.items()}
