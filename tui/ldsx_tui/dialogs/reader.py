"""Pages to read, such as the help or the preview of a fix."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ldsx.draw.picture import Row
from ldsx_tui.dialogs.base import Dialog, stepped


class Reader(Dialog):
    """Each page draws itself at a width. `accepted` gets the position of the one in view."""

    widest = 132

    def __init__(
        self,
        title: str,
        pages: Sequence[Callable[[int], Sequence[Row]]],
        accepted: Callable[[int], object] | None = None,
        verb: str = "",
    ) -> None:
        self._title, self._pages, self._accepted = title, pages, accepted
        self._page = self._top = self._hidden = 0
        self._verb = verb
        self._turn(0)

    def _turn(self, by: int) -> None:
        count = len(self._pages)
        self._page, self._top = (self._page + by) % count, 0
        self.title = self._title + f" {self._page + 1} of {count}" * (count > 1)

    def press(self, key: str) -> None:
        key = {"j": "down", "k": "up", " ": "pagedown"}.get(key, key)
        if (top := stepped(key, self._top, self._hidden + 1)) is not None:
            self._top = top
        elif key in ("tab", "right", "left"):
            self._turn(-1 if key == "left" else 1)
        elif key in ("enter", "q", "?"):
            self.close()
            if key == "enter" and self._accepted:
                self._accepted(self._page)

    def draw(self, width: int, height: int) -> tuple[Sequence[Row], int | None]:
        rows = self._pages[self._page](width)
        self._hidden = max(0, len(rows) - height)
        self._top = min(self._top, self._hidden)
        self.hints = [
            *[("enter", self._verb)] * bool(self._accepted),
            *[("tab", "next")] * (len(self._pages) > 1),
            *[("↑↓", f"scroll ({self._hidden - self._top} more)")] * bool(self._hidden),
        ]
        return rows[self._top : self._top + height], None
