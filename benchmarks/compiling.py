"""How long a code object takes: `python -m benchmarks.compiling`."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import generate, generated_file
from benchmarks.measure import BIN, Row, llvm_tool, milliseconds, print_rows, run_command
from ldsx.document import Document
from ldsx.gpu import compile_kernel
from ldsx.toolchain.linker import toolkit_folder

PEER_PASSES = (
    "builtin.module(rocdl-attach-target{{chip=gfx942}},convert-scf-to-cf,"
    "gpu.module(convert-gpu-to-rocdl{{chipset=gfx942}}),reconcile-unrealized-casts,"
    "gpu-module-to-binary{{format=bin toolkit={toolkit}}})"
)


def rows() -> Iterator[Row]:
    # Each compile gets a kernel that it has not seen, so nothing but the worker is warm.
    texts = iter([generate(seed, 120, one_kernel=True) for seed in range(100, 116)])

    def compile_next() -> None:
        document = Document(next(texts))
        compile_kernel(document, document.kernel())

    compile_next()
    yield Row("Warm compile, 100-line kernel", milliseconds(compile_next, 15), "ms", goal=150)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for lines in (120, 10_000):
            file, output = generated_file(folder, lines), folder / "out.hsaco"
            ours = run_command([BIN / "ldsx", "compile", file, "--kernel=kernel0", "-o", output])
            passes = PEER_PASSES.format(toolkit=toolkit_folder(embedded=False))
            peer = run_command(
                [llvm_tool("mlir-opt"), file, f"-pass-pipeline={passes}", "-o", folder / "peer"]
            )
            yield Row(
                f"Cold `ldsx compile` of one kernel in {lines:,} lines",
                ours.seconds,
                "s",
                peer=peer.seconds,
                peer_name="mlir-opt, whole file",
            )


if __name__ == "__main__":
    sys.exit(not print_rows(rows()))
