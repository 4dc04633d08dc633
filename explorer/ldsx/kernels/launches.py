"""Launches: the grid, block and dynamic size that host code gives a kernel."""

from __future__ import annotations

from ldsx.base.options import Dim3
from ldsx.base.records import record
from ldsx.ir.folding import constant_of
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.payloads import LaunchOperands
from ldsx.syntax.ops import Op


@record(eq=False)
class Launch:
    """What is computed at run time is None."""

    instr: Instr
    callee: tuple[str, ...]
    grid: Dim3 | None = None
    block: Dim3 | None = None
    dynamic_bytes: int | None = None
    """0 where the launch gives no size."""
    dynamic: Variable | None = None
    passed: tuple[Variable, ...] = ()
    arguments: tuple[int | None, ...] = ()

    @property
    def op(self) -> Op:
        return self.instr.op

    @property
    def dynamic_value(self) -> str | None:
        return self.dynamic.name if self.dynamic else None


def read_launch(instr: Instr) -> Launch:
    callee, parts = next(iter(instr.op.symbol_paths), ()), instr.payload_if(LaunchOperands)
    if parts is None:
        return Launch(instr, callee)

    def triple(positions: tuple[int | None, ...]) -> Dim3 | None:
        x, y, z = (0 if n is None else constant_of(instr.operands[n]) or 0 for n in positions)
        return (x, y, z) if min(x, y, z) > 0 else None

    dynamic = None if parts.dynamic is None else instr.operands[parts.dynamic]
    passed = tuple(instr.operands[position] for position in parts.arguments)
    return Launch(
        instr,
        callee,
        triple(parts.sizes[:3]),
        triple(parts.sizes[3:]),
        constant_of(dynamic) if dynamic else 0,
        dynamic,
        passed,
        tuple(map(constant_of, passed)),
    )
