"""A picture as Rich segments. Shapes use reverse video, so they survive `NO_COLOR`."""

from __future__ import annotations

from functools import cache

from rich.segment import Segment, Segments
from rich.style import Style

from ldsx.draw.palette import TERMINAL, Palette, blend
from ldsx.draw.picture import Ink, Picture, Row, Run, width_of

_TINT = 0.24


def to_rich(picture: Picture, palette: Palette = TERMINAL) -> Segments:
    newline = Segment.line()
    return Segments(each for row in picture.rows for each in (*segments(row, palette), newline))


def segments(row: Row, palette: Palette) -> list[Segment]:
    return [_segment(run, palette) for run in row]


def _segment(run: Run, palette: Palette) -> Segment:
    if run.shape == "block" or (run.shape == "tint" and palette.paper):
        spare = width_of(run.text) - width_of(run.label)
        left = spare // 2 or min(spare, 1)
        # In reverse video the edge is a sliver of background, which parts two neighbours.
        text = "▏"[:left].ljust(left) + run.label + " " * (spare - left)
        return Segment(text, style_of(palette, run.ink, run.bold, run.shape))
    return Segment(run.text, style_of(palette, run.ink, run.bold))


@cache
def style_of(palette: Palette, ink: Ink, bold: bool = False, shape: str = "text") -> Style:
    colour = palette.inks[ink]
    if shape == "tint" and palette.paper:
        return Style(color=colour, bgcolor=blend(colour, palette.paper, _TINT), bold=bold)
    if colour == "bright_black":  # some schemes make it the background's own colour
        return Style(dim=True, bold=bold, reverse=shape == "block")
    if shape == "block":
        return Style(color=colour, bgcolor=palette.paper, reverse=True, bold=bold)
    return Style(color=colour, bold=bold)
