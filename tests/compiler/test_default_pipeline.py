import csv
import io
import re

import pytest
from elftools.elf.elffile import ELFFile

from benchmarks.inputs import generate
from ldsx.base.errors import LdsxError, RejectedError
from ldsx.base.options import Options
from ldsx.document import Document
from ldsx.hardware.targets import TARGETS
from ldsx.steps.lowering.code_object import compile_kernel
from ldsx.steps.lowering.lowering import Lowering
from ldsx.toolchain.skim import skim
from tests.compiler.kernels import (
    KERNELS,
    LDS,
    PLAIN,
    TILE,
    exchange,
    function,
    lower,
    lower_text,
    module,
)
from tests.support import case

# As mlir-opt 22 reports them.
STATIC_BYTES = {
    "transpose": 4224,
    "matmul": 4608,
    "reduce": 0,
    "softmax": 32,
    "double_buffer": 2048,
}


def static_size(isa):
    return int(re.search(r"\.amdhsa_group_segment_fixed_size (\d+)", isa)[1])


@pytest.mark.parametrize("path", sorted(KERNELS.iterdir()), ids=lambda path: path.name)
def test_every_kernel_reaches_isa_with_its_size_at_every_step(path):
    steps = list(Lowering(Document.open(path)))
    expected = STATIC_BYTES[path.name.partition(".")[0]]
    assert static_size(steps[-1].text) == expected
    assert {step.static_bytes for step in steps} == {expected}


@pytest.mark.parametrize("chip", TARGETS)
def test_every_chip_gets_a_code_object(chip):
    document = Document(module(PLAIN), options=Options(target=chip))
    made = compile_kernel(document, document.kernel())
    assert made.chip == chip
    if chip.startswith("sm"):
        assert f".target {chip}".encode() in made.data and b".entry k(" in made.data
    else:
        symbols = ELFFile(io.BytesIO(made.data)).get_section_by_name(".dynsym")
        assert symbols.get_symbol_by_name("k.kd") and chip.encode() in made.data


