"""Which line became which, for texts that carry no trail, such as the dumps of a log."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache

from ldsx.base.origins import Origin
from ldsx.steps.diff import aligned_runs, line_shapes, twin_lines
from ldsx.steps.llvm_lines import is_llvm_print, match_lines
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.locations import origins_in
from ldsx.syntax.references import aliases_needed
from ldsx.toolchain.traced_text import Origins, printed_aliases, printed_functions

_MOST_LANDMARKS = 500
_VALUE = re.compile(r"%[\w$.-]+")
# Ops that keep their order, and these words of their names, through a change of dialect.
_LANDMARK = re.compile(
    r'\s*(?:%[^=]*= )?"?[\w.]*?'
    r"(load|store|transfer_read|transfer_write|barrier|atomic|mfma|wmma|return|func|cond_br|\.br\b)"
)
_LOWERED_AS = {"transfer_read": "load", "transfer_write": "store"}
_OP_NAME = re.compile(r'\s*(?:%[^=]*= )?"?([\w.]+|[\^}])')


def guess_origins(before: str, after: str) -> dict[int, tuple[int, ...]]:
    """A line came from its twin, else from those with its `loc`, else from what it replaced."""
    if before == after:
        return _guess(before, after)
    if is_llvm_print(after) and is_llvm_print(before):
        return match_lines(before, after, twin_lines(before, after))
    old, new = _functions(before), _functions(after)
    if max(len(old), len(new)) < 2 and old.keys() == new.keys():
        return _guess(before, after)
    # Code stays in its function, unless that is new: outlined, cloned or renamed.
    origins = _guess(_emptied(before, old), _emptied(after, new))
    anywhere = _guess(before, after) if new.keys() - old.keys() else {}
    was, now = _Text(before), _Text(after)
    for name, lines in new.items():
        if name not in old:
            origins |= {line: anywhere[line] for line in lines if line in anywhere}
            continue
        first, start = old[name][0] - 1, lines[0] - 1
        inner = _guess(was.part(old[name]), now.part(lines))
        own = ((line, olds) for line, olds in inner.items() if line <= len(lines))
        origins |= {start + line: tuple(first + n for n in olds) for line, olds in own}
    if old.keys() != new.keys():
        made, gone = (
            {n for f in a if f not in b for n in a[f]} for a, b in ((new, old), (old, new))
        )
        twins = _unmistakable_twins(before, after)
        moved = {line: (twin,) for line, twin in twins if line in made or twin in gone}
        left = {twin for (twin,) in moved.values()}
        for line, olds in origins.items():
            origins[line] = olds if len(olds) == 1 else tuple(n for n in olds if n not in left)
        origins |= moved
    return origins


def _unmistakable_twins(before: str, after: str) -> Iterator[tuple[int, int]]:
    """Each line that reads like just one earlier line, with that line, wherever it stood."""
    old = line_shapes(before)
    counts, lines = Counter(old.values()), {shape: line for line, shape in old.items()}
    return ((n, lines[shape]) for n, shape in line_shapes(after).items() if counts[shape] == 1)


def _functions(text: str) -> dict[tuple[str, int], range]:
    """The lines of each function, by its name and its turn among its namesakes."""
    found: dict[tuple[str, int], range] = {}
    turns: Counter[str] = Counter()
    at, line = 0, 1
    for function in printed_functions(text):
        line, at = line + text.count("\n", at, function.start), function.start
        lines = range(line, line + text.count("\n", at, function.end) + 1)
        found[function.symbol, turns[function.symbol]] = lines
        turns[function.symbol] += 1
    return found


def _emptied(text: str, functions: dict[tuple[str, int], range]) -> str:
    lines = text.split("\n")
    for span in functions.values():
        lines[span.start - 1 : span.stop - 1] = [""] * len(span)
    return "\n".join(lines)


def _guess(before: str, after: str) -> dict[int, tuple[int, ...]]:
    if before == after != "":
        return {n: (n,) for n, line in enumerate(after.split("\n"), 1) if line}
    old, new = _Text(before), _Text(after)
    origins: dict[int, tuple[int, ...]] = {}
    for removed, added in aligned_runs(before, after):
        by_place: dict[tuple[Origin, ...], list[int]] = {}
        for line in removed if len(removed) > 1 else ():
            by_place.setdefault(old.place(line), []).append(line)
        by_place.pop((), None)
        kept = _same_ops(old, removed, new, added) if len(removed) > 1 else {}
        taken = {line for (line,) in kept.values()}
        for olds, news in _between_landmarks(old, removed, new, added):
            left = tuple(line for line in olds if line not in taken) if kept else olds
            for line in news:
                same = by_place.get(new.place(line)) if by_place else None
                origins[line] = tuple(same) if same else kept.get(line) or left or olds
    return origins


class _Text:
    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._aliases = aliases = Aliases(printed_aliases(text))
        self._origins = cache(lambda location: tuple(origins_in(location, aliases)))

    def part(self, lines: range) -> str:
        """Some lines without their common indentation, and then the aliases that they use."""
        own = self._lines[lines.start - 1 : lines.stop - 1]
        indent = len(own[0]) - len(own[0].lstrip())
        text, values = "".join(f"{line[indent:]}\n" for line in own), self._aliases.values
        return text + "".join(f"{a} = {values[a]}\n" for a in aliases_needed(text, values.get))

    def place(self, line: int) -> tuple[Origin, ...]:
        _, found, location = self._lines[line - 1].rpartition(" loc(")
        return self._origins(f"loc({location}") if found else ()

    def by_name(self, lines: list[int]) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for line in lines:
            if name := _OP_NAME.match(self._lines[line - 1]):
                found.setdefault(name[1], []).append(line)
        return found

    def feeding(self, lines: list[int]) -> set[int]:
        """Those of some lines whose results the last of them needs."""
        found, needed = {lines[-1]}, set(_VALUE.findall(self._lines[lines[-1] - 1]))
        for line in reversed(lines[:-1]):
            results, _, rest = self._lines[line - 1].partition(" = ")
            if not needed.isdisjoint(_VALUE.findall(results)):
                found.add(line)
                needed.update(_VALUE.findall(rest))
        return found

    def landmarks(self, lines: list[int]) -> list[tuple[int, str]]:
        found = ((at, _LANDMARK.match(self._lines[line - 1])) for at, line in enumerate(lines))
        return [(at, _LOWERED_AS.get(match[1], match[1])) for at, match in found if match]


def _same_ops(old: _Text, removed: list[int], new: _Text, added: list[int]) -> Origins:
    """Ops that were only amended: a run has as many of their name as the one that it replaced."""
    was, now = old.by_name(removed), new.by_name(added)
    alike = (name for name in now if len(was.get(name, ())) == len(now[name]))
    return {b: (a,) for name in alike for a, b in zip(was[name], now[name], strict=True)}


def _between_landmarks(
    old: _Text, removed: list[int], new: _Text, added: list[int]
) -> Iterator[tuple[tuple[int, ...], list[int]]]:
    """A landmark came from its like, and the lines before it from those that lead up to that."""
    left, right = old.landmarks(removed), new.landmarks(added)
    kinds = [kind for _, kind in left], [kind for _, kind in right]
    blocks = [(0, 0, len(left) * (kinds[0] == kinds[1]))]
    if kinds[0] != kinds[1] and max(map(len, kinds)) <= _MOST_LANDMARKS:
        blocks = [*SequenceMatcher(None, *kinds, autojunk=False).get_matching_blocks()]
    a = b = 0
    for i, j, size in blocks:
        for (x, _), (y, _) in zip(left[i : i + size], right[j : j + size], strict=True):
            feeding = new.feeding(added[b : y + 1])
            yield tuple(removed[a : x + 1]), [line for line in added[b:y] if line in feeding]
            others = [line for line in added[b:y] if line not in feeding]
            yield tuple(removed[a:x] or removed[x : x + 1]), others
            yield (removed[x],), [added[y]]
            a, b = x + 1, y + 1
    yield tuple(removed[a:] or removed[-1:]), added[b:]
