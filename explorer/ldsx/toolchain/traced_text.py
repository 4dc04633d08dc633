"""IR text that knows which lines of an earlier text each of its lines came from."""

from __future__ import annotations

import functools
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, AnyStr

from ldsx.base.cancel import give_way
from ldsx.base.edits import Edit
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.brackets import STRING, parentheses
from ldsx.syntax.mlir.printed import PrintedOp, functions_in
from ldsx.syntax.references import ALIAS, aliases_needed
from ldsx.toolchain.diagnostics import places_in_input
from ldsx.toolchain.line_map import LineMap

Origins = Mapping[int, tuple[int, ...]]
"""Line to lines, all from 1."""

_PARENTHESES = parentheses(12)
_TRAILING_LOCATION = rf"{STRING}|//.*|(?<![\w%@#.$])(?<!= )(?<!=)(loc(?=\(){_PARENTHESES})"
_PRINTED_LOCATION = rf" (?<!= )loc(?:\(#loc\d*\)|(?=\(){_PARENTHESES})"
_LOCATION_ALIAS = re.compile(r"^(#loc\d*) = (loc\(.*)\n?", re.MULTILINE)
_PLAIN_ALIAS = re.compile(r'#loc([1-9]\d{0,6}) = loc\("(?:-|<stdin>)":([1-9]\d*):\d+\)$')
_ALIAS_LINE = re.compile(rf"\n({ALIAS}) = (.*)")
_CONTINUATION = ("}", "]", ")", "^", "case ", "default")


class TracedText:
    def __init__(self, text: str, origins: Callable[[], Origins]) -> None:
        self.text = text
        self._origins: LineMap | Callable[[], Origins] = origins

    @property
    def origins(self) -> LineMap:
        """Found on first use, which also lets go of all that they were found from."""
        if not isinstance(origins := self._origins, LineMap):
            origins = self._origins = LineMap.of(origins())
        return origins


def edited(text: str, edits: Iterable[Edit]) -> TracedText:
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

    return TracedText("".join(whole[low:high] for whole, low, high, _ in parts), origins)


def printed_aliases(text: str) -> dict[str, str]:
    """Each alias's value, in a text that a compiler printed."""
    return dict(_ALIAS_LINE.findall("\n" + text))


def printed_functions(text: str) -> Iterator[PrintedOp]:
    """The functions of a text that is laid out as a compiler would. Each ends at a line break."""
    lines = f"\n{text}"
    for each in functions_in(lines, PrintedOp(0, len(lines), -2, "module", "")):
        yield each._replace(start=each.start - 1, end=each.end - 2)


def without_locations(text: str) -> str:
    """Blank each `loc(...)`, so that a compiler reports places in this very text."""
    if "loc(" not in text:
        return text
    return re.sub(_TRAILING_LOCATION, lambda m: re.sub(r"[^\n]", " ", m[0]) if m[1] else m[0], text)


def from_located(printed: bytes) -> TracedText:
    """Turn a print with debug info into the plain print, and its locations into origins."""
    # The print is twice the size of the text, and most are never asked for their origins.
    packed = [zlib.compress(printed[start:end], 1) for start, end in _runs(printed, b"\n")]
    kept: set[str] = set()
    if "#loc" in (text := _plain(packed, kept)):  # attributes, such as a loop's, hold a location
        aliases = dict(pair for part in _unpacked(packed) for pair in _LOCATION_ALIAS.findall(part))
        kept = set(aliases_needed(text, aliases.get))
        text = _plain(packed, kept)
    return TracedText(text, lambda: _printed_origins(packed, kept))


def _runs(
    text: AnyStr, newline: AnyStr, start: int = 0, end: int | None = None
) -> Iterator[tuple[int, int]]:
    """Runs of whole lines. Any one call on a huge text would hold the GIL, and stall the TUI."""
    end = len(text) if end is None else end
    while start < end:
        give_way()
        stop = text.find(newline, start + (1 << 16), end) + 1 or end
        yield start, stop
        start = stop


def _unpacked(packed: list[bytes]) -> Iterator[str]:
    for part in packed:
        give_way()
        yield zlib.decompress(part).decode(errors="replace")


def _without_aliases(printed: str, kept: set[str]) -> str:
    return _LOCATION_ALIAS.sub((lambda m: m[0] * (m[1] in kept)) if kept else "", printed)


def _plain(packed: list[bytes], kept: set[str]) -> str:
    parts = [
        re.sub(_PRINTED_LOCATION, "", _without_aliases(part, kept)) for part in _unpacked(packed)
    ]
    last = ""
    while parts and not last:
        last = parts.pop().rstrip("\n")
    return "".join([*parts, last, "\n"])


class _PackedAliases(dict[str, str]):
    """A print's location aliases. Nearly all are just a line, and those take four bytes each."""

    def __init__(self, packed: list[bytes]) -> None:
        self.lines = LineMap()
        for part in _unpacked(packed):
            for alias in _LOCATION_ALIAS.finditer(part):
                if simple := _PLAIN_ALIAS.match(alias[0]):
                    self.lines[int(simple[1])] = (int(simple[2]),)
                else:
                    self[alias[1]] = alias[2]

    def line_of(self, name: str) -> tuple[int, ...]:
        return self.lines.get(int(name[4:]), ()) if name[4:].isdecimal() else ()

    def get(self, name: str, default: Any = None, /) -> Any:
        lines = self.line_of(name)
        return f'loc("-":{lines[0]}:1)' if lines else super().get(name, default)


def _printed_origins(packed: list[bytes], kept: set[str]) -> Origins:
    aliases = _PackedAliases(packed)

    @functools.cache
    def lines_in(location: str) -> tuple[int, ...]:
        places = places_in_input(location, Aliases(aliases))
        return tuple(sorted({line for line, _ in places} - {0}))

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
            lines = aliases.line_of(line[at + 5 : -1]) or lines_in(line[at:])
            origins[heads.get(indent, number)] = lines
    return origins


def chained(first: TracedText, second: TracedText) -> TracedText:
    """`second`, which was made from `first`'s text, with origins in what `first` came from."""

    def origins() -> Origins:
        found, earlier = LineMap(), first.origins
        for line, middles in second.origins.items():
            found[line] = tuple(sorted({old for each in middles for old in earlier.get(each, ())}))
        return found

    return TracedText(second.text, origins)
