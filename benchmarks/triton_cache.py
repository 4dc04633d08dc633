"""A whole Triton cache: the time to check it, its tensors against Triton's, and a layout search.

It needs Triton, in ldsx's environment or the active one. Argument: the number of kernels.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import BIN, Row, print_rows, run_command
from ldsx.producers.triton.compiler import tritons
from ldsx.session import Session

ROOT = Path(__file__).parent.parent
_SEEDS = 2, 3, 4
"""Several, since one kernel that takes Triton half a minute would flatter ldsx."""


def _compile(python: str, module: str, cache: Path, seed: int, count: int) -> str:
    """Runs a module of `benchmarks.sweep`, and gives what it prints."""
    with tempfile.TemporaryDirectory() as copies:
        command = [python, "-m", f"benchmarks.sweep.{module}", copies, str(seed), str(count)]
        variables = {**os.environ, "TRITON_CACHE_DIR": str(cache)}
        return subprocess.run(
            command, cwd=ROOT, env=variables, capture_output=True, text=True, check=True
        ).stdout


def accuracy(python: str, cache: Path, seed: int, count: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as other:
        truth = _compile(python, "triton_offsets", Path(other), seed, count).splitlines()
    entries = sorted(cache.glob("*/*.llir"), key=lambda each: each.stat().st_mtime_ns)
    tensors = wrong = accesses = homeless = unnamed = 0
    for entry, offsets in zip(entries, map(json.loads, truth), strict=True):
        [(_, _, lds)] = Session.open(entry.parent).maps()
        tensors += len(offsets)
        wrong += sorted(view.offset for view in lds.views) != offsets
        for access in lds.accesses:
            accesses += 1
            homeless += not (access.origin and access.origin.file.endswith("triton_programs.py"))
            unnamed += access.decided and not access.views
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
        for seed in _SEEDS:
            cache, start = Path(scratch, str(seed)), time.perf_counter()
            _compile(triton.python.program, "from_triton", cache, seed, count)
            filled, start = time.perf_counter() - start, time.perf_counter()
            done = subprocess.run([BIN / "ldsx", "check", cache], capture_output=True, text=True)
            checked = time.perf_counter() - start
            if done.returncode > 1:
                raise SystemExit(done.stderr)
            name = f"`ldsx check` on a cache of {count} kernels, seed {seed}"
            yield Row(name, checked, "s", 0.5, filled, f"{triton.name} filling it")
        yield _search(Path(scratch))
        yield from accuracy(triton.python.program, cache, seed, count)


if __name__ == "__main__":
    raise SystemExit(not print_rows(rows(int(sys.argv[1]) if sys.argv[1:] else 60)))
