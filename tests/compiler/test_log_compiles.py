"""A log of several compiles, as an autotuner writes: each is checked, on the log's own lines."""

import subprocess

import pytest

from ldsx.session import Input, Session
from tests.kernels import CASES
from tests.support import llvm_tool

RACY, GOOD = (CASES / "faults" / f"mirror{ok}.mlir" for ok in ("", ".ok"))
LOWER = "gpu.module(convert-gpu-to-rocdl),reconcile-unrealized-casts"
LONG = "cse,canonicalize,symbol-dce,sccp,lower-affine,cse,canonicalize,symbol-dce,cse"


def log_of(path, pipeline, when="after-all", text=None):
    flags = [f"--pass-pipeline=builtin.module({pipeline})", f"--mlir-print-ir-{when}"]
    command = [llvm_tool("mlir-opt"), path, *flags]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stderr


def check(text):
    return Session(Input("log", text)).check()


def verdicts(text):
    return [each.verdict for each in check(text).kernels]


@pytest.mark.parametrize("when", ["after-all", "before-all"])
@pytest.mark.parametrize(
    "pipeline",
    ["cse", "cse,canonicalize", LONG, f"gpu.module(gpu.func(cse)),cse,{LOWER},cse"],
)
def test_each_compile_is_checked(pipeline, when):
    racy, good = (log_of(each, pipeline, when) for each in (RACY, GOOD))
    report = check(text := good + racy + good)
    assert [each.verdict for each in report.kernels] == ["proved", "faulty", "proved"]
    (race,) = report.errors
    lines = text.split("\n")
    assert ".load" in lines[race.line - 1] and ".store" in lines[race.related[0].line - 1]
    assert race.line > (good + racy[: racy.rindex("IR Dump")]).count("\n")


def test_a_progress_bar_or_old_line_endings_hide_no_dump():
    racy, good = (log_of(each, "cse,sccp") for each in (RACY, GOOD))
    barred = (racy + good).replace("// -----// IR", "\r 50%|#####     | 1/2// -----// IR")
    assert check(barred) == check((racy + good).replace("\n", "\r")) == check(racy + good)


def looping(path):
    """With a loop that no pass here takes away."""
    loop = """%from = gpu.block_id x
    %to = gpu.grid_dim x
    scf.for %turn = %from to %to step %to {
      gpu.printf "turn"
    }
    gpu.return"""
    return path.read_text().replace("gpu.return", loop)


@pytest.mark.parametrize("when", ["after-all", "after=convert-scf-to-cf"])
def test_compiles_with_different_passes_are_told_apart_by_their_loops(when):
    first = log_of("-", "cse,convert-scf-to-cf", when, looping(GOOD))
    second = log_of("-", "canonicalize,cse,convert-scf-to-cf,cse", text=looping(RACY))
    assert verdicts(first + second) == ["proved", "faulty"]
    assert verdicts(second + first + second[: second.index("gpu.return")])[0] == "faulty"


def test_a_clean_up_adds_no_barrier():
    text = log_of(RACY, "cse,lower-affine") + log_of(GOOD, "canonicalize,sccp,cse")
    assert verdicts(text) == ["faulty", "proved"]


def test_the_last_of_like_compiles_may_be_cut_short():
    racy, good = (log_of(each, "cse,sccp,canonicalize") for each in (RACY, GOOD))
    assert verdicts(racy + good + good[:200]) == ["faulty", "proved"]


def test_loops_that_a_pass_makes_of_branches_are_no_new_compile():
    pipeline = "convert-scf-to-cf,lift-cf-to-scf,cse"
    host = "func.func @f(%c: i1) {\n scf.if %c {\n func.call @f(%c) : (i1) -> ()\n }\n return\n}\n"
    assert verdicts(log_of("-", pipeline, text=f"{RACY.read_text()}\n{host}")) == ["faulty"]


def test_a_compile_that_stopped_early_is_checked_too():
    stopped, whole = log_of(RACY, LONG), log_of(GOOD, f"{LONG},{LOWER}")
    assert verdicts(stopped + whole) == ["faulty", "proved"]


@pytest.mark.parametrize(
    ("pipeline", "when"),
    [
        ("cse,canonicalize,cse,canonicalize", "after-all"),
        (f"cse,canonicalize,cse,canonicalize,{LOWER}", "after-all"),
        ("cse,canonicalize,sccp,symbol-dce," * 5 + LOWER, "after-all"),
        (f"cse,{LOWER},cse", "after=cse"),
    ],
)
def test_passes_that_come_again_are_no_new_compile(pipeline, when):
    assert verdicts(log_of(RACY, pipeline, when)) == ["faulty"]


def test_a_kernel_whose_globals_the_log_lacks_is_incomplete():
    text = """memref.global "private" @tile : memref<4xf32, 3>
    func.func @alone(%v: f32, %i: index) {
      %s = memref.get_global @tile : memref<4xf32, 3>
      %own = memref.alloc() : memref<4xf32, 3>
      memref.store %v, %own[%i] : memref<4xf32, 3>
      memref.store %v, %s[%i] : memref<4xf32, 3>
      return
    }"""
    log = log_of("-", "func.func(cse,sccp)", text=text) + log_of(GOOD, "gpu.module(cse)")
    assert {each.name: each.verdict for each in check(log).kernels} == {
        "alone": "incomplete",
        "mirror": "proved",
    }


def test_a_log_of_llc_is_checked_in_its_last_whole_module():
    kernel = """@s = addrspace(3) global [4 x i32] poison
    define amdgpu_kernel void @k() {
      store volatile i32 1, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @s, i32 4)
      ret void
    }"""
    command = [llvm_tool("llc"), "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-print-after-all"]
    log = subprocess.run(command, input=kernel, capture_output=True, text=True, check=True).stderr
    assert [each.code for each in check(log).errors] == ["out-of-bounds"]
    assert verdicts(log + log) == ["faulty", "faulty"]
    assert all(
        step.static_bytes is None
        for step in Session(Input("log", log)).steps
        if "# Machine" in step.text
    )
