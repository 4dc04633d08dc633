"""Compares two prints of IR. Renumbered values, blocks and aliases are not changes."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from ldsx.steps.llvm_lines import essentials, is_llvm_print
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.references import ALIAS
from ldsx.toolchain.traced_text import printed_aliases, without_locations

_MAX_QUADRATIC = 250_000
_MAX_ROUNDS = 8

_ALIAS_DEFINITION = re.compile(rf"{ALIAS} = ")
_NAMED_LOCATION = re.compile(r" loc\(#loc\d*\)")
_CODE_LINE = re.compile(r"\n *+([^\s#!].*)")
_VALUE = re.compile(r"(%[\w$.-]+)( =|:|)")
_NUMBERING = re.compile(r"(?<=%)[\w$.-]+|(?<=\^)bb\d+|  // (?:\d+ preds|pred|no pred).*")
_RESULTS = re.compile(r"(?:%[\w$.:-]+(?:, )?)+ = ")

Place = tuple[int, int]
"""Where a value is defined: the row, and the value's turn among those in that row."""


@dataclass(frozen=True, slots=True)
class DiffLine:
    kind: Literal[" ", "-", "+"]
    text: str
    old: int | None
    """The line in `Diff.before`, from 1."""
    new: int | None


@dataclass(frozen=True, slots=True)
class Diff:
    before: str
    after: str
    lines: tuple[DiffLine, ...]
    """Every line of `after`, with the removed ones between them."""

    @property
    def added(self) -> int:
        return sum(line.kind == "+" for line in self.lines)

    @property
    def removed(self) -> int:
        return sum(line.kind == "-" for line in self.lines)

    def hunks(self, context: int = 3) -> list[tuple[DiffLine, ...]]:
        """The changes, each with some unchanged lines around it."""
        spans: list[list[int]] = []
        for at, line in enumerate(self.lines):
            if line.kind != " ":
                if spans and at - context <= spans[-1][1]:
                    spans[-1][1] = at + context + 1
                else:
                    spans.append([max(0, at - context), at + context + 1])
        return [self.lines[start:end] for start, end in spans]


class _Side:
    """The lines that matter, each with keys from the strictest to the loosest."""

    def __init__(self, text: str) -> None:
        self.lines = text.removesuffix("\n").split("\n") if text else []
        plain = (essentials if is_llvm_print(text) else without_locations)(text).split("\n")
        aliases = _aliases(text)
        self.numbers: list[int] = []
        self.code: list[str] = []
        self.uses: list[list[Place]] = []
        deep: list[int] = []
        near: list[int] = []
        shapes: list[str] = []
        defined: dict[str, Place] = {}
        for number, line in enumerate(plain, 1):
            if not line.strip() or _ALIAS_DEFINITION.match(line):
                continue
            line, row = line.strip(), len(shapes)
            results = _RESULTS.match(line)
            binds = line.endswith("{") or line[0] == "^"
            uses = []
            for turn, value in enumerate(_VALUE.finditer(line)):
                is_result = results and value.start() < results.end()
                if is_result or (binds and value[2]) or value[1] not in defined:
                    defined[value[1]] = row, turn
                uses.append(defined[value[1]])
            shape = _shape(line, aliases)
            earlier = [use for use in uses if use[0] < row]
            deep.append(hash((shape, *((deep[at], turn) for at, turn in earlier))))
            near.append(hash((shape, *(shapes[at] for at, _ in earlier))))
            shapes.append(shape)
            self.numbers.append(number)
            self.code.append(line)
            self.uses.append(uses)
        self.keys: tuple[Sequence[Hashable], ...] = deep, near, shapes


def compare(before: str, after: str) -> Diff:
    old, new = _Side(before), _Side(after)
    pairs = _align(old, new)
    back = {b: a for a, b in pairs}
    kept = {a for a, _ in pairs}

    def same_value(was: Place, now: Place) -> bool:
        if now[0] in back:
            return (back[now[0]], now[1]) == was
        return was[0] not in kept  # its definition was rewritten, which the diff already shows

    def is_equal(a: int, b: int) -> bool:
        moved = (
            pair for pair in zip(old.uses[a], new.uses[b], strict=False) if not same_value(*pair)
        )
        # A line that reads the same is no change, if the diff shows what its names now stand for.
        return all(
            old.code[a] == new.code[b] and (was[0] not in kept or now[0] not in back)
            for was, now in moved
        )

    equal = [(a, b) for a, b in pairs if is_equal(a, b)]
    matters = set(new.numbers)
    lines: list[DiffLine] = []
    row = shown = 0
    for a, b in [*equal, (len(old.numbers), len(new.numbers))]:
        lines += [DiffLine("-", old.lines[n - 1], n, None) for n in old.numbers[row:a]]
        number = new.numbers[b] if b < len(new.numbers) else len(new.lines) + 1
        for n in range(shown + 1, number):
            lines.append(DiffLine("+" if n in matters else " ", new.lines[n - 1], None, n))
        if b < len(new.numbers):
            lines.append(DiffLine(" ", new.lines[number - 1], old.numbers[a], number))
        row, shown = a + 1, number
    return Diff(before, after, tuple(lines))


