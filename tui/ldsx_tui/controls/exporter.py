"""Copying to the clipboard, and writing pictures as SVG."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from ldsx import LdsxError
from ldsx.base.outputs import SVG, write_output
from ldsx.base.plurals import count
from ldsx.draw import DARK, Focus, Theme, draw_map, to_svg
from ldsx_tui.controls.dock import Dock
from ldsx_tui.controls.navigator import Navigator
from ldsx_tui.dialogs.base import Field
from ldsx_tui.dialogs.form import Form, Question
from ldsx_tui.model.panels import make_panel
from ldsx_tui.model.step_details import input_advice, ldsx_command
from ldsx_tui.shell import Shell

_SVG_WIDTH, _SVG_HEIGHT = 116, 48


class Exporter:
    def __init__(self, shell: Shell, navigator: Navigator, dock: Dock) -> None:
        self._shell = shell
        self._navigator, self._dock = navigator, dock

    def copy_command(self) -> None:
        if page := self._navigator.page:
            self._copy(ldsx_command(page.opened, page.index))

    def copy_own_command(self) -> None:
        page = self._navigator.page
        if page and page.step and (command := page.step.command):
            self._copy(command, input_advice(page.opened, command))
        else:
            self._shell.say("No compiler command gives this step; y copies ldsx's own.")

    def _copy(self, command: str, advice: str | None = None) -> None:
        self._shell.app.copy_to_clipboard(command)
        self._shell.say(f"Copied. {advice}" if advice else f"Copied: {command}")

    def copy_text(self) -> None:
        lines = self._shell.code.listing.lines
        self._shell.app.copy_to_clipboard("\n".join(lines) + "\n")
        self._shell.say(f"Copied {count(len(lines), 'line')}.")

    def export(self) -> None:
        """The banks or the timeline if one is in view, and otherwise the map."""
        shell = self._shell
        request = self._dock.request(_SVG_WIDTH, _SVG_HEIGHT)
        if not (request and (lds := request.page_map.lds)):
            shell.say("There is no map to export.", "warning")
            return
        what = request.tab if request.tab in ("banks", "timeline") else "map"
        theme: Theme = "dark" if shell.look.palette is DARK else "light"

        def write(path: Path) -> Path:
            if what == "map":
                picture = draw_map(lds, _SVG_WIDTH, Focus(request.window, request.buffer))
            else:
                picture = make_panel(replace(request, with_fix=True)).picture
            write_output(path, to_svg(picture, theme).encode(), SVG)
            return path

        def submit(answers: list[str]) -> None:
            path = Path(os.path.expanduser(answers[0]))  # noqa: PTH111 (pathlib's raises)
            if os.path.lexists(path):
                raise LdsxError(f"{path} exists, and is left alone: give another name")
            shell.background.start(
                "analysis", "export", lambda: write(path), lambda _: shell.say(f"Wrote {path}.")
            )

        name = re.sub(r"[^\w-]+", "_", lds.name)[:80]
        question = Question("file", Field(f"{name}.{what}.svg"), f"An SVG in {theme} colours.")
        shell.ask(Form(f"Export the {what}", [question], submit, "write"))
