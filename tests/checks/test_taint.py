"""Unwritten data reaches global memory through matrix products, shuffles and packing."""

import pytest

from tests.kernels import kernel
from tests.sources import CLEAN, INCOMPLETE, faulty, hip, judged

FAULT, LIKELY = faulty("uninitialized-read"), faulty("uninitialized-read", "warning")
TYPES = """
template <class E, int N> using V = E __attribute__((ext_vector_type(N)));
#define BITS(x) __builtin_bit_cast(int, x)
#define REAL(x) __builtin_bit_cast(float, x)
DEVICE float unknown(float) __attribute__((const));
"""


def checked(unwritten, use, chip="gfx942", level="-O2"):
    """`x` is what each thread reads; in the lanes that `unwritten` picks, nothing wrote it."""
    source = f"""{TYPES} KERNEL k(float *o) {{
      __shared__ float s[256];
      int t = T, lane = t % {64 if chip.startswith("gfx9") else 32};
      if (!({unwritten})) s[t] = o[t];
      sync();
      float x = s[t], y = o[t + 256];
      {use};
    }}"""
    return judged(hip(source, level, chip=chip))


MFMA16 = "auto d = __builtin_amdgcn_mfma_f32_16x16x4f32({}, V<float, 4>{{}}, 0, 0, 0)"
MFMA32 = "auto d = __builtin_amdgcn_mfma_f32_32x32x2f32({}, V<float, 16>{{}}, 0, 0, 0)"
MFMA4 = "auto d = __builtin_amdgcn_mfma_f32_4x4x1f32({}, V<float, 4>{{}}, 0, 0, 0)"
MFMA64 = "auto d = __builtin_amdgcn_mfma_f64_16x16x4f64({}, V<double, 4>{{}}, 0, 0, 0)"
WMMA11 = "auto d = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32({}, V<float, 8>{{}})"
WMMA12 = "auto d = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12({}, V<float, 8>{{}})"

# Where AMD's guides put row 13 of the result: in which lanes, and in which element.
ROW_13 = [
    ("gfx942", MFMA16, "{}", 16, "lane / 16 == 3", 1),
    ("gfx942", MFMA32, "{}", 32, "lane / 32 == 1", 5),
    ("gfx942", MFMA4, "{}", 64, "lane / 4 == 3", 1),
    ("gfx942", MFMA64, "{}", 16, "lane / 16 == 1", 3),
    ("gfx1100", WMMA11, "V<_Float16, 16>({})", 16, "lane / 16 == 1", 6),
    ("gfx1201", WMMA12, "V<_Float16, 8>({})", 16, "lane / 16 == 1", 5),
]


@pytest.mark.parametrize(("chip", "product", "cast", "rows", "lanes", "element"), ROW_13)
def test_an_unwritten_row_spoils_its_own_results_only(chip, product, cast, rows, lanes, element):
    line = f"lane % {rows} == 13"
    x, y = (cast.format(f"(_Float16){name}" if "V" in cast else name) for name in "xy")
    d = product.format(f"{x}, {y}")
    assert checked(line, f"{d}; if ({lanes}) o[t] = d[{element}]", chip) == FAULT
    others = f"if (!({lanes})) o[t] = d[{element}]; o[t + 256] = d[0] + d[2]"
    assert checked(line, f"{d}; {others}", chip) == CLEAN
    d = product.format(f"{y}, {x}")
    assert checked(line, f"{d}; if ({line}) o[t] = d[0]", chip) == FAULT
    assert checked(line, f"{d}; if (!({line})) o[t] = d[0]", chip) == CLEAN


def test_times_zero_is_no_excuse_for_a_float():
    assert checked("lane >= 48", f"{MFMA16.format('lane < 48 ? y : 0, x')}; o[t] = d[0]") == FAULT
    assert checked("lane >= 48", "o[t] = x * (lane < 48)") == FAULT
    assert checked("lane >= 48", "o[t] = BITS(x) * (lane < 48)", level="-O0") == CLEAN


