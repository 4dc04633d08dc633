"""Device libraries, linked or not: a function's name never hides a fault, nor makes one."""

import pytest

from ldsx import Document
from tests.sources import TESTED, faulty, hip, judged, llvm_kernel, opencl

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
    assert judged(llvm_kernel(STORE + SYNC + LOAD)) == TESTED


@pytest.mark.parametrize(
    "name", ["__ockl_sdot4", "__ockl_sadd_u32", "__ocml_new", "__nv_new", "_Z12convert_uinti"]
)
def test_unwritten_data_passes_through_an_unlinked_function(name):
    body = f"""%v = load i32, ptr addrspace(3) %own
      %w = call i32 @{name}(i32 %v)
      store i32 %w, ptr addrspace(1) %out"""
    assert judged(llvm_kernel(body))[0] == "faulty"
    assert judged(llvm_kernel(STORE + body)) == TESTED


@pytest.mark.parametrize("name", ["__ocml_put", "__ockl_put_i32", "__nv_put", "__ockl_wfany_put"])
def test_a_defined_function_with_a_reserved_prefix_is_followed(name):
    put = f"define void @{name}(ptr addrspace(3) %own, i32 %t) {{\n{STORE}ret void\n}}"
    call = f"call void @{name}(ptr addrspace(3) %own, i32 %t)\n"
    assert judged(llvm_kernel(call + SYNC + LOAD, put)) == TESTED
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


@pytest.mark.parametrize(("axis", "is_decided"), [("x", True), ("y", False)])
def test_a_workgroups_id_is_below_the_grids_size(axis, is_decided):
    source = """KERNEL k(float *out) {
      __shared__ float s[256];
      auto *hidden = (const unsigned *)__builtin_amdgcn_implicitarg_ptr();
      int size = ((const unsigned short *)hidden)[ID() < hidden[0] ? 6 : 9];
      s[T] = out[T];
      sync();
      for (int width = size / 2; width > 0; width >>= 1) {
        if (T < width) s[T] += s[T + width];
        sync();
      }
      out[T] = s[0];
    }"""
    text = hip(source, "-O2", f"-DID=__builtin_amdgcn_workgroup_id_{axis}")
    assert (judged(text) == TESTED) == is_decided


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_an_aligned_pointer_keeps_its_buffer(level):
    source = """KERNEL k(float *out) {
      __shared__ __attribute__((aligned(128))) char bytes[SIZE];
      float *x = (float *)__builtin_align_up(bytes + 5, 128);
      x[T] = out[T]; SYNC; out[T] = x[255 - T];
    }"""
    assert judged(hip(source, level, "-DSIZE=1152", "-DSYNC=sync()")) == TESTED
    assert judged(hip(source, level, "-DSIZE=1152", "-DSYNC=")) == RACE
    assert judged(hip(source, level, "-DSIZE=1148", "-DSYNC=sync()")) == faulty("out-of-bounds")
