"""Runs of a kernel on a GPU, and how each compares with those before it."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.segment import Segment

from ldsx import Document, Kernel
from ldsx.base.cancel import CancelToken
from ldsx.draw.picture import Ink, Row, Run, flowed, words, wrapped
from ldsx.gpu import (
    Argument,
    RunResult,
    RunSettings,
    Speedup,
    compare_timings,
    list_arguments,
    render_result,
)
from ldsx.session import Settings

_INKS: dict[str, Ink] = {"red": "error", "yellow": "warning", "green": "good", "cyan": "teal"}


_MOST_COMPARED = 8


@dataclass(frozen=True, slots=True)
class PastRun:
    number: int
    clock: str
    given: str
    """The file, and what the user typed in the form."""
    result: RunResult
    speedups: Mapping[int, Speedup | None]
    """Over the latest timed runs before it, by their numbers."""


def recorded(result: RunResult, given: str, earlier: Sequence[PastRun]) -> PastRun:
    timed = [(run.number, run.result.timing) for run in earlier if run.result.timing]
    speedups = {
        number: compare_timings(timing, result.timing)
        for number, timing in timed[-_MOST_COMPARED:]
        if result.timing
    }
    return PastRun(len(earlier) + 1, time.strftime("%H:%M:%S"), given, result, speedups)


def arguments_of(
    document: Document, kernel: Kernel, settings: Settings, job: CancelToken
) -> Sequence[Argument]:
    given = RunSettings(pipeline=settings.pipeline, opt=settings.opt)
    return list_arguments(document, kernel, given, job)


def run_rows(runs: Sequence[PastRun], width: int) -> Iterator[Row]:
    """The latest run in full, and before that the timed ones, newest first."""
    latest = runs[-1]
    result = latest.result
    if result.cause:
        yield from wrapped(f"Nothing was timed: {result.cause}", width, "warning", "▲ ")
    if result.timing:
        yield from flowed(_phrases(latest, True), width)
        for number, speedup in reversed(list(latest.speedups.items())):
            ink: Ink = "muted"
            if speedup and speedup.clear:
                ink = "good" if speedup.ratio > 1 else "warning"
            verdict = (
                f"run {latest.number}: {speedup or 'too few or too short launches to compare'}"
            )
            yield from flowed([*_phrases(runs[number - 1], False), [words(verdict, ink)]], width)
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
