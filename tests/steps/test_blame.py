"""A planted pass is named by a breakpoint, by blame and by a comparison alike."""

import random

import pytest

from ldsx import Document, LdsxError, Lowering, Settings, blame, compare
from tests.compiler.kernels import line_of, lower
from tests.steps.support import CASES, exchanges, planted
from tests.support import ldsx, ldsx_json


def culprits(tmp_path, text, buffer, around, culprit):
    """Who each of the three says broke the buffer, and the effects that blame lists."""
    (file := tmp_path / "k.mlir").write_text(text)
    files, (first, last) = (planted(tmp_path),), around
    good, bad = ",".join([*first, *last]), ",".join([*first, culprit, *last])
    steps = Lowering(Document.open(file), "k", pipeline=bad, pass_files=files).completed()
    [blamed] = blame(steps, line_of(text, f"memref.load %{buffer}["))
    causes = [cause for cause in blamed.causes if cause.index]
    result = compare(
        [file], settings=Settings(pipeline=good, pass_files=files),
        against=Settings(pipeline=bad, pass_files=files),
    )  # fmt: skip
    assert result.first_difference.index == len(first) + 1
    named = {steps.until("finding").step.name, result.first_difference.passes[1]}
    return named | {c.name for c in causes if c.effect == "finding"}, causes, result


@pytest.mark.parametrize("seed", range(4))
def test_a_dropped_barrier_is_named_beside_an_older_race(tmp_path, seed):
    rng = random.Random(seed)
    buffers = [("a", 1, True), ("old", rng.choice([1, 2]), False)]
    around = [rng.sample(["cse", "canonicalize", "symbol-dce"], rng.randint(1, 2)) for _ in "ab"]
    named, causes, result = culprits(tmp_path, exchanges(*buffers), "a", around, "xdsl:drop-first")
    assert named == {"xdsl:drop-first"}
    assert [c.name for c in causes if c.effect == "barriers"] == ["xdsl:drop-first"]
    assert [row.barriers for row in result.kernels] == [1, 0]


@pytest.mark.parametrize("older", [1, 2, 32])
def test_a_lost_padding_is_named_beside_an_older_conflict(tmp_path, older):
    text = exchanges(("old", older, True), ("a", 33, True))
    named, _, result = culprits(tmp_path, text, "a", (["cse"], ["canonicalize"]), "xdsl:unpad")
    assert named == {"xdsl:unpad"}
    # Two waves store and load, each in two phases of 32 lanes.
    assert [row.lds_cycles for row in result.kernels] == [8 * (older + 1), 8 * (older + 32)]
    assert len(result.regressions()) == 1


def test_a_conflict_that_grows_is_news(tmp_path):
    stride = "%n = arith.constant 33 : index\n    %sa = arith.addi %n, %n : index"
    text = exchanges(("a", 0, True)).replace("%sa = arith.constant 0 : index", stride)
    text = text.replace("4608", "8448")
    steps = Lowering(Document(text), pipeline="xdsl:unpad", pass_files=[planted(tmp_path)])
    assert steps.until("finding").reason.startswith("bank-conflict goes from 2 to 32 ways")


def test_blame_leaves_another_buffers_barrier_alone(tmp_path):
    text = exchanges(("a", 1, True), ("b", 1, True))
    steps = Lowering(Document(text), pipeline="xdsl:drop-first", pass_files=[planted(tmp_path)])
    a, b = (blame(steps, line_of(text, f"%{name}: memref<4608"))[0] for name in "ab")
    assert [cause.effect for cause in a.causes] == ["made", "barriers", "finding"]
    assert [cause.effect for cause in b.causes] == ["made"]
    assert [each.buffer for each in blame(steps, line_of(text, "gpu.barrier"))] == ["%a", "%b"]
    with pytest.raises(LdsxError, match="no LDS buffer"):
        blame(steps, line_of(text, "%last = "))


@pytest.mark.parametrize("name", ["transpose", "matmul", "softmax", "reduce"])
def test_lowering_alone_brings_in_no_fault(name):
    steps = lower(name)
    assert all(steps.until(f"finding:{code}") is None for code in ("race", "out-of-bounds"))


def test_unrolling_an_old_race_is_no_news():
    document = Document.open(CASES / "second_race.mlir")
    assert Lowering(document).until("finding") is None


def test_the_command_prints_blame_and_stops_at_barriers(tmp_path):
    run = "steps", CASES / "second_race.mlir", "--pass-file", planted(tmp_path)
    run += "--pipeline", "cse,xdsl:drop-first"
    assert ldsx_json(*run, "--until", "barriers")["until"]["index"] == 2
    [blamed] = ldsx_json(*run, "--blame", "11")["blame"]
    assert [step["pass"] for step in blamed["steps"]] == ["source", *["xdsl:drop-first"] * 2]
    assert "cuts its barriers, from 1 to 0" in ldsx(*run, "--blame", "2:9").stdout
    assert ldsx(*run, "--blame", "x").returncode == 2
