"""ldsx-lsp beside mlir-lsp-server: edits, queries, start-up and memory.

With a file as its argument, it compares the two on that file. The file needs a line like
`%c = arith.addf %a, %b : f32`; the one nearest the middle is edited.
"""

from __future__ import annotations

import contextlib
import itertools
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from benchmarks.inputs import generated_file
from benchmarks.lsp_client import Client, ServerError, resident_mebibytes
from benchmarks.measure import BIN, Row, llvm_tool, print_rows

OURS = (str(BIN / "ldsx-lsp"),)
EMPTY_SERVER = (
    *(sys.executable, "-c"),
    "from pygls.lsp.server import LanguageServer; LanguageServer('empty', '0').start_io()",
)
PEER_NAME = "mlir-lsp-server"
QUERIES = ("hover", "definition", "references", "documentSymbol", "completion")
REPEATS = 7
SETTLE_SECONDS = 0.5
SETTLED_HOVER_MS = 5
MOST_MEBIBYTES = 600

_ARITHMETIC = re.compile(r"(\s*%\w+ = arith\.(?:addf|mulf|subf) )(%\w+, %\w+) : (\w+)\s*$")
_LDS_LOAD = re.compile(r"\s*%\w+ = (memref\.load) (%\w+)\[(%\w+).*workgroup")
_AFTER_EDIT = ("hover after an edit", "definition after an edit", "completion after an edit")
_FIRST_FINDINGS = "edit to every first LDS finding"
_INPUTS = (
    (10_000, False, {"edit to error": 0.5, "repair to clean": 0.5}, 0.25),
    (100_000, False, {"edit to error": 0.1, "repair to clean": 0.1, _FIRST_FINDINGS: 0.5}, 0.1),
    (100_000, True, {"edit to error": 0.5}, 0.5),
)


