"""MLIR to machine code to numbers, checked against NumPy."""

import numpy as np
import pytest

from tests.gpu.support import PADDED, buffers_after, kernel_file, kernel_text
from tests.support import case

CDNA = ("gfx942", "gfx950", "gfx90a")


def static_and_dynamic(b):
    rows = b["in"].reshape(2, 128)
    return (rows[:, ::-1] + 2 * np.roll(rows, -1, 1)).ravel()


# The kernel, the chips that it needs, its output, and what that must be.
KERNELS = [
    ("static_and_dynamic", (), "out", static_and_dynamic),
    ("buffer_load", CDNA, "out", lambda b: b["in"] + b["in"][::-1]),
    ("global_load", CDNA, "out", lambda b: b["in"] + b["in"][::-1]),
    ("wide_load", ("gfx950",), "out", lambda b: b["in"][::-1]),
    ("matmul", (), "C", lambda b: b["A"] @ b["B"]),
    ("mfma", CDNA, "C", lambda b: b["A"].astype("f") @ b["B"].astype("f").T),
    ("tanh_of", (), "out", lambda b: np.tanh(b["in"])),
    ("workgroup_alloc", (), "out", lambda b: b["in"][::-1]),
]


@pytest.mark.parametrize(
    ("name", "chips", "output", "expected"), KERNELS, ids=[k[0] for k in KERNELS]
)
def test_kernel(gpu, tmp_path, name, chips, output, expected):
    if chips:
        gpu(*chips)
    buffers = buffers_after(kernel_file(name), tmp_path)
    assert np.ptp(buffers[output]) > 1
    np.testing.assert_allclose(buffers[output], expected(buffers), rtol=1e-5, atol=1e-5)


def test_dynamic_lds_may_alias_itself(gpu, tmp_path):
    """Upstream's lowering lets thread 5 read the 7 that it stored first."""
    gpu(*CDNA)
    source = case("seeds/dynamic_alias.mlir")
    out = buffers_after(source, tmp_path, {"dynamic": 256}, fills={"which": "5"})["out"]
    assert out.tolist() == [9 if thread == 5 else 7 for thread in range(64)]


def test_triton_gives_the_block_and_the_dynamic_size(gpu, tmp_path):
    gpu("gfx950")
    source = case("real/triton_gluon_copy_gfx950.llvm.mlir")
    buffers = buffers_after(source, tmp_path, fills={"X": "iota:1024", "Y": "zeros:1024"})
    np.testing.assert_array_equal(buffers["Y"], np.arange(1024))


def test_the_launch_gives_the_grid_and_the_shapes(gpu, tmp_path):
    buffers = buffers_after(PADDED, tmp_path)
    assert buffers["in"].shape == (96, 96)
    np.testing.assert_array_equal(buffers["out"], buffers["in"].T)


