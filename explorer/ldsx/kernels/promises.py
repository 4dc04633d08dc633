"""What a kernel's own `llvm.assume` calls say of its arguments, so that samples can meet them."""

from __future__ import annotations

from ldsx.base.assumptions import Condition, names_in
from ldsx.ir.instr import Variable
from ldsx.ir.integers import BINARY
from ldsx.ir.payloads import Arithmetic, Constant
from ldsx.kernels.bodies import Body

_DEEPEST = 8


def promised(body: Body) -> list[Condition]:
    """Those that every launch passes, and that speak only of arguments."""
    calls = body.having("assume")
    entry = set(body.root.regions[0][0].instrs) if calls else ()
    found = (
        _condition(body, each.operands[0], _DEEPEST)
        for each in calls
        if each in entry and each.operands
    )
    return [each for each in found if each is not None and names_in(each)]


def _condition(body: Body, variable: Variable, depth: int) -> Condition | None:
    if not (instr := variable.definer):
        return variable.name[1:] if variable in body.root.arguments() else None
    if constant := instr.payload_if(Constant):
        return (
            number
            if isinstance(number := constant.elements[0], int) and instr.row.opcode == "constant"
            else None
        )
    sides = [_condition(body, each, depth - 1) for each in instr.operands] if depth else []
    if instr.row.opcode == "convert" and sides:
        return sides[0]
    function = instr.payload_if(Arithmetic)
    if function and (
        instr.row.opcode == "compare"
        or (instr.row.opcode == "integer" and function.function in BINARY)
    ):
        if len(sides) == 2 and sides[0] is not None and sides[1] is not None:
            return function.function, sides[0], sides[1]
    return None
