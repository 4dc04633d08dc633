"""What the accesses on one source line do, in the terms that pictures need."""

from __future__ import annotations

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from ldsx.draw.picture import Range
from ldsx.ir.integers import Lanes
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis

FARTHEST = 1 << 48
"""Addresses past this would overflow the arrays that pictures are worked out in."""


class OpLines:
    """The line that stands for each op in a picture: its own, or the source line that made it."""

    def __init__(self, analysis: Analysis, line_of: Callable[[Op], int]) -> None:
        self.line = line_of
        self._accesses: dict[int, list[Op]] = {}
        for op in analysis.sites:
            self._accesses.setdefault(line_of(op), []).append(op)

    def accesses_on(self, line: int) -> list[Op]:
        return self._accesses.get(line, [])


_own: WeakKeyDictionary[Analysis, OpLines] = WeakKeyDictionary()


def own_lines(analysis: Analysis) -> OpLines:
    """Those of the text itself."""
    if analysis not in _own:
        _own[analysis] = OpLines(analysis, analysis.kernel.tree.line)
    return _own[analysis]


def bytes_touched(analysis: Analysis, line: int, lines: OpLines | None = None) -> tuple[Range, ...]:
    """The exact bytes, over all waves and iterations, as `Focus.ranges` takes them."""
    ops = (lines or own_lines(analysis)).accesses_on(line)
    decided = [op for op in ops if not analysis.sites[op].undecided]
    prints = {a.footprint for op in decided for a in analysis.accesses[op] if a.footprint}
    if not prints or (analysis.layout.static_bytes or 0) > FARTHEST:
        return ()
    firsts = [each.offsets + (analysis.base_of(each.buffer) or 0) for each in prints]
    starts = np.concatenate(firsts)
    ends = np.concatenate([at + each.width for at, each in zip(firsts, prints, strict=True)])
    opens, closes = merged(starts, ends)
    return tuple(zip(opens.tolist(), closes.tolist(), strict=True))


def merged(starts: Lanes, ends: Lanes) -> tuple[Lanes, Lanes]:
    """The same bytes as the fewest ranges, in order. There must be at least one."""
    order = starts.argsort()
    starts, ends = starts[order], np.maximum.accumulate(ends[order])
    apart = starts[1:] > ends[:-1]
    return starts[np.append(True, apart)], ends[np.append(apart, True)]
