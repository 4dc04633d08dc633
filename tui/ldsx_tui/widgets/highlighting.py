"""One line of code, in colour."""

from __future__ import annotations

import re
from collections.abc import Mapping

from rich.segment import Segment
from rich.style import Style

from ldsx.assist import MAX_COLUMNS, TokenKind, tokens_in
from ldsx.base.plain import printable
from ldsx.draw import Palette, style_of
from ldsx.draw.picture import Ink, Run

_INKS: dict[TokenKind, Ink] = {
    "comment": "muted",
    "string": "green",
    "number": "orange",
    "value": "text",
    "block": "pink",
    "symbol": "warning",
    "attribute": "muted",
    "type": "teal",
    "op": "purple",
    "key": "muted",
    "keyword": "blue",
}
_UNDERLINED = Style(underline=True, bold=True)


def shown(text: str) -> str:
    """As the pane shows it. Its names are those of the text itself, in the same order."""
    text = text[:MAX_COLUMNS]
    return text if text.isprintable() else printable(text).expandtabs(4)


def highlighted(
    text: str,
    language: str,
    palette: Palette,
    buffers: Mapping[str, Ink],
    chosen: str | None = None,
    search: re.Pattern[str] | None = None,
) -> list[Segment]:
    """Buffers take the map's colours, the name `chosen` is underlined, and matches stand out."""
    plain = style_of(palette, "muted" if palette.paper else "text")
    parts, at = [], 0
    for start, end, kind in tokens_in(text, language):
        word = text[start:end]
        if word in buffers:
            style = style_of(palette, buffers[word], True, "tint")
        else:
            style = style_of(palette, _INKS[kind])
        if word == chosen:
            style += _UNDERLINED
        parts += [Segment(text[at:start], plain), Segment(word, style)]
        at = end
    parts.append(Segment(text[at:], plain))
    matches = [each.span() for each in search.finditer(text)] if search else []
    if not matches:
        return parts
    return _with_matches(parts, matches, style_of(palette, "warning", True, "block"))


def as_runs(text: str, language: str) -> list[Run]:
    """For a pane that has no cursor of its own."""
    text, runs, at = shown(text), [], 0
    for start, end, kind in tokens_in(text, language):
        runs += [Run(text[at:start], "muted"), Run(text[start:end], _INKS[kind])]
        at = end
    return [*runs, Run(text[at:], "muted")]


def _with_matches(parts: list[Segment], spans: list[tuple[int, int]], mark: Style) -> list[Segment]:
    inside = {column for start, end in spans for column in range(start, end)}
    marked, at = [], 0
    for text, style, _ in parts:
        if inside.isdisjoint(range(at, at + len(text))):
            marked.append(Segment(text, style))
        else:
            marked += (Segment(c, mark if n in inside else style) for n, c in enumerate(text, at))
        at += len(text)
    return marked
