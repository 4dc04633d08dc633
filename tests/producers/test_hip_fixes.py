"""Fixes in HIP sources. The machine code, run by the interpreter, says if results stay the same."""

import re
import struct

import numpy as np
import pytest

from ldsx import Document, Options, fix_all
from ldsx.gpu import compile_kernel
from tests.gpu import interpreter
from tests.producers.programs import HEAD, RACY, TILED, TRANSPOSE, faults, line_of
from tests.support import EXAMPLES, ldsx, ldsx_json

BLOCK = Options(block=(256, 1, 1))
INPUT = np.arange(1024, dtype="i4")


def outputs(document, schedule=interpreter.SCHEDULES[0]):
    loaded = interpreter.LoadedObject(compile_kernel(document.holding("k"), document.kernel())[0])
    out = np.zeros(1024, "i4")
    values = [struct.pack("<q", each.ctypes.data) for each in (INPUT, out)]
    arrays = [(each.ctypes.data, each.nbytes) for each in (INPUT, out)]
    interpreter.launch(loaded, "k", (1, 1, 1), (256, 1, 1), 0, values, arrays, None, schedule)
    return out


def test_the_tiled_gemm_has_no_conflict_once_it_is_fixed(source):
    path = source("\ufeff" + TILED.replace("\n", "\r\n"))
    assert ldsx("check", path, "--fix").returncode == 0
    padded = TILED.replace("[BK + PAD]", "[BK + PAD + 4]")
    assert path.read_bytes() == ("\ufeff" + padded.replace("\n", "\r\n")).encode()
    assert not ldsx_json("check", path, "--isa")["findings"]


def test_the_example_s_new_barrier_does_not_split_the_filling_of_its_tiles(source):
    path = source(text := (EXAMPLES / "tiled.hip").read_text())
    assert ldsx("check", path, "--fix").returncode == 0
    text = text.replace("Bs[TILE][TILE]", "Bs[TILE][TILE + 1]")
    assert path.read_text() == text.replace("    As[y][x]", "    __syncthreads();\n    As[y][x]")


def test_a_barrier_and_a_padding_make_the_transpose_right(source):
    path = source(RACY)
    fixed, titles = fix_all(Document.open(path, BLOCK))
    assert fixed.text == TRANSPOSE.replace("[32][32]", "[32][32 + 1]") and path.read_text() == RACY
    assert titles[0] == f"Insert __syncthreads() before line {line_of(RACY, 'READ') - 1}"
    assert not fixed.check().findings
    for schedule in interpreter.SCHEDULES[:2]:
        assert np.array_equal(outputs(fixed, schedule), INPUT.reshape(32, 32).T.ravel())


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("tile[r][x] =", "((int *)tile)[r * 32 + x] =", "without all its indices"),
        ("tile[r][x] =", "(&tile[0][0])[r * 32 + x] =", "takes an address"),
        ("tile[x][r];", "tile[x][r] + tile[0][33 + y];", "leaves its row"),
        ("tile[r][x] =", "tile[r][in[x]] =", "cannot show"),
        (
            "  __syncthreads();",
            "#ifdef DEBUG\n  dump(tile);\n#endif\n  __syncthreads();",
            "without all",
        ),
        ("// TILE", "// @generated", "generated"),
    ],
)
def test_a_padding_that_could_change_results_is_only_described(source, old, new, reason):
    document = Document.open(path := source(TRANSPOSE.replace(old, new)), BLOCK)
    before = path.read_bytes()
    report = ldsx_json("check", path, "--fix", "--block", "256")
    assert path.read_bytes() == before and not report["fixes"] and document.kernels
    assert any("tile[32][32 + 1]" in each and reason in each for each in report["fix_notes"])


def test_a_source_in_another_encoding_is_checked_and_left_alone(source):
    (path := source("")).write_bytes(data := f"// © é\n{TRANSPOSE}".encode("latin-1"))
    report = ldsx_json("check", path, "--fix")
    assert [each["line"] for each in report["findings"]] == [line_of(TRANSPOSE, "READ") + 1]
    assert "not UTF-8" in report["fix_notes"][0] and path.read_bytes() == data


def test_a_padding_that_would_overflow_is_not_made(source):
    text = TRANSPOSE.replace(
        "int x =", "__shared__ int rest[15360];\n  rest[threadIdx.x] = 1;\n  int x ="
    )
    document = Document.open(source(text.replace("tile[x][r]", "tile[x][r] + rest[x]")), BLOCK)
    remedies = document.remedies(document.check().findings[0])
    assert not remedies.fixes and "lds-overflow" in remedies.advice[1].reason
    assert "as tile[row][column ^ (row & 31)] (no conflict, " in remedies.advice[0].title


FLAT = TRANSPOSE.replace("[r][x]", "[r * 32 + x]").replace("[x][r]", "[x * 32 + r]")


@pytest.mark.parametrize(
    ("declared", "gain"),
    [("__shared__ int tile[1024]", "+0 bytes"), ("extern __shared__ int tile[]", "in a replay")],
)
def test_the_swizzle_for_a_flat_array_ends_its_conflict(source, declared, gain):
    text = FLAT.replace("__shared__ int tile[32][32]", declared)
    options = Options(block=(256, 1, 1), dynamic=4096 if "extern" in declared else None)
    document = Document.open(source(text), options)
    (advice,) = document.remedies(document.check().findings[0]).advice
    assert "no conflict" in advice.title and gain in advice.title
    formula = re.search(r"as tile\[(.*)\] \(", advice.title)[1]
    head, body = text.split("// TILE")
    body = re.sub(r"tile\[(.*?)\]", r"tile[AT((\1))]", body)
    written = Document.open(source(f"#define AT(index) ({formula})\n{head}{body}"), options)
    assert not written.check().findings


def test_no_barrier_goes_where_only_some_threads_may_come(source):
    text = RACY.replace("  int x =", "  if (in[threadIdx.x] < 0) return;\n  int x =")
    document = Document.open(source(text), BLOCK)
    race = next(each for each in document.check().findings if each.code == "race")
    assert not document.fixes(race)


PIPELINE = f"""{HEAD}#define AS(n) __attribute__((address_space(n))) void *
extern "C" __global__ void k(const int *in, int *out) {{
  __shared__ int s[3][256];
  unsigned t = threadIdx.x;
  for (int stage = 0; stage < 3; stage++)
    __builtin_amdgcn_global_load_lds((AS(1))(in + stage * 256 + t), (AS(3))&s[stage][t & 192], 4, 0, 0);
  asm volatile("s_waitcnt vmcnt(3)" ::: "memory");
  __builtin_amdgcn_s_barrier();
  out[t] = s[0][t ^ 64];
}}
"""


def test_a_wait_gets_the_loosest_count_that_will_do(source):
    document = Document.open(source(PIPELINE), BLOCK)
    (fault,) = document.check().errors
    fixed = document.edited(document.fixes(fault)[0].apply(PIPELINE))
    assert fixed.text == PIPELINE.replace("vmcnt(3)", "vmcnt(2)") and not faults(fixed.check())
