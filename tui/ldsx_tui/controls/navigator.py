"""Which file, kernel and step are shown. Every change is one request for a page."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ldsx import LdsxError
from ldsx.session import Bookmark, Input, Place, Settings
from ldsx.steps import Steps
from ldsx_tui.latency import long_lived
from ldsx_tui.model.lines import lines_of_input
from ldsx_tui.model.listings import CodeListing
from ldsx_tui.model.moves import Arrangement, Mode, Move
from ldsx_tui.model.open_kernels import KernelEntry, OpenKernel, language_of, open_kernel
from ldsx_tui.model.pages import Page, turn_page
from ldsx_tui.model.step_details import LARGE_TEXT, StepSummary, summarize
from ldsx_tui.shell import Shell

_SLICE_SECONDS = 0.1
_SETTLE_SECONDS = 0.25


class Navigator:
    def __init__(self, shell: Shell, source: Input, settings: Settings, in_folder: bool) -> None:
        self._shell, self._in_folder = shell, in_folder
        self.shown: Callable[[Page, Page | None], None] = lambda page, old: None
        self.summarized: Callable[[], None] = lambda: None
        """More steps have been made ahead of the user."""
        self.source, self.settings, self.layout = source, settings, Arrangement()
        self.page: Page | None = None
        self.summaries: dict[int, StepSummary] = {}
        self.working = False
        """The user is waiting for a step."""
        self._first_pipeline = settings.pipeline
        self._move = Move()
        self._anchor: Place | None = None
        self._bookmark: Bookmark | None = None
        self._built: OpenKernel | None = None
        self._stopped: OpenKernel | None = None
        """The user has stopped one of its passes, so none runs unasked."""
        self._settling = False

    @property
    def opened(self) -> OpenKernel | None:
        return self.page.opened if self.page else None

    @property
    def steps(self) -> Steps | None:
        return self.opened.steps if self.opened else None

    @property
    def place(self) -> Place:
        """The op that the cursor is following."""
        return self._anchor or (self.page.index if self.page else 0, self._shell.code.line)

    @property
    def is_following(self) -> bool:
        """The cursor is where stepping put it."""
        return self._anchor is not None

    def start(self) -> None:
        """Show the text at once, and read it behind."""
        source = self.source
        lines = ["Reading the log…"] if source.is_log else lines_of_input(source)
        language = language_of(source.name) if source.is_source else "mlir"
        self._shell.code.show(CodeListing(lines, language), 1)
        self._request()

    def open(self, source: Input) -> None:
        self.source, self._bookmark = source, None
        self.settings = replace(
            self.settings, kernel=None, occurrence=0, pipeline=self._first_pipeline
        )
        self.layout, self._move = replace(self.layout, base=None), Move()
        self._renew()

    def replace_text(self, source: Input, line: int | None = None) -> None:
        """`line` is where the cursor's op now is, if that is known."""
        self.source = source
        if self._bookmark and self._bookmark.kernel[0]:
            kernel, occurrence = self._bookmark.kernel
            self.settings = replace(self.settings, kernel=kernel, occurrence=occurrence)
        if line and self._move == Move():
            self._move = Move(line=line)
        self._renew()

    def change(self, **settings: Any) -> None:
        self.settings = replace(self.settings, **settings)
        self._renew()

    def choose(self, entry: KernelEntry, *, jump: bool = True) -> None:
        """Follow another kernel, at the same step."""
        self._bookmark = None
        if jump and not self.source.is_log:
            self._anchor = 0, entry.first
            if self.page and not self.page.index:
                self._shell.code.show(self._shell.code.listing, entry.first, 2)
        self.change(kernel=entry.name, occurrence=entry.occurrence)

    def step(self, by: int) -> None:
        if by * self._move.by < 0 or self._move.until:
            self._interrupt()
        self._move = Move(self._move.to, self._move.by + by)
        self._request()

    def go(self, index: int, line: int | None = None) -> None:
        self._move = Move(index, line=line)
        self._request()

    def to_end(self) -> None:
        if self.steps:
            self.go(len(self.steps) - 1)
        else:
            self.step(1)  # which says why there is none

    def until(self, condition: str) -> None:
        self._move = Move(until=condition)
        self._request()

    def toggle(self, mode: Mode) -> None:
        self.layout = replace(self.layout, mode="plain" if self.layout.mode == mode else mode)
        self._request()

    def pin(self) -> None:
        index = self.page.index if self.page else 0
        base = None if self.layout.base == index else index
        mode = "diff" if self.layout.mode == "plain" and base is not None else self.layout.mode
        self.layout = replace(self.layout, base=base, mode=mode)
        told = "the one before them" if base is None else "this one; a again undoes it"
        self._shell.say(f"Steps are now compared with {told}.")
        self._request()

    def fold(self) -> None:
        self.layout = replace(self.layout, folded=not self.layout.folded)
        did = "skipped" if self.layout.folded else "shown"
        self._shell.say(f"Passes that change nothing are {did}.")
        self._shell.redraw()

    def filter(self) -> None:
        self.layout = replace(self.layout, only_lds=not self.layout.only_lds)
        shown = "Only the passes that touch LDS" if self.layout.only_lds else "All passes"
        self._shell.say(f"{shown} are listed and stepped to.")
        self._shell.redraw()
        self._summarize()

    def unfold(self) -> None:
        """Make LLVM's own passes steps, or one step again."""
        if self.can_unfold:
            self.change(llvm=not self.settings.llvm)
        else:
            self._shell.say("These steps do not end in LLVM's back end.", "warning")

    @property
    def can_unfold(self) -> bool:
        lowering = self.opened.lowering if self.opened else None
        return lowering is not None and lowering.names[-1] == "ISA"

    def stop(self) -> bool:
        """Give up on the step being waited for, if there is one."""
        if working := self.working:
            self._shell.background.forget("summaries")
            self._stopped = self._built
            self._interrupt()
            self._move = Move()
            self._request()
        return working

    def close(self) -> None:
        for opened in (self._built, self.opened):
            if opened:
                opened.session.close()

    def cursor_moved(self) -> None:
        self._anchor = self._bookmark = None
        opened, page = self.opened, self.page
        if opened and page and not page.step and self._move == Move():
            entry = opened.entry_at(self._shell.code.line)
            wanted = self.settings.kernel_key
            if entry and opened.source is self.source and (entry.name, entry.occurrence) != wanted:
                self.choose(entry, jump=False)

    def _interrupt(self) -> None:
        if self.working and self._built:
            self._built.session.interrupt()

    def _renew(self) -> None:
        self._interrupt()
        self._request()

    def _request(self) -> None:
        source, settings, layout, move = self.source, self.settings, self.layout, self._move
        if move != Move():
            self._bookmark = None
        old, place, bookmark = self.page, self.place, self._bookmark

        def work() -> Page:
            before = self._built
            opened = self._built = open_kernel(source, settings, before, self._in_folder)
            if before and before not in (opened, self.opened):
                before.session.close()
            with long_lived():
                return turn_page(opened, old, place, move, layout, bookmark)

        self.working = move != Move() or bool(old and old.index)
        self._shell.background.start("pages", "page", work, self._show, self._fail)
        self._shell.redraw("title")

    def _fail(self, message: str) -> None:
        self._move, self.working = Move(), False
        if self.page:
            self.settings, self.layout = self.page.opened.settings, self.page.layout
            self._shell.say(message, "error")
            self._shell.redraw()
        else:
            self._shell.app.exit(LdsxError(message))

    def _show(self, page: Page) -> None:
        old, self.page = self.page, page
        opened, code = page.opened, self._shell.code
        self._move, self.working, self._bookmark = Move(), False, page.bookmark
        if opened.entry:
            self.settings = opened.settings
        fresh = not old or old.opened.source.name != opened.source.name
        if not old and code.row and not page.step:  # the user has not waited for the reading
            code.show(page.listing, None)
        elif page.line or page.listing is not code.listing:
            self._anchor = page.anchor if page.line else self._anchor
            code.show(page.listing, page.line, 2 if fresh else None)
        if not old or old.opened is not opened:
            self.summaries = {}
            self._anchor = self._anchor and page.anchor  # the old steps' lines mean nothing now
            if old:
                old.opened.session.close()
            if opened.complaint and not (old and old.opened.complaint == opened.complaint):
                self._shell.say(opened.complaint, "error")
        if page.remark:
            self._shell.say(page.remark, "text" if opened.steps else "warning")
        self.shown(page, old)
        if not old and code.row:
            self._anchor = None if not page.step else self._anchor
            self.cursor_moved()
        if not self._settling:
            # Scrolling through a file passes many kernels, and none of them should be compiled.
            delay = _SETTLE_SECONDS if old and old.opened is not opened else 0.001
            self._settling = True
            self._shell.after(delay, self._summarize)

    @property
    def settled(self) -> bool:
        return not self._settling

    def _summarize(self) -> None:
        """Make the steps ahead of the user, so that the list fills and `n` is instant."""
        self._settling = False
        opened, steps, with_lds = self.opened, self.steps, self.layout.only_lds
        known = {
            i for i, each in self.summaries.items() if each.touches_lds is not None or not with_lds
        }
        if not (opened and steps):
            return

        def work() -> dict[int, StepSummary]:
            found: dict[int, StepSummary] = {}
            in_log, deadline = opened.source.is_log, time.monotonic() + _SLICE_SECONDS
            ahead = in_log or (
                opened is not self._stopped and len(steps.step(0).text) <= LARGE_TEXT
            )
            for index in range(len(steps)):
                step = steps.step(index) if ahead else steps.ready(index)
                if step is None or step.index != index or (found and time.monotonic() > deadline):
                    break
                if index not in known:
                    found[index] = summarize(step, in_log, with_lds)
            return found

        def done(found: dict[int, StepSummary]) -> None:
            if found and opened is self.opened:
                self.summaries |= found
                self._shell.redraw("passes")
                self.summarized()
                self._summarize()

        self._shell.background.start("compiler", "summaries", work, done, lambda _: None)
