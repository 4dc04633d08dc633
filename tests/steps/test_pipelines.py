"""Pipelines and logs as their producers write them, and passes in Python as people debug them."""

import os
import pty
import subprocess

import pytest

from ldsx import Document, Lowering, blame
from ldsx.steps.logs.pass_log import PassLog
from ldsx.toolchain.compilers import find_toolchain, iree_folder
from ldsx.toolchain.run_line import read_run_line
from tests.compiler.kernels import line_of
from tests.steps.support import CASES, planted
from tests.support import BIN, EXAMPLES, ldsx, ldsx_json, llvm_tool


def passes(*arguments):
    return [step["detail"] for step in ldsx_json("steps", *arguments)["steps"][1:]]


def test_chip_and_defined_names_are_substituted():
    found = passes(CASES / "runline_chip.mlir", "--run-line", "--target", "gfx90a")
    assert found == ["gpu.module(convert-gpu-to-rocdl{chipset=gfx90a})"]
    text = "// DEFINE: %{opt} = mlir-opt %s \\\n// DEFINE: --cse\n// RUN: %{opt} --symbol-dce"
    assert [p.name for p in read_run_line(text, find_toolchain()).passes] == ["cse", "symbol-dce"]


@pytest.mark.parametrize("flags", [(), ("--run-line",)])
def test_a_reproducer_runs_its_own_pipeline(flags):
    steps = ldsx_json("steps", CASES / "reproducer_resource.mlir", *flags)["steps"]
    assert [step["pass"] for step in steps[1:]] == ["symbol-dce", "cse", "convert-gpu-to-rocdl"]
    assert not any(step["notes"] for step in steps)


def test_a_reproducer_cannot_name_a_file_to_write(tmp_path):
    text = (CASES / "reproducer_resource.mlir").read_text()
    text = text.replace("symbol-dce", f"snapshot-op-locations{{filename={tmp_path}/out}}")
    (file := tmp_path / "crash.mlir").write_text(text)
    assert len(passes(file)) == 2 and not (tmp_path / "out").exists()


def test_a_dump_folder_gives_the_steps_of_the_same_runs_log(tmp_path):
    inner = "gpu.func(cse),convert-scf-to-cf," + "cse," * 10 + "convert-gpu-to-rocdl"
    pipeline = f"--pass-pipeline=builtin.module(cse,gpu.module({inner}),symbol-dce,gpu.module(cse))"
    command = [
        llvm_tool("mlir-opt"),
        EXAMPLES / "transpose.mlir",
        pipeline,
        "--mlir-print-ir-after-all",
    ]
    (tmp_path / "log").write_bytes(subprocess.run(command, capture_output=True).stderr)
    subprocess.run([*command, f"--mlir-print-ir-tree-dir={tmp_path}/tree"], capture_output=True)
    assert ldsx_json("steps", tmp_path / "tree") == ldsx_json("steps", tmp_path / "log")


def test_irees_inner_passes_are_steps():
    text = (CASES / "iree_runline_pipeline.mlir").read_text()
    pipeline = text.split("'")[1]
    steps = Lowering(Document(text), pipeline=pipeline)
    command = [iree_folder() / "iree-opt", f"--pass-pipeline={pipeline}"]
    whole = subprocess.run(command, input=text, capture_output=True, text=True).stdout
    assert steps.step(-1).text.strip() == whole.strip()
    padding = steps.step(steps.find("iree-codegen-gpu-reduce-bank-conflicts"))
    assert padding.static_bytes == 2 * 32 * 34 * 4
    assert steps.pipeline.count("rocdl-lowering-pipeline") == 1


def test_a_store_in_irees_full_log_is_followed_in_its_own_dispatch():
    command = [iree_folder() / "iree-compile", CASES / "iree_model.mlir", "-o", os.devnull]
    command += ["--iree-hal-target-device=hip", "--iree-rocm-target=gfx942", "--compile-to=hal"]
    command += ["--mlir-disable-threading", "--mlir-print-ir-after-all"]
    text = subprocess.run(command, capture_output=True, text=True).stderr
    log, rows = PassLog(text), text.split("\n")
    line = next(n for n, row in enumerate(rows, 1) if "vector.store" in row and "32x34xf32" in row)
    stops = log.trail(None, line).stops
    assert sum(len(lines) for _, lines in stops) <= 47
    for step, lines in stops:
        heads = (
            [row for row in step.text.split("\n")[: lines[0][0]] if ".func " in row]
            if lines
            else ["transpose"]
        )
        assert "transpose" in heads[-1]
    causes = {cause.effect: cause.name for cause in blame(log, line)[0].causes}
    assert causes["made"] == "iree-codegen-iree-comprehensive-bufferize"
    assert causes["resized"] == "iree-codegen-gpu-reduce-bank-conflicts"


def test_tritons_allocation_shows_in_its_row(tmp_path):
    module = '// -----// IR Dump After P ({}) //----- //\nmodule attributes {{"ttg.num-warps" = 4 : i32{}}} {{\n  tt.func @k() {{\n    tt.return\n  }}\n}}\n\n'
    log = module.format("cse", "") + module.format("allocate", ", ttg.shared = 512 : i32")
    (file := tmp_path / "triton.log").write_text(log)
    table = ldsx("steps", file).stdout
    assert "512 B" in table.split("\n")[line_of(table, "allocate") - 1]


def test_what_a_pass_prints_is_shown_and_a_breakpoint_needs_no_terminal(tmp_path):
    run = CASES / "second_race.mlir", "--pass-file", planted(tmp_path), "--pipeline", "xdsl:chatty"
    done = ldsx("steps", *run)
    assert done.returncode == 0
    assert all(said in done.stdout for said in ("error: only words", "breakpoint()", "after"))
    done = ldsx("isa", *run)
    assert done.stderr == "error: only words\nafter\n" and "ds_read" in done.stdout


def test_a_breakpoint_opens_pdb_on_the_terminal(tmp_path):
    command = [BIN / "ldsx", "steps", CASES / "second_race.mlir", "--pipeline", "xdsl:chatty"]
    ours, theirs = pty.openpty()
    os.write(ours, b"p op.name.upper()\nc\n")
    done = subprocess.run(
        [*command, "--pass-file", planted(tmp_path)],
        stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, timeout=60,
    )  # fmt: skip
    screen = os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)
    assert done.returncode == 0 and b"after" in done.stdout and b"BUILTIN.MODULE" in screen
