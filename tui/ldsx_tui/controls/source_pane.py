"""The pane with the user's own source, tied to the cursor in the IR and the ISA."""

from __future__ import annotations

from collections.abc import Iterable

from ldsx.draw.picture import MARKS, SEVERITY_INKS, Row, Run, words
from ldsx.session import telling_line
from ldsx_tui.controls.dock import Dock
from ldsx_tui.controls.jumps import Jumps
from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.model.lookups import Lineage
from ldsx_tui.model.open_kernels import language_of
from ldsx_tui.model.origins import SourceLine, lines_from
from ldsx_tui.shell import Shell
from ldsx_tui.widgets.highlighting import as_runs
from ldsx_tui.widgets.panes import Bar, Rows

_FURTHEST = 40


class SourcePane:
    def __init__(self, shell: Shell, navigator: Navigator, jumps: Jumps, dock: Dock) -> None:
        self._shell, self._navigator, self._jumps, self._dock = shell, navigator, jumps, dock
        self.title, self.pane = Bar("source-title"), Rows("source")
        self.title.display = self.pane.display = False
        self.shown: SourceLine | None = None
        """It stays while the cursor passes lines that have no origin."""
        self._file, self._is_current, self._is_wanted = "", False, True
        self._chosen: tuple[object, SourceLine] | None = None
        """Where the user's choice of a line put the cursor. That op may come from others too."""
        dock.traced, dock.findings_changed = self._follow, self._redraw
        self.pane.clicked, self.pane.resized = lambda row, _: self._go([row + 1]), self._centre

    def toggle(self) -> None:
        if not self.shown:
            self._shell.say("This text names no source file that is on this machine.", "warning")
        self._is_wanted = not (self._is_wanted and self.shown)
        self._redraw()
        self._centre()

    def move(self, direction: int) -> None:
        """To the next line of the source that left something in the page."""
        if not self.shown:
            self.toggle()
            return
        line, count = self.shown.line, len(self.shown.lines)
        onward = range(line + direction, line + direction * _FURTHEST, direction)
        self._go([each for each in onward if 0 < each <= count])

    def _go(self, candidates: Iterable[int]) -> None:
        page, shown, shell = self._navigator.page, self.shown, self._shell
        if not (page and shown):
            return

        def work() -> tuple[int, list[int]] | None:
            found = ((each, lines_from(page, shown.path, each)) for each in candidates)
            return next((each for each in found if each[1]), None)

        def done(found: tuple[int, list[int]] | None) -> None:
            if not found:
                shell.say("Nothing in this step came from there.")
            elif page is self._navigator.page:
                line = telling_line(found[1], page.listing.lines)
                self._chosen = (page, line), shown._replace(line=found[0])
                self._jumps.jump(line)

        shell.background.start("lookup", "jump", work, done)

    def _follow(self, lineage: Lineage) -> None:
        file = self._navigator.source.name
        here = self._navigator.page, self._shell.code.line
        source = self._chosen[1] if self._chosen and self._chosen[0] == here else lineage.source
        self.shown = source or (self.shown if file == self._file else None)
        self._file, self._is_current = file, source is not None
        self._redraw()
        self._centre()

    def _redraw(self) -> None:
        shown, page = self.shown, self._navigator.page
        is_in_view = page and not page.step and page.opened.source.is_source
        is_visible = bool(shown and self._is_wanted and not is_in_view)
        self.title.display = self.pane.display = is_visible
        if not (shown and is_visible):
            return
        language, digits = language_of(shown.path.name), len(str(len(shown.lines)))
        marks = {
            each.origin.line: each.severity
            for each in reversed(self._dock.own_findings())
            if each.origin and each.origin.is_in(shown.path) and not shown.is_newer
        }

        def row(at: int) -> Row:
            severity = marks.get(at + 1)
            mark = Run(MARKS[severity], SEVERITY_INKS[severity]) if severity else Run(" ")
            number = Run(f"{at + 1:>{max(digits, 2)}}", "faint")
            return number, mark, Run("  "), *as_runs(shown.lines[at], language)

        name = [words(f" {shown.path.name}" + f":{shown.line}" * self._is_current, bold=True)]
        name += [words(" · saved since it was compiled", "warning")] * shown.is_newer
        self.title.show(name, [words("J K next line  e edit  S hide ", "muted")])
        self.pane.show(len(shown.lines), row, shown.line - 1 if self._is_current else None)

    def _centre(self) -> None:
        if self.shown and self._is_current:
            self.pane.reveal(self.shown.line - 1, self.pane.size.height)
