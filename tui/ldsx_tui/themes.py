"""The light, dark and colourless looks."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.theme import Theme

from ldsx.draw import DARK, LIGHT, TERMINAL, Palette, blend, segments
from ldsx.draw.picture import Ink, Row, Run

Wash = tuple[Ink, float]
"""A background: so much of an ink over the paper."""

PAPER: Wash = ("text", 0)
STATUS: Wash = ("muted", 0.07)
CHROME: Wash = ("muted", 0.16)
CURSOR: Wash = ("blue", 0.17)


@dataclass(frozen=True, slots=True, eq=False)
class Look:
    theme: str
    palette: Palette

    def strip(self, row: Row, wash: Wash = PAPER) -> Strip:
        return self.washed(segments(row, self.palette), wash)

    def washed(self, parts: list[Segment], wash: Wash) -> Strip:
        return Strip([Segment(text, _over(self, wash, style)) for text, style, _ in parts])

    def fitted(self, strip: Strip, width: int, wash: Wash = PAPER, start: int = 0) -> Strip:
        return strip.crop_extend(start, start + width, _over(self, wash, None))

    def ended(self, strip: Strip, width: int, wash: Wash) -> Strip:
        """With an ellipsis, if words would be lost past `width`."""
        if strip.cell_length <= width or not strip.crop(width).text.strip():
            return strip
        return strip.crop(0, width - 1) + self.strip((Run("…", "muted"),), wash)


@cache
def _over(look: Look, wash: Wash, style: Style | None) -> Style:
    palette = look.palette
    paper = palette.paper and blend(palette.inks[wash[0]], palette.paper, wash[1])
    return Style(color=palette.inks["text"], bgcolor=paper or "default") + style


LOOKS = {"dark": Look("ldsx-dark", DARK), "light": Look("ldsx-light", LIGHT)}
COLOURLESS = Look("ansi-dark", TERMINAL)


def theme_of(look: Look) -> Theme:
    inks, paper = look.palette.inks, look.palette.paper
    assert paper
    bar = blend(inks["faint"], paper, 0.7)
    variables = dict.fromkeys(("scrollbar-hover", "scrollbar-active"), inks["muted"])
    for state in ("", "-hover", "-active"):
        variables[f"scrollbar-background{state}"] = paper
    return Theme(
        look.theme,
        primary=inks["blue"],
        secondary=inks["faint"],
        foreground=inks["text"],
        background=paper,
        surface=paper,
        dark=look.palette is DARK,
        variables={**variables, "scrollbar": bar},
    )


def first_look(name: str | None) -> Look:
    if os.environ.get("NO_COLOR"):
        return COLOURLESS
    on_white = os.environ.get("COLORFGBG", "").endswith((";7", ";15"))
    return LOOKS[name or ("light" if on_white else "dark")]
