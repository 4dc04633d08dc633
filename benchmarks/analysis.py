"""Mapping and checking, beside mlir-opt compiling to ISA: today's only way to learn a layout."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.inputs import generate, generated_file
from benchmarks.measure import BIN, Row, llvm_tool, milliseconds, print_rows, run_command
from ldsx import Document, fix_all

ROOT = Path(__file__).parents[1]
TO_ISA = (
    "--pass-pipeline=builtin.module(rocdl-attach-target{chip=gfx942},convert-scf-to-cf,"
    "gpu.module(convert-gpu-to-rocdl{chipset=gfx942}),reconcile-unrealized-casts,"
    "gpu-module-to-binary{format=isa})"
)
ENDLESS = """gpu.func @k(%v: f32) workgroup(%s: memref<256xf32, 3>) kernel {
  %t = gpu.thread_id x
  affine.for %i = 0 to 1000000000 {
    memref.store %v, %s[%t] : memref<256xf32, 3>
  }
  gpu.return
}"""


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        for lines, one_kernel, goals in (
            (100, False, {"map": None, "check": 2.5}),
            (10_000, False, {"map": 0.2, "check": 0.5}),
            (10_000, True, {"map": 0.5, "check": 0.5}),
        ):
            file = generated_file(Path(scratch), lines, one_kernel, seed=7)
            peer = run_command([llvm_tool("mlir-opt"), file, TO_ISA], 5).seconds
            what = f"{lines:,} lines" + ", one kernel" * one_kernel
            for command, goal in goals.items():
                ours = run_command([BIN / "ldsx", command, file], 5)
                yield Row(
                    f"Cold `ldsx {command}`, {what}",
                    ours.seconds,
                    "s",
                    goal,
                    peer,
                    "mlir-opt to ISA",
                )
                if lines > 100 and not one_kernel:
                    yield Row(
                        "Its peak memory", ours.mebibytes, "MiB", 200 if command == "map" else None
                    )
        small = run_command([BIN / "ldsx", "map", ROOT / "examples" / "pipeline.mlir"], 5)
        yield Row("Cold `ldsx map`, a small example", small.seconds, "s", 0.6)
    yield from _through_the_api()


def _map_all(text: str) -> None:
    document = Document(text)
    for kernel in document.kernels:
        document.map(kernel)


def _through_the_api() -> Iterator[Row]:
    for lines, repeats in ((100, 9), (100_000, 1)):
        text = generate(7, lines)
        for name, call in (
            ("read", Document),
            ("read and map", _map_all),
            ("read and check", lambda t: Document(t).check()),
        ):
            yield Row(
                f"API: {name}, {lines:,} lines", milliseconds(partial(call, text), repeats), "ms"
            )
    transpose = (ROOT / "examples" / "transpose.mlir").read_text()
    yield Row(
        "API: find and re-check a conflict's fix",
        milliseconds(lambda: fix_all(Document(transpose))),
        "ms",
    )
    yield Row(
        "API: a loop of 10^9 trips, to the cap",
        milliseconds(lambda: Document(ENDLESS).check(), 1),
        "ms",
    )
    if real := [p for p in ROOT.parent.glob("shared/cases/real/*") if p.suffix in (".mlir", ".ll")]:
        slowest = max(
            milliseconds(lambda path=path: Document.open(path).check(), 3) for path in real
        )
        yield Row(f"API: read and check the slowest of {len(real)} real dumps", slowest, "ms", 250)


if __name__ == "__main__":
    raise SystemExit(not print_rows(rows()))
