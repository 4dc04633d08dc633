"""That every byte that is read has been written."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ldsx.checks.atomics import is_atomic, reads_bytes, sets_atomically
from ldsx.checks.rules.uninitialized import written_by_caller
from ldsx.checks.stored_data import meetings
from ldsx.prove.alarms import Alarm
from ldsx.prove.expressions.algebra import added, compare, truth
from ldsx.prove.expressions.logic import both, either, implies, negated, of_mask
from ldsx.prove.expressions.terms import UNIFORM, Symbol, Term
from ldsx.prove.requirements import Requirements
from ldsx.prove.running.exploration import Walked
from ldsx.prove.running.uses import Use
from ldsx.prove.running.written import Alike, Written, guard_among
from ldsx.prove.writers import ByResidue, Writers, looked_up, writers_of
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis

_MOST_WRITES = 48
"""The latest ones near a read, which are all that it may count on."""
_MOST_CELLS = 16
_FEW_WRITES = 4


class _Write(NamedTuple):
    use: Use
    guard: Term
    base: int
    writers: Writers | ByResidue | None


class Unwritten:
    def __init__(self, analysis: Analysis, requirements: Requirements) -> None:
        self.analysis, self.requirements = analysis, requirements
        self._given = written_by_caller(analysis.kernel)
        self.passed_over: set[Op] = set()
        """Reads of a buffer that already has its alarm."""
        self._writers: dict[object, Writers | ByResidue | None] = {}

    def check(self, walked: Walked) -> Iterator[Alarm]:
        """One for each buffer at most."""
        written = Written(self.analysis.layout.offsets, self.analysis.kernel.target.limit)
        alarmed: set[object] = set()
        for use, guard in _in_order(self.analysis, walked):
            access = use.access
            reads = reads_bytes(self.analysis.kernel, access.instr, access.kind)
            if reads and access.buffer not in self._given and not written.covers(use):
                if access.buffer in alarmed:
                    self.passed_over.add(access.op)
                elif self.requirements.can_hold(
                    blank := self._blank(written, use, guard), use.context.facts
                ):
                    alarmed.add(access.buffer)
                    yield Alarm(
                        "uninitialized-read", (access.op,), walked.path, blank, (use.address,)
                    )
            written.add(use, guard)

    def _blank(self, written: Written, read: Use, guard: Term) -> list[Term]:
        """The conditions for it to read an unwritten byte."""
        table, (space, base) = guard.table, written.place(read.access.buffer)
        if implies(guard, written.guard_of((space, base, read.address, read.width), read.number)):
            return [table.false]
        start, end = max(0, base + read.bound.start), min(base + read.bound.end, written.limit)
        writes = list(islice(self._writes_near(written, read, start, end), _MOST_WRITES))
        if read.address.is_constant and (blank := _by_thread(written, read, writes)):
            return [both(guard, blank)]
        if len(writes) > _FEW_WRITES:  # an unrolled loop may be one that no allowed size enters
            is_possible = partial(self.requirements.can_hold, facts=read.context.facts)
            if not is_possible([guard]):
                return [table.false]
            writes = [each for each in writes if is_possible([each.guard])]
        span = 0, read.width - 1, -1
        within = table.symbol(("byte", read.width), Symbol("unknown"), 32, UNIFORM, span)
        byte = table.sum([(read.address, 1), (within, 1), (table.constant(base), 1)])
        inside = compare("ult", added(byte, -start), table.constant(max(end - start, 0)))
        conditions = [guard, inside]
        if (surely := written.surely[space][start:end]).any():
            conditions.append(
                negated(truth(looked_up(surely.astype(np.int64), added(byte, -start))))
            )
        for thread, (write, own, at, writers) in enumerate(writes, 1):
            if writers:
                conditions += writers.missing(added(byte, -at), thread)
            elif set(write.context.trips) <= set(read.context.trips):  # it may be the thread's own
                gap = table.sum([(added(byte, -at), 1), (write.address, -1)], 32)
                conditions.append(
                    negated(both(own, compare("ult", gap, table.constant(write.width))))
                )
        return conditions

    def _writes_near(self, written: Written, read: Use, start: int, end: int) -> Iterator[_Write]:
        space = written.place(read.access.buffer)[0]
        for key, alike in reversed(written.perhaps.items()):
            (own_space, base, address, width), use = key, alike[-1][0]
            is_near = base + address.low < end and start < base + address.high + width
            is_in_reach = address.is_constant or (
                base + use.bound.start < end and start < base + use.bound.end
            )
            if own_space is space and is_near and is_in_reach:
                yield from self._writes_among(alike, base, read)

    def _writes_among(self, alike: Alike, base: int, read: Use) -> Iterator[_Write]:
        """In the read's own trip, only its own thread is known to have written. Trips before that
        one count for every thread."""
        trips = set(read.context.trips)
        ended = [each for each in alike if trips.isdisjoint(each[0].context.trips)]
        for some in (alike, ended) if len(ended) < len(alike) else (ended,):
            if some and (guard := guard_among(some, read.number)) is not guard.table.false:
                use = some[-1][0]
                yield _Write(
                    use, guard, base, self._writers_of(use, guard) if some is ended else None
                )

    def _writers_of(self, use: Use, guard: Term) -> Writers | ByResidue | None:
        buffer = use.access.buffer
        if (key := (buffer, use.address, use.width, guard, use.context.trips)) not in self._writers:
            size = (buffer and buffer.size) or self.analysis.kernel.target.limit
            self._writers[key] = writers_of(use, guard, size)
        return self._writers[key]


def _by_thread(written: Written, read: Use, writes: list[_Write]) -> Term | None:
    """Where each thread's bytes are known, so are their writers: the condition is then one on the
    reader alone, and often plainly false."""
    table, (space, base) = read.address.table, written.place(read.access.buffer)
    starts = np.broadcast_to(read.address.data, table.threads) + base
    bits = read.width | read.bound.address_bits | base | written.grain
    for _, _, at, writers in writes:
        if not isinstance(writers, Writers):
            return None
        bits |= at | writers.first | writers.unit
    if read.width // (unit := bits & -bits) > _MOST_CELLS:
        return None
    blank = table.false
    for bytes in (starts + each for each in range(0, read.width, unit)):
        is_outside = (bytes < 0) | (bytes >= written.limit)
        covered = of_mask(table, is_outside | written.surely[space][bytes * ~is_outside])
        for _, _, at, writers in writes:
            if not (own := writers and writers.covering(bytes - at)):
                return None
            covered = either(covered, own)
        blank = either(blank, negated(covered))
    return blank


def _in_order(analysis: Analysis, walked: Walked) -> list[tuple[Use, Term]]:
    """By barrier interval, which is not the order of the text where some waves run ahead."""
    table, firsts = walked.path.table, {f.access: f.first for f in walked.ordering.flights}
    waves = np.arange(table.threads) // table.wave
    timed = []
    for use in walked.uses:
        intervals = set(first := firsts[use.access])
        for interval in intervals:
            among = None if len(intervals) == 1 else (np.array(first) == interval)[waves]
            timed.append((interval, use.number, use, both(use.guard, of_mask(table, among))))
    atomics = [each for each in timed if is_atomic(each[2].access.instr)]
    overtaken = {
        (interval, use)
        for interval, _, use, _ in atomics
        if sets_atomically(use.access.instr)
        and any(
            at == interval
            and reads_bytes(analysis.kernel, other.access.instr, other.access.kind)
            and len(meetings(analysis, use.bound, other.bound).these)
            for at, _, other, _ in atomics
        )
    }
    timed.sort(key=lambda each: (each[0], (each[0], each[2]) in overtaken, each[1]))
    return [each[2:] for each in timed]