def differ(before: str, after: str) -> bool:
    """Whether `compare` would find a change; quick unless the texts are nearly the same."""
    if before == after:
        return False
    if is_llvm_print(before) or is_llvm_print(after):
        was, now = (essentials(text).split() for text in (before, after))
        return was != now and (len(was) != len(now) or _renumbered_differ(before, after))
    before, after = (_NAMED_LOCATION.sub("", text) for text in (before, after))
    old_lines, new_lines = (_CODE_LINE.findall("\n" + text) for text in (before, after))
    if len(old_lines) != len(new_lines):
        return True
    old_aliases, new_aliases = _aliases(before), _aliases(after)
    if old_lines == new_lines and old_aliases.values == new_aliases.values:
        return False
    for old, new in zip(old_lines, new_lines, strict=True):
        if old != new and _shape(old, old_aliases) != _shape(new, new_aliases):
            return True
    return _renumbered_differ(before, after)


def _renumbered_differ(before: str, after: str) -> bool:
    old, new = _Side(before), _Side(after)
    return old.keys[-1] != new.keys[-1] or old.uses != new.uses


def _aliases(text: str) -> Aliases:
    found = printed_aliases(text).items()
    return Aliases({name: value for name, value in found if not value.startswith("loc(")})


def _shape(line: str, aliases: Aliases) -> str:
    return aliases.expand(_NUMBERING.sub("", without_locations(line))).replace(" ", "")


def aligned_runs(before: str, after: str) -> Iterator[tuple[list[int], list[int]]]:
    """Line numbers of both texts, in turn: a run and what replaced it, then a line and its twin."""
    old, new = _Side(before), _Side(after)
    old_row = new_row = 0
    for a, b in [*_align(old, new), (len(old.numbers), len(new.numbers))]:
        if b > new_row:
            yield old.numbers[old_row:a], new.numbers[new_row:b]
        yield old.numbers[a : a + 1], new.numbers[b : b + 1]
        old_row, new_row = a + 1, b + 1


def line_shapes(text: str) -> dict[int, Hashable]:
    """What each line of code reads like, whatever its values and aliases are called."""
    side = _Side(text)
    return dict(zip(side.numbers, side.keys[-1], strict=True))


def twin_lines(before: str, after: str) -> list[tuple[int, int]]:
    """The numbers of the lines that are alike in both texts, in order."""
    old, new = _Side(before), _Side(after)
    return [(old.numbers[a], new.numbers[b]) for a, b in _align(old, new)]


def _align(old: _Side, new: _Side) -> list[tuple[int, int]]:
    """Patience matching with each key in turn, so that look-alike lines pair by their inputs."""
    pairs: list[tuple[int, int]] = []
    gaps = [(range(len(old.numbers)), range(len(new.numbers)))]

    def settle(found: list[tuple[int, int]], a: range, b: range) -> Iterator[tuple[range, range]]:
        pairs.extend(found)
        left, right = a.start, b.start
        for i, j in [*found, (a.stop, b.stop)]:
            if i > left and j > right:
                yield range(left, i), range(right, j)
            left, right = i + 1, j + 1

    for x, y in zip(old.keys, new.keys, strict=True):
        for _ in range(_MAX_ROUNDS):
            count = len(pairs)
            gaps = [gap for a, b in gaps for gap in settle(_anchors(x, y, a, b), a, b)]
            if len(pairs) == count:
                break
    x, y = old.keys[-1], new.keys[-1]
    for a, b in gaps:
        if len(a) * len(b) <= _MAX_QUADRATIC:
            matcher = SequenceMatcher(None, x[a.start : a.stop], y[b.start : b.stop], False)
            for i, j, size in matcher.get_matching_blocks():
                pairs += [(a[i + k], b[j + k]) for k in range(size)]
    return sorted(pairs)


def _anchors(
    x: Sequence[Hashable], y: Sequence[Hashable], a: range, b: range
) -> list[tuple[int, int]]:
    """The common ends, and between them the longest in-order run of keys that both have once."""
    size = min(len(a), len(b))
    head = next((k for k in range(size) if x[a[k]] != y[b[k]]), size)
    tail = next((k for k in range(size - head) if x[a[~k]] != y[b[~k]]), size - head)
    middle_a, middle_b = a[head : len(a) - tail], b[head : len(b) - tail]
    in_a, in_b = Counter(x[i] for i in middle_a), Counter(y[j] for j in middle_b)
    where = {x[i]: i for i in middle_a if in_a[x[i]] == 1 == in_b[x[i]]}
    ends: list[int] = []
    previous: dict[int, int] = {}
    partner = {where[y[j]]: j for j in middle_b if y[j] in where}
    for i in partner:
        at = bisect_left(ends, i)
        previous[i] = ends[at - 1] if at else -1
        ends[at : at + 1] = [i]
    run = []
    i = ends[-1] if ends else -1
    while i >= 0:
        run.append((i, partner[i]))
        i = previous[i]
    return [
        *zip(a[:head], b[:head], strict=True),
        *reversed(run),
        *zip(a[len(a) - tail :], b[len(b) - tail :], strict=True),
    ]
