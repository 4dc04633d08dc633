"""HIP, CUDA and OpenCL sources: compiled by clang, and answered on their own lines."""

import json
import re

import pytest

from ldsx import Document, LdsxError, Lowering, Options
from tests.producers.programs import HEAD, RACY, TILED, TRANSPOSE, faults, line_of
from tests.sources import hip
from tests.support import ldsx, ldsx_json

BLOCK = Options(block=(256, 1, 1))


def test_each_line_and_buffer_has_one_finding_and_the_worst_is_first(source):
    path = source(TILED, "tiled é.hip")
    report = ldsx_json("check", path, "--set", "K=128")
    found = [(f["buffer"], f["line"], f["origin"]["line"], f["file"]) for f in report["findings"]]
    a, b = line_of(TILED, "h4 a ="), line_of(TILED, "h4 b =")
    assert found == [("Bs", b, b, str(path)), ("As", a, a, str(path))]
    # Rows of 128 B put a phase's 16 lanes in one bank: each load takes 64 cycles, not 4.
    loads, waves, trips = 16, 4, 2
    assert report["findings"][0]["lost_cycles"] == loads * waves * trips * (64 - 4)
    assert not any(each["related"] for each in report["findings"])
    (kernel,) = report["kernels"]
    assert (kernel["label"], kernel["line"]) == (
        "hgemm<64, 64>",
        line_of(TILED, "void hgemm(const"),
    )


def test_the_map_has_the_source_s_names_and_lines(source):
    lds = Document.open(source(TILED)).map("hgemm<64,64>")
    found = [(each.label, each.line, each.bytes) for each in lds.buffers]
    assert found == [(n, line_of(TILED, f"{n}[BM]"), 64 * 64 * 2) for n in ("As", "Bs")]
    assert lds.target_assumed


def test_flags_follow_two_dashes_and_the_source_is_quoted(source):
    done = ldsx("check", source(TILED), "--block", "256", "--", "-DNOBAR", "-DPAD=4")
    assert done.returncode == 1 and "bank-conflict" not in done.stdout
    assert re.search(
        r"k.hip:\d+:7: error: .* of As .*\[race\]\n +\d+ \| \*\(h8 \*\)&As", done.stdout
    )


@pytest.mark.parametrize("change", [str, lambda t: "\ufeff" + t.replace("\n", "\r\n").rstrip()])
def test_a_race_is_between_two_source_lines(source, change):
    text = RACY.replace("out[r", "/* é */ out[r")
    (race,) = Document.open(source(change(text)), BLOCK).check().errors
    assert (race.line, race.related[0].line) == (line_of(text, "READ"), line_of(text, "WRITE"))
    assert text.split("\n")[race.line - 1][race.column - 1 : race.end_column - 1] == "tile[x][r]"


def test_an_access_in_a_header_is_placed_at_its_call(source):
    header = source("__device__ inline int get(int *p, int i) { return p[i]; }\n", "get.h")
    text = RACY.replace(HEAD, f'{HEAD}#include "get.h"\n').replace("tile[x][r]", "get(tile[x], r)")
    (race,) = Document.open(source(text), BLOCK).check().errors
    assert race.line == line_of(text, "READ") and race.origin.is_in(header)


@pytest.mark.parametrize(
    ("launch", "block", "found"),
    [
        ("k<<<4, dim3(32, 4), 512>>>(out);", (32, 4, 1), []),
        ("hipLaunchKernelGGL(k, dim3(4), dim3(32, 4), 256, 0, out);", (32, 4, 1), ["dynamic"]),
        ("if (n) k<<<1, 64, 256>>>(out); else k<<<n, 128, 512>>>(out);", (128, 1, 1), []),
    ],
)
def test_the_host_s_launch_gives_the_block_and_the_dynamic_size(source, launch, block, found):
    text = f"""{HEAD}__global__ void k(int *out) {{
      extern __shared__ int s[];
      int t = threadIdx.y * blockDim.x + threadIdx.x;
      s[t] = t; __syncthreads(); out[t] = s[t ^ 1];
    }}
    void host(int *out, int n) {{ {launch} }}"""
    document = Document.open(source(text))
    lds = document.map()
    assert (lds.block, lds.block_assumed) == (block, False)
    assert [code.split("-")[0] for code, _ in faults(document.check())] == found


def test_comments_belong_to_their_kernels(source):
    second = (
        RACY.replace(HEAD, "").replace("void k(", "void second(").replace("TILE", "ldsx: block=32")
    )
    text = f"// ldsx: target=gfx950 block=256\n{RACY}{second}"
    document = Document.open(source(text))
    assert [(k.target.name, k.block[0]) for k in document.kernels] == [
        ("gfx950", 256),
        ("gfx950", 32),
    ]
    silenced = document.edited(text.replace("// READ", "// ldsx: ignore[race]", 1)).check("k")
    assert document.check("k").errors and not silenced.errors
    assert silenced.kernels[0].verdict == "tested"
    errors = document.edited(text.replace("block=32", "blok=32")).check("second").errors
    (slip,) = (each for each in errors if each.code == "syntax")
    assert text.split("\n")[slip.line - 1][slip.column - 1 :].startswith("block=32")


