"""The floats that NumPy lacks, against LLVM's APFloat as mlir-opt folds casts."""

import re
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldsx.gpu.runner.buffers import generate, literal
from ldsx.gpu.runner.elements import NARROW_FLOATS, NarrowFloat, find_element
from tests.support import llvm_tool


def bits_from_mlir(numbers, name, width):
    """Have MLIR read each number as a constant of the type, then fold a cast to its bits."""
    listed = ", ".join(f"{number:.17e}" for number in numbers)
    floats, integers = (f"vector<{len(numbers)}x{element}>" for element in (name, f"i{width}"))
    text = f"""func.func @f() -> {integers} {{
      %a = arith.constant dense<[{listed}]> : {floats}
      %b = arith.bitcast %a : {floats} to {integers}
      return %b : {integers}
    }}"""
    command = [
        llvm_tool("mlir-opt"),
        "--canonicalize",
        "--mlir-print-elementsattrs-with-hex-if-larger=-1",
    ]
    folded = subprocess.check_output(command, input=text, text=True)
    return [
        int(code) % (1 << width) for code in re.search(r"dense<\[(.*)\]>", folded)[1].split(",")
    ]


@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_values_and_rounding_equal_llvms(name):
    element = find_element(name)
    width = 8 * element.stored.itemsize
    codes = np.arange(1 << width)[:: 1 if width == 8 else 97]
    codes = codes[np.isfinite(element.decode(codes))]
    exact = element.decode(codes).astype("f8")
    assert bits_from_mlir(exact, name, width) == codes.tolist()
    ties = (exact[:-1] + exact[1:]) / 2
    between = np.concatenate([ties, ties * 1.01, ties * 0.99, [-1e-45]])
    between = between[np.abs(between) <= element.largest]
    assert bits_from_mlir(between, name, width) == element.encode(between).tolist()


@pytest.mark.parametrize(
    ("name", "largest", "overflow"),
    [("f8E4M3FN", 448, 448), ("f8E4M3FNUZ", 240, 240), ("f8E5M2", 57344, np.inf)],
)
def test_range_and_special_values(name, largest, overflow):
    element = find_element(name)
    assert element.largest == largest
    numbers = element.decode(element.encode(np.array([1e9, -1e9, np.nan])))
    np.testing.assert_array_equal(numbers, [overflow, -overflow, np.nan])


@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_large_arrays_round_as_small_ones_do(name):
    element = find_element(name)
    bits = np.random.default_rng(0).integers(1 << 32, size=300_000, dtype="u4")
    bits[::2] &= 0xFFFF8001  # ties, and their neighbours
    numbers = bits.view("f4")
    in_parts = np.concatenate([element.encode(part) for part in np.split(numbers, 4)])
    np.testing.assert_array_equal(element.encode(numbers), in_parts)


@given(st.lists(st.floats(-60000, 60000), min_size=1))
def test_the_same_method_gives_numpys_half(numbers):
    numbers = np.array(numbers)
    assert NarrowFloat(5, 10, 15, "").encode(numbers).tobytes() == numbers.astype("<f2").tobytes()


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("i8", "-1", "ff"),
        ("i8", "255", "ff"),
        ("i32", "0x10", "10000000"),
        ("i64", "9007199254740993", "0100000000002000"),
        ("i1", "true", "01"),
        ("f32", "1", "0000803f"),
        ("f32", "0xFF800000", "000080ff"),
        ("bf16", "-2.5", "20c0"),
    ],
)
def test_literals(name, text, expected):
    assert literal(find_element(name), text).tobytes().hex() == expected


@pytest.mark.parametrize(
    ("name", "text"), [("i8", "256"), ("i32", "1.5"), ("f16", "1e6"), ("i1", "2")]
)
def test_literals_that_do_not_fit(name, text):
    with pytest.raises(ValueError):
        literal(find_element(name), text)


@pytest.mark.parametrize("name", ["f16", "f32", "f64", "i8", "index", "i1", *NARROW_FLOATS])
def test_random_fills_are_finite_varied_and_seeded(name):
    element = find_element(name)
    first, again, other = (generate(element, "random", "", 500, [seed]) for seed in (0, 0, 1))
    assert np.isfinite(element.decode(first)).all()
    assert first.tobytes() == again.tobytes() != other.tobytes()
