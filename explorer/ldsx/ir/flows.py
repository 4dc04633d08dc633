"""How values pass into and out of regions and blocks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ldsx.ir.instr import BasicBlock, Instr, Variable
from ldsx.ir.payloads import Branch

_STEERED_BY_OPERANDS = ("if", "switch", "masked", "parallel")


class Jump(NamedTuple):
    target: int
    passed: tuple[Variable, ...]
    case: int | None


def yielded(block: BasicBlock) -> tuple[Variable, ...]:
    last = block.instrs[-1] if block.instrs else None
    return last.operands if last and last.row.opcode == "exit" else ()


def handed_out(result: Variable) -> Variable:
    """What it becomes outside the `if`s that do nothing with it but yield it."""
    while len(result.users) == 1 and (user := result.users[0]).row.opcode == "exit":
        around = user.parent
        if not (around and around.row.opcode == "if" and len(around.results) == 1):
            break
        if not result.definer or result.definer.parent is not around:
            break
        result = around.results[0]
    return result


def is_followed(terminator: Instr) -> bool:
    """Its edges are all known. Otherwise any successor may come next, with unknown arguments."""
    branch = terminator.payload_if(Branch)
    whole = branch and len(branch.edges) == len(terminator.successors)
    return bool(whole) and None not in terminator.successors


def jumps(block: BasicBlock) -> list[Jump]:
    """Where a block may go next. A switch's default comes first."""
    if not block.instrs or not (last := block.instrs[-1]).successors:
        return []
    targets = [target for target in last.successors if target is not None]
    if not is_followed(last):
        return [Jump(target, (), None) for target in targets]
    return [
        Jump(target, tuple(last.operands[n] for n in edge.passed), edge.case)
        for target, edge in zip(targets, last.payload(Branch).edges, strict=True)
    ]


def loop_operands(loop: Instr) -> tuple[tuple[Variable, ...], tuple[Variable, ...]]:
    """A counted loop's bounds, and the first values of what it carries."""
    split = max(0, len(loop.operands) - max(0, len(loop.arguments()) - 1))
    return loop.operands[:split], loop.operands[split:]


def control_operands(instr: Instr) -> tuple[Variable, ...]:
    """The operands that decide where a region op or a terminator goes."""
    opcode = instr.row.opcode
    if opcode == "loop":
        return loop_operands(instr)[0]
    if len(instr.successors) > 1 or instr.name == "scf.condition":
        return instr.operands[:1]
    return instr.operands if opcode in _STEERED_BY_OPERANDS else ()


def flows(instr: Instr) -> Iterator[tuple[Variable, Variable]]:
    """Each source and destination that an op with regions connects."""
    opcode = instr.row.opcode
    ends = [[yielded(block) for block in region] for region in instr.regions]
    if opcode == "loop":
        carried = instr.arguments()[1:]
        for sources in (loop_operands(instr)[1], *ends[0]):
            yield from zip(sources[::-1], carried[::-1], strict=False)
        # Counted from the end, as a fir.do_loop may put its final index first.
        yield from zip(carried[::-1], instr.results[::-1], strict=False)
    elif opcode == "while" and len(ends) == 2:
        for sources in (instr.operands, *ends[1]):
            yield from zip(sources, instr.arguments(0), strict=False)
        for destinations in (instr.arguments(1), instr.results):
            yield from zip(ends[0][-1][1:], destinations, strict=False)
    elif opcode in ("if", "switch", "scope"):
        for sources in (each for region in ends for each in region):
            yield from zip(sources, instr.results, strict=False)
    for region in instr.regions:
        for jump in (jump for block in region for jump in jumps(block)):
            yield from zip(jump.passed, region[jump.target].arguments, strict=False)
