"""Ops as ldsx reads them: results, a name, text and regions, decoded on demand.

The accessors answer alike for custom and generic syntax wherever the two agree. Value names keep
their `%`; result 0 of `%r:2` is `%r`, and result 1 is `%r#1`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, ClassVar, Literal

from ldsx.base.origins import Origin
from ldsx.base.records import record
from ldsx.syntax import brackets
from ldsx.syntax.brackets import STRING, parentheses

Language = Literal["mlir", "llvm", "amdgcn"]

VALUE = r"%[\w$.-]++"
SYMBOL = rf"@(?:[\w$.-]++|{STRING})"

_USE = re.compile(rf"({VALUE}(?:#[1-9]\d*)?)")
_STRING = re.compile(STRING)
_SYMBOL = re.compile(SYMBOL)
_SYMBOL_PATH = re.compile(rf"{STRING}|({SYMBOL}(?:\s*::\s*{SYMBOL})*)")
_FIRST_SYMBOL = re.compile(r'[^"@]*+@([\w$.-]++)(?!\s*::)')
_COMMENT = re.compile(rf"({STRING})|//.*")
_SUCCESSOR = re.compile(r"(\^[\w$.-]+)\s*(\()?")
_TYPED = re.compile(rf"({VALUE})\s*:\s*")
_BOUND = re.compile(
    rf"({VALUE})\s*=(?!=)|\(([^()=:]*+)\)\s*(?:=(?![=>])|in\b)|\bas\s+({VALUE})"
    rf"|\b(?:workgroup|private|count|workgroups)\s*(?=\(\s*%)({parentheses(3)})"
)
_INTEGER = re.compile(r"-?(?:0x[0-9a-fA-F]{1,40}|\d{1,48})(?![\w.])")


@cache
def _locations() -> re.Pattern[str]:
    """Slow to compile, and most files have none."""
    return re.compile(rf"({STRING})|(?<![\w%@#.$])loc{parentheses(12)}")


class Piece:
    """A run of whole lines, read by itself and shared by every snapshot that contains it."""

    __slots__ = ("__weakref__", "text")

    def __init__(self, text: str) -> None:
        self.text = text


@record()
class Span:
    """Some text of a piece. `Tree.offset` gives its place in the file."""

    piece: Piece
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.piece.text[self.start : self.end]


@record()
class Typed:
    """A value declared as `%name: type {attributes}`."""

    name: str
    type: str
    attributes: str = ""


@record(eq=False)
class Block:
    label: str | None
    arguments: tuple[Typed, ...]
    ops: list[Op]
    header: Span | None = None


Region = tuple[Block, ...]


class Op:
    """One operation. Read-only, and compared by identity.

    `text` runs from the first result to the op's end or to its first region's `{`. Each of `tails`
    runs from a region's `}` to the next `{` or the op's end.
    """

    language: ClassVar[Language] = "mlir"

    __slots__ = (
        "_body",
        "_operands",
        "after_name",
        "end",
        "memo",
        "name",
        "piece",
        "regions",
        "results",
        "start",
        "tails",
        "text",
    )

    def __init__(
        self,
        name: str,
        results: tuple[str, ...],
        text: str,
        after_name: int,
        piece: Piece,
        start: int,
        end: int,
        regions: tuple[Region, ...] = (),
        tails: tuple[Span, ...] = (),
    ) -> None:
        self.name = name
        self.results = results
        self.text = text
        self.after_name = after_name
        self.piece = piece
        self.start = start
        self.end = end
        self.regions = regions
        self.tails = tails
        self.memo: Any = None
        self._body: str | None = None
        self._operands: tuple[str, ...] | None = None

    def __repr__(self) -> str:
        return f"Op({self.text[:70]!r})"

    @property
    def generic(self) -> bool:
        return self.text[self.after_name - 1] == '"'

    @property
    def is_function(self) -> bool:
        return self.name.endswith(".func")

    @property
    def body(self) -> str:
        """The op's own text after its name: no comments or locations, and `{}` for each region."""
        if self._body is None:
            body = self.text[self.after_name :]
            if self.tails:
                body += "".join(tail.text for tail in self.tails)
            if "//" in body:
                body = _COMMENT.sub(r"\1", body)
            if "loc(" in body:
                plain, _, location = body.partition(" loc(#")
                simple = location[:-1].isalnum() and "loc(" not in plain
                body = plain if simple else _locations().sub(r"\1", body)
            self._body = body.strip()
        return self._body

    @property
    def location(self) -> str | None:
        """The trailing `loc(...)`, aliases unexpanded."""
        text = self.tails[-1].text if self.tails else self.text
        if (alias := text.rpartition(" loc(#")[2])[-1:] == ")" and alias[:-1].isalnum():
            return f"loc(#{alias}"
        text = _COMMENT.sub(r"\1", text).rstrip()
        found = [m for m in _locations().finditer(text) if m.end() == len(text) and not m[1]]
        return found[0][0] if found else None

    @property
    def origin(self) -> Origin | None:
        """Where it came from, if lines other than its own say so. Ask `locations.origin_of`."""
        return None

    @property
    def operands(self) -> tuple[str, ...]:
        """The values used, in text order."""
        if self._operands is None:
            if self.is_function:
                names = []
            else:
                names = values_in(self.body)
                if self.regions and (bound := set(self._bound_names())):
                    names = [name for name in names if name not in bound]
            self._operands = tuple(names)
        return self._operands

    def arguments(self, region: int = 0) -> tuple[str, ...]:
        """A region's arguments, whether its label or the op's own text declares them."""
        if region >= len(self.regions):
            return ()
        entry = self.regions[region][0]
        if entry.label or region or self.generic:
            return tuple(argument.name for argument in entry.arguments)
        return tuple(self._bound_names())

    def _bound_names(self) -> list[str]:
        if self.generic:
            return []
        if self.is_function:
            return values_in(self.body)
        return [name for found in _BOUND.finditer(self.body) for name in values_in(found[0])]

    @property
    def types(self) -> tuple[str, ...]:
        """Each type after the op's last colon, operands' before results'."""
        return types_in(self.body)

    def attribute(self, name: str) -> str | None:
        return attribute_in(self.body, name)

    def integer(self, name: str) -> int | None:
        return integer_in(self.attribute(name))

    @property
    def symbol(self) -> str | None:
        """The symbol that the op defines, or else the first that it names, without its `@`."""
        if self.generic and (quoted := self.attribute("sym_name")):
            return quoted.strip('"')
        if plain := _FIRST_SYMBOL.match(self.body):
            return plain[1]
        return next((path[-1] for path in self.symbol_paths), None)

    @property
    def symbol_paths(self) -> list[tuple[str, ...]]:
        """Every symbol reference: `@a::@b` gives `("a", "b")`."""
        if "@" not in self.text and not self.tails:
            return []
        paths = filter(None, _SYMBOL_PATH.findall(self.body))
        return [tuple(name[1:].strip('"') for name in _SYMBOL.findall(path)) for path in paths]

    @property
    def successors(self) -> list[tuple[str, list[str]]]:
        """Each successor's label, with the values that custom syntax passes to it."""
        body = self.body
        return [
            (m[1], values_in(body[m.end() : brackets.group_end(body, m.end() - 1)]) if m[2] else [])
            for m in _SUCCESSOR.finditer(body)
        ]

    def children(self) -> Iterator[Op]:
        for region in self.regions:
            for block in region:
                yield from block.ops

    def walk(self) -> list[Op]:
        """Every op nested in this one, in text order."""
        found: list[Op] = []
        for op in self.children():
            found.append(op)
            if op.regions:
                found += op.walk()
        return found


