"""A picture as SVG, with no script or style sheet, so a strict page can hold several.

An element that stands for a source line has `data-line`, and one for a buffer `data-buffer`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from html import escape
from typing import Literal

from ldsx.draw.palette import DARK, EDITOR, LIGHT, Palette
from ldsx.draw.picture import Ink, Picture, Run, one_line, width_of

Theme = Literal["light", "dark", "editor"]

_PALETTES = {"light": LIGHT, "dark": DARK, "editor": EDITOR}
_CELL, _ROW, _MARGIN = 7.25, 20, 12
_BASELINE = 14
_FONT = "ui-monospace,Menlo,'DejaVu Sans Mono',Consolas,monospace"
_PHRASE = re.compile(r"\S+(?: \S+)*")


def to_svg(picture: Picture, theme: Theme = "light") -> str:
    palette = _PALETTES[theme]
    by_ink: dict[Ink, list[str]] = defaultdict(list)
    hatched: dict[Ink, None] = {}
    columns = 1
    for number, row in enumerate(picture.rows):
        column = 0
        for run in row:
            width = width_of(run.text)
            if drawn := _draw(run, column * _CELL, number * _ROW, width * _CELL, palette):
                by_ink[run.ink].append(_tagged(run, drawn))
            if run.shape == "hatch":
                hatched[run.ink] = None
            column += width
        columns = max(columns, column)
    width, height = round(columns * _CELL) + 2 * _MARGIN, len(picture.rows) * _ROW + 2 * _MARGIN
    corner = f'x="-{_MARGIN}" y="-{_MARGIN}"'
    paper = f'<rect {corner} width="{width}" height="{height}" rx="6" fill="{palette.paper}"/>'
    groups = (
        f'<g color="{palette.inks[ink]}" fill="currentColor">{"".join(parts)}</g>'
        for ink, parts in by_ink.items()
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="-{_MARGIN} -{_MARGIN} {width} {height}" font-family="{_FONT}" font-size="12" '
        f'role="img" aria-label="{_escaped(one_line(picture.title))}">'
        + "".join(_pattern(ink, palette) for ink in hatched)
        + paper * (theme != "editor")
        + "".join(groups)
        + "</svg>\n"
    )


def _escaped(text: str) -> str:
    return escape(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")  # not XML


def _tagged(run: Run, drawn: str) -> str:
    data = f' data-line="{run.line}"' if run.line else ""
    data += f' data-buffer="{_escaped(one_line(run.buffer))}"' if run.buffer else ""
    tip = f"<title>{_escaped(run.tip)}</title>" if run.tip else ""
    return f"<g{data}>{tip}{drawn}</g>" if data or tip else drawn


def _pattern(ink: Ink, palette: Palette) -> str:
    return (
        f'<pattern id="ldsx-{palette.name}-{ink}" width="5" height="5" '
        'patternUnits="userSpaceOnUse" patternTransform="rotate(45)">'
        f'<rect width="1.5" height="5" fill="{palette.inks[ink]}"/></pattern>'
    )


def _text(text: str, x: float, y: int, bold: bool, more: str = "") -> str:
    more += ' font-weight="bold"' * bold
    return f'<text x="{round(x, 1):g}" y="{y + _BASELINE}"{more}>{_escaped(text)}</text>'


def _line(path: str, thick: bool = False) -> str:
    more = ' stroke-width="3"' * thick
    return f'<path d="{path}" fill="none" stroke="currentColor"{more}/>'


def _draw(run: Run, x: float, y: int, width: float, palette: Palette) -> str:
    if run.shape == "text":
        return "".join(
            _text(found[0], x + _CELL * width_of(run.text[: found.start()]), y, run.bold)
            for found in _PHRASE.finditer(run.text)
        )
    if run.shape == "tick":
        at_end = run.text.startswith(run.label)
        label = _text(run.label, x + (3 if at_end else 4), y, run.bold)
        return _line(f"M{x + (width - 1.5 if at_end else 0.5):g} {y + 5}v15") + label
    middle = ' text-anchor="middle"'
    if run.shape in ("span", "rule", "mark"):
        arm = (width - 2 - (width_of(run.label) + 1) * _CELL * bool(run.label)) / 2
        arm, rise = round(max(arm, 0), 1), 6 * (run.shape == "span")
        ends = ((x + 0.5, arm), (x + width - 1.5, -arm))
        start = f"{y + 10.5 - rise:g}" + f"v{rise}" * bool(rise)
        shape = _line("".join(f"M{at:g} {start}h{arm:g}" for at, arm in ends), run.shape == "mark")
    else:
        paint = {
            "block": "",
            "tint": ' fill-opacity=".22" stroke="currentColor" stroke-opacity=".55"',
            "hatch": f' fill="url(#ldsx-{palette.name}-{run.ink})"',
        }[run.shape]
        shape = f'<rect x="{x:g}" y="{y + 1}" width="{width - 1:g}" height="18" rx="2"{paint}/>'
        if run.shape == "block":
            middle += f' fill="{palette.paper}"'
        elif run.shape == "hatch" and run.label:
            size = width_of(run.label) * _CELL + 4
            place = f'x="{x + (width - 1 - size) / 2:g}" y="{y + 3}" width="{size:g}" height="14"'
            shape += f'<rect {place} fill="{palette.paper}"/>'
    return shape + (run.label and _text(run.label, x + (width - 1) / 2, y, run.bold, middle))
