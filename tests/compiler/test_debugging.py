"""Following ops, diffs, breakpoints and passes written in Python."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldsx.base.errors import LdsxError
from ldsx.document import Document
from ldsx.steps import lds_changes
from ldsx.steps.diff import compare, differ
from ldsx.steps.lowering.lowering import Lowering
from tests.compiler.kernels import (
    KERNELS,
    PLAIN,
    TILE,
    exchange,
    function,
    line_of,
    lower,
    lower_text,
    module,
)

SOFTMAX = (KERNELS / "softmax.mlir").read_text()


@pytest.fixture(scope="module")
def softmax():
    return lower("softmax")


def became(lowering, needle, index=-1):
    rows = lowering.step(index).text.split("\n")
    return [rows[n - 1].split()[0] for n in lowering.lines_of(line_of(SOFTMAX, needle), index)]


def test_an_access_is_followed_to_its_instruction_and_its_wait(softmax):
    assert {"ds_write_b32", "s_waitcnt"} <= set(became(softmax, "memref.store %wave_sum"))
    assert {"ds_read_b128", "s_waitcnt"} <= set(became(softmax, "%all_tops ="))
    assert "s_barrier" in became(softmax, "gpu.barrier")
    assert "store" in became(softmax, "memref.store %wave_sum", -2)


def test_an_instruction_is_followed_back(softmax):
    isa = softmax.step(-1)
    reads = [n for n, row in enumerate(isa.text.split("\n"), 1) if "ds_read_b128" in row]
    expected = [[line_of(SOFTMAX, "%all_tops =")], [line_of(SOFTMAX, "%all_sums =")]]
    assert [softmax.file_lines(isa.index, line) for line in reads] == expected
    (load,) = softmax.follow(isa.index, reads[0], isa.index - 1)
    assert "load <4 x float>" in softmax.step(-2).text.split("\n")[load - 1]
    assert reads[0] in softmax.follow(isa.index - 1, load, isa.index)


def test_merged_accesses_lead_to_their_shared_instruction():
    lowering, text = lower("reduce"), (KERNELS / "reduce.mlir").read_text()
    rows = lowering.step(-1).text.split("\n")
    pairs = [n for n, row in enumerate(rows, 1) if "ds_read2" in row]
    loads = [line_of(text, f"{name} = memref.load") for name in ("%x", "%y")]
    assert [lowering.file_lines(-1, n) for n in pairs[:4]] == [loads] * 4


def test_any_line_of_a_long_op_stands_for_it(softmax):
    assert became(softmax, "threads(%tx", 2) == became(softmax, "gpu.launch blocks", 2) != []


def test_buffers_keep_their_source_names(softmax):
    for step in softmax:
        assert [(b.name, b.offset) for b in step.map.buffers] == [("tops", 0), ("sums", 16)], step


def test_the_loc_origin_survives_to_isa():
    text = (
        module(PLAIN.replace("gpu.barrier", "gpu.barrier loc(#here)"))
        + '#here = loc("sync"("kernel.py":12:4))\n'
    )
    lowering = lower_text(text)
    isa = lowering.step(-1)
    assert lowering.location(isa.index, line_of(isa.text, "s_barrier")) == "kernel.py:12:4"
    assert lowering.file_lines(isa.index, line_of(isa.text, "s_barrier")) == [
        line_of(text, "gpu.barrier")
    ]


def changes(diff):
    return [(line.kind, line.text.strip()) for line in diff.lines if line.kind != " "]


def test_the_first_diff_ignores_how_the_source_was_written():
    lowering = lower("reduce", "rocdl-attach-target{chip=gfx942},symbol-dce")
    assert changes(lowering.diff(1)) == [
        ("-", "gpu.module @kernels {"),
        ("+", 'gpu.module @kernels [#rocdl.target<chip = "gfx942">] {'),
    ]
    assert not lowering.step(2).changed


def test_renumbering_is_no_change_but_a_new_operand_is():
    before = "%0 = a.x\n%1 = a.y\n%2 = a.add %0, %1\n%3 = a.add %1, %0\na.use %2\n"
    renumbered = "%0 = a.new\n%1 = a.x\n%2 = a.y\n%3 = a.add %1, %2\n%4 = a.add %2, %1\na.use %3\n"
    assert changes(compare(before, renumbered)) == [("+", "%0 = a.new")]
    assert changes(compare(before, before.replace("use %2", "use %3"))) == [
        ("-", "a.use %2"),
        ("+", "a.use %3"),
    ]


programs = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 30)), min_size=1, max_size=25)


def program(ops, offset=0):
    rows = (
        f"%{n + offset} = t.{name} " + (f"%{use % n + offset}" if n else "")
        for n, (name, use) in enumerate(ops)
    )
    return "\n".join(rows) + "\n"


@settings(max_examples=150)
@given(programs, programs)
def test_a_diff_accounts_for_every_line(one, other):
    before, after = program(one), program(other, offset=3)
    diff = compare(before, after)
    assert [line.text for line in diff.lines if line.kind != "-"] == after.splitlines()
    assert [line.old for line in diff.lines if line.kind != "+"] == list(range(1, len(one) + 1))
    assert bool(changes(diff)) == differ(before, after) == (program(one) != program(other))


PASSES = """
from xdsl.dialects import arith, builtin
from xdsl.passes import ModulePass


