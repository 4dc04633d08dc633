"""The rows of a comparison, as `ldsx compare` has them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import ldsx
from ldsx.draw.picture import Ink, Row, Run, one_line, shorten, width_of, words, wrapped
from ldsx.session import Input, Session, Settings

if TYPE_CHECKING:
    from ldsx import Comparison

_INKS: dict[int, Ink] = {1: "good", 0: "text", -1: "error"}
_NARROWEST = 9


class Contest(NamedTuple):
    """What is compared."""

    inputs: tuple[Input, ...]
    settings: Settings
    first_settings: Settings
    """Those that the app started with. If the user has changed them, each has its rows."""

    def run(self) -> Comparison:
        now, first = self.settings, self.first_settings
        if self.inputs[1:] or now == first:
            return ldsx.compare([Session(each, now) for each in self.inputs])
        if now.options == first.options:
            return ldsx.compare([Session(self.inputs[0], first)], against=now)
        found = ldsx.compare([Session(self.inputs[0], each) for each in (first, now)])
        titles = "as it stands", "what if"
        rows = (
            replace(row, title=f"{titles[row.version]} {row.title or ''}".strip())
            for row in found.kernels
        )
        return replace(found, kernels=tuple(rows))


def comparison_rows(comparison: Comparison, width: int) -> Iterator[Row]:
    table = comparison.table()
    # The header names the kernel, if there is only one.
    first = int(len({each.name for each in comparison.kernels}) == 1 < len(comparison.kernels))
    grid: list[list[tuple[str, Ink]]] = [[(text, "muted") for text in table.headings[first:]]]
    grid += (
        [(one_line(each.text), _INKS[each.change]) for each in row[first:]] for row in table.rows
    )
    numeric = table.numeric[first:]
    widths = [max(width_of(text) for text, _ in column) for column in zip(*grid, strict=True)]
    between = " " * (2 if sum(widths) + 2 * len(widths) <= width else 1)
    _narrow(widths, numeric, width - len(between) * len(widths))

    def cell(text: str, ink: Ink, size: int, is_number: bool) -> Run:
        gap = " " * (size - width_of(text := shorten(text, size)))
        return Run((gap + text if is_number else text + gap) + between, ink)

    for row in grid:
        yield tuple(map(cell, *zip(*row, strict=True), widths, numeric))
    if found := comparison.first_difference:
        yield ()
        yield (words(f"They first differ at step {found.index}.", bold=True),)
        for sign, name, effects in zip("-+", found.passes, found.effects, strict=True):
            yield (words(f"{sign} {name or '(no more steps)'}"),)
            yield from (row for each in effects for row in wrapped(each, width, "purple", "  ◆ "))
    yield ()
    yield from (row for note in comparison.footnotes() for row in wrapped(note, width, "muted"))


def _narrow(widths: list[int], numeric: Sequence[bool], room: int) -> None:
    """The widest columns of words give way. Figures never do."""
    texts = [at for at, is_number in enumerate(numeric) if not is_number]
    while sum(widths) > room and widths[widest := max(texts, key=widths.__getitem__)] > _NARROWEST:
        widths[widest] -= 1