ALLOC = f"\n    %tile = memref.alloc() : {TILE}{exchange('%tile', TILE)}\n    memref.dealloc %tile : {TILE}"
SHAPES = {
    "lone gpu.func": PLAIN,
    "unmarked gpu.func": module(PLAIN.replace(") kernel", ")")),
    "lone func.func": function(ALLOC, head="func.func", tail=""),
    "alloca": module(
        function(ALLOC.partition("\n    memref.dealloc")[0].replace("alloc(", "alloca("))
    ),
    "nested modules": f"module {{\nmodule @inner {{\n{module(PLAIN)}}}\n}}",
    "alias between functions": f"func.func private @f()\n!t = {TILE}\n" + PLAIN.replace(TILE, "!t"),
    "second chunk": "func.func private @f(!nonsense)\n// -----\n" + module(PLAIN),
    "pasted with a prompt": f"$ mlir-opt k.mlir\n{module(PLAIN)}Done in 2 seconds\n",
    "CRLF, tabs and a BOM": "\ufeff" + module(PLAIN).replace("\n", "\r\n").replace("  ", "\t"),
    "non-ASCII name": module(PLAIN.replace("@k", '@"é k"')),
    "beside a broken function": module("func.func @bad() { %x = arith.addi %y }", PLAIN),
    "two targets": module(
        PLAIN, target='[#rocdl.target<chip = "gfx90a">, #rocdl.target<chip = "gfx942">]'
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_kernel_in_any_surroundings_gets_its_lds(shape):
    lowering = lower_text(SHAPES[shape])
    isa = lowering.isa()
    assert static_size(isa.text) == isa.resources.static_bytes == 256
    assert "malloc" not in isa.text
    found = lowering.confirm().map
    assert found.confirmed and [(b.name, b.offset) for b in found.buffers] == [("tile", 0)]


def test_the_target_option_replaces_the_files_own():
    text = module(PLAIN, target='[#rocdl.target<chip = "gfx90a">]')
    assert "gfx90a" in lower_text(text).isa().text
    assert "gfx90a" not in lower_text(text, target="gfx1100").isa().text


@pytest.mark.parametrize("name", ["transpose", "softmax", "reduce"])
def test_the_block_option_reaches_the_code(name):
    assert ".max_flat_workgroup_size: 512" in lower(name, block=(512, 1, 1)).isa().text


def test_tritons_warps_reach_the_code():
    text = """module attributes {"ttg.num-warps" = 8 : i32, ttg.shared = 0 : i32, ttg.target = "hip:gfx942"} {
      llvm.func @k() attributes {ttg.global_scratch_memory_size = 0 : i32} { llvm.return }
    }"""
    assert ".max_flat_workgroup_size: 512" in lower_text(text).isa().text


def test_an_assumed_block_is_not_baked_in():
    assert ".reqd_workgroup_size" not in lower_text(module(PLAIN)).isa().text


ALIASING = module(
    function(f"""
    %c0 = arith.constant 0 : index
    %seven = arith.constant 7.0 : f32
    %nine = arith.constant 9.0 : f32
    %raw = gpu.dynamic_shared_memory : memref<?xi8, {LDS}>
    %w = memref.view %raw[%c0][] : memref<?xi8, {LDS}> to {TILE}
    memref.store %seven, %w[%t] : {TILE}
    memref.store %nine, %w[%u] : {TILE}
    %v = memref.load %w[%t] : {TILE}
    memref.store %v, %out[%t] : memref<64xf32>""")
)


def test_the_linkage_repair_keeps_accesses_that_upstream_loses():
    repaired = lower_text(ALIASING)
    upstream = lower_text(
        ALIASING, pipeline=repaired.pipeline.replace("ldsx-external-dynamic-lds,", "")
    )
    assert "ds_read" in repaired.isa().text
    assert "ds_read" not in upstream.isa().text
    assert lower_text(ALIASING, pipeline=repaired.pipeline).isa().text == repaired.isa().text


def test_tanh_is_linked_in():
    body = "\n%x = memref.load %out[%t] : memref<64xf32>\n%y = math.tanh %x : f32\nmemref.store %y, %out[%t] : memref<64xf32>"
    isa = lower_text(module(function(body))).isa()
    assert "v_exp_f32" in isa.text and not isa.notes


def test_a_call_to_nothing_is_noted_and_does_not_link():
    text = module("func.func private @missing()", function("\nfunc.call @missing() : () -> ()"))
    assert "missing" in lower_text(text).isa().notes[0]
    with pytest.raises(RejectedError, match="missing, which nothing defines"):
        compile_kernel(document := Document(text), document.kernel())


def test_an_outlined_launch_names_its_parameters_as_the_source_does():
    text = (KERNELS / "softmax.mlir").read_text()
    text = text.replace(
        ", %dst: memref<64x256xf32>) {", ") {\n%dst = memref.alloc() : memref<64x256xf32>"
    )
    made = compile_kernel(document := Document(text), document.kernel())
    assert (made.symbol, [p.name for p in made.parameters]) == ("softmax_kernel", ["src", "dst"])
    assert not made.bare_pointers


def test_a_pipeline_that_stops_early_is_finished_and_keeps_its_convention():
    document = Document.open(KERNELS / "transpose.mlir")
    convert = "--convert-gpu-to-rocdl=use-bare-ptr-memref-call-conv=true"
    pipeline = f"--lower-affine --convert-scf-to-cf {convert} --reconcile-unrealized-casts"
    made = compile_kernel(document, document.kernel(), pipeline=pipeline)
    assert made.bare_pointers and made.data.startswith(b"\x7fELF")


def test_only_the_kernel_and_its_launch_are_compiled():
    text = generate(3, 5000)
    whole, skimmed = (lower_text(each, "kernel7") for each in (text, skim(text, "kernel7")))
    assert re.findall(r"func @(\w+)\(", whole.step(0).text) == ["kernel7", "launch_kernel7"]
    assert len(skimmed.document.kernels) == 1
    assert skimmed.step(0).text == whole.step(0).text
    assert skimmed.file_lines(0, 10) == whole.file_lines(0, 10)


def test_run_time_sized_lds_is_refused():
    body = f"\n%tile = memref.alloc(%u) : memref<?xf32, {LDS}>" + exchange(
        "%tile", f"memref<?xf32, {LDS}>"
    )
    with pytest.raises(RejectedError, match="run-time size"):
        lower_text(module(function(body))).isa()


def test_an_undistributed_forall_is_not_run_serially():
    body = "\nscf.forall (%i) in (64) {\n} {mapping = [#gpu.thread<x>]}"
    with pytest.raises(LdsxError, match="still to be mapped to threads"):
        lower_text(module(function(body)))


@pytest.mark.parametrize(
    "name",
    [
        "triton_softmax_gfx942.llvm.mlir",
        "triton_transpose_gfx1100.llvm.mlir",
        "triton_matmul_gfx942.ll",
        "flydsl_dma_matmul_gfx950.fly.mlir",
        "flydsl_dma_matmul_gfx950.ll",
        "iree_softmax_gfx942.memref.mlir",
        "iree_two_kernels_gfx1201.llvm.mlir",
        "mliropt_matmul_gfx942.generic.mlir",
    ],
)
def test_real_files_give_their_own_compilers_size(name):
    with case("real/TRUTH.tsv").open() as file:
        truth = next(row for row in csv.DictReader(file, delimiter="\t") if row["file"] == name)
    confirmed = Lowering(Document.open(case(f"real/{name}"))).confirm().map
    assert confirmed.confirmed and confirmed.static_bytes == int(truth["static_lds_bytes"])


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("real/triton_matmul_async_gfx950.ttgir", "has not placed its LDS"),
        ("seeds/reverse.fir", "opt='fir-opt"),
    ],
)
def test_what_cannot_be_lowered_says_what_to_do(name, advice):
    with pytest.raises(LdsxError, match=advice):
        Lowering(Document(case(name).read_text(), name))


