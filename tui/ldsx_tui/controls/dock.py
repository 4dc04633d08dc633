"""The lower pane, whose pictures follow the cursor."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ldsx.draw.picture import Picture, Range, Run, wrapped
from ldsx.draw.regions import extent_of
from ldsx.draw.scale import zoomed
from ldsx_tui.background import Lane
from ldsx_tui.model.facts import Facts, facts_of, margin_of
from ldsx_tui.model.lookups import Lineage, lineage_of
from ldsx_tui.model.pages import Page
from ldsx_tui.model.panels import Panel, Request, make_panel

if TYPE_CHECKING:
    from ldsx_tui.workspace import Workspace

TABS = {"map": "m", "banks": "b", "timeline": "t", "findings": "!", "step": "i", "run": "r"}
"""Each with its key."""


class Dock:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.tab = "map"
        self.has_keys = False
        """The arrow keys come here, and not to the code."""
        self.facts: Facts | None = None
        self.panel = Panel(Picture(()))
        self.lineage = Lineage()
        self.window: Range | None = None
        self.buffer: str | None = None
        self._wave: int | None = None
        self._turn: int | None = None
        self._tab_before_failure: str | None = None

    def page_shown(self, page: Page, old: Page | None) -> None:
        if not old or _kernel_of(old) != _kernel_of(page):
            self.window = self.buffer = None
        self._wave = self._turn = None
        failed = bool(page.step and page.step.error)
        if failed and not (old and old.step is page.step) and self.tab != "step":
            before = self.tab
            self.show("step")
            self._tab_before_failure = before
        elif not failed and self._tab_before_failure:
            self.show(self._tab_before_failure)
        self._workspace.code.decorate(lit=page.related if len(page.related) > 1 else ())
        self._workspace.background.forget("panel", "fix panel", "survey")
        work = partial(facts_of, page, self.facts)
        self._workspace.background.start("analysis", "facts", work, self._learn)
        self.lineage = Lineage()
        self.look_up()

    def _learn(self, facts: Facts) -> None:
        self.facts = facts
        if self.window and facts.lds:
            self._zoom_to(zoomed(self.window, extent_of(facts.lds), 1))
        if not facts.of_source:
            accesses = facts.accesses
            self._workspace.code.decorate(
                inks=facts.inks,
                span=facts.span,
                margin=lambda line: tuple(margin_of(accesses[line])) if line in accesses else (),
            )
        self.redraw()
        self._workspace.checker.follow(facts)
        self._workspace.chrome.redraw()

    def cursor_moved(self, *, along_line: bool) -> None:
        """Moving along a line onto a buffer's name selects that buffer."""
        self._wave = self._turn = None
        name = self._workspace.code.name_at_cursor if along_line else None
        self.buffer = self.facts.buffers.get(name or "") if self.facts else None
        self.lineage = Lineage(partners=self.lineage.partners)
        self.redraw()
        self.look_up()

    def look_up(self) -> None:
        page, line = self._workspace.navigator.page, self._workspace.code.line

        def done(lineage: Lineage) -> None:
            self.lineage = lineage
            self._workspace.code.decorate(partners=lineage.partners)
            self._workspace.chrome.redraw_status()

        if page:
            self._workspace.background.start(
                "lookup", "lineage", lambda: lineage_of(page, line), done, lambda _: None
            )

    def show(self, tab: str) -> None:
        self.tab, self.has_keys = tab, tab == "findings"
        self._wave = self._turn = self._tab_before_failure = None
        self._workspace.pane.scroll_now(y=0)
        self._workspace.chrome.redraw_tabs()
        self.redraw()

    def show_banks(self) -> None:
        """Off any access, go to the one with the worst conflict."""
        facts, workspace = self.facts, self._workspace
        accesses = facts.accesses if facts and not facts.of_source else {}
        if accesses and accesses.keys().isdisjoint((workspace.code.line, self.panel.line)):
            workspace.browser.jump(max(accesses.values(), key=lambda a: (a.ways, -a.line)).line)
        self.show("banks")

    def request(self, width: int, height: int) -> Request | None:
        facts, workspace = self.facts, self._workspace
        if not facts or facts.page is not workspace.navigator.page:
            return None
        chosen = self.buffer, self.window, self._wave, self._turn
        own, line = workspace.checker.own, workspace.code.line
        return Request(facts, own, self.tab, width, height, line, *chosen)

    def redraw(self) -> None:
        workspace, pane = self._workspace, self._workspace.pane
        if self.tab == "findings":
            workspace.checker.list_in(pane)
        elif self.tab == "run":
            pane.show_rows(workspace.runner.rows(pane.inner_width))
        workspace.background.forget("fix panel")
        if request := self.request(pane.inner_width, pane.size.height):
            self._start("analysis", "panel", request)

    def _start(self, lane: Lane, name: str, request: Request) -> None:
        workspace = self._workspace

        def done(panel: Panel) -> None:
            self.panel = panel
            if self.tab not in ("findings", "run"):
                workspace.pane.show_rows(panel.picture.rows)
            related = request.facts.page.related if workspace.navigator.is_following else ()
            workspace.code.decorate(lit=panel.lit or (related if len(related) > 1 else ()))
            workspace.chrome.redraw_status()
            if panel.has_fix and not request.with_fix:
                self._start("fixes", "fix panel", replace(request, with_fix=True))

        def failed(message: str) -> None:
            done(Panel(Picture(tuple(wrapped(message, request.width, "error", "✖ ")))))

        workspace.background.start(lane, name, lambda: make_panel(request), done, failed)

    def zoom(self, factor: float) -> None:
        if self.tab not in ("map", "timeline"):
            self.show("map")
        if self.facts and self.facts.lds and (whole := extent_of(self.facts.lds))[1]:
            window, centre = self.window or whole, self.panel.centre
            seen = centre is not None and window[0] <= centre < window[1]
            self._zoom_to(zoomed(window, whole, factor, centre if seen else None))
            self.redraw()

    def _zoom_to(self, window: Range) -> None:
        assert self.facts and self.facts.lds
        self.window = None if window == extent_of(self.facts.lds) else window
        self._workspace.chrome.redraw_tabs()

    def shift(self, direction: int) -> None:
        """Along the bytes, the executions or the intervals."""
        if self.tab in ("banks", "timeline"):
            turn = (self.panel.turn if self._turn is None else self._turn) + direction
            if self.tab == "banks":
                self._turn, self._wave = turn, self.panel.wave if self._wave is None else self._wave
            else:
                self._turn = max(0, min(turn, self.panel.turns - 1))
        elif self.tab == "map" and self.window and self.facts and self.facts.lds:
            start, end = self.window
            centre = (start + end) // 2 + direction * max(1, (end - start) // 4)
            self._zoom_to(zoomed(self.window, extent_of(self.facts.lds), 1, centre))
        elif self.tab == "map":
            self.cycle(direction)
        self.redraw()

    def cycle(self, direction: int) -> None:
        """Through the waves, or the buffers and views."""
        if self.tab == "banks":
            self._wave = (self.panel.wave if self._wave is None else self._wave) + direction
            self._turn = self.panel.turn if self._turn is None else self._turn
        elif self.facts:
            names = [None, *dict.fromkeys(self.facts.buffers.values())]
            at = names.index(self.buffer) if self.buffer in names else 0
            self.buffer = names[(at + direction) % len(names)]
            if self.tab != "map":
                self.show("map")
        self.redraw()

    def clicked(self, row: int, run: Run | None) -> None:
        if self.tab == "findings":
            self._workspace.checker.clicked(row, run)
        elif run and run.buffer and run.buffer != self.buffer:
            self.buffer = run.buffer
            self.redraw()
        elif run and run.line:
            self.buffer = None
            self._workspace.browser.jump_mapped(run.line)


def _kernel_of(page: Page) -> tuple[object, ...]:
    subject = page.subject
    return subject.source.name, subject.settings.kernel_key
