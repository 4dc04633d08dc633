"""Folding the integers that a function computes from constants alone."""

from __future__ import annotations

from ldsx.ir import integers
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.payloads import Arithmetic, Constant, Conversion, Immediate
from ldsx.syntax.types import Scalar, width_of

_MAX_DEPTH = 200


def constant_of(variable: Variable) -> int | None:
    return _fold(variable, {}, 0)


def constant_in(instr: Instr, immediate: Immediate | None) -> int | None:
    if immediate is None or isinstance(immediate, int):
        return immediate
    return constant_of(instr.operands[immediate.position])


def _fold(variable: Variable, known: dict[Variable, int | None], depth: int) -> int | None:
    instr = variable.definer
    if instr is None or instr.row.opcode not in ("constant", "convert", "integer"):
        return None
    if variable not in known and depth < _MAX_DEPTH:
        known[variable] = None  # ends a cycle
        values = [_fold(each, known, depth + 1) for each in instr.operands]
        known[variable] = _apply(instr, [each for each in values if each is not None])
    return known.get(variable)


def _apply(instr: Instr, values: list[int]) -> int | None:
    match instr.decoded.payload, values:
        case Constant(Scalar(bits=bits), (int(number),)), []:
            return int(integers.wrap(number, bits))
        case Conversion(Scalar() as source, Scalar() as result, signed), [number]:
            widened = number if signed else integers.unsigned(number, source.bits)
            whole = source.is_integer and result.is_integer
            return int(integers.wrap(widened, result.bits)) if whole else None
        case Arithmetic(function, operand_type), _ if len(values) == len(instr.operands):
            arity, compute = integers.FUNCTIONS[function]
            value = compute(*values, width_of(operand_type)) if len(values) == arity else None
            return None if value is None else int(integers.wrap(value, width_of(operand_type)))
    return None
