"""Comparing the kernels in view: with their other configs, a what-if, or other files."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ldsx.base.cancel import CancelToken
from ldsx.draw.picture import Row, wrapped
from ldsx.session import Input, Settings
from ldsx_tui.controls.dock import Dock
from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.model.comparisons import Contest, comparison_rows
from ldsx_tui.shell import Shell

if TYPE_CHECKING:
    from ldsx import Comparison

_MOST_KERNELS = 16
"""Of a file with more, only the kernel in view is compiled."""


class Comparer:
    def __init__(self, shell: Shell, navigator: Navigator, dock: Dock) -> None:
        self._shell, self._navigator, self._dock = shell, navigator, dock
        self._first_settings = navigator.settings
        self._others: list[Input] = []
        self._contest: Contest | None = None
        self._result: Comparison | str | None = None
        """A string says why there is none."""
        self._token = CancelToken()
        dock.listers["compare"] = self._list

    def add(self, other: Input) -> None:
        """A file that is there already is taken out."""
        kept = [each for each in self._others if each.name != other.name]
        self._others = kept + [other] * (len(kept) == len(self._others))
        self._dock.show("compare")

    def close(self) -> None:
        self._token.cancel()

    def _list(self) -> None:
        opened, pane = self._navigator.opened, self._shell.pane
        if opened:
            kernel = opened.settings.kernel if len(opened.entries) > _MOST_KERNELS else None

            def plain(settings: Settings) -> Settings:
                return replace(settings, kernel=kernel, occurrence=0, llvm=False)

            others = (each for each in self._others if each.name != opened.source.name)
            inputs = (opened.source, *others)
            self._start(Contest(inputs, plain(opened.settings), plain(self._first_settings)))
        pane.show_rows(self._rows(pane.inner_width))

    def _rows(self, width: int) -> list[Row]:
        if self._result is None:
            return list(wrapped("Compiling each kernel…", width, "muted"))
        if isinstance(self._result, str):
            return list(wrapped(self._result, width, "error", "✖ "))
        return list(comparison_rows(self._result, width))

    def _start(self, contest: Contest) -> None:
        if contest == self._contest:
            return
        self._token.cancel()
        token = self._token = CancelToken()
        self._contest, self._result = contest, None

        def work() -> Comparison:
            with token.in_force():
                return contest.run()

        def done(result: Comparison | str) -> None:
            self._result = result
            if self._dock.tab == "compare":
                self._list()

        self._shell.background.start("comparison", "compare", work, done, done)
