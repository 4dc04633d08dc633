"""Reads what a compiler wrote to stderr, and decides whether it failed."""

from __future__ import annotations

import re
import signal
from dataclasses import replace

from ldsx.base.errors import LdsxError
from ldsx.base.records import record
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.locations import origins_in
from ldsx.toolchain.workers import Exit

MAX_MESSAGE = 600
INPUT_NAMES = ("-", "<stdin>")
"""What compilers call the text that they are given."""

_DIAGNOSTIC = re.compile(
    r"""^(?: loc\((?P<loc>.*?)\):\x20
           | (?P<file>[^\s:]+):(?P<line>\d+)(?::(?P<column>\d+))?:\x20
           | [\w.-]+:\x20)?
        (?P<severity>error|warning|note|LLVM\ ERROR):\ (?:<unknown>:0(?::0)?:\ )?(?P<message>.*)""",
    re.MULTILINE | re.VERBOSE,
)
_ASSERTION = re.compile(r"Assertion [`'](.*)' failed|^(.*)\nUNREACHABLE executed", re.MULTILINE)
_NO_CHIP = re.compile(r"^'([^']*)' is not a recognized processor", re.MULTILINE)
_OUT_OF_MEMORY = re.compile(r"out of memory|bad_alloc|MemoryError")
_PYTHON_FAILURE = re.compile(r"\ATraceback \(most recent call last\):\n(?: .*\n)+(.*)")
_SENT_FROM_OUTSIDE = (1, 2, 9, 15)  # SIGHUP, SIGINT, SIGKILL and SIGTERM

# convert-vector-to-llvm says this of every LDS memref, then succeeds and leaves those ops alone.
_HARMLESS = "conversion of memref memory space"
_NOISE = ("see current operation", "Failed creating the llvm::Module", "An error happened while")
_UNREAD_RESOURCE = "ignoring unknown external resources for 'mlir_reproducer'"


class CompilerLost(LdsxError):
    """The compiler ended for a reason that has nothing to do with its input."""


@record()
class Diagnostic:
    severity: str
    message: str
    line: int | None = None
    """In the text that the compiler was given, from 1."""
    column: int | None = None
    """In bytes, from 1."""
    notes: tuple[Diagnostic, ...] = ()


@record()
class Outcome:
    """One run of a compiler."""

    data: bytes
    stderr: str
    errors: tuple[Diagnostic, ...]
    """Empty exactly if the run succeeded."""
    warnings: tuple[Diagnostic, ...]
    crashed: bool
    """It died or hung, so its errors say nothing about whether the text is valid."""
    seconds: float
    unknown_chip: str | None = None
    """A chip that the text names and the compiler lacks."""

    @property
    def output(self) -> str:
        return self.data.decode(errors="replace")


def judge(done: Exit, deadline: float, wall_seconds: float) -> Outcome:
    """An error on stderr is a failure whatever the exit status: LLVM's back end reports so.

    Raises CompilerLost if the run says nothing about its input, so that nobody remembers it.
    """
    _require_own_ending(done)
    found = _read(done.stderr)
    errors = [d for d in found if d.severity == "error"]
    causes = [d for d in errors if not d.message.startswith((_HARMLESS, *_NOISE))]
    # LLVM goes on to compile for no chip in particular.
    chips = _NO_CHIP.findall(done.stderr)[:1]
    causes[:0] = [Diagnostic("error", f"this compiler does not know {chip}") for chip in chips]
    crashed = done.timed_out or done.status < 0
    if done.timed_out:
        late = f"the compiler did not finish within {deadline:g} s (LDSX_COMPILE_TIMEOUT sets this)"
        causes = [Diagnostic("error", late)]
    elif crashed:
        causes = [*causes, Diagnostic("error", _crash(done))]
    elif done.status and not causes:
        last = done.stderr.strip().partition("\n")[0][:MAX_MESSAGE]
        causes = errors or [Diagnostic("error", last or f"exit status {done.status}")]
    return Outcome(
        done.output,
        done.stderr,
        tuple(dict.fromkeys(causes)),
        tuple(d for d in found if d.severity == "warning" and d.message != _UNREAD_RESOURCE),
        crashed,
        wall_seconds if done.seconds is None else done.seconds,
        *chips,
    )


def places_in_input(location: str, aliases: Aliases | None = None) -> list[tuple[int, int]]:
    """Each line and column of a compiler's input that a location names, callers included."""
    frames = (frame for each in origins_in(location, aliases) for frame in (each, *each.callers))
    return [(frame.line, frame.column) for frame in frames if frame.file in INPUT_NAMES]


def _require_own_ending(done: Exit) -> None:
    if -done.status in _SENT_FROM_OUTSIDE and not done.timed_out:
        name = signal.Signals(-done.status).name
        who = ", which the system sends when memory runs out" * (name == "SIGKILL")
        raise CompilerLost(f"the compiler's process was killed by {name}{who}; try again")
    if done.status > 0 and (broken := _PYTHON_FAILURE.search(done.stderr)):
        raise CompilerLost(f"the compiler could not be loaded ({broken[1]}); reinstall ldsx")


def _read(stderr: str) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    for match in _DIAGNOSTIC.finditer(stderr):
        line = column = None
        if places := places_in_input(match["loc"] or ""):
            line, column = places[0]
        elif match["file"] in INPUT_NAMES:
            line, column = int(match["line"]), int(match["column"] or 1)
        severity, message = match["severity"], match["message"].strip()[:MAX_MESSAGE]
        if not message or message[0] == ";":  # a block of dumped LLVM IR may be named `error`
            continue
        if severity == "LLVM ERROR":
            severity, message = "error", f"LLVM ERROR: {message}"
        diagnostic = Diagnostic(severity, message, line or None, column)
        if severity != "note":
            found.append(diagnostic)
        elif found and not message.startswith(_NOISE):
            found[-1] = replace(found[-1], notes=(*found[-1].notes, diagnostic))
    return found


def _crash(done: Exit) -> str:
    if _OUT_OF_MEMORY.search(done.stderr):
        return "the compiler ran out of memory"
    if assertion := _ASSERTION.search(done.stderr):
        return f"the compiler aborted: {(assertion[1] or assertion[2])[:MAX_MESSAGE]}"
    return f"the compiler crashed ({signal.strsignal(-done.status)})"
