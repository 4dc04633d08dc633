"""IR with debug info: the user's names, their lines, and `--isa`."""

import os
import subprocess

import pytest

from ldsx.base.mangling import function_name, variable_name
from tests.producers.programs import TILED, line_of
from tests.sources import piped
from tests.support import EXAMPLES, ldsx, ldsx_json, llvm_tool

DEVICE = "-x hip --cuda-device-only --offload-arch=gfx942 -nogpuinc -nogpulib -O3 -g -S -emit-llvm"


@pytest.fixture
def compiled(tmp_path):
    (tmp_path / "k.hip").write_text(TILED)
    subprocess.run(
        [llvm_tool("clang"), *DEVICE.split(), "k.hip", "-o", "k.ll"], cwd=tmp_path, check=True
    )
    return tmp_path


def test_the_source_is_quoted_until_it_is_edited(compiled):
    said = ldsx("check", "k.ll", cwd=compiled).stdout
    assert f"= from k.hip:{line_of(TILED, 'h4 b =')}:" in said and "| h4 b = *(h4 *)&Bs[" in said
    assert (
        said.count("[bank-conflict]") == 2
        and "likewise" not in said
        and "_Z" not in said.split("\n")[0]
    )
    os.utime(compiled / "k.hip", (2**32, 2**32))
    assert "h4 b =" not in ldsx("check", "k.ll", cwd=compiled).stdout


def test_a_file_that_is_no_source_is_never_quoted(compiled):
    (compiled / "notes.txt").write_text("private words\n" * 99)
    (compiled / "link.hip").symlink_to("notes.txt")
    (compiled / "k.ll").write_text((compiled / "k.ll").read_text().replace("k.hip", "link.hip"))
    said = ldsx("check", "k.ll", cwd=compiled).stdout
    assert "from link.hip" in said and "private" not in said


def test_isa_gives_the_cycles_of_the_merged_instructions(compiled):
    path = compiled / "k.hip"
    merged = piped("llc", (compiled / "k.ll").read_text()).count("ds_read2")
    found = ldsx_json("check", path, "--isa", "--cc", llvm_tool("clang"))["findings"]
    assert [each["buffer"] for each in found] == ["Bs", "As"]
    assert f"{merged * 4 // 5} × ds_read2" in found[0]["message"]


def test_isa_keeps_the_ir_s_fault_and_adds_none_to_a_correct_kernel():
    good, bad = (
        ldsx_json("check", EXAMPLES / name, "--isa")
        for name in ("transpose_padded.mlir", "pipeline.mlir")
    )
    assert not good["findings"] and good["kernels"][0]["verdict"] in ("proved", "tested")
    assert [each["line"] for each in bad["findings"] if each["severity"] == "error"] == [27]


CLOBBER = """extern "C" __attribute__((global, amdgpu_flat_work_group_size(64, 64))) void k(int *out) {
  __attribute__((shared)) int s[64];
  int t = __builtin_amdgcn_workitem_id_x(), v;
  s[t] = t;
  unsigned at = (unsigned)(unsigned long)(__attribute__((address_space(3))) int *)&s[t];
  asm volatile("ds_read_b32 %0, %1" : "=v"(v) : "v"(at) : "memory");
  out[t] = v + 1; // USE
}
"""


def test_isa_finds_what_only_registers_show(source):
    path = source(CLOBBER)
    (error,) = (
        f for f in ldsx_json("check", path, "--isa")["findings"] if f["severity"] == "error"
    )
    assert (error["code"], error["line"]) == ("missing-wait", line_of(CLOBBER, "USE"))
    assert "in the machine code" in error["message"]


def test_names_are_those_that_llvm_demangles():
    text = """namespace lib { template <class T, int N, bool B> T scan(T *p) { static T tile2[N]; return tile2[*p > 0]++; } }
    static int plain(float) { static int E3abc; return E3abc++; }
    struct Pair { int x; }; template <class T> void fill(T) {}
    int use(float *f, unsigned *u) { fill(Pair{}); return lib::scan<float, 64, true>(f) + lib::scan<unsigned, 8, false>(u) + plain(1); }"""
    listing = piped("clang", text, "-x", "c++", "-S", "-o", "-", "-")
    symbols = [line.partition(":")[0] for line in listing.split("\n") if line.startswith("_Z")]
    assert len(symbols) == 7
    for symbol, full in zip(
        symbols, piped("llvm-cxxfilt", "\n".join(symbols)).split("\n"), strict=False
    ):
        if symbol.startswith("_ZZ"):
            assert full.endswith(f"::{variable_name(symbol)}")
        else:
            assert f"{function_name(symbol)}(" in full.replace("unsigned int", "unsigned")
