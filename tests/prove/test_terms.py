"""Simplified terms, their ranges and z3's reading of them all agree with plain arithmetic."""

import random
from itertools import pairwise

import numpy as np
import pytest

from ldsx.ir.integers import FUNCTIONS, PREDICATES, wrap
from ldsx.prove.expressions.algebra import (
    apply,
    compare,
    narrowed,
    select,
    substituted,
    truth,
    zero_extended,
)
from ldsx.prove.expressions.logic import both, either, given, implies, negated
from ldsx.prove.expressions.solver import Solver
from ldsx.prove.expressions.terms import UNIFORM, Symbol, Terms

THREADS = 96
OPERATIONS = (
    "add add sub mul and or xor shl lshr ashr udiv urem sdiv srem floordiv ceildiv mod "
    "smin smax umin umax smul24 umul24 umulhi smulhi"
).split()
NUMBERS = 0, 1, 2, 3, 4, 7, 8, 16, 63, 64, 255, 256, 1000, -1, -8, -256, 2**31 - 1, -(2**31)
ROUNDINGS = (
    [("and", -4)],
    [("ashr", 3), ("shl", 3)],
    [("lshr", 1), ("mul", 2)],
    [("sdiv", 6), ("mul", 6)],
    [("udiv", 3), ("mul", 3)],
    [("umulhi", wrap(0xAAAAAAAB, 32)), ("lshr", 1), ("mul", 3)],
    [("umulhi", 0x24924925), ("lshr", 1), ("mul", 14)],
)
RANGES = (0, 2**23), (-(2**31), 2**31 - 1), (0, 255), (-5, 5)


class Poison(Exception):
    pass


class Expressions:
    """Makes each random expression twice: as a term, and as its value in every thread."""

    def __init__(self, seed):
        self.random, self.table = random.Random(seed), Terms(THREADS, 32)
        self.values = {}
        for number, (low, high) in enumerate(RANGES):
            symbol = self.table.symbol(number, Symbol("argument"), 32, UNIFORM, (low, high, -1))
            near = [n for n in (*NUMBERS, low, high) if low <= n <= high]
            self.values[symbol] = self.random.choice([*near, self.random.randint(low, high)])

    def leaf(self):
        kind, threads = self.random.randrange(4), np.arange(THREADS)
        if kind == 0:
            lanes = self.random.choice([threads, threads * 4, threads % 7, threads // 32 ^ 5])
            return self.table.constant(lanes), lanes
        if kind == 1:
            number = self.random.choice(NUMBERS)
            return self.table.constant(number), np.full(THREADS, number)
        symbol = self.random.choice(list(self.values))
        return symbol, np.full(THREADS, self.values[symbol])

    def condition(self, depth):
        if depth > 1 and self.random.random() < 0.5:
            (a, x), (b, y) = self.condition(depth - 1), self.condition(depth - 1)
            return self.random.choice(
                [(both(a, b), x & y), (either(a, b), x | y), (negated(a), ~x)]
            )
        name, (a, x), (b, y) = self.random.choice(list(PREDICATES)), *self.pair(depth - 1)
        return compare(name, a, b, 32), PREDICATES[name](x, y, 32)

    def pair(self, depth):
        return self.number(depth), self.number(depth) if self.random.random() < 0.4 else self.leaf()

    def number(self, depth):
        if depth <= 0:
            return self.leaf()
        kind, ((a, x), (b, y)) = self.random.random(), self.pair(depth - 1)
        if kind < 0.15:
            test, holds = self.condition(depth)
            return select(test, a, b), np.where(holds, x, y)
        if kind < 0.25:
            return zero_extended(narrowed(a, 8), 8), x & 255
        if kind < 0.35:
            return self.remainder(a, x)
        if kind < 0.42:
            name = self.random.choice(["ctpop", "ctlz", "cttz", "ffs"])
            return apply(name, [a], 32), FUNCTIONS[name][1](x, 32)
        name = self.random.choice(OPERATIONS)
        if name in ("shl", "lshr", "ashr"):
            b, y = apply("and", [b, self.table.constant(31)], 32), y & 31
        elif "div" in name or "rem" in name or name == "mod":
            if (y == 0).any() or ((y == -1) & (x == -(2**31))).any():
                raise Poison
        return apply(name, [a, b], 32), wrap(FUNCTIONS[name][1](x, y, 32), 32)

    def remainder(self, a, x):
        """In one of the ways that compilers write it."""

        def step(name, pair, number):
            value = wrap(FUNCTIONS[name][1](pair[1], number, 32), 32)
            return apply(name, [pair[0], self.table.constant(number)], 32), value

        divisor, y = self.leaf()
        if self.random.random() < 0.3 and (y > 0).all():
            quotient = apply(name := self.random.choice(["udiv", "sdiv"]), [a, divisor], 32)
            whole = apply("mul", [quotient, divisor], 32)
            return apply("sub", [a, whole], 32), wrap(x - FUNCTIONS[name][1](x, y, 32) * y, 32)
        rounded = a, x
        for name, number in self.random.choice(ROUNDINGS):
            rounded = step(name, rounded, number)
        return apply("sub", [a, rounded[0]], 32), wrap(x - rounded[1], 32)

    def several(self, make, count):
        for _ in range(count):
            try:
                yield make(self.random.randint(1, 4))
            except Poison:
                continue

    def evaluated(self, term):
        constants = {symbol: self.table.constant(n) for symbol, n in self.values.items()}
        return np.broadcast_to(substituted([term], constants)[0].data, THREADS)


@pytest.mark.parametrize("seed", range(12))
def test_a_term_has_the_value_range_and_bits_of_its_expression(seed):
    made = Expressions(seed)
    for term, value in made.several(made.number, 150):
        assert (made.evaluated(term) == value).all(), term
        assert term.low <= value.min() and value.max() <= term.high, term
        assert not (value & ~term.ones).any(), term
        assert term.varies or (value == value[0]).all(), term


@pytest.mark.parametrize("seed", range(4))
def test_conditions_keep_their_meaning(seed):
    made = Expressions(seed)
    conditions = list(made.several(made.condition, 60))
    for (a, x), (b, y) in pairwise(conditions):
        assert ((made.evaluated(a) != 0) == x).all(), a
        assert ((made.evaluated(given(a, b)) != 0) == x)[y].all()
        assert either(both(a, b), both(a, negated(b))) is truth(a)
        assert not implies(a, b) or y[x].all()


@pytest.mark.parametrize("seed", range(4))
def test_the_solver_finds_a_terms_value_and_no_other(seed):
    made, solver = Expressions(seed), Solver()
    number = made.table.constant
    fixed = [compare("eq", symbol, number(value)) for symbol, value in made.values.items()]
    for term, value in made.several(made.number, 25):
        thread = made.random.randrange(THREADS)
        is_thread = compare("eq", number(np.arange(THREADS)), number(thread))
        question = solver.question([is_thread, *fixed], [compare("sle", term, number(term.high))])
        assert question.can_hold() and question.value(term) == value[thread], term


@pytest.mark.parametrize("least", [0, 1, 17, 64, 1025, 3841, 100_003])
def test_the_solver_finds_the_least_value(least):
    table = Terms(64, 64)
    n = table.symbol("n", Symbol("argument"), 32, UNIFORM)
    question = Solver().question([compare("sge", n, table.constant(least))])
    assert question.least(n, 0) == least
    assert question.greatest(n, least + 5) == least + 5
