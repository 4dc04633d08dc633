"""Stepping gives what one run of mlir-opt gives."""

import shlex
import subprocess

import pytest

from benchmarks.inputs import generate
from ldsx.document import Document
from ldsx.steps.lowering.lowering import Lowering
from ldsx.toolchain.compilers import CompileRequest, find_toolchain
from ldsx.toolchain.traced_text import from_located
from tests.compiler.kernels import KERNELS, lower
from tests.support import case, llvm_tool

PIPELINE = (
    "gpu-kernel-outlining,canonicalize,convert-vector-to-scf{full-unroll=true},"
    "expand-strided-metadata,lower-affine,cse,convert-scf-to-cf,gpu.module(convert-vector-to-llvm,"
    "convert-gpu-to-rocdl{chipset=gfx942},canonicalize,cse),reconcile-unrealized-casts"
)


def run(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("name", ["matmul", "softmax"])
def test_each_step_equals_the_output_of_its_command(name):
    steps = list(lower(name, PIPELINE, llvm_tool("mlir-opt")))[1:]
    assert len(steps) == 12
    for step in steps:
        assert step.text.strip() == run(step.command).strip(), step.name


@pytest.mark.parametrize(
    "text", [*(p.read_text() for p in KERNELS.glob("[mrst]*")), generate(5, 400)], ids=range(5)
)
def test_embedded_steps_equal_one_run_of_the_embedded_compiler(text):
    lowering = Lowering(Document(text), pipeline=PIPELINE)
    for step in list(lowering)[1:]:
        pipeline = shlex.split(step.command)[-1].partition("=")[2]
        assert step.text == find_toolchain().run(CompileRequest(text, pipeline, "plain")).output


def test_the_default_pipeline_and_its_last_command_work_in_mlir_opt(tmp_path, monkeypatch):
    lowering = lower("reduce", opt=llvm_tool("mlir-opt"))
    monkeypatch.chdir(tmp_path)
    for step in lowering:
        (tmp_path / step.file_name).write_text(step.text)
    assert "ds_write_b32" in step.text and "ds_write_b32" in run(step.command)
    assert lowering.confirm().map.confirmed


def test_a_location_that_an_attribute_holds_stays_defined():
    printed = '#loc1 = loc("a":1:1)\n#l = #llvm.loop_annotation<startLoc = #loc1>\nmodule {\n} loc(#loc)\n#loc = loc("-":1:1)\n'
    assert from_located(printed.encode()).text == printed.partition(" loc(#loc)")[0] + "\n"


def test_a_registered_pipeline_steps_pass_by_pass():
    steps = list(lower("transpose", "--gpu-lower-to-rocdl-pipeline=chip=gfx90a"))
    assert {"convert-gpu-to-rocdl", "lower-affine"} < {step.name for step in steps}
    assert "gfx90a" in steps[-1].text and steps[-1].static_bytes == 4224


def test_flang_keeps_the_launch_sizes():
    lowering = Lowering(Document.open(case("seeds/reverse.fir")), opt=llvm_tool("fir-opt"))
    last = lowering.step(-1)
    assert last.op_counts["gpu.launch_func"] == 2
    assert [launch.dynamic_bytes for launch in last.map.launches] == [1024, 0]
    assert lowering.until("dynamic") is None


def test_iree_opt_runs_its_own_passes():
    step = lower("transpose", "gpu.module(gpu.func(iree-lower-affine))", "iree-opt").step(1)
    assert step.changed and "affine." not in step.text
