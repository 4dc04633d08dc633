"""Timing commands and calls, and printing the rows of a benchmark."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

BIN = Path(sys.executable).parent


@dataclass(frozen=True, slots=True)
class Row:
    """One figure. Its goal is a bound on `ours`, or on `ours / peer` where there is a peer."""

    name: str
    ours: float
    unit: str
    goal: float | None = None
    peer: float | None = None
    peer_name: str = ""

    @property
    def met(self) -> bool:
        return self.goal is None or self.ours / (self.peer or 1) <= self.goal


@dataclass(frozen=True, slots=True)
class Usage:
    seconds: float
    mebibytes: float
    """The peak resident size of the largest process."""


def llvm_tool(name: str) -> str:
    found = shutil.which(f"{name}-22") or shutil.which(name, path="/usr/lib/llvm-22/bin")
    if not found:
        raise SystemExit(f"the benchmarks need {name} 22 as their peer")
    return found


def run_command(command: Sequence[str | Path], repeats: int = 3, status: int = 0) -> Usage:
    """The median wall time of cold runs, which must all end with `status`."""
    times, peak = [], 0
    for _ in range(repeats):
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, code, usage = os.wait4(child.pid, 0)
        times.append(time.perf_counter() - start)
        child.returncode = os.waitstatus_to_exitcode(code)
        if child.returncode != status:
            raise SystemExit(f"{' '.join(map(str, command))} ended with {child.returncode}")
        peak = max(peak, usage.ru_maxrss)
    return Usage(statistics.median(times), peak / 1024)


def milliseconds(call: Callable[[], object], repeats: int = 5) -> float:
    """The median wall time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def print_rows(rows: Iterable[Row]) -> bool:
    """Print a Markdown table as the rows arrive, and say whether every goal was met."""
    print("| Measure | ldsx | Peer | Ratio | Goal |\n|---|---|---|---|---|")
    all_met = True
    for row in rows:
        peer = f"{_figure(row.peer)} {row.unit} ({row.peer_name})" if row.peer else ""
        ratio = f"{row.ours / row.peer:.2f}" if row.peer else ""
        goal = "" if row.goal is None else f"≤ {row.goal:g}" + ("" if row.peer else f" {row.unit}")
        goal += "" if row.met else " **missed**"
        print(f"| {row.name} | {_figure(row.ours)} {row.unit} | {peer} | {ratio} | {goal} |")
        sys.stdout.flush()
        all_met &= row.met
    return all_met


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
