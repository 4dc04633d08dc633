"""Finding fixes takes time in step with the input, in many kernels and in one huge kernel."""

import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import generate, generated_file
from benchmarks.measure import BIN, Row, print_rows, run_command
from ldsx import Document

_LINES = (5_000, 20_000, 80_000)


def _diff_seconds(path: Path) -> float:
    """CPU time, as the wall time of a small file and a large one use the cores differently."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run_command([BIN / "ldsx", "check", path, "--diff"], 1)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _code_action(lines: int) -> Row:
    """What an editor waits for once the findings are shown."""
    document = Document(generate(1, lines, one_kernel=True))
    start = time.process_time()
    conflicts = [each for each in document.check().findings if each.code == "bank-conflict"]
    checked = time.process_time()
    if not document.fixes(conflicts[0]):
        raise SystemExit("the conflict has no fix, so there is nothing to time")
    name = f"A conflict's fixes, one kernel of {lines:,} lines"
    return Row(name, time.process_time() - checked, "s", 1.5, checked - start, "its check")


def _redundant_barriers() -> Row:
    """An editor's last stage, beside the check that comes before it."""
    document = Document.open(Path(__file__).parents[1] / "examples" / "transpose_padded.mlir")
    (kernel,), start = document.kernels, time.process_time()
    document.check_alone(kernel)
    checked = time.process_time()
    document.check_alone(kernel, redundant_barriers=True)
    name = "The search for redundant barriers, a small example"
    return Row(name, time.process_time() - checked, "s", None, checked - start, "its check")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        for one_kernel in (False, True):
            shape, smaller = "one kernel" if one_kernel else "many kernels", None
            for lines in _LINES:
                seconds = _diff_seconds(generated_file(Path(scratch), lines, one_kernel))
                name = f"`ldsx check --diff`, {shape}, {lines:,} lines"
                yield Row(name, seconds, "s", smaller and 5, smaller, "a quarter of it")
                smaller = seconds
    yield _code_action(20_000)
    yield _redundant_barriers()


if __name__ == "__main__":
    raise SystemExit(not print_rows(rows()))