@pytest.mark.parametrize(
    "moved",
    [
        "__builtin_amdgcn_ds_bpermute(4 * (lane ^ 1), BITS(x))",
        "__builtin_amdgcn_ds_swizzle(BITS(x), 0x041F)",
        "__builtin_amdgcn_update_dpp(0, BITS(x), 0xB1, 15, 15, 0)",
    ],
)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_shuffle_moves_taint_to_its_reader(moved, level):
    assert (
        checked("lane == 7", f"float z = REAL({moved}); if (lane == 6) o[t] = z", level=level)
        == FAULT
    )
    assert (
        checked("lane == 7", f"float z = REAL({moved}); if (lane != 6) o[t] = z", level=level)
        == CLEAN
    )


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("o[t] = BITS(x) >> 16", FAULT),
        ("o[t] = BITS(x) % 7", FAULT),
        ("unsigned both = BITS(x) << 16 | BITS(y) & 0xFFFF; o[t] = both >> 16", FAULT),
        ("unsigned both = BITS(x) << 16 | BITS(y) & 0xFFFF; o[t] = both & 0xFFFF", CLEAN),
        ("auto both = __builtin_bit_cast(long, V<float, 2>{x, y}); o[t] = both >> 32", CLEAN),
        ("auto both = __builtin_bit_cast(long, V<float, 2>{x, y}); o[t] = (int)both", FAULT),
        ("__atomic_fetch_add((int *)o, (int)x, 0)", FAULT),
        ("o[t] = __builtin_amdgcn_perm(BITS(x), 0, BITS(y))", LIKELY),
        ("o[t] = y > 0 ? x : 0", INCOMPLETE),
        ("o[t] = lane == 7 ? y : x", CLEAN),
    ],
)
def test_taint_flows_unless_it_is_known_to_be_dropped(use, expected):
    assert checked("lane == 7", use, level="-O0") == expected


HALF_WRITTEN = """%low = arith.cmpi ult, %t, %c255 : index
scf.if %low {
  memref.store %v, %s[%t] : !s
}
gpu.barrier
%x = vector.transfer_read %s[%c252], %v {in_bounds = [true]} : !s, vector<4xf32>
%m = vector.shape_cast %x : vector<4xf32> to vector<2x2xf32>
%k = arith.constant dense<1.0> : vector<2x2xf32>
"""
CONTRACT = """%d = vector.contract {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
  affine_map<(i, j, k) -> (i, j)>], iterator_types = ["parallel", "parallel", "reduction"]}
  %m, %k, %k : vector<2x2xf32>, vector<2x2xf32> into vector<2x2xf32>"""


@pytest.mark.parametrize(
    ("op", "spoilt", "clean"),
    [
        (CONTRACT, "1, 0", "0, 1"),
        ("%d = vector.transpose %m, [1, 0] : vector<2x2xf32> to vector<2x2xf32>", "1, 1", "1, 0"),
        ("%r = vector.extract %m[1] : vector<2xf32> from vector<2x2xf32>\n%q = vector.extract %k[1] : vector<2xf32> from vector<2x2xf32>\n%d = vector.outerproduct %q, %r : vector<2xf32>, vector<2xf32>", "0, 1", "1, 0"),
    ],
)  # fmt: skip
def test_vector_ops_keep_elements_apart(op, spoilt, clean):
    store = (
        "%e = vector.extract %d[{}] : f32 from vector<2x2xf32>\nmemref.store %e, %out[%t] : !global"
    )
    assert judged(kernel(f"{HALF_WRITTEN}{op}\n{store.format(spoilt)}")) == FAULT
    assert judged(kernel(f"{HALF_WRITTEN}{op}\n{store.format(clean)}")) == CLEAN


