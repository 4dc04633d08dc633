"""Faults that hide in what an op also does: an atomic's result, a lane's number, an idle lane.

Each is worked out from the source. A faulty kernel is never proved outright, and its twin is.
"""

import pytest

from tests.prove.kernels import checked, compiled

FORMS = "-emit-llvm", "-S"
NAMES = """
#define EXCHANGE(p, v) __hip_atomic_exchange(p, v, __ATOMIC_RELAXED, 3)
#define ADD(p, v) __hip_atomic_fetch_add(p, v, __ATOMIC_RELAXED, 3)
#define SWAP_IF(p, old) ({ int e = old; __atomic_compare_exchange_n(p, &e, 5, false, 0, 0); })
#define FROM(lane, v) __builtin_amdgcn_ds_bpermute((lane) * 4, v)
#define BELOW(mask) __builtin_amdgcn_mbcnt_lo(mask, 0)
  __shared__ int w[512];
"""
# With a PAST of 1, the last thread reads a word that nothing has written.
BLANK = "w[T] = ids[T]; sync(); int v = w[T + PAST]; sync(); "
SCRATCH = "int l[64]; ROLLED for (int i = 0; i < 64; ++i) l[i] = ids[i]; "
USES = {
    "an atomic's result": "w[T] = v; sync(); a = ADD(&w[T ^ 1], 1);",
    "what a swap expects": "SWAP_IF((int *)out + 256 + T, v);",
    "what a swap in LDS expects": "SWAP_IF(&w[T], v); sync(); a = w[T ^ 1];",
    "a table's index": "static const int table[8] = {3, 1, 4, 1, 5, 9, 2, 6}; a = table[v & 7];",
    "a local array's index": SCRATCH + "l[v & 63] = 1; a = l[2];",
    "a local array": SCRATCH + "l[n & 63] = v; a = l[m & 63];",
    "a local array's fixed place": SCRATCH + "l[7] = v; a = l[m & 63];",
    "a local array, past another store": SCRATCH + "l[7] = v; l[m & 63] = 0; a = l[7];",
}
PAIRS = {
    **{name: (BLANK + use, "PAST", "1", "0") for name, use in USES.items()},
    "an exchange's result": ("FILL a = EXCHANGE(&w[T], 1);", "FILL", "", "w[T] = n; sync();"),
    "an exchange's result, for one value": (
        "if (T == 0 && WHEN) w[0] = 1; sync(); a = EXCHANGE(&w[0], T);", "WHEN", "n != 77", "1",
    ),
    "an exchange that others overtake": (
        "if (T == 0) EXCHANGE(&w[0], 0); SYNC ADD(&w[0], 1); sync(); a = w[0];", "SYNC", "", "sync();",
    ),
    "an exchange that others overtake, for one value": (
        "if (T == 0) EXCHANGE(&w[0], 0); if (WHEN) sync(); ADD(&w[0], 1); sync(); a = w[0];",
        "WHEN", "n != 77", "1",
    ),
    "a lane's rank as data": (
        "if (T == 0 || T == OTHER) w[0] = BELOW(n); sync(); a = w[0];", "OTHER", "65", "64",
    ),
    "a lane's rank as an index": (
        "w[T] = ids[T]; sync(); a = w[BELOW(n) + FIRST];", "FIRST", "224", "223",
    ),
    "an idle lane, by data": (
        "w[T] = ids[T]; sync(); int o = (ids[T] & 7) + 1; if (ids[T + 256]) a = w[FROM(T ^ 1, o) - LESS];",
        "LESS", "1", "0",
    ),
    "an idle lane": ("w[T] = ids[T]; sync(); if (T & 1) a = w[FROM(T ^ BIT, T + 1) - 1];", "BIT", "1", "2"),
}  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", PAIRS)
def test_only_the_twin_is_proved(name, form):
    body, hole, wrong, right = PAIRS[name]
    faulty, twin = (compiled(NAMES + body.replace(hole, each), form) for each in (wrong, right))
    kernel, _ = checked(faulty)
    assert (kernel.verdict, kernel.requires) != ("proved", ())
    kernel, faults = checked(twin)
    assert (kernel.verdict, faults) == ("proved", [])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "body",
    [
        "EXCHANGE(&w[T], 0); sync(); a = w[(T + n) & 255];",
        "EXCHANGE(&w[T], 0); ADD(&w[T], 1); sync(); a = w[(T + n) & 255];",
    ],
)
def test_an_exchange_whose_result_is_dropped_only_writes(body, form):
    assert checked(compiled(NAMES + body, form))[0].verdict == "proved"


def test_a_requirement_is_never_about_the_kernels_own_scratch():
    body = "int l[64]; ROLLED for (int i = 0; i < 64; ++i) l[i] = 9 * i; w[T] = w[T + 256] = T; sync(); a = w[l[n & 63]];"
    kernel, _ = checked(compiled(NAMES + body, "-S"))
    assert kernel.verdict != "proved" and not kernel.requires


def test_a_pointer_argument_is_never_into_lds():
    body = "w[T] = T; sync(); int *p = n == 77 ? w : (int *)out + 256; p[T] = 1; sync(); a = w[255 - T];"
    kernel, _ = checked(compiled(NAMES + body, "-S"))
    assert (kernel.verdict, kernel.requires) == ("proved", ())


@pytest.mark.parametrize(
    ("body", "bound"),
    [
        ("if (T == 0 && n > 0) { dynamic[n] = 1; dynamic[100 - n] = 2; }", "n <= 100"),
        ("if (T == 0 && n > 0 && n < 31) dynamic[1 << n] = 1;", "n <= 13"),
    ],
)
def test_a_bound_stays_unless_the_size_that_is_needed_implies_it(body, bound):
    kernel, _ = checked(compiled(body))
    assert kernel.verdict == "proved" and bound in kernel.requires
