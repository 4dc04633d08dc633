"""The one screen: it lays out the panes, and sends each key, in order, to what handles it."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from ldsx import LdsxError
from ldsx.draw.picture import wrapped
from ldsx.session import Input, Settings
from ldsx_tui.chrome import Chrome
from ldsx_tui.desk import Desk
from ldsx_tui.dialogs.base import Dialog
from ldsx_tui.keys import action_for
from ldsx_tui.shell import Frame
from ldsx_tui.themes import Look

_WATCH_SECONDS = 0.25
_MESSAGE_SECONDS = 5
_SIDEBAR_FROM = 100
_TALLEST_MESSAGE = 5
_ARROWS = {
    **{"j": "down", "k": "up", "h": "left", "l": "right", "g": "home", "G": "end"},
    **{" ": "pagedown", "ctrl+d": "pagedown", "ctrl+u": "pageup"},
}


class Workspace(Desk, inherit_bindings=False):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    Workspace { layers: panes over; overflow: hidden; }
    Workspace Bar { height: 1; }
    Workspace Scrolling { height: 1fr; overflow: hidden auto; scrollbar-size-vertical: 1; }
    #upper { height: 1fr; min-height: 4; }
    #sidebar { width: 22%; min-width: 26; max-width: 40; border-right: vkey $secondary; }
    #main { width: 1fr; }
    #source { height: 28%; min-height: 3; }
    #pane { height: 38%; max-height: 22; }
    Workspace.enlarged #pane { height: 72%; max-height: 100%; }
    Workspace Overlay { layer: over; position: absolute; display: none; }
    """

    def __init__(self, source: Input, settings: Settings, folder: Path | None, look: Look) -> None:
        super().__init__(source, settings, folder, look)
        self.chrome = Chrome(self)
        self._starts_with_picker = folder is not None

    def compose(self) -> ComposeResult:
        chrome, lists, origins = self.chrome, self.chrome.lists, self.origins
        self.sidebar.display = self.app.size.width >= _SIDEBAR_FROM
        lists.kernels.display = lists.kernels_title.display = False
        yield chrome.header
        with Horizontal(id="upper"):
            with self.sidebar:
                yield from (lists.kernels_title, lists.kernels, lists.passes_title, lists.passes)
            yield Vertical(
                origins.title, origins.pane, chrome.title, self.code, chrome.status, id="main"
            )
        yield from (chrome.tabs, self.pane, chrome.footer, self.overlay)

    def on_mount(self) -> None:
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
        self.comparer.close()
        self.runner.stop()

    def on_resize(self) -> None:
        wide = self.size.width >= _SIDEBAR_FROM
        self.sidebar.display = wide if self.wants_sidebar is None else self.wants_sidebar
        self.chrome.redraw()
        self.redraw_overlay()

    def redraw(self, part: Frame = "all") -> None:
        chrome = self.chrome
        parts = {
            "all": chrome.redraw,
            "findings": chrome.redraw_findings,
            "title": chrome.redraw_title,
            "passes": chrome.lists.redraw_passes,
            "status": chrome.redraw_status,
            "tabs": chrome.redraw_tabs,
        }
        parts[part]()

    def _tick(self) -> None:
        self.watcher.look()
        now = time.monotonic()
        if self.message and self.message[1] != "error" and now > self.said_at + _MESSAGE_SECONDS:
            self.say(None)
        self.collector.collect_if_quiet()

    def redraw_overlay(self) -> None:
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
        self.collector.note()
        self.background.hush()
        self.press(event.character if event.is_printable and event.character else event.key)
        self.call_after_refresh(self.background.resume)

    def on_mouse_down(self) -> None:
        self.is_untouched = False

    def press(self, key: str) -> None:
        self.is_untouched = False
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
        self.redraw_overlay()

    def _move_in_code(self, key: str) -> None:
        code, by = self.code, -1 if key.endswith(("up", "left", "home")) else 1
        match key:
            case "up" | "down":
                code.go(code.row + by)
            case "pageup" | "pagedown":
                code.page(by)
            case "home" | "end":
                code.go(by * len(code.listing))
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
