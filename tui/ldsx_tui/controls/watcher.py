"""Reloading the file when it is saved, and saying when the text in view is no longer its own."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, NamedTuple

from ldsx.base.errors import LdsxError
from ldsx_tui.model.sources import Source, Stamp, read_source, stamp_of

if TYPE_CHECKING:
    from ldsx_tui.workspace import Workspace

_SAVE_SECONDS = 1.0
"""An editor that saves by truncating or renaming leaves no text for less than this."""


class _Trouble(NamedTuple):
    label: str
    message: str
    wait: float


class Watcher:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._source = workspace.navigator.source
        self._stamp = self._source.stamp
        self._trouble: _Trouble | None = None
        self._since = 0.0
        self._told: _Trouble | None = None

    @property
    def label(self) -> str | None:
        """What is wrong with the file, in a word or two."""
        current = self._source is self._workspace.navigator.source
        return self._told.label if self._told and current else None

    def look(self) -> None:
        source, background = self._workspace.navigator.source, self._workspace.background
        if source is not self._source:
            self._source, self._stamp, self._trouble, self._told = source, source.stamp, None, None
        if (path := source.path) is None or background.is_busy("watch"):
            return
        known = self._stamp, self._trouble

        def work() -> tuple[Stamp | None, Source | _Trouble | None]:
            if (now := stamp_of(path)) == known[0]:
                return known
            kept = "This is its last text, until it is saved again."
            if now is None:
                return now, _Trouble("file gone", f"{path.name} is gone. {kept}", _SAVE_SECONDS)
            try:
                read = read_source(str(path))
            except LdsxError as error:
                if stamp_of(path) != now:  # caught in the middle of a save
                    return known
                return now, _Trouble("not reloaded", f"Not reloaded: {error}", 0)
            if source.text and not read.text:
                return now, _Trouble("file empty", f"{path.name} is empty. {kept}", _SAVE_SECONDS)
            return read.stamp, read

        def done(seen: tuple[Stamp | None, Source | _Trouble | None]) -> None:
            stamp, found = seen
            if self._workspace.navigator.source is not source:
                return
            if stamp != self._stamp:
                self._stamp, self._since = stamp, time.monotonic()
            self._trouble = found if isinstance(found, _Trouble) else None
            if isinstance(found, Source):
                self._reload(found, path.name)
            elif found and found is not self._told and time.monotonic() >= self._since + found.wait:
                self._told = found
                self._workspace.say(found.message, "error")
                self._workspace.chrome.redraw_title()

        background.start("files", "watch", work, done)

    def _reload(self, read: Source, name: str) -> None:
        told, self._told = self._told, None
        if changed := read.text != self._source.text:
            self._workspace.navigator.replace_text(read)
        if changed or told:
            self._workspace.say(f"Reloaded {name}.")
            self._workspace.chrome.redraw_title()
