"""Votes that need no other lane, so that a proof can follow each thread through a loop.

A wave branches on whether any of its lanes wants to. That is the lane's own wish where all lanes
agree, and also where a lane that has left a loop has no further part in it.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

from ldsx.ir.amdgcn.blocks import Block
from ldsx.ir.amdgcn.graph import PHI, Node
from ldsx.ir.amdgcn.lifting import Lifter
from ldsx.ir.amdgcn.masks import Mask
from ldsx.ir.payloads import Arithmetic, Conversion, Vote

_OF_ONE_LANE = (
    *("amdgcn.pointer", "vector.from_elements", "vector.extract"),
    *("llvm.load", "amdgcn.returned", "rocdl.mbcnt.lo"),
)
_FOR_THE_WAVE = ("rocdl.s.waitcnt", "amdgcn.issue")
"""Effects that are the same whichever of a wave's threads have them."""


class Kept(Protocol):
    """What is left of a kernel once dead code is gone."""

    lifter: Lifter
    nodes: dict[Block, list[Node]]
    guards: dict[Node, list[Node]]
    conditions: dict[Block, Mask]
    lanes: dict[Node, Mask]


def simpler_nodes(kept: Kept) -> dict[Node, Node]:
    """Each node that another can stand for."""
    votes = [node for nodes in kept.nodes.values() for node in nodes if _is_any(node)]
    found = {vote: vote.operands[0] for vote in votes if _is_uniform(vote.operands[0])}
    loops = _Loops(kept)
    for latch in kept.conditions if votes else ():
        for header in latch.successors:
            if header.rank <= latch.rank:
                found.update(loops.left_by_each_lane(header, latch))
    return found


def is_of_lanes(kept: Kept, node: Node, lanes: Mask) -> bool:
    """It comes out the same for these lanes if only they run it."""
    masks = kept.lifter.masks
    if node in kept.lanes:
        return node.row in _FOR_THE_WAVE or masks.within(kept.lanes[node], lanes)
    if isinstance(node.payload, Vote):
        return masks.within(masks.where(node.operands[0]), lanes)
    return _computes(node) or node.row in _OF_ONE_LANE or not node.operands


def _is_any(node: Node) -> bool:
    return isinstance(node.payload, Vote) and node.payload.kind == "any"


def _computes(node: Node) -> bool:
    """From its operands in the same lane, and nothing else."""
    return node.row in (PHI, "llvm.select") or isinstance(node.payload, Arithmetic | Conversion)


def _is_uniform(value: Node) -> bool:
    """A vector register may carry the same value in all lanes around a loop."""
    todo, seen = [value], {value}
    for node in todo:
        if not node.uniform:
            if not _computes(node):
                return False
            todo += (fresh := {*node.operands} - seen)
            seen |= fresh
    return True


class _Loops:
    def __init__(self, kept: Kept) -> None:
        self._kept, self._masks = kept, kept.lifter.masks

    @cached_property
    def _used_in(self) -> dict[Node, set[Block]]:
        kept, found = self._kept, dict[Node, set[Block]]()
        for block, nodes in kept.nodes.items():
            for node in nodes:
                for each in (*node.operands, *kept.guards.get(node, ())):
                    found.setdefault(each, set()).add(block)
        for block, taken in kept.conditions.items():
            found.setdefault(self._masks.node(taken), set()).add(block)
        return found

    def left_by_each_lane(self, header: Block, latch: Block) -> Iterator[tuple[Node, Node]]:
        """For a loop that goes on while EXEC has a lane, if nothing else tells when it ended."""
        kept, masks, inside = self._kept, self._masks, header.since_dominator
        taken = kept.conditions[latch]
        vote = masks.node(taken if header is latch.successors[0] else masks.invert(taken))
        if not _is_any(vote) or [b for b in header.predecessors if b in inside] != [latch]:
            return
        if any(b is not latch and not (b.successors and inside >= {*b.successors}) for b in inside):
            return
        registers, going = kept.lifter.registers, masks.where(vote.operands[0])
        if not (steady := registers.steady_lanes(header, latch)) or steady[1] != going:
            return
        nodes = [node for block in inside for node in kept.nodes.get(block, ())]
        if vote not in nodes or not masks.within(going, running := steady[0]):
            return
        if all(self._is_private(node, running, inside) for node in nodes):
            yield vote, vote.operands[0]
            yield from self._never_set(header, latch, going)

    def _is_private(self, node: Node, running: Mask, inside: set[Block]) -> bool:
        """The lanes that have left neither affect it nor see it."""
        is_inside = inside.issuperset(self._used_in.get(node, ()))
        return is_inside and is_of_lanes(self._kept, node, running)

    def _never_set(self, header: Block, latch: Block, going: Mask) -> Iterator[tuple[Node, Node]]:
        """The flags, such as "done", that are clear in each lane that starts a trip."""
        masks, back = self._masks, header.predecessors.index(latch)
        for phi in self._kept.nodes.get(header, ()):
            if phi.row == PHI and phi.bits == 1 and len(phi.operands) == 2:
                first, again = phi.operands[1 - back], phi.operands[back]
                if first.constant == 0 and masks.apart(masks.where(again), going):
                    yield phi, first
