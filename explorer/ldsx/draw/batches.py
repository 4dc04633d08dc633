"""Direct loads that fill one stage together, taken as one. A large tile takes dozens."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ldsx.draw.picture import Range
from ldsx.maps import MappedTransfer

MOST_ALONE = 4
"""More direct loads than this are shown in batches."""
_PADDING_SHARE = 8
"""A hole of under this part of the bytes before it is padding, and parts nothing."""


@dataclass(slots=True)
class Batch:
    loads: list[MappedTransfer]
    ranges: list[Range]
    """The very bytes that they write."""

    @property
    def lines(self) -> list[int]:
        return list(dict.fromkeys(each.line for each in self.loads))

    @property
    def stretches(self) -> list[Range]:
        """`ranges`, with the padding between them."""
        found: list[Range] = []
        for start, end in self.ranges:
            if found and (start - found[-1][1]) * _PADDING_SHARE <= found[-1][1] - found[-1][0]:
                start = found.pop()[0]
            found.append((start, end))
        return found


def merged(ranges: Iterable[Range]) -> list[Range]:
    """The same bytes as the fewest ranges, in order."""
    found: list[Range] = []
    for start, end in sorted(ranges):
        if found and start <= found[-1][1]:
            start, end = found[-1][0], max(end, found.pop()[1])
        found.append((start, end))
    return found


def batches_of(transfers: Sequence[MappedTransfer]) -> list[Batch]:
    """Loads in a row are one batch, until one is of another statement or refills its bytes."""
    batches: list[Batch] = []
    for each in transfers:
        own = Batch([each], merged(run for wave in each.waves for run in wave))
        if batches and _statement(batches[-1].loads[0]) == _statement(each):
            last = batches[-1]
            both = Batch(last.loads, merged([*last.ranges, *own.ranges]))
            is_new = _size(both.ranges) == _size(last.ranges) + _size(own.ranges)
            is_near = len(both.stretches) <= max(len(last.stretches), len(own.stretches))
            if is_new and (each.origin or is_near):
                last.loads.append(each)
                last.ranges = both.ranges
                continue
        batches.append(own)
    return batches


def _statement(load: MappedTransfer) -> tuple[object, ...]:
    place = load.origin and (load.origin.file, load.origin.line, load.origin.callers)
    return place, load.views, load.relative_to, load.bytes_per_lane, load.start is None


def _size(ranges: Iterable[Range]) -> int:
    return sum(end - start for start, end in ranges)
