"""The picture model: rows of runs on a grid of character cells."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from ldsx.base.plain import printable
from ldsx.base.records import record

Ink = Literal[
    "text", "muted", "faint", "error", "warning", "good",
    "blue", "orange", "green", "purple", "teal", "pink",
]  # fmt: skip
HUES: tuple[Ink, ...] = ("blue", "orange", "green", "purple", "teal", "pink")

Shape = Literal["text", "block", "tint", "hatch", "span", "rule", "mark", "tick"]
Range = tuple[int, int]

MIN_WIDTH = 40
GUTTER = 10
MARKS = {"error": "✖", "warning": "▲", "note": "•"}
SEVERITY_INKS: dict[str, Ink] = {"error": "error", "warning": "warning", "note": "muted"}
VERDICTS: dict[str, tuple[str, Ink]] = {
    "faulty": ("✖ faulty", "error"),
    "proved": ("✔ proved", "good"),
    "tested": ("✔ tested", "good"),
    "incomplete": ("? incomplete", "warning"),
}
_FILLS: dict[Shape, str] = {
    "block": "█",
    "tint": "░",
    "hatch": "╱",
    "span": "─",
    "rule": "─",
    "mark": "━",
}


class Run(NamedTuple):
    """Some cells of a row. A tuple, since a large map makes thousands."""

    text: str
    """As plain text shows it: one line, with no control character."""
    ink: Ink = "text"
    shape: Shape = "text"
    label: str = ""
    """The words inside a shape."""
    bold: bool = False
    line: int | None = None
    """The source line that it stands for."""
    tip: str = ""
    buffer: str | None = None
    """The buffer or view that it stands for."""


Row = tuple[Run, ...]


@record()
class Picture:
    rows: tuple[Row, ...]
    title: str = ""

    def run_at(self, column: int, row: int) -> Run | None:
        for run in self.rows[row] if 0 <= row < len(self.rows) else ():
            column -= width_of(run.text)
            if column < 0:
                return run
        return None


def stack(pictures: Sequence[Picture], ruled: int = 0) -> Picture:
    """One above the other, parted by an empty row, or by a rule `ruled` cells wide."""
    between: tuple[Row, ...] = ((), (box(ruled, "rule", "faint"),), ()) if ruled else ((),)
    rows = [row for picture in pictures for row in (*between, *picture.rows)]
    return Picture(tuple(rows[len(between) :]), pictures[0].title if len(pictures) == 1 else "")


def width_of(text: str) -> int:
    if text.isascii() or max(text) < "\u0300":
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def row_width(row: Sequence[Run]) -> int:
    return sum(width_of(run.text) for run in row)


def one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", " ").replace("\t", " ")


def words(text: str, ink: Ink = "text", bold: bool = False, line: int | None = None) -> Run:
    return Run(one_line(text), ink, "text", "", bold, line)


def gap(width: int) -> Run:
    return Run(" " * width)


def gutter(text: str = "", line: int | None = None, ink: Ink = "muted") -> tuple[Run, ...]:
    return (words(f"{text[: GUTTER - 1]:>{GUTTER - 1}} ", ink, line=line),)


def shorten(text: str, width: int) -> str:
    """Cut the middle out, since generated names differ at their ends."""
    if width_of(text) <= width:
        return text
    keep = min(width, len(text)) - 1
    while (
        width_of(cut := f"{text[: keep - keep // 2]}…{text[len(text) - keep // 2 :]}") > width > 1
    ):
        keep -= 1
    return cut


def box(
    width: int,
    shape: Shape,
    ink: Ink,
    labels: Iterable[str] = (),
    *,
    fill: str = "",
    bold: bool = False,
    line: int | None = None,
    tip: str = "",
    buffer: str | None = None,
) -> Run:
    """A shape that holds the first of `labels` that fits."""
    fill = fill or _FILLS[shape]
    edges = 2 * (shape == "span")
    label = next((each for each in map(one_line, labels) if width_of(each) <= width - edges), "")
    spaced = f" {label} " if label and width_of(label) + 4 <= width else label
    spare = width - width_of(spaced)
    text = fill * (spare // 2) + spaced + fill * (spare - spare // 2)
    if shape == "span":
        text = f"└{text[1:-1]}┘" if width > 1 else "╵"
    elif shape == "mark" and width == 1:
        text, shape = "▲", "text"
    return Run(text, ink, shape, label, bold, line, one_line(tip), buffer)


def placed(runs: Iterable[tuple[int, Run]], start: Sequence[Run] = ()) -> Row:
    """A row from runs at their columns, after `start`. One that would overlap is left out."""
    row, at = list(start), 0
    for column, run in sorted(runs, key=lambda each: each[0]):
        if column >= at:
            row += (gap(column - at), run) if column > at else (run,)
            at = column + width_of(run.text)
    return tuple(row)


def flowed(items: Iterable[Sequence[Run]], width: int, between: str = " · ") -> Iterator[Row]:
    """Phrases side by side, on as many rows as they need."""
    row: list[Run] = []
    used = 0
    for item in items:
        size = row_width(item)
        if row and used + len(between) + size > width:
            yield tuple(row)
            row, used = [], 0
        if row:
            row.append(Run(between, "muted"))
            used += len(between)
        row += item
        used += size
    if row:
        yield tuple(row)


def wrapped(
    text: str, width: int, ink: Ink = "text", lead: str = "", line: int | None = None
) -> Iterator[Row]:
    """A sentence, with a hanging indent after `lead`."""
    from textwrap import wrap

    for row in wrap(one_line(text), width, initial_indent=lead, subsequent_indent=" " * len(lead)):
        yield (Run(row, ink, line=line),)


def first_few(items: Sequence[object], most: int) -> str:
    """Such as `3, 5, …`."""
    return ", ".join(map(str, items[:most])) + ", …" * (len(items) > most)


def numbered(numbers: Iterable[int]) -> str:
    """Such as `0-3,8`."""
    groups = groupby(enumerate(sorted(numbers)), lambda each: each[1] - each[0])
    runs = ([number for _, number in group] for _, group in groups)
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
