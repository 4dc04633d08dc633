"""A whole Triton cache: the time to check it, its tensors against Triton's, and a layout search.

It needs Triton, in ldsx's environment or the active one. Argument: the number of kernels.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import BIN, Row, print_rows, run_command
from ldsx.producers.triton.compiler import tritons

ROOT = Path(__file__).parent.parent
_SEED = "1"
_KERNEL = re.compile(r"IR Dump Before.*\(convert-triton-to-tritongpu\)")
_OFFSET = re.compile(r"allocation\.offset = (\d+)")


def _fill(python: str, cache: Path, count: int, **variables: str) -> subprocess.Popen[str]:
    copies = tempfile.mkdtemp(dir=cache.parent)
    command = [python, "-m", "benchmarks.sweep.from_triton", copies, _SEED, str(count)]
    variables |= {**os.environ, "TRITON_CACHE_DIR": str(cache)}
    return subprocess.Popen(command, cwd=ROOT, env=variables, stderr=subprocess.PIPE, text=True)


def _logged_offsets(log: Iterator[str]) -> Iterator[list[int]]:
    """For each compile, the offsets in the first dump of Triton's own log that has any size."""
    offsets, state = list[int](), "done"
    for line in log:
        if _KERNEL.search(line):
            offsets, state = [], "waiting"
        elif state == "waiting" and "ttg.shared =" in line:
            state = "reading"
        elif state == "reading" and "IR Dump" in line:
            state = "done"
            yield sorted(offsets)
        elif state == "reading":
            offsets += map(int, _OFFSET.findall(line))


def _accuracy(python: str, cache: Path, count: int) -> Iterator[Row]:
    with _fill(python, cache, count, MLIR_ENABLE_DUMP="1") as filling:
        logged = list(_logged_offsets(filling.stderr))
    entries = sorted(cache.glob("*/*.ttgir"), key=lambda each: each.stat().st_mtime_ns)
    tensors = wrong = accesses = homeless = unnamed = 0
    for entry, offsets in zip(entries, logged, strict=True):
        done = subprocess.run([BIN / "ldsx", "map", entry.parent, "--json"], capture_output=True)
        [kernel] = json.loads(done.stdout)["kernels"]
        tensors += len(offsets)
        wrong += sorted(view["offset"] for view in kernel["views"]) != offsets
        for access in kernel["accesses"]:
            accesses += 1
            homeless += not (access["origin"] or {}).get("file", "").endswith("triton_programs.py")
            unnamed += access["decided"] and not access["views"]
    name = f"Kernels with an offset that is not Triton's, of {len(entries)} with {tensors} tensors"
    yield Row(name, wrong, "", 0)
    yield Row(f"Accesses with no origin in the user's file, of {accesses:,}", homeless, "", 0)
    yield Row("Decided accesses with no tensor", unnamed, "")


def _search(folder: Path) -> Row:
    os.environ["TRITON_CACHE_DIR"] = str(folder / "gemm")
    script = ROOT / "tests/triton/kernels/gemm.py"
    subprocess.run([BIN / "ldsx", "capture", script, "raw"], capture_output=True, check=True)
    plain, fixing = (
        run_command([BIN / "ldsx", "check", script, *more]) for more in ([], ["--diff"])
    )
    return Row(
        "A layout search, for each of gemm.py's two tensors",
        (fixing.seconds - plain.seconds) / 2,
        "s",
        5,
    )


def rows(count: int) -> Iterator[Row]:
    if not (triton := next(tritons(), None)):
        raise SystemExit("this benchmark needs Triton")
    with tempfile.TemporaryDirectory() as scratch:
        cache, start = Path(scratch, "timed"), time.perf_counter()
        _fill(triton.python.program, cache, count).communicate()
        filled, start = time.perf_counter() - start, time.perf_counter()
        subprocess.run([BIN / "ldsx", "check", cache], capture_output=True)
        name = f"`ldsx check` on a cache of {len(list(cache.glob('*/*.llir')))} kernels"
        yield Row(name, time.perf_counter() - start, "s", 0.5, filled, f"{triton.name} filling it")
        yield _search(Path(scratch))
        yield from _accuracy(triton.python.program, Path(scratch, "logged"), count)


if __name__ == "__main__":
    raise SystemExit(not print_rows(rows(int(sys.argv[1]) if sys.argv[1:] else 60)))
