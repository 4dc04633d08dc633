"""Reloading the file when it is saved, and saying when the text in view is no longer its own."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ldsx import LdsxError
from ldsx.session import Input
from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.shell import Shell

_SAVE_SECONDS = 1.0
"""An editor that saves by truncating or renaming leaves no text for less than this."""
_BUILDS_SECONDS = 2.0


class _Trouble(NamedTuple):
    label: str
    message: str
    wait: float


class Watcher:
    def __init__(self, shell: Shell, navigator: Navigator) -> None:
        self._shell = shell
        self._navigator = navigator
        self._source = self._navigator.source
        self._stamp: object = self._source.stamp
        self._trouble: _Trouble | None = None
        self._since = 0.0
        self._told: _Trouble | None = None
        self._builds: tuple[Input, object] | None = None
        self._builds_due = 0.0

    @property
    def label(self) -> str | None:
        """What is wrong with the file, in a word or two."""
        current = self._source is self._navigator.source
        return self._told.label if self._told and current else None

    def look(self) -> None:
        source, background = self._navigator.source, self._shell.background
        if source is not self._source:
            self._source, self._stamp, self._trouble, self._told = source, source.stamp, None, None
        if (path := source.path) is None or background.is_busy("watch"):
            return
        self._look_at_builds(source, path)
        known = self._stamp, self._trouble

        def work() -> tuple[object, Input | _Trouble | None]:
            if (now := source.stamp_now()) == known[0]:
                return known
            kept = "This is its last text, until it is saved again."
            if now is None:
                return now, _Trouble("file gone", f"{path.name} is gone. {kept}", _SAVE_SECONDS)
            try:
                read = Input.read(str(path))
            except LdsxError as error:
                if source.stamp_now() != now:  # caught in the middle of a save
                    return known
                return now, _Trouble("not reloaded", f"Not reloaded: {error}", 0)
            if source.text and not read.text:
                return now, _Trouble("file empty", f"{path.name} is empty. {kept}", _SAVE_SECONDS)
            return read.stamp, read

        def done(seen: tuple[object, Input | _Trouble | None]) -> None:
            stamp, found = seen
            if self._navigator.source is not source:
                return
            if stamp != self._stamp:
                self._stamp, self._since = stamp, time.monotonic()
            self._trouble = found if isinstance(found, _Trouble) else None
            if isinstance(found, Input):
                self._reload(found, path.name)
            elif found and found is not self._told and time.monotonic() >= self._since + found.wait:
                self._told = found
                self._shell.say(found.message, "error")
                self._shell.redraw("title")

        background.start("files", "watch", work, done)

    def _look_at_builds(self, source: Input, path: Path) -> None:
        """Running a script fills Triton's cache, and leaves its text as it is."""
        kind = source.kind
        if not kind or time.monotonic() < self._builds_due:
            return
        self._builds_due = time.monotonic() + _BUILDS_SECONDS

        def done(stamp: object) -> None:
            known, self._builds = self._builds, (source, stamp)
            if known and known[0] is source is self._navigator.source and known[1] != stamp:
                self._navigator.replace_text(replace(source))
                self._shell.say(f"{path.name} has been compiled again.")

        self._shell.background.start("files", "builds", lambda: kind.stamp(path), done)

    def _reload(self, read: Input, name: str) -> None:
        told, self._told = self._told, None
        if changed := read.text != self._source.text:
            self._navigator.replace_text(read)
        if changed or told:
            self._shell.say(f"Reloaded {name}.")
            self._shell.redraw("title")
