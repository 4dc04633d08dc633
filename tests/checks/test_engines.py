"""Asynchronous engines as MLIR's ops. Each kernel is also checked in generic syntax, and as the
LLVM IR that MLIR lowers it to, so MLIR itself says what each op's operands mean."""

import re

import pytest

from ldsx import Document
from tests.kernels import kernel, mlir_opt
from tests.sources import CLEAN, faulty, judged, piped

MISSING, RACE = faulty("missing-wait"), faulty("race")
NVIDIA = ("--convert-nvgpu-to-nvvm", "--convert-gpu-to-nvvm", "--convert-nvvm-to-llvm")
AMD = ("--convert-gpu-to-rocdl=chipset=gfx1250",)


def in_every_form(text, passes):
    lowered = mlir_opt(text, "--convert-scf-to-cf", *passes, "--reconcile-unrealized-casts")
    generic = [mlir_opt(each, "--mlir-print-op-generic") for each in (text, lowered)]
    return [judged(each) for each in (text, lowered, *generic)]


def read(index="%peer", name="%w"):
    return f"{name} = memref.load %s[{index}] : !s\nmemref.store {name}, %out[%t] : !global\n"


PEER = "%peer = arith.xori %t, %c64 : index\n%near = arith.xori %t, %c1 : index\n"
COPY = "%a = nvgpu.device_async_copy %in[%t], %s[%t], 1 : !global to !s\n"
GROUP = "%g = nvgpu.device_async_create_group %a\n"
WAIT = "nvgpu.device_async_wait %g {{numGroups = {} : i32}}\n"
ALL_LANES = "%all = arith.constant -1 : i32\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (COPY + GROUP + WAIT.format(0) + "gpu.barrier\n" + read(), CLEAN),
        (COPY + GROUP + WAIT.format(1) + "gpu.barrier\n" + read(), MISSING),
        (COPY + GROUP + WAIT.format(0) + read(), RACE),
        (COPY + GROUP + WAIT.format(0) + read("%t"), CLEAN),
        (COPY + GROUP + read("%t"), MISSING),
        (COPY + GROUP + WAIT.format(0) + read("%near"), faulty("race", "warning")),
        (COPY + GROUP + WAIT.format(0) + "nvvm.bar.warp.sync %all : i32\n" + read("%near"), CLEAN),
        (COPY + "nvvm.cp.async.wait.group 0\ngpu.barrier\n" + read(), MISSING),
    ],
    ids="sound loose unsynced own unwaited lanes syncwarp uncommitted".split(),
)
def test_cp_async(body, expected):
    text = kernel(PEER + ALL_LANES + body, chip="sm_80")
    assert in_every_form(text, NVIDIA) == [expected] * 4


BARRIERS = "!nvgpu.mbarrier.group<memorySpace = #lds, num_barriers = 2>"
SET_UP = f"""%b = nvgpu.mbarrier.create -> {BARRIERS}
%first = arith.cmpi eq, %t, %c0 : index
%even = arith.constant false
%odd = arith.constant true
nvgpu.mbarrier.init %b[%c1], %c{{}}, predicate = %first : {BARRIERS}
gpu.barrier
memref.store %v, %s[%t] : !s
%token = nvgpu.mbarrier.arrive %b[%c1] : {BARRIERS} -> !nvgpu.mbarrier.token
nvgpu.mbarrier.try_wait.parity %b[%c1], {{}}, %c1000 : {BARRIERS}
"""


@pytest.mark.parametrize(
    ("count", "parity", "expected"),
    [
        (256, "%even", CLEAN),
        (256, "%odd", RACE),
        (32, "%even", RACE),
        (257, "%even", faulty("divergent-barrier")),
    ],
)
def test_an_mbarrier_orders_the_phase_that_is_waited_for(count, parity, expected):
    text = kernel(PEER + SET_UP.format(count, parity) + read(), chip="sm_90")
    assert in_every_form(text, NVIDIA) == [expected] * 4


MAP = "!nvgpu.tensormap.descriptor<tensor = !s, swizzle = none, l2promo = none, oob = zero, interleave = none>"


@pytest.mark.parametrize(
    ("expects", "index", "expected"),
    [(1024, 1, CLEAN), (1024, 0, None), (2048, 1, faulty("divergent-barrier"))],
)
def test_a_tensor_map_fills_its_memref(expects, index, expected):
    body = f"""%b = nvgpu.mbarrier.create -> {BARRIERS}
%first = arith.cmpi eq, %t, %c0 : index
%even = arith.constant false
%odd = arith.constant true
nvgpu.mbarrier.init %b[%c0], %c1, predicate = %first : {BARRIERS}
nvgpu.mbarrier.init %b[%c1], %c1, predicate = %first : {BARRIERS}
gpu.barrier
nvgpu.mbarrier.arrive.expect_tx %b[%c1], %c{expects}, predicate = %first : {BARRIERS}
nvgpu.tma.async.load %map[%c0], %b[%c1] to %s, predicate = %first : {MAP}, {BARRIERS} -> !s
nvgpu.mbarrier.try_wait.parity %b[%c{index}], {"%even" if index else "%odd"}, %c1000 : {BARRIERS}
"""
    text = kernel(body + read("%t"), arguments=f"%map: {MAP}", chip="sm_90")
    forms = text, mlir_opt(text, "--mlir-print-op-generic")
    assert [judged(each) for each in forms] == [expected or MISSING] * 2


