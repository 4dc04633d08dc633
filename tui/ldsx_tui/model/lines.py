"""A text's lines."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import overload
from weakref import WeakKeyDictionary

from ldsx.session import Input

_SLICE = 1 << 18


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
