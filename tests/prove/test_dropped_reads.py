"""Reads whose data a thread drops, and faults that only unusual values reach.

Each expected verdict is worked out from the source, and each proved kernel has a faulty twin.
"""

import pytest

from tests.prove.kernels import checked, compiled
from tests.sources import judged, llvm_kernel

FENCED = """fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire"""
# All threads read word 0, and thread 0 then writes it. USER is the one thread that keeps the data.
HOISTED = f"""store i32 %t, ptr addrspace(3) %own
  {FENCED}
  %is = icmp eq i32 %t, USER
  %v = load i32, ptr addrspace(3) @s
  store i32 1, ptr addrspace(3) %own
"""
STORED = "store i32 %w, ptr addrspace(1) %out"
USES = {
    "select": f"%w = select i1 %is, i32 %v, i32 0\n{STORED}",
    "later test": f"%no = icmp ne i32 %t, USER\n%u = add i32 %v, 1\n%w = select i1 %no, i32 0, i32 %u\n{STORED}",
    "branch": f"%w = mul i32 %v, 3\nbr i1 %is, label %a, label %b\na:\n{STORED}\nbr label %b\nb:",
    "phi": "br i1 %is, label %a, label %b\na:\nbr label %c\nb:\nbr label %c\nc:\n"
    f"%w = phi i32 [ %v, %a ], [ 0, %b ]\n{STORED}",
}


@pytest.mark.parametrize("use", USES)
def test_a_read_races_only_in_the_threads_that_use_it(use):
    own, other = (llvm_kernel((HOISTED + USES[use]).replace("USER", n)) for n in ("0", "64"))
    assert checked(own)[0].verdict == "proved"
    assert judged(other) == ("faulty", [("error", "race")])


@pytest.mark.parametrize(
    "use",
    [
        f"%w = select i1 %is, i32 0, i32 %v\n{STORED}",
        f"%u = select i1 %is, i32 %v, i32 0\n%w = add i32 %u, %v\n{STORED}",
        "%u = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %v)\n%first = icmp eq i32 %t, 65\n"
        f"%any = or i1 %is, %first\n%w = select i1 %any, i32 %u, i32 0\n{STORED}",
    ],
)
def test_any_other_use_counts(use):
    assert judged(llvm_kernel((HOISTED + use).replace("USER", "0")))[0] == "faulty"


@pytest.mark.parametrize(("limit", "verdict"), [("n", "proved"), ("n + 1", "faulty")])
def test_a_ragged_tile_may_be_read_whole(limit, verdict):
    body = f"if (T < n) s[T] = in[T]; sync(); a = s[T]; sync(); a = T < {limit} ? a * 2 : 1;"
    assert checked(compiled(body))[0].verdict == verdict


def test_a_test_of_a_later_trip_excuses_nothing():
    """What a trip reads is kept in the next, by the threads that the next trip chooses."""
    body = """if (T == 0) s[0] = 1; sync(); float last = 0;
      ROLLED for (int j = 0; j < n; ++j) { a += T == j ? last : 0; last = s[T]; sync(); }"""
    assert checked(compiled(body))[0].verdict != "proved"


@pytest.mark.parametrize(("test", "requires"), [("n >= 0", ("n >= 0",)), ("n >= 1", None)])
def test_a_fault_that_takes_a_negative_size_is_a_requirement(test, requires):
    kernel, _ = checked(compiled(f"s[T] = in[T]; if ({test}) sync(); a = s[T ^ 64];"))
    assert (kernel.verdict, kernel.requires) == (
        ("proved", requires) if requires else ("faulty", ())
    )


@pytest.mark.parametrize(("last", "verdict"), [(32, "proved"), (48, "faulty")])
def test_each_of_a_few_assumed_values_is_followed(last, verdict):
    body = """s[T] = in[T]; sync();
      ROLLED for (int w = n / 2; w > 0; w >>= 1) { if (T % n < w) s[T] += s[T + w]; sync(); }
      a = s[T];"""
    kernel, _ = checked(compiled(body), assume=(f"n == 4 || n == 16 || n == {last}",))
    assert kernel.verdict == verdict


@pytest.mark.parametrize(("end", "is_proved"), [(510, True), (515, False)])
def test_a_long_loop_may_end_on_any_step(end, is_proved):
    body = f"""s[T] = s[T + 256] = 0; sync();
      ROLLED for (int j = 0; j != {end}; j += 5) a += s[j + 4] * in[j];"""
    assert (checked(compiled(body))[0].verdict == "proved") == is_proved


def test_a_bin_that_is_computed_from_floats_gets_a_requirement():
    kernel, _ = checked(compiled("s[T] = s[T + 256] = 0; sync(); a = s[(int)(in[T] * 9)];"))
    assert (kernel.verdict, kernel.requires) == ("proved", ("0 <= conv <= 511",))


@pytest.mark.parametrize(("end", "requires"), [(2, 0), (3, 1)])
def test_a_load_s_range_is_used(end, requires):
    body = f"""store i32 %t, ptr addrspace(3) %own
      {FENCED}
      %flag = load i8, ptr addrspace(1) %out, !range !0
      %wide = zext i8 %flag to i32
      %at = getelementptr [128 x i32], ptr addrspace(3) @s, i32 %wide
      %w = load i32, ptr addrspace(3) %at
      {STORED}"""
    kernel, _ = checked(llvm_kernel(body, f"!0 = !{{i8 0, i8 {end}}}"))
    assert (kernel.verdict, len(kernel.requires)) == ("proved", requires)


@pytest.mark.parametrize(("predicate", "verdict"), [("ogt", "proved"), ("oge", "faulty")])
def test_no_float_is_greater_than_itself(predicate, verdict):
    """But a NaN is not even equal to itself."""
    body = f"""%v = load float, ptr addrspace(1) %out
      %is = fcmp {predicate} float %v, %v
      br i1 %is, label %a, label %b
      a:\n{FENCED}\nbr label %b
      b:\nstore i32 %t, ptr addrspace(3) %own"""
    assert checked(llvm_kernel(body))[0].verdict == verdict


@pytest.mark.parametrize("form", ["-emit-llvm", "-S"])
def test_the_value_that_keeps_a_dropped_read_is_named(form):
    body = 's[T] = in[T]; sync(); float v = s[T + 128]; asm volatile("" ::: "memory"); a = T < 128 || n == 77 ? v : 0;'
    _, (fault,) = checked(compiled(body, form))
    assert (fault.code, dict(fault.witness.values)) == ("uninitialized-read", {"n": 77})


@pytest.mark.parametrize(("writer", "verdict"), [(0, "proved"), (70, "faulty")])
def test_machine_code_may_hoist_a_read_that_one_thread_keeps(writer, verdict):
    body = f"""s[T] = in[T]; sync();
      ROLLED for (int i = 0; i < n; ++i) {{
        if (T == {writer} && i == 40) s[0] = i;
        float v = s[0]; asm volatile("" ::: "memory");
        a += T == 0 ? v : 0; sync();
      }}"""
    text = compiled(body, "-S")
    assert "v_cndmask" in text
    assert checked(text)[0].verdict == verdict
