"""Small texts that each verify a few functions of a file, with stubs for what they name."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate

from ldsx.base.edits import Edit
from ldsx.base.records import record
from ldsx.syntax.ops import Op
from ldsx.syntax.references import aliases_needed, reachable
from ldsx.syntax.tree import Chunk, Tree
from ldsx.toolchain.respelling import respellings
from ldsx.toolchain.symbols import name_defined_by, symbols_used
from ldsx.toolchain.traced_text import edited, without_locations

_SCOPES = ("builtin.module", "gpu.module")


class Member:
    """What is known of one op in a module from its text alone, kept while the op is unchanged."""

    def __init__(self, op: Op, tree: Tree, chunk: Chunk) -> None:
        start, end = tree.extent(op)
        self.text = tree.text[start:end]
        self.symbol = name_defined_by(op)
        self.named = symbols_used(self.text) - {self.symbol} if op.name != "gpu.module" else set()
        self.is_definition = op.is_function and any(op.children())
        self.stub = _stub(op, tree, start) if self.is_definition else self.text
        self.aliases = chunk.aliases
        needed = (
            aliases_needed(without_locations(self.text), chunk.aliases.values.get)
            if chunk.definitions
            else ()
        )
        self.alias_values = tuple(chunk.aliases.values[name] for name in sorted(needed))


def _stub(function: Op, tree: Tree, start: int) -> str:
    """The signature, with a terminator that is valid in any function."""
    head = tree.text[start : tree.offset(next(function.children()))]
    return f"{head}llvm.unreachable\n{function.tails[-1].text if function.tails else '}'}"


class Scope:
    """A module, or the top of a chunk."""

    def __init__(self, op: Op | None, parent: Scope | None, ops: list[Op]) -> None:
        self.op = op
        self.parent = parent
        self.ops = ops
        self.header: tuple[str, ...] = (*parent.header, op.body) if parent and op else ()
        self.children = {
            inner: Scope(inner, self, list(inner.children()))
            for inner in ops
            if inner.name in _SCOPES and inner.regions
        }

    def walk(self) -> Iterator[Scope]:
        yield self
        for child in self.children.values():
            yield from child.walk()

    @cached_property
    def by_name(self) -> dict[str | None, Scope]:
        return {name_defined_by(op): child for op, child in self.children.items()}

    def reached_by(self, names: set[str]) -> list[Scope]:
        """This scope, and each inside it that a path of these names leads to."""
        scopes = [self]
        for scope in scopes:
            if scope.children:
                scopes += [scope.by_name[name] for name in sorted(names) if name in scope.by_name]
        return scopes


@record()
class Unit:
    """One function, or all that a chunk has outside functions."""

    own: tuple[Op, ...]
    stubs: tuple[Op, ...]
    key: tuple[object, ...]
    """Equal for two units exactly if the compiler would be sent the same text."""


@record()
class UnitPlace:
    """A place in a unit's text that outlives edits elsewhere in the file."""

    segment: int
    row: int
    column: int


class UnitText:
    """The text for some units, and the way back from it to the file."""

    def __init__(self, segments: list[tuple[int, str]]) -> None:
        self.segments = segments
        self.text = "\n".join(text for _, text in segments)

    def place(self, line: int, byte_column: int) -> UnitPlace:
        firsts = list(accumulate((text.count("\n") + 1 for _, text in self.segments), initial=1))
        segment = min(bisect_right(firsts, line), len(self.segments)) - 1
        rows = self.segments[segment][1].split("\n")
        row = min(line - firsts[segment], len(rows) - 1)
        return UnitPlace(
            segment, row, len(rows[row].encode()[: byte_column - 1].decode(errors="ignore"))
        )

    def offset(self, tree: Tree, place: UnitPlace) -> int:
        start = self.segments[place.segment][0]
        line = tree.position(start)[0] + place.row
        at = (tree.line_start(line) if place.row else start) + place.column
        return min(at, tree.line_start(line) + len(tree.line_text(line)))


