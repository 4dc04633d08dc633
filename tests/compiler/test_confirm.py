import random
import re
import subprocess

import pytest

from ldsx.document import Document
from ldsx.hardware.targets import TARGETS
from ldsx.steps.lowering.lowering import Lowering
from ldsx.steps.lowering.resources import read_resources
from tests.compiler.kernels import LDS, PLAIN, TILE, exchange, function, lower, lower_text, module
from tests.support import case, llvm_tool


def confirmed(*members, kernel=None):
    found = lower_text(module(*members), kernel).confirm()
    assert found.map.confirmed
    return found


def test_offsets_are_those_in_the_instructions():
    types = [f"memref<{n}xf32, {LDS}>" for n in (65, 101, 65)]
    buffers = ", ".join(f"%b{n}: {type}" for n, type in enumerate(types))
    body = "".join(exchange(f"%b{n}", type, n) for n, type in enumerate(types))
    lowering = lower_text(module(function(body, tail=f"workgroup({buffers}) kernel")))
    in_isa = [
        int(n or 0)
        for n in re.findall(r"ds_write_b32 v\d+, v\d+(?: offset:(\d+))?", lowering.isa().text)
    ]
    assert [buffer.offset for buffer in lowering.confirm().map.buffers] == in_isa
    assert not lowering.confirm().notes


def test_a_split_buffer_is_explained():
    body = f"""
    %a = arith.constant 3 : index
    %b = arith.constant 40 : index
    %v = memref.load %out[%t] : memref<64xf32>
    memref.store %v, %tile[%a] : {TILE}
    memref.store %v, %tile[%b] : {TILE}
    gpu.barrier
    %x = memref.load %tile[%a] : {TILE}
    %y = memref.load %tile[%b] : {TILE}
    %z = arith.addf %x, %y : f32
    memref.store %z, %out[%t] : memref<64xf32>"""
    found = confirmed(function(body, tail=f"workgroup(%tile: {TILE}) kernel"))
    assert [(b.name, b.offset, b.bytes) for b in found.map.buffers] == [
        ("tile", None, 256),
        ("tile.0", 0, 4),
        ("tile.1", 4, 4),
    ]
    assert "split" in found.map.buffers[0].note and found.map.static_bytes == 8


def test_a_buffer_that_only_dead_code_reads_is_explained():
    dead = PLAIN.replace(
        "    %w =", "    %no = arith.cmpi ult, %t, %t : index\n    scf.if %no {\n    %w ="
    ).replace("    gpu.return", "    }\n    gpu.return")
    found = confirmed(dead)
    assert found.map.static_bytes == 0 and "dropped by the compiler" in found.map.buffers[0].note
    assert "256 B was predicted" in found.notes[-1]


def test_the_buffer_that_lowering_adds_is_predicted():
    body = "\n%v = memref.load %out[%t] : memref<64xf32>\n%s = gpu.all_reduce add %v uniform {} : (f32) -> f32\nmemref.store %s, %out[%t] : memref<64xf32>"
    body += (
        "\n%w = arith.extf %v : f32 to f64\n%d = gpu.all_reduce add %w uniform {} : (f64) -> f64"
    )
    body += "\n%n = arith.truncf %d : f64 to f32\nmemref.store %n, %out[%u] : memref<64xf32>"
    text = function(body)
    document = Document(text)
    predicted = document.map(document.kernels[0]).buffers
    assert [(b.offset, b.bytes) for b in predicted] == [(256, 128), (0, 256)]
    assert [(b.offset, b.bytes, b.note) for b in confirmed(text).map.buffers] == [
        (256, 128, None),
        (0, 256, None),
    ]


def test_a_private_array_that_the_back_end_moves_to_lds_is_explained():
    body = """
    %one = llvm.mlir.constant(1 : i32) : i32
    %p = llvm.alloca %one x !llvm.array<4 x struct<(f32, i32)>> : (i32) -> !llvm.ptr<5>
    %i = arith.index_cast %t : index to i32
    %j = arith.index_cast %u : index to i32
    %v = memref.load %out[%t] : memref<64xf32>
    %a = llvm.getelementptr inbounds %p[0, %i, 0] : (!llvm.ptr<5>, i32) -> !llvm.ptr<5>, !llvm.array<4 x struct<(f32, i32)>>
    %b = llvm.getelementptr inbounds %p[0, %j, 0] : (!llvm.ptr<5>, i32) -> !llvm.ptr<5>, !llvm.array<4 x struct<(f32, i32)>>
    llvm.store %v, %a : f32, !llvm.ptr<5>
    %w = llvm.load %b : !llvm.ptr<5> -> f32
    memref.store %w, %out[%t] : memref<64xf32>"""
    found = confirmed(
        function(body, tail="kernel attributes {known_block_size = array<i32: 64, 1, 1>}")
    )
    assert found.map.static_bytes == 64 * 32 and "private array" in found.map.buffers[0].note


def test_kernels_that_share_a_callee_are_compiled_together():
    small, large = f"memref<5xf32, {LDS}>", f"memref<250xf32, {LDS}>"
    callee = function(
        f"\n%s = memref.get_global @s : {small}" + exchange("%s", small),
        "f",
        "func.func",
        "attributes {llvm.no_inline}",
    )
    call = "\nfunc.call @f(%out, %u) : (memref<64xf32>, index) -> ()"
    kernels = [
        function(call + exchange("%own", large), name, tail=f"workgroup(%own: {large}) kernel")
        for name in "ab"
    ]
    found = confirmed(
        f'memref.global "private" @s : {small} = uninitialized', callee, *kernels, kernel="a"
    )
    assert {b.name: b.offset for b in found.map.buffers} == {"s": 0, "own": 32}
    assert found.map.static_bytes == 1032


def test_nvidia_stays_predicted():
    found = lower("transpose", target="sm_90").confirm()
    assert not found.map.confirmed and "ptxas" in found.notes[0]


def test_llvm_ir_is_laid_out_as_llc_does():
    document = Document.open(case("seeds/hip_dynamic.ll"))
    bases = [Lowering(document, kernel).confirm().map.dynamic.offset for kernel in document.kernels]
    assert bases == [2048, 3072, 16384]


@pytest.mark.parametrize("chip", [name for name in TARGETS if name.startswith("gfx")])
def test_occupancy_by_registers_equals_llcs(chip):
    rng = random.Random(chip)
    uses = [(rng.randrange(256), rng.randrange(100)) for _ in range(12)]
    source = "".join(
        f'define amdgpu_kernel void @k{n}() #0 {{\n call void asm sideeffect "", "~{{v{v}}},~{{s{s}}}"()\n ret void\n}}\n'
        for n, (v, s) in enumerate(uses)
    )
    command = [llvm_tool("llc"), "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={chip}"]
    source += 'attributes #0 = {"amdgpu-flat-work-group-size"="32,32" "amdgpu-agpr-alloc"="0"}'
    isa = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    ours = [
        read_resources(isa, f"k{n}", TARGETS[chip], 32, 0).waves_per_simd for n in range(len(uses))
    ]
    assert ours == [int(waves) for waves in re.findall(r"; Occupancy: (\d+)", isa)]


def test_the_limit_on_occupancy_is_named():
    assert lower("reduce").isa().resources.limited_by == ("wave slots",)
    starved = lower("reduce", dynamic=32768).isa().resources
    assert (starved.waves_per_simd, starved.limited_by) == (2, ("LDS",))
