"""What was not checked never passes: in a named file, or anywhere in a folder."""

import json
import os
import subprocess

import pytest

from ldsx.base.findings import Coverage, Finding, Report
from ldsx.base.origins import Origin
from ldsx.session.batch import Batch, Checked
from ldsx_cli.check_report import show
from ldsx_cli.sarif import to_sarif
from tests.kernels import CASES
from tests.support import ldsx, ldsx_json, llvm_tool

RACY = (CASES / "faults" / "mirror.mlir").read_text()
GOOD = (CASES / "faults" / "mirror.ok.mlir").read_text()
ABSTRACT = """module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "hip:gfx942"} {
  tt.func public @mirror() {
    %0 = ttg.local_alloc : () -> !ttg.memdesc<256xf32, #ttg.shared, #ttg.shared_memory, mutable>
    tt.return
  }
}
"""


@pytest.fixture(scope="module")
def assembly():
    command = [llvm_tool("llc"), "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx942"]
    kernel = "define amdgpu_kernel void @mirror() { ret void }"
    return subprocess.run(command, input=kernel, capture_output=True, text=True, check=True).stdout


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_an_abstract_stage_is_incomplete_in_every_form(tmp_path):
    fill(tmp_path, {"k.ttgir": ABSTRACT})
    text, as_json, sarif = (
        ldsx("check", "k.ttgir", *flags, cwd=tmp_path)
        for flags in (["--strict"], ["--json"], ["--sarif"])
    )
    assert [each.returncode for each in (text, as_json, sarif)] == [2, 2, 2]
    assert "incomplete  @mirror  k.ttgir:2\n" in text.stdout and "No " not in text.stdout
    (kernel,) = json.loads(as_json.stdout)["kernels"]
    assert kernel["verdict"] == "incomplete" and kernel["reasons"][0] in text.stdout
    (run,) = json.loads(sarif.stdout)["runs"]
    assert run["properties"]["kernels"] == [kernel]
    assert not run["invocations"][0]["executionSuccessful"]


@pytest.mark.parametrize(
    ("files", "flags", "status"),
    [
        ({"BUG.MLIR": RACY}, [], 1),
        ({"k.mlir": "".join(f"12:00:01 {line}\n" for line in RACY.splitlines())}, [], 1),
        ({"k.mlir": "".join(f"web | {line}\n" for line in RACY.splitlines())}, [], 2),
        ({"k.mlir": "Dear reader,\n"}, [], 2),
        ({"k.mlir": "Dear reader,\n", "racy.mlir": RACY}, [], 1),
        ({"k.mlir": "// To do.\n", ".#k.mlir": "\0", "._k.mlir": "\0", "cpu.s": "ret\n"}, [], 0),
        ({"k.mlir": GOOD}, ["--set", "c25=1"], 2),
        ({"00_early.mlir": ABSTRACT}, [], 0),
        ({"00_early.mlir": ABSTRACT}, ["--strict"], 1),
        ({"elsewhere/k.ttgir": ABSTRACT}, [], 2),
        ({"k.ttgir": ABSTRACT.replace("@mirror", "@other")}, [], 2),
        ({"k.mlir": GOOD.replace("gfx942", "gfx9999")}, [], 2),
        ({"good.amdgcn": None, "12_isa.s": None}, [], 0),
        ({"by_hand.s": None}, [], 0),
        ({"by_hand.s": "s_endpgm\n.amdgpu_metadata\n"}, [], 1),
    ],
)
def test_a_folder_with_one_good_file_and_these(tmp_path, assembly, files, flags, status):
    fill(tmp_path, {"good.mlir": GOOD} | {name: text or assembly for name, text in files.items()})
    done = ldsx("check", tmp_path, *flags)
    assert done.returncode == status, done.stdout + done.stderr
    if status == 2:
        assert done.stderr.count("\n") == 1 and "No findings" not in done.stdout


def test_links_are_followed_and_each_folder_is_read_once(tmp_path):
    fill(tmp_path, {"top/sub/good.mlir": GOOD, "outside/racy.mlir": RACY, "beside.mlir": RACY})
    for link, target in {"a": "sub", "sub/up": "..", "out": "../outside", "far": ".."}.items():
        (tmp_path / "top" / link).symlink_to(target)
    (tmp_path / "top/self").symlink_to("self")
    os.mkfifo(tmp_path / "top/pipe.mlir")
    kernels = ldsx_json("check", "top", cwd=tmp_path)["kernels"]
    assert [(each["file"], each["verdict"]) for each in kernels] == [
        ("top/out/racy.mlir", "faulty"),
        ("top/sub/good.mlir", "proved"),
    ]


@pytest.mark.parametrize("flags", [[], ["--json"], ["--sarif"], ["--diff"]])
def test_a_latin_1_name_is_checked(tmp_path, flags):
    fill(tmp_path, {os.fsdecode(b"caf\xe9.mlir"): RACY, "good.mlir": GOOD})
    done = ldsx("check", ".", *flags, cwd=tmp_path, errors="replace")
    assert done.returncode == 1 and "race" in done.stdout + done.stderr
    assert "ldsx:" not in done.stderr


def test_an_origin_is_shown_with_its_callers(capsys):
    origin = Origin("lib.py", 3, 0, "tile", (Origin("gemm.py", 31, 13),))
    report = Report(
        (Finding("race", "error", "k", "k.ll", 7, 3, "a race", origin=origin),), Coverage()
    )
    show(Batch([Checked("k.ll", True, report)]), "", (), (), stderr=False)
    assert "= from lib.py:3 (tile), called from gemm.py:31:13\n" in capsys.readouterr().out
    (result,) = to_sarif(report, [])["runs"][0]["results"]
    assert [each["physicalLocation"] for each in result["relatedLocations"]] == [
        {"artifactLocation": {"uri": "lib.py"}, "region": {"startLine": 3}},
        {"artifactLocation": {"uri": "gemm.py"}, "region": {"startLine": 31, "startColumn": 13}},
    ]
