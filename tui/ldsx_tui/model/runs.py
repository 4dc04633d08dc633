"""Runs of a kernel on a GPU, and how each compares with those before it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.segment import Segment

from ldsx.compiler.worker import Job
from ldsx.document import Document
from ldsx.draw.picture import Ink, Row, Run, flowed, words, wrapped
from ldsx.gpu import (
    Argument,
    RunResult,
    RunSettings,
    compare_timings,
    list_arguments,
    render_result,
)
from ldsx.lds.kernels import Kernel
from ldsx_tui.model.wishes import Settings

_INKS: dict[str, Ink] = {"red": "error", "yellow": "warning", "green": "good", "cyan": "teal"}


@dataclass(frozen=True, slots=True)
class PastRun:
    number: int
    clock: str
    given: str
    """What the user typed in the form, and which version of the file it was."""
    result: RunResult


def arguments_of(
    document: Document, kernel: Kernel, settings: Settings, job: Job
) -> Sequence[Argument]:
    given = RunSettings(pipeline=settings.pipeline, opt=settings.opt)
    return list_arguments(document, kernel, given, job)


def run_rows(runs: Sequence[PastRun], width: int) -> Iterator[Row]:
    """The latest run in full, and before that the timed ones, newest first."""
    *earlier, latest = runs
    result = latest.result
    if result.cause:
        yield from wrapped(f"Nothing was timed: {result.cause}", width, "warning", "▲ ")
    if timing := result.timing:
        yield from flowed(_phrases(latest, True), width)
        for past in reversed(earlier):
            if past.result.timing:
                speedup = compare_timings(past.result.timing, timing)
                ink: Ink = "muted"
                if speedup and speedup.clear:
                    ink = "good" if speedup.ratio > 1 else "warning"
                verdict = (
                    f"run {latest.number}: {speedup or 'too few or too short launches to compare'}"
                )
                yield from flowed([*_phrases(past, False), [words(verdict, ink)]], width)
        yield ()
    console = Console(width=width, markup=False, highlight=False, emoji=False)
    for line in console.render_lines(render_result(result), pad=False):
        yield tuple(map(_as_run, line))


def _phrases(run: PastRun, bold: bool) -> list[list[Run]]:
    assert run.result.timing
    return [
        [words(f"run {run.number}", bold=bold), words(f" {run.clock}", "muted")],
        [words(f"{run.result.timing.median_us:,.2f} µs", bold=bold)],
        [words(run.given, "muted")],
    ]


def _as_run(segment: Segment) -> Run:
    style = segment.style
    ink: Ink = _INKS.get(style.color.name, "text") if style and style.color else "text"
    return words(segment.text, "muted" if style and style.dim else ink, bool(style and style.bold))
