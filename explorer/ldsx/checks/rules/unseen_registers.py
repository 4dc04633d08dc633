"""`not-analysed` in machine code: registers and lanes that are used out of ldsx's sight."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from ldsx.checks.problems import Problem
from ldsx.checks.rules.coverage import Unfollowed
from ldsx.ir.amdgcn.parts import indexed_among, indexed_registers
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.amdgcn.operands import EXEC, Register
from ldsx.syntax.amdgcn.ops import FunctionOp, InstructionOp
from ldsx.trace.registers.in_flight import InFlight


class UnseenUse(Unfollowed):
    load: InstructionOp
    is_indexed: bool

    def words(self) -> str:
        which = "that M0 picks here" if self.is_indexed else "that is used after this jump"
        return f"ldsx cannot tell whether {self.load.name} is still loading a register {which}"


class SpareLanes(Unfollowed):
    threads: int

    def words(self) -> str:
        return (
            f"this turns on lanes that a block of {self.threads} threads does not launch, "
            "and ldsx does not follow what they do"
        )


def check_unseen_uses(flow: InFlight) -> Iterator[Problem]:
    """Loads are followed within a function, and into the registers that an instruction names."""
    blocks, edges = flow.function.blocks, flow.function.edges
    indexed = {ops[index] for ops in blocks for index in indexed_among(ops)[0]}
    ends = ((ops[-1], None in targets) for ops, targets in zip(blocks, edges, strict=True))
    leaving = {
        op for op, leaves in ends if leaves or (op.landing and op.instruction.flow == "call")
    }
    chosen = indexed | leaving
    for op, ages in flow.states(chosen.__contains__).items() if chosen else ():
        if op in indexed:
            read, written = indexed_registers(op.instruction)
            ages = {each: 0 for each in ages if each.op.instruction.writes & (read | written)}
        elif op.landing:
            callee, block = op.landing
            waits = takewhile(lambda each: each.name.startswith("s_wait"), callee.blocks[block])
            ages = flow.after(waits, ages)
        if pending := next(iter(ages), None):
            yield Problem(UnseenUse(pending.op, op in indexed), op, likeness=op in indexed)


def check_spare_lanes(function: FunctionOp, kernel: Kernel) -> Iterator[Problem]:
    """A block's last wave may have lanes that are no threads, until EXEC is set outright."""
    if not (launched := kernel.threads % kernel.target.wave):
        return
    for op in (op for ops in function.blocks for op in ops):
        match op.instruction.name, op.instruction.operands:
            case "s_mov_b32" | "s_mov_b64", (Register() as to, int(bits)) if to.first & ~1 == EXEC:
                lanes = (bits & (1 << 32 * to.count) - 1) << 32 * (to.first - EXEC)
                if lanes % (1 << kernel.target.wave) >> launched:
                    yield Problem(SpareLanes(kernel.threads), op, likeness=SpareLanes)
