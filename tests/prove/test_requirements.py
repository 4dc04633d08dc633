"""What a proof requires of the arguments, and what a user may assume of them."""

import pytest

from ldsx import Document, LdsxError, Options
from tests.prove.kernels import checked, compiled

STAGED = "ROLLED for (int i = T; i < n; i += 256) {0}[i] = in[i]; sync(); ROLLED for (int j = 0; j < n; ++j) a += {0}[j] * in[j];"
FILLED = "s[T] = in[T]; s[T + 256] = in[T + 256]; sync();"
RAGGED = "if (B * 256 + T < n) s[T] = in[T]; sync(); if (B * 256 + T < n) a = s[255 - T];"


@pytest.mark.parametrize(
    ("body", "requires"),
    [
        (STAGED.format("s"), ["n <= 512"]),
        (
            "ROLLED for (int r = 0; r < 4; ++r) ROLLED for (int j = 0; j < n; ++j) { s[j * 256 + T] = in[r]; a += s[T]; }",
            ["n <= 2"],
        ),
        (STAGED.format("dynamic"), ["dynamic LDS >= 4 * n"]),
        (f"{FILLED} a = s[T + n];", ["0 <= n <= 256"]),
        (f"{FILLED} a = s[(n - 1) % 512];", ["n >= 1"]),
        (f"{FILLED} a = s[(n / 64 - 1) % 2 * 256 + T];", ["n >= 64"]),
        (f"{FILLED} if (m > 0) a = s[T + (n & 1023)];", None),
        (f"{FILLED} a = s[4 * ((const unsigned char *)ids)[T]];", ["%1 <= 127"]),
        (f"{FILLED} a = s[2 * ((const unsigned char *)ids)[T]];", []),
    ],
)
def test_an_overrun_past_a_bound_is_a_requirement(body, requires):
    kernel, faults = checked(compiled(body))
    if requires is None:  # it comes and goes as n grows
        assert kernel.verdict != "proved" or kernel.requires
    else:
        loaded = [
            each if "%" not in each else "%1 " + each.partition(" ")[2] for each in kernel.requires
        ]
        assert (kernel.verdict, loaded, faults) == ("proved", requires, [])


FORMS = ["-emit-llvm", "-S"]
ROWS = 'LOOP for (unsigned t = 0; t < n; ++t) ((volatile float *){0})[t * 256 + T + {1}] = in[t];'  # fmt: skip
UNROLLED = ROWS.replace("LOOP", '_Pragma("unroll 4")')
NESTED = "ROLLED for (int r = 0; r < 4; ++r) " + ROWS.replace("LOOP", "ROLLED")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("loop", [UNROLLED, NESTED], ids=["unrolled", "nested"])
def test_a_later_trip_that_overruns_is_no_error_however_the_loop_is_compiled(loop, form):
    kernel, faults = checked(compiled(loop.format("s", 0), form))
    assert not faults
    if kernel.verdict == "proved" or form == "-emit-llvm":
        bounds = [each.rpartition(" <= ")[2] for each in kernel.requires]
        assert (kernel.verdict, bounds) == ("proved", ["2"])
    for dynamic in (None, 2048):
        assert checked(compiled(loop.format("dynamic", 0), form), dynamic=dynamic)[1] == []


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("loop", [UNROLLED, NESTED], ids=["unrolled", "nested"])
def test_a_first_trip_that_overruns_is_an_error_however_the_loop_is_compiled(loop, form):
    _, faults = checked(compiled(loop.format("s", 257), form), block=(256, 1, 1))
    assert ("error", "out-of-bounds") in {(each.severity, each.code) for each in faults}
    _, faults = checked(
        compiled(loop.format("dynamic", 257), form), block=(256, 1, 1), dynamic=2048
    )
    assert "error" in {each.severity for each in faults}


@pytest.mark.parametrize("body", [STAGED.format("s"), f"{FILLED} a = s[T + n] + s[ids[T]];"])
def test_assuming_the_requirements_leaves_none(body):
    requires = checked(text := compiled(body))[0].requires
    kernel, _ = checked("".join(f"; ldsx: assume {each}\n" for each in requires) + text)
    assert requires and (kernel.verdict, kernel.requires) == ("proved", ())


def test_a_value_past_the_requirement_is_an_error():
    text = compiled(STAGED.format("s"))
    assert checked(text, values=(("n", 512),))[0].verdict == "proved"
    assert checked(text, values=(("n", 513),))[1][0].code == "out-of-bounds"


