"""Values through floats, bit counts, tables, libraries and lanes, against a CPU and LLVM's folder."""

import random
import re
import subprocess

import numpy as np
import pytest

from ldsx import Document, Options
from ldsx.ir.integers import FUNCTIONS, wrap
from tests.kernels import kernel
from tests.sources import CLEAN, faulty, hip, judged, llvm_kernel, opencl, piped
from tests.support import llvm_tool

TABLES = """
static const unsigned char ORDER[8] = {3, 1, 4, 1, 5, 9, 2, 6};
static const struct { short a; int b[2]; float c; } ROWS[2] = {{1, {20, 30}, 4.5f}, {5, {60, 70}, 8.5f}};
static const char TEXT[] = "shared";
"""
EXPRESSIONS = [
    "(int)(t * 1.5f)",
    "(int)__builtin_sqrtf(t)",
    "(int)((__builtin_sqrt(8.0 * t + 1) - 1) / 2)",
    "(unsigned)__builtin_floorf(t / 7.0f) + (int)__builtin_ceilf(t / 9.0f)",
    "(int)__builtin_fminf(t, 99.5f) + (int)__builtin_roundf(t * .25f) + (int)__builtin_rintf(t * .5f)",
    "t * .1f > 7 ? 3 : (int)__builtin_fabsf(t - 100.f)",
    "(__builtin_bit_cast(int, t + 1.f) >> 23) - 100",
    "(int)(_Float16)(t * 3.3f)",
    "__builtin_clz(t + 1) + __builtin_ctzll(t + 1) * 40",
    "__builtin_popcount(t * 77) + __builtin_ffs(t) * 20",
    "__builtin_bitreverse8(t) + (__builtin_bswap32(t) >> 24)",
    "__builtin_rotateleft8(t, t >> 5) + (int)(__builtin_rotateright64(t, 60) >> 3)",
    "(int)(t * 0x55555556ull >> 32)",
    "__builtin_elementwise_add_sat((unsigned char)t, (unsigned char)99)",
    "ORDER[t & 7] * 3 + TEXT[t % 6]",
    "ROWS[t & 1].b[t >> 1 & 1] + ROWS[t >> 7].a + (int)ROWS[t >> 2 & 1].c",
    "({ int own[4] = {7, 5, 3, 1}; own[t >> 6] = t; own[t & 3]; })",
    "({ union { int i; short h[2]; } u; u.h[0] = t; u.h[1] = 1; u.i >> 7; })",
    "({ int z[6] = {}; z[2] = 9; z[t % 6]; })",
    "({ typedef int V __attribute__((vector_size(16))); V v = {4, t, 9, 1}; v[t & 3]; })",
    "({ unsigned char sum; __builtin_add_overflow((unsigned char)t, (unsigned char)200, &sum) + sum; })",
]


