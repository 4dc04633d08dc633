"""The installed TUI on a pseudo-terminal: first paint, the time from key to paint, and memory."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import generated_file
from benchmarks.measure import BIN, Row, print_rows, run_command

LINES = 100_000
COLUMNS, ROWS = 160, 48
_PAUSE = 0.06
_PATIENCE = 30
_TITLE = re.compile(rb"step (\d+) of (\d+)\D")
_PLACE = r" [\d,]+/[\d,]+ "

# Each key, with some words that only its own answer paints.
_DIALOG_KEYS = (
    ("?", "Next step"),
    ("q", " Map "),
    ("\x10", "Commands"),
    ("z", r" \d/\d\d"),
    ("\x03", "Passes|source|step"),
    ("w", "none pinned"),
    ("\x03", "Passes|source|step"),
    ("/", "makes case matter"),
    ("\x03", "what if"),
    ("t", "> interval"),
    ("b", "> iteration"),
    ("m", "> pan"),
)


class Terminal:
    def __init__(self, *arguments: str | Path) -> None:
        self._fd, child = os.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        colours = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "NO_COLOR": ""}
        self.started = time.perf_counter()
        self._process = subprocess.Popen(
            [BIN / "ldsx", *arguments],
            stdin=child,
            stdout=child,
            stderr=child,
            env=os.environ | colours,
            start_new_session=True,
        )
        os.close(child)
        self.step, self.last_step = 0, 0
        """As the title last gave them."""
        self._tail = b""

    def _read(self) -> bytes:
        data = os.read(self._fd, 1 << 16)
        self._tail = self._tail[-20:] + data
        for step, last in _TITLE.findall(self._tail):
            self.step, self.last_step = int(step), int(last)
        return data

    def wait_for(self, words: str) -> float:
        """When the words were painted."""
        pattern, seen = re.compile(words.encode()), b""
        deadline = time.perf_counter() + _PATIENCE
        while not pattern.search(seen):
            if not select.select([self._fd], [], [], max(0, deadline - time.perf_counter()))[0]:
                raise SystemExit(f"the app never painted {words!r}")
            seen = seen[-200:] + self._read()
        return time.perf_counter()

    def rest(self, seconds: float = _PAUSE) -> None:
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            if select.select([self._fd], [], [], left)[0]:
                self._read()

    def press(self, key: str, words: str) -> float:
        """Milliseconds until the key's answer is painted."""
        self.rest()
        start = time.perf_counter()
        os.write(self._fd, key.encode())
        return 1000 * (self.wait_for(words) - start)

    def _figure(self, process: int | str, file: str, name: str) -> float:
        with contextlib.suppress(OSError):
            text = Path(f"/proc/{process}/{file}").read_text()
            if found := re.search(rf"^{name}:\s+(\d+)", text, re.MULTILINE):
                return int(found[1]) / 1024
        return 0

    def mebibytes(self) -> tuple[float, float]:
        """The app's own peak, and what it and its compilers hold now."""
        pid = self._process.pid
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        children = [child for each in lists for child in each.read_text().split()]
        together = sum(self._figure(each, "smaps_rollup", "Pss") for each in (pid, *children))
        return self._figure(pid, "status", "VmHWM"), together

    def close(self) -> None:
        os.write(self._fd, b"\x11")
        with contextlib.suppress(OSError):
            self.rest(2)
        self._process.kill()
        self._process.wait()
        os.close(self._fd)


def _first_paint(file: Path) -> float:
    with contextlib.closing(Terminal(file)) as terminal:
        return terminal.wait_for("arith.constant") - terminal.started


def _keys(terminal: Terminal, first_line: int) -> Iterator[float]:
    """Scroll, page, and open and close each kind of dialog."""
    terminal.press(f":{first_line}\r", f" {first_line:,}/")
    for line in range(first_line + 1, first_line + 41):
        yield terminal.press("j", f" {line:,}/")
    for _ in range(10):
        yield terminal.press(" ", _PLACE)
    for _ in range(2):
        yield from (terminal.press(key, words) for key, words in _DIALOG_KEYS)


def _keys_while_stepping(terminal: Terminal) -> Iterator[float]:
    """Show each step up to the last before LLVM IR, and press keys while it is being made."""
    terminal.press("u", "are shown")
    # A new step moves the cursor, so no key can expect a particular line.
    keys = (*[("j", _PLACE)] * 4, (" ", _PLACE), *_DIALOG_KEYS)
    for step in range(1, terminal.last_step - 1):
        yield terminal.press("n", f"working|step {step} of")
        deadline = time.perf_counter() + _PATIENCE
        while terminal.step < step:
            if time.perf_counter() > deadline:
                raise SystemExit(f"the app never showed step {step}")
            yield from (terminal.press(key, words) for key, words in keys)


def _latency_rows(name: str, times: list[float]) -> Iterator[Row]:
    yield Row(f"TUI key to paint {name}, median", statistics.median(times), "ms", 50)
    yield Row(f"TUI key to paint {name}, slowest of {len(times)}", max(times), "ms", 50)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        many, one = (generated_file(Path(folder), LINES, single) for single in (False, True))
        usage = run_command([BIN / "ldsx", "map", generated_file(Path(folder), 10_000)])
        yield Row("`ldsx map` as text, 10,000 lines, cold", usage.seconds, "s", 1)
        paints = [_first_paint(many) for _ in range(3)]
        yield Row("TUI first paint, 100,000 lines", statistics.median(paints), "s", 1)
        with contextlib.closing(Terminal(many)) as terminal:
            yield Row("TUI first map", terminal.wait_for("predicted") - terminal.started, "s")
            yield from _latency_rows("while 1,000 kernels are checked", list(_keys(terminal, 500)))
            terminal.press(":500\r", "proved|faulty|tested")
            yield from _latency_rows("while they are proved", list(_keys(terminal, 900)))
            terminal.press("N", "confirmed")
            own, together = terminal.mebibytes()
            yield Row("TUI peak memory, 100,000 lines", own, "MiB", 400)
            yield Row("TUI and its compilers together", together, "MiB")
        with contextlib.closing(Terminal(one)) as terminal:
            terminal.wait_for("predicted")
            yield Row(
                "TUI peak memory, one 100,000-line kernel", terminal.mebibytes()[0], "MiB", 400
            )
            times = list(_keys_while_stepping(terminal))
            yield from _latency_rows("while passes run on one 100,000-line kernel", times)
            yield Row(
                "TUI peak memory up to its last MLIR step", terminal.mebibytes()[0], "MiB", 400
            )


if __name__ == "__main__":
    sys.exit(not print_rows(rows()))
