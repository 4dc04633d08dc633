"""Which accesses of IR the back end may not leave as one instruction each.

Their bank cycles are then a model. Only the machine code gives the count.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from ldsx.hardware.banks import WORD
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import MemoryAccess
from ldsx.trace.events import Access, Barrier, Event, Footprint

_WIDEST = 16


def may_be_merged(events: Iterable[Event]) -> set[Instr]:
    """The accesses that lie a fixed distance from another, with no barrier between.

    LLVM makes one wider access of such a pair, or a `ds_read2`, and unrolls loops to find them.
    """

    @cache
    def shape(footprint: Footprint) -> tuple[bytes, bytes]:
        return footprint.threads.tobytes(), (footprint.offsets - footprint.start).tobytes()

    merged: set[Instr] = set()
    firsts: dict[object, Access] = {}
    for event in events:
        if isinstance(event, Barrier):
            firsts.clear()
        elif isinstance(event, Access) and (own := event.footprint) and own.width < _WIDEST:
            first = firsts.setdefault((event.kind, shape(own)), event)
            if first.footprint is not own:
                merged.update((first.instr, event.instr))
    return merged


def may_be_split(access: Access) -> bool:
    """LLVM needs to know its alignment, which it works out only from a static buffer's."""
    how, width = access.instr.payload_if(MemoryAccess), access.footprint and access.footprint.width
    if not how or not width or width <= WORD or (access.buffer and access.buffer.kind == "static"):
        return False
    return (how.alignment or how.assumed_alignment) < min(width, _WIDEST)
