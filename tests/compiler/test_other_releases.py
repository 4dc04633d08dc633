"""What some release of MLIR accepts is no error, and what none accepts stays one."""

import subprocess

import pytest

from ldsx import Document
from ldsx.verify.verifier import Verifier
from tests.support import llvm_tool

FIR = "func.func @fortran() {\n  %p = fir.alloca i32\n  return\n}\n"
LAUNCH = """module attributes {{gpu.container_module}} {{
{0}
func.func @host(%n: index) {{
  gpu.launch_func {1} blocks in (%n, %n, %n) threads in (%n, %n, %n)
  return
}}
{2}
}}"""
BINARY = 'gpu.binary @packed [#gpu.object<#nvvm.target, "">]'


def function(op, arguments=""):
    return f"func.func @f({arguments}) {{\n  {op}\n  return\n}}\n"


SYMBOLS = {
    "a binary": LAUNCH.format(BINARY, "@packed::@k", ""),
    "a binary beside FIR": LAUNCH.format(BINARY, "@packed::@k", FIR),
    "an alias": """llvm.mlir.global internal @g(0 : i32) : i32
llvm.mlir.alias external @other : i32 {
  %a = llvm.mlir.addressof @g : !llvm.ptr
  llvm.return %a : !llvm.ptr
}
llvm.func @f() -> !llvm.ptr {
  %a = llvm.mlir.addressof @other : !llvm.ptr
  llvm.return %a : !llvm.ptr
}
""" + FIR,
    "a recipe": """omp.private {type = private} @copy : i32
llvm.func @f(%p: !llvm.ptr) {
  omp.parallel private(@copy %p -> %own : !llvm.ptr) {
    omp.terminator
  }
  llvm.return
}
""" + FIR,
}  # fmt: skip
OF_22 = {
    "sparse indices": function(
        "%d = amdgpu.sparse_mfma 32x32x32 %a * %b + %c sparse(%i : vector<4xi8>) : vector<8xf16>, vector<16xf16>, vector<16xf32>",
        "%a: vector<8xf16>, %b: vector<16xf16>, %c: vector<16xf32>, %i: vector<4xi8>",
    ),
    "a one-element extract": function("%r = vector.extract %v[3] : vector<1xf32> from vector<8xf32>", "%v: vector<8xf32>"),
    "an integer of no bits": function("%r = arith.extui %z : i0 to i8", "%z: i0"),
    "an offloaded region": "llvm.func @f() {\n  omp.target {\n    omp.terminator\n  }\n  llvm.return\n}",
    "a token": "llvm.func @f() {\n  %t = llvm.mlir.none : !llvm.token\n  llvm.return\n}",
    "debug info": """#file = #llvm.di_file<"k.c" in "">
#n = #llvm.di_local_variable<scope = #file, name = "n">
#sub = #llvm.di_subprogram<scope = #file, name = "f",
  file = #file, retainedNodes = #n, #n>
llvm.func @f() attributes {info = #sub}""",
}  # fmt: skip


def errors(text, verifier=None):
    """By both routes: a file as a whole, and function by function as in an editor."""
    document, verifier = Document(text), verifier or Verifier()
    found = {*verifier.verify_once(document), *verifier.verify(document)}
    return [finding.message for finding in found if finding.severity == "error"]


def accepts(tool, text):
    return not subprocess.run(
        [llvm_tool(tool)], input=text.encode(), capture_output=True
    ).returncode


@pytest.mark.parametrize("name", [*SYMBOLS, *OF_22])
def test_valid_files_get_no_error(name):
    text = (SYMBOLS | OF_22)[name]
    assert accepts("fir-opt" if "fir." in text else "mlir-opt", text)
    assert errors(text) == []


MISTAKES = {
    "a misspelt op": function("gpu.barier") + FIR,
    "a misspelt binary": LAUNCH.format(BINARY, "@packd::@k", FIR),
    "a matrix op's types": function(
        "%d = amdgpu.mfma 16x16x16 %a * %a + %c blgp = none : vector<8xf16>, vector<8xf16>, vector<4xf32>",
        "%a: vector<8xf16>, %c: vector<4xf32>",
    ),
    "an extract's type": function("%r = vector.extract %v[3] : i32 from vector<8xf32>", "%v: vector<8xf32>"),
    "a value in a region of OpenMP": "llvm.func @f(%x: f32) {\n  omp.parallel {\n    %y = llvm.add %x, %x : f32\n    omp.terminator\n  }\n  llvm.return\n}",
    "an undefined value": function("%r = nvvm.rcp.approx.ftz.f %nothing : f32"),
    "a swizzle's operand": function("%r = amdgpu.swizzle_bitmode %x 1 2 4 : si32", "%x: si32"),
}  # fmt: skip


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes_stay_errors(name):
    text = MISTAKES[name]
    assert not accepts("fir-opt" if "fir." in text else "mlir-opt", text)
    assert errors(text)


def test_a_struct_may_change_its_body_between_files_and_edits():
    verifier = Verifier()
    for field in ("i32", "f32", "i64"):
        assert errors(f'llvm.func @f(!llvm.struct<"pair", (i8, {field})>)', verifier) == []
    for body in ("opaque", "(i8)"):
        assert errors(f'llvm.func @f(!llvm.struct<"pair", {body}>)', verifier) == []
    assert errors('llvm.func @f(!llvm.struct<"pair", (i8)>, !llvm.struct<"pair", (i16)>)')


@pytest.mark.parametrize("name", ["maxf", "minf", "operand_segment_sizes", "symbol", "hal.x"])
def test_a_values_name_does_not_excuse_a_mistake(name):
    lone = f"gpu.func @k(%{name}: f32) kernel {{\n%r = arith.addi %{name}, %{name} : i32\ngpu.return\n}}"
    assert errors(lone)
    assert errors(function(f"%r = arith.addi %{name}, %{name} : f32", f"%{name}: f32"))
