"""Code objects, the files that hold them, and bitcode. LLVM's own programs make each."""

import ctypes
import ctypes.util
import random
import struct
import subprocess
import zlib
from functools import cache

import pytest

from ldsx import Document, LdsxError, Options
from tests.sources import hip
from tests.support import ldsx, ldsx_json, llvm_tool

BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
KERNEL = """extern "C" __attribute__((global, amdgpu_flat_work_group_size(256, 256))) void NAME(int *out) {
  __attribute__((shared)) int s[256];
  int t = __builtin_amdgcn_workitem_id_x();
  s[t] = out[t]; BARRIER
  out[t] = s[255 - t];
}
"""


def run(tool, data, *flags):
    return subprocess.run(
        [llvm_tool(tool), *flags], input=data, capture_output=True, check=True
    ).stdout


def source_of(name):
    return KERNEL.replace("NAME", name).replace("BARRIER", "sync();" * (name == "good"))


@cache
def code_object(name, chip="gfx942", *flags):
    assembly = hip(source_of(name), "-O2", *flags, chip=chip, form="-S")
    return run(
        "llvm-mc", assembly.encode(), "-triple=amdgcn-amd-amdhsa", f"-mcpu={chip}", "-filetype=obj"
    )


def bundle(*entries):
    """As clang's documentation of its offload bundler lays one out."""
    named = [(b"host-x86_64-unknown-linux-gnu", b"")]
    named += [
        (f"hipv4-amdgcn-amd-amdhsa--{chip}".encode(), code_object(name, chip))
        for name, chip in entries
    ]
    head, body = BUNDLE + struct.pack("<Q", len(named)), b""
    for name, code in named:
        head += struct.pack("<QQQ", 4096 + len(body), len(code), len(name)) + name
        body += code + bytes(-len(code) % 4096)
    return head.ljust(4096, b"\0") + body


def compressed(data, version, method):
    packed = zlib.compress(data)
    if method == "zstd":
        room, size = ctypes.create_string_buffer(2 * len(data)), ctypes.c_size_t
        library = ctypes.CDLL(ctypes.util.find_library("zstd"))
        packed = (
            room.raw[:0]
            + room[: library.ZSTD_compress(room, size(len(room)), data, size(len(data)), 3)]
        )
    sizes = {1: struct.pack("<I", len(data)), 2: struct.pack("<II", 24 + len(packed), len(data))}
    sizes[3] = struct.pack("<QQ", 32 + len(packed), len(data))
    return (
        b"CCOB" + struct.pack("<HH", version, method == "zstd") + sizes[version] + bytes(8) + packed
    )


def library(tmp_path, *bundles):
    (tmp_path / "fat").write_bytes(b"".join(each + bytes(-len(each) % 4096) for each in bundles))
    text = f'.section .hip_fatbin,"a"\n.p2align 12\n.incbin "{tmp_path}/fat"\n'
    path = tmp_path / "libk.so"
    path.write_bytes(run("llvm-mc", text.encode(), "-triple=x86_64-linux", "-filetype=obj"))
    return path


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100", "gfx1201"])
def test_a_code_object_has_the_lines_that_isa_prints(tmp_path, chip):
    (path := tmp_path / "k.hsaco").write_bytes(code_object("racy", chip, "-g"))
    (race,) = Document.open(path).check().errors
    lines = ldsx("isa", path).stdout.split("\n")
    assert race.code == "race" and lines[race.line - 1].split()[0] in ("ds_read_b32", "ds_load_b32")
    assert race.origin.line - race.related[0].origin.line == 1
    lds = Document.open(path).map()
    assert (lds.target, lds.static_bytes, lds.block) == (chip, 1024, (256, 1, 1))


@pytest.mark.parametrize("packing", [None, (1, "zlib"), (2, "zstd"), (3, "zstd")])
def test_every_object_of_a_library_is_checked(tmp_path, packing):
    bundles = bundle(("good", "gfx942"), ("good", "gfx1100")), bundle(("racy", "gfx942"))
    path = library(tmp_path, *(compressed(each, *packing) if packing else each for each in bundles))
    document = Document.open(path)
    report = document.check()
    verdicts = sorted((each.name, each.title, each.verdict == "faulty") for each in report.kernels)
    assert verdicts == [
        ("good", "gfx1100", False),
        ("good", "gfx942", False),
        ("racy", "gfx942", True),
    ]
    assert "ds_read_b32" in document.text.split("\n")[report.errors[0].line - 1]


def test_a_target_or_a_kernel_chooses_among_the_objects(tmp_path):
    path = library(tmp_path, bundle(("good", "gfx942"), ("racy", "gfx1100"), ("racy", "gfx942")))
    report = ldsx_json("check", path, "--kernel", "racy")
    lines = ldsx("isa", path, "--kernel", "racy").stdout.split("\n")
    assert [lines[each["line"] - 1].split()[0] for each in report["findings"]] == [
        "ds_load_b32",
        "ds_read_b32",
    ]
    assert [each.name for each in Document.open(path, Options("gfx1100")).kernels] == ["racy"]
    with pytest.raises(LdsxError, match="no code for gfx950, only for gfx942, gfx1100"):
        Document.open(path, Options("gfx950"))


def test_a_folder_yields_code_objects_but_no_library(tmp_path):
    library(tmp_path, bundle(("racy", "gfx942")))
    (tmp_path / "a.co").write_bytes(bundle(("good", "gfx942")))
    (tmp_path / "b.hsaco").write_bytes(code_object("good"))
    (tmp_path / "coffee.co").write_text("x = 1\n")
    assert [each["name"] for each in ldsx_json("check", tmp_path)["kernels"]] == ["good", "good"]


def test_damage_is_an_error_or_leaves_a_kernel(tmp_path):
    rng, path = random.Random(0), tmp_path / "k.co"
    for whole in (code_object("racy"), compressed(bundle(("racy", "gfx942")), 3, "zstd")):
        path.write_bytes(whole[:-40])
        with pytest.raises(LdsxError, match=r"cut short|damaged"):
            Document.open(path)
        for _ in range(6):
            at = rng.choice([rng.randrange(24, 64), rng.randrange(len(whole) - 8)])
            path.write_bytes(whole[:at] + rng.randbytes(8) + whole[at + 8 :])
            try:
                assert Document.open(path).check().kernels
            except LdsxError as error:
                assert "k.co" in str(error)


def test_what_is_missing_is_named(tmp_path, monkeypatch):
    with pytest.raises(LdsxError, match="no AMDGPU code object"):
        Document.open(library(tmp_path))
    (path := tmp_path / "k.hsaco").write_bytes(code_object("good"))
    monkeypatch.setattr("ldsx.toolchain.binaries.disassembly.MAX_CODE_BYTES", 16)
    with pytest.raises(LdsxError, match="over the limit"):
        Document.open(path)
    monkeypatch.undo()
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    with pytest.raises(LdsxError, match="llvm-objdump was not found"):
        Document.open(path)


@pytest.mark.parametrize("name", ["k.bc", "k.hsaco"])
def test_a_binary_is_checked_and_never_written(tmp_path, name):
    ir = hip(source_of("racy"), "-O2")
    data = run("llvm-as", ir.encode(), "-o", "-") if name == "k.bc" else code_object("racy")
    (path := tmp_path / name).write_bytes(data)
    assert [each.code for each in Document.open(path).check().errors] == ["race"]
    assert ldsx("check", path, "--fix").returncode and path.read_bytes() == data
