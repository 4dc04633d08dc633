"""The colour of each ink, for each kind of surface."""

from __future__ import annotations

from typing import get_args

from ldsx.base.records import record
from ldsx.draw.picture import Ink


@record(eq=False)
class Palette:
    name: str
    paper: str | None
    """The background; None where it is the terminal's own, and so unknown."""
    inks: dict[Ink, str]


def _palette(name: str, paper: str | None, colours: str) -> Palette:
    return Palette(name, paper, dict(zip(get_args(Ink), colours.split(), strict=True)))


# In the order of `Ink`: text, muted, faint, error, warning, good, then the hues.
DARK = _palette(
    "dark",
    "#14171f",
    "#d7dce8 #8d97ad #5a637c #ff7b86 #f2c55c #7fd68a "
    "#79aaf7 #f5a869 #93cf7d #bb9af7 #5fd0c8 #f096c4",
)
LIGHT = _palette(
    "light",
    "#fdfdfb",
    "#22272f #5f6878 #9ea5b3 #cc2233 #946400 #1a7f37 "
    "#2563c9 #b4560a #3a7d23 #7a45d1 #0b7a78 #b8327f",
)
TERMINAL = _palette(
    "terminal",
    None,
    "default bright_black bright_black red yellow green "
    "bright_blue yellow green magenta cyan bright_magenta",
)

_EDITOR_VARIABLES = (
    "editor-foreground descriptionForeground editorLineNumber-foreground editorError-foreground "
    "editorWarning-foreground testing-iconPassed charts-blue ldsx-orange charts-green "
    "charts-purple terminal-ansiCyan terminal-ansiBrightMagenta"
)
EDITOR = Palette(
    "editor",
    f"var(--vscode-editor-background,{DARK.paper})",
    {
        ink: f"var(--vscode-{variable},{fallback})"
        for (ink, fallback), variable in zip(
            DARK.inks.items(), _EDITOR_VARIABLES.split(), strict=True
        )
    },
)
"""Follows a VS Code theme, in an SVG that is written into a webview's own page."""


def blend(colour: str, paper: str, share: float) -> str:
    """`share` of one `#rrggbb` colour over another."""
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(paper[1:]), strict=True)
    return "#" + bytes(round(a * share + b * (1 - share)) for a, b in pairs).hex()
