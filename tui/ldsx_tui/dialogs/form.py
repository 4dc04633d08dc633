"""A form of one-line fields, and a prompt of just one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ldsx import LdsxError
from ldsx.draw.picture import Row, Run, gap, one_line, shorten, width_of, words, wrapped
from ldsx_tui.dialogs.base import Dialog, Field, scrolled_to, stepped


@dataclass(frozen=True, slots=True)
class Question:
    label: str
    field: Field
    help: str = ""
    options: Sequence[str] = ()
    """What the left and right arrows go through."""


class Form(Dialog):
    """`submit` gets the answers in order. If it raises LdsxError, the form stays and says why."""

    def __init__(
        self,
        title: str,
        questions: Sequence[Question],
        submit: Callable[[list[str]], object],
        verb: str = "apply",
    ) -> None:
        self.title, self.questions, self._submit = title, questions, submit
        self.hints = [*[("↑↓", "field")] * (len(questions) > 1), ("enter", verb), ("^u", "clear")]
        self._at = self._top = 0
        self._error = ""

    def press(self, key: str) -> None:
        question, count = self.questions[self._at], len(self.questions)
        self._error = ""
        if key in ("tab", "shift+tab"):
            self._at = (self._at + (1 if key == "tab" else -1)) % count
        elif (at := stepped(key, self._at, count)) is not None:
            self._at = at
        elif key == "enter":
            try:
                self._submit([each.field.text.strip() for each in self.questions])
            except LdsxError as error:
                self._error = str(error)
            else:
                self.close()
        elif key in ("left", "right") and question.options:
            options, text = ["", *question.options], question.field.text
            turn = options.index(text) if text in options else 0
            question.field.set(options[(turn + (1 if key == "right" else -1)) % len(options)])
        else:
            question.field.press(key)

    def paste(self, text: str) -> None:
        self.questions[self._at].field.insert(text)

    def click(self, row: int) -> None:
        if self._top + row < len(self.questions):
            self._at = self._top + row

    def draw(self, width: int, height: int) -> tuple[Sequence[Row], int | None]:
        column = min(max(width_of(each.label) for each in self.questions), width // 3)
        foot = list(wrapped(self._error, width, "error", "✖ "))[:5]
        foot = foot or list(wrapped(self.questions[self._at].help, width, "muted"))[:3]
        foot += [()] * (2 - len(foot))
        room = max(1, height - len(foot) - 1)
        self._top = scrolled_to(self._at, self._top, room)
        rows: list[Row] = []
        for at, each in list(enumerate(self.questions))[self._top : self._top + room]:
            label = shorten(one_line(each.label), column)
            entry = each.field.draw(width - column - 2, at == self._at)
            rows.append((Run(label, "blue"), gap(column + 2 - width_of(label)), *entry))
        below = len(self.questions) - self._top - room
        more = (words(f"… {below} more below", "muted"),) if below > 0 else ()
        return [*rows, more, *foot], self._at - self._top


class Prompt(Dialog):
    inline = True

    def __init__(
        self,
        lead: str,
        hint: str,
        accepted: Callable[[str], object],
        changed: Callable[[str], object] = lambda text: None,
    ) -> None:
        """Leaving with Escape counts as a change to no text."""
        self._lead, self._field = lead, Field(hint=hint)
        self._accepted, self._changed = accepted, changed

    def press(self, key: str) -> None:
        before = self._field.text
        if key == "enter":
            self.close()
            self._accepted(before)
        self._field.press(key)
        if self._field.text != before:
            self._changed(self._field.text)

    def paste(self, text: str) -> None:
        self._field.insert(text)
        self._changed(self._field.text)

    def cancel(self) -> None:
        self.close()
        self._changed("")

    def draw(self, width: int, height: int) -> tuple[Sequence[Row], int | None]:
        return [(Run(f" {self._lead}", "blue", bold=True), *self._field.draw(width - 3))], None
