"""The code object's version, read from the ELF header's ABI byte, which is the version less 2."""

import subprocess

import pytest

from ldsx import Document, Lowering, Options
from ldsx.steps.lowering.code_object import compile_kernel
from tests.compiler.kernels import function, module
from tests.support import llvm_tool

# The device libraries read the block size from a place that depends on the version.
BODY = """
    %n = gpu.block_dim x
    %v = memref.load %out[%n] : memref<64xf32>
    %w = math.tanh %v : f32
    memref.store %w, %out[%t] : memref<64xf32>"""


def mlir(target=None):
    return module(function(BODY), target=f"[#rocdl.target<{target}>]" if target else "")


def llvm_ir(version=None, chip="gfx942"):
    flag = f'!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !"amdhsa_code_object_version", i32 {version}00}}'
    return f"""target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %p) "target-cpu"="{chip}" {{
  store i32 1, ptr addrspace(1) %p
  ret void
}}
{flag if version else ""}
"""


CASES = {
    "no target": (mlir(), {}, 5),
    "own target": (mlir('chip = "gfx950"'), {}, 5),
    "stated 6, which a print leaves out": (mlir('chip = "gfx942", abi = "600"'), {}, 6),
    "stated 6, capped": (mlir('abi = "600", chip = "gfx942"'), {"newest_version": 5}, 5),
    "stated 4, capped": (mlir('chip = "gfx942", abi = "400"'), {"newest_version": 5}, 4),
    "generic, capped": (f"// ldsx: target=gfx11-generic\n{mlir()}", {"newest_version": 5}, 6),
    "pipeline": (mlir(), {"pipeline": "rocdl-attach-target{chip=gfx90a}"}, 5),
    "pipeline states 6": (mlir(), {"pipeline": "rocdl-attach-target{chip=gfx90a abi=600}"}, 6),
    "LLVM IR": (llvm_ir(), {}, 5),
    "LLVM IR states 6": (llvm_ir(6), {}, 6),
    "LLVM IR states 6, capped": (llvm_ir(6), {"newest_version": 5}, 5),
}


@pytest.mark.parametrize("name", CASES)
def test_the_version_is_5_unless_it_is_stated_or_cannot_be(name):
    text, keywords, version = CASES[name]
    document = Document(text)
    assert compile_kernel(document, document.kernels[0], **keywords).data[8] + 2 == version
    assert f".amdhsa_code_object_version {version}" in Lowering(document, **keywords).isa().text


def test_the_printed_command_gives_the_same_version(tmp_path):
    steps = Lowering(Document(mlir('chip = "gfx942"').replace("math.tanh", "arith.negf").replace("gpu.block_dim", "gpu.block_id")), opt=llvm_tool("mlir-opt"))  # fmt: skip
    for step in steps:
        (tmp_path / step.file_name).write_text(step.text)
    done = subprocess.run(step.command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert "amdhsa_code_object_version 5" in done.stdout


def test_another_chip_overrides_the_one_that_llvm_ir_names():
    isa = Lowering(Document(llvm_ir(chip="gfx1100"), options=Options(target="gfx942"))).isa()
    assert "global_store_dword " in isa.text
