"""Stands in for a dialog that is still being prepared."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ldsx.draw.picture import Row, words
from ldsx_tui.dialogs.base import Dialog


class Waiting(Dialog):
    """It keeps what is typed meanwhile, which would otherwise be taken for commands."""

    inline = True

    def __init__(self, doing: str, abandon: Callable[[], object]) -> None:
        self._doing, self._abandon = doing, abandon
        self.keys: list[str] = []
        self.stage = ""
        """How far the work has come, if it says."""

    def press(self, key: str) -> None:
        self.keys.append(key)

    def cancel(self) -> None:
        self._abandon()
        self.close()

    def draw(self, width: int, height: int) -> tuple[Sequence[Row], int | None]:
        doing = ": ".join(filter(None, (self._doing, self.stage)))
        return [(words(f" {doing}… "), words("Escape gives up", "muted"))], None
