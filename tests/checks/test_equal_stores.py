"""Threads that write the same bytes race only if they write different values."""

import pytest

from tests.sources import hip, judged

PRELUDE = """
#define B ((int)__builtin_amdgcn_workgroup_id_x())
typedef float Floats __attribute__((ext_vector_type(4)));
template <typename V> DEVICE V across(V v, int by) {
  return __builtin_bit_cast(V, __builtin_amdgcn_ds_bpermute((T % 64 ^ by) * 4, __builtin_bit_cast(int, v)));
}
DEVICE __attribute__((noinline)) float twice(float x) { return x * 2; }
"""
RACE, WARNING = [("error", "race")], [("warning", "race")]


def outcome(body, read="s[T % 4]", level="-O2"):
    source = f"""{PRELUDE}
KERNEL k(float *out, const float *in, int n) {{
  __shared__ float s[256], other[256];
  {body}
  sync();
  out[T] = {read};
}}"""
    verdict, found = judged(hip(source, level))
    return verdict if verdict == "incomplete" else found


@pytest.mark.parametrize(
    "body",
    [
        "s[T % 4] = in[B * n + T % 4] * n;",
        "s[T % 4] = twice(in[T % 4]);",
        "float v = 0; for (int i = 0; i < n; i++) v = v * 3 + in[i * 4 + T % 4]; s[T % 4] = v;",
        "float v = 0; for (int i = T % 4; i < n; i += 4) v += in[i]; s[T % 4] = v;",
        "float v = 1; if (in[T % 4] > 0) v = in[n + T % 4]; s[T % 4] = v;",
        "other[T] = in[T]; sync(); s[T % 4] = other[T % 4] + other[200];",
        # A butterfly gives every lane of a group the same sum.
        "float v = in[T % 64]; for (int by = 4; by < 64; by *= 2) v += across(v, by); s[T % 4] = v;",
        # Each result of this product is a column's, since all the rows of a are alike.
        "Floats c = __builtin_amdgcn_mfma_f32_16x16x4f32(in[T % 64 / 16], in[8 + T % 64 / 16 * 4 + T % 4], Floats{}, 0, 0, 0);"
        "s[T % 4] = c[2];",
        # An argmax, where each lane puts its own value first.
        """float v = in[T % 8]; int i = T % 8;
        float w = across(v, 4); int j = across(i, 4);
        s[T % 4] = (v > w) | (v == w) & (i < j) ? i : j;""",
    ],
)
def test_equal_values_are_no_race(body):
    assert outcome(body) == []


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("s[T % 4] = T / 64;", RACE),
        ("s[T % 4] = T % 64;", RACE),
        ("s[T % 4] = in[T];", WARNING),
        ("s[T % 4] = twice(in[T / 64]) + in[100];", WARNING),
        ("float v = 0; for (int i = T % 8; i < n; i += 8) v += in[i]; s[T % 4] = v;", WARNING),
        # One step of the butterfly is missing.
        ("float v = in[T % 64]; for (int by = 4; by < 32; by *= 2) v += across(v, by); s[T % 4] = v;", WARNING),
        # They agree on the first trip only.
        ("for (int i = 0; i < n; i++) { sync(); s[T % 4] = i * T; sync(); out[i * 256 + T] = s[0]; }", RACE),
        ("other[T] = in[T]; sync(); s[T % 4] = other[T];", "incomplete"),
    ],
)  # fmt: skip
def test_different_values_race(body, expected):
    assert outcome(body) == expected


@pytest.mark.parametrize(
    ("value", "read", "expected"),
    [
        ("T", "s[0]", WARNING),
        ("in[T]", "s[0]", WARNING),
        ("in[T / 64]", "s[0]", []),
        ("T / 64 * n", "s[0]", []),
    ],
)
def test_lanes_of_one_wave_that_write_different_values_get_a_warning(value, read, expected):
    assert outcome(f"s[T / 64] = {value};", read) == expected


def test_a_spare_word_that_nothing_reads_takes_any_value():
    assert outcome("s[T / 64 * 64 + (T % 64 < 8 ? T % 64 : 63)] = T;") == []
    assert outcome("s[T / 64 * 64 + (T % 64 < 8 ? T % 64 : 3)] = T;") == WARNING


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("word = B * n; out[T] = word;", []),
        ("if (T >= 64) word = B * n; out[T] = word;", RACE),
        ("word = B * n + T / 64; out[T] = word;", RACE),
        ("_Pragma(\"nounroll\") for (int i = 0; i < n; i++) { word = i; out[i * 256 + T] = word; }", RACE),
    ],
)  # fmt: skip
def test_a_wave_may_read_back_a_value_that_every_wave_stores(body, expected):
    source = f"{PRELUDE}KERNEL k(int *out, int n) {{ __shared__ volatile int word; {body} }}"
    assert judged(hip(source, "-O2"))[1] == expected


@pytest.mark.parametrize(
    ("between", "value", "expected"),
    [("", "v", []), ("", "v + 1", RACE), ("if (T < 64) s[T] = n; sync();", "v", RACE)],
)
def test_a_wave_may_store_back_what_it_has_just_loaded(between, value, expected):
    copy = f"s[T] = in[T]; sync(); float v = s[T % 64]; {between} s[T] = {value}; out[256 + T] = s[T % 64 ^ 1];"
    assert outcome(copy) == expected


@pytest.mark.parametrize(
    ("guard", "are_equal"),
    [
        ("v == n", True),
        ("v == n && in[T + 256] > 0", True),
        ("v != n", False),
        ("v == n || in[T + 256] > 0", False),
        ("v == n + T", False),
    ],
)
def test_a_test_for_equality_makes_stores_equal(guard, are_equal):
    body = f"""if (T == 0) s[0] = 0; sync();
      int v = ((const int *)in)[T];
      if ({guard}) ((volatile int *)s)[0] = v;"""
    assert (outcome(body, read="s[0]", level="-O1") == []) == are_equal


def test_data_that_was_tested_is_not_free_when_it_is_loaded_again():
    body = """if (T == 0) s[0] = 0; sync();
      const volatile int *p = (const int *)in + T;
      if (*p == n) ((int *)s)[0] = *p;"""
    assert outcome(body, read="s[0]") in ([], "incomplete")
