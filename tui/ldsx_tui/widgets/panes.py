"""A one-row bar, and a scrolling pane of rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, cast

from textual import events
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from ldsx.draw.picture import Picture, Row, Run, gap, row_width
from ldsx_tui.themes import CHROME, CURSOR, PAPER, Look, Wash


class _HasLook(Protocol):
    look: Look


def look_of(widget: Widget) -> Look:
    return cast(_HasLook, widget.screen).look


class Bar(Widget):
    """Words at the left and at the right."""

    def __init__(self, id: str, wash: Wash = CHROME) -> None:
        super().__init__(id=id)
        self.resized: Callable[[], object] = lambda: None
        self._wash = wash
        self._left: Row = ()
        self._right: Row = ()
        self._clicks: Mapping[Run, Callable[[], object]] = {}

    def show(
        self,
        left: Sequence[Run],
        right: Sequence[Run] = (),
        clicks: Mapping[Run, Callable[[], object]] | None = None,
    ) -> None:
        """The right side is dropped where both do not fit."""
        self._clicks = clicks or {}
        if (tuple(left), tuple(right)) != (self._left, self._right):
            self._left, self._right = tuple(left), tuple(right)
            self.refresh()

    @property
    def row(self) -> Row:
        spare = self.size.width - row_width(self._left) - row_width(self._right)
        return (*self._left, gap(spare), *self._right) if spare >= 0 else self._left

    def render_line(self, y: int) -> Strip:
        look = look_of(self)
        strip = look.ended(look.strip(self.row, self._wash), self.size.width, self._wash)
        return look.fitted(strip, self.size.width, self._wash)

    def on_resize(self) -> None:
        self.resized()

    def on_click(self, event: events.Click) -> None:
        if (run := Picture((self.row,)).run_at(event.x, 0)) and run in self._clicks:
            self._clicks[run]()


class Scrolling(ScrollView, can_focus=False):
    def scroll_now(self, y: float) -> None:
        self.scroll_target_y = self.scroll_y = y

    def reveal(self, y: int, margin: int = 0) -> None:
        top, height = self.scroll_offset.y, self.size.height
        margin = min(margin, (height - 1) // 2)
        self.scroll_now(y=min(max(top, y + margin + 1 - height), y - margin))


class Rows(Scrolling):
    """Any number of rows, each made when it comes into view."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.count = 0
        self.selected: int | None = None
        self.clicked: Callable[[int, Run | None], object] = lambda row, run: None
        self.resized: Callable[[], object] = lambda: None
        self._row: Callable[[int], Row] = lambda _: ()
        self._painted: dict[int, Row] = {}

    @property
    def inner_width(self) -> int:
        """Less a margin and the scroll bar, so that a picture need not change when one appears."""
        return max(self.size.width - 2, 1)

    def show(self, count: int, row: Callable[[int], Row], selected: int | None = None) -> None:
        moved = selected != self.selected
        self.count, self._row, self.selected = count, row, selected
        self.virtual_size = Size(0, count)
        self.scroll_now(y=self.scroll_y)
        if moved and selected is not None:
            self.reveal(selected, 1)
        top = self.scroll_offset.y
        for y in range(top, top + self.size.height):  # painting a row costs more than making it
            if self._painted.get(y - top) != self._whole_row(y):
                self.refresh_line(y)

    def _whole_row(self, y: int) -> Row:
        lead = Run("▶" if y == self.selected else " ", "blue")
        return (lead, *self._row(y)) if y < self.count else ()

    def show_rows(self, rows: Sequence[Row], selected: int | None = None) -> None:
        self.show(len(rows), rows.__getitem__, selected)

    def render_line(self, y: int) -> Strip:
        at = y + self.scroll_offset.y
        look, wash = look_of(self), CURSOR if at == self.selected else PAPER
        row = self._painted[y] = self._whole_row(at)
        strip = look.ended(look.strip(row, wash), self.inner_width + 1, wash)
        return look.fitted(strip, self.size.width, wash)

    def _under(self, event: events.MouseEvent) -> tuple[int, Run | None] | None:
        offset = event.get_content_offset(self)
        if offset is None or (y := offset.y + self.scroll_offset.y) >= self.count:
            return None
        return y, Picture((self._row(y),)).run_at(offset.x - 1, 0)

    def on_click(self, event: events.Click) -> None:
        if found := self._under(event):
            self.clicked(*found)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        _, run = self._under(event) or (0, None)
        self.tooltip = Content(run.tip) if run and run.tip else None

    def on_resize(self) -> None:
        if self.selected is not None:
            self.reveal(self.selected, 1)
        self.resized()
