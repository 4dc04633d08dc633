"""Source code, binaries and SPIR-V are not read, so they never pass."""

import pytest

from ldsx import Document, LdsxError
from tests.kernels import CASES
from tests.support import ldsx

GOOD = (CASES / "faults" / "mirror.ok.mlir").read_text()
BINARY = """module attributes {gpu.container_module} {
  gpu.binary @code [#gpu.object<#rocdl.target<chip = "gfx942">, bin = "ELF">]
  func.func @main(%n: index) {
    gpu.launch_func @code::@mirror blocks in (%n, %n, %n) threads in (%n, %n, %n)
    return
  }
}
"""
SPIRV = """spirv.module Logical GLSL450 {
  spirv.GlobalVariable @s : !spirv.ptr<f32, Workgroup>
  spirv.func @k() "None" {
    %a = spirv.mlir.addressof @s : !spirv.ptr<f32, Workgroup>
    spirv.Return
  }
}
"""


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("import triton\n@triton.jit\ndef k(p):\n    tl.load(p)\n", "Python"),
        ("__global__ void k(float *o) {\n  o[threadIdx.x] = 1;\n}\n", "HIP, CUDA or C"),
        ("#include <vector>\nint main() { v.clear(); }\n", "HIP, CUDA or C"),
        ("kernel void k(global float *o) { local float s[4]; }\n", "OpenCL"),
    ],
)
def test_source_code_is_known_by_its_content(text, language):
    with pytest.raises(LdsxError, match=f"this is {language}.* source code, not IR; "):
        Document(text)
    assert Document(f"{text}\n{GOOD}").kernels


@pytest.mark.parametrize(
    ("name", "text", "status", "said"),
    [
        ("k.py", 'torch.save(f"%x = foo.bar")\n', 2, "Python source code"),
        ("k.mlir", BINARY, 2, "already compiled"),
        ("k.mlir", SPIRV, 2, "SPIR-V"),
        ("k.mlir", f"{GOOD}// -----\n{SPIRV}", 1, "1 incomplete"),
        ("k.mlir", "// import os\nfunc.func @host() {\n  return\n}\n", 0, "0 kernels"),
    ],
)
def test_only_what_has_no_gpu_code_passes_unchecked(tmp_path, name, text, status, said):
    (tmp_path / name).write_text(text)
    done = ldsx("check", "--strict", name, cwd=tmp_path)
    assert done.returncode == status and said in done.stdout + done.stderr


def test_a_binary_beside_the_ir_of_its_kernels_is_a_stage(tmp_path):
    (tmp_path / "9.mlir").write_text(BINARY)
    (tmp_path / "0.mlir").write_text(GOOD)
    assert ldsx("check", tmp_path).returncode == 0


def test_a_related_line_is_quoted():
    done = ldsx("check", CASES / "faults" / "mirror.mlir")
    lines = done.stdout.splitlines()
    quoted = next(lines[n + 1] for n, line in enumerate(lines) if ": note: " in line)
    assert " | " in quoted and ".store" in quoted


def test_a_binary_with_only_empty_objects_hides_no_kernel():
    empty = '#gpu.object<#nvvm.target, "">'
    assert not Document(BINARY.replace('bin = "ELF"', '""')).check().kernels
    assert not Document(BINARY.replace('"ELF">', f'"">, {empty}')).check().kernels
    (kernel,) = Document(BINARY.replace('"ELF">', f'"ELF">, {empty}')).check().kernels
    assert kernel.verdict == "incomplete"
