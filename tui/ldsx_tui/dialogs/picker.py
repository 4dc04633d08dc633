"""A list that narrows as the user types."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ldsx.draw.picture import Row, Run, gap, one_line, row_width, shorten, width_of, words
from ldsx_tui.dialogs.base import Dialog, Field, scrolled_to, stepped

_MOST_ROWS = 16


class Choice(NamedTuple):
    label: str
    detail: str = ""


class Picker(Dialog):
    """`chosen` gets a choice's position. With `typed`, Enter takes text that names no choice."""

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice],
        chosen: Callable[[int], object],
        *,
        at: int = 0,
        typed: Callable[[str], object] | None = None,
        hint: str = "type to narrow the list",
    ) -> None:
        self.title, self._choices, self._chosen, self._typed = title, choices, chosen, typed
        self.hints = [("↑↓", "select"), ("enter", "choose"), *[("tab", "complete")] * bool(typed)]
        self.field = Field(hint=hint)
        longest = max((len(label) + len(detail) for label, detail in choices), default=0)
        self.widest = max(self.widest, longest + 10)
        self._lowered = [choice.label.lower() for choice in choices]
        self.matches: Sequence[int] = range(len(choices))
        self._at, self._top = at, 0

    def _narrow(self) -> None:
        """Whole matches first, then those whose letters are closest together."""
        query = self.field.text.lower().strip()
        self._at = self._top = 0
        if not query:
            self.matches = range(len(self._choices))
            return
        letters = [re.escape(letter) for letter in query.replace(" ", "")]
        pattern = re.compile("".join(f"[^{letter}]*+({letter})" for letter in letters))
        scored = []
        for position, label in enumerate(self._lowered):
            if (start := label.find(query)) >= 0:
                scored.append((0, min(start, 2) // 2, len(label), position))
            elif found := pattern.match(label):
                scored.append((1, found.end() - found.start(1), len(label), position))
        self.matches = [position for *_, position in sorted(scored)]

    def press(self, key: str) -> None:
        before = self.field.text
        if (at := stepped(key, self._at, len(self.matches))) is not None:
            self._at = at
        elif key == "enter":
            self._accept()
        elif key == "tab" and self.matches:
            self.field.set(self._choices[self.matches[self._at]].label)
        else:
            self.field.press(key)
        if self.field.text != before:
            self._narrow()

    def paste(self, text: str) -> None:
        self.field.insert(text)
        self._narrow()

    def click(self, row: int) -> None:
        if 0 <= row - 1 < len(self.matches) - self._top:
            self._at = self._top + row - 1
            self._accept()

    def _accept(self) -> None:
        if self.matches:
            self.close()
            self._chosen(self.matches[self._at])
        elif self._typed and self.field.text.strip():
            self.close()
            self._typed(self.field.text.strip())

    def draw(self, width: int, height: int) -> tuple[Sequence[Row], int | None]:
        room = max(1, min(height - 1, _MOST_ROWS, len(self._choices)))
        self._top = scrolled_to(self._at, self._top, room)
        shown = [self._choices[at] for at in self.matches[self._top : self._top + room]]
        count = f" {len(self.matches):,}/{len(self._choices):,}"
        entry = (Run("› ", "blue"), *self.field.draw(width - len(count) - 2))
        spare = width - row_width(entry) - len(count)
        rows: list[Row] = [(*entry, gap(spare), Run(count, "muted"))]
        column = min(max((width_of(each.label) for each in shown), default=0), width - 14)
        for choice in shown:
            label = shorten(one_line(choice.label), column)
            rows.append(
                (Run(label), gap(column + 2 - width_of(label)), words(choice.detail, "muted"))
            )
        if not shown:
            rows.append(
                (words("Enter takes it as typed." if self._typed else "No match.", "muted"),)
            )
        return rows + [()] * (room + 1 - len(rows)), self._at - self._top + 1 if shown else None