def test_dynamic_shapes_and_a_scalar(gpu, tmp_path):
    data = np.random.default_rng(0).standard_normal(1000)
    np.save(tmp_path / "data.npy", data)
    fills = {"in": str(tmp_path / "data.npy"), "out": "zeros:2", "scale": "3"}
    sums = [3 * data[np.arange(1000) // 128 % 2 == group].sum() for group in (0, 1)]
    out = buffers_after(kernel_file("reduce"), tmp_path, fills=fills)["out"]
    np.testing.assert_allclose(out, sums, rtol=1e-5)


def test_a_gpu_launch_takes_what_it_captures(gpu, tmp_path):
    fills = {"in": "iota", "scale": "2"}
    out = buffers_after(kernel_file("inline_launch"), tmp_path, fills=fills)["out"]
    np.testing.assert_array_equal(out, 2 * np.arange(64)[::-1])


def test_pointers(gpu, tmp_path):
    gpu(*CDNA)
    fills = {"in": "iota:80", "out": "zeros:64xf32", "shift": "16", "scale": "-0.5"}
    out = buffers_after(kernel_file("pointers"), tmp_path, fills=fills)["out"]
    np.testing.assert_array_equal(out, -0.5 * np.arange(16, 80))


@pytest.mark.parametrize(
    ("type_", "fill"),
    [
        ("memref<64x3xf32, strided<[7, 2], offset: 5>>", "iota"),
        ("memref<?x?xf32, strided<[1, ?], offset: ?>>", "iota:64x3"),
        ("memref<64x3xf32, strided<[-3, 1], offset: ?>>", "iota"),
    ],
)
def test_strided_layouts(gpu, tmp_path, type_, fill):
    body = f"""%c2 = arith.constant 2 : index
    %x = memref.load %in[%t, %c2] : {type_}
    memref.store %x, %out[%t] : memref<64xf32>"""
    text = kernel_text(f"%in: {type_}, %out: memref<64xf32>", body)
    buffers = buffers_after(text, tmp_path, fills={"in": fill})
    np.testing.assert_array_equal(buffers["in"], np.arange(192).reshape(64, 3))
    np.testing.assert_array_equal(buffers["out"], buffers["in"][:, 2])


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_half_floats_mean_the_same_to_the_device(gpu, tmp_path, element):
    body = f"""%x = memref.load %in[%t] : memref<64x{element}>
    %y = arith.extf %x : {element} to f32
    memref.store %y, %out[%t] : memref<64xf32>"""
    text = kernel_text(f"%in: memref<64x{element}>, %out: memref<64xf32>", body)
    buffers = buffers_after(text, tmp_path)
    assert len(set(buffers["out"])) > 50
    np.testing.assert_array_equal(buffers["out"], buffers["in"])


def test_eight_bit_floats_reach_the_device_as_their_bits(gpu, tmp_path):
    body = """%x = memref.load %in[%t] : memref<4xf8E4M3FNUZ>
    %y = arith.bitcast %x : f8E4M3FNUZ to i8
    memref.store %y, %out[%t] : memref<4xi8>"""
    text = kernel_text("%in: memref<4xf8E4M3FNUZ>, %out: memref<4xi8>", body, block=4)
    out = buffers_after(text, tmp_path, fills={"in": "iota"})["out"]
    assert out.tolist() == [0, 0b0_1000_000, 0b0_1001_000, 0b0_1001_100]  # the bias is 8


def test_values_of_every_size_arrive(gpu, tmp_path):
    parameters = (
        "%flag: i1, %half: f16, %n: index, %v: vector<4xf32>, %small: i8, "
        "%rows: memref<2xvector<3xf32>>, %out: memref<5xf32>"
    )
    body = """%c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %a = arith.extf %half : f16 to f32
    %b = vector.extract %v[3] : f32 from vector<4xf32>
    %wide = arith.extui %small : i8 to i32
    %c = arith.uitofp %wide : i32 to f32
    %row = memref.load %rows[%c1] : memref<2xvector<3xf32>>
    %d = vector.extract %row[2] : f32 from vector<3xf32>
    %e = arith.select %flag, %a, %b : f32
    %all = vector.from_elements %b, %c, %d, %e : vector<4xf32>
    vector.store %all, %out[%n] : memref<5xf32>, vector<4xf32>"""
    fills = {"flag": "true", "half": "1.5", "n": "1", "v": "iota", "small": "200"}
    fills |= {"rows": "iota", "out": "-1"}
    out = buffers_after(kernel_text(parameters, body, block=1), tmp_path, fills=fills)["out"]
    assert out.tolist() == [-1, 3, 200, 5, 1.5]


def test_a_pipeline_with_bare_pointers(use_standin, tmp_path):
    pipeline = "gpu.module(convert-gpu-to-rocdl{chipset=gfx942 use-bare-ptr-memref-call-conv=true})"
    body = """%x = memref.load %in[%t] : memref<64xf32>
    memref.store %x, %out[%t] : memref<64xf32>"""
    text = kernel_text("%in: memref<64xf32>, %out: memref<64xf32>", body)
    buffers = buffers_after(text, tmp_path, pipeline=pipeline)
    np.testing.assert_array_equal(buffers["out"], buffers["in"])


def test_outputs_are_those_of_the_first_launch(gpu, tmp_path):
    body = """%x = memref.load %data[%t] : memref<64xi32>
    %y = arith.addi %x, %x : i32
    memref.store %y, %data[%t] : memref<64xi32>"""
    text = kernel_text("%data: memref<64xi32>", body)
    data = buffers_after(text, tmp_path, fills={"data": "iota"}, runs=3)["data"]
    np.testing.assert_array_equal(data, 2 * np.arange(64))


def test_the_interpreter_shows_a_missing_barrier(use_standin, tmp_path):
    """So the tests above could fail."""
    text = kernel_file("static_and_dynamic").read_text().replace("gpu.barrier", "")
    assert np.isnan(buffers_after(text, tmp_path, force=True)["out"]).any()
