"""A text's lines, and where one of them is after an edit."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import accumulate, chain
from typing import overload
from weakref import WeakKeyDictionary

from ldsx.session import Input

_SLICE = 1 << 18
_FURTHEST_REWRITE, _LONGEST_COMPARED = 200, 200


class Lines(Sequence[str]):
    """A text's lines, cut when asked for, since a list of them is twice the text's size.

    They are numbered as ldsx's reader numbers them: a form feed ends no line.
    """

    def __init__(self, text: str) -> None:
        self._text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        self._starts = array("q", [0])
        for run in self._runs():
            self._starts.extend(accumulate([len(n) + 1 for n in run], initial=self._starts.pop()))

    def _runs(self) -> Iterator[list[str]]:
        """One split of a huge text would hold up the keys."""
        text, start = self._text, 0
        while (end := text.find("\n", start + _SLICE, len(text) - 1)) >= 0:
            yield text[start:end].split("\n")
            start = end + 1
        yield text[start:].removesuffix("\n").split("\n")

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self._runs())

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(rows := range(len(self))[index], range):
            return [self[row] for row in rows]
        return self._text[self._starts[rows] : self._starts[rows + 1] - 1]


_lines: WeakKeyDictionary[Input, Lines] = WeakKeyDictionary()


def lines_of_input(source: Input) -> Lines:
    if source not in _lines:
        _lines[source] = Lines(source.text.removeprefix("\ufeff"))
    return _lines[source]


def moved_line(old: Sequence[str], new: Sequence[str], line: int) -> int:
    """Where a line is after an edit."""
    old, new = list(old), list(new)
    size = min(len(old), len(new))
    head = next((i for i in range(size) if old[i] != new[i]), size)
    tail = next((i for i in range(size - head) if old[~i] != new[~i]), size - head)
    if line <= head:
        return line
    if line > len(old) - tail:
        return max(1, min(line + len(new) - len(old), len(new)))

    def likeness(at: int) -> tuple[int, int]:
        pairs = ((line - 1 + step, at + step) for step in range(-8, 9))
        same = sum(0 <= a < len(old) and 0 <= b < len(new) and old[a] == new[b] for a, b in pairs)
        return same, -abs(at - line + 1)

    wanted = old[line - 1].strip()
    twins = [at for at in range(head, len(new) - tail) if new[at].strip() == wanted]
    nearest = min(line, max(len(new) - tail, head + 1), len(new))
    if not twins:  # the line itself was edited, so it is the new one that is most like it
        known = {text.strip() for text in old[head : len(old) - tail]}
        near = range(head, len(new) - tail)
        near = near[max(0, nearest - head - _FURTHEST_REWRITE) : nearest - head + _FURTHEST_REWRITE]
        fresh = {
            at: text[:_LONGEST_COMPARED] for at in near if (text := new[at].strip()) not in known
        }
        alike = get_close_matches(wanted[:_LONGEST_COMPARED], fresh.values(), 1)
        twins = [at for at, text in fresh.items() if text in alike]
    return max(twins, key=likeness) + 1 if twins else nearest
