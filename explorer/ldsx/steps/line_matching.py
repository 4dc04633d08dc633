"""Which line became which, for texts that carry no trail, such as the dumps of a log."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache

from ldsx.base.origins import Origin
from ldsx.steps.diff import aligned_runs, twin_lines
from ldsx.steps.llvm_lines import is_llvm_print, match_lines
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.locations import origins_in
from ldsx.toolchain.traced_text import printed_aliases

_MOST_LANDMARKS = 500
# Ops that keep their order, and these words of their names, through a change of dialect.
_LANDMARK = re.compile(
    r'\s*(?:%[^=]*= )?"?[\w.]*?(load|store|barrier|atomic|mfma|wmma|return|func|cond_br|\.br\b)'
)


def guess_origins(before: str, after: str) -> dict[int, tuple[int, ...]]:
    """A line came from its twin, else from those with its `loc`, else from what it replaced."""
    if before == after != "":
        return {line: (line,) for line in range(1, after.removesuffix("\n").count("\n") + 2)}
    if is_llvm_print(after) and is_llvm_print(before):
        return match_lines(before, after, twin_lines(before, after))
    old, new = _Text(before), _Text(after)
    origins: dict[int, tuple[int, ...]] = {}
    for removed, added in aligned_runs(before, after):
        by_place: dict[tuple[Origin, ...], list[int]] = {}
        for line in removed if len(removed) > 1 else ():
            by_place.setdefault(old.place(line), []).append(line)
        by_place.pop((), None)
        for olds, news in _between_landmarks(old, removed, new, added):
            for line in news:
                same = by_place.get(new.place(line)) if by_place else None
                origins[line] = tuple(same) if same else olds
    return origins


class _Text:
    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        aliases = Aliases(printed_aliases(text))
        self._origins = cache(lambda location: tuple(origins_in(location, aliases)))

    def place(self, line: int) -> tuple[Origin, ...]:
        _, found, location = self._lines[line - 1].rpartition(" loc(")
        return self._origins(f"loc({location}") if found else ()

    def landmarks(self, lines: list[int]) -> list[tuple[int, str]]:
        found = ((at, _LANDMARK.match(self._lines[line - 1])) for at, line in enumerate(lines))
        return [(at, match[1]) for at, match in found if match]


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
            yield tuple(removed[a : x + 1]), added[b:y]
            yield (removed[x],), [added[y]]
            a, b = x + 1, y + 1
    yield tuple(removed[a:] or removed[-1:]), added[b:]
