"""Device libraries, linked or not: a function's name never hides a fault, nor makes one."""

import numpy as np
import pytest

from ldsx import Document
from ldsx.ir.integers import FUNCTIONS, wrap
from tests.kernels import kernel
from tests.sources import CLEAN, INCOMPLETE, faulty, hip, judged, llvm_kernel, opencl, piped

SYNC = """
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
"""
STORE = "store i32 %t, ptr addrspace(3) %own\n"
LOAD = "%v = load i32, ptr addrspace(3) %mirror\nstore i32 %v, ptr addrspace(1) %out\n"
RACE = judged(llvm_kernel(STORE + LOAD))


def test_the_plain_kernel_races_without_its_barrier():
    assert RACE[0] == "faulty"
    assert judged(llvm_kernel(STORE + SYNC + LOAD)) == CLEAN


@pytest.mark.parametrize(
    "name", ["__ockl_sdot4", "__ockl_sadd_u32", "__ocml_new", "__nv_new", "_Z12convert_uinti"]
)
def test_unwritten_data_passes_through_an_unlinked_function(name):
    body = f"""%v = load i32, ptr addrspace(3) %own
      %w = call i32 @{name}(i32 %v)
      store i32 %w, ptr addrspace(1) %out"""
    assert judged(llvm_kernel(body))[0] == "faulty"
    assert judged(llvm_kernel(STORE + body)) == CLEAN


@pytest.mark.parametrize("name", ["__ocml_put", "__ockl_put_i32", "__nv_put", "__ockl_wfany_put"])
def test_a_defined_function_with_a_reserved_prefix_is_followed(name):
    put = f"define void @{name}(ptr addrspace(3) %own, i32 %t) {{\n{STORE}ret void\n}}"
    call = f"call void @{name}(ptr addrspace(3) %own, i32 %t)\n"
    assert judged(llvm_kernel(call + SYNC + LOAD, put)) == CLEAN
    assert judged(llvm_kernel(call + LOAD, put)) == RACE


@pytest.mark.parametrize("prefix", ["__clang_ocl_kern_imp_", "_mlir_ciface_"])
def test_a_kernel_named_like_a_compilers_twin_is_checked(prefix):
    assert judged(llvm_kernel(STORE + LOAD).replace("@k(", f"@{prefix}k(")) == RACE


def names(text):
    return [each.name for each in Document(text).check().kernels]


def test_what_an_opencl_kernel_calls_is_no_kernel():
    source = """void put(local int *p) { *p = 1; }
      kernel void k() { local int s[256]; put(s + get_local_id(0)); }"""
    assert names(opencl(source, "-O0", "-nogpulib")) == ["k"]


def test_an_inlined_helper_is_no_kernel_unless_no_kernel_has_its_lds():
    helper = "define i32 @peek() {{\n%v = load i32, ptr addrspace(3) @{}\nret i32 %v\n}}\n"
    other = "@other = internal addrspace(3) global i32 poison"
    assert names(llvm_kernel(STORE, helper.format("s"))) == ["k"]
    assert names(llvm_kernel(STORE, helper.format("other") + other)) == ["k", "peek"]


@pytest.mark.parametrize(
    ("axis", "otherwise", "verdict"), [("x", 1, "proved"), ("y", 9, "proved"), ("y", 1, None)]
)
def test_a_workgroups_id_is_below_the_grids_size(axis, otherwise, verdict):
    """The id along y need not be. Word 9 is a remainder, which is 0, and word 1 may be any size."""
    source = """KERNEL k(float *out) {
      __shared__ float s[256];
      auto *hidden = (const unsigned *)__builtin_amdgcn_implicitarg_ptr();
      int size = ((const unsigned short *)hidden)[ID() < hidden[0] ? 6 : OTHERWISE];
      s[T] = out[T];
      sync();
      for (int width = size / 2; width > 0; width >>= 1) {
        if (T < width) s[T] += s[T + width];
        sync();
      }
      out[T] = s[0];
    }"""
    text = hip(
        source, "-O2", f"-DID=__builtin_amdgcn_workgroup_id_{axis}", f"-DOTHERWISE={otherwise}"
    )
    (checked,) = Document(text).check().kernels
    assert (checked.verdict, checked.requires) == (verdict or "incomplete", ())


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_an_aligned_pointer_keeps_its_buffer(level):
    source = """KERNEL k(float *out) {
      __shared__ __attribute__((aligned(128))) char bytes[SIZE];
      float *x = (float *)__builtin_align_up(bytes + 5, 128);
      x[T] = out[T]; SYNC; out[T] = x[255 - T];
    }"""
    assert judged(hip(source, level, "-DSIZE=1152", "-DSYNC=sync()")) == CLEAN
    assert judged(hip(source, level, "-DSIZE=1152", "-DSYNC=")) == RACE
    assert judged(hip(source, level, "-DSIZE=1148", "-DSYNC=sync()")) == faulty("out-of-bounds")


def index_in_opencl(index, size):
    source = f"""kernel void k(global int *out) {{
      local int s[{size}];
      int t = get_local_id(0);
      for (int i = t; i < {size}; i += 256) s[i] = i;
      barrier(CLK_LOCAL_MEM_FENCE);
      out[t] = s[{index}];
    }}"""
    return opencl(source, "-O1", "-nogpulib")


