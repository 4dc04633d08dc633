"""Opening the user's own editor at the cursor's op."""

from __future__ import annotations

import os
import shlex
import subprocess
from functools import partial
from pathlib import Path

from textual.app import SuspendNotSupported

from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.controls.watcher import Watcher
from ldsx_tui.shell import Shell


class ExternalEditor:
    def __init__(self, shell: Shell, navigator: Navigator, watcher: Watcher) -> None:
        self._shell, self._navigator, self._watcher = shell, navigator, watcher

    def edit(self) -> None:
        shell, navigator = self._shell, self._navigator
        opened, place, path = navigator.opened, navigator.place, navigator.source.path
        if path is None:
            shell.say(f"{navigator.source.name} is not a file that can be edited.", "warning")
        elif opened:
            open_at = partial(self._run_editor, path)
            shell.background.start(
                "lookup", "edit", lambda: opened.follower.file_line(place), open_at
            )

    def _run_editor(self, path: Path, line: int) -> None:
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        try:
            command, trouble = editor_command(editor, path, line), None
            with self._shell.app.suspend():
                try:  # an exception would leave the app suspended
                    subprocess.run(command, check=False)
                except OSError as error:
                    trouble = (error.strerror or "").lower()
        except (ValueError, SuspendNotSupported) as error:
            trouble = str(error).lower()
        if trouble:
            self._shell.say(f"Cannot run the editor '{editor}': {trouble}.", "error")
        self._watcher.look()


def editor_command(editor: str, path: Path, line: int) -> list[str]:
    program, *flags = shlex.split(editor)
    file = str(path.absolute())  # so that no name passes for an option
    match Path(program).stem:
        case "code" | "code-insiders" | "codium" | "cursor":
            return [program, *flags, "--goto", f"{file}:{line}"]
        case "subl" | "zed" | "hx":
            return [program, *flags, f"{file}:{line}"]
    return [program, *flags, f"+{line}", file]
