"""Reading `loc(...)` and `!dbg`: the one place where either becomes an `Origin`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ldsx.base.origins import Origin
from ldsx.syntax import brackets
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.brackets import STRING
from ldsx.syntax.escapes import unescape
from ldsx.syntax.ops import Op, Span

_MAX_DEPTH = 64
_LONGEST_ARGUMENT = 4096
_FILE_LINE = re.compile(rf"({STRING})\s*:\s*(\d{{1,10}})(?:\s*:\s*(\d{{1,10}}))?")
_NAMED = re.compile(rf"({STRING})\s*(?:\((.*)\))?$", re.DOTALL)
_AT = re.compile(rf"{STRING}|[()\[\]]|\sat\s")
_DEBUG = re.compile(r"!dbg\s+(!\d+)")
_VARIABLE = re.compile(
    rf"name = ({STRING}), (?:linkageName = {STRING}, )?file = [^\"]*({STRING}) in ({STRING})>, "
    r"line = (\d{1,10}), type"
)
"""A global's own debug info in the LLVM dialect, where its `loc(...)` has none."""
_FIELD = re.compile(rf"(\w+): ({STRING}|!?\d{{1,10}})")


def origin_of(op: Op, aliases: Aliases) -> Origin | None:
    """Where an op came from, if its producer said."""
    if op.language == "amdgcn":
        return op.origin
    if "!dbg" in op.text and (attached := _DEBUG.search(op.text)):
        return aliases.derived(_DebugNodes).origin(attached[1])
    if "dbg_expr" in op.text and (variable := _VARIABLE.search(aliases.expand(op.text))):
        return _debug_variable(variable)
    if "loc(" not in (op.tails[-1].text if op.tails else op.text):
        return None
    location, known = op.location or "", aliases.derived(_origins_by_text)
    if location not in known:
        known[location] = origin_in(location, aliases)
    return known[location]


def _origins_by_text(aliases: Aliases) -> dict[str, Origin | None]:
    """Unrolled code has thousands of ops at each place."""
    return {}


def argument_origin(name: Span, aliases: Aliases) -> Origin | None:
    """The `loc(...)` of a function's or a block's argument, given where its name stands."""
    rest = name.piece.text[name.start : name.start + _LONGEST_ARGUMENT]
    inside = brackets.group_after(rest[: brackets.item_end(rest, 0)], "loc")
    return origin_in(inside, aliases) if inside and name.text.startswith("%") else None


def origin_in(location: str, aliases: Aliases | None = None) -> Origin | None:
    """Read the text of a `loc(...)`. Of several fused places, the first stands for all."""
    return _chained(next(_Locations(aliases).chains(location, 0), []))


def origins_in(location: str, aliases: Aliases | None = None) -> list[Origin]:
    """Each of the places that a `loc(...)` fuses."""
    return list(filter(None, map(_chained, _Locations(aliases).chains(location, 0))))


def _debug_variable(found: re.Match[str]) -> Origin:
    name, path, folder = map(_string, found.groups()[:3])
    return Origin(_joined(folder, path), int(found[4]), 0, name)


def _joined(folder: str, path: str) -> str:
    return path if path.startswith("/") or folder in ("", ".") else f"{folder}/{path}"


def _string(quoted: str) -> str:
    return unescape(quoted[1:-1]).decode(errors="replace")


def _chained(frames: list[Origin]) -> Origin | None:
    return replace(frames[0], callers=tuple(frames[1:])) if frames else None


class _Locations:
    def __init__(self, aliases: Aliases | None) -> None:
        self._aliases = aliases.values if aliases else {}
        self._steps_left = 64 * _MAX_DEPTH  # aliases that double at each level must not be followed

    def chains(self, text: str, depth: int) -> Iterator[list[Origin]]:
        """Each place, then its callers."""
        text, self._steps_left = text.strip(), self._steps_left - 1
        if depth > 4 * _MAX_DEPTH or self._steps_left < 0:
            return
        if text.startswith("#"):
            yield from self.chains(self._aliases.get(text, ""), depth + 1)
        elif text.startswith("loc"):
            yield from self.chains(text.partition("(")[2][:-1], depth + 1)
        elif text.startswith("callsite"):
            callee, caller = _split_at(text.partition("(")[2][:-1])
            callers = next(self.chains(caller, depth + 1), [])
            for chain in list(self.chains(callee, depth + 1)) or [[]]:
                if chain or callers:
                    yield chain + callers
        elif text.startswith("fused"):
            for part in brackets.split("".join(brackets.groups(text, "[")[-1:])):
                yield from self.chains(part, depth + 1)
        elif place := _FILE_LINE.match(text):
            if line := int(place[2]):
                yield [Origin(_string(place[1]), line, int(place[3] or 0))]
        elif named := _NAMED.match(text):
            for first, *callers in self.chains(named[2] or "", depth + 1):
                yield [replace(first, name=_string(named[1])), *callers]


def _split_at(text: str) -> tuple[str, str]:
    depth = 0
    for mark in _AT.finditer(text):
        depth += (mark[0] in ("(", "[")) - (mark[0] in (")", "]"))
        if not depth and mark[0].strip() == "at":
            return text[: mark.start()], text[mark.end() :]
    return text, ""


class _DebugNodes:
    """LLVM's debug metadata. Thousands of ops share a few nodes, so each is read once."""

    def __init__(self, aliases: Aliases) -> None:
        self._nodes = aliases.values
        self._read: dict[str, dict[str, str]] = {}
        self._origins: dict[str, Origin | None] = {}

    def origin(self, node: str) -> Origin | None:
        if node not in self._origins:
            self._origins[node] = _chained(list(self._frames(node)))
        return self._origins[node]

    def _fields(self, node: str) -> dict[str, str]:
        if node not in self._read:
            self._read[node] = dict(_FIELD.findall(self._nodes.get(node, "")))
        return self._read[node]

    def _in_scope(self, own: dict[str, str], key: str) -> str:
        for _ in range(_MAX_DEPTH):
            if key in own or not own:
                break
            own = self._fields(own.get("scope", ""))
        return own.get(key, "")

    def _frames(self, node: str) -> Iterator[Origin]:
        """A `DILocation` and those that it was inlined at; or a variable's or function's place."""
        own = self._fields(node)
        own = self._fields(own["var"]) if "var" in own else own
        for _ in range(_MAX_DEPTH):
            file = self._fields(self._in_scope(own, "file"))
            path, folder = (_string(file.get(key, "")) for key in ("filename", "directory"))
            # Line 0 marks code that the compiler made up, or merged from several lines.
            if path and own.get("line", "0").isdecimal() and (line := int(own.get("line", "0"))):
                column = own.get("column", "")
                name = _string(self._in_scope(own, "name")) or None
                yield Origin(
                    _joined(folder, path), line, int(column) if column.isdecimal() else 0, name
                )
            if not (own := self._fields(own.get("inlinedAt", ""))):
                return
