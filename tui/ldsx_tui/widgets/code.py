"""The code pane: IR with a cursor, a gutter, and findings between its lines."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from textual import events
from textual.geometry import Size
from textual.strip import Strip

from ldsx.assist import Token, first_use, names_in
from ldsx.draw.picture import MARKS, SEVERITY_INKS, Ink, Row, Run, gap, row_width, width_of, wrapped
from ldsx_tui.model.listings import EMPTY, Cell, CodeListing
from ldsx_tui.themes import CURSOR, PAPER, Wash
from ldsx_tui.widgets.highlighting import highlighted, shown
from ldsx_tui.widgets.panes import Scrolling, look_of

_WASHES: dict[str, Wash] = {"+": ("good", 0.13), "-": ("error", 0.13)}
_LIT: Wash = ("warning", 0.1)
_MOST_NOTES, _TALLEST_NOTE = 100, 4


@dataclass(frozen=True, slots=True)
class Decor:
    """All that is drawn around the text, by line."""

    marks: Mapping[int, str] = field(default_factory=dict)
    """The worst severity there."""
    notes: Sequence[tuple[int, str, str]] = ()
    """A line, a severity, and the words that go under that line."""
    margin: Callable[[int], Row] = lambda line: ()
    inks: Mapping[str, Ink] = field(default_factory=dict)
    span: range = range(0)
    lit: Collection[int] = ()
    partners: Sequence[int] = ()
    """The lines of a loose left side that go with the cursor's."""
    search: re.Pattern[str] | None = None


