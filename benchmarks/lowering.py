"""Stepping, compiling, verifying and pass logs, beside mlir-opt."""

from __future__ import annotations

import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.inputs import generate, generated_file
from benchmarks.measure import BIN, Row, llvm_tool, milliseconds, print_rows, run_command
from ldsx.document import Document
from ldsx.steps.logs.pass_log import PassLog
from ldsx.steps.lowering.lowering import Lowering
from ldsx.verify.verifier import Verifier

PEER_PIPELINE = (
    "--pass-pipeline=builtin.module(rocdl-attach-target{chip=gfx942},canonicalize,cse,"
    "convert-scf-to-cf,gpu.module(convert-gpu-to-rocdl{chipset=gfx942}),"
    "reconcile-unrealized-casts,gpu-to-llvm)"
)
LOG_BYTES = 20_000_000
LLVM_LINES = 10_000


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _cold_steps(Path(folder))
        yield from _llvm_steps(Path(folder))
        yield from _warm()
        yield from _verifying()
        yield from _logs(Path(folder))


def _cold_steps(folder: Path) -> Iterator[Row]:
    file = generated_file(folder, 100_000)
    dumping = ["--mlir-print-ir-after-all", f"--mlir-print-ir-tree-dir={folder / 'dumps'}"]
    peer = run_command([llvm_tool("mlir-opt"), file, PEER_PIPELINE, *dumping], repeats=1)
    ours = run_command([BIN / "ldsx", "steps", file, "--kernel", "kernel500"])
    name = "Cold `ldsx steps --kernel`, 100,000 lines"
    yield Row(name, ours.seconds, "s", 0.25, peer.seconds, "mlir-opt, tree-dir dumps")


def _llvm_steps(folder: Path) -> Iterator[Row]:
    """The peer's dumps go nowhere, so it is timed at its best."""
    file, llc = folder / "kernels.ll", llvm_tool("llc")
    file.write_text(_llvm_ir(LLVM_LINES))
    peer = run_command([llc, "-mcpu=gfx942", "-print-after-all", file, "-o", "-"], repeats=1)
    steps: list[str | Path] = [BIN / "ldsx", "steps", file, "--llvm", "--kernel", "kernel5"]
    for how, flags in (("embedded", []), ("with `--llc`", ["--llc", llc])):
        name = f"Cold `ldsx steps --llvm --kernel`, 10,000 lines of LLVM IR, {how}"
        ours = run_command([*steps, *flags])
        yield Row(name, ours.seconds, "s", 0.5, peer.seconds, "llc -print-after-all")


def _llvm_ir(lines: int) -> str:
    """The generated kernels, lowered by upstream's own tools, as many as fill so many lines."""

    def lowered(size: int) -> str:
        run = partial(subprocess.run, capture_output=True, text=True, check=True)
        whole = run([llvm_tool("mlir-opt"), PEER_PIPELINE], input=generate(1, size)).stdout
        device = whole[whole.index("  gpu.module") : whole.index("\n  }\n")]
        module = "module {" + device[device.index("\n") :] + "\n}"
        return run([llvm_tool("mlir-translate"), "--mlir-to-llvmir"], input=module).stdout

    text = lowered(lines * 1000 // lowered(1000).count("\n"))
    return 'target triple = "amdgcn-amd-amdhsa"\n' + text.partition("\n\n")[2]


def _warm() -> Iterator[Row]:
    """Every kernel is new to the compiler, so nothing is answered from a cache."""
    documents = [Document(generate(seed, 100, one_kernel=True)) for seed in range(8)]
    list(Lowering(documents.pop()))
    forward: dict[str, list[float]] = {}
    for document in documents:
        lowering = Lowering(document)
        for index in range(1, lowering.plan.backend_input + 1):
            start = time.perf_counter()
            name = lowering.step(index).name
            forward.setdefault(name, []).append(1000 * (time.perf_counter() - start))
    slowest = max(map(statistics.median, forward.values()))
    yield Row("Warm step of a 100-line kernel, slowest pass", slowest, "ms", 16)
    yield Row("Step back", milliseconds(lambda: lowering.step(1)), "ms", 0.1)


def _verifying() -> Iterator[Row]:
    document, verifier = Document(generate(1, 100_000)), Verifier()
    verifier.verify(document)
    times = []
    for number in range(9):
        document = document.edited(
            document.text.replace("arith.addf", "arith.mulf", 1 + number % 2)
        )
        start = time.perf_counter()
        verifier.verify(document)
        times.append(1000 * (time.perf_counter() - start))
    yield Row("Verify after an edit, 100,000 lines", statistics.median(times), "ms", 10)


def _logs(folder: Path) -> Iterator[Row]:
    log, text = folder / "passes.log", ""
    dumping = [llvm_tool("mlir-opt"), PEER_PIPELINE, "--mlir-print-ir-after-all"]
    seeds = count()
    while len(text) < LOG_BYTES:
        source = generate(next(seeds), 1000)
        text += subprocess.run(dumping, input=source, capture_output=True, text=True).stderr
    log.write_text(text)
    yield Row("Open a 20 MB log in the API", milliseconds(lambda: PassLog(text).step(-1)), "ms")
    listed = run_command([BIN / "ldsx", "steps", log])
    yield Row("Cold `ldsx steps`, 20 MB log", listed.seconds, "s", 1)
    yield Row("Its peak memory", listed.mebibytes, "MiB", 300)


if __name__ == "__main__":
    raise SystemExit(not print_rows(rows()))
