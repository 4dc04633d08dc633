"""After an edit, the checks that a session keeps equal those of a session that starts afresh."""

import random

import pytest

from ldsx.session import THOROUGH, Input, Session

LDS = "memref<64xf32, 3>"
MLIR = f"""module attributes {{gpu.container_module}} {{
gpu.module @m [#rocdl.target<chip = "gfx942">] {{
  memref.global "private" @shared : {LDS}
  func.func private @outside()
  func.func @sync() {{
    gpu.barrier
    return
  }}
KERNELS}}
func.func @host(%data: memref<128xf32>) {{
  %one = arith.constant 1 : index
  %threads = arith.constant 128 : index
  gpu.launch_func @m::@k0 blocks in (%one, %one, %one) threads in (%threads, %one, %one) args(%data : memref<128xf32>)
  return
}}
}}
"""
MLIR_KERNEL = f"""  gpu.func @NAME(%data: memref<128xf32>) workgroup(%s: {LDS}) kernel {{
    %t = gpu.thread_id x
    %v = memref.load %data[%t] : memref<128xf32>
    memref.store %v, %s[%t] : {LDS}
    EXTRA
    %w = memref.load %s[%t] : {LDS}
    memref.store %w, %data[%t] : memref<128xf32>
    gpu.return
  }}
"""
GLOBAL = f"%g = memref.get_global @shared : {LDS}\n    "
MLIR_EXTRAS = (
    "gpu.barrier",
    "func.call @sync() : () -> ()",
    f"{GLOBAL}memref.store %v, %g[%t] : {LDS}",
    f"{GLOBAL}%x = memref.load %g[%t] : {LDS}\n    memref.store %x, %data[%t] : memref<128xf32>",
    "func.call @outside() : () -> ()",
)
LLVM = """target triple = "amdgcn-amd-amdhsa"
@shared = internal addrspace(3) global [64 x float] poison, align 4
declare void @outside()
define void @sync() {
  call void @llvm.amdgcn.s.barrier()
  ret void
}
KERNELS
attributes #0 = { "target-cpu"="gfx942" "amdgpu-flat-work-group-size"="128,128" }
"""
LLVM_KERNEL = """define amdgpu_kernel void @NAME(ptr addrspace(1) %data) #0 {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %p = getelementptr float, ptr addrspace(3) @shared, i32 %t
  store float 1.0, ptr addrspace(3) %p
  EXTRA
  ret void
}
"""
LLVM_EXTRAS = (
    "call void @sync()",
    "call void @outside()",
    "%w = load float, ptr addrspace(3) @shared\n  store float %w, ptr addrspace(1) %data",
    "%u = add i32 %t, 1",
)
EDITS = (
    ("128", "64"),
    ("64", "128"),
    ("gfx942", "gfx1100"),
    ("gpu.barrier", "// gone"),
    ("call void @llvm.amdgcn.s.barrier()", "; gone"),
    ("declare void @outside()", "declare void @outside() memory(none)"),
    ("%x = memref.load %g[%t]", "%x = memref.load %s[%t]"),
    ("load float, ptr addrspace(3) @shared", "load float, ptr addrspace(1) %data"),
    ("\n", "\n\n"),
    ("\n", " )\n"),
    (" )\n", "\n"),
    ("\n", " COMMENT ldsx: ignore\n"),
    ("\n", " COMMENT ldsx: block=32\n"),
    ("module attr", "// RUN: chipset=gfx90a\nmodule attr"),
    ("@k1", "@k7"),
)
FORMS = {
    "mlir": (MLIR, MLIR_KERNEL, MLIR_EXTRAS, "//"),
    "ll": (LLVM, LLVM_KERNEL, LLVM_EXTRAS, ";"),
}


def checks(session):
    return [session.survey.check(kernel, THOROUGH) for kernel in session.survey.kernels]


def file_of(suffix):
    frame, kernel, extras, _ = FORMS[suffix]
    kernels = (kernel.replace("NAME", f"k{n}").replace("EXTRA", e) for n, e in enumerate(extras))
    return frame.replace("KERNELS", "".join(kernels))


@pytest.mark.parametrize("suffix", FORMS)
def test_kept_checks_equal_fresh_ones(suffix):
    chance, kept = random.Random(suffix), 0
    for _ in range(25):
        session = Session(Input(f"k.{suffix}", text := file_of(suffix)))
        before = checks(session)
        for _ in range(4):
            old, new = chance.choice([edit for edit in EDITS if edit[0] in text])
            at = chance.choice([n for n in range(len(text)) if text.startswith(old, n)])
            text = text[:at] + new.replace("COMMENT", FORMS[suffix][3]) + text[at + len(old) :]
            session = session.edited(text)
            after = checks(session)
            assert after == checks(Session(Input(f"k.{suffix}", text))), text
            kept += sum(any(each is other for other in before) for each in after)
            before = after
    assert kept > 25


def test_an_edit_can_change_what_kind_of_input_a_text_is():
    session = Session(Input("k.mlir", file_of("mlir")))
    assert session.input.kind is None
    assert session.edited(session.input.text + "\n").input.kind is None
    assert session.edited(session.input.text.replace("func.func @host", "tt.func @host")).input.kind
