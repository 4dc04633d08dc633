"""Writing results and complaints."""

from __future__ import annotations

import io
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from ldsx.base.errors import cannot_write
from ldsx.base.plain import printable, to_plain
from ldsx.base.progress import listening

if TYPE_CHECKING:
    from rich.console import Console

_PIPE_WIDTH = 100
_stage = ""


class _Stream(io.FileIO):
    """Standard output or error. Click and Rich would take a failed write for exit status 1."""

    is_lost = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.is_lost else super().write(data)
        except OSError as error:
            self.is_lost = True
            if self.fileno() == 1:
                print(f"ldsx: {cannot_write('standard output', error)}", file=sys.stderr)
                sys.exit(2)
            return len(data)


def guard_streams() -> None:
    """From now on a result that cannot be written ends ldsx with one line and status 2."""
    for number, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:  # closed, so the next file opened would take its number
            os.dup2(os.open(os.devnull, os.O_RDONLY), number)
    sys.stdout, sys.stderr = _guarded(1, sys.stdout), _guarded(2, sys.stderr)


def _guarded(number: int, old: TextIO | None) -> TextIO:
    raw = _Stream(number, "w", closefd=False)
    encoding, by_line = old.encoding if old else None, number == 2 or raw.isatty()
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding, "replace", line_buffering=by_line)


def console(stderr: bool = False) -> Console:
    """A console that takes strings as text, never as markup."""
    from rich.console import Console

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if is_terminal else _PIPE_WIDTH
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


class Segment(NamedTuple):
    text: str
    style: str = ""
    """In Rich's words."""


def print_styled(parts: Sequence[Segment], stderr: bool) -> None:
    """A pipe gets plain text, and does not pay for importing Rich."""
    stream = sys.stderr if stderr else sys.stdout
    if not (stream.isatty() or os.environ.get("FORCE_COLOR") or os.environ.get("TTY_COMPATIBLE")):
        stream.write(printable("".join(part.text for part in parts)))
        return
    from rich import segment
    from rich.style import Style

    styled = [segment.Segment(printable(text), Style.parse(style)) for text, style in parts]
    console(stderr).print(segment.Segments(styled), end="", crop=False)


def cell_len(text: str) -> int:
    """How many columns of a terminal it takes."""
    if text.isascii():
        return len(text)
    from rich import cells

    return cells.cell_len(text)


def print_json(value: Any) -> None:
    """Indented for a person at a terminal; compact, and three times quicker, for a pipe."""
    print(json.dumps(to_plain(value), indent=2 if sys.stdout.isatty() else None))


@contextmanager
def showing_progress() -> Iterator[None]:
    """On one line of a terminal, which the next stage, a complaint or the result replaces."""
    with listening(_show_stage if sys.stderr.isatty() else lambda _: None):
        try:
            yield
        finally:
            _show_stage("")


def _show_stage(stage: str) -> None:
    global _stage
    if stage or _stage:
        print(f"\r\x1b[K{printable(_stage := stage)[:78]}", end="", file=sys.stderr, flush=True)


def complain(message: str) -> None:
    _show_stage("")
    sys.stdout.flush()  # the two may share a file
    print(f"ldsx: {printable(message)}", file=sys.stderr)
