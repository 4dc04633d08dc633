"""What every dialog has, and the line of text that several let the user edit."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from ldsx.draw.picture import Ink, Row, Run, one_line, width_of, words

Hints = Sequence[tuple[str, str]]


class Dialog(ABC):
    title: str = ""
    hints: Hints = ()
    """Keys, and what they do."""
    widest = 76
    inline = False
    """It is one row, shown in place of the footer."""
    close: Callable[[], None]
    """Set when it is opened."""

    @abstractmethod
    def draw(self, width: int, height: int) -> tuple[Sequence[Row], int | None]:
        """Its rows, and which of them is selected."""

    @abstractmethod
    def press(self, key: str) -> None:
        """A character, or a key's name such as `enter`."""

    def paste(self, text: str) -> None:
        """Text is pasted only where there is a field for it, never taken as keys."""
        return

    def click(self, row: int) -> None:
        return

    def cancel(self) -> None:
        self.close()


def stepped(key: str, at: int, count: int, page: int = 10) -> int | None:
    """Where an arrow or page key moves in a list; None for any other key."""
    by = {"up": -1, "ctrl+p": -1, "down": 1, "ctrl+n": 1, "pageup": -page, "pagedown": page}
    return max(0, min(at + by[key], count - 1)) if key in by else None


def scrolled_to(at: int, top: int, room: int) -> int:
    """The first of `room` rows in view: as near to `top` as still shows row `at`."""
    return min(max(top, at + 1 - room), at)


class Field:
    """One editable line, with a shell's keys."""

    def __init__(self, text: str = "", hint: str = "") -> None:
        self.text, self.hint, self.caret = text, hint, len(text)

    def set(self, text: str) -> None:
        self.text, self.caret = text, len(text)

    def insert(self, text: str) -> None:
        self._replace(self.caret, self.caret, one_line(text))

    def _replace(self, start: int, end: int, text: str = "") -> None:
        self.text = self.text[:start] + text + self.text[end:]
        self.caret = start + len(text)

    def press(self, key: str) -> None:
        at = self.caret
        match key:
            case "left" | "right":
                self.caret = max(0, min(at + (1 if key == "right" else -1), len(self.text)))
            case "home" | "ctrl+a":
                self.caret = 0
            case "end" | "ctrl+e":
                self.caret = len(self.text)
            case "backspace":
                self._replace(max(at - 1, 0), at)
            case "delete" | "ctrl+d":
                self._replace(at, at + 1)
            case "ctrl+u":
                self._replace(0, at)
            case "ctrl+k":
                self._replace(at, len(self.text))
            case "ctrl+w":
                self._replace(len(re.sub(r"(?:\w+|\W)\s*$", "", self.text[:at])), at)
            case _ if len(key) == 1:
                self.insert(key)

    def draw(self, width: int, active: bool = True) -> Row:
        text = self.text or one_line(self.hint)
        ink: Ink = "text" if self.text else "muted"
        if not active:
            return (words(text, ink),)
        before, under = text[: self.caret][-width:], text[self.caret : self.caret + 1] or " "
        while before and width_of(before) >= width - 1:
            before = before[1:]
        after = words(text[self.caret + 1 :], ink)
        return words(before), Run(under, "text", "block", under), after
