"""Which lines each line came from, in four bytes a line where a dict of tuples takes 150."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping, Set

_ABSENT, _LISTED = 0, -1


class LineMap(Mapping[int, tuple[int, ...]]):
    """Line to lines, all from 1."""

    def __init__(self) -> None:
        self._only = array("i")
        self._listed: dict[int, tuple[int, ...]] = {}
        """The lines that have no origin, or several."""

    @classmethod
    def of(cls, origins: Mapping[int, tuple[int, ...]]) -> LineMap:
        if isinstance(origins, LineMap):
            return origins
        packed = cls()
        for line, olds in origins.items():
            packed[line] = olds
        return packed

    def __setitem__(self, line: int, olds: tuple[int, ...]) -> None:
        while len(self._only) <= line:
            self._only.extend([_ABSENT] * 256)
        if len(olds) == 1 and 0 < olds[0] < 1 << 31:
            self._only[line] = olds[0]
            self._listed.pop(line, None)
        else:
            self._only[line], self._listed[line] = _LISTED, olds

    def __getitem__(self, line: int) -> tuple[int, ...]:
        old = self._only[line] if 0 <= line < len(self._only) else _ABSENT
        return (old,) if old > 0 else self._listed[line]

    def __iter__(self) -> Iterator[int]:
        return (line for line, old in enumerate(self._only) if old)

    def __len__(self) -> int:
        return len(self._only) - self._only.count(_ABSENT)

    def made_from(self, olds: Set[int]) -> list[int]:
        """The lines that came from any of these, in order."""
        found = [line for line, old in enumerate(self._only) if old in olds and old > 0]
        found += [line for line, listed in self._listed.items() if not olds.isdisjoint(listed)]
        return sorted(found)