def words_touched(text, **options):
    """The word that each thread stores to, for each store in turn."""
    analysis = Document(text, options=Options(**options)).analysis()
    stores = [
        flight.access for flight in analysis.ordering.flights if flight.access.kind == "store"
    ]
    assert all(each.footprint for each in stores), [each.unknown for each in stores]
    return [(each.footprint.offsets // 4).tolist() for each in stores]


@pytest.fixture(scope="module")
def on_the_cpu(tmp_path_factory):
    loops = "".join(
        f'for (int t = 0; t < 256; ++t) printf("%d ", (int)({e})); puts("");' for e in EXPRESSIONS
    )
    program = tmp_path_factory.mktemp("cpu") / "values"
    source = f'extern "C" int printf(const char *, ...), puts(const char *);{TABLES} int main() {{ {loops} }}'
    command = [llvm_tool("clang"), "-x", "c++", "-mf16c", "-", "-lm", "-o", program]
    subprocess.run(command, input=source, text=True, check=True)
    lines = subprocess.run(
        [program], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    return [list(map(int, line.split())) for line in lines]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_indices_equal_the_cpus(level, on_the_cpu):
    stores = "".join(f"s[{expression}] = 1; sync();" for expression in EXPRESSIONS)
    source = f"{TABLES} KERNEL k() {{ __shared__ volatile int s[1024]; int t = T; {stores} }}"
    found = words_touched(hip(source, level, "-fno-fast-math", "-ffp-contract=off"))
    assert len(found) == len(EXPRESSIONS)
    for expression, ours, theirs in zip(EXPRESSIONS, found, on_the_cpu, strict=True):
        assert ours == theirs, expression


INTRINSICS = "abs ctpop ctlz cttz bitreverse bswap fshl fshr sadd.sat uadd.sat ssub.sat usub.sat"


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_functions_equal_llvms_folder(bits):
    rng, top = random.Random(bits), 1 << bits - 1
    cases, lines = [], []
    for name in INTRINSICS.split() * 8:
        arity, _ = FUNCTIONS[name]
        numbers = [
            rng.choice([rng.randrange(-top, top), rng.randrange(-9, 70), top - 1])
            for _ in range(arity)
        ]
        given = ", ".join(
            [*(f"i{bits} {n}" for n in numbers), *["i1 0"] * (name in ("abs", "ctlz", "cttz"))]
        )
        lines.append(
            f"define i{bits} @f{len(cases)}() {{ %r = call i{bits} @llvm.{name}({given}) ret i{bits} %r }}"
        )
        cases.append((name, numbers))
    folded = re.findall(
        r"ret i\d+ (-?\d+)", piped("opt", "\n".join(lines), "-S", "-passes=instsimplify")
    )
    for (name, numbers), expected in zip(cases, map(int, folded), strict=True):
        for given in (
            numbers,
            [np.array([n]) for n in numbers],
            [np.array(numbers[:1]), *numbers[1:]],
        ):
            assert wrap(FUNCTIONS[name][1](*given, bits), bits) == expected, (name, numbers)


LIBRARY = {
    "get_local_id(0) + get_local_id(1) + get_local_id(7)": lambda t: t,
    "get_global_id(0) - get_group_id(0) * get_local_size(0)": lambda t: t,
    "get_global_size(0) + get_num_groups(0)": lambda t: 257,
    "mul24(t, 3) + mad24(t & 1, 5, 2)": lambda t: 3 * t + 5 * (t & 1) + 2,
    "min(t, 70) + max((uint)t, 9u) + clamp(t, 5, 20)": lambda t: min(t, 70) + max(t, 9) + sorted((5, t, 20))[1],
    "popcount(t) + 32 - clz(t)": lambda t: t.bit_count() + t.bit_length(),
    "mul_hi((uint)t, 0x80000000u) + abs(t - 9)": lambda t: t // 2 + abs(t - 9),
    "(int)floor(t * .75f)": lambda t: t * 3 // 4,
}  # fmt: skip
LINKED = (
    "--rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode",
    "-mcode-object-version=5",
)


@pytest.mark.parametrize(
    "flags", [("-O0", "-nogpulib"), ("-O2", "-nogpulib"), ("-O0", *LINKED), ("-O2", *LINKED)]
)
def test_opencls_functions_linked_or_not(flags):
    stores = "".join(f"s[{e}] = 1; barrier(CLK_LOCAL_MEM_FENCE);" for e in LIBRARY)
    text = opencl(
        f"kernel void k() {{ local volatile int s[1024]; int t = get_local_id(0); {stores} }}",
        *flags,
    )
    found = words_touched(text, block=(256, 1, 1), grid=(1, 1, 1))
    assert found == [list(map(meaning, range(256))) for meaning in LIBRARY.values()]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(("barrier", "expected"), [("", faulty("race")), ("barrier(1);", CLEAN)])
def test_an_opencl_kernel_is_one_kernel(level, barrier, expected):
    body = f"local float s[256]; int t = get_local_id(0); s[t] = exp(o[t]); {barrier} o[t] = s[255 - t];"
    text = opencl(f"kernel void k(global float *o) {{ {body} }}", level, "-nogpulib")
    assert judged(text, block=(256, 1, 1)) == expected


def test_a_users_own_function_of_a_library_name_is_followed():
    source = """DEVICE __attribute__((noinline)) int min(int a, int b) { return a + b; }
        KERNEL k() { __shared__ volatile int s[512]; s[min(T, 7)] = 1; }"""
    assert words_touched(hip(source, "-O0")) == [list(range(7, 263))]


LANES = {
    # The prefix sum of AMD's "cross-lane operations" guide: rows, then across them.
    """({ int x = t & 3;
       x += dpp(0, x, 0x111, 15, 15, 0); x += dpp(0, x, 0x112, 15, 15, 0);
       x += dpp(0, x, 0x114, 15, 15, 0); x += dpp(0, x, 0x118, 15, 15, 0);
       x += dpp(0, x, 0x142, 10, 15, 0); x + dpp(0, x, 0x143, 12, 15, 0); })""": lambda t: sum(n & 3 for n in range(t % 64 + 1)),
    "dpp(0, t, 0xB1, 15, 15, 0)": lambda t: t ^ 1,
    "dpp(0, t, 0x140, 15, 15, 0)": lambda t: t ^ 15,
    "__builtin_amdgcn_ds_swizzle(t, 0x101F)": lambda t: t ^ 4,
    "__builtin_amdgcn_ds_bpermute(4 * (t + 1), t)": lambda t: t // 64 * 64 + (t + 1) % 64,
    "__builtin_amdgcn_readlane(t, 5)": lambda t: t // 64 * 64 + 5,
    "__builtin_popcountll(ballot(t % 3 == 0))": lambda t: sum(n % 3 == 0 for n in range(t & 192, (t & 192) + 64)),
    "__builtin_popcountll(ballot(t & 1) & ((1ull << (t & 63)) - 1))": lambda t: t % 64 // 2,
    "__builtin_amdgcn_ubfe(t, 2, 3) + __builtin_amdgcn_sbfe(t, 0, 2) + 2": lambda t: (t >> 2 & 7) + (t + 2) % 4,
}  # fmt: skip


def test_lanes_pass_values_as_the_guides_say():
    names = "#define dpp __builtin_amdgcn_update_dpp\n#define ballot __builtin_amdgcn_ballot_w64\n"
    stores = "".join(f"s[{expression}] = 1; sync();" for expression in LANES)
    text = hip(
        f"{names}KERNEL k() {{ __shared__ volatile int s[1024]; int t = T; {stores} }}", "-O1"
    )
    assert words_touched(text) == [list(map(meaning, range(256))) for meaning in LANES.values()]


@pytest.mark.parametrize("kind", ["constant", "global", "externally_initialized constant"])
def test_only_a_table_that_cannot_change_is_read(kind):
    body = """%at = getelementptr i32, ptr addrspace(4) @rows, i32 1
      %row = load i32, ptr addrspace(4) %at
      %p = getelementptr i32, ptr addrspace(3) %own, i32 %row
      store volatile i32 1, ptr addrspace(3) %p"""
    text = llvm_kernel(body, f"@rows = addrspace(4) {kind} [2 x i32] [i32 0, i32 9]")
    # Any row but 0 overruns, so a table that may change does so only for some data.
    assert judged(text) == faulty("out-of-bounds", "error" if kind == "constant" else "warning")


@pytest.mark.parametrize("value", ["dense<[0, 9]>", 'dense<"0x0000000009000000">'])
def test_a_memref_table_is_read(value):
    body = """%rows = memref.get_global @rows : memref<2xi32>
      %odd = arith.andi %t, %c1 : index
      %row = memref.load %rows[%odd] : memref<2xi32>
      %i = arith.index_cast %row : i32 to index
      memref.store %v, %s[%i] : !s"""
    text = kernel(body, around=f'memref.global "private" constant @rows : memref<2xi32> = {value}')
    assert words_touched(text) == [[0, 9] * 128]