@pytest.mark.parametrize(("tiles", "expected"), [(1, CLEAN), (2, RACE)])
def test_ldmatrix_reads_a_row_for_each_of_its_first_lanes(tiles, expected):
    """Each warp writes 8 rows, and lanes 8 and up point at the next warp's."""
    body = f"""%warp = arith.andi %t, %c224 : index
%lane = arith.andi %t, %c31 : index
%step = arith.muli %lane, %c4 : index
%row = arith.addi %warp, %step : index
%inside = arith.andi %row, %c255 : index
memref.store %v, %s[%t] : !s
%m = nvgpu.ldmatrix %s[%inside] {{numTiles = {tiles} : i32, transpose = false}} : !s -> vector<{tiles}x1xf32>
%w = vector.extract %m[0, 0] : f32 from vector<{tiles}x1xf32>
memref.store %w, %out[%t] : !global"""
    assert in_every_form(kernel(body, chip="sm_80"), NVIDIA) == [expected] * 4


@pytest.mark.parametrize(("threads", "expected"), [(128, CLEAN), (64, RACE)])
def test_a_named_barrier_orders_only_its_warps(threads, expected):
    body = f"""%part = arith.divui %t, %c{threads} : index
%id = arith.index_cast %part : index to i32
%count = arith.constant {threads} : i32
memref.store %v, %s[%t] : !s
nvvm.barrier id = %id number_of_threads = %count
"""
    assert in_every_form(kernel(PEER + body + read(), chip="sm_80"), NVIDIA) == [expected] * 4


TILE = """%pad = arith.constant 1 : i32
%every = arith.constant 8 : i32
%wave = arith.divui %t, %c32 : index
%at = arith.muli %wave, %c64 : index
%base = amdgpu.make_dma_base %in[%at], %s[%at] : !global, !s -> !amdgpu.tdm_base<f32>
%d = amdgpu.make_dma_descriptor %base globalSize [64, 16] globalStride [16, 1] sharedSize [2, 16] {} : !amdgpu.tdm_base<f32> -> !amdgpu.tdm_descriptor
%own = arith.andi %t, %c7 : index
%other = arith.xori %at, %c64 : index
%peer = arith.addi %other, %own : index
"""
LOAD, STORE = (
    f"amdgpu.tensor_{way}_lds %d : !amdgpu.tdm_descriptor\n" for way in ("load_to", "store_from")
)
DONE = "amdgpu.memory_counter_wait tensor({})\ngpu.barrier\n"
REFILL = "memref.store %v, %s[%t] : !s\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (LOAD + DONE.format(0) + read(), CLEAN),
        (LOAD + DONE.format(1) + read(), MISSING),
        (REFILL + "gpu.barrier\n" + STORE + DONE.format(0) + REFILL, CLEAN),
        (REFILL + "gpu.barrier\n" + STORE + DONE.format(1) + REFILL, MISSING),
    ],
    ids="load loose-load store loose-store".split(),
)
def test_tensor_copies(body, expected):
    text = kernel(TILE.format("") + body, chip="gfx1250", threads=128)
    assert in_every_form(text, AMD) == [expected] * 4


def test_a_padded_tile_skips_its_padding():
    text = kernel(TILE.format("padShared(%pad every %every)") + LOAD, chip="gfx1250", threads=32)
    lowered = mlir_opt(text, *AMD, "--reconcile-unrealized-casts")
    for each in (text, lowered, mlir_opt(text, "--mlir-print-op-generic")):
        (load,) = Document(each).map().transfers
        assert (load.start, load.end) == (0, 4 * (32 + 3))


def test_the_intrinsics_agree_with_the_ops():
    body = PEER + COPY + GROUP + WAIT.format(1) + "gpu.barrier\n" + read()
    lowered = mlir_opt(kernel(body, chip="sm_80"), *NVIDIA, "--reconcile-unrealized-casts")
    inner = re.search(r"gpu.module[^\n]*\n(.*)\n  }\n}", lowered, re.DOTALL)[1]
    assert judged(piped("mlir-translate", inner, "--mlir-to-llvmir")) == MISSING