class PlainOp(Op):
    """Of a language with no generic form, and with no comments or locations in an op's text."""

    __slots__ = ()

    @property
    def generic(self) -> bool:
        return False

    @property
    def body(self) -> str:
        return self.text[self.after_name :].strip()


def values_in(text: str) -> list[str]:
    return _USE.findall(_STRING.sub("", text) if '"' in text else text)


def typed_values(text: str) -> tuple[Typed, ...]:
    """Read a list such as `%a: i32, %b: memref<4xf32> {llvm.align = 16}`."""
    found = []
    text = _COMMENT.sub(r"\1", text)
    for item in brackets.split(_locations().sub(r"\1", text) if "loc(" in text else text):
        if head := _TYPED.match(item):
            rest = item[head.end() :]
            cut = next((m.start() for m, d in brackets.marks(rest) if (m[0], d) == ("{", 1)), None)
            found.append(Typed(head[1], rest[:cut].strip(), "" if cut is None else rest[cut:]))
    return tuple(found)


def attribute_in(text: str, name: str) -> str | None:
    """The text of the first attribute of this name, at any depth; empty for a unit attribute."""
    found = _attribute_pattern(name).search(text) if name in text else None
    if not found:
        return None
    return text[found.end() : brackets.item_end(text, found.end())].strip() if found[1] else ""


@lru_cache(maxsize=256)
def _attribute_pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf'(?<![\w.$#%@-])"?{re.escape(name)}"?\s*(?:(=)|(?=[,}}]))')


def integer_in(text: str | None) -> int | None:
    """The integer that a text begins with."""
    found = _INTEGER.match(text) if text else None
    return int(found[0], 16 if "x" in found[0] else 10) if found else None


def integers_in(text: str | None) -> list[int]:
    """The integers of a list in any spelling: `array<i32: 1, 2>`, `[1 : i32, 2 : i32]`."""
    return [int(digits) for digits in re.findall(r"(?<![\w.%#])-?\d{1,30}(?![\w.])", text or "")]


def types_in(body: str) -> tuple[str, ...]:
    _, colon, rest = body.partition(":")
    return _signature(rest) if colon else ()


@lru_cache(maxsize=4096)
def _signature(text: str) -> tuple[str, ...]:
    """The types in a text that follows an op's first colon, which may lie inside brackets."""
    text = " ".join(text.split())  # `to` may end a line, or have a tab beside it
    starts, depth, end = {0: 0}, 0, len(text)
    for mark, depth in brackets.marks(text):
        if mark[0] == ":":
            starts[depth] = mark.end()
            end = end if depth else len(text)
        elif depth == 1 and text.startswith("{}", mark.start()):  # a region after the types
            end = min(end, mark.start())
    types: list[str] = []
    if depth in starts:
        listed = text[starts[depth] : None if depth else end]
        for part in brackets.split(listed, ",", "->", " to ", " into ", " from "):
            types += brackets.split(part[1:-1]) if part[0] == "(" else [part]
    return tuple(types)
