"""Moving the cursor so that the user can come back."""

from __future__ import annotations

from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.shell import Shell

Spot = tuple[int, int, int]
"""A step, a line and a name's turn."""


class Jumps:
    def __init__(self, shell: Shell, navigator: Navigator) -> None:
        self._shell, self._navigator = shell, navigator
        self.trail: list[Spot] = []

    @property
    def here(self) -> Spot:
        code, page = self._shell.code, self._navigator.page
        return page.index if page else 0, code.line, code.turn

    def jump(self, line: int, turn: int | None = None) -> None:
        self.trail.append(self.here)
        self._shell.code.go(self._shell.code.listing.row_of(line), turn)

    def back(self) -> None:
        navigator, code = self._navigator, self._shell.code
        if not (self.trail and navigator.page):
            self._shell.say("There is no jump to go back from.")
            return
        index, line, turn = self.trail.pop()
        if index == navigator.page.index:
            code.go(code.listing.row_of(line), turn)
        else:
            navigator.go(index, line)