class Session:
    """Edits and queries one line of a file, and keeps the times."""

    def __init__(self, client: Client) -> None:
        self.client = client
        found = [(n, m) for n, text in enumerate(client.lines) if (m := _ARITHMETIC.match(text))]
        if not found:
            raise SystemExit("the file has no line like `%c = arith.addf %a, %b : f32`")
        self.line, match = min(found, key=lambda each: abs(each[0] - len(client.lines) // 2))
        self.head, self.operands, self.scalar = match.groups()
        self._edit_numbers = itertools.count(2)
        self._samples: dict[str, list[float]] = defaultdict(list)

    @property
    def milliseconds(self) -> dict[str, float]:
        return {name: 1000 * statistics.median(times) for name, times in self._samples.items()}

    @contextlib.contextmanager
    def timed(self, name: str, start: float | None = None) -> Iterator[None]:
        start = start or time.perf_counter()
        yield
        self._samples[name].append(time.perf_counter() - start)

    def edit(self, valid: bool = True, adds_line: bool = False) -> None:
        """Rewrite the line. The number makes the text and the IR of every version new."""
        n = next(self._edit_numbers)
        type = self.scalar if valid else f"vector<{n}x{self.scalar}>"
        line = f"{self.head}{self.operands} {{edit = {n}}} : {type}"
        self.client.replace(self.line, line + "\n" * adds_line)

    def edit_and_wait(self, valid: bool) -> None:
        self.edit(valid)
        self.client.diagnostics(lambda errors: (self.line not in errors) == valid)

    def ask(self, query: str, line: int, column: int, expected: str = "") -> None:
        answer = self.client.query(query, line, column)
        if not answer or expected not in str(answer):
            raise ServerError(f"{query} answered {str(answer)[:200]}")

    def start(self) -> None:
        with self.timed("start to first error", self.client.started):
            self.client.initialize()
            self.client.open()
            self.client.diagnostics(lambda _: True)
            self.edit_and_wait(valid=False)
        self.edit_and_wait(valid=True)

    def measure(self, settle: Callable[[], None]) -> None:
        for valid in [False, True] * REPEATS:
            with self.timed("repair to clean" if valid else "edit to error"):
                self.edit_and_wait(valid)
        settle()
        for edits, query, _ in itertools.product((False, True), QUERIES, range(REPEATS)):
            with self.timed(query + " after an edit" * edits):
                if edits:
                    self.edit()
                self.ask(query, self.line, len(self.head) + 1)

    def measure_lds(self, repeats: int) -> None:
        """What only ldsx does. Each settled hover is on an access that was not hovered before."""
        self.edit()
        self.client.analysed()
        for adds_line in [False] * repeats + [True] * repeats:
            time.sleep(SETTLE_SECONDS)
            what, began = "new line" if adds_line else "edit", time.perf_counter()
            self.edit(adds_line=adds_line)
            with self.timed(f"{what} to every first LDS finding", began):
                self.client.reached("ldsx/found")
            with self.timed(f"{what} to every verdict", began):
                self.client.analysed()
        found = [(n, m) for n, text in enumerate(self.client.lines) if (m := _LDS_LOAD.match(text))]
        loads = sorted(found, key=lambda each: abs(each[0] - self.line))[:REPEATS]
        for line, load in loads:
            with self.timed("hover on an LDS access"):
                self.hover_on_access(line, load.start(1))
        for line, load in loads * (repeats > 1):
            self.edit()
            time.sleep(SETTLE_SECONDS)
            with self.timed("hover on an LDS access while proofs run"):
                self.hover_on_access(line, load.start(1))
        for line, load in loads[:1] * (repeats > 1) * REPEATS:
            with self.timed("hover on an LDS access after an edit"):
                self.edit()
                self.hover_on_access(line, load.start(1))

    def hover_on_access(self, line: int, column: int) -> None:
        while "Still analysing" in str(self.client.query("hover", line, column)):
            pass
        self.ask("hover", line, column, "LDS load")


def compare(path: Path, label: str, goals: Mapping[str, float], lds: int = 0) -> Iterator[Row]:
    with Client([llvm_tool(PEER_NAME)], path) as client:
        peer = Session(client)
        peer.start()
        peer.measure(lambda: time.sleep(SETTLE_SECONDS))
    with Client(OURS, path) as client:
        ours = Session(client)
        ours.start()
        client.analysed()  # so that each edit has all of the file's findings to deal with
        ours.measure(client.analysed)
        if lds:
            ours.measure_lds(lds)
    for name, time_taken in ours.milliseconds.items():
        if name in ("hover", "hover on an LDS access"):
            yield Row(f"LSP settled {name}, {label}", time_taken, "ms", SETTLED_HOVER_MS)
        else:
            beside = peer.milliseconds.get("edit to error" if "first LDS" in name else name)
            yield Row(f"LSP {name}, {label}", time_taken, "ms", goals.get(name), beside, PEER_NAME)
    yield Row(f"LSP peak memory, all processes, {label}", client.peak_rss, "MiB", MOST_MEBIBYTES)


def start_up(path: Path) -> Iterator[Row]:
    times: dict[Sequence[str], list[float]] = defaultdict(list)
    peer = (llvm_tool(PEER_NAME),)
    for _, command in itertools.product(range(5), (OURS, EMPTY_SERVER, peer)):
        with Client(command, path) as client:
            client.initialize()
            times[command].append(time.perf_counter() - client.started)
    ours, empty, native = (statistics.median(each) for each in times.values())
    yield Row("LSP start-up", ours, "s", None, native, PEER_NAME)
    yield Row("LSP start-up, beyond an empty pygls server's", ours - empty, "s", 0.2)


def memory_growth(path: Path, edits: int = 10_000) -> Row:
    with Client(OURS, path) as client:
        session = Session(client)
        session.start()
        sizes = []
        for count in (edits // 10, edits):
            for n in range(count):
                session.edit_and_wait(valid=bool(n % 2))
                session.ask("hover", session.line, len(session.head) + 1)
                if n % 20 == 19:
                    session.edit()
                    client.analysed()
            sizes.append(resident_mebibytes(client.process.pid))
    return Row(f"LSP memory growth over {edits:,} edits", sizes[1] - sizes[0], "MiB", 20)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for lines, one_kernel, goals, query_goal in _INPUTS:
            path = generated_file(Path(folder), lines, one_kernel)
            label = f"{lines:,} lines" + " in one kernel" * one_kernel
            every_goal = goals | dict.fromkeys(_AFTER_EDIT, query_goal)
            yield from compare(path, label, every_goal, lds=1 if one_kernel else 3)
        small = generated_file(Path(folder), 1000)
        yield from start_up(small)
        yield memory_growth(small)


if __name__ == "__main__":
    given = [compare(Path(name), Path(name).name, {}) for name in sys.argv[1:]]
    sys.exit(not print_rows(itertools.chain(*given) if given else rows()))
