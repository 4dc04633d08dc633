"""The one screen: it lays out the panes, and sends each key, in order, to what handles it."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import Screen

from ldsx.base.errors import LdsxError
from ldsx.draw.picture import Ink, wrapped
from ldsx_tui.background import Background, Lane
from ldsx_tui.chrome import Chrome
from ldsx_tui.controls.browser import Browser
from ldsx_tui.controls.checker import Checker
from ldsx_tui.controls.dock import Dock
from ldsx_tui.controls.experiments import Experiments
from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.controls.outside import Outside
from ldsx_tui.controls.runner import Runner
from ldsx_tui.controls.watcher import Watcher
from ldsx_tui.dialogs.base import Dialog
from ldsx_tui.dialogs.picker import Choice, Picker
from ldsx_tui.dialogs.reader import Reader
from ldsx_tui.dialogs.waiting import Waiting
from ldsx_tui.keys import ACTIONS, action_for, help_rows
from ldsx_tui.latency import Collector
from ldsx_tui.model.pages import Page
from ldsx_tui.model.sources import Source
from ldsx_tui.model.wishes import Settings
from ldsx_tui.themes import COLOURLESS, LOOKS, Look
from ldsx_tui.widgets.code import Code
from ldsx_tui.widgets.overlay import Overlay
from ldsx_tui.widgets.panes import Rows

T = TypeVar("T")

_WATCH_SECONDS = 0.25
_MESSAGE_SECONDS = 5
_SIDEBAR_FROM = 100
_TALLEST_MESSAGE = 5
_ARROWS = {
    **{"j": "down", "k": "up", "h": "left", "l": "right", "g": "home", "G": "end"},
    **{" ": "pagedown", "ctrl+d": "pagedown", "ctrl+u": "pageup"},
}


class Workspace(Screen[None], inherit_bindings=False):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    Workspace { layers: panes over; overflow: hidden; }
    Workspace Bar { height: 1; }
    Workspace Scrolling { height: 1fr; overflow: hidden auto; scrollbar-size-vertical: 1; }
    #upper { height: 1fr; min-height: 4; }
    #sidebar { width: 22%; min-width: 26; max-width: 40; border-right: vkey $secondary; }
    #main { width: 1fr; }
    #pane { height: 38%; max-height: 22; }
    Workspace.enlarged #pane { height: 72%; max-height: 100%; }
    Workspace Overlay { layer: over; position: absolute; display: none; }
    """

    navigator: Navigator
    dock: Dock
    checker: Checker
    browser: Browser
    experiments: Experiments
    runner: Runner
    outside: Outside
    watcher: Watcher

    def __init__(self, source: Source, settings: Settings, folder: Path | None, look: Look) -> None:
        super().__init__()
        self.look = look
        self.background = Background(self.deliver, lambda message: self.say(message, "error"))
        self.code, self.pane, self.overlay = Code("code"), Rows("pane"), Overlay("overlay")
        self.navigator = Navigator(self, source, settings)
        self.dock, self.checker, self.browser = Dock(self), Checker(self), Browser(self, folder)
        self.experiments, self.runner, self.outside = Experiments(self), Runner(self), Outside(self)
        self.watcher, self.chrome = Watcher(self), Chrome(self)
        self.dialogs: list[Dialog] = []
        self.message: tuple[str, Ink] | None = None
        self._sidebar = Vertical(id="sidebar")
        self._wants_sidebar: bool | None = None
        self._starts_with_picker = folder is not None
        self._said_at = time.monotonic()
        self._collector = Collector()
        self._cursor_line = 0

    def compose(self) -> ComposeResult:
        chrome = self.chrome
        self._sidebar.display = self.app.size.width >= _SIDEBAR_FROM
        chrome.kernels.display = chrome.kernels_title.display = False
        yield chrome.header
        with Horizontal(id="upper"):
            with self._sidebar:
                yield from (
                    chrome.kernels_title,
                    chrome.kernels,
                    chrome.passes_title,
                    chrome.passes,
                )
            yield Vertical(chrome.title, self.code, chrome.status, id="main")
        yield from (chrome.tabs, self.pane, chrome.footer, self.overlay)

    def on_mount(self) -> None:
        self.code.moved, self.code.activated = self._cursor_moved, self.browser.definition
        self.pane.clicked, self.pane.resized = self.dock.clicked, self.dock.redraw
        self.overlay.clicked = lambda row: self._in_dialog(lambda dialog: dialog.click(row))
        self.overlay.scrolled = lambda key: self._in_dialog(lambda dialog: dialog.press(key))
        self.chrome.title.resized = self.chrome.redraw
        self.navigator.start()
        self.set_interval(_WATCH_SECONDS, self._tick)
        if self._starts_with_picker:
            self.browser.pick_file()

    def on_unmount(self) -> None:
        self.background.close()
        self.navigator.close()
        self.checker.close()
        self.runner.stop()

    def on_resize(self) -> None:
        wide = self.size.width >= _SIDEBAR_FROM
        self._sidebar.display = wide if self._wants_sidebar is None else self._wants_sidebar
        self.chrome.redraw()
        self._redraw_overlay()

    def deliver(self, call: Callable[[], object]) -> None:
        """From any thread: make a call on the app's own."""
        self.post_message(events.Callback(cast(Callable[[], None], call)))

    @property
    def settled(self) -> bool:
        """Nothing is being worked out, or about to be."""
        return self.background.idle and self.navigator.settled

    def _tick(self) -> None:
        self.watcher.look()
        now = time.monotonic()
        if self.message and self.message[1] != "error" and now > self._said_at + _MESSAGE_SECONDS:
            self.say(None)
        self._collector.collect_if_quiet()

    def page_shown(self, page: Page, old: Page | None) -> None:
        self._cursor_line = self.code.line
        if old and old.subject is not page.subject:
            self._collector.note(dropped_a_file=old.subject.document is not page.subject.document)
            if old.subject.source.name != page.subject.source.name:
                self.browser.forget()
        self.dock.page_shown(page, old)
        self.chrome.redraw()

    def _cursor_moved(self) -> None:
        same_line, self._cursor_line = self.code.line == self._cursor_line, self.code.line
        self.navigator.cursor_moved()
        self.dock.cursor_moved(along_line=same_line)
        self.chrome.redraw_status()

    def say(self, text: str | None, ink: Ink = "text") -> None:
        """Show a message over the footer, until the next key."""
        self.message, self._said_at = (text, ink) if text else None, time.monotonic()
        self._redraw_overlay()

    def ask(self, dialog: Dialog) -> None:
        def close() -> None:
            self.dialogs.remove(dialog)

        dialog.close = close
        self.dialogs.append(dialog)
        self.say(None)

    def ask_when_ready(
        self,
        doing: str,
        lane: Lane,
        work: Callable[[], T],
        make: Callable[[T], Dialog | str],
        *,
        type_ahead: bool = True,
    ) -> None:
        """Open the dialog that `make` gives for the result of `work`, or say why there is none."""
        waiting = Waiting(doing, lambda: self.background.forget("ask"))

        def done(result: T) -> None:
            waiting.close()
            if isinstance(made := make(result), str):
                self.say(made)
                return
            self.ask(made)
            for key in waiting.keys if type_ahead else ():
                self._press(key)

        def failed(message: str) -> None:
            waiting.close()
            self.say(message, "error")

        self.ask(waiting)
        self.background.start(lane, "ask", work, done, failed)

    def _redraw_overlay(self) -> None:
        dialog, width = self.dialogs[-1] if self.dialogs else None, self.size.width
        text, ink = self.message or ("", "text")
        lead = {"error": " ✖ ", "warning": " ▲ ", "good": " ✔ "}.get(ink, " ")
        rows = list(wrapped(text[:2000], max(width - 1, 20), ink, lead))[:_TALLEST_MESSAGE]
        if dialog and dialog.inline:
            self.chrome.footer.show(dialog.draw(width, 1)[0][0], rows[0] if rows else ())
        elif rows:
            self.chrome.footer.show(rows[-1])
        else:
            self.chrome.redraw_footer()
        if dialog and not dialog.inline:
            self.overlay.show(dialog)
        elif len(rows) > 1 and not dialog:
            self.overlay.show_message(rows)
        else:
            self.overlay.display = False

    def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        self._collector.note()
        self.background.hush()
        self._press(event.character if event.is_printable and event.character else event.key)

    def _press(self, key: str) -> None:
        if self.message:
            self.say(None)
        if self.dialogs and key in ("escape", "ctrl+c"):
            self._in_dialog(lambda dialog: dialog.cancel())
        elif self.dialogs:
            self._in_dialog(lambda dialog: dialog.press(key))
        elif action := action_for(key):
            action.run(self)
        elif self.dock.has_keys:
            self._move_in_dock(_ARROWS.get(key, key))
        else:
            self._move_in_code(_ARROWS.get(key, key))

    def on_paste(self, event: events.Paste) -> None:
        self._in_dialog(lambda dialog: dialog.paste(event.text))

    def _in_dialog(self, handle: Callable[[Dialog], object]) -> None:
        try:
            for dialog in self.dialogs[-1:]:
                handle(dialog)
        except LdsxError as error:
            self.say(str(error), "error")
        self._redraw_overlay()

    def _move_in_code(self, key: str) -> None:
        code, by = self.code, -1 if key.endswith(("up", "left", "home")) else 1
        match key:
            case "up" | "down":
                code.go(code.row + by)
            case "pageup" | "pagedown":
                code.page(by)
            case "home" | "end":
                code.go(by * len(code.sheet))
            case "left" | "right":
                code.next_name(by)
            case "shift+left" | "shift+right":
                code.slide(by)

    def _move_in_dock(self, key: str) -> None:
        pane, by = self.pane, -1 if key.endswith(("up", "left", "home")) else 1
        distances = {"up": 1, "down": 1, "home": pane.count, "end": pane.count}
        distance = pane.size.height - 1 if key in ("pageup", "pagedown") else distances.get(key)
        if key in ("left", "right"):
            self.dock.shift(by)
        elif distance and self.dock.tab == "findings":
            self.checker.select(self.checker.selected + by * distance)
        elif distance:
            pane.scroll_now(y=pane.scroll_y + by * distance)

    def swap_panes(self) -> None:
        self.dock.has_keys = not self.dock.has_keys
        self.chrome.redraw_tabs()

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

    def toggle_sidebar(self) -> None:
        self._sidebar.display = self._wants_sidebar = not self._sidebar.display

    def toggle_theme(self) -> None:
        if self.look is COLOURLESS:
            self.say("NO_COLOR is set, so the terminal's own colours stay.")
            return
        self.look = LOOKS["light" if self.look is LOOKS["dark"] else "dark"]
        self.app.theme = self.look.theme
        self.code.redraw()
        for widget in self.query("*"):
            widget.refresh()

    def show_help(self) -> None:
        self.ask(Reader("Keys", [help_rows]))

    def show_commands(self) -> None:
        choices = [Choice(action.title, action.key) for action in ACTIONS]
        self.ask(Picker("Commands", choices, lambda position: ACTIONS[position].run(self)))