class Code(Scrolling):
    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.listing = CodeListing([""])
        self.decor = Decor()
        self.row = 0
        self.turn = 0
        """Which of the row's names the cursor is on."""
        self.pan = 0
        self.moved: Callable[[], object] = lambda: None
        self.activated: Callable[[], object] = lambda: None
        self._slid = False
        """The user set `pan`, so it outlasts a move of the cursor."""
        self._note_rows: list[Row] = []
        self._note_ys: list[int] = []
        self._note_owners: list[int] = []
        self._strips: dict[tuple[int, bool], Strip] = {}

    @property
    def line(self) -> int:
        return self.listing.line_near(self.row)

    @property
    def name_at_cursor(self) -> str | None:
        text, names = self._names(self.row)
        return next((text[n.start : n.end] for n in names[self.turn : self.turn + 1]), None)

    def show(self, listing: CodeListing, line: int | None, place: int | None = None) -> None:
        """Change the text, with the cursor at the same height unless `place` gives another."""
        place = self._y_of(self.row) - self.scroll_offset.y if place is None else place
        stays = line is None and listing.lines is self.listing.lines
        line, decor = line or self.line, self.decor if stays else Decor(search=self.decor.search)
        self.listing, self.decor, self.row = listing, decor, listing.row_of(line)
        if not stays:
            self.turn, self.pan = self._first_turn(), 0
        self._lay_out(min(max(place, 0), max(self.size.height - 1, place)))
        self.reveal(self._y_of(self.row))

    def decorate(self, **changes: Any) -> None:
        old, self.decor = self.decor, replace(self.decor, **changes)
        if self.decor.notes != old.notes:
            self._lay_out(self._y_of(self.row) - self.scroll_offset.y)
        elif replace(self.decor, marks=old.marks, lit=old.lit) != old:
            self.redraw()
        else:
            self._redraw_where_marked_otherwise(old)

    def _redraw_where_marked_otherwise(self, old: Decor) -> None:
        """Each slice of checking brings new marks, nearly all for lines that are out of view."""
        new, top, kept = self.decor, self.scroll_offset.y, {}
        for y in range(top, top + self.size.height):
            row, note = self._at(y)
            if note or row >= len(self.listing):
                continue
            line, key = self.listing.cell(row).number or 0, (row, row == self.row)
            if (old.marks.get(line), line in old.lit) != (new.marks.get(line), line in new.lit):
                self.refresh_line(y)
            elif key in self._strips:
                kept[key] = self._strips[key]
        self._strips = kept

    def redraw(self) -> None:
        self._strips.clear()
        self.refresh()

    def go(self, row: int, turn: int | None = None, *, steady: bool = False) -> None:
        """Move the cursor. A far jump puts it a third of the way down; `steady` never scrolls."""
        before, self.row = self.row, max(0, min(row, len(self.listing) - 1))
        self.turn = self._first_turn() if turn is None else turn
        self._strips.pop((self.row, True), None)
        y, top, height = self._y_of(self.row), self.scroll_offset.y, self.size.height
        if abs(self.row - before) > height and not top <= y < top + height:
            self.scroll_now(y=y - height // 3)
        if not steady:
            self.reveal(self._y_of(self.row + 1) - 1, 2)
            self.reveal(y, 2)
            if turn is not None:
                self._pan_to_name()
            elif not self._slid:
                self._set_pan(0)
        if self.listing.loose:
            self.redraw()
        self.refresh_line(self._y_of(before))
        self.refresh_line(y)
        self.moved()

    def page(self, direction: int) -> None:
        rows = direction * max(1, self.size.height - 2)
        self.scroll_now(y=self.scroll_y + rows)
        self.go(self.row + rows)

    def next_name(self, direction: int) -> None:
        """Past the last name, the text itself slides."""
        if 0 <= self.turn + direction < len(self._names(self.row)[1]):
            self.go(self.row, self.turn + direction)
        else:
            self.slide(direction)

    def slide(self, direction: int) -> None:
        top = self._at(self.scroll_offset.y)[0]
        rows = range(top, min(top + self.size.height, len(self.listing)))
        sides = [*map(self.listing.cell, rows), *(self.listing.left or ())[rows.start : rows.stop]]
        longest = max((width_of(shown(cell.text)) for cell in sides), default=0)
        self._set_pan(min(self.pan + direction * 16, longest - self._text_width + 1))
        self._slid = bool(self.pan)

    def reveal_columns(self, start: int, end: int) -> None:
        self._slid = False
        if end <= self._text_width:
            self._set_pan(0)
        elif start < self.pan or end > self.pan + self._text_width:
            self._set_pan(min(start, end + 8 - self._text_width))

    def _set_pan(self, pan: int) -> None:
        if max(pan, 0) != self.pan:
            self.pan = max(pan, 0)
            self.redraw()

    def _pan_to_name(self) -> None:
        text, names = self._names(self.row)
        for name in names[self.turn : self.turn + 1]:
            self.reveal_columns(width_of(text[: name.start]), width_of(text[: name.end]))

    def _names(self, row: int) -> tuple[str, list[Token]]:
        text = shown(self.listing.cell(row).text)
        return text, names_in(text, self.listing.language)

    def _first_turn(self) -> int:
        return first_use(shown(self.listing.cell(self.row).text), self.listing.language)

    @property
    def _digits(self) -> int:
        return max(2, len(str(max(len(self.listing), len(self.listing.left or ())))))

    @property
    def _left_width(self) -> int:
        return self.size.width // 2 if self.listing.left else 0

    @property
    def _text_width(self) -> int:
        return max(1, self.size.width - 1 - self._left_width - self._digits - 4)

    def _lay_out(self, place: int) -> None:
        """Put the notes between the rows, and the cursor `place` rows down the pane."""
        self._note_rows, self._note_ys, self._note_owners = [], [], []
        for line, severity, said in () if self.listing.left else self.decor.notes[:_MOST_NOTES]:
            owner, lead = self.listing.row_of(line), f"{MARKS[severity]} "
            rows = wrapped(said[:800], max(self._text_width - 2, 20), SEVERITY_INKS[severity], lead)
            for row in islice(rows, _TALLEST_NOTE):
                self._note_ys.append(owner + len(self._note_rows) + 1)
                self._note_owners.append(owner)
                self._note_rows.append(row)
        self.virtual_size = Size(0, len(self.listing) + len(self._note_rows))
        self.scroll_now(y=self._y_of(self.row) - place)
        self.redraw()

    def _y_of(self, row: int) -> int:
        return row + bisect_left(self._note_owners, row)

    def _at(self, y: int) -> tuple[int, Row | None]:
        """The listing's row at a height, and the note's if that is what is there."""
        above = bisect_left(self._note_ys, y)
        if self._note_ys[above : above + 1] == [y]:
            return self._note_owners[above], self._note_rows[above]
        return y - above, None

    def on_resize(self) -> None:
        self._lay_out(self._y_of(self.row) - self.scroll_offset.y)
        self.reveal(self._y_of(self.row), 2)

    def on_click(self, event: events.Click) -> None:
        row, note = self._at(event.y + self.scroll_offset.y)
        if row >= len(self.listing):
            return
        text, names = self._names(row)
        column = event.x - self._left_width - self._digits - 4 + self.pan
        spans = ((width_of(text[: n.start]), width_of(text[: n.end])) for n in names)
        turn = next((i for i, (start, end) in enumerate(spans) if start <= column < end), None)
        self.go(row, None if note else turn, steady=True)
        if turn is not None and not note and (event.chain == 2 or event.ctrl):
            self.activated()

    def on_mouse_scroll_right(self) -> None:
        self.slide(1)

    def on_mouse_scroll_left(self) -> None:
        self.slide(-1)

    def render_line(self, y: int) -> Strip:
        look, width = look_of(self), self.size.width
        row, note = self._at(y + self.scroll_offset.y)
        if note:
            return look.fitted(look.strip((gap(self._digits + 6), *note)), width)
        key = row, row == self.row
        if key not in self._strips:
            if len(self._strips) > 1000:
                self._strips.clear()
            self._strips[key] = look.fitted(self._render_row(row), width)
        return self._strips[key]

    def _render_row(self, row: int) -> Strip:
        listing, decor, split = self.listing, self.decor, self._left_width
        cell = listing.cell(row) if row < len(listing) else EMPTY
        right = self._render_cell(cell, self.size.width - 1 - split, row == self.row)
        if not listing.left:
            return right
        at = row
        if listing.loose:  # the left side slides, to keep the op's origin beside the cursor
            at += (decor.partners[0] - 1 if decor.partners else 0) - self.row
        old = listing.left[at] if 0 <= at < len(listing.left) else EMPTY
        look, lit = look_of(self), old.number in decor.partners
        wash = CURSOR if lit else _WASHES.get(old.change, PAPER)
        gutter = (
            Run(f"{old.number or '':>{self._digits}}", "faint"),
            Run(f"{'┃' if lit else old.change} ", "blue" if lit else "error"),
        )
        parts = highlighted(shown(old.text), listing.left_language, look.palette, {})
        body = look.fitted(look.washed(parts, wash), split - self._digits - 3, wash, self.pan)
        return Strip.join([look.strip(gutter, wash), body, look.strip((Run("│", "faint"),)), right])

    def _render_cell(self, cell: Cell, width: int, current: bool) -> Strip:
        look, decor, line = look_of(self), self.decor, cell.number or 0
        lit, severity = line in decor.lit, decor.marks.get(line)
        wash = CURSOR if current else _WASHES.get(cell.change, _LIT if lit else PAPER)
        side = Run("┃", "warning") if lit else Run(" ")
        if cell.change != " ":
            side = Run(cell.change, "good" if cell.change == "+" else "error", bold=True)
        gutter = (
            Run("▶" if current else " ", "blue"),
            Run(f"{line or '':>{self._digits}}", "text" if current else "faint", bold=current),
            Run(MARKS[severity], SEVERITY_INKS[severity]) if severity else Run(" "),
            side,
            Run(" "),
        )
        text, room = shown(cell.text), width - self._digits - 4
        inks = {k: v for k, v in decor.inks.items() if k[0] == "@" or line in decor.span}
        chosen = self.name_at_cursor if current else None
        parts = highlighted(text, self.listing.language, look.palette, inks, chosen, decor.search)
        margin = (gap(1), *words) if (words := decor.margin(line)) else ()
        if row_width(margin) > room // 3:
            margin = ()
        if width_of(text) - self.pan > room - row_width(margin):
            margin = (Run("…", "faint"), *margin)
        body = look.fitted(look.washed(parts, wash), room - row_width(margin), wash, self.pan)
        return Strip.join([look.strip(gutter, wash), body, look.strip(margin, wash)])
