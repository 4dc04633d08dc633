"""The lower pane, whose pictures follow the cursor."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ldsx import Finding
from ldsx.draw import extent_of, zoomed
from ldsx.draw.picture import Picture, Range, Run, wrapped
from ldsx_tui.background import Lane
from ldsx_tui.controls.jumps import Jumps
from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.model.lookups import Lineage, lineage_of
from ldsx_tui.model.page_maps import PageMap, map_page, margin_of, page_lines
from ldsx_tui.model.pages import Page
from ldsx_tui.model.panels import Panel, PanelRequest, make_panel
from ldsx_tui.shell import Shell

TABS = {
    "map": "m",
    "banks": "b",
    "timeline": "t",
    "findings": "!",
    "step": "i",
    "compare": "M",
    "run": "r",
}
"""Each with its key."""


class Dock:
    def __init__(self, shell: Shell, navigator: Navigator, jumps: Jumps) -> None:
        self._shell = shell
        self._navigator, self._jumps = navigator, jumps
        self.mapped: Callable[[PageMap], None] = lambda page_map: None
        self.own_findings: Callable[[], list[Finding]] = list
        self.findings_changed: Callable[[], None] = lambda: None
        self.listers: dict[str, Callable[[], None]] = {}
        """What fills the pane in the tabs that show no picture."""
        self.finding_clicked: Callable[[int, Run | None], None] = lambda row, run: None
        self.traced: Callable[[Lineage], None] = lambda lineage: None
        self.tab = "map"
        self.has_keys = False
        """The arrow keys come here, and not to the code."""
        self.page_map: PageMap | None = None
        self.panel = Panel(Picture(()))
        self.lineage = Lineage()
        self.window: Range | None = None
        self.buffer: str | None = None
        self._told: list[Finding] = []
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
        self._shell.code.decorate(lit=page.related if len(page.related) > 1 else ())
        self._shell.background.forget("panel", "fix panel", "survey")
        previous = self.page_map

        def work() -> PageMap:
            with page.opened.session.working():
                return map_page(page, previous)

        self._shell.background.start("analysis", "page_map", work, self._learn)
        self.lineage = Lineage()
        self.look_up()

    def _learn(self, page_map: PageMap) -> None:
        self.page_map = page_map
        if self.window and page_map.lds:
            self._zoom_to(zoomed(self.window, extent_of(page_map.lds), 1))
        if not page_map.of_source:
            self._shell.code.decorate(
                inks=page_map.inks,
                span=page_map.span,
                margin=lambda line: tuple(margin_of(page_map, line)),
            )
        self.redraw()
        self.mapped(page_map)
        self._tell_of_findings()
        self._shell.redraw()

    def cursor_moved(self, *, along_line: bool) -> None:
        """Moving along a line onto a buffer's name selects that buffer."""
        self._wave = self._turn = None
        name = self._shell.code.name_at_cursor if along_line else None
        self.buffer = self.page_map.buffers.get(name or "") if self.page_map else None
        self.lineage = Lineage(partners=self.lineage.partners)
        self.redraw()
        self.look_up()

    def look_up(self) -> None:
        page, line = self._navigator.page, self._shell.code.line

        def done(lineage: Lineage) -> None:
            self.lineage = lineage
            self._shell.code.decorate(partners=lineage.partners)
            self.traced(lineage)
            self._shell.redraw("status")

        if page:
            self._shell.background.start(
                "lookup", "lineage", lambda: lineage_of(page, line), done, lambda _: None
            )

    def show(self, tab: str) -> None:
        self.tab, self.has_keys = tab, tab == "findings"
        self._wave = self._turn = self._tab_before_failure = None
        self._shell.pane.scroll_now(y=0)
        self._shell.redraw("tabs")
        self.redraw()

    def jump_mapped(self, line: int) -> None:
        """To a line as the map and the findings number it."""
        page_map = self.page_map
        if not (page_map and page_map.of_source):
            self._jumps.jump(line)
            return
        self._shell.background.start(
            "lookup",
            "jump",
            lambda: page_lines(page_map, [line]),
            lambda lines: self._jumps.jump(lines[0]) if lines else self._navigator.go(0, line),
        )

    def show_banks(self) -> None:
        """Off any access, go to the one with the worst conflict."""
        page_map, shell = self.page_map, self._shell
        accesses = page_map.accesses if page_map and not page_map.of_source else {}
        if accesses and accesses.keys().isdisjoint((shell.code.line, self.panel.line)):
            self._jumps.jump(max(accesses.values(), key=lambda a: (a.ways, -a.line)).line)
        self.show("banks")

    def request(self, width: int, height: int) -> PanelRequest | None:
        page_map, shell = self.page_map, self._shell
        if not page_map or page_map.page is not self._navigator.page:
            return None
        chosen = self.buffer, self.window, self._wave, self._turn
        own, line = self.own_findings(), shell.code.line
        return PanelRequest(page_map, own, self.tab, width, height, line, *chosen)

    def redraw(self) -> None:
        shell, pane = self._shell, self._shell.pane
        if self.tab in self.listers:
            self.listers[self.tab]()
        shell.background.forget("fix panel")
        if request := self.request(pane.inner_width, pane.size.height):
            self._start("analysis", "panel", request)
        self._tell_of_findings()

    def _tell_of_findings(self) -> None:
        if (own := self.own_findings()) != self._told:
            self._told = own
            self.findings_changed()

    def _start(self, lane: Lane, name: str, request: PanelRequest) -> None:
        shell = self._shell

        def done(panel: Panel) -> None:
            self.panel = panel
            if self.tab not in self.listers:
                shell.pane.show_rows(panel.picture.rows)
            related = request.page_map.page.related if self._navigator.is_following else ()
            shell.code.decorate(lit=panel.lit or (related if len(related) > 1 else ()))
            self._shell.redraw("status")
            if panel.has_fix and not request.with_fix:
                self._start("fixes", "fix panel", replace(request, with_fix=True))

        def failed(message: str) -> None:
            done(Panel(Picture(tuple(wrapped(message, request.width, "error", "✖ ")))))

        shell.background.start(lane, name, lambda: make_panel(request), done, failed)

    def zoom(self, factor: float) -> None:
        if self.tab not in ("map", "timeline"):
            self.show("map")
        if self.page_map and self.page_map.lds and (whole := extent_of(self.page_map.lds))[1]:
            window, centre = self.window or whole, self.panel.centre
            seen = centre is not None and window[0] <= centre < window[1]
            self._zoom_to(zoomed(window, whole, factor, centre if seen else None))
            self.redraw()

    def _zoom_to(self, window: Range) -> None:
        assert self.page_map and self.page_map.lds
        self.window = None if window == extent_of(self.page_map.lds) else window
        self._shell.redraw("tabs")

    def shift(self, direction: int) -> None:
        """Along the bytes, the executions or the intervals."""
        if self.tab in ("banks", "timeline"):
            turn = (self.panel.turn if self._turn is None else self._turn) + direction
            if self.tab == "banks":
                self._turn, self._wave = turn, self.panel.wave if self._wave is None else self._wave
            else:
                self._turn = max(0, min(turn, self.panel.turns - 1))
        elif self.tab == "map" and self.window and self.page_map and self.page_map.lds:
            start, end = self.window
            centre = (start + end) // 2 + direction * max(1, (end - start) // 4)
            self._zoom_to(zoomed(self.window, extent_of(self.page_map.lds), 1, centre))
        elif self.tab == "map":
            self.cycle(direction)
        self.redraw()

    def cycle(self, direction: int) -> None:
        """Through the waves, or the buffers and views."""
        if self.tab == "banks":
            self._wave = (self.panel.wave if self._wave is None else self._wave) + direction
            self._turn = self.panel.turn if self._turn is None else self._turn
        elif self.page_map:
            names = [None, *dict.fromkeys(self.page_map.buffers.values())]
            at = names.index(self.buffer) if self.buffer in names else 0
            self.buffer = names[(at + direction) % len(names)]
            if self.tab != "map":
                self.show("map")
        self.redraw()

    def clicked(self, row: int, run: Run | None) -> None:
        if self.tab == "findings":
            self.finding_clicked(row, run)
        elif run and run.buffer and run.buffer != self.buffer:
            self.buffer = run.buffer
            self.redraw()
        elif run and run.buffer and self.page_map and not self.page_map.declares_buffers:
            self._navigator.go(0, run.line)
        elif run and run.line:
            self.buffer = None
            self.jump_mapped(run.line)


def _kernel_of(page: Page) -> tuple[object, ...]:
    opened = page.opened
    return opened.source.name, opened.settings.kernel_key
