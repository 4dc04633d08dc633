"""How values pass into and out of regions and blocks, in both syntaxes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ldsx.syntax import brackets
from ldsx.syntax.ops import Block, Op, integers_in, values_in

BRANCHES = ("cf.br", "llvm.br", "cf.cond_br", "llvm.cond_br", "cf.switch", "llvm.switch")
COUNTED_LOOPS = ("scf.for", "affine.for", "fir.do_loop")
CHOICES = ("scf.if", "affine.if", "scf.index_switch", "fir.if")
_STEERED_BY_OPERANDS = ("vector.mask", "scf.forall", "scf.parallel", "affine.parallel")
SCOPES = ("scf.execute_region", "memref.alloca_scope")


@dataclass(frozen=True, slots=True)
class Edge:
    label: str
    passed: list[str]
    case: int | None = None


def is_exit(op: Op) -> bool:
    return op.name.endswith(("return", "yield", "terminator", "fir.result", "scf.condition"))


def yielded(block: Block) -> tuple[str, ...]:
    return block.ops[-1].operands if block.ops and is_exit(block.ops[-1]) else ()


def edges(op: Op) -> list[Edge]:
    """A branch's successors. A switch's default comes first."""
    successors = op.successors
    passed = [names for _, names in successors]
    cases: list[int] = []
    if op.generic:
        rest = list(op.operands[op.name not in BRANCHES[:2] :])
        counts = op.segment_sizes[1:] or [len(rest)]
        if op.name.endswith("switch"):
            counts = counts[:1] + integers_in(op.attribute("case_operand_segments"))
            cases = integers_in((op.attribute("case_values") or "").partition(":")[0])
        passed = [rest[sum(counts[:i]) : sum(counts[: i + 1])] for i in range(len(successors))]
    elif op.name.endswith("switch"):
        cases = [int(case) for case in re.findall(r"(?<![\w%^])(-?\d{1,30})\s*:\s*\^", op.body)]
    values = [None, *cases, *[None] * len(successors)]
    return [Edge(s[0], p, v) for s, p, v in zip(successors, passed, values, strict=False)]


def loop_operands(op: Op) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A counted loop's bounds, and the first values of what it carries."""
    split = len(op.operands) - max(0, len(op.arguments()) - 1)
    return op.operands[:split], op.operands[split:]


def control_operands(op: Op) -> tuple[str, ...]:
    """The operands that decide where a region op or a terminator goes."""
    if op.name in COUNTED_LOOPS:
        return loop_operands(op)[0]
    if op.name in (*BRANCHES[2:], "scf.condition"):
        return op.operands[:1]
    return op.operands if op.name in (*CHOICES, *_STEERED_BY_OPERANDS) else ()


def flows(op: Op) -> Iterator[tuple[str, str]]:
    """Each (source, destination) pair of names that an op with regions connects."""
    ends = [[yielded(block) for block in region] for region in op.regions]
    if op.name in COUNTED_LOOPS:
        carried = op.arguments()[1:]
        for sources in (loop_operands(op)[1], *ends[0]):
            yield from zip(sources[::-1], carried[::-1], strict=False)
        # Counted from the end, as a fir.do_loop may put its final index first.
        yield from zip(carried[::-1], op.results[::-1], strict=False)
    elif op.name == "scf.while" and len(ends) == 2:
        for sources in (op.operands, *ends[1]):
            yield from zip(sources, op.arguments(0), strict=False)
        for destinations in (op.arguments(1), op.results):
            yield from zip(ends[0][-1][1:], destinations, strict=False)
    elif op.name in (*CHOICES, *SCOPES):
        for sources in (each for region in ends for each in region):
            yield from zip(sources, op.results, strict=False)
    for region in op.regions:
        if len(region) > 1:
            arguments = {block.label: [a.name for a in block.arguments] for block in region}
            for block in region:
                if block.ops and block.ops[-1].name in BRANCHES:
                    for edge in edges(block.ops[-1]):
                        yield from zip(edge.passed, arguments.get(edge.label, ()), strict=False)


def mixed_list(op: Op, text: str | None, key: str, operands: Iterator[str]) -> list[int | str]:
    """A list of numbers and values: `text` in custom syntax, or else the attribute `key`."""
    if op.generic:
        return [next(operands) if n <= -(1 << 31) else n for n in integers_in(op.attribute(key))]
    return [(values_in(i) or integers_in(i))[0] for i in brackets.split(text or "")]
