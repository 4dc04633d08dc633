"""Copies, masks, parallel loops and atomics: each is followed, with a twin that has no fault."""

import pytest

from ldsx import Document
from tests.kernels import assert_marked, findings, kernel, mlir_opt

PEER = "%peer = arith.xori %t, %c64 : index\n"
STORE = "memref.store %v, %s[%t] : !s\n"
READ = "%w = memref.load %s[%peer] : !s\nmemref.store %w, %out[%t] : !global\n"
SLICE = "memref<256xf32, strided<[1]>, #gpu.address_space<global>>"
FIRST_THREAD = "%first = arith.cmpi eq, %t, %c0 : index\n"

WRITES = {
    "copy": f"""{FIRST_THREAD}%part = memref.subview %in[0][256][1] : !global to {SLICE}
scf.if %first {{
  memref.copy %part, %s : {SLICE} to !s
}}
""",
    "scf.parallel": """scf.parallel (%i) = (%t) to (%c256) step (%c256) {
  memref.store %v, %s[%i] : !s
}
""",
    "scf.forall": """scf.forall (%i) in (256) {
  memref.store %v, %s[%i] : !s
} {mapping = [#gpu.thread<x>]}
""",
}
READS = {
    "vector.mask": """%mask = vector.constant_mask [1] : vector<1xi1>
%w = vector.mask %mask { vector.transfer_read %s[%peer], %v {in_bounds = [true]} : !s, vector<1xf32> } : vector<1xi1> -> vector<1xf32>
vector.store %w, %out[%t] : !global, vector<1xf32>
""",
    "affine.parallel": """%sum = affine.parallel (%i) = (0) to (4) reduce ("addf") -> f32 {
  %w = affine.load %s[%i] : !s
  affine.yield %w : f32
}
memref.store %sum, %out[%t] : !global
""",
}


def errors(text):
    mlir_opt(text)
    return [finding.code for finding in findings(text) if finding.severity == "error"]


@pytest.mark.parametrize(
    ("write", "read"),
    [(WRITES["copy"], READ), (WRITES["scf.parallel"], READ), *((STORE, r) for r in READS.values())],
)
def test_a_race_is_found_until_a_barrier_is_added(write, read):
    assert errors(kernel(PEER + write + read)) == ["race"]
    assert_marked(kernel(PEER + write + "gpu.barrier\n" + read))


def test_a_forall_over_threads_is_no_fault():
    assert not errors(kernel(PEER + WRITES["scf.forall"] + READ))


def test_an_index_past_a_subview_is_out_of_bounds_inside_the_buffer():
    half = "memref<128xf32, strided<[1]>, #lds>"
    body = f"%half = memref.subview %s[0][128][1] : !s to {half}\n"
    assert errors(kernel(f"{body}memref.store %v, %half[%t] : {half}")) == ["out-of-bounds"]


def test_a_barrier_for_some_of_the_threads_is_not_divergent():
    body = f"""{PEER}%id = arith.constant 1 : i32
%count = arith.constant 128 : i32
%low = arith.cmpi ult, %t, %c128 : index
scf.if %low {{
{STORE}nvvm.barrier id = %id number_of_threads = %count
{READ}}}"""
    assert not errors(kernel(body, chip="sm_90"))


@pytest.mark.parametrize(
    ("use", "mark"),
    [
        ("memref.store %w, %out[%t] : !global", "error uninitialized-read"),
        (
            "%more = arith.cmpf ogt, %w, %v : f32\nscf.if %more {\n"
            "memref.store %v, %out[%t] : !global\n}",
            "warning uninitialized-read decide a branch",
        ),
        (
            "%lane = arith.constant 0 : i32\n%width = arith.constant 64 : i32\n"
            "%x, %ok = gpu.shuffle idx %w, %lane, %width : f32\n"
            "memref.store %x, %out[%t] : !global",
            "",
        ),
    ],
)
def test_unwritten_bytes_matter_by_where_they_go(use, mark):
    leaders = "%rest = arith.andi %t, %c63 : index\n%leads = arith.cmpi eq, %rest, %c0 : index\n"
    load = f"%w = memref.load %s[%t] : !s {mark and '// ^ ' + mark}\n"
    assert_marked(kernel(f"{leaders}scf.if %leads {{\n{STORE}}}\ngpu.barrier\n{load}{use}"))


def test_a_compiler_error_in_a_log_is_not_read_as_ir():
    echo = """in.mlir:3:8: error: 'func.func' op uses too much shared memory
  %0 = linalg.matmul ins(%a, %b : tensor<4x4xf32>, tensor<4x4xf32>) outs(%c
       ^
"""
    report = Document(echo + kernel(PEER + STORE + READ), "failed.log").check()
    assert [finding.code for finding in report.findings] == ["race"]


def test_a_misspelt_code_to_ignore_is_named():
    text = kernel(f"{PEER}{STORE}gpu.barrier // ldsx: ignore[rase]\n{READ}")
    assert any("rase" in finding.message for finding in findings(text))
