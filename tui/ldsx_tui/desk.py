"""The controls, each made from those that it uses, and the actions that span several."""

from __future__ import annotations

from pathlib import Path

from ldsx.session import Input, Settings
from ldsx_tui.controls.browser import Browser
from ldsx_tui.controls.checker import Checker
from ldsx_tui.controls.comparer import Comparer
from ldsx_tui.controls.dock import Dock
from ldsx_tui.controls.editor import ExternalEditor
from ldsx_tui.controls.experiments import Experiments
from ldsx_tui.controls.exporter import Exporter
from ldsx_tui.controls.fixer import Fixer
from ldsx_tui.controls.jumps import Jumps
from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.controls.opening import Opening
from ldsx_tui.controls.runner import GpuRunner
from ldsx_tui.controls.source_pane import SourcePane
from ldsx_tui.controls.watcher import Watcher
from ldsx_tui.latency import Collector
from ldsx_tui.model.pages import Page
from ldsx_tui.shell import Shell
from ldsx_tui.themes import Look


class Desk(Shell, inherit_bindings=False):
    def __init__(self, source: Input, settings: Settings, folder: Path | None, look: Look) -> None:
        super().__init__(look)
        self.navigator = navigator = Navigator(self, source, settings, folder is not None)
        self.jumps, self.watcher = Jumps(self, navigator), Watcher(self, navigator)
        self.dock = dock = Dock(self, navigator, self.jumps)
        self.checker = Checker(self, navigator, dock)
        self.opening = Opening(self, navigator, dock, self.checker)
        self.browser = Browser(self, navigator, self.jumps, dock, self.checker, folder)
        self.experiments = Experiments(self, navigator, dock)
        self.runner = GpuRunner(self, navigator, dock)
        self.comparer = Comparer(self, navigator, dock)
        self.exporter = Exporter(self, navigator, dock)
        self.fixer = Fixer(self, navigator, self.checker)
        self.origins = SourcePane(self, navigator, self.jumps, dock)
        self.editor = ExternalEditor(self, navigator, self.watcher)
        self.collector = Collector()
        self._cursor_line = 0
        navigator.shown, navigator.summarized = self._page_shown, dock.look_up
        self.code.moved, self.code.activated = self._cursor_moved, self.browser.definition

    @property
    def settled(self) -> bool:
        """Nothing is being worked out, or about to be."""
        return self.background.idle and self.navigator.settled

    def _page_shown(self, page: Page, old: Page | None) -> None:
        self._cursor_line = self.code.line
        if old and old.opened is not page.opened:
            self.collector.note(dropped_a_file=old.opened.document is not page.opened.document)
            if old.opened.source.name != page.opened.source.name:
                self.jumps.trail.clear()
        self.dock.page_shown(page, old)
        self.redraw()

    def _cursor_moved(self) -> None:
        same_line, self._cursor_line = self.code.line == self._cursor_line, self.code.line
        self.navigator.cursor_moved()
        self.dock.cursor_moved(along_line=same_line)
        self.redraw("status")

    def swap_panes(self) -> None:
        self.dock.has_keys = not self.dock.has_keys
        self.redraw("tabs")

    def enter(self) -> None:
        if self.dock.has_keys and self.dock.tab == "findings":
            self.checker.select(self.checker.selected)
            self.swap_panes()
        else:
            self.browser.definition()

    def escape(self) -> None:
        if self.runner.stop() or self.navigator.stop():
            self.say("Stopped.")
        elif self.dock.has_keys:
            self.swap_panes()
        else:
            self.code.decorate(search=None)
            self.dock.buffer = None
            self.dock.redraw()
