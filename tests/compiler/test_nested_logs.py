"""Logs of nested passes. The oracle is the same run with --mlir-print-ir-module-scope."""

import subprocess

import pytest

from ldsx.steps import lds_changes
from ldsx.steps.diff import compare
from ldsx.steps.logs.pass_log import PassLog
from tests.compiler.kernels import line_of, lower_text
from tests.support import ldsx, ldsx_json, llvm_tool

AFTER, BEFORE = "--mlir-print-ir-after-all", "--mlir-print-ir-before-all"
SCOPE = "--mlir-print-ir-module-scope"

TWO_KERNELS = """
module attributes {gpu.container_module} {
  gpu.module @m [#rocdl.target<chip = "gfx950">] {
    memref.global "private" @tab : memref<64xi32, 3> = uninitialized
    memref.global "private" @spare : memref<64xi32, 3> = uninitialized
    func.func @note(%i: index, %v: i32) {
      %spare = memref.get_global @spare : memref<64xi32, 3>
      %old = memref.atomic_rmw addi %v, %spare[%i] : (i32, memref<64xi32, 3>) -> i32
      return
    }
    gpu.func @rev(%x: memref<64xi32>, %k: i32) workgroup(%buf: memref<64xi32, 3>) kernel
        attributes {known_block_size = array<i32: 128, 1, 1>} {
      %t = gpu.thread_id x
      %tab = memref.get_global @tab : memref<64xi32, 3>
      %r = affine.apply affine_map<(d) -> (d mod 64)>(%t)
      %s = affine.apply affine_map<(d) -> (d mod 64)>(%t)
      memref.store %k, %buf[%r] : memref<64xi32, 3>
      memref.store %k, %tab[%t] : memref<64xi32, 3>
      func.call @note(%s, %k) : (index, i32) -> ()
      gpu.barrier
      %a = memref.load %buf[%s] : memref<64xi32, 3>
      %b = memref.load %tab[%s] : memref<64xi32, 3>
      %ab = arith.addi %a, %b : i32
      memref.store %ab, %x[%r] : memref<64xi32>
      gpu.return
    }
    gpu.func @sum(%x: memref<64xf32>, %n: index) workgroup(%acc: memref<64xf32, 3>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      scf.for %i = %c0 to %n step %c1 {
        %v = memref.load %x[%i] : memref<64xf32>
        %old = memref.atomic_rmw addf %v, %acc[%c0] : (f32, memref<64xf32, 3>) -> f32
        memref.store %old, %x[%i] : memref<64xf32>
      }
      gpu.return
    }
  }
}
"""
NESTED = (
    "symbol-privatize,convert-scf-to-cf,gpu.module(gpu.func(cse,lower-affine,canonicalize),"
    "convert-gpu-to-rocdl,reconcile-unrealized-casts),rocdl-attach-target,cse"
)


def launch(size, factor):
    return f"""
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)
      workgroup(%w: memref<{size}xindex, 3>) {{
    %a = arith.constant {factor} : index
    %b = arith.constant {factor} : index
    %p = arith.muli %a, %b : index
    %v = memref.load %x[%tx] : memref<8xindex>
    memref.store %p, %w[%v] : memref<{size}xindex, 3>
    gpu.terminator
  }}"""


def host(*launches):
    head = "func.func @f(%x: memref<8xindex>) {\n  %c1 = arith.constant 1 : index"
    return head + "".join(launches) + "\n  return\n}\n"


TWINS = host(launch(8, 3), launch(16, 5), launch(16, 5), launch(16, 7))


def log_of(source, pipeline, *flags):
    command = [llvm_tool("mlir-opt"), f"--pass-pipeline=builtin.module({pipeline})", *flags]
    command.append("--mlir-disable-threading")
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stderr


def story(steps):
    diffs = ((step, steps.diff(step.index)) for step in steps)
    return [(s.name, s.changed, s.op_changes, d.added, d.removed) for s, d in diffs]


@pytest.mark.parametrize("form", [[], ["--mlir-print-op-generic"], ["--mlir-print-debuginfo"]])
@pytest.mark.parametrize("when", [[AFTER], [BEFORE], [BEFORE, AFTER]])
@pytest.mark.parametrize(
    ("source", "pipeline"),
    [
        (TWO_KERNELS, NESTED),
        (TWINS, "gpu-kernel-outlining,gpu.module(symbol-dce,gpu.func(cse,canonicalize)),cse"),
        (
            TWINS,
            "gpu-kernel-outlining,gpu.module(gpu.func(cse,canonicalize,cse),symbol-dce),cse,cse",
        ),
    ],
    ids=["two kernels", "twins", "twins, cse twice"],
)
def test_nested_dumps_tell_the_story_that_whole_ones_tell(source, pipeline, when, form):
    nested = PassLog(log_of(source, pipeline, *when, *form))
    assert story(nested)[1:] == story(PassLog(log_of(source, pipeline, *when, *form, SCOPE)))[1:]
    assert nested.until("lds") is None


@pytest.mark.parametrize("when", [AFTER, BEFORE])
def test_a_function_dumped_alone_keeps_its_globals_callees_and_chip(when):
    log = PassLog(log_of(TWO_KERNELS, NESTED, when), kernel="rev")
    alone = [step for step in log if step.detail.endswith("@rev")]
    assert len(alone) == 3
    for step in alone:
        assert (step.static_bytes, step.kernel.target.name) == (3 * 64 * 4, "gfx950")
        assert "out-of-bounds" in {finding.code for finding in step.findings}
        tab = next(each for each in step.map.buffers if each.name == "tab")
        assert tab.line == line_of(step.text, "@tab")


