"""Branches that skip code while EXEC is empty, as branches that each lane takes by itself.

The lanes that are off only sit through such code. With them sent past it, a proof needs to know
nothing of a thread's neighbours.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ldsx.ir.amdgcn.blocks import Block
from ldsx.ir.amdgcn.graph import PHI, Node
from ldsx.ir.amdgcn.masks import ALL, Mask
from ldsx.ir.amdgcn.own_ways.votes import Kept, is_of_lanes
from ldsx.ir.amdgcn.registers import is_idle
from ldsx.syntax.amdgcn.operands import EXEC

_MOST_BLOCKS = 200


def own_conditions(kept: Kept) -> Iterator[tuple[Block, Mask]]:
    """Each such branch, with the lanes that take it."""
    masks, registers = kept.lifter.masks, kept.lifter.registers
    for branch, taken in list(kept.conditions.items()):
        join = next((each for each in branch.successors if is_idle(branch, each)), None)
        if join and taken > ALL and (skipped := _skipped(branch, join)):
            lanes = registers.settled(partial(registers.exec, branch, len(branch.ops)))
            if not masks.node(lanes).uniform and _is_idle_in(kept, branch, join, skipped, lanes):
                yield branch, masks.invert(lanes) if join is branch.successors[0] else lanes


def _skipped(branch: Block, join: Block) -> set[Block] | None:
    """The blocks between the two, if there is no other way in or out."""
    todo = [each for each in branch.successors if each is not join]
    found = set(todo)
    for block in todo:
        if not (block.successors and block.is_dominated_by(branch)) or len(todo) > _MOST_BLOCKS:
            return None
        todo += (onward := {*block.successors} - found - {join})
        found |= onward
    is_closed = all({*block.predecessors} <= found | {branch} for block in found)
    return found if is_closed and not join.is_header else None


def _is_idle_in(kept: Kept, branch: Block, join: Block, skipped: set[Block], lanes: Mask) -> bool:
    """The other lanes have no part in these blocks, and come out as they went in."""
    nodes = (node for block in skipped for node in kept.nodes.get(block, ()))
    if not all(is_of_lanes(kept, node, lanes) for node in nodes):
        return False
    phis = [each for each in kept.nodes.get(join, ()) if each.row == PHI]
    ways = [n for n, each in enumerate(join.predecessors) if each in skipped]
    past = join.predecessors.index(branch)
    scalars = [each for each in phis if each.uniform or each.bits == 1]
    if not all(
        _agree_outside(kept, phi.operands[n], phi.operands[past], lanes)
        for phi in scalars
        for n in ways
    ):
        return False
    return len(scalars) == len(phis) or all(_runs_within(kept, each, lanes) for each in skipped)


def _agree_outside(kept: Kept, a: Node, b: Node, lanes: Mask) -> bool:
    masks = kept.lifter.masks
    if a is b or a.bits > 1:
        return a is b
    return masks.within(masks.combine("xor", masks.where(a), masks.where(b)), lanes)


def _runs_within(kept: Kept, block: Block, lanes: Mask) -> bool:
    """It writes vector registers in no other lanes."""
    registers = kept.lifter.registers
    if any(op.instruction.name == "v_writelane_b32" for op in block.ops):
        return False
    changes = [0, *(n + 1 for n, written in enumerate(block.writes) if written >> EXEC & 3)]
    running = (registers.settled(partial(registers.exec, block, at)) for at in changes)
    return all(kept.lifter.masks.within(each, lanes) for each in running)
