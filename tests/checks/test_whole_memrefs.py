"""Copies and structured ops touch what MLIR's own lowering of them to loops touches."""

import pytest

from ldsx import Document
from tests.kernels import bytes_touched, kernel, mlir_opt
from tests.sources import CLEAN, INCOMPLETE, faulty, judged

TILE = "memref<128x4xf32, #lds>"
ROW = "memref<1x4xf32, strided<[4, 1], offset: ?>, #lds>"
PAIRS = "memref<2x2xf32, strided<[8, 2], offset: ?>, #lds>"
SAME = "affine_map<(i, j) -> (i, j)>"


def generic(body, reads="%r : memref<1x4xf32>", writes=f"%own : {ROW}", map=SAME):
    return f"""linalg.generic {{indexing_maps = [{map}, {SAME}], iterator_types = ["parallel", "parallel"]}} ins({reads}) outs({writes}) {{
^bb0(%a: f32, %b: f32):
{body}
}}"""


def tiled(*lines):
    head = f"""%own = memref.subview %s[%t, 0] [1, 4] [1, 1] : {TILE} to {ROW}
%peer = arith.xori %t, %c64 : index
%other = memref.subview %s[%peer, 0] [1, 4] [1, 1] : {TILE} to {ROW}
%low = arith.andi %peer, %c124 : index
%pairs = memref.subview %s[%low, 1] [2, 2] [2, 2] : {TILE} to {PAIRS}"""
    arguments = "%r: memref<1x4xf32>, %q: memref<2x2xf32>, %w: memref<4x4xf32>"
    return kernel("\n".join([head, *lines]), f"%s: {TILE}", arguments, threads=128)


FILL = f"linalg.fill ins(%v : f32) outs(%own : {ROW})"
PRODUCT = f"linalg.matmul ins(%r, %w : memref<1x4xf32>, memref<4x4xf32>) outs(%own : {ROW})"
WRITES = [
    FILL,
    f"linalg.copy ins(%r : memref<1x4xf32>) outs(%own : {ROW})",
    generic("linalg.yield %a : f32"),
]
READS = [
    f"memref.copy %pairs, %q : {PAIRS} to memref<2x2xf32>",
    f"linalg.transpose ins(%pairs : {PAIRS}) outs(%q : memref<2x2xf32>) permutation = [1, 0]",
    generic("linalg.yield %a : f32", f"%other : {ROW}", "%r : memref<1x4xf32>"),
]


@pytest.mark.parametrize("flags", [(), ("--mlir-print-op-generic",)])
@pytest.mark.parametrize(("write", "read"), list(zip(WRITES, READS, strict=True)))
def test_a_read_of_another_waves_part_needs_a_barrier(write, read, flags):
    assert judged(mlir_opt(tiled(write, read), *flags)) == faulty("race")
    assert judged(mlir_opt(tiled(write, "gpu.barrier", read), *flags)) == CLEAN


@pytest.mark.parametrize("op", [*WRITES, *READS[1:], PRODUCT])
def test_the_bytes_are_those_of_the_loops(op):
    text = tiled(FILL, "gpu.barrier", op, "gpu.barrier", READS[1])
    loops = mlir_opt(text, "--convert-linalg-to-loops")
    assert bytes_touched(Document(text)) == bytes_touched(Document(loops))


def test_unwritten_data_is_followed_through_a_copy_and_doubted_in_a_sum():
    assert judged(tiled(READS[0])) == faulty("uninitialized-read")
    copy = f"linalg.copy ins(%pairs : {PAIRS}) outs(%q : memref<2x2xf32>)"
    assert judged(tiled(copy)) == faulty("uninitialized-read")
    use = f"memref.copy %own, %r : {ROW} to memref<1x4xf32>"
    adding = generic("%sum = arith.addf %a, %b : f32\nlinalg.yield %sum : f32")
    for accumulates in (PRODUCT, adding):
        assert judged(tiled(accumulates, use)) == INCOMPLETE
        assert judged(tiled(FILL, accumulates, use)) == CLEAN


def test_each_thread_may_have_a_size_of_its_own():
    def ragged(most):
        view = "memref<?xf32, strided<[1], offset: ?>, #lds>"
        return kernel(f"""%at = arith.muli %t, %c3 : index
%size = affine.min affine_map<(d0) -> (3, {most} - d0)>(%at)
%part = memref.subview %s[%at] [%size] [1] : !s to {view}
linalg.fill ins(%v : f32) outs(%part : {view})
gpu.barrier
%w = memref.load %s[%c255] : !s
memref.store %w, %out[%t] : !global""", threads=86)  # fmt: skip

    assert judged(ragged(256)) == CLEAN
    assert judged(ragged(257)) == faulty("out-of-bounds")
    assert judged(ragged(255)) == faulty("uninitialized-read")


@pytest.mark.parametrize(
    "op",
    [
        f"linalg.fill ins(%v : f32) outs(%s : {TILE})",  # not yet shared out among the threads
        generic(f"%x = memref.load %s[%t, %c0] : {TILE}\nlinalg.yield %x : f32"),
        generic(
            "linalg.yield %a : f32",
            f"%other : {ROW}",
            "%r : memref<1x4xf32>",
            "affine_map<(i, j) -> (i, 0)>",
        ),
    ],
)
def test_what_may_touch_other_elements_is_not_guessed_at(op):
    assert judged(tiled(FILL, "gpu.barrier", op)) == INCOMPLETE
