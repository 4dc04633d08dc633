"""`missing-wait` for a load in AMD's inline assembly, which LLVM takes to be done at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ldsx.checks.problems import Fact, Note, Problem
from ldsx.hardware.counters import spell_wait, wait_counts
from ldsx.hardware.targets import Target
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Assembly, Wait
from ldsx.syntax.ops import Op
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
    """Any wait on the load's counter is taken to be enough: only machine code shows the count."""
    target = analysis.kernel.target
    for instr in (each for body in analysis.kernel.bodies for each in body.having("assembly")):
        if (program := instr.payload_if(Assembly)) and (counter := program.unwaited):
            if use := _early_use(instr, counter == "ds", target):
                usual = "lgkmcnt" if counter == "ds" else "vmcnt"
                wait = spell_wait(f"{counter}cnt" if target.generation >= 12 else usual, 0)
                fact = UnwaitedValue(instr.op, wait)
                # A wait that LLVM adds for another load may happen to cover it.
                yield Problem(fact, use.op, "warning", likeness=UnwaitedValue)


def _early_use(load: Instr, is_lds: bool, target: Target) -> Instr | None:
    def waits(instr: Instr) -> bool:
        if instr.row.effect != "orders":
            return instr.row.opcode == "call"
        payload = instr.decoded.payload
        if isinstance(payload, Assembly) and payload.reaches_lds:
            return True
        for step in payload.steps if isinstance(payload, Assembly) else [payload]:
            if isinstance(step, Wait):
                given = {name: n if isinstance(n, int) else 0 for name, n in step.counts}
                counts = wait_counts(given, target)
                if (counts.lds if is_lds else counts.memory) is not None:
                    return True
        return bool(instr.decoded.unreadable)

    return early_use(load, waits)
