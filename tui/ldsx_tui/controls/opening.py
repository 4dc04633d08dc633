"""A log, a cache entry or a source opens where there is something to see: on its first finding."""

from __future__ import annotations

from collections.abc import Iterable

from ldsx import Finding, Report
from ldsx_tui.controls.checker import Checker
from ldsx_tui.controls.dock import Dock
from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.shell import Shell


class Opening:
    """It moves the cursor once, and only if the user has not."""

    def __init__(self, shell: Shell, navigator: Navigator, dock: Dock, checker: Checker) -> None:
        self._shell, self._navigator, self._dock, self._checker = shell, navigator, dock, checker
        checker.progressed = self._look

    def _look(self) -> None:
        shell, checker, opened = self._shell, self._checker, self._navigator.opened
        index = checker.index
        if not (opened and shell.is_untouched and (opened.overview or opened.source.is_log)):
            return
        if own := _grave(checker.own()):
            shell.is_untouched = False
            checker.select(index.findings.index(own[0]))
        elif index.document and not (index.is_done and len(index.final) == len(index.of_kernels)):
            return
        elif checker.of_log:
            self._go_in_log(checker.of_log)
        elif entry := next((e for e in opened.entries if _grave(index.own(e.kernel))), None):
            self._navigator.choose(entry)

    def _go_in_log(self, report: Report) -> None:
        """With no finding, to a dump that accesses LDS."""
        shell, page_map, steps = self._shell, self._dock.page_map, self._navigator.steps
        lines = [each.line for each in _grave(report.findings)]
        if not (page_map and page_map.accesses):
            lines += [each.line for each in report.kernels if each.checked]

        def done(place: tuple[int, int] | None) -> None:
            if place and steps is self._navigator.steps and shell.is_untouched:
                shell.is_untouched = False
                self._navigator.go(*place)

        if steps and lines:
            shell.background.start("lookup", "jump", lambda: steps.locate(lines[0]), done)


def _grave(findings: Iterable[Finding]) -> list[Finding]:
    """Faults first."""
    return sorted((f for f in findings if f.severity != "note"), key=lambda f: not f.is_fault)
