"""Where each value, block, symbol and alias is defined and used, in any dialect.

Nothing is indexed up front: a query reads only the regions around its offset.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from ldsx.base.records import record
from ldsx.syntax.brackets import STRING
from ldsx.syntax.mlir.symbols import defined_symbol, symbol_place, symbol_text
from ldsx.syntax.ops import SYMBOL, VALUE, Block, Op, Region, Span
from ldsx.syntax.tree import Chunk, Tree

NameKind = Literal["value", "block", "symbol", "alias"]

SIGILS: dict[str, NameKind] = {
    "%": "value",
    "^": "block",
    "@": "symbol",
    "#": "alias",
    "!": "alias",
}

_NAME = re.compile(
    rf'//.*|(?<=sym_name = )(?P<quoted>{STRING})|{STRING}|".*'
    rf"|(?P<name>{SYMBOL}|[%^](?:[\w$.]|-(?!>))++|[#!][A-Za-z_](?:[\w$.]|-(?!>))*+)(?:#\d++)?"
)
_VALUES = re.compile(rf"//.*|{STRING}|({VALUE})")
_QUALIFIERS = re.compile(rf"(?:{SYMBOL}\s*::\s*)+$")
_CONTEXT = 4096
"""How much of a very long line is read to place a name."""
_WORTH_A_SEARCH, _MOST_SEARCHES = 2000, 8


class Name(NamedTuple):
    """One occurrence. Offsets count characters, and the end is exclusive."""

    kind: NameKind
    text: str
    """With its sigil, which the file lacks in `sym_name = "f"` and in LLVM's labels."""
    start: int
    end: int


@record()
class Definition:
    name: Name
    scope: tuple[int, int]
    """The offsets between which it can be used."""
    op: Op | None = None
    """The op that has it as a result, an argument, a block or a symbol."""
    is_argument: bool = False
    block: Block | None = None
    """The block whose label declares it."""


class _Scope(NamedTuple):
    """A region, or the top of a chunk."""

    owner: Op | None
    region: Region
    extent: tuple[int, int]