# The greatest index of 256 threads, from the function's definition in the OpenCL specification.
@pytest.mark.parametrize(
    ("index", "greatest"),
    [
        ("convert_int(t * .5f)", 127),
        ("convert_int_rtp(t * .5f)", 128),
        ("convert_uint_rte(t * .3f - .125f)", 76),
        ("convert_int((uchar)t)", 255),
        ("convert_int((char)t) + 128", 255),
        ("select(3, t, t < 100)", 99),
        ("select((int2)3, (int2)t, (int2)(t - 50)).y", 49),
        ("bitselect(256, t, 15)", 271),
        ("rotate((uchar)(t & 0x81), (uchar)3)", 12),
        ("hadd(t, 100)", 177),
        ("rhadd(t, 100)", 178),
        ("abs_diff(t, 200)", 200),
        ("clamp((int2)t, 0, 15).y", 15),
        ("get_sub_group_size()", 64),
        ("(int)log2((float)(1 << t % 9))", 8),
        ("(int)exp2((float)(t % 9))", 256),
    ],
)
def test_an_opencl_function_gives_an_index(index, greatest):
    assert judged(index_in_opencl(index, greatest + 1), block=(256, 1, 1)) == CLEAN
    assert judged(index_in_opencl(index, greatest), block=(256, 1, 1)) == faulty("out-of-bounds")


def test_an_imported_call_has_the_types_of_its_arguments():
    text = piped("mlir-translate", index_in_opencl("convert_int(t * .5f)", 127), "--import-llvm")
    assert judged(text, block=(256, 1, 1)) == faulty("out-of-bounds")


@pytest.mark.parametrize("index", ["(int)log2(t + 1.f)", "(int)exp2(t / 64.f)"])
def test_an_approximate_result_is_unknown(index):
    assert judged(index_in_opencl(index, 256), block=(256, 1, 1)) == INCOMPLETE


@pytest.mark.parametrize(
    ("between", "is_ordered"),
    [
        ("out[t] = mix(out[t], 1.f, .5f) + normalize((float2)out[t]).x", False),
        ("vstore4(vload4(t, out), t, out)", False),
        ("float c; out[t] = sincos(out[t], &c)", False),
        ("out[t] = activation(out[t])", False),
        ("sub_group_barrier(CLK_LOCAL_MEM_FENCE)", False),
        ("out[t] = __ockl_wgred_or_i32(t)", True),
    ],
)
def test_only_some_functions_synchronise(between, is_ordered):
    source = f"""__attribute__((const)) float activation(float);
    int __ockl_wgred_or_i32(int);
    kernel void k(global float *out) {{
      local int s[256];
      int t = get_local_id(0);
      s[t] = t; {between}; out[t] += s[255 - t];
    }}"""
    text = opencl(source, "-O1", "-nogpulib")
    for each in (text, piped("mlir-translate", text, "--import-llvm")):
        assert judged(each, block=(256, 1, 1)) == (CLEAN if is_ordered else RACE)


@pytest.mark.parametrize(
    "update",
    ["atomic_inc(s + t % 16)", "atomic_fetch_add((local atomic_int *)s + t % 16, t)"],
)
def test_opencl_atomics_race_only_with_plain_accesses(update):
    source = f"""kernel void k(global int *out) {{
      local int s[256];
      int t = get_local_id(0);
      s[t] = 0; barrier(CLK_LOCAL_MEM_FENCE);
      {update}; SYNC; out[t] = s[t % 16];
    }}"""
    ordered, racy = (
        judged(opencl(source, "-O1", "-nogpulib", f"-DSYNC={sync}"), block=(256, 1, 1))
        for sync in ("barrier(1)", "")
    )
    assert (ordered, racy) == (CLEAN, RACE)


def on_nvidia(body):
    text = llvm_kernel(body, chip="sm_80").replace("amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda")
    text = text.replace("amdgcn.workitem.id", "nvvm.read.ptx.sreg.tid")
    return judged(text.replace("amdgpu_kernel", "ptx_kernel"))


def test_nvidias_reducing_barrier_and_scoped_atomic():
    vote = "call i1 @llvm.nvvm.barrier.cta.red.or.aligned.all(i32 0, i1 true)\n"
    add = """%flat = addrspacecast ptr addrspace(3) @s to ptr
      call i32 @llvm.nvvm.atomic.add.gen.i.cta.i32.p0(ptr %flat, i32 1)\n"""
    assert on_nvidia(STORE + vote + add + vote + LOAD) == CLEAN
    assert on_nvidia(STORE + vote + add + LOAD) == RACE


@pytest.mark.parametrize(("order", "greatest"), [("lt", 31), ("le", 32), ("gt", 31), ("eq", 1)])
def test_nvidias_lane_masks(order, greatest):
    body = f"""%active = call i32 @llvm.nvvm.activemask()
      %mask = call i32 @llvm.nvvm.read.ptx.sreg.lanemask.{order}()
      %both = and i32 %active, %mask
      %count = call i32 @llvm.ctpop.i32(i32 %both)
      %i = add i32 %count, {{}}
      %p = getelementptr i32, ptr addrspace(3) @s, i32 %i
      store i32 0, ptr addrspace(3) %p"""
    assert faulty("out-of-bounds")[1][0] not in on_nvidia(body.format(255 - greatest))[1]
    assert faulty("out-of-bounds")[1][0] in on_nvidia(body.format(256 - greatest))[1]


@pytest.mark.parametrize(
    ("base", "exponent", "power"), [(3, 4, 81), (2, 32, 0), (-1, -3, -1), (2, -1, 0), (0, 0, 1)]
)
def test_integer_powers(base, exponent, power):
    _, function = FUNCTIONS["pow"]
    assert wrap(function(base, exponent, 32), 32) == power
    assert wrap(function(np.array([base]), exponent, 32), 32).tolist() == [power]


def test_printing_unwritten_data_is_not_clean():
    printed = '%w = memref.load %s[%t] : !s\ngpu.printf "%f", %w : f32'
    assert judged(kernel(printed))[0] != "clean"
    assert judged(kernel("memref.store %v, %s[%t] : !s\n" + printed)) == CLEAN
