"""Index arithmetic: the formulas of affine maps, bounds and lists."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from operator import itemgetter

from ldsx.ir.instr import Instr
from ldsx.ir.integers import FORMULA_OPERATORS, wrap
from ldsx.ir.payloads import Formula, Formulas, OperandAt
from ldsx.syntax.affine import AffineMap, Expression
from ldsx.trace.machine import Machine
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import UNFOLLOWED, Int, UndecidedError, Unknown, Value, integer, not_concrete


def operate(operator: str, a: Int, b: Int) -> Int:
    result = FORMULA_OPERATORS[operator](a.value, b.value, 64)
    if result is None:
        raise UndecidedError(Unknown("a division by zero"))
    return a.derive(b, wrap(result, 64))


def combine(operator: str, values: Sequence[Int]) -> Int:
    return reduce(lambda a, b: operate(operator, a, b), values)


def evaluate(formula: Formula, operands: Sequence[Value]) -> Value:
    if isinstance(formula, OperandAt):
        return operands[formula.position]
    if isinstance(formula, int):
        return Int(formula)
    return applied(formula[0], evaluate(formula[1], operands), evaluate(formula[2], operands))


def applied(operator: str, a: Value, b: Value) -> Int | Unknown:
    if isinstance(a, Int) and isinstance(b, Int):
        return operate(operator, a, b)
    return not_concrete(operator, a, b)


def resolve(formulas: Iterable[Formula], operands: Sequence[Value]) -> list[Value]:
    return [evaluate(formula, operands) for formula in formulas]


def evaluator_of(formulas: Sequence[Formula]) -> Callable[[Sequence[Value]], Sequence[Value]]:
    """`resolve`, for a list that is run often. Most are just a run of the operands."""
    positions = [each.position for each in formulas if isinstance(each, OperandAt)]
    first = positions[0] if positions else 0
    if positions == list(range(first, first + len(formulas))):
        return itemgetter(slice(first, first + len(formulas)))
    return partial(resolve, formulas)


def apply_layout(map: AffineMap, indices: Sequence[Value]) -> list[Int]:
    """The results of a memref type's own map."""
    variables = dict(zip(map.variables, indices, strict=False))
    return [_expression(result, variables) for result in map.results]


def _expression(expression: Expression, variables: Mapping[str, Value]) -> Int:
    if isinstance(expression, int):
        return Int(expression)
    if isinstance(expression, str):
        return integer(variables.get(expression, UNFOLLOWED))
    operator, left, right = expression
    return operate(operator, _expression(left, variables), _expression(right, variables))


@transfer("formulas", most=ANY_NUMBER)
def _formulas(instr: Instr, machine: Machine) -> Run:
    results = instr.payload(Formulas).results
    return lambda *operands: resolve(results, operands)
