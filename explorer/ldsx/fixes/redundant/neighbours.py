"""The ops that may run just before a barrier, and just after it, on any path."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import pairwise

from ldsx.ir.instr import Instr
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.amdgcn.ops import FunctionOp
from ldsx.syntax.ops import Op

_RUN_ONCE = ("if", "switch", "scope", "masked")


class Neighbours:
    def __init__(self, kernel: Kernel) -> None:
        self._next: dict[Op, list[Op]] = defaultdict(list)
        self._previous: dict[Op, list[Op]] = defaultdict(list)
        function = kernel.op
        steps = _in_assembly(function) if isinstance(function, FunctionOp) else _in_ir(kernel)
        for first, second in steps:
            self._next[first].append(second)
            self._previous[second].append(first)

    def before(self, op: Op, ends: Container[Op]) -> set[Op]:
        return _reached(op, self._previous, ends)

    def after(self, op: Op, ends: Container[Op]) -> set[Op]:
        return _reached(op, self._next, ends)

    def just_before(self, op: Op) -> list[Op]:
        return self._previous[op]


def _reached(start: Op, steps: dict[Op, list[Op]], ends: Container[Op]) -> set[Op]:
    found, todo = set[Op](), list(steps[start])
    while todo:
        if (op := todo.pop()) not in found and op not in ends:
            found.add(op)
            todo += steps[op]
    return found


def _in_assembly(function: FunctionOp) -> Iterator[tuple[Op, Op]]:
    blocks = function.blocks
    for ops, edges in zip(blocks, function.edges, strict=True):
        yield from pairwise(ops)
        targets = (blocks[n] for n in edges if n is not None) if None not in edges else blocks
        yield from (
            (last, first) for target in targets for last in ops[-1:] for first in target[:1]
        )


def _in_ir(kernel: Kernel) -> Iterator[tuple[Op, Op]]:
    """An op with regions, or a call, may also be stepped over."""
    callees = {body.symbol: body.root for body in kernel.callees}
    yield from _in_regions(kernel.body.root, [])
    for body in kernel.bodies:
        for block in (b for i in (body.root, *body.instrs) for r in i.regions for b in r):
            own = _own(block.instrs)
            for instr, following in zip(own, [*([each] for each in own[1:]), []], strict=False):
                yield from ((instr.op, each.op) for each in following)
                is_call = instr.row.opcode == "call"
                called = [
                    r for name, r in callees.items() if is_call and instr.symbol in (name, None)
                ]
                for owner in [instr] if instr.regions else called:
                    yield from ((instr.op, first.op) for first in _entries(owner))
                    yield from _in_regions(owner, following or [instr])


def _in_regions(owner: Instr, following: list[Instr]) -> Iterator[tuple[Op, Op]]:
    """From the end of each block."""
    is_loop = owner.parent and not owner.op.is_function and owner.row.opcode not in _RUN_ONCE
    onward = [*following, *(_entries(owner) if is_loop and following else ())]
    for region in owner.regions:
        for last in (block.instrs[-1] for block in region if block.instrs):
            blocks = (
                region if None in last.successors else [region[n or 0] for n in last.successors]
            )
            targets = [each for block in blocks for each in _own(block.instrs)[:1]]
            yield from ((last.op, each.op) for each in (targets if last.successors else onward))


def _entries(owner: Instr) -> list[Instr]:
    return [each for region in owner.regions for each in _own(region[0].instrs)[:1]]


def _own(instrs: list[Instr]) -> list[Instr]:
    """A constant of LLVM IR has the op of its first user, which may be anywhere."""
    return [*(e for e in instrs[:-1] if e.row.effect not in ("pure", "alias")), *instrs[-1:]]
