"""Adding, removing and reordering passes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ldsx import LdsxError
from ldsx.draw.picture import Row, Run, shorten, words, wrapped
from ldsx.session import Session
from ldsx_tui.dialogs.base import Dialog, scrolled_to, stepped
from ldsx_tui.dialogs.picker import Choice, Picker


class PassEditor(Dialog):
    """`applied` gets the new pipeline, or None for the default one."""

    title = "Passes"
    widest = 110
    hints = (
        ("a", "add"),
        ("e", "edit"),
        ("d", "delete"),
        ("K/J", "move"),
        ("r", "default"),
        ("enter", "apply"),
    )

    def __init__(
        self,
        pipeline: str,
        at: int,
        known: Sequence[Choice],
        ask: Callable[[Dialog], object],
        applied: Callable[[str | None], object],
    ) -> None:
        self.passes = Session.passes_in(pipeline)
        self._known, self._ask, self._applied = known, ask, applied
        self._at, self._top = max(0, min(at, len(self.passes) - 1)), 0
        self._error = ""

    def press(self, key: str) -> None:
        passes, at = self.passes, self._at
        self._error = ""
        key = {"j": "down", "k": "up", "shift+up": "K", "shift+down": "J"}.get(key, key)
        if (to := stepped(key, at, len(passes))) is not None:
            self._at = to
        elif key in ("K", "J") and passes:
            self._at = max(0, min(at + (1 if key == "J" else -1), len(passes) - 1))
            passes.insert(self._at, passes.pop(at))
        elif key in ("d", "delete", "backspace") and passes:
            del passes[at]
            self._at = max(0, min(at, len(passes) - 1))
        elif key == "a":
            self._pick("Add a pass below this one", min(at + 1, len(passes)), 0)
        elif key == "e" and passes:
            self._pick("Edit this pass", at, 1).paste(passes[at])
        elif key in ("enter", "r"):
            self.close()
            self._applied(",".join(passes) if key == "enter" else None)

    def _pick(self, title: str, at: int, replaced: int) -> Picker:
        def put(text: str) -> None:
            try:
                self.passes[at : at + replaced] = Session.passes_in(text)
            except LdsxError as error:
                self._error = str(error)
            self._at = max(0, min(at, len(self.passes) - 1))

        hint = "a name, then any {option=value}"
        picker = Picker(
            title, self._known, lambda i: put(self._known[i].label), typed=put, hint=hint
        )
        picker.widest = self.widest
        self._ask(picker)
        return picker

    def click(self, row: int) -> None:
        self._at = max(0, min(self._top + row, len(self.passes) - 1))

    def draw(self, width: int, height: int) -> tuple[Sequence[Row], int | None]:
        foot = list(wrapped(self._error, width, "error", "✖ "))
        room = max(1, height - len(foot))
        self._top = scrolled_to(self._at, self._top, room)
        rows: list[Row] = [
            (Run(f"{number:>2} ", "muted"), words(shorten(text, width - 4)))
            for number, text in list(enumerate(self.passes, 1))[self._top : self._top + room]
        ]
        empty: list[Row] = [(words("No passes: a adds one.", "muted"),)]
        return [*(rows or empty), *foot], self._at - self._top if rows else None
