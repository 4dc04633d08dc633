"""The rows of the code pane: one text, a diff, or two texts side by side."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ldsx.steps import Step


class Cell(NamedTuple):
    number: int | None
    text: str
    change: str = " "
    """`+`, `-` or a blank."""


EMPTY = Cell(None, "")


@dataclass(frozen=True, slots=True, eq=False)
class CodeListing:
    """Rows count from 0. Lines are those of `lines`, and count from 1."""

    lines: Sequence[str]
    language: str = "mlir"
    cells: Sequence[Cell] | None = None
    """For a comparison, each row of the newer text's side."""
    left: Sequence[Cell] | None = None
    left_language: str = "mlir"
    loose: bool = False
    """The sides are in different languages, so their rows do not pair."""
    rows: dict[int, int] = field(default_factory=dict)
    changes: tuple[int, ...] = ()
    """The first row of each run of changes."""
    added: int = 0
    removed: int = 0

    def __len__(self) -> int:
        return len(self.cells or self.lines)

    def cell(self, row: int) -> Cell:
        return self.cells[row] if self.cells else Cell(row + 1, self.lines[row])

    def row_of(self, line: int) -> int:
        line = max(1, min(line, len(self.lines)))
        return self.rows.get(line, 0) if self.cells else line - 1

    def line_near(self, row: int) -> int:
        """A removed row stands for the line after it."""
        numbers = (self.cell(at).number for at in range(row, len(self)))
        return next(filter(None, numbers), len(self.lines))


def diff_listing(step: Step, base: int | None, lines: Sequence[str], beside: bool) -> CodeListing:
    diff, language = step.steps.diff(step.index, base), step.language
    before = diff.before.split("\n")
    left: list[Cell] = []
    right: list[Cell] = []
    changes = []
    for same, group in groupby(diff.lines, lambda each: each.kind == " "):
        run = list(group)
        if not same:
            changes.append(len(right))
        if not beside:
            right += (Cell(each.new, each.text, each.kind) for each in run)
        elif same:
            left += (Cell(each.old, before[each.old - 1]) if each.old else EMPTY for each in run)
            right += (Cell(each.new, each.text) for each in run)
        else:
            removed = (Cell(each.old, each.text, "-") for each in run if each.kind == "-")
            added = (Cell(each.new, each.text, "+") for each in run if each.kind == "+")
            for old, new in zip_longest(removed, added, fillvalue=EMPTY):
                left.append(old)
                right.append(new)
    rows = {cell.number: row for row, cell in enumerate(right) if cell.number}
    counts = tuple(changes), diff.added, diff.removed
    return CodeListing(lines, language, right, left or None, language, False, rows, *counts)


def loose_listing(
    old: Sequence[str], old_language: str, new: Sequence[str], language: str
) -> CodeListing:
    left = [Cell(number, text) for number, text in enumerate(old, 1)]
    return CodeListing(new, language, None, left, old_language, True)
