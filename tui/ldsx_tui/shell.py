"""What every control works with: the panes, messages, dialogs and background threads."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Literal, TypeVar, cast

from textual import events
from textual.containers import Vertical
from textual.screen import Screen

from ldsx.base.cancel import CancelToken
from ldsx.base.progress import listening
from ldsx.draw.picture import Ink
from ldsx_tui.background import Background, Lane
from ldsx_tui.dialogs.base import Dialog
from ldsx_tui.dialogs.waiting import Waiting
from ldsx_tui.themes import COLOURLESS, LOOKS, Look
from ldsx_tui.widgets.code import Code
from ldsx_tui.widgets.overlay import Overlay
from ldsx_tui.widgets.panes import Rows

T = TypeVar("T")
Frame = Literal["all", "findings", "title", "passes", "status", "tabs"]
"""A part of the bars and lists around the code."""


class Shell(Screen[None], inherit_bindings=False):
    """`Desk` adds the controls to it, and `Workspace` the layout and the keys."""

    def __init__(self, look: Look) -> None:
        super().__init__()
        self.look = look
        self.background = Background(self.deliver, lambda message: self.say(message, "error"))
        self.code, self.pane, self.overlay = Code("code"), Rows("pane"), Overlay("overlay")
        self.sidebar = Vertical(id="sidebar")
        self.wants_sidebar: bool | None = None
        self.is_untouched = True
        """No key or click has come, so the cursor may be moved for the user."""
        self.dialogs: list[Dialog] = []
        self.message: tuple[str, Ink] | None = None
        self.said_at = time.monotonic()

    def redraw(self, part: Frame = "all") -> None:
        raise NotImplementedError

    def redraw_overlay(self) -> None:
        raise NotImplementedError

    def press(self, key: str) -> None:
        raise NotImplementedError

    def deliver(self, call: Callable[[], object]) -> None:
        """From any thread: make a call on the app's own."""
        self.post_message(events.Callback(cast(Callable[[], None], call)))

    def after(self, seconds: float, call: Callable[[], object]) -> None:
        """Textual's `set_timer` never fires if another thread makes it start too late."""
        asyncio.get_running_loop().call_later(seconds, self.deliver, call)

    def say(self, text: str | None, ink: Ink = "text") -> None:
        """Show a message over the footer, until the next key."""
        self.message, self.said_at = (text, ink) if text else None, time.monotonic()
        self.redraw_overlay()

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
        token = CancelToken()

        def give_up() -> None:
            self.background.forget("ask")
            token.cancel()

        waiting = Waiting(doing, give_up)

        def show(stage: str) -> None:
            waiting.stage = stage
            self.redraw_overlay()

        def heard() -> T:
            with token.in_force(), listening(lambda stage: self.deliver(partial(show, stage))):
                return work()

        def done(result: T) -> None:
            waiting.close()
            if isinstance(made := make(result), str):
                self.say(made)
                return
            self.ask(made)
            for key in waiting.keys if type_ahead else ():
                self.press(key)

        def failed(message: str) -> None:
            waiting.close()
            self.say(message, "error")

        self.ask(waiting)
        self.background.start(lane, "ask", heard, done, failed)

    def toggle_sidebar(self) -> None:
        self.sidebar.display = self.wants_sidebar = not self.sidebar.display

    def toggle_theme(self) -> None:
        if self.look is COLOURLESS:
            self.say("NO_COLOR is set, so the terminal's own colours stay.")
            return
        self.look = LOOKS["light" if self.look is LOOKS["dark"] else "dark"]
        self.app.theme = self.look.theme
        self.code.redraw()
        for widget in self.query("*"):
            widget.refresh()
