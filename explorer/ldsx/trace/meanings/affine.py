"""The affine dialect's index arithmetic."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce

from ldsx.ir.flows import mixed_list
from ldsx.ir.integers import BINARY, PREDICATES, Binary, wrap
from ldsx.syntax import brackets
from ldsx.syntax.affine import AffineMap, Expression, parse_map
from ldsx.syntax.ops import Op
from ldsx.trace.machine import Machine
from ldsx.trace.registry import Run, means
from ldsx.trace.values import ZERO, Int, UndecidedError, Unknown, Value, integer

_OPERATORS: dict[str, Binary] = {
    "+": BINARY["arith.addi"],
    "-": BINARY["arith.subi"],
    "*": BINARY["arith.muli"],
    "floordiv": BINARY["arith.floordivsi"],
    "ceildiv": BINARY["arith.ceildivsi"],
    "mod": lambda a, b, bits: a % b,
    "min": BINARY["arith.minsi"],
    "max": BINARY["arith.maxsi"],
    "and": BINARY["arith.andi"],
    ">=": PREDICATES["sge"],
    "<=": PREDICATES["sle"],
    "==": PREDICATES["eq"],
}


def operate(operator: str, a: Int, b: Int) -> Int:
    result = _OPERATORS[operator](a.value, b.value, 64)
    if result is None:
        raise UndecidedError(Unknown("a division by zero"))
    return a.derive(b, wrap(result, 64))


def evaluate(expression: Expression, variables: Mapping[str, Value]) -> Int:
    if isinstance(expression, int):
        return Int(expression)
    if isinstance(expression, str):
        return integer(variables[expression])
    operator, left, right = expression
    return operate(operator, evaluate(left, variables), evaluate(right, variables))


def apply_map(map: AffineMap, operands: Sequence[Value]) -> list[Int]:
    variables = dict(zip(map.variables, operands, strict=True))
    return [evaluate(result, variables) for result in map.results]


def map_in(text: str | None, machine: Machine) -> AffineMap:
    found = parse_map(machine.aliases.expand(text or ""))
    if found is None:
        raise ValueError(text)
    return found


def combine(operator: str, values: Sequence[Int]) -> Int:
    return reduce(lambda a, b: operate(operator, a, b), values)


def resolve(items: Sequence[int | str], machine: Machine) -> list[Value]:
    """The values of a list of numbers and names."""
    return [Int(item) if isinstance(item, int) else machine.values([item])[0] for item in items]


@means("affine.apply", "affine.min", "affine.max")
def _apply(op: Op, machine: Machine) -> Run:
    map, operator = map_in(op.body, machine), op.name[-3:]
    return lambda *operands: combine(operator, apply_map(map, operands))


@means("affine.delinearize_index")
def _delinearize(op: Op, machine: Machine) -> Run:
    listed = brackets.group_after(op.body, "into")
    basis = mixed_list(op, listed, "static_basis", iter(op.operands[1:]))
    inner = basis[len(basis) - len(op.results) + 1 :]  # the outermost bound changes nothing

    def run(index: Value, *_: Value) -> list[Value]:
        rest, digits = integer(index), list[Value]()
        for size in map(integer, reversed(resolve(inner, machine))):
            digits.append(operate("mod", rest, size))
            rest = operate("floordiv", rest, size)
        return [rest, *reversed(digits)]

    return run


@means("affine.linearize_index")
def _linearize(op: Op, machine: Machine) -> Run:
    if op.generic:
        count = op.segment_sizes[0]
    else:
        count = len(brackets.split(brackets.groups(op.body, "[")[0]))
    listed = brackets.group_after(op.body, "by")
    basis = mixed_list(op, listed, "static_basis", iter(op.operands[count:]))
    sizes = [0, *basis[len(basis) - count + 1 :]]

    def run(*operands: Value) -> Value:
        total = ZERO
        for digit, size in zip(operands, resolve(sizes, machine), strict=False):
            total = total * integer(size) + integer(digit)
        return total

    return run
