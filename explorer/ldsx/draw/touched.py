"""What the accesses on one source line do, in the terms that pictures need."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from ldsx.draw.picture import Range
from ldsx.ir.integers import Lanes
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis

_by_line: WeakKeyDictionary[Analysis, dict[int, list[Op]]] = WeakKeyDictionary()

FARTHEST = 1 << 48
"""Addresses past this would overflow the arrays that pictures are worked out in."""


def ops_on(analysis: Analysis, line: int) -> list[Op]:
    """The LDS accesses that start on a line."""
    if analysis not in _by_line:
        found: dict[int, list[Op]] = {}
        for op in analysis.sites:
            found.setdefault(analysis.kernel.tree.line(op), []).append(op)
        _by_line[analysis] = found
    return _by_line[analysis].get(line, [])


def bytes_touched(analysis: Analysis, line: int) -> tuple[Range, ...]:
    """The exact bytes, over all waves and iterations, as `Focus.ranges` takes them."""
    decided = [op for op in ops_on(analysis, line) if not analysis.sites[op].undecided]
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
