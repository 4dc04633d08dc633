import re

import pytest

from ldsx import Document, Options
from ldsx.fixes.search import fix_all
from tests.checks.test_addresses import odd_base
from tests.checks.test_ordering import FIRST, STORE, fetch, read
from tests.kernels import CASES, kernel, mlir_opt
from tests.support import EXAMPLES

FIXABLE = ("chunks", "fetch", "flip", "mirror", "reverse", "rotate", "row_sums")


def fixed(text, **options):
    document, titles = fix_all(Document(text, options=Options(**options)))
    assert titles
    mlir_opt(document.text)
    return document


@pytest.mark.parametrize("name", FIXABLE)
@pytest.mark.parametrize("form", [(), ("--mlir-print-op-generic",)], ids=["custom", "generic"])
def test_a_fixed_file_verifies_and_loses_its_finding(name, form):
    text = mlir_opt((CASES / "faults" / f"{name}.mlir").read_text(), *form)
    code = Document(text).check().findings[0].code
    report = fixed(text).check()
    assert not report.errors
    assert code not in [finding.code for finding in report.findings]


@pytest.mark.parametrize("name", ["chunks", "fetch", "mirror"])
def test_fixes_at_llvm_level(name):
    passes = "--pass-pipeline=builtin.module(convert-scf-to-cf,gpu.module(convert-gpu-to-rocdl{chipset=gfx942}),reconcile-unrealized-casts)"
    assert (
        not fixed(mlir_opt((CASES / "faults" / f"{name}.mlir").read_text(), passes))
        .check()
        .findings
    )


def test_a_barrier_goes_outside_the_loop_where_that_is_enough():
    loop = "scf.for %i = %c0 to %c4 step %c1 {\n" + read() + "}"
    assert re.search(r"gpu\.barrier\n\s+scf\.for", fixed(kernel(FIRST + STORE + loop)).text)


def test_a_barrier_never_goes_where_threads_diverge():
    guarded = (
        "%few = arith.cmpi ult, %t, %c5 : index\nscf.if %few {\n"
        + STORE
        + "%near = arith.addi %t, %c64 : index\n}\nscf.if %few {\n"
    )
    text = kernel(
        FIRST + "%even = arith.cmpi ne, %t, %c9 : index\nscf.if %even {\n" + STORE + read() + "}"
    )
    document = Document(text)
    assert document.fixes(document.check().errors[0]) == []
    assert not fixed(kernel(FIRST + STORE + guarded + read() + "}")).check().errors


def test_a_loose_wait_is_tightened_no_more_than_needed():
    text = (EXAMPLES / "pipeline.mlir").read_text()
    assert fixed(text).text == text.replace("load(2)", "load(1)")


def test_a_bare_barrier_gets_fences():
    mended = fixed(kernel(FIRST + STORE + "rocdl.s.barrier\n" + read()))
    assert '"workgroup") release\n    rocdl.s.barrier\n    llvm.fence' in mended.text
    assert not mended.check().findings


def test_a_load_with_neither_wait_nor_barrier_gets_both():
    assert not fixed(kernel(FIRST + fetch() + read())).check().findings


def test_an_unaligned_dynamic_base_grows_the_static_buffer():
    assert fixed(odd_base(101, ""), dynamic=256).map().dynamic.offset == 104


def data_flow(document):
    """For each thread's load, the thread whose store it reads."""
    (stores, loads) = document.analysis().accesses.values()
    writers = {
        offset: (n, t)
        for n, a in enumerate(stores)
        for t, offset in enumerate(a.footprint.offsets.tolist())
    }
    return [[writers[offset] for offset in access.footprint.offsets.tolist()] for access in loads]


def test_padding_and_swizzle_keep_every_value_and_state_their_cost():
    document = Document.open(EXAMPLES / "transpose.mlir")
    padding, swizzle = document.fixes(document.check().findings[0])
    assert re.search(r"32 to 33 .*64 → 2 cycles, \+128 bytes, still \d+ workgroups", padding.title)
    assert re.search(r"Swizzle .*64 → 2 cycles, \+0 bytes", swizzle.title)
    for fix in (padding, swizzle):
        edited = document.edited(fix.apply(document.text))
        mlir_opt(edited.text)
        assert data_flow(edited) == data_flow(document)


def test_a_swizzle_wins_where_padding_would_cost_a_workgroup():
    text = (
        (CASES / "faults" / "flip.mlir").read_text().replace("32x32xf32, #lds", "256x32xf32, #lds")
    )
    assert "arith.xori" in fixed(text).text


def test_an_llvm_global_is_swizzled_through_its_indices():
    step = "%p{0} = llvm.getelementptr %g[%i{0}] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32\n"
    body = (
        "%g = llvm.mlir.addressof @g : !llvm.ptr<3>\n%i0 = arith.index_cast %t : index to i32\n"
        + step.format(0)
        + "llvm.store %v, %p0 : f32, !llvm.ptr<3>\ngpu.barrier\n"
    )
    body += (
        "%turned = affine.apply affine_map<(t) -> (t mod 32 * 32 + t floordiv 32)>(%t)\n%i1 = arith.index_cast %turned : index to i32\n"
        + step.format(1)
    )
    body += "%w = llvm.load %p1 : !llvm.ptr<3> -> f32\nmemref.store %w, %out[%t] : !global"
    text = kernel(
        body,
        "",
        threads=1024,
        around="llvm.mlir.global internal @g() {addr_space = 3 : i32} : !llvm.array<1024 x f32>",
    )
    document = fixed(text)
    assert not document.check().findings
    assert data_flow(document) == data_flow(Document(text))


@pytest.mark.parametrize(("columns", "offered"), [(64, True), (32, False)])
def test_padding_never_splits_a_direct_loads_run(columns, offered):
    type = f"memref<{256 // columns}x{columns}xf32, #lds>"
    body = f"""
%row = affine.apply affine_map<(t) -> (t floordiv 64 * {64 // columns})>(%t)
amdgpu.gather_to_lds %in[%t], %s[%row, %c0] : f32, !global, {type}
gpu.barrier
%r = arith.remui %t, %c4 : index
%w = memref.load %s[%r, %c0] : {type}
memref.store %w, %out[%t] : !global"""
    document = Document(kernel(body, f"%s: {type}"))
    (conflict,) = document.check().findings
    assert [fix.title[:3] for fix in document.fixes(conflict)] == ["Pad"] * offered
