import json
import os
import subprocess
import sys

import pytest

from tests.compiler.kernels import HOSTILE, KERNELS, line_of, lower
from tests.support import ldsx, ldsx_json, llvm_tool

TRANSPOSE = KERNELS / "transpose.mlir"


def test_steps_as_json_and_as_files(tmp_path):
    result = ldsx_json(
        "steps", TRANSPOSE, "--pipeline", "--lower-affine --symbol-dce", "--out", tmp_path
    )
    rows = [
        [step[key] for key in ("index", "pass", "changed", "static_bytes", "error")]
        for step in result["steps"]
    ]
    assert rows == [
        [0, "source", False, 4224, None],
        [1, "lower-affine", True, 4224, None],
        [2, "symbol-dce", False, 4224, None],
    ]
    assert "MLIR" in result["toolchain"]
    assert sorted(p.name for p in tmp_path.iterdir()) == [
        "0-source.mlir",
        "1-lower-affine.mlir",
        "2-symbol-dce.mlir",
    ]
    again = ldsx("steps", tmp_path / "0-source.mlir", "--out", tmp_path)
    assert again.returncode == 2 and "is an input" in again.stderr


def test_the_table_folds_what_changed_nothing_and_stops_at_a_breakpoint():
    shown = ldsx(
        "steps",
        TRANSPOSE,
        "--pipeline",
        "symbol-dce,sccp,lower-affine,cse",
        "--until",
        "vanishes:affine.*",
    ).stdout
    assert "no change: symbol-dce" in shown and "Stopped at step 3, lower-affine" in shown
    assert " cse" not in shown


def test_show_diff_follow_and_inspect():
    assert (
        ldsx("steps", TRANSPOSE, "--show", "lower-affine").stdout == lower("transpose").step(2).text
    )
    assert "\n-" in ldsx("steps", TRANSPOSE, "--diff", "0..2").stdout
    assert (
        "ds_write"
        in ldsx("steps", TRANSPOSE, "--follow", line_of(TRANSPOSE.read_text(), ", %tile[")).stdout
    )
    inspected = ldsx("steps", TRANSPOSE, "--inspect", "convert-gpu-to-rocdl").stdout
    assert "$ mlir-opt" in inspected and "%tile" in inspected


def test_the_run_line_is_used_only_on_request_and_standard_input_works():
    text = "// RUN: mlir-opt %s --cse --snapshot-op-locations=filename=x\n" + TRANSPOSE.read_text()
    done = ldsx("steps", "-", "--run-line", "--json", input=text)
    assert [step["pass"] for step in json.loads(done.stdout)["steps"]] == ["source", "cse"]
    assert "left out" in done.stderr
    assert "cse" not in lower("transpose").names


@pytest.mark.parametrize("command", [["steps"], ["isa"], ["map", "--confirm"]], ids=" ".join)
def test_a_compiler_that_only_complains_on_stderr_has_failed(command):
    done = ldsx(*command, HOSTILE / "lds_64k_4_gfx942.mlir")
    assert done.returncode == 1 and "local memory (65540) exceeds limit" in done.stderr
    assert "s_endpgm" not in done.stdout


def test_isa_is_verbatim_with_comments_after_it():
    printed, isa = ldsx("isa", TRANSPOSE).stdout, lower("transpose").isa().text
    assert printed.startswith(isa)
    comments = printed.removeprefix(isa).split()
    assert comments[0] == ";" and "4,224" in comments and "VGPRs," in comments


def test_map_confirm_with_another_toolchain():
    environment = {**os.environ, "LDSX_OPT": llvm_tool("mlir-opt")}
    (kernel,) = ldsx_json("map", "--confirm", TRANSPOSE, env=environment)["kernels"]
    assert kernel["confirmed"] and kernel["static_bytes"] == 4224


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--show", "99"], "choose one from 0 to"),
        (["--opt", "no-such-opt"], "cannot find the program"),
        (["--follow", "9999"], "not part of"),
        (["--pipeline", "canonicalise", "--show", "1"], "did you mean canonicalize"),
        (["--opt", "iree-opt"], "the default pipeline needs"),
    ],
)
def test_a_wrong_request_is_one_line(arguments, cause):
    done = ldsx("steps", TRANSPOSE, *arguments)
    assert done.returncode == 2 and cause in done.stderr and done.stderr.count("\n") == 1


def test_without_the_compiler_wheels_lowering_says_what_to_install():
    hide = "import sys; sys.modules.update(flydsl=None, iree=None); from ldsx_cli.main import main; main()"

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-c", hide, *arguments, TRANSPOSE], capture_output=True, text=True
        )

    assert run("steps").returncode == 2 and "install mlir-opt" in run("isa").stderr
    assert "s_endpgm" in run("isa", "--opt", llvm_tool("mlir-opt")).stdout
    checked = run("check")
    assert checked.returncode == 0 and "not-verified" in checked.stdout


def test_a_worker_imports_nothing_from_the_current_folder(tmp_path):
    for name in ("json", "flydsl", "xdsl"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    assert ldsx("steps", TRANSPOSE, "--pipeline", "cse,xdsl:dce", cwd=tmp_path).returncode == 0


def test_a_buffer_is_followed_to_its_llvm_global():
    line = next(
        n for n, text in enumerate(TRANSPOSE.read_text().split("\n"), 1) if "gpu.func" in text
    )
    stops = ldsx_json("steps", TRANSPOSE, "--follow", str(line))["follow"]["steps"]
    (llvm,) = (stop["lines"] for stop in stops if stop["pass"] == "LLVM IR")
    assert any("addrspace(3) global" in each["text"] for each in llvm)