class Names:
    """MLIR's; get one from `name_lookup.names_of`. Any thread may ask."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._tops: dict[Chunk, _Scope] = {}
        self._locals: dict[Region, dict[str, Op | Block]] = {}
        self._searches_left = _MOST_SEARCHES
        self._symbols: dict[Region, dict[str, Op]] = {}
        self._aliases: dict[Chunk, dict[str, Span]] = {}

    def at(self, offset: int) -> Name | None:
        """The name that holds or ends at an offset, outside comments and strings."""
        found = None
        for name in self._on_line(offset):
            if name.start > offset:
                break
            packed = self.tree.text.startswith("#", name.end)  # the 1 of %r#1
            if offset <= name.end + 2 * packed:
                found = name
        return found

    def definition(self, name: Name) -> Definition | None:
        if name.kind == "alias":
            return self._alias(name.text, self.tree.chunk_at(name.start))
        if name.kind == "symbol":
            return self._symbol(name)
        return self._local(name)

    def references(self, name: Name) -> list[Name]:
        """Every occurrence in text order, the definition among them.

        An undefined name gives the other undefined occurrences near it.
        """
        target = self.definition(name)
        found = self._occurrences(name, *(target.scope if target else self._around(name)))
        if target and self._is_only(target):
            return [each for each in found if each >= target.name or self._means(each, target)]
        return [each for each in found if self._means(each, target)]

    def visible(self, offset: int, kind: NameKind, prefix: str = "") -> Iterator[Definition]:
        """The definitions that can be used at an offset, the nearest first."""
        chunk = self.tree.chunk_at(offset)
        if kind == "alias":
            texts = (text for text in chunk.aliases.values if text.startswith(prefix))
            yield from filter(None, (self._alias(text, chunk) for text in texts))
        elif kind == "symbol":
            scopes = self._scopes(offset)
            if qualifiers := self._qualifiers(offset - len(prefix)):
                scopes = self._inside(self._follow(qualifiers, scopes))
            for scope in scopes:
                for text, op in self._symbol_table(scope).items():
                    if text.startswith(prefix):
                        yield self._symbol_definition(op)
        else:
            yield from self._visible_locals(offset, kind, prefix)

    def symbol_of(self, op: Op) -> Name | None:
        """The symbol that an op defines."""
        return self._symbol_definition(op).name if symbol_place(op) else None

    def clash(self, name: Name, text: str) -> Name | None:
        """An occurrence of `text` that stands in the way of giving a defined name that spelling."""
        target = self.definition(name)
        assert target
        other = target.name._replace(text=text)
        tables = self.tree.ops_at(target.name.start)[-2:-1] if name.kind == "symbol" else ()
        scope = self.tree.extent(tables[0]) if tables else target.scope
        inside = next(iter(self._occurrences(other, *scope)), None)
        outside = self.definition(other)
        if outside and outside.name.start < other.start:
            return outside.name
        return inside

    def _on_line(self, offset: int) -> Iterator[Name]:
        for found in _NAME.finditer(self.tree.text, *self._line_around(offset)):
            if found["quoted"]:
                yield Name("symbol", symbol_text(found[0]), *found.span())
            elif text := found["name"]:
                kind = SIGILS[text[0]]
                yield Name(kind, symbol_text(text) if '"' in text else text, *found.span("name"))

    def _line_around(self, offset: int) -> tuple[int, int]:
        text, low = self.tree.text, max(0, offset - _CONTEXT)
        start = text.rfind("\n", low, offset) + 1
        if low and not start:  # begin at a blank, which is unlikely to be inside a string
            start = max(low, text.rfind(" ", low, offset))
        end = text.find("\n", offset, offset + _CONTEXT)
        return start, offset + _CONTEXT if end < 0 else end

    def _occurrences(self, name: Name, start: int, end: int) -> list[Name]:
        """Searching for the literal text is many times faster than reading every name."""
        found = []
        text, bare = self.tree.text, name.text[1:]
        while (start := text.find(bare, start, end)) >= 0:
            each = None
            after = text[start + len(bare) : start + len(bare) + 1]
            if text[start - 1 : start] in self._before(name) and not after.isalnum():
                each = self.at(start)
            if each and each.text == name.text and each.start <= start < each.end:
                found.append(each)
                start = each.end - 1
            start += 1
        return found

    def _before(self, name: Name) -> tuple[str, ...]:
        """What can stand just before the name's letters."""
        return ("@", '"', " ") if name.kind == "symbol" else (name.text[0],)

    def _means(self, name: Name, target: Definition | None) -> bool:
        found = self.definition(name)
        return (found and found.name) == (target and target.name)

    def _is_only(self, target: Definition) -> bool:
        """No region inside the definition's scope can take its name over."""
        if target.name.kind != "value":
            return target.name.kind == "alias"
        if not (owner := next(filter(_is_function, self.tree.ops_at(target.name.start)), None)):
            return False
        text, count = target.name.text, 0
        for op in (owner, *(each for each in owner.walk() if each.regions)):
            count += text in op.arguments() and not op.regions[0][0].label
            count += sum(text in self._local_table(region) for region in op.regions)
        return count == 1

    def _around(self, name: Name) -> tuple[int, int]:
        is_local = name.kind in ("value", "block")
        function = next(filter(_is_function, self.tree.ops_at(name.start)), None)
        chunk = self.tree.chunk_at(name.start)
        return self.tree.extent(function) if function and is_local else (chunk.start, chunk.end)

    def _scopes(self, offset: int) -> list[_Scope]:
        """The regions around an offset, innermost first. An op's head counts as its region's."""
        tree, chunk = self.tree, self.tree.chunk_at(offset)
        if chunk not in self._tops:
            self._tops[chunk] = _Scope(
                None, (Block(None, (), chunk.ops),), (chunk.start, chunk.end)
            )
        scopes = [self._tops[chunk]]
        for op in tree.ops_at(offset):
            if op.regions:
                start, end = tree.extent(op)
                if len(op.tails) < len(op.regions):  # never closed, so it has the blanks after it
                    end = max(end, offset)
                index = 0
                for tail in op.tails[: len(op.regions) - 1]:
                    if (brace := tree.offset(tail)) >= offset:
                        end = brace
                        break
                    index, start = index + 1, brace
                scopes.append(_Scope(op, op.regions[index], (start, end)))
        return scopes[::-1]

    def _local_table(self, region: Region) -> dict[str, Op | Block]:
        if (table := self._locals.get(region)) is None:
            table = {}
            for block in reversed(region):
                table.update({name: op for op in reversed(block.ops) for name in op.results})
                table.update((argument.name, block) for argument in block.arguments)
                if block.label:
                    table[block.label] = block
            self._locals[region] = table
        return table

    def _home(self, text: str, scope: _Scope) -> Op | Block | None:
        """A huge region's table would cost the first query after an edit more than a search."""
        region, (at, end) = scope.region, scope.extent
        ops = region[0].ops if len(region) == 1 and not region[0].label else ()
        while len(ops) > _WORTH_A_SEARCH and self._searches_left and region not in self._locals:
            self._searches_left -= 1
            if (at := self.tree.text.find(f"{text} = ", at + 1, end)) < 0:
                break
            op = ops[bisect_right(ops, at, key=self.tree.offset) - 1]
            if text in op.results:
                return op
        return self._local_table(region).get(text)

    def _local(self, name: Name) -> Definition | None:
        """MLIR forbids shadowing, so an op's head binds each name that is not yet defined."""
        scopes = self._scopes(name.start)
        if (owner := scopes[0].owner) and name.start < self.tree.offset(owner) + owner.after_name:
            del scopes[0]  # one of its results
        maybe_bound = None
        for scope in scopes:
            owner = scope.owner
            in_head = owner is not None and name.start < self._head_end(scope)
            if not in_head and (home := self._home(name.text, scope)):
                found = self._declared(name.text, home, scope)
                is_later = maybe_bound and found.name >= maybe_bound.name
                return maybe_bound if is_later and len(scope.region) == 1 else found
            if owner and (bound := self._in_head(name.text, scope)):
                if owner.is_function or name.text in owner.arguments():
                    return bound
                maybe_bound = bound
            if owner and owner.is_function:
                break
        return maybe_bound

    def _head(self, scope: _Scope) -> Span:
        """The text that leads up to a region's `{`."""
        op = scope.owner
        assert op
        if index := op.regions.index(scope.region):
            return op.tails[index - 1]
        return Span(op.piece, op.start + op.after_name, op.end)

    def _head_end(self, scope: _Scope) -> int:
        return self.tree.own_end(self._head(scope))

    def _in_head(self, text: str, scope: _Scope) -> Definition | None:
        if not scope.owner or scope.owner.generic:
            return None
        name = self._value_in(self._head(scope), text)
        return name and Definition(name, scope.extent, scope.owner, True)

    def _value_in(self, span: Span, text: str) -> Name | None:
        own = span.text
        for found in _VALUES.finditer(own) if text in own else ():
            if found[1] == text:
                start = self.tree.offset(span) + found.start()
                return Name("value", text, start, start + len(text))
        return None

    def _declared(self, text: str, home: Op | Block, scope: _Scope) -> Definition:
        if isinstance(home, Op):
            name = self._value_in(Span(home.piece, home.start, home.start + home.after_name), text)
            assert name
            return Definition(name, scope.extent, home)
        assert home.header
        start = self.tree.offset(home.header)
        name = self._value_in(home.header, text) or Name("block", text, start, start + len(text))
        return Definition(name, scope.extent, scope.owner, name.kind == "value", home)

    def _visible_locals(self, offset: int, kind: NameKind, prefix: str) -> Iterator[Definition]:
        for scope in self._scopes(offset):
            if scope.owner and offset < self._head_end(scope):
                continue
            if kind == "block":
                labelled = (b for b in scope.region if b.label and b.label.startswith(prefix))
                yield from (self._declared(b.label or "", b, scope) for b in labelled)
                return
            for text, home in self._declared_before(offset, scope.region):
                if text.startswith(prefix) and "#" not in text:
                    yield self._declared(text, home, scope)
            if scope.owner:
                head = self._head(scope)
                for found in _VALUES.finditer(head.text):
                    if found[1] and found[1].startswith(prefix):
                        start = self.tree.offset(head) + found.start()
                        name = Name("value", found[1], start, start + len(found[1]))
                        if (bound := self._local(name)) and bound.name == name:
                            yield bound
                if scope.owner.is_function:
                    return

    def _declared_before(self, offset: int, region: Region) -> Iterator[tuple[str, Op | Block]]:
        tree = self.tree
        for block in reversed(region):
            if block.header is None or tree.offset(block.header) < offset:
                count = bisect_left(block.ops, offset, key=lambda op: tree.extent(op)[1])
                for op in reversed(block.ops[:count]):
                    yield from ((name, op) for name in op.results)
                yield from ((argument.name, block) for argument in block.arguments)

    def _alias(self, text: str, chunk: Chunk) -> Definition | None:
        if chunk not in self._aliases:
            self._aliases[chunk] = {each.name: each.span for each in reversed(chunk.definitions)}
        if not (span := self._aliases[chunk].get(text)):
            return None
        start = self.tree.offset(span)
        return Definition(Name("alias", text, start, start + len(text)), (chunk.start, chunk.end))

    def _symbol_table(self, scope: _Scope) -> dict[str, Op]:
        if scope.owner and scope.owner.is_function:
            return {}
        if (table := self._symbols.get(scope.region)) is None:
            table = {}
            for op in (op for block in scope.region for op in block.ops):
                if symbol := defined_symbol(op):
                    table.setdefault(symbol, op)
            self._symbols[scope.region] = table
        return table

    def _symbol_definition(self, op: Op) -> Definition:
        place = symbol_place(op)
        assert place
        start = self.tree.offset(place)
        name = Name("symbol", symbol_text(place.text), start, start + len(place.text))
        chunk = self.tree.chunk_at(start)
        return Definition(name, (chunk.start, chunk.end), op)

    def _qualifiers(self, start: int) -> list[str]:
        """The `@a` of `@a::@b`, given where `@b` starts."""
        before = self.tree.text[max(0, start - 512) : start]
        found = _QUALIFIERS.search(before) if before.rstrip().endswith("::") else None
        return [symbol_text(each) for each in re.findall(SYMBOL, found[0])] if found else []

    def _symbol(self, name: Name) -> Definition | None:
        scopes, path = self._scopes(name.start), self._qualifiers(name.start)
        holder = next(reversed(self.tree.ops_at(name.start)), None)
        in_function = any(s.owner and s.owner.is_function and s.owner is not holder for s in scopes)
        if holder and not in_function and symbol_place(holder):
            own = self._symbol_definition(holder)
            if own.name.start == name.start:
                return own
        op = self._follow([*path, name.text], scopes)
        if op is None and not path:  # Flang and IREE name kernels of nested modules directly
            op = self._follow([name.text], self._nested(scopes[-1]))
        return self._symbol_definition(op) if op else None

    def _follow(self, path: list[str], scopes: Iterable[_Scope]) -> Op | None:
        op = None
        for text in path:
            op = next(filter(None, (self._symbol_table(s).get(text) for s in scopes)), None)
            scopes = self._inside(op)
        return op

    def _inside(self, op: Op | None) -> list[_Scope]:
        return [_Scope(op, region, self.tree.extent(op)) for region in op.regions] if op else []

    def _nested(self, scope: _Scope) -> Iterator[_Scope]:
        for op in (op for block in scope.region for op in block.ops):
            if op.regions and not op.is_function:
                for inner in self._inside(op):
                    yield inner
                    yield from self._nested(inner)


def _is_function(op: Op) -> bool:
    return op.is_function
