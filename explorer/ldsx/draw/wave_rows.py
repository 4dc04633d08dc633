"""The timeline's rows between two barriers: by wave, or by stage where waves interleave."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from ldsx.draw.picture import Ink, Row, Run, Shape, box, gutter, numbered, words
from ldsx.draw.scale import Scale
from ldsx.draw.stages import Stage, edges_of
from ldsx.maps import KernelMap

_READ, _WRITE, _ATOMIC, _LOAD, FLYING, FAULT = 1, 2, 4, 8, 16, 32
KINDS = {"load": _READ, "store": _WRITE, "atomic": _ATOMIC, "transfer": _LOAD}
_LOOKS: tuple[tuple[int, Shape, Ink, str, tuple[str, ...]], ...] = (
    (FAULT, "block", "error", "█", ("✖",)),
    (FLYING | _READ, "block", "pink", "▓", ("read + in flight", "r~")),
    (FLYING, "hatch", "purple", "╱", ("in flight", "~")),
    (_LOAD | _READ, "block", "pink", "▓", ("read + direct load", "r↓")),
    (_LOAD, "block", "purple", "▒", ("direct load", "↓")),
    (_ATOMIC, "block", "teal", "▓", ("atomic", "a")),
    (_READ | _WRITE, "block", "green", "▓", ("read + write", "rw", "x")),
    (_WRITE, "block", "orange", "█", ("write", "w")),
    (_READ, "tint", "blue", "░", ("read", "r")),
)
"""A cell looks like the first entry whose bits it has."""
_MOST_SPECKS, _WIDEST_SPECK = 4, 3

Cells = NDArray[np.int64]
"""By wave and column."""


class WaveRows:
    def __init__(self, lds: KernelMap, stages: Sequence[Stage], scale: Scale) -> None:
        self._stages = [(scale.cells(each.start, each.end), each) for each in stages]
        self._edges = {scale.column(edge) for edge in edges_of(stages)}
        self._views = {each.line: each.views for each in lds.accesses}

    @staticmethod
    def is_speckled(marks: Cells) -> bool:
        """Some wave's bytes are too many and too narrow to read."""
        for cells in marks.tolist():
            sizes = (len(list(same)) for bits, same in groupby(cells) if bits)
            if sum(size <= _WIDEST_SPECK for size in sizes) > _MOST_SPECKS:
                return True
        return False

    def coarsened(self, marks: Cells, lines: Cells) -> tuple[Cells, Cells]:
        """Each wave over the whole of each stretch in which the workgroup does one thing."""
        union, width = np.bitwise_or.reduce(marks), marks.shape[1]
        holes = np.flatnonzero((union[1:-1] == 0) & (union[:-2] == union[2:])) + 1
        union[holes] = union[holes - 1]  # padding, or rounding
        starts = sorted({0, *(np.flatnonzero(np.diff(union)) + 1).tolist(), *self._edges} - {width})
        sizes = np.diff([*starts, width])
        return (
            np.bitwise_or.reduceat(marks, starts, axis=1).repeat(sizes, axis=1),
            np.maximum.reduceat(lines, starts, axis=1).repeat(sizes, axis=1),
        )

    def rows(self, marks: Cells, lines: Cells) -> Iterator[Row]:
        """Waves that do the same share a row."""
        if not marks.any():
            yield (*gutter(), words("no access here", "faint"))
            return
        rows = marks.tolist()
        for cells, group in groupby(range(len(rows)), rows.__getitem__):
            waves = list(group)
            names, row = numbered(waves), list[Run]()
            changes = (at for at in range(1, len(cells)) if cells[at] != cells[at - 1])
            cuts = sorted({0, len(cells), *changes, *self._edges})
            for left, right in pairwise(cuts):
                if not (bits := cells[left]):
                    row.append(Run("·" * (right - left), "faint"))
                    continue
                _, shape, ink, fill, labels = next(k for k in _LOOKS if bits & k[0] == k[0])
                line = int(lines[waves[0], left]) or None
                tip = f"wave {names}: {labels[0]}, line {line}"
                if bits < FAULT and (stage := self._stage_at(left, line)):
                    labels = (
                        f"{labels[0]} {stage}",
                        *[f"{labels[1]} {stage}"] * ("[" in stage),
                        *labels,
                    )
                row.append(box(right - left, shape, ink, labels, fill=fill, line=line, tip=tip))
            yield (*gutter(f"w{names}"), *row)

    def _stage_at(self, column: int, line: int | None) -> str | None:
        """Where tensors share bytes, the access says whose they are."""
        here = [stage for cells, stage in self._stages if column in cells]
        own = [each for each in here if each.owner in self._views.get(line or 0, ())] or here
        return own[0].label if len(own) == 1 else None


def key_of(scale: Scale) -> Iterator[list[Run]]:
    for bits, shape, ink, fill, labels in reversed(_LOOKS):
        if bits.bit_count() == 1 and bits != FAULT:
            yield [box(3, shape, ink, labels[1:], fill=fill), words(f" {labels[0]}", "muted")]
    if (size := (scale.end - scale.start) / scale.width) > 1.5:
        yield [words(f"a column is about {size:,.0f} B", "muted")]
