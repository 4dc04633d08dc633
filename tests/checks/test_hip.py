"""HIP C++ through clang: LLVM IR gets the same checks, optimised or not."""

import re
import subprocess

import pytest

from ldsx import Document, Options
from ldsx.fixes.search import fix_all
from tests.sources import hip
from tests.support import llvm_tool

SOURCE = """
struct Pair { char tag; double value; };
__attribute__((device)) float peek(const float *table, int i) { return table[i]; }

KERNEL reduce(float *data, int n) {
  __shared__ float sums[SIZE];
  __shared__ Pair pairs[256];
  extern __shared__ int spare[];
  int t = __builtin_amdgcn_workitem_id_x(), size = __builtin_amdgcn_workgroup_size_x();
  float own = 0;
  for (int i = t; i < n; i += size) own += data[i];
  sums[t] = own;
  pairs[t].value = own;
  spare[t] = t;
  FIRST_SYNC;
  for (int width = size / 2; width > 0; width >>= 1) {
    if (t < width) sums[t] += peek(sums, t + width);
    sync();
  }
  switch (t % 3) {
    case 0: data[t] = sums[0]; break;
    case 1: data[t] = pairs[255 - t].value; break;
    default: data[t] = spare[t ^ 64];
  }
}
"""


def compiled(level, form="-emit-llvm", size=256, first_sync="sync()", source=SOURCE):
    return hip(source, *level.split(), f"-DSIZE={size}", f"-DFIRST_SYNC={first_sync}", form=form)


@pytest.mark.parametrize("level", ["-O0", "-O2", "-O2 -g"])
def test_a_correct_kernel_is_mapped_as_clang_lays_it_out(level):
    document = Document(compiled(level))
    lds, report = document.map(), document.check()
    assert lds.static_bytes == int(
        re.search(r"group_segment_fixed_size (\d+)", compiled(level, "-S"))[1]
    )
    assert (lds.target, lds.block, lds.touched_bytes) == (
        "gfx942",
        (256, 1, 1),
        lds.static_bytes + 1024,
    )
    assert not report.errors
    assert report.coverage.decided == report.coverage.accesses > 0
    assert any("needs 1024 bytes" in finding.message for finding in report.findings)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_faults_are_found(level):
    def codes(text, **options):
        return {
            finding.code for finding in Document(text, options=Options(**options)).check().errors
        }

    assert codes(compiled(level, first_sync="")) == {"race"}
    assert codes(compiled(level, size=200)) == {"out-of-bounds"}
    assert codes(compiled(level), dynamic=512) == {"dynamic-size-too-small"}


def test_a_fixed_ll_still_assembles():
    document, _ = fix_all(Document(compiled("-O2", first_sync="")))
    assert not document.check().errors
    subprocess.run(
        [llvm_tool("llvm-as"), "-o", "/dev/null"], input=document.text, text=True, check=True
    )


RARER = """
#define T __builtin_amdgcn_workitem_id_x()
#define ATOMIC(what, ...) __hip_atomic_##what(__VA_ARGS__, __HIP_MEMORY_SCOPE_WORKGROUP)
struct Record { float fields[7]; };
struct Job { float *data; int rounds; };

KERNEL copies_structs(Record *data) {
  __shared__ Record records[256];
  records[T] = data[T];
  FIRST_SYNC;
  data[T] = records[255 - T];
}
KERNEL takes_a_struct(Job job) {
  __shared__ float tile[256];
  for (int round = 0; round < job.rounds; round++) {
    tile[T] = job.data[round * 256 + T];
    sync();
    job.data[round * 256 + T] = tile[255 - T];
    FIRST_SYNC;
  }
}
KERNEL counts(int *out) {
  __shared__ int count;
  if (!T) count = 0;
  sync();
  ATOMIC(fetch_add, &count, 1, __ATOMIC_RELAXED);
  out[T] = ATOMIC(load, &count, __ATOMIC_RELAXED);
}
KERNEL polls(float *data) {
  __shared__ float tile[64];
  __shared__ int ready;
  if (!T) ready = 0;
  sync();
  if (T < 64) {
    tile[T] = data[T];
    if (!T) ATOMIC(store, &ready, 1, __ATOMIC_RELEASE);
  } else {
    while (!ATOMIC(load, &ready, __ATOMIC_ACQUIRE));
    data[T] = tile[T & 63];
  }
}
"""


@pytest.mark.parametrize("level", ["-O1", "-O2"])
def test_struct_copies_struct_arguments_and_atomics(level):
    def faults(first_sync):
        report = Document(compiled(level, first_sync=first_sync, source=RARER)).check()
        return {(finding.kernel, finding.code) for finding in report.errors}

    assert faults("sync()") == set()
    assert faults("") == {("copies_structs", "race"), ("takes_a_struct", "race")}


def test_a_helper_is_no_kernel_in_either_form_and_a_kernel_answers_to_its_plain_name():
    source = """
__shared__ float table[256];
__attribute__((device, noinline)) static float peek(int i) { return table[i]; }
__attribute__((global)) void gather(float *out) {
  int t = __builtin_amdgcn_workitem_id_x();
  table[t] = out[t];
  sync();
  out[t] = peek(t ^ 1);
}"""
    llvm_ir = compiled("-O2", source=source)
    command = [llvm_tool("mlir-translate"), "--import-llvm"]
    mlir = subprocess.run(command, input=llvm_ir, capture_output=True, text=True, check=True).stdout
    for document in (Document(llvm_ir), Document(mlir)):
        assert [kernel.name for kernel in document.kernels] == ["_Z6gatherPf"]
        assert document.map("gather").static_bytes == 1024
