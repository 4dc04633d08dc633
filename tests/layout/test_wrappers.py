"""What `llvm.emit_c_interface` adds is no kernel."""

from ldsx import Document
from tests.kernels import mlir_opt

TEXT = """memref.global "private" @table : memref<64xf32, 3>
func.func @fill(%v: f32, %i: index) attributes {llvm.emit_c_interface} {
  %table = memref.get_global @table : memref<64xf32, 3>
  memref.store %v, %table[%i] : memref<64xf32, 3>
  return
}"""


def test_a_function_stays_the_kernel_when_it_gets_a_wrapper():
    lowered = mlir_opt(TEXT, "--convert-to-llvm")
    assert "@_mlir_ciface_fill" in lowered
    assert [kernel.name for kernel in Document(lowered).kernels] == ["fill"]
