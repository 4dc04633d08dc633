"""LLVM's own passes as steps, and logs of them, against what llc and opt print."""

import re
from functools import cache

import pytest

from ldsx import Document, LdsxError, LlvmSteps, Lowering, blame
from ldsx.steps import lds_changes
from ldsx.steps.logs.pass_log import PassLog
from tests.compiler.kernels import line_of, lower
from tests.steps.support import CASES, dumps_in, llvm_log
from tests.support import ldsx, ldsx_json, llvm_tool

REV, LOOP = CASES / "rev.ll", CASES / "loop.ll"
LLC = "-mcpu=gfx942", "-print-after-all"


@cache
def by_llc(file):
    return LlvmSteps(Lowering(Document.open(file), llc=llvm_tool("llc")))


def test_each_step_is_what_the_users_llc_prints():
    steps, (log, isa) = by_llc(REV), llvm_log("llc", REV, *LLC)
    dumps = dumps_in(log)
    assert [steps.step(at).text.strip("\n") for at in steps.llvm_range] == [t for _, t in dumps]
    assert all(
        title.endswith(f"({steps.names[at]})")
        for at, (title, _) in zip(steps.llvm_range, dumps, strict=True)
    )
    assert steps.step(-1).text == isa
    assert ldsx("isa", REV, "--llc", llvm_tool("llc")).stdout.startswith(isa)


def test_loops_and_other_kernels_leave_the_text_that_llc_prints(tmp_path):
    steps = by_llc(LOOP)
    assert "@second" not in steps.step(0).text and "@other" not in steps.step(0).text
    (cut := tmp_path / "cut.ll").write_text(steps.step(0).text)
    dumps = dumps_in(llvm_log("llc", cut, *LLC)[0].replace(str(cut), str(LOOP)))
    assert [steps.step(at).text.strip("\n") for at in steps.llvm_range] == [t for _, t in dumps]
    reduced = steps.step(steps.find("loop-reduce"))
    assert reduced.changed and reduced.map is None
    assert "loop-reduce" in steps.step(reduced.index + 1).notes[0]


@pytest.mark.parametrize("chip", ["gfx942", "gfx1201", "sm_90"])
def test_the_embedded_compilers_passes_end_in_its_isa(chip):
    steps = LlvmSteps(lower("transpose", target=chip))
    assert len(steps.llvm_range) > 50 and not any(step.error for step in steps)
    assert steps.step(-1).text == lower("transpose", target=chip).isa().text
    assert steps.until("barriers") is steps.until("lds") is None


def test_the_map_lasts_until_instruction_selection():
    steps = by_llc(REV)
    selection = steps.find("amdgpu-isel")
    sizes = {steps.step(at).static_bytes for at in range(selection) if steps.step(at).document}
    assert sizes == {1024}
    assert steps.step(selection).language == "mir" and steps.step(selection).map is None
    assert steps.step(selection).file_name.endswith(".mir")
    assert steps.until("finding") is None
    assert steps.until("appears:ds_read*").step.index == selection


def test_a_load_is_followed_through_its_merge_to_the_isa_and_back():
    steps, text = by_llc(LOOP), LOOP.read_text()
    merged = steps.step(steps.find("si-load-store-opt"))
    assert lds_changes(merged) == ["it turns 2 DS_READ_B32_gfx9 into 1 DS_READ2_B32_gfx9"]
    line = line_of(merged.text, "DS_READ2")
    loads = [line_of(text, f"%{name} = load") for name in "ab"]
    assert steps.file_lines(merged.index, line) == loads
    assert all(line in steps.lines_of(load, merged.index) for load in loads)
    in_isa = line_of(steps.step(-1).text, "ds_read2")
    assert steps.follow(merged.index, line, len(steps) - 1) == [in_isa]
    assert steps.follow(len(steps) - 1, in_isa, merged.index) == [line]
    assert steps.file_lines(len(steps) - 1, in_isa) == loads
    causes = {cause.name: cause.effect for cause in blame(steps, loads[0])[0].causes}
    assert causes["amdgpu-lower-module-lds"] == "packed"
    assert causes["si-load-store-opt"] == "instructions"
    assert causes["si-insert-waitcnts"] == "waits"


def test_the_pass_that_moves_an_array_to_lds_is_the_one_that_changes_the_size(tmp_path):
    kept = """%own = alloca {float, float, i8}, addrspace(5)
  %odd = and i32 %t, 1
  %slot = getelementptr inbounds float, ptr addrspace(5) %own, i32 %odd
  store float %w, ptr addrspace(5) %slot
  %first = load float, ptr addrspace(5) %own
  store float %first,"""
    source = REV.read_text().replace("store float %w,", kept)
    (file := tmp_path / "k.ll").write_text(source)
    log, isa = llvm_log("llc", file, *LLC)
    size = int(re.search(r"group_segment_fixed_size (\d+)", isa)[1])
    hit = PassLog(log).until("lds")
    assert size > 1024 and (hit.step.name, hit.step.static_bytes) == (
        "amdgpu-promote-alloca",
        size,
    )


@pytest.mark.parametrize(
    "run",
    [
        ("llc", *LLC),
        ("llc", "-mcpu=gfx942", "-print-before-all"),
        ("opt", "-S", "-O2", "-print-after-all"),
        ("opt", "-S", "-O2", "-print-changed"),
    ],
)
def test_a_dump_of_one_function_changes_no_size_and_no_finding(run):
    program, *flags = run
    log = PassLog(llvm_log(program, LOOP, *flags)[0])
    assert {step.static_bytes for step in log if step.kernel and step.kernel.name == "sum"} == {
        16384
    }
    assert log.until("lds") is log.until("barriers") is log.until("finding") is None
    assert not any(f.code == "syntax" for step in log if step.changed for f in step.findings)
    for step in log if program == "llc" else ():
        if step.name == "si-insert-waitcnts" and "@sum" in step.detail:
            assert step.op_changes["S_WAITCNT"] > 0


def test_only_instructions_are_counted(tmp_path):
    (file := tmp_path / "g.ll").write_text(llvm_log("opt", REV, "-S", "-passes=debugify")[1])
    instructions = len(re.findall(r"^  [%a-z]", REV.read_text(), re.MULTILINE))
    steps = ldsx_json("steps", file)["steps"]
    assert steps[0]["ops"] == instructions == 14


def test_a_log_that_is_cut_anywhere_still_opens():
    log = llvm_log("llc", REV, *LLC)[0]
    for end in range(5000, len(log), len(log) // 23):
        steps = PassLog(log[:end])
        assert not lds_changes(steps.step(-1)) or steps.step(-1).language == "mir"


def test_an_absent_llc_is_named():
    with pytest.raises(LdsxError, match="cannot find the program 'no-llc'"):
        Lowering(Document.open(REV), llc="no-llc")


def test_the_lds_view_keeps_the_passes_that_place_merge_and_wait():
    rows = ldsx_json("steps", LOOP, "--llvm", "--lds-only")["steps"]
    names = [row["pass"] for row in rows]
    assert {"amdgpu-lower-module-lds", "si-load-store-opt", "si-insert-waitcnts"} < set(names)
    assert len(names) < 15 and "greedy" not in names and names[-1] == "ISA"


def test_ir_with_its_own_debug_info_is_followed_into_the_isa():
    text = llvm_log("opt", LOOP, "-S", "-passes=debugify")[1]
    steps = Lowering(Document(text), "sum")
    lines = steps.lines_of(line_of(text, "%a = load"), len(steps) - 1)
    assert "ds_read" in steps.step(-1).text.split("\n")[lines[0] - 1]
