"""Products and quotients of two unknowns, as a few facts in place of their circuits.

A solver is slow to show even that `i % n < n` from a divider's gates. What cannot hold when only
these facts are known of a result cannot hold at all.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import z3

from ldsx.prove.expressions.deciding import Expression

_Facts = Callable[[Expression, Expression, Expression], list[Expression]]


def _product(a: Expression, b: Expression, result: Expression) -> list[Expression]:
    pairs = (a, b), (b, a)
    return [z3.Implies(x == n, result == (y if n else 0)) for x, y in pairs for n in (0, 1)]


def _unsigned_remainder(a: Expression, b: Expression, result: Expression) -> list[Expression]:
    return [
        z3.If(b == 0, result == 0, z3.ULT(result, b)),
        z3.If(z3.ULT(a, b), result == a, z3.ULE(result, a)),
    ]


def _remainder(a: Expression, b: Expression, result: Expression) -> list[Expression]:
    return [
        z3.If(b == 0, result == 0, z3.Implies(b > 0, z3.And(-b < result, result < b))),
        z3.If(a < 0, z3.And(a <= result, result <= 0), z3.And(result >= 0, result <= a)),
        z3.Implies(z3.And(a >= 0, a < b), result == a),
    ]


def _unsigned_quotient(a: Expression, b: Expression, result: Expression) -> list[Expression]:
    return [z3.ULE(result, a), (result == 0) == z3.Or(b == 0, z3.ULT(a, b))]


def _quotient(a: Expression, b: Expression, result: Expression) -> list[Expression]:
    return [z3.Implies(z3.And(a >= 0, b >= 0), z3.And(_unsigned_quotient(a, b, result)))]


FACTS: dict[str, _Facts] = {
    "mul": _product,
    "urem": _unsigned_remainder,
    "srem": _remainder,
    "udiv": _unsigned_quotient,
    "sdiv": _quotient,
}


class Products:
    def __init__(self) -> None:
        self._noted: list[tuple[Expression, Expression, list[Expression]]] = []
        """Each result, the variable that stands for it, and its facts. Operands come first."""

    def note(self, result: Expression, facts: list[Expression]) -> None:
        self._noted.append((result, z3.FreshConst(result.sort()), facts))

    def loosened(self, conditions: Sequence[Expression]) -> list[Expression] | None:
        """What follows from these, with none of the results in it. None if they have none."""
        whole = given = z3.And(*conditions)
        for result, variable, facts in reversed(self._noted):
            if not z3.substitute(whole, (result, variable)).eq(whole):
                whole = z3.substitute(z3.And(whole, *facts), (result, variable))
        return None if whole is given else [whole]
