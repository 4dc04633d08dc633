"""IR text that knows which lines of an earlier text each of its lines came from."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import AnyStr

from ldsx.syntax.brackets import STRING, parentheses
from ldsx.toolchain.line_map import LineMap

Origins = Mapping[int, tuple[int, ...]]
"""Line to lines, all from 1."""

_PARENTHESES = parentheses(12)
_TRAILING_LOCATION = re.compile(
    rf"{STRING}|//.*|(?<![\w%@#.$])(?<!= )(?<!=)(loc(?=\(){_PARENTHESES})"
)
_PRINTED_LOCATION = re.compile(rf" (?<!= )loc(?:\(#loc\d*\)|(?=\(){_PARENTHESES})")
_LOCATION_ALIAS = re.compile(r"^(#loc\d*) = (loc\(.*)\n?", re.MULTILINE)
_LOCATION_PART = re.compile(r'"(?:-|<stdin>)":(\d+):|(#loc\d*)')
_PLAIN_ALIAS = re.compile(r'#loc([1-9]\d{0,6}) = loc\("(?:-|<stdin>)":([1-9]\d*):\d+\)$')
_CONTINUATION = ("}", "]", ")", "^", "case ", "default")


class Listing:
    def __init__(self, text: str, origins: Callable[[], Origins]) -> None:
        self.text = text
        self._origins: LineMap | Callable[[], Origins] = origins

    @property
    def origins(self) -> LineMap:
        """Found on first use, which also lets go of all that they were found from."""
        if not isinstance(origins := self._origins, LineMap):
            origins = self._origins = LineMap.of(origins())
        return origins


@dataclass(frozen=True, slots=True)
class Edit:
    start: int
    end: int
    text: str = ""
    source: int | None = None
    """An offset on the line that the new text came from, if that is not `start`'s."""


def edited(text: str, edits: Iterable[Edit]) -> Listing:
    """Apply edits. One that lies inside an earlier one is skipped."""
    parts: list[tuple[str, int, int, int | None]] = []
    """A text, the range taken from it, and for new text the offset that it came from."""
    at = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end)):
        if edit.start >= at:
            source = edit.start if edit.source is None else edit.source
            parts += [(text, at, edit.start, None), (edit.text, 0, len(edit.text), source)]
            at = edit.end
    parts.append((text, at, len(text), None))

    def origins() -> Origins:
        found = LineMap()
        line, offset, old, latest = 1, 0, 1, 0
        for whole, low, high, source in parts:
            for start, end in _runs(whole, "\n", low, high):
                place = start if source is None else source
                old += text.count("\n", offset, place) - text.count("\n", place, offset)
                offset = place
                rows = whole[start:end].split("\n")
                for row, content in enumerate(rows):
                    if line + row > latest and content.strip():
                        latest = line + row
                        found[latest] = (old + row * (source is None),)
                line += len(rows) - 1
        return found

    return Listing("".join(whole[low:high] for whole, low, high, _ in parts), origins)


def without_locations(text: str) -> str:
    """Blank each `loc(...)`, so that a compiler reports places in this very text."""
    if "loc(" not in text:
        return text
    return _TRAILING_LOCATION.sub(lambda m: re.sub(r"[^\n]", " ", m[0]) if m[1] else m[0], text)


def from_located(printed: bytes) -> Listing:
    """Turn a print with debug info into the plain print, and its locations into origins."""
    # The print is twice the size of the text, and most are never asked for their origins.
    packed = [zlib.compress(printed[start:end], 1) for start, end in _runs(printed, b"\n")]
    kept: set[str] = set()
    if "#loc" in (text := _plain(packed, kept)):  # attributes, such as a loop's, hold a location
        aliases = dict(pair for part in _unpacked(packed) for pair in _LOCATION_ALIAS.findall(part))
        kept = _reachable(text, aliases)
        text = _plain(packed, kept)
    return Listing(text, lambda: _printed_origins(packed, kept))


def _runs(
    text: AnyStr, newline: AnyStr, start: int = 0, end: int | None = None
) -> Iterator[tuple[int, int]]:
    """Runs of whole lines. Any one call on a huge text would hold the GIL, and stall the TUI."""
    end = len(text) if end is None else end
    while start < end:
        stop = text.find(newline, start + (1 << 16), end) + 1 or end
        yield start, stop
        start = stop


def _unpacked(packed: list[bytes]) -> Iterator[str]:
    return (zlib.decompress(part).decode(errors="replace") for part in packed)


def _without_aliases(printed: str, kept: set[str]) -> str:
    return _LOCATION_ALIAS.sub((lambda m: m[0] * (m[1] in kept)) if kept else "", printed)


def _plain(packed: list[bytes], kept: set[str]) -> str:
    parts = [_PRINTED_LOCATION.sub("", _without_aliases(part, kept)) for part in _unpacked(packed)]
    last = ""
    while parts and not last:
        last = parts.pop().rstrip("\n")
    return "".join([*parts, last, "\n"])


def _reachable(text: str, aliases: Mapping[str, str]) -> set[str]:
    found: set[str] = set()
    texts = [text]
    while texts:
        names = {name for _, name in _LOCATION_PART.findall(texts.pop()) if name} - found
        found |= names
        texts += [aliases.get(name, "") for name in names]
    return found


def _printed_origins(packed: list[bytes], kept: set[str]) -> Origins:
    plain = LineMap()  # by its number, each alias that is just a line: nearly all are
    aliases: dict[str, str] = {}
    for alias in (found for part in _unpacked(packed) for found in _LOCATION_ALIAS.finditer(part)):
        if simple := _PLAIN_ALIAS.match(alias[0]):
            plain[int(simple[1])] = (int(simple[2]),)
        else:
            aliases[alias[1]] = alias[2]
    known: dict[str, tuple[int, ...]] = {}

    def lines_of(alias: str) -> tuple[int, ...]:
        if alias not in aliases:
            return plain.get(int(alias[4:] or 0), ())
        if alias not in known:
            known[alias] = ()
            known[alias] = lines_in(aliases[alias])
        return known[alias]

    def lines_in(location: str) -> tuple[int, ...]:
        lines: list[int] = []
        for line, alias in _LOCATION_PART.findall(location):
            lines += lines_of(alias) if alias else [int(line)]
        return tuple(sorted(set(lines) - {0}))

    origins = LineMap()
    heads: dict[int, int] = {}  # by indentation: an op with regions prints its location last
    located = filter(None, (_without_aliases(part, kept) for part in _unpacked(packed)))
    printed = (line for part in located for line in part.removesuffix("\n").split("\n"))
    for number, line in enumerate(printed, 1):
        content = line.lstrip()
        indent = len(line) - len(content)
        if not content.startswith(_CONTINUATION):
            heads[indent] = number
        if line.endswith(")") and (at := line.rfind(" loc(")) > 0 and content[0] not in "#^":
            origins[heads.get(indent, number)] = lines_in(line[at:])
    aliases.clear()  # the two functions above are a cycle, which only the collector frees
    known.clear()
    return origins


def chained(first: Listing, second: Listing) -> Listing:
    """`second`, which was made from `first`'s text, with origins in what `first` came from."""

    def origins() -> Origins:
        found, earlier = LineMap(), first.origins
        for line, middles in second.origins.items():
            found[line] = tuple(sorted({old for each in middles for old in earlier.get(each, ())}))
        return found

    return Listing(second.text, origins)
