"""Machine code that calls the device libraries before it is linked, or divides by an argument."""

import pytest

from ldsx import Document, Options
from tests.machine import programs
from tests.machine.texts import faults, verdict
from tests.sources import hip

CHIPS = ["gfx90a", "gfx942", "gfx1100", "gfx1201"]
DECLARED = """extern "C" { DEVICE unsigned long __ockl_get_local_id(unsigned), __ockl_get_local_size(unsigned);
  DEVICE unsigned __ockl_lane_u32(), __ockl_mul24_u32(unsigned, unsigned), elsewhere(unsigned);
  DEVICE float __ocml_exp_f32(float), __ocml_pow_f32(float, float);
  DEVICE float __ocml_frexp_f32(float, int *); }"""


def compiled(body, chip="gfx942", **options):
    head = "KERNEL k(float *in, float *out, int n, int m) { __shared__ volatile float s[1024];"
    text = hip(f"{DECLARED} {head} {body} }}", "-O2", chip=chip, form="-S")
    return Document(text, "k.s", Options(**options))


@pytest.mark.parametrize("chip", CHIPS)
def test_ids_and_products_come_back_from_the_library(chip):
    document = compiled(
        """int kept = T * 3; s[__ockl_get_local_id(0) + __ockl_get_local_size(0)] = 0;
        s[__ockl_lane_u32()] = 0; s[__ockl_mul24_u32(T, 2)] = __ocml_exp_f32(*in); s[kept] = 0;""",
        chip,
    )
    wave = 64 if chip.startswith("gfx9") else 32
    expected = [[t + 256, t % wave, 2 * t, 3 * t] for t in range(256)]
    assert programs.traced(document.analysis()) == expected


@pytest.mark.parametrize("chip", CHIPS)
def test_a_math_function_is_no_barrier(chip):
    body = "s[T] = in[T]; {} float e = __ocml_exp_f32(*in); out[T] = e + s[255 - T];"
    assert verdict(compiled(body.format("sync();"), chip)) == "proved"
    assert [code for code, _ in faults(compiled(body.format(""), chip))] == ["race"]


@pytest.mark.parametrize(("exponent", "is_racy"), [("n", False), ("T", True)])
def test_a_math_function_gives_equal_results_only_for_equal_arguments(exponent, is_racy):
    document = compiled(f"s[T % 64] = __ocml_pow_f32(T % 64, {exponent}); sync(); *out = s[3];")
    assert (verdict(document) == "proved") != is_racy


@pytest.mark.parametrize(
    "call", ["s[elsewhere(T)] = 0;", "s[T] = __ocml_frexp_f32(*in, (int *)s + n);"]
)
def test_any_other_call_is_not_followed(call):
    assert verdict(compiled(call)) == "incomplete"


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(("n", "m"), [(100, 7), (100, -7), (-2_000_000_000, 1_234_567), (0, 1)])
def test_division_rounds_as_in_c(chip, n, m):
    document = compiled(
        """int a = T - n; s[a / m & 1023] = 0; s[(a + 1) % m & 1023] = 0;
        s[(unsigned)a / m & 1023] = 0; s[(unsigned)(a + 1) % m & 1023] = 0;""",
        chip,
        values=(("arg2", n), ("arg3", m)),
    )

    def words(a):
        rest = a + 1 - int((a + 1) / m) * m
        return int(a / m), rest, a % 2**32 // (m % 2**32), (a + 1) % 2**32 % (m % 2**32)

    expected = [[each & 1023 for each in words(t - n)] for t in range(256)]
    assert programs.traced(document.analysis()) == expected


@pytest.mark.parametrize("chip", CHIPS)
def test_a_remainder_is_proved_to_stay_below_its_dividend(chip):
    body = "s[T] = in[T]; sync(); out[T] = s[(T + {}u) % n];"
    assert verdict(compiled(body.format(0), chip)) == "proved"
    assert faults(compiled(body.format(1), chip))
