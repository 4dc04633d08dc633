"""IR text that knows which lines of an earlier text each of its lines came from."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ldsx.syntax.brackets import STRING, parentheses

Origins = Mapping[int, tuple[int, ...]]
"""Line to lines, all from 1."""

_PARENTHESES = parentheses(12)
_TRAILING_LOCATION = re.compile(
    rf"{STRING}|//.*|(?<![\w%@#.$])(?<!= )(?<!=)(loc(?=\(){_PARENTHESES})"
)
_PRINTED_LOCATION = re.compile(rf" (?<!= )loc(?:\(#loc\d*\)|(?=\(){_PARENTHESES})")
_LOCATION_ALIAS = re.compile(r"^(#loc\d*) = (loc\(.*)\n?", re.MULTILINE)
_LOCATION_PART = re.compile(r'"(?:-|<stdin>)":(\d+):|(#loc\d*)')
_CONTINUATION = ("}", "]", ")", "^", "case ", "default")


class Listing:
    def __init__(self, text: str, origins: Callable[[], Origins]) -> None:
        self.text = text
        self._find_origins = origins

    @cached_property
    def origins(self) -> Origins:
        return self._find_origins()


@dataclass(frozen=True, slots=True)
class Edit:
    start: int
    end: int
    text: str = ""
    source: int | None = None
    """An offset on the line that the new text came from, if that is not `start`'s."""


def edited(text: str, edits: Iterable[Edit]) -> Listing:
    """Apply edits. One that lies inside an earlier one is skipped."""
    parts: list[tuple[str, int, bool]] = []
    at = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end)):
        if edit.start >= at:
            source = edit.start if edit.source is None else edit.source
            parts += [(text[at : edit.start], at, True), (edit.text, source, False)]
            at = edit.end
    parts.append((text[at:], at, True))
    parts = [part for part in parts if part[0]]

    def origins() -> Origins:
        found: dict[int, tuple[int, ...]] = {}
        line, offset, old = 1, 0, 1
        for part, start, copied in parts:
            old += text.count("\n", offset, start) - text.count("\n", start, offset)
            offset = start
            rows = part.split("\n")
            for row, content in enumerate(rows):
                if content.strip():
                    found.setdefault(line + row, (old + row * copied,))
            line += len(rows) - 1
        return found

    return Listing("".join(part[0] for part in parts), origins)


def without_locations(text: str) -> str:
    """Blank each `loc(...)`, so that a compiler reports places in this very text."""
    if "loc(" not in text:
        return text
    return _TRAILING_LOCATION.sub(lambda m: re.sub(r"[^\n]", " ", m[0]) if m[1] else m[0], text)


def from_located(printed: str) -> Listing:
    """Turn a print with debug info into the plain print, and its locations into origins."""
    aliases = dict(pair for part in _slices(printed) for pair in _LOCATION_ALIAS.findall(part))
    located = _without(_LOCATION_ALIAS, printed)
    if "#loc" in (text := _without(_PRINTED_LOCATION, located)):
        kept = _reachable(text, aliases)  # attributes, such as a loop's, that hold a location
        located = _LOCATION_ALIAS.sub(lambda m: m[0] if m[1] in kept else "", printed)
        text = _PRINTED_LOCATION.sub("", located)
    return Listing(text.rstrip("\n") + "\n", lambda: _printed_origins(located, aliases))


def _slices(text: str) -> Iterator[str]:
    """Runs of whole lines. One search of a huge print would hold the GIL, and stall the TUI."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + (1 << 16)) + 1 or len(text)
        yield text[start:end]
        start = end


def _without(pattern: re.Pattern[str], text: str) -> str:
    return "".join(pattern.sub("", part) for part in _slices(text))


def _reachable(text: str, aliases: Mapping[str, str]) -> set[str]:
    found: set[str] = set()
    texts = [text]
    while texts:
        names = {name for _, name in _LOCATION_PART.findall(texts.pop()) if name} - found
        found |= names
        texts += [aliases.get(name, "") for name in names]
    return found


def _printed_origins(located: str, aliases: Mapping[str, str]) -> Origins:
    known: dict[str, tuple[int, ...]] = {}

    def lines_in(location: str) -> tuple[int, ...]:
        if location not in known:
            known[location] = ()
            lines: list[int] = []
            for line, alias in _LOCATION_PART.findall(location):
                lines += lines_in(aliases.get(alias, "")) if alias else [int(line)]
            known[location] = tuple(sorted(set(lines) - {0}))
        return known[location]

    origins = {}
    heads: dict[int, int] = {}  # by indentation: an op with regions prints its location last
    printed = (line for part in _slices(located) for line in part.removesuffix("\n").split("\n"))
    for number, line in enumerate(printed, 1):
        content = line.lstrip()
        indent = len(line) - len(content)
        if not content.startswith(_CONTINUATION):
            heads[indent] = number
        if line.endswith(")") and (at := line.rfind(" loc(")) > 0 and content[0] not in "#^":
            origins[heads.get(indent, number)] = lines_in(line[at:])
    return origins


def chained(first: Listing, second: Listing) -> Listing:
    """`second`, which was made from `first`'s text, with origins in what `first` came from."""

    def origins() -> Origins:
        return {
            line: tuple(sorted({old for middle in lines for old in first.origins.get(middle, ())}))
            for line, lines in second.origins.items()
        }

    return Listing(second.text, origins)