def test_taint_flows_through_an_op_with_no_row():
    use = '%e = "vendor.blend"(%m) : (vector<2x2xf32>) -> f32\nmemref.store %e, %out[%t] : !global'
    assert judged(kernel(HALF_WRITTEN + use)) == LIKELY


BIT_FIELDS = "struct P { unsigned a : 10, b : 10; }; __shared__ P s[256]; s[t].a = o[t];"
PADDED = "struct P { int a; char b; }; __shared__ P s[256]; s[t].a = o[t]; s[t].b = t;"
LOW_BYTE = "__shared__ unsigned s[256]; s[t] = s[t] & ~255 | o[t] & 255;"
TAIL = "__shared__ __attribute__((aligned(16))) {} s[256]; if (t < {}) s[t] = o[t];"
AS_FOURS = "struct alignas({0}) F {{ {1} a, b, c, d; }}; if (t < 64) ((F *)o)[t] = ((F *)s)[t]"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(
    ("write", "read", "expected"),
    [
        (BIT_FIELDS + "s[t].b = t;", "o[t] = s[255 - t].a + s[255 - t].b", CLEAN),
        (BIT_FIELDS, "o[t] = s[255 - t].a", CLEAN),
        (BIT_FIELDS, "o[t] = s[255 - t].a + s[255 - t].b", FAULT),
        (BIT_FIELDS + "s[t].b = t;", "((P *)o)[t] = s[255 - t]", CLEAN),
        (PADDED, "((P *)o)[t] = s[255 - t]", CLEAN),
        (LOW_BYTE, "o[t] = s[255 - t] & 255", CLEAN),
        (LOW_BYTE, "o[t] = s[255 - t] & 511", FAULT),
        (LOW_BYTE, "o[t] = s[255 - t] << 24", CLEAN),
        (LOW_BYTE, "o[t] = s[255 - t] << 23", FAULT),
        (TAIL.format("float", 256), AS_FOURS.format(16, "float"), CLEAN),
        (TAIL.format("float", 254), AS_FOURS.format(16, "float"), FAULT),
        (TAIL.format("short", 255), "if (t < 128) o[t] = ((int *)s)[t]", FAULT),
        (TAIL.format("char", 254), AS_FOURS.format(4, "char"), INCOMPLETE),
    ],
)
def test_taint_is_kept_for_each_bit(write, read, expected, level):
    source = f"KERNEL k(int *o) {{ int t = T; {write} sync(); {read}; }}"
    assert judged(hip(source, level)) == expected


def test_assembly_that_reads_lds_is_not_passed():
    body = """
    %i = arith.index_cast %t : index to i32
    %r = llvm.inline_asm has_side_effects "ds_read_b32 $0, $1\\0As_waitcnt lgkmcnt(0)", "=v,v" %i : (i32) -> f32
    memref.store %r, %out[%t] : !global"""
    assert judged(kernel(body, buffers="")) == faulty("out-of-bounds")


@pytest.mark.parametrize(("size", "expected"), [(1024, FAULT), (1020, CLEAN)])
def test_a_buffer_store_keeps_the_lanes_inside_its_resource(size, expected):
    store = f"""auto r = __builtin_amdgcn_make_buffer_rsrc(o, 0, {size}, 0x27000);
      __builtin_amdgcn_raw_buffer_store_b32(BITS(x), r, 4 * t, 0, 0)"""
    assert checked("t == 255", store) == expected


@pytest.mark.parametrize(("rest", "expected"), [("s[t].b = t;", CLEAN), ("", INCOMPLETE)])
def test_a_struct_copied_to_a_variable_passes_only_with_every_field_written(rest, expected):
    source = f"""KERNEL k(int *o) {{
      struct P {{ int a; char b; }}; __shared__ P s[256];
      int t = T; s[t].a = o[t]; {rest} sync();
      P p = s[255 - t]; o[t] = p.a * p.b;
    }}"""
    assert judged(hip(source, "-O0")) == expected