def in_llvm_dialect(body):
    return f"""module attributes {{llvm.target_triple = "nvptx64-nvidia-cuda"}} {{
llvm.mlir.global internal @s() {{addr_space = 3 : i32, alignment = 16 : i64}} : !llvm.array<256 x i32>
llvm.mlir.global internal @b() {{addr_space = 3 : i32}} : i64
llvm.func @k(%g: !llvm.ptr<1>) attributes {{nvvm.kernel, nvvm.reqntid = array<i32: 64>}} {{
  %s = llvm.mlir.addressof @s : !llvm.ptr<3>
  %b = llvm.mlir.addressof @b : !llvm.ptr<3>
  {" ".join(f"%c{n} = llvm.mlir.constant({n} : i32) : i32" + chr(10) for n in (0, 1, 4, 32, 1024))}
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %p = llvm.getelementptr %s[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %one = nvvm.elect.sync -> i1
  %low = llvm.icmp "ult" %t, %c32 : i32
  %first = llvm.and %one, %low : i1
  {body}
  %w = llvm.load %p : !llvm.ptr<3> -> i32
  llvm.store %w, %g : i32, !llvm.ptr<1>
  llvm.return
}}
}}
// ldsx: target=sm_90 block=64
"""


BULK = """llvm.cond_br %first, ^start, ^meet
^start:
  nvvm.mbarrier.init %b, %c1 : !llvm.ptr<3>, i32
  %token = nvvm.mbarrier.arrive.expect_tx %b, %c1024 : !llvm.ptr<3>, i32 -> i64
  nvvm.cp.async.bulk.shared.cluster.global %s, %g, %b, %c1024 : !llvm.ptr<3>, !llvm.ptr<1>
  llvm.br ^meet
^meet:
  nvvm.barrier0
  llvm.br ^ask
^ask:
  %done = nvvm.mbarrier.try_wait %b, %c{} : !llvm.ptr<3>, i32 -> i1
  llvm.cond_br %done, ^go, ^ask
^go:"""
MATRIX = """%row = llvm.mul %t, %c4 : i32
  %q = llvm.getelementptr %s[%row] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  nvvm.stmatrix %q, %t, %t, %t, %t {{layout = #nvvm.mma_layout<row>, shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>, eltType = #nvvm.ld_st_matrix_elt_type<b16>}} : !llvm.ptr<3>, i32, i32, i32, i32
  {}"""
INLINE = """nvvm.inline_ptx "cp.async.ca.shared.global [{{$r0}}], [{{$r1}}], 4;" ro(%p, %g : !llvm.ptr<3>, !llvm.ptr<1>)
  nvvm.cp.async.commit.group
  nvvm.cp.async.wait.group {}"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (BULK.format(0), CLEAN),
        (BULK.format(1), MISSING),
        (MATRIX.format("nvvm.barrier0"), CLEAN),
        (MATRIX.format(""), RACE),
        (INLINE.format(0), CLEAN),
        (INLINE.format(1), MISSING),
    ],
    ids="bulk wrong-parity stmatrix unsynced inline loose".split(),
)
def test_nvvms_ops_and_their_intrinsics(body, expected):
    text = in_llvm_dialect(body)
    generic = mlir_opt(text, "--mlir-print-op-generic") + "// ldsx: target=sm_90 block=64\n"
    lowered = piped("mlir-translate", mlir_opt(text, NVIDIA[-1]), "--mlir-to-llvmir")
    forms = text, generic, lowered + "; ldsx: target=sm_90 block=64\n"
    assert [judged(each) for each in forms] == [expected] * 3


@pytest.mark.parametrize(("seen", "expected"), [("ne", CLEAN), ("eq", RACE)])
def test_amdgpus_barrier_in_lds(seen, expected):
    state, barrier = "!amdgpu.ds_barrier_state", "memref<1x!amdgpu.ds_barrier_state, #lds>"
    body = f"""%all = arith.constant 256 : i32
%one = arith.constant 1 : i64
%odd = arith.constant true
%first = arith.cmpi eq, %t, %c0 : index
scf.if %first {{
  amdgpu.ds_barrier_init %b[%c0], %all : {barrier}, i32
}}
gpu.barrier
memref.store %v, %s[%t] : !s
%old = amdgpu.ds_barrier_arrive %b[%c0], %one : {barrier}, i64 -> {state}
scf.while : () -> () {{
  %now = amdgpu.ds_barrier_poll_state %b[%c0] : {barrier} -> {state}
  %parity = amdgpu.ds_barrier_state_phase_parity %now : {state} -> i1
  %again = arith.cmpi {seen}, %parity, %odd : i1
  scf.condition(%again)
}} do {{
  scf.yield
}}
"""
    text = kernel(PEER + body + read(), f"%s: !s, %b: {barrier}", chip="gfx1250")
    assert judged(text) == expected