def named(module, name):
    return [op for op in module.walk() if getattr(op, "op_name", None) == builtin.StringAttr(name)]


class DropSize(ModulePass):
    name = "drop-size"

    def apply(self, ctx, op):
        for launch in named(op, "gpu.launch_func"):
            zero = arith.ConstantOp(builtin.IntegerAttr(0, 32))
            launch.parent.insert_op_before(zero, launch)
            launch.operands[6] = zero.result


class DropBarriers(ModulePass):
    name = "drop-barriers"

    def apply(self, ctx, op):
        for barrier in named(op, "gpu.barrier"):
            barrier.parent.erase_op(barrier)


class DropReturn(ModulePass):
    name = "drop-return"

    def apply(self, ctx, op):
        for end in named(op, "gpu.return"):
            end.parent.erase_op(end)


class Realign(ModulePass):
    name = "realign"

    def apply(self, ctx, op):
        for each in named(op, "llvm.mlir.global"):
            each.properties["alignment"] = builtin.IntegerAttr(64, 64)


class Raise(ModulePass):
    name = "raise"

    def apply(self, ctx, op):
        print("this must not disturb the worker")
        raise ValueError("on purpose")
"""


@pytest.fixture(scope="module")
def with_passes(tmp_path_factory):
    file = tmp_path_factory.mktemp("passes") / "mine.py"
    file.write_text(PASSES)
    return lambda name, pipeline: Lowering(
        Document.open(KERNELS / f"{name}.mlir"), pipeline=pipeline, pass_files=[file]
    )


@pytest.mark.parametrize(
    ("name", "faulty", "condition", "reason"),
    [
        (
            "reduce",
            "drop-size",
            "dynamic",
            "drops a launch's dynamic LDS size, from 1,024 B to 0 B",
        ),
        ("reduce", "drop-size", "finding", "dynamic-size-missing appears"),
        ("transpose", "drop-barriers", "finding:race", "race appears.* of %tile"),
        ("transpose", "drop-barriers", "vanishes:gpu.bar*", "the last gpu.barrier goes"),
        ("transpose", "drop-return", "invalid", "no longer verifies"),
        ("double_buffer.v24", "realign", "align", "@stages goes from 16 to 64"),
        ("transpose", "raise", "lds", r"ValueError: on purpose \(.*mine.py, line \d+\)"),
    ],
)
def test_a_breakpoint_names_the_pass_at_fault(with_passes, name, faulty, condition, reason):
    hit = with_passes(name, f"lower-affine,cse,xdsl:{faulty},convert-scf-to-cf").until(condition)
    assert hit.step.name == f"xdsl:{faulty}" and re.search(reason, hit.reason)


def test_a_right_pipeline_meets_no_breakpoint(softmax):
    assert not any(map(softmax.until, ("lds", "dynamic", "finding:race", "invalid")))
    assert [step.name for step in softmax if lds_changes(step)] == ["LLVM IR"]  # it aligns vectors
    assert softmax.until("appears:rocdl.s.barrier").step.name == "convert-gpu-to-rocdl"
    assert softmax.until("appears:ds_read*").step.name == "ISA"


def test_upstream_losing_an_allocation_is_a_change_of_size():
    text = module(function(f"\n%tile = memref.alloc() : {TILE}" + exchange("%tile", TILE)))
    hit = lower_text(text, pipeline="--cse --convert-gpu-to-rocdl").until("lds")
    assert (hit.step.index, hit.reason) == (2, "LDS goes from 256 B to 0 B in @k")


def test_xdsls_own_passes_run_between_mlirs_and_leave_unknown_ops_in_place():
    ours, theirs = (
        lower("matmul", f"lower-affine,{cse},xdsl:canonicalize") for cse in ("xdsl:cse", "cse")
    )
    assert ours.step(2).op_changes["arith.constant"] < 0
    assert not theirs.step(3).error and not theirs.diff(3).added
    line = line_of((KERNELS / "matmul.mlir").read_text(), "amdgpu.mfma")
    assert ours.lines_of(line, 3) == [line_of(ours.step(3).text, "amdgpu.mfma")]


@pytest.mark.parametrize("condition", ["sometimes", "finding:rase", "appears", "lds:4"])
def test_a_wrong_condition_lists_the_choices(softmax, condition):
    with pytest.raises(LdsxError, match="choose from"):
        softmax.until(condition)
