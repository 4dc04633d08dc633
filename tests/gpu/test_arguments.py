"""What a kernel's arguments default to, and what is said about a fill that does not suit."""

import numpy as np
import pytest

from ldsx.base.errors import LdsxError
from ldsx.gpu import RunSettings, list_arguments, make_bundle
from ldsx.gpu.argument_packing import bind_arguments, pack_arguments
from tests.gpu.support import PLAIN, kernel_file, kernel_text, version
from tests.support import case

LAUNCHED = """
module attributes {gpu.container_module} {
  gpu.module @m {
    gpu.func @k(%a: memref<?x8xf32>, %n: index, %scale: f32, %late: i32) kernel {
      %sum = arith.addi %late, %late : i32
      gpu.return
    }
  }
  func.func @host(%late: i32) {
    %c1 = arith.constant 1 : index
    %c6 = arith.constant 6 : index
    %n = arith.muli %c6, %c6 : index
    %half = arith.constant 5.000000e-01 : f32
    %a = gpu.alloc (%n) : memref<?x8xf32>
    gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%a : memref<?x8xf32>, %n : index, %half : f32, %late : i32)
    return
  }
}
"""


def defaults(source, **options):
    return {each.name: each.default for each in list_arguments(*version(source, **options))}


def bind(type_, fill):
    _, kernel = version(kernel_text(f"%x: {type_}", ""))
    return bind_arguments(kernel, kernel.parameters, {"x": str(fill)}, 0)[0]


def test_defaults_come_from_the_launch():
    assert defaults(PLAIN) == {"in": "random:96x96", "out": "random:96x96"}
    expected = {"a": "random:36x8", "n": "36", "scale": "0.5", "late": None}
    assert defaults(LAUNCHED) == expected
    assert defaults(LAUNCHED, values=(("late", 7), ("n", 2))) == expected | {"late": "7", "n": "2"}


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        ("%a = memref.cast %whole : memref<5x8xf32> to memref<?x8xf32>", "5x8"),
        ("%a, %done = gpu.alloc async [] (%c6) : memref<?x8xf32>", "6x8"),
        (
            "%b = memref.alloc() : memref<7x8xf32>\n"
            "%a = memref.cast %b : memref<7x8xf32> to memref<?x8xf32>",
            "7x8",
        ),
    ],
)
def test_a_shape_is_followed_to_where_it_is_made(made, expected):
    text = LAUNCHED.replace("%a = gpu.alloc (%n) : memref<?x8xf32>", made)
    text = text.replace("@host(", "@host(%whole: memref<5x8xf32>, ")
    found = defaults(text.replace("5.000000e-01", "0x7F800000"))
    assert (found["a"], found["scale"]) == (f"random:{expected}", "inf")


@pytest.mark.parametrize(
    ("source", "asked"),
    [
        ("%id = arith.constant 3 : index", None),
        ("%id = gpu.thread_id y", "the block;"),
        ("%id = gpu.block_id y", "the grid;"),
        ("%id = gpu.global_id x", "the grid, the block;"),
        ("%r = rocdl.workgroup.id.x : i32\n%id = arith.index_cast %r : i32 to index", "the grid;"),
        (
            '%r = llvm.inline_asm "s_mov_b32 $0, s2", "=s" : () -> i32\n'
            "%id = arith.index_cast %r : i32 to index",
            "the grid, the block;",
        ),
    ],
)
def test_only_the_sizes_that_a_kernel_can_see_are_asked_for(source, asked):
    text = f"""gpu.module @m {{
      gpu.func @block_id_thread_id(%block_id: memref<64xindex>) kernel {{
        {source}
        memref.store %id, %block_id[%id] : memref<64xindex>
        gpu.return
      }}
    }}"""
    if asked:
        with pytest.raises(LdsxError, match=f"does not give: {asked}"):
            make_bundle(*version(text))
    else:
        facts = make_bundle(*version(text))[1].facts
        assert facts.grid == facts.block == (1, 1, 1)


