"""The box in which a dialog floats over the panes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from textual import events
from textual.strip import Strip
from textual.widget import Widget

from ldsx.draw.picture import Row, Run, one_line, row_width, shorten, words
from ldsx_tui.dialogs.base import Dialog, Hints
from ldsx_tui.themes import CHROME, CURSOR, Wash
from ldsx_tui.widgets.panes import look_of


def _hint_runs(hints: Hints, width: int) -> list[Run]:
    """Every key is shown, and the longest explanations give way."""
    for most in range(width, 0, -1):
        runs = [
            run
            for key, does in hints
            for run in (
                Run(f" {key}", "blue", bold=True),
                words(f" {shorten(one_line(does), most)} ", "muted"),
            )
        ]
        if row_width(runs) <= width:
            break
    return runs


class Overlay(Widget):
    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.clicked: Callable[[int], object] = lambda row: None
        self.scrolled: Callable[[str], object] = lambda key: None
        self._lines: list[Strip] = []

    def show(self, dialog: Dialog) -> None:
        columns, lines = self.screen.size
        width = max(min(dialog.widest + 4, columns), 20)
        rows, selected = dialog.draw(width - 4, max(lines - 4, 3))
        hints = _hint_runs([*dialog.hints, ("esc", "close")], width - 3)
        title = Run(f" {shorten(one_line(dialog.title), width - 6)} ", bold=True)
        body = (self._row(row, width, at == selected) for at, row in enumerate(rows))
        self._lines = [self._edge("╭╮", [title], width), *body, self._edge("╰╯", hints, width)]
        self._place((columns - width) // 2, min(3, max(1, (lines - len(rows) - 2) // 2)), width)

    def show_message(self, rows: Sequence[Row]) -> None:
        """Rows that cover the footer and grow upwards."""
        look, (columns, lines) = look_of(self), self.screen.size
        self._lines = [look.fitted(look.strip(row, CHROME), columns, CHROME) for row in rows]
        self._place(0, lines - len(rows), columns)

    def _place(self, x: int, y: int, width: int) -> None:
        self.styles.offset = x, y
        self.styles.width, self.styles.height = width, len(self._lines)
        self.display = True
        self.refresh()

    def _edge(self, corners: str, inside: Sequence[Run], width: int) -> Strip:
        look = look_of(self)
        rule = Run("─" * max(0, width - row_width(inside) - 3), "blue")
        strip = look.strip((Run(f"{corners[0]}─", "blue"), *inside, rule), CHROME)
        return look.fitted(strip, width - 1, CHROME) + look.strip(
            (Run(corners[1], "blue"),), CHROME
        )

    def _row(self, row: Row, width: int, selected: bool) -> Strip:
        look = look_of(self)
        wash: Wash = (CURSOR[0], 0.26) if selected else CHROME
        side = look.strip((Run("│", "blue"),), CHROME)
        inside = look.strip((Run("▶" if selected else " ", "blue"), *row), wash)
        inside = look.ended(inside, width - 3, wash)
        return Strip.join([side, look.fitted(inside, width - 2, wash), side])

    def render_line(self, y: int) -> Strip:
        return self._lines[y] if y < len(self._lines) else Strip.blank(self.size.width)

    def on_click(self, event: events.Click) -> None:
        if 0 < event.y < len(self._lines) - 1:
            self.clicked(event.y - 1)

    def on_mouse_scroll_down(self) -> None:
        self.scrolled("down")

    def on_mouse_scroll_up(self) -> None:
        self.scrolled("up")
