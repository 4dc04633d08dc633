"""Checks ldsx against fresh kernels: `python -m benchmarks.sweep FOLDER [SEED]`.

Kernels that FOLDER lacks are compiled first. Triton and FlyDSL run in the Python that
PRODUCER_PYTHON names, or else in this one; it needs `triton`, `flydsl` and `torch`.
"""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, print_rows
from benchmarks.sweep import from_iree, hip_programs
from ldsx import Document, Options
from ldsx.hardware.targets import TARGETS
from ldsx.toolchain.linker import toolkit_folder

TRITON, IREE, FLYDSL, HIP = 182, 91, 12, 91
# By seed. Triton's ping-pong schedule holds waves 4 to 7 one barrier back (a conditional s_barrier
# before the loop in the ISA), yet the loop converts a layout through LDS between all eight waves.
# In the interpreter, the results of each depend on which waves run first.
TRULY_RACY = {
    1: ("triton076_attention_gfx942",),
    2: ("triton131_attention_gfx942",),
    4: ("triton117_attention_gfx950",),
    12: ("triton020_attention_gfx950",),
    13: ("triton033_attention_gfx950",),
}
# Triton pads rows by 8 bytes, yet stores masked-off zeros as 16-byte vectors with `align 16`.
TRULY_MISALIGNED = {
    13: ("triton087_masked_matmul_gfx1250",),
    15: ("triton158_masked_matmul_gfx1250",),
}


def produce(folder: Path, seed: int) -> None:
    python = [os.environ.get("PRODUCER_PYTHON", sys.executable), "-W", "ignore", "-m"]
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        [*python, "benchmarks.sweep.from_triton", folder, str(seed), str(TRITON)], check=True
    )
    from_iree.produce(folder, seed, IREE)
    hip_programs.produce(folder, seed, HIP)
    for index in range(FLYDSL):
        if not any(folder.glob(f"flydsl{index:03}_*.json")):
            command = [*python, "benchmarks.sweep.from_flydsl", folder, str(seed), str(index)]
            environment = os.environ | {"ROCM_PATH": str(toolkit_folder(embedded=True))}
            subprocess.run(command, env=environment, check=True, capture_output=True)


def kernels_in(folder: Path) -> Iterator[tuple[dict, list[Path]]]:
    """What its compiler says of each kernel, and the files that hold it."""
    for path in sorted(folder.glob("*.json")):
        files = [each for each in folder.glob(f"{path.stem}.*") if each.suffix in (".mlir", ".ll")]
        yield json.loads(path.read_text()), sorted(files)


def options_for(truth: dict, path: Path) -> Options:
    """Only what this form of the kernel cannot say itself."""
    is_lossy = path.suffix == ".ll" or path.name.endswith(".memref.mlir")
    block = tuple(truth["block"]) if "block" in truth else None
    stated = Options(target=truth["target"], block=block, dynamic=truth["dynamic"] or None)
    return stated if is_lossy else Options()


def rows(folder: Path, seed: int) -> Iterator[Row]:
    counts: Counter[str] = Counter()
    slowest = 0.0
    for truth, files in kernels_in(folder):
        counts["kernels"] += 1
        counts["with LDS"] += bool(truth["static"] or truth["dynamic"] != 0)
        # Triton accepts a kernel that cannot fit, so there the one right error is an overflow.
        expected = (
            {"lds-overflow"} if (truth["dynamic"] or 0) > TARGETS[truth["target"]].limit else set()
        )
        counts["too large"] += bool(expected)
        if files[0].stem in TRULY_RACY.get(seed, ()):
            expected = {"race"}
            counts["racy"] += 1
        ranges = set()
        for path in files:
            start = time.process_time()
            document = Document.open(path, options_for(truth, path))
            report, lds = document.check(), document.map()
            slowest = max(slowest, time.process_time() - start)
            dynamic = lds.dynamic.bytes if lds.dynamic else 0
            size_is_wrong = lds.static_bytes != truth["static"] or truth["dynamic"] not in (
                None,
                dynamic,
            )
            if path.suffix == ".mlir":
                ranges.add(tuple((each.kind, each.start, each.end) for each in lds.accesses))
            errors = {finding.code for finding in report.errors}
            errors -= {"missing-wait"} if "race" in expected else set()  # one cause gives both
            warnings = {f.code for f in report.findings if f.is_fault and f.severity == "warning"}
            if path.stem in TRULY_MISALIGNED.get(seed, ()):
                expected, errors, warnings = {"misaligned"}, errors | warnings, set()
            unproved = [each for each in report.kernels if each.verdict != "proved"]
            if not expected:
                counts.update(correct=1, proved=not unproved, warned=bool(warnings))
                for why in (*warnings, *(each.reasons[:1] for each in unproved)):
                    print(path.name, why, file=sys.stderr)
            counts.update(files=1, sizes=size_is_wrong, verdicts=errors != expected)
            counts.update(accesses=report.coverage.accesses, decided=report.coverage.decided)
            if (
                size_is_wrong
                or errors != expected
                or report.coverage.decided < report.coverage.accesses
            ):
                reasons = {access.reason for access in lds.accesses if access.reason}
                print(path.name, lds.static_bytes, dynamic, truth, errors, reasons, file=sys.stderr)
        counts["levels"] += len(ranges) > 1
    yield Row("Kernels compiled", counts["kernels"], "kernels")
    yield Row("Of those, with LDS", counts["with LDS"], "kernels")
    yield Row("Of those, too large for their chip", counts["too large"], "kernels")
    yield Row("Of those, with a race that their ISA confirms", counts["racy"], "kernels")
    yield Row("Files checked (memref level, LLVM dialect, LLVM IR)", counts["files"], "files")
    yield Row("LDS size differs from the compiler's", counts["sizes"], "files", 0)
    yield Row("An error on a correct kernel, or a missed fault", counts["verdicts"], "files", 0)
    yield Row("A warning of a fault on a correct kernel", counts["warned"], "files", 0)
    share = 100 * counts["proved"] / counts["correct"]
    yield Row("Correct kernels that are not `proved`", 100 - share, "%", 10)
    yield Row("An access's bytes differ between IREE's two levels", counts["levels"], "kernels", 0)
    yield Row("LDS accesses", counts["accesses"], "ops")
    yield Row("Accesses not decided", 100 - 100 * counts["decided"] / counts["accesses"], "%", 2)
    yield Row("Slowest file, read and checked", 1000 * slowest, "ms")


if __name__ == "__main__":
    arguments = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1
    produce(*arguments)
    sys.exit(not print_rows(rows(*arguments)))