def test_only_paths_and_defines_come_from_the_database(source, tmp_path):
    ran = tmp_path / "ran"
    program = source(f"#!/bin/sh\ntouch {ran}\n", "cc")
    program.chmod(0o755)
    source("#define ROWS 32\n", "include dir/rows.h")
    path = source(
        '#include "rows.h"\n' + TRANSPOSE.replace("[32][32]", "[ROWS][COLUMNS]"), "src/k.hip"
    )
    flags = f"-I '../include dir' -DCOLUMNS=33 -fplugin={program} -Xclang -DROWS -D @flags @flags -o {ran}"
    entry = {
        "directory": str(tmp_path / "build"),
        "file": "../src/k.hip",
        "command": f"{program} {flags}",
    }
    source(json.dumps([entry]), "build/compile_commands.json")
    assert Document.open(path).map().static_bytes == 32 * 33 * 4 and not ran.exists()


def test_what_does_not_compile_is_an_error_at_its_line(source, monkeypatch):
    text = TRANSPOSE.replace("tile[x][r]", "tlie[x][r]")
    with pytest.raises(LdsxError, match=rf"k.hip: line {line_of(text, 'READ')}: .*'tlie'"):
        Document.open(source(text))
    done = ldsx("check", source(TRANSPOSE), "--cc", "no-such-clang")
    assert done.returncode == 2 and "no-such-clang" in done.stderr


def test_a_builtin_chooses_the_chip_where_nothing_else_does(source):
    load = "__builtin_amdgcn_s_wait_asynccnt(0); __syncthreads();"
    assert (
        Document.open(source(TRANSPOSE.replace("__syncthreads();", load))).map().target == "gfx1250"
    )


OPENCL = """kernel void k(global int *out) {
  local int tile[256];
  int t = get_local_id(0);
  tile[t] = t;
  out[t] = tile[255 - t]; // READ
}
"""


@pytest.mark.parametrize(
    ("name", "text", "chip"),
    [("k.cu", RACY.replace(HEAD, ""), "sm_90"), ("k.cl", OPENCL, "gfx942")],
)
def test_cuda_and_opencl(source, name, text, chip):
    document = Document.open(source(text, name), BLOCK)
    assert faults(document.check()) == [("race", line_of(text, "READ"))]
    assert (document.map().target, document.map().buffers[0].label) == (chip, "tile")
    assert document.map().buffers[0].origin.line == line_of(text, "int tile[")


def test_a_source_s_kernel_is_lowered_and_its_registers_count(source):
    document = Document.open(source(TRANSPOSE))
    with Lowering(document, document.kernel()) as steps:
        assert "ds_read" in steps.isa().text
    stated = re.search(r"\.vgpr_count: +(\d+)", ldsx("isa", document.name).stdout)
    assert document.kernel().options.registers == int(stated[1])


def test_numbered_arguments_go_by_their_debug_names(tmp_path):
    text = """extern "C" __attribute__((global)) void k(int *out, int count) {
      __attribute__((shared)) int s[64];
      s[__builtin_amdgcn_workitem_id_x() + count] = 1; out[0] = s[count];
    }"""
    ir = hip(text, "-O2", "-g")
    assert "%count" not in ir
    pinned = Document(ir, options=Options(block=(64, 1, 1), values=(("count", 1),)))
    (error, *_) = pinned.check().errors
    assert error.code == "out-of-bounds" and " of s" in error.message
    (overrun,) = Document(ir, options=Options(block=(64, 1, 1))).check().findings
    assert list(overrun.witness.values) == ["count"]


@pytest.mark.parametrize("through", ["kernel.h", "all.h"])
def test_a_kernel_in_a_header_is_placed_at_its_include(source, through):
    header = source(RACY, "kernel.h")
    source('#include "kernel.h"\n', "all.h")
    text = f'// #include "kernel.h"\n\n  #include "{through}" // HERE\n'
    report = Document.open(source(text), BLOCK).check()
    (race,) = report.errors
    assert (race.line, race.column, report.kernels[0].line) == (3, 3, 3)
    assert race.origin.is_in(header) and race.origin.line == line_of(RACY, "READ")


def test_a_reason_names_the_header_s_line(source):
    text = RACY.replace("// READ", 'asm volatile("ds_made_up v0" ::: "memory"); // ODD')
    source(text, "kernel.h")
    (kernel,) = Document.open(source('#include "kernel.h"\n'), BLOCK).check().kernels
    assert kernel.reasons[0].startswith(f"kernel.h:{line_of(text, 'ODD')}: ")