USES = {
    "linalg": "%c = arith.constant 1.0 : f32\nlinalg.fill ins(%c : f32) outs(%out : memref<64xf32>)",
    "printf": 'gpu.printf "%d\\n", %t : index',
    "ceildiv": "%i = arith.ceildivsi %t, %u : index\n%v = memref.load %out[%i] : memref<64xf32>\nmemref.store %v, %out[%t] : memref<64xf32>",
    "affine": "affine.for %i = 0 to 8 {\n%v = affine.load %out[%i + 1] : memref<64xf32>\naffine.store %v, %out[%i] : memref<64xf32>\n}",
    "complex": "%v = memref.load %out[%t] : memref<64xf32>\n%c = complex.create %v, %v : complex<f32>\n%a = complex.abs %c : complex<f32>\nmemref.store %a, %out[%t] : memref<64xf32>",
    "fp8": "%v = memref.load %out[%t] : memref<64xf32>\n%n = arith.truncf %v : f32 to f8E4M3FNUZ\n%w = arith.extf %n : f8E4M3FNUZ to f32\nmemref.store %w, %out[%t] : memref<64xf32>",
    "contract": "%v = vector.load %out[%u] : memref<64xf32>, vector<4xf32>\n%m = vector.outerproduct %v, %v : vector<4xf32>, vector<4xf32>\n%p = vector.transpose %m, [1, 0] : vector<4x4xf32> to vector<4x4xf32>\n%r = vector.extract %p[1] : vector<4xf32> from vector<4x4xf32>\nvector.store %r, %out[%t] : memref<64xf32>, vector<4xf32>",
    "atomic": "%c = arith.constant 1.0 : f32\n%o = memref.atomic_rmw maximumf %c, %out[%t] : (f32, memref<64xf32>) -> f32",
    "copy": "%a = memref.subview %out[0] [8] [1] : memref<64xf32> to memref<8xf32, strided<[1]>>\n%b = memref.subview %out[8] [8] [1] : memref<64xf32> to memref<8xf32, strided<[1], offset: 8>>\nmemref.copy %a, %b : memref<8xf32, strided<[1]>> to memref<8xf32, strided<[1], offset: 8>>",
    "fat buffer": "%f = amdgpu.fat_raw_buffer_cast %out : memref<64xf32> to memref<64xf32, #amdgpu.address_space<fat_raw_buffer>>\n%s = memref.subview %f[%u] [8] [1] : memref<64xf32, #amdgpu.address_space<fat_raw_buffer>> to memref<8xf32, strided<[1], offset: ?>, #amdgpu.address_space<fat_raw_buffer>>\n%v = memref.load %s[%t] : memref<8xf32, strided<[1], offset: ?>, #amdgpu.address_space<fat_raw_buffer>>\nmemref.store %v, %out[%t] : memref<64xf32>",
    "stack": "%p = memref.alloca() : memref<4xf32, #gpu.address_space<private>>\n%v = memref.load %out[%t] : memref<64xf32>\nmemref.store %v, %p[%t] : memref<4xf32, #gpu.address_space<private>>\n%w = memref.load %p[%u] : memref<4xf32, #gpu.address_space<private>>\nmemref.store %w, %out[%t] : memref<64xf32>",
    "masked": "%z = arith.constant 0.0 : f32\n%v = vector.transfer_read %out[%u], %z : memref<64xf32>, vector<4xf32>\nvector.transfer_write %v, %out[%t] : vector<4xf32>, memref<64xf32>",
    "math": "%v = memref.load %out[%t] : memref<64xf32>\n%e = math.erf %v : f32\n%r = math.rsqrt %e : f32\n%p = math.powf %r, %v : f32\nmemref.store %p, %out[%t] : memref<64xf32>",
}


@pytest.mark.parametrize("use", USES)
def test_the_ops_present_choose_the_passes(use):
    document = Document(module(function("\n" + USES[use])))
    assert compile_kernel(document, document.kernel()).data.startswith(b"\x7fELF")


def test_a_block_of_llvm_ir_may_be_named_error():
    text = """define amdgpu_kernel void @k(ptr %p, i1 %c) {
  br i1 %c, label %error, label %end
error:
  store volatile i32 1, ptr %p
  br label %end
end:
  ret void
}
"""
    llvm_ir, isa = list(lower_text(text))[1:]
    assert "\nerror:" in llvm_ir.text and "ret void" in llvm_ir.text and not isa.error


@pytest.mark.parametrize("name", ["mapping", "f8E4", "rocdl.kernel", "kernel", "amdgpu_kernelcc"])
def test_a_values_name_does_not_change_the_pipeline(name):
    text = f"""func.func @k(%NAME: index, %h: f16, %tile: {TILE}) {{
      scf.parallel (%i) = (%NAME) to (%NAME) step (%NAME) {{
        %NAME_1 = arith.extf %h : f16 to f32
        memref.store %NAME_1, %tile[%i] : {TILE}
      }}
      return
    }}"""
    plain, renamed = (lower_text(text.replace("NAME", each)) for each in ("n", name))
    assert renamed.pipeline == plain.pipeline
