"""Opening the user's own editor at the cursor's op."""

from __future__ import annotations

import os
import shlex
import subprocess
from pathlib import Path

from textual.app import SuspendNotSupported

from ldsx.session import is_binary
from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.controls.watcher import Watcher
from ldsx_tui.model.origins import source_line
from ldsx_tui.shell import Shell


class ExternalEditor:
    def __init__(self, shell: Shell, navigator: Navigator, watcher: Watcher) -> None:
        self._shell, self._navigator, self._watcher = shell, navigator, watcher

    def edit(self, *, source: bool = True) -> None:
        """The user's `source` that the cursor's op came from, if there is one; else the file."""
        shell, navigator = self._shell, self._navigator
        page, place, path, line = (
            navigator.page,
            navigator.place,
            navigator.source.path,
            shell.code.line,
        )
        if not page:
            return

        def work() -> tuple[Path | None, int]:
            if found := source and source_line(page, line):
                return found.path, found.line
            return None if path and is_binary(path) else path, page.opened.follower.file_line(place)

        def done(found: tuple[Path | None, int]) -> None:
            if found[0]:
                self._run_editor(found[0], found[1])
            else:
                shell.say(f"{navigator.source.name} is not a file that can be edited.", "warning")

        shell.background.start("lookup", "edit", work, done)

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
