"""Intervals hold every result that integer arithmetic, and whole kernels, can give."""

import random

import numpy as np
import pytest

from ldsx import Document, Options
from ldsx.fixes.safety.intervals import Interval, operate, satisfying
from ldsx.fixes.safety.ranges import Ranges
from ldsx.fixes.safety.structure import Structure
from ldsx.ir.integers import BINARY, FORMULA_OPERATORS, PREDICATES, wrap
from ldsx.trace.values import Int
from tests.gpu.random_kernels import RandomKernel
from tests.kernels import mlir_opt

OPERATORS = (
    *("add", "sub", "mul", "and", "or", "xor", "udiv", "urem", "sdiv", "srem", "floordiv", "mod"),
    *("ceildiv", "uceildiv", "shl", "ashr", "lshr", "smin", "smax", "umin", "umax"),
)
BITS = 8


def some_interval(pick):
    unit = 1 << pick.randrange(5)
    low = pick.choice((0, 1, pick.randint(0, 9), pick.randint(-128, 127)))
    high = min(low + unit * pick.choice((0, 0, 1, 3, 12)), 127)
    interval = Interval(low, high, unit).between(low, high)
    return interval, range(interval.low, interval.high + 1, unit)


def holds(interval, number):
    return interval.low <= number <= interval.high and (number - interval.low) % interval.unit == 0


@pytest.mark.parametrize("operator", OPERATORS)
def test_arithmetic(operator):
    pick, narrowed = random.Random(operator), 0
    for _ in range(600):
        (a, xs), (b, ys) = some_interval(pick), some_interval(pick)
        result = operate(operator, a, b, BITS)
        narrowed += result != Interval.anything(BITS)
        exact = ((BINARY | FORMULA_OPERATORS)[operator](x, y, BITS) for x in xs for y in ys)
        assert all(holds(result, wrap(each, BITS)) for each in exact if each is not None), (a, b)
    assert narrowed


@pytest.mark.parametrize("predicate", PREDICATES)
def test_conditions(predicate):
    pick, narrowed = random.Random(predicate), 0
    for _ in range(600):
        (a, xs), (b, ys) = some_interval(pick), some_interval(pick)
        part = satisfying(a, predicate, b)
        narrowed += part != a
        assert all(holds(part, x) for x in xs for y in ys if PREDICATES[predicate](x, y, BITS))
    assert narrowed


def test_runs_within_groups():
    pick, answers = random.Random(0), set()
    for _ in range(2000):
        (interval, starts), length, group = (
            some_interval(pick),
            pick.randint(1, 8),
            1 << pick.randrange(6),
        )
        answers.add(within := interval.starts_runs_within(length, group))
        assert not within or all(x // group == (x + length - 1) // group for x in starts)
    assert answers == {True, False}


@pytest.mark.parametrize("seed", range(10))
def test_every_operand_in_a_run_lies_in_its_range(seed):
    """These kernels' runs are held to their machine code in tests/gpu."""
    text = mlir_opt(RandomKernel(seed).text, *["--convert-scf-to-cf"] * (seed % 2))
    document, bounded = Document(text), set()
    body = document.kernel().body
    ranges = Ranges(document.kernel(), Structure(body.root))

    def observe(machine, instr, operands, *_):
        for variable, value in zip(instr.operands, operands, strict=True):
            if isinstance(value, Int):
                threads = slice(None) if machine.active is None else machine.active
                interval = ranges.interval(variable, instr)
                numbers = np.unique(machine.per_thread(value.value)[threads]).tolist()
                assert all(holds(interval, each) for each in numbers), (instr.op, variable)
                bounded.add(0 < interval.high - interval.low < 64)

    for n in (0, -1, 7, 2**31 - 1, random.Random(seed).randint(-1000, 1000)):
        run = document.analysis().under(Options(values=(("arg1", n),)))
        run.retrace(frozenset(body.having("integer") + body.having("access")), observer=observe)
    assert True in bounded
