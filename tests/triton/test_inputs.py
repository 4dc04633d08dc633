"""TritonGPU IR, cache entries and Python files as inputs."""

import os
import re
import shutil
import stat

import pytest

from tests.triton.support import Desk, faults, places

LIT = """\
// RUN: triton-opt %s --allocate-amdgpu-shared-memory --convert-triton-amdgpu-to-llvm="arch=gfx950" | FileCheck %s
#rows = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 64], warpsPerCTA = [4, 1], order = [1, 0]}>
#columns = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [64, 1], warpsPerCTA = [1, 4], order = [0, 1]}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 64 : i32} {
  tt.func public @first(%v: tensor<64x64xf32, #rows>, %to: tensor<64x64x!tt.ptr<f32>, #columns>) {
    %tile = ttg.local_alloc %v : (tensor<64x64xf32, #rows>) -> !ttg.memdesc<64x64xf32, #shared, #smem>
    %turned = ttg.local_load %tile : !ttg.memdesc<64x64xf32, #shared, #smem> -> tensor<64x64xf32, #columns>
    tt.store %to, %turned : tensor<64x64x!tt.ptr<f32>, #columns>
    tt.return
  }
  tt.func public @second(%to: !tt.ptr<f32>) {
    ttg.from_the_future %to : f32
    tt.return
  }
}
"""


def test_each_form_gives_the_finding_on_its_own_lines(tiles, tmp_path, without_triton):
    desk, entries = tiles
    entry, source = entries["hasty"], desk.line("tiles.py", "early = ")
    alone = shutil.copy(entry / "hasty.ttgir", tmp_path)
    read = desk.line(alone, "%early = ttg.local_load")
    for path, python, place in (
        ("tiles.py", None, ("tiles.py", source)),
        (alone, None, ("hasty.ttgir", read)),
        (entry / "hasty.ttgir", without_triton, ("hasty.ttgir", read)),
        (entry, None, None),
        (entry / "hasty.llir", None, None),
    ):
        report = desk.check(path, kernel="hasty", python=python)
        late = [each for each in report["findings"] if each["code"] == "missing-wait"]
        assert {each["origin"]["line"] for each in late} == {source}, path
        assert " of row" in late[0]["message"]
        assert place is None or places(report, "missing-wait") == [place]
        assert [each["verdict"] for each in report["kernels"]] == ["faulty"]


def test_arguments_have_the_users_names(tiles):
    desk, entries = tiles
    for path in ("tiles.py", entries["ring"] / "ring.ttgir", entries["ring"] / "ring.amdgcn"):
        reports = (desk.check(path, kernel="ring", values=(("steps", n),)) for n in (0, 3))
        assert [bool(places(each, "missing-wait")) for each in reports] == [False, True]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_kernel_that_triton_cannot_read_costs_only_itself(desk, line_end):
    (desk.folder / "lit.mlir").write_bytes(LIT.replace("\n", line_end).encode())
    report = desk.check("lit.mlir")
    assert places(report, "bank-conflict") == [("lit.mlir", 9)]
    first, second = report["kernels"]
    assert first["verdict"] in ("tested", "proved") and second["verdict"] == "incomplete"
    assert re.search(r"Triton \S+ cannot read it: .*from_the_future.*line 14", second["reasons"][0])


def test_with_no_triton_a_lone_file_is_not_passed(tmp_path, without_triton):
    desk = Desk(tmp_path, without_triton)
    (tmp_path / "k.ttgir").write_text(LIT)
    done = desk.ldsx("check", "k.ttgir")
    assert done.returncode == 2 and "No module named 'triton'" in done.stdout
    [view] = desk.maps("k.ttgir", kernel="first")[0]["views"]
    assert (view["offset"], view["bytes"], view["line"]) == (None, 16384, 8)


def test_steps_are_the_passes_that_triton_logs(desk):
    log = desk.run("tiles.py", "turn", MLIR_ENABLE_DUMP=1)
    logged = re.findall(r"IR Dump Before \w+\W+([a-z][\w-]+)", log)
    listed = desk.json("steps", "tiles.py", "--follow", desk.line("tiles.py", "turned = "))
    _, *passes, llvm, isa = (each["pass"] for each in listed["steps"])
    assert (llvm, isa) == ("LLVM IR", "ISA") and "convert-triton-amdgpu-to-llvm" in passes
    remaining = iter(logged)
    assert all(each in remaining for each in passes)
    assert "ds_read" in str(listed["follow"]["steps"][-1]) and "ds_write" not in str(
        listed["follow"]["steps"][-1]
    )
    assert (
        desk.ldsx("steps", "tiles.py", "--show", "ISA").stdout
        == next(desk.cache.glob("*/turn.amdgcn")).read_text()
    )


