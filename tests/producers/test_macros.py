"""Hand-written assembly, through LLVM's assembler and back to its own lines."""

import re

import pytest

from ldsx import Document, LdsxError
from tests.producers.programs import faults, line_of
from tests.sources import piped
from tests.support import llvm_tool

TEXT = """// ldsx: block=64
.amdgcn_target "amdgcn-amd-amdhsa--gfx942:xnack-"
.set ROW, 256
.macro FETCH to, row
  ds_read_b32 v[\\to], v1 offset:\\row * ROW ; BODY
.endm
.macro USE from
  v_add_u32 v2, v2, v[\\from] ; INNER
.endm
.text
k:
  v_lshlrev_b32 v1, 2, v0
  /* a comment
     of two lines */
  .set n, 0
  .rept 3
    ds_write_b32 v1, v0 offset:n * ROW ; STORE
    .set n, n + 1
  .endr
  FETCH 4, 0
  FETCH 5, 1
  s_waitcnt lgkmcnt(1)
  USE 4
  USE 5 ; EARLY
  s_endpgm
.rodata
.amdhsa_kernel k
  .amdhsa_group_segment_fixed_size 3 * ROW
  .amdhsa_next_free_vgpr 8
  .amdhsa_next_free_sgpr 8
  .amdhsa_accum_offset 8
.end_amdhsa_kernel
"""


@pytest.fixture
def opened(tmp_path):
    llvm_tool("llvm-mc")

    def write(text, name="k.s"):
        (tmp_path / name).write_bytes(text.encode())
        return Document.open(tmp_path / name)

    return write


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_finding_is_at_the_call_and_its_origin_in_the_macro(opened, ending):
    document = opened(TEXT.replace("\n", ending))
    (error,) = document.check().errors
    assert (error.code, error.line, error.column) == ("missing-wait", line_of(TEXT, "EARLY"), 3)
    assert (error.origin.line, error.related[0].line) == (
        line_of(TEXT, "INNER"),
        line_of(TEXT, "FETCH 5"),
    )
    stores = [(each.line, each.start) for each in document.map().accesses if each.kind == "store"]
    assert stores == [(line_of(TEXT, "STORE"), start) for start in (0, 256, 512)]
    assert not faults(opened(TEXT.replace("lgkmcnt(1)", "lgkmcnt(0)")).check())
    assert not faults(opened(TEXT.replace("; EARLY", "; ldsx: ignore[missing-wait]")).check())


def test_a_wait_names_the_lines_that_call_the_macros(opened):
    (wait,) = opened(TEXT).waits()
    assert (wait.line, wait.leaves) == (line_of(TEXT, "s_waitcnt"), (line_of(TEXT, "FETCH 5"),))


def test_the_copies_of_one_line_make_one_finding(opened):
    report = opened(TEXT.replace("3 * ROW", "64 * ROW").replace("v1, 2, v0", "v1, 7, v0")).check()
    stores = [each for each in report.findings if each.line == line_of(TEXT, "STORE")]
    assert [each.code for each in stores] == ["bank-conflict"] and "3 × ds_write" in stores[
        0
    ].message


def test_includes_and_the_preprocessor(opened, tmp_path):
    llvm_tool("clang")
    (tmp_path / "row.inc").write_text(".set ROW, 256\n")
    text = TEXT.replace(".set ROW, 256", '.include "row.inc"\n#define LEFT 1').replace(
        "cnt(1)", "cnt(LEFT)"
    )
    assert faults(opened(text, "k.S").check()) == [("missing-wait", line_of(text, "EARLY"))]


def test_instructions_that_are_written_as_numbers(opened):
    listing = piped(
        "llvm-mc",
        TEXT,
        "-triple=amdgcn-amd-amdhsa",
        "-mcpu=gfx942",
        "-mattr=-xnack",
        "-show-encoding",
    )

    def as_numbers(found):
        data = bytes(int(each, 16) for each in found[2].split(","))
        words = (f".long 0x{data[at : at + 4][::-1].hex()}" for at in range(0, len(data), 4))
        return f" ; {found[1]}\n".join([*words, ""])

    text = "// ldsx: block=64\n" + re.sub(
        r"(?m)^\t(\w.*?) *; encoding: \[(.*)\]\n", as_numbers, listing
    )
    assert "\tds_read" not in text
    assert faults(opened(text).check()) == [("missing-wait", line_of(text, "v2, v2, v5"))]


def test_without_the_assembler_nothing_passes(opened, monkeypatch):
    text = TEXT.replace("  USE 4", "  v_bogus v1")
    (kernel,) = opened(text).check().kernels
    assert (
        kernel.verdict == "incomplete" and f"line {line_of(text, 'v_bogus')}" in kernel.reasons[0]
    )
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    assert "llvm-mc was not found" in opened(TEXT).check().kernels[0].reasons[0]
    with pytest.raises(LdsxError, match="only an assembler can read it"):
        opened(".text\nk:\n.long 0xbf810000\n")
