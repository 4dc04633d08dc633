"""`missing-wait` for a load in AMD's inline assembly, which LLVM takes to be done at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from ldsx.checks.problems import Fact, Note, Problem
from ldsx.hardware.counters import spell_wait, wait_counts
from ldsx.hardware.targets import Target
from ldsx.ir.engines.amdgcn import queue_of
from ldsx.ir.folding import constant_in
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Assembly, Formula, MemoryAccess, Wait
from ldsx.syntax.ops import Op
from ldsx.syntax.types import WORKGROUP
from ldsx.trace.analysis import Analysis
from ldsx.trace.waiting.first_uses import early_use


class UnwaitedValue(Fact):
    code = "missing-wait"
    load: Op
    wait: str

    def words(self) -> str:
        return (
            "this uses a value that inline assembly may still be loading, which LLVM does not wait "
            f"for: it needs `{self.wait}` first"
        )

    def notes(self) -> Iterable[Note]:
        yield self.load, "the load"


def check_inline_loads(analysis: Analysis) -> Iterator[Problem]:
    target = analysis.kernel.target
    for instr in (each for body in analysis.kernel.bodies for each in body.having("assembly")):
        if (program := instr.payload_if(Assembly)) and program.unwaited:
            queue, age = program.unwaited
            if use := early_use(instr, age, partial(_aged, queue, target)):
                counters = ("lgkmcnt", "dscnt") if queue == "lds" else ("vmcnt", "loadcnt")
                fact = UnwaitedValue(instr.op, spell_wait(counters[target.generation >= 12], 0))
                # A wait that LLVM adds for another load may happen to cover it.
                yield Problem(fact, use.op, "warning", likeness=UnwaitedValue)


def _aged(queue: str, target: Target, instr: Instr, age: int) -> int | None:
    """Each 4 bytes of an ordinary access count as one: only machine code has the true count."""
    payload = instr.decoded.payload
    if instr.row.opcode == "call" or (instr.row.effect == "orders" and instr.decoded.unreadable):
        return None
    if isinstance(payload, MemoryAccess):
        is_alike = (payload.space == WORKGROUP) == (queue == "lds")
        return age + is_alike * max(1, payload.width // 4)
    if isinstance(payload, Assembly) and payload.reaches_lds:
        return None
    for step in payload.steps if isinstance(payload, Assembly) else [payload]:
        if isinstance(step, Wait):
            counts = wait_counts({name: _count(instr, n) for name, n in step.counts}, target)
            if (count := counts.lds if queue == "lds" else counts.memory) is not None:
                if count <= age:
                    return None
        age += queue_of(step) == queue
    return age + (instr.row.opcode == ("shuffle" if queue == "lds" else "direct_load"))


def _count(wait: Instr, count: Formula) -> int:
    """One that is not a constant is taken to do."""
    return (None if isinstance(count, tuple) else constant_in(wait, count)) or 0
