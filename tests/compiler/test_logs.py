import subprocess
from collections import Counter

import pytest

from ldsx.steps.logs.pass_log import PassLog
from ldsx.syntax.passlog import is_pass_log
from tests.compiler.kernels import KERNELS, line_of, lower
from tests.support import case, llvm_tool

PIPELINE = "builtin.module(cse,lower-affine,gpu.module(gpu.func(convert-scf-to-cf,cse)),symbol-dce,gpu.module(convert-gpu-to-rocdl),symbol-dce)"


def log_of(*flags, pipeline=PIPELINE, name="transpose"):
    command = [
        llvm_tool("mlir-opt"),
        KERNELS / f"{name}.mlir",
        f"--pass-pipeline={pipeline}",
        *flags,
    ]
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout


@pytest.fixture(scope="module")
def after_all():
    return log_of("--mlir-print-ir-after-all")


def summary(steps):
    return [(step.name, step.changed, step.op_changes) for step in steps]


def test_a_log_tells_the_story_that_running_its_passes_tells(after_all):
    live = summary(lower("transpose", PIPELINE, llvm_tool("mlir-opt")))
    assert summary(PassLog(after_all))[1:] == live[2:]
    before = log_of(
        "--mlir-print-ir-before-all", "--mlir-print-ir-module-scope", "--mlir-disable-threading"
    )
    assert summary(PassLog(before)) == live[:-1]


def test_a_log_as_people_save_it_reads_alike(after_all):
    saved = "\ufeff$ mlir-opt k.mlir 2>&1\n" + after_all.replace("\n", "\r\n") + "real 0m0.1s"
    assert [step.text for step in PassLog(saved)] == [step.text for step in PassLog(after_all)]
    assert is_pass_log(saved) and not is_pass_log(after_all[: after_all.index("\n}\n")])


def test_a_log_has_maps_and_follows_ops_across_scopes(after_all):
    log = PassLog(after_all)
    assert {step.map.static_bytes for step in log} == {4224}
    line = line_of(log.step(0).text, "gpu.barrier")
    assert log.follow(0, line, 4) == [line_of(log.step(4).text, "gpu.barrier")]
    assert log.follow(0, line, 6) == [line_of(log.step(6).text, "rocdl.barrier")]
    assert log.locate(log.file_lines(4, 7)[0]) == (4, 7)


def test_a_failed_pass_is_shown_with_its_error():
    log = PassLog(
        log_of("--mlir-print-ir-after-all", pipeline="builtin.module(cse,gpu-module-to-binary)")
    )
    hit = log.until("invalid")
    assert hit.step.name == "gpu-module-to-binary" and "no target attributes" in hit.reason


def test_a_pass_that_drops_a_launchs_size_is_named():
    text = (KERNELS / "reduce.mlir").read_text()
    dropped = text.replace("dynamic_shared_memory_size %bytes", "")
    dumps = zip(("cse", "canonicalize", "cuf-convert"), (text, text, dropped), strict=True)
    log = PassLog(
        "".join(f"// -----// IR Dump After P ({name}) //----- //\n{ir}" for name, ir in dumps)
    )
    assert log.until("dynamic").step.name == log.until("finding").step.name == "cuf-convert"


@pytest.mark.parametrize(
    ("name", "static_bytes"),
    [
        ("iree_transpose_gfx942", 4352),
        ("mliropt_matmul_gfx942", 2112),
        ("triton_softmax_gfx942", 0),
    ],
)
def test_real_logs_open_with_every_dump(name, static_bytes):
    text = case(f"real/{name}.log").read_text()
    steps = list(PassLog(text))
    assert len(steps) == text.count("// -----// IR Dump")
    assert [step.static_bytes for step in steps if step.kernel][-1] == static_bytes
    for step in steps:
        assert not step.document.syntax_errors, step
        tree = step.document.tree
        read = Counter(op.name for op in tree.walk() if tree.offset(op) < len(step.text))
        assert all(
            read[op] == n
            for op, n in step.op_counts.items()
            if "." in op and op != "builtin.module"
        )
        assert not step.index or step.steps.before(step.index), step