class Units:
    """One chunk, divided."""

    def __init__(self, tree: Tree, chunk: Chunk, known: dict[Op, Member], respell: bool) -> None:
        self._tree, self._chunk, self._respell = tree, chunk, respell
        self._root = Scope(None, None, chunk.ops)
        self.parts: dict[Op, Member] = {}
        self._homes: dict[Op, Scope] = {}
        for scope in self._root.walk():
            for op in scope.ops:
                if op not in scope.children and op.name != "gpu.module_end":
                    part = known.get(op)
                    if part is None or part.aliases is not chunk.aliases:
                        part = Member(op, tree, chunk)
                    self.parts[op], self._homes[op] = part, scope

    @cached_property
    def _symbols(self) -> dict[tuple[Scope, str | None], list[Op]]:
        """Most edits are to a function that names nothing."""
        found = defaultdict(list)
        for op, part in self.parts.items():
            found[self._homes[op], part.symbol].append(op)
        return found

    def __iter__(self) -> Iterator[Unit]:
        outside: list[Op] = []
        for op, part in self.parts.items():
            if part.is_definition:
                yield self.of_function(op)
            else:
                outside.append(op)
        twins = [op for (_, name), ops in self._symbols.items() if name and ops[1:] for op in ops]
        stubs = tuple(dict.fromkeys([*twins, *(s for op in outside for s in self._named_by(op))]))
        skeleton = (
            tuple(scope.header for scope in self._root.walk()),
            tuple(self._chunk.aliases.values.items()),
            *(self.parts[op].stub for op in (*outside, *stubs)),
        )
        yield Unit(tuple(outside), stubs, skeleton + self._context([*outside, *stubs]))

    def of_function(self, op: Op) -> Unit:
        part = self.parts[op]
        if not part.named:
            return Unit((op,), (), (self._homes[op].header, part.text, part.alias_values))
        stubs = self._named_by(op)
        texts = [self.parts[stub].stub for stub in stubs]
        modules = [scope.header for scope in self._homes[op].reached_by(part.named)]
        key = (*modules, part.text, part.alias_values, *texts)
        return Unit((op,), stubs, key + self._context(stubs))

    def _context(self, ops: Iterable[Op]) -> tuple[object, ...]:
        return tuple([(self._homes[op].header, self.parts[op].alias_values) for op in ops])

    def _named_by(self, op: Op) -> tuple[Op, ...]:
        def named(user: Op) -> list[Op]:
            part = self.parts[user]
            if part.is_definition and user is not op:  # a function's stub names nothing
                return []
            scopes, names = self._homes[user].reached_by(part.named), sorted(part.named)
            return [e for s in scopes for name in names for e in self._symbols.get((s, name), ())]

        return tuple(reachable([op], named)[1:])

    def assemble(self, units: list[Unit], *, stubs: bool = True) -> UnitText:
        own = {op for unit in units for op in unit.own}
        stubbed = {op for unit in units for op in unit.stubs} - own if stubs else set()
        whole = any(not unit.own or not self.parts[unit.own[0]].is_definition for unit in units)
        members: dict[Scope, list[Op]] = {scope: [] for scope in self._root.walk() if whole}
        for op in own:  # a module that is named must be there, even if what is sought in it is not
            for scope in self._homes[op].reached_by(self.parts[op].named):
                members.setdefault(scope, [])
        for op in (*own, *stubbed):
            members.setdefault(self._homes[op], []).append(op)
        for scope in list(members):
            while (
                scope.parent and scope.op and scope.op not in members.setdefault(scope.parent, [])
            ):
                members[scope.parent].append(scope.op)
                scope = scope.parent
        segments = list(self._segments(self._root, members, own))
        values, texts = self._chunk.aliases.values, [text for _, text in segments]
        texts += [name for name in values if not values[name].startswith("loc(")] if whole else []
        needed = set(aliases_needed("\n".join(texts), values.get))
        aliases = [
            (self._tree.offset(alias.span), alias.span.text)
            for alias in self._chunk.definitions
            if alias.name in needed
        ]
        return UnitText([*aliases, *segments] or [(self._chunk.start, "")])

    def _segments(
        self, scope: Scope, members: dict[Scope, list[Op]], own: set[Op]
    ) -> Iterator[tuple[int, str]]:
        tree = self._tree
        ops = sorted(members.get(scope, ()), key=tree.offset)
        lone = scope.op is None and any(op.name == "gpu.func" for op in scope.ops)
        if lone:
            yield self._chunk.start, "gpu.module @kernels {"
        for op in ops:
            start = tree.offset(op)
            if op not in scope.children:
                yield (
                    start,
                    self._own_text(op, start)
                    if op in own
                    else without_locations(self.parts[op].stub),
                )
                continue
            yield start, op.text
            yield from self._segments(scope.children[op], members, own)
            if op.generic and not members.get(scope.children[op]):
                yield start, "^bb0:"
            tail = op.tails[-1] if op.tails else None
            yield (tree.offset(tail), without_locations(tail.text)) if tail else (start, "}")
        if lone:
            yield self._chunk.start, "}"

    def _own_text(self, op: Op, start: int) -> str:
        text = self.parts[op].text
        if self._respell:
            edits = respellings(self._tree, [op, *op.walk()], self._chunk.aliases)
            text = edited(text, (Edit(e.start - start, e.end - start, e.text) for e in edits)).text
        return without_locations(text)