def test_without_its_globals_a_function_has_no_size():
    log = PassLog(log_of(TWO_KERNELS, "gpu.module(gpu.func(cse)),cse", AFTER))
    assert [step.static_bytes for step in log] == [None, 256, 768]
    assert not log.step(0).findings and log.until("lds") is log.until("finding") is None
    assert not log.diff(2).added and "@tab" in log.step(2).notes[0]


def test_a_log_that_starts_in_a_function_is_compared_with_the_module_after_it():
    run = host(launch(8, 3)), "func.func(cse),gpu-kernel-outlining,cse"
    for when in (AFTER, BEFORE):
        log, oracle = PassLog(log_of(*run, when)), PassLog(log_of(*run, when, SCOPE))
        assert [each[:3] for each in story(log)[1:]] == [each[:3] for each in story(oracle)[1:]]
        assert log.diff(1).added <= oracle.diff(1).added + 1  # the module's new attribute
        store = line_of(log.step(0).text, "memref.store")
        assert log.follow(0, store, 2) == [line_of(log.step(2).text, "memref.store")]
        assert log.locate(log.file_lines(1, 4)[0]) == (1, 4)


def test_a_real_change_of_size_names_its_kernel():
    body = "%a = memref.alloc() : memref<64xf32, 3>\n memref.store %v, %a[%i] : memref<64xf32, 3>"
    source = f"func.func @k(%v: f32, %i: index) {{\n{body}\n return\n}}"
    hit = PassLog(log_of(source, "cse,func.func(canonicalize)", AFTER)).until("lds")
    assert (hit.step.name, hit.reason) == ("canonicalize", "LDS goes from 256 B to 0 B in @k")


def test_wrappers_of_a_kernel_and_its_helper_are_no_change_of_size():
    steps = lower_text("""
func.func @helper(%m: memref<64xf32, 3>, %i: index) -> f32 {
  %v = memref.load %m[%i] : memref<64xf32, 3>
  return %v : f32
}
func.func @k(%o: memref<64xf32, 1>, %x: f32) {
  %t = gpu.thread_id x
  %a = memref.alloc() : memref<64xf32, 3>
  memref.store %x, %a[%t] : memref<64xf32, 3>
  gpu.barrier
  %v = func.call @helper(%a, %t) : (memref<64xf32, 3>, index) -> f32
  memref.store %v, %o[%t] : memref<64xf32, 1>
  return
}""")
    assert steps.until("lds") is None and steps.step(-1).static_bytes == 256


def test_a_line_that_reads_the_same_in_an_outlined_kernel_is_no_change():
    log = PassLog(
        log_of(
            host(launch(8, 3)).replace("%x[%tx]", "%x[%a]"),
            "canonicalize,gpu-kernel-outlining",
            AFTER,
        )
    )
    before = "f @a(%arg0: i) {\n%0 = t.x\nt.launch {\nt.load %arg0[%0]\n}\n}\n"
    after = "f @a(%arg0: i) {\nt.call\n}\ng @b(%arg0: i) {\n%0 = t.x\nt.load %arg0[%0]\n}\n"
    for diff in (log.diff(1), compare(before, after)):
        removed, added = ({e.text.strip() for e in diff.lines if e.kind == kind} for kind in "-+")
        assert not any("load" in text for text in removed & added)


@pytest.mark.parametrize("when", [AFTER, BEFORE])
def test_a_log_cut_anywhere_changes_no_size(when):
    text = log_of(TWO_KERNELS, NESTED, when)
    for end in range(text.index("convert-scf-to-cf") + 99, len(text), len(text) // 23):
        log = PassLog(text[:end])
        assert not any(lds_changes(step) for step in log)
        last = log.step(-1)
        if "\n}" not in text[:end].rpartition("IR Dump")[2] and text[:end].count(
            "//----- //"
        ) == text[:end].count("IR Dump"):
            assert "cut off" in last.notes[0] and not last.changed and last.static_bytes is None


@pytest.mark.parametrize("when", [AFTER, BEFORE])
@pytest.mark.parametrize("pipeline", [NESTED, "cse,gpu.module(gpu.func(cse,canonicalize))"])
def test_map_and_check_use_each_kernels_last_dump(tmp_path, when, pipeline):
    text = log_of(TWO_KERNELS, pipeline, when)
    (path := tmp_path / "passes.log").write_bytes(text.replace("\n", "\r\n").encode())
    maps = [each for each in ldsx_json("map", path)["kernels"] if "ciface" not in each["name"]]
    assert [(each["name"], each["static_bytes"]) for each in maps] == [("rev", 768), ("sum", 256)]
    lines = text.split("\n")
    assert maps[1]["line"] == max(n for n, line in enumerate(lines, 1) if "func @sum" in line)
    [fault] = [f for f in ldsx_json("check", path)["findings"] if f["code"] == "out-of-bounds"]
    assert ".store" in lines[fault["line"] - 1] and fault["line"] > maps[0]["line"]


@pytest.mark.parametrize("command", ["steps", "map", "check"])
def test_an_unknown_kernel_lists_those_of_the_log(tmp_path, command):
    (path := tmp_path / "passes.log").write_text(log_of(TWO_KERNELS, NESTED, AFTER))
    done = ldsx(command, path, "--kernel", "nosuch")
    assert done.returncode == 2 and done.stderr.endswith(" rev, sum\n")


def test_a_module_inside_its_namesake():
    text = "module { module { func.func private @f() } module { func.func private @g() } }"
    command = [llvm_tool("mlir-opt"), "--cse", "--symbol-privatize", "--canonicalize", AFTER]
    log = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stderr
    assert [step.changed for step in PassLog(log, "nested.log")][1:] == [False, False]