def test_a_run_line_names_tritons_passes(desk):
    (desk.folder / "lit.mlir").write_text(LIT)
    steps = desk.json("steps", "lit.mlir", "--run-line", "--kernel", "first")["steps"]
    assert [each["pass"] for each in steps[1:]] == [
        "allocate-amdgpu-shared-memory",
        "convert-triton-amdgpu-to-llvm",
    ]
    wrong = desk.ldsx("steps", "lit.mlir", "--kernel", "first", "--pipeline=--canonicalise")
    assert wrong.returncode == 2 and "canonicalize" in wrong.stderr


@pytest.mark.parametrize("is_captured", [True, False])
def test_an_entry_older_than_its_source_is_never_shown_on_it(desk, is_captured):
    (desk.capture if is_captured else desk.run)("tiles.py", "hasty")
    line = desk.line("tiles.py", "early = ")
    assert places(desk.check("tiles.py"), "missing-wait") == [("tiles.py", line)]
    desk.edit("tiles.py", "import sys\n", "import sys\n\n\n")
    report = desk.check("tiles.py")
    [kernel] = report["kernels"]
    assert (
        not faults(report) and kernel["verdict"] == "incomplete" and "stale" in kernel["reasons"][0]
    )
    in_cache = desk.json("check", desk.cache)
    assert "stale" in in_cache["kernels"][0]["reasons"][0]
    assert [each["origin"] for each in in_cache["findings"] if each["code"] == "missing-wait"] == [
        None
    ]
    desk.capture("tiles.py", "hasty")
    os.utime(
        desk.folder / "tiles.py", (4e9, 4e9)
    )  # a capture knows the text, so age does not matter
    report = desk.check("tiles.py")
    assert len(report["kernels"]) == 1 and places(report, "missing-wait") == [
        ("tiles.py", line + 2)
    ]


def test_comments_in_python_count(desk):
    desk.edit("tiles.py", "relaxed(row, use)", "relaxed(row, use)  # ldsx: ignore[missing-wait]")
    desk.edit(
        "tiles.py", "def ring(X, Y, steps):\n", "def ring(X, Y, steps):\n    # ldsx: %steps=0\n"
    )
    desk.edit("tiles.py", "def turn(X, Y):\n", "def turn(X, Y):\n    # ldsx: blok=3\n")
    desk.capture("tiles.py", "hasty", "ring", "turn")
    report = desk.check("tiles.py")
    assert not places(report, "missing-wait")
    assert places(report, "syntax") == [("tiles.py", desk.line("tiles.py", "blok"))]


def test_opening_runs_neither_the_file_nor_what_lies_beside_it(tiles, tmp_path):
    desk = Desk(tmp_path, tiles[0].python)
    mark = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    for name in ("triton.py", "json.py", "sitecustomize.py"):
        (tmp_path / name).write_text(mark)
    (tmp_path / "k.py").write_text(mark + "@triton.jit\ndef k(): pass\n")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/python").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (tmp_path / ".venv/bin/python").chmod(stat.S_IRWXU)
    done = desk.ldsx("check", "k.py")
    assert done.returncode == 2 and "ldsx capture k.py" in done.stderr
    shutil.copy(tiles[1]["turn"] / "turn.ttgir", tmp_path)
    assert places(desk.json("check", "turn.ttgir"), "bank-conflict")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("suffix", [".json", ".ttgir", ".amdgcn", ".ldsx"])
def test_a_damaged_file_of_an_entry_does_not_hide_its_fault(tiles, tmp_path, suffix):
    desk, entries = tiles
    entry = shutil.copytree(entries["hasty"], tmp_path / "entry")
    damaged = entry / f"hasty{suffix}"
    damaged.write_bytes(damaged.read_bytes()[: damaged.stat().st_size // 2])
    assert places(desk.check(entry), "missing-wait")


def test_doctor_names_the_triton_in_use(desk, without_triton):
    def part(python):
        return next(
            each for each in desk.json("doctor", python=python)["parts"] if each["name"] == "Triton"
        )

    version = desk.run("-c", "import sys, triton; sys.stderr.write(triton.__version__)")
    assert version in part(None)["detail"] and str(desk.python) in part(None)["detail"]
    assert not part(without_triton)["found"]
