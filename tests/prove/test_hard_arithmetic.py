"""Products and quotients of two unknowns, long tests of data, and pointers that may be global.

Each expected verdict is worked out from the source, and each proved kernel has a faulty twin.
"""

import pytest
import z3

from ldsx.prove.expressions.products import FACTS
from tests.prove.kernels import checked, compiled

BITS = 5


def signed(n):
    return (n + 16) % 32 - 16


def towards_zero(a, b):
    return int(signed(a) / signed(b))


PLAINLY = {
    "mul": lambda a, b: a * b,
    "udiv": lambda a, b: b and a // b,
    "urem": lambda a, b: b and a % b,
    "sdiv": lambda a, b: b and towards_zero(a, b),
    "srem": lambda a, b: b and signed(a) - towards_zero(a, b) * signed(b),
}


@pytest.mark.parametrize("op", FACTS)
def test_what_stands_in_for_a_circuit_holds_for_all_operands(op):
    a, b, result = z3.BitVecs("a b result", BITS)
    pairs = [(x, y) for x in range(1 << BITS) for y in range(1 << BITS)]
    solver = z3.Solver()
    solver.add(z3.Or([z3.And(a == x, b == y, result == PLAINLY[op](x, y)) for x, y in pairs]))
    solver.add(z3.Not(z3.And(FACTS[op](a, b, result))))
    assert solver.check() == z3.unsat


def verdict(body):
    return checked(compiled(body))[0].verdict


@pytest.mark.parametrize(("divisor", "expected"), [("n", "proved"), ("(n + 1)", "faulty")])
def test_a_remainder_stays_below_its_divisor(divisor, expected):
    body = f"""if (n < 1 || n > 256) return;
      if (T < n) s[T] = in[T];
      sync();
      a = s[(unsigned)(B * m + T) % {divisor}];"""
    assert verdict(body) == expected


@pytest.mark.parametrize(("barrier", "expected"), [("sync();", "proved"), ("", "faulty")])
@pytest.mark.parametrize("test", ["T < 200", "T < n", "ids[T] > 0", "n > 7"])
def test_a_pointer_may_lead_into_lds_in_only_some_threads(test, barrier, expected):
    body = f"""s[T] = in[T]; {barrier}
      const float *from = {test} ? s + 255 - T : in + T;
      a = *(volatile const float *)from;"""
    assert verdict(body) == expected


@pytest.mark.parametrize(("limit", "expected"), [(256, "proved"), (257, "faulty")])
def test_only_the_threads_that_chose_lds_are_held_to_its_bytes(limit, expected):
    body = f"""s[T] = in[T]; sync();
      const float *from = T + 100 < {limit} ? s : in;
      a = ((volatile const float *)from)[T + 100];"""
    assert verdict(body) == expected


@pytest.mark.parametrize(("source", "expected"), [("s", "proved"), ("in", "incomplete")])
def test_data_that_came_from_global_memory_is_not_taken_for_that_of_lds(source, expected):
    body = f"""if (T == 0) s[0] = in[n];
      sync();
      const float *from = T < 64 ? s : {source};
      float value = *(const float *)from;
      s[1] = value;
      sync();
      a = s[1];"""
    assert verdict(body) == expected


@pytest.mark.parametrize(("barrier", "expected"), [("sync();", "proved"), ("", "faulty")])
def test_a_long_test_of_data_costs_two_paths(barrier, expected):
    tests = " | ".join(f"(ids[B + {n}] > {n}) & (ids[B + {n + 20}] != m)" for n in range(10))
    body = f"if ({tests}) return; s[T] = in[T]; {barrier} a = s[255 - T];"
    assert verdict(body) == expected


@pytest.mark.parametrize(
    ("count", "least"),
    [("__builtin_ctz(n << 7 | 1 << 30)", 7), ("__builtin_clz(n & 255 | 1)", 24), ("__builtin_popcount(n | 7)", 3)],
)  # fmt: skip
def test_a_bit_count_is_known_exactly(count, least):
    def verdict(less):
        return checked(compiled(f"s[T] = in[T]; sync(); a = s[{count} - {less}];"))[0]

    assert (verdict(least).verdict, verdict(least).requires) == ("proved", ())
    assert verdict(least + 1).verdict != "proved" or verdict(least + 1).requires


def test_loaded_indices_that_must_fit_each_other_are_no_finding():
    filled = "s[T] = s[T + 256] = in[T]; sync();"
    kernel, faults = checked(compiled(f"{filled} a = s[T - ids[T] * ids[T + 256]];"))
    assert kernel.verdict != "proved" and not faults
    for index in ("ids[T] ? T + 257 : T", "2 * T + 1 + ids[T]"):
        _, faults = checked(compiled(f"{filled} a = s[{index}];"))
        assert [each.code for each in faults] == ["out-of-bounds"]
