"""Faults that hide in what an op also does: an atomic's result, a lane's number, an idle lane.

Each is worked out from the source. A faulty kernel is never proved outright, and its twin is.
"""

import pytest

from tests.checks.test_inline_assembly import cuda
from tests.prove.kernels import checked, compiled
from tests.sources import llvm_kernel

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
    "a large copy": (
        "struct S { int x[300]; }; w[T] = ids[T]; REST sync(); if (T == 0) *(S *)(out + 256) = *(S *)w;",
        "REST", "", "w[T + 256] = 1;",
    ),
    "a field that looks like padding": (
        "struct S { int x[4], last; }; __shared__ S z[256]; for (int i = 0; i < 4; ++i) z[T].x[i] = ids[i]; "
        "REST sync(); ((S *)out)[T + 256] = z[255 - T];", "REST", "", "z[T].last = 1;",
    ),
    "a racy read that another lane takes": (
        'w[T] = ids[T]; SYNC int v = w[T & 63 ? T ^ 64 : T]; asm volatile("" ::: "memory"); '
        "if (!(T & 63)) a = __builtin_amdgcn_readlane(v + 1, 5);", "SYNC", "", "sync();",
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


FENCED = """fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
"""


@pytest.mark.parametrize("type", ["{ i16, i16 }", "[2 x i16]"])
@pytest.mark.parametrize(("field", "verdict"), [(0, "proved"), (1, "faulty")])
def test_each_field_of_a_loaded_aggregate_is_followed(type, field, verdict):
    body = f"""store i16 1, ptr addrspace(3) %own
      %both = load {type}, ptr addrspace(3) %own
      %one = extractvalue {type} %both, {field}
      store i16 %one, ptr addrspace(1) %out"""
    assert checked(llvm_kernel(body))[0].verdict == verdict


@pytest.mark.parametrize(("between", "verdict"), [(FENCED, "proved"), ("", "faulty")])
def test_stores_are_equal_only_if_all_their_threads_agree(between, verdict):
    body = f"""%b = call i32 @llvm.amdgcn.workgroup.id.x()
      %by = and i32 %b, 511
      %i = add i32 %t, %by
      %p = getelementptr i32, ptr addrspace(3) @wide, i32 %i
      %q = getelementptr i32, ptr addrspace(3) @wide, i32 %t
      store i32 %t, ptr addrspace(3) %p
      {between}store i32 0, ptr addrspace(3) %q
      {FENCED}%v = load i32, ptr addrspace(3) %q
      store i32 %v, ptr addrspace(1) %out"""
    text = llvm_kernel(body, "@wide = addrspace(3) global [1024 x i32] poison", threads=512)
    assert checked(text)[0].verdict == verdict


@pytest.mark.parametrize(("kind", "is_proved"), [("", True), ("volatile", False)])
def test_volatile_loads_of_one_address_may_differ(kind, is_proved):
    body = f"w[0] = *({kind} int *)ids; sync(); a = w[0];"
    assert (checked(compiled(NAMES + body))[0].verdict == "proved") == is_proved


HALVES = "__nvvm_bar_warp_sync(t & 16 ? 0xffff0000 : 0xffff);"
ARMS = (
    "if (t & 16) __nvvm_bar_warp_sync({}); else {{ out[t + 256] = 1; __nvvm_bar_warp_sync({}); }}"
)


@pytest.mark.parametrize(
    ("barrier", "partner", "verdict"),
    [
        (HALVES, 8, "proved"),
        (HALVES, 16, "faulty"),
        (ARMS.format("0xffff0000", "0xffff"), 16, "faulty"),
        (ARMS.format(-1, -1), 16, "proved"),
        ("__nvvm_bar_warp_sync(in[0]);", 16, "tested"),
    ],
)
def test_a_warp_barrier_orders_only_the_lanes_of_its_mask(barrier, partner, verdict):
    body = f"if (t < 128) {{ s[0][t] = in[t]; {barrier} sum = s[0][t ^ {partner}]; }}"
    assert checked(cuda(body))[0].verdict == verdict


@pytest.mark.parametrize(("flag", "is_proved"), [("1", True), ("(int)in[0]", False)])
def test_a_wait_under_an_unknown_predicate_may_not_run(flag, is_proved):
    body = f"""if (t < 128) {{
      PTX("cp.async.ca.shared.global [%0], [%1], 4;", "r"(at(&s[0][t])), "l"(in + t));
      PTX("{{.reg .pred p; setp.ne.s32 p, %0, 0; @p cp.async.wait_all;}}", "r"({flag}));
    }} __syncthreads(); sum = s[0][t & 127 ^ 64];"""
    assert (checked(cuda(body))[0].verdict == "proved") == is_proved
