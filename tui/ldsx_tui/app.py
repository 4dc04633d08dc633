"""The Textual app."""

from __future__ import annotations

import os
from pathlib import Path

from textual.app import App

from ldsx import LdsxError
from ldsx.base.settings import spell_settings_with
from ldsx.session import Input, Settings
from ldsx_tui.keys import in_app
from ldsx_tui.latency import favouring_keys
from ldsx_tui.themes import COLOURLESS, LOOKS, first_look, theme_of
from ldsx_tui.workspace import Workspace


class LdsxApp(App[LdsxError]):
    """It exits with the error, if its input turns out to be unusable."""

    TITLE = "ldsx"
    ENABLE_COMMAND_PALETTE = False  # the workspace has a quicker one

    def __init__(
        self,
        source: Input,
        settings: Settings | None = None,
        folder: Path | None = None,
        theme: str | None = None,
    ) -> None:
        look = first_look(theme)
        if look is not COLOURLESS:
            os.environ.pop("NO_COLOR", None)  # Textual would take even an empty one as set
        super().__init__(ansi_color=look is COLOURLESS)
        for each in LOOKS.values():
            self.register_theme(theme_of(each))
        self.theme = look.theme
        self.workspace = Workspace(source, settings or Settings(), folder, look)

    def on_load(self) -> None:
        self._speller = spell_settings_with(in_app)

    def on_unmount(self) -> None:
        spell_settings_with(self._speller)

    def get_default_screen(self) -> Workspace:
        return self.workspace

    def run_to_end(self) -> int:
        """The exit status. Raises LdsxError once the terminal is itself again."""
        with favouring_keys():
            error = self.run()
        if error:
            raise error
        return self.return_code or 0
