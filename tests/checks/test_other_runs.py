"""Faults that show only with other arguments, or in another workgroup."""

import pytest

from ldsx import Document
from ldsx.fixes.search import fix_all
from tests.kernels import assert_marked, findings, kernel, mlir_opt

STORE = "memref.store %v, %s[%t] : !s\n"
READ = """%peer = arith.xori %t, %c64 : index
%w = memref.load %s[%peer] : !s MARK
memref.store %w, %out[%t] : !global
"""

LAUNCHES = """#lds = #gpu.address_space<workgroup>
module attributes {gpu.container_module} {
  gpu.module @m [#rocdl.target<chip = "gfx942">] {
    gpu.func @k(%out: memref<?xf32>, %v: f32, %n: index) kernel {
      %c0 = arith.constant 0 : index
      %t = gpu.thread_id x
      %id = gpu.global_id x
      %bytes = gpu.dynamic_shared_memory : memref<?xi8, #lds>
      %s = memref.view %bytes[%c0][] : memref<?xi8, #lds> to memref<64xf32, #lds>
      %inside = arith.cmpi ult, %id, %n : index
      scf.if %inside {
        memref.store %v, %s[%t] : memref<64xf32, #lds>
        gpu.barrier
        %w = memref.load %s[%c0] : memref<64xf32, #lds>
        memref.store %w, %out[%id] : memref<?xf32>
      }
      gpu.return
    }
  }
  func.func @main(%out: memref<?xf32>, %v: f32) -> i32 {
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %c64 = arith.constant 64 : index
    %n = arith.constant COUNT : index
    %size = arith.constant SIZE : i32
    gpu.launch_func @m::@k blocks in (%c4, %c1, %c1) threads in (%c64, %c1, %c1)
      dynamic_shared_memory_size %size args(%out : memref<?xf32>, %v : f32, %n : index)
    return %size : i32
  }
}
"""


def launched(count, size=256):
    return LAUNCHES.replace("COUNT", str(count)).replace("SIZE", str(size))


def test_the_last_workgroup_of_a_launch_is_checked():
    assert not findings(launched(256))
    (found,) = findings(launched(250))
    assert (found.code, found.severity) == ("divergent-barrier", "error")
    assert "only 58 of 64" in found.message
    assert "%block_id.x = 3" in found.message


@pytest.mark.parametrize(
    ("condition", "witness"),
    [
        ("%b = gpu.block_id x\n%p = arith.cmpi eq, %b, %c0 : index", "%block_id.x = 1"),
        ("%p = arith.cmpi ne, %n, %c0 : index", "%n = 0"),
        ("%odd = arith.andi %n, %c1 : index\n%p = arith.cmpi eq, %odd, %c0 : index", "%n = 1"),
    ],
)
def test_a_barrier_that_some_runs_skip(condition, witness):
    guarded = f"{condition}\nscf.if %p {{\ngpu.barrier\n}}\n"
    body = STORE + guarded + READ.replace("MARK", f"// ^ warning race (with {witness})")
    assert_marked(kernel(body, arguments="%n: index"))
    whole = f"{condition}\nscf.if %p {{\n{STORE}gpu.barrier\n{READ.replace('MARK', '')}}}"
    assert_marked(kernel(whole, arguments="%n: index"))


def test_a_barrier_behind_a_bounds_guard():
    guard = "%inside = arith.cmpi ult, %t, %n : index\nscf.if %inside {\n"
    barrier = "gpu.barrier // ^ warning divergent-barrier (with %n = 1)\n"
    body = guard + STORE + barrier + READ.replace("MARK", "") + "}"
    assert_marked(kernel(body, arguments="%n: index"))


@pytest.mark.parametrize(
    "around", ["%p = arith.cmpi ult, %t, %n : index\nscf.if %p", "scf.for %i = %t to %n step %c256"]
)
def test_no_fix_puts_a_barrier_where_other_arguments_would_split_it(around):
    text = kernel(f"{around} {{\n{STORE}{READ.replace('MARK', '')}}}", arguments="%n: index")
    assert [finding.code for finding in findings(text)] == ["race"]
    assert fix_all(Document(text))[0].text == text


def test_a_size_fix_leaves_a_constant_that_has_other_uses():
    fixed = fix_all(Document(launched(256, size=100)))[0]
    assert not fixed.check().findings
    assert "%size = arith.constant 100 : i32" in mlir_opt(fixed.text).replace("%c100_i32", "%size")