def test_what_cannot_be_inferred_is_asked_for_by_name():
    source = kernel_file("pointers")
    expected = {"in": None, "out": None, "shift": None, "scale": "random", "spare": "null"}
    assert defaults(source) == expected
    with pytest.raises(LdsxError, match=r"%out, %shift; .*'out': 'random:1024xf32'.*'shift': '64'"):
        make_bundle(*version(source), RunSettings({"in": "zeros:4"}))
    with pytest.raises(LdsxError, match="no argument 'scal': did you mean 'scale'"):
        make_bundle(*version(source), RunSettings({"scal": "1"}))


def test_iree_bindings_give_their_shapes():
    expected = ["random:512x512xf16", "random:512x512xf16", "random:512x512xf32"]
    assert list(defaults(case("real/iree_matmul_gfx942.memref.mlir")).values()) == expected


def test_flydsl_pointers_are_pointers():
    [argument] = list_arguments(*version(kernel_text("%p: !fly.ptr<f16, global>", "")))
    assert (argument.kind, argument.example) == ("pointer", "random:1024xf16")


@pytest.mark.parametrize(
    ("type_", "fill", "message"),
    [
        ("memref<?xf32>", "zeros", "needs a shape: .* random:64"),
        ("memref<4x?xf32>", "zeros:5x5", r"shape \[5, 5\] does not fit"),
        ("memref<4xf32>", "zeros:4xf16", "elements are f32, not f16"),
        ("memref<4xf32>", "randm", "'randm' is not zeros, iota, random"),
        ("memref<4xf32>", "zeros:-4", "not a shape"),
        ("memref<4xf32>", "absent.npy", "absent.npy: no such file"),
        ("memref<4xi4>", "zeros", "cannot fill elements of type i4"),
        ("memref<4xf32, strided<[-1]>>", "zeros", "below its start"),
        ("memref<?x?xf32>", "zeros:99999999x99999999", "over the limit"),
        ("memref<4xf32, 3>", "zeros", "address in LDS"),
        ("!llvm.ptr", "random", "no size or type"),
        ("i8", "300", "fits i8"),
    ],
)
def test_unsuitable_fills(type_, fill, message):
    with pytest.raises(LdsxError, match=f"^%x .*{message}"):
        bind(type_, fill)


@pytest.mark.parametrize(
    ("type_", "array", "stored"),
    [
        ("memref<2xf16>", np.array([1.0, -2.0]), "003c00c0"),
        ("memref<2xbf16>", np.array([1.0, -2.0]), "803f00c0"),
        ("memref<2xbf16>", np.array([0x3F80, 0xC000], ">u2"), "803f00c0"),
        ("memref<2xf8E5M2>", np.array([b"\x3c", b"\xc0"], "V1"), "3cc0"),
        ("memref<?x?xi8>", np.asfortranarray([[1, 2], [3, -4]]), "010203fc"),
        ("!llvm.ptr", np.array([1, 2], ">i2"), "01000200"),
    ],
)
def test_files(tmp_path, type_, array, stored):
    np.save(tmp_path / "a: é.npy", array)
    assert bind(type_, tmp_path / "a: é.npy").content.hex() == stored


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[1, 2]]), r"shape \[1, 2\], not \[2\]"),
        (np.array([1.5, 2]), "do not fit i8"),
        (np.array([1000, 2]), "do not fit i8"),
        (np.array(["a", "b"]), "does not convert"),
        (np.array([{}, {}]), "not a .npy file of numbers"),
    ],
)
def test_unsuitable_files(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(LdsxError, match=message):
        bind("memref<2xi8>", tmp_path / "a.npy")


@pytest.mark.parametrize("content", [b"", b"1,2\n", b"\x93NUMPY\x01\x00\x76\x00{'descr'"])
def test_files_that_are_not_arrays(tmp_path, content):
    (tmp_path / "a.npy").write_bytes(content)
    with pytest.raises(LdsxError, match=r"not a \.npy file"):
        bind("memref<2xi8>", tmp_path / "a.npy")


def test_arguments_must_equal_the_code_objects():
    bound = [bind("memref<3xf32>", "zeros")]
    assert pack_arguments(bound, {"x": 0}, [8], "k") == [0]
    assert pack_arguments(bound, {"x": 0}, [8, 8, 4, 4, 4], "k") == [
        0,
        0,
        "00000000",
        "03000000",
        "01000000",
    ]
    with pytest.raises(LdsxError, match=r"takes arguments of \[8, 4\] bytes"):
        pack_arguments(bound, {"x": 0}, [8, 4], "k")