@pytest.mark.parametrize(
    ("assumed", "verdict"),
    [
        ("n % 256 == 0", "proved"),
        ("%n % 256 == 0 && n <= 1024", "proved"),
        ("n % 128 == 0", "faulty"),
        ("n > 0 && n < 0", "tested"),
    ],
)
def test_an_assumption_narrows_the_values(assumed, verdict):
    assert checked(f"; ldsx: assume {assumed}\n" + compiled(RAGGED))[0].verdict == verdict


def test_the_kernels_own_assumption_narrows_them_too():
    assert checked(compiled("__builtin_assume(n % 256 == 0);" + RAGGED))[0].verdict == "proved"


@pytest.mark.parametrize("how", ["; ldsx: assume n < 100\n", "__builtin_assume(n < 100);"])
def test_no_fault_is_shown_with_a_value_that_is_assumed_away(how):
    body = "s[T] = in[T]; if (n % 512 != 0 || n < 1) sync(); a = s[T ^ 64];"
    text = how + compiled(body) if how[0] == ";" else compiled(how + body)
    kernel, faults = checked(text)
    assert (kernel.verdict, faults) == ("proved", [])


def test_a_requirement_is_never_one_that_no_launch_meets():
    text = compiled(f"{FILLED} a = s[(n / 64 - 1) % 2 * 256 + T] + in[m];")
    kernel, _ = checked(text, assume=("n % 16 == 0", "m % 16 == 0"))
    assert kernel.requires in [("n >= 49",), ("n >= 64",)]


@pytest.mark.parametrize(
    "bad", ["", "n <", "1 < 2", "n = 3", "f(n)", "n < 1.5", "(" * 400 + "n", "n; import os"]
)
def test_a_bad_assumption_is_an_error_at_its_place(bad):
    (error,) = Document(f"\n; ldsx: assume {bad}\n" + compiled(RAGGED), "k.ll").check().errors
    assert (error.code, error.line) == ("syntax", 2) and "no condition" in error.message
    with pytest.raises(LdsxError, match="no condition"):
        Options(assume=(bad,))


@pytest.mark.parametrize(
    "body",
    [
        "int k = n < 512 ? n : 512; ROLLED for (int i = T; i < k; i += 256) s[i] = in[i]; sync(); if (T < k) a = s[T];",
        "if (n > 512) return; ROLLED for (int i = T; i < n; i += 256) s[i] = in[i]; sync(); if (T < n) a = s[T];",
    ],
)
def test_a_kernel_that_keeps_its_own_bound_requires_none(body):
    kernel, _ = checked(compiled(body))
    assert (kernel.verdict, kernel.requires) == ("proved", ())


@pytest.mark.parametrize(
    ("body", "value"), [("if (n == 1) a = s[T + 300];", 1), ("a = s[T + n % 3 * 129];", 2)]
)
def test_an_overrun_that_larger_values_avoid_is_a_warning(body, value):
    _, (fault,) = checked(compiled(FILLED + body))
    assert (fault.severity, fault.witness.values) == ("warning", {"n": value})


def test_no_caller_is_held_to_an_index_that_the_kernel_itself_stored():
    stored = "__shared__ int at[256]; at[T] = T + 300 + (ids[T] & 1);"
    kernel, _ = checked(compiled(f"{stored} {FILLED} a = s[at[255 - T]];"))
    assert kernel.verdict != "proved" and not kernel.requires


def test_two_dynamic_arrays_take_one_size():
    body = "dynamic[T] = in[T]; dynamic[n + T] = in[T + 1]; sync(); a = dynamic[n + 255 - T];"
    kernel, _ = checked(compiled(body), assume=("n >= 256",))
    assert (kernel.verdict, kernel.requires) == ("proved", ("dynamic LDS >= 4 * n + 1024",))


def test_an_assumption_that_no_argument_can_meet_proves_nothing():
    assert checked(compiled(RAGGED), assume=("n >= 4294967296",))[0].verdict != "proved"


@pytest.mark.parametrize("form", ["-emit-llvm", "-S"])
def test_a_size_that_must_be_the_blocks_is_a_requirement(form):
    reverse = "__shared__ float r[256]; r[T] = in[T]; sync(); a = r[n - 1 - T];"
    kernel, faults = checked(compiled(reverse, form))
    assert (kernel.verdict, kernel.requires, faults) == ("proved", ("n == 256",), [])


def test_a_size_that_must_be_a_multiple_of_the_blocks_is_not():
    _, faults = checked(
        compiled("__shared__ float r[256]; r[T] = in[T]; sync(); a = r[T + (n & 255)];")
    )
    assert [(each.severity, each.code) for each in faults] == [("warning", "out-of-bounds")]
