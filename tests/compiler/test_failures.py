import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from ldsx.base.cancel import Cancelled
from ldsx.document import Document
from ldsx.steps.lowering.lowering import Lowering
from tests.compiler.kernels import HOSTILE, KERNELS, line_of, lower, lower_text
from tests.support import BIN

HANGS = ("alias_doubling_40", "unroll_1e9")


@pytest.mark.parametrize("path", sorted(HOSTILE.iterdir()), ids=lambda path: path.stem)
def test_a_hostile_input_is_a_failed_step(path, monkeypatch):
    if path.stem in HANGS:
        monkeypatch.setenv("LDSX_COMPILE_TIMEOUT", "1")
    pipeline = re.search(r"pipeline: (.*)", path.read_text())[1]
    *earlier, last = Lowering(
        Document.open(path), pipeline="cse" if "none" in pipeline else pipeline
    )
    if path.stem == "generic_from_22":  # valid, and respelt
        assert last.static_bytes == 4096
        return
    assert last.error and ("did not finish" in last.error.message) == (path.stem in HANGS)
    assert "unrealized_conversion_cast" not in last.error.message
    assert all(step.text and step.ops and not step.error for step in earlier)


@pytest.mark.parametrize(
    ("left_out", "op", "source"),
    [
        ("convert-vector-to-scf", "vector.transfer_", "vector.transfer_"),
        ("expand-strided-metadata", "memref.subview", "memref.subview"),
        ("lower-affine", "affine.", "affine."),
        ("convert-scf-to-cf", "scf.for", "scf.for"),
        ("reconcile-unrealized-casts", "type conversions", ""),
    ],
)
def test_a_missing_pass_is_named_with_the_op_it_would_lower(left_out, op, source):
    default = lower("matmul")
    lowering = lower("matmul", re.sub(rf"{left_out}(\{{.*?\}})?,", "", default.pipeline))
    failed = lowering.step(-1)
    assert left_out in failed.error.message and op in failed.error.message
    lines = (KERNELS / "matmul.mlir").read_text().split("\n")
    assert source in lines[(lowering.error_line(failed) or 1) - 1]


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        ("canonicalise", "did you mean canonicalize"),
        ("cse{fast=1}", "no option 'fast'"),
        ("canonicalize{top-down=maybe}", "'maybe' is invalid value"),
        ("xdsl:cses", "did you mean xdsl:cse"),
        ("gpu-module-to-binary", "attach-target"),
    ],
)
def test_a_wrong_pass_says_what_is_wrong(pipeline, cause):
    assert cause in lower("transpose", pipeline).step(-1).error.message


def test_a_misspelt_anchor_is_noted():
    assert "no gpu.modul op" in lower("transpose", "gpu.modul(cse)").step(1).notes[0]


def test_invalid_input_is_blamed_at_its_line_and_not_on_the_pass():
    text = "// a comment\n" + (KERNELS / "reduce.mlir").read_text().replace(
        "%x, %y : f32", "%x, %t : f32"
    )
    lowering = lower_text(text)
    failed = lowering.step(-1)
    assert "rejects its input" in failed.error.message
    assert lowering.error_line(failed) == line_of(text, "%x, %t")


def test_cancelling_stops_a_hung_pass_and_keeps_the_model_usable():
    path = HOSTILE / "unroll_1e9.mlir"
    lowering = Lowering(
        Document.open(path), pipeline="cse,func.func(affine-loop-unroll{unroll-factor=-1})"
    )
    lowering.step(1)
    outcomes = []

    def ask():
        try:
            outcomes.append(lowering.step(2))
        except Cancelled as error:
            outcomes.append(error)

    thread = threading.Thread(target=ask)
    thread.start()
    while thread.is_alive():
        time.sleep(0.1)
        lowering.cancel()
    assert isinstance(outcomes[0], Cancelled) and lowering.ready(2) is None
    assert not lowering.diff(1).added
    lowering.close()
    assert lowering.step(1).text
    with pytest.raises(Cancelled):
        lowering.step(2)


def test_threads_share_one_set_of_steps():
    lowering, found = lower("softmax"), []
    threads = [threading.Thread(target=lambda: found.append(lowering.step(-1))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(found) == 4 and len(set(found)) == 1 and "s_endpgm" in found[0].text


def test_a_busy_worker_dies_with_its_parent():
    pipeline = "func.func(affine-loop-unroll{unroll-factor=-1})"
    command = [BIN / "ldsx", "steps", HOSTILE / "unroll_1e9.mlir", "--pipeline", pipeline]
    parent = subprocess.Popen(command, env={**os.environ, "LDSX_COMPILE_TIMEOUT": "600"})
    children = Path(f"/proc/{parent.pid}/task/{parent.pid}/children")

    def state(pid):
        """Its state letter and its CPU ticks."""
        try:
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        except OSError:
            return "Z", 0
        return fields[0], int(fields[11])

    while not (busy := [pid for pid in children.read_text().split() if state(pid)[1] > 30]):
        assert parent.poll() is None
        time.sleep(0.05)
    parent.kill()
    parent.wait()
    for _ in range(100):
        if state(busy[0])[0] == "Z":
            return
        time.sleep(0.02)
    os.kill(int(busy[0]), signal.SIGKILL)
    pytest.fail("the worker outlived its parent")
