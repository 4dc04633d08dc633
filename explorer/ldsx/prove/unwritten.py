"""That every byte that is read has been written.

The solver looks for a byte that no write covers. To spare it a search over all writers, each
write's address is turned round into a table: which thread, in which trip, would write this byte.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ldsx.checks.rules.uninitialized import reads_bytes, written_by_caller
from ldsx.ir.integers import Lanes
from ldsx.prove.alarms import Alarm
from ldsx.prove.algebra import added, apply, compare, truth
from ldsx.prove.exploration import Walked
from ldsx.prove.logic import as_mask, both, implies, negated, of_mask, possibly
from ldsx.prove.requirements import Requirements
from ldsx.prove.solver import in_thread
from ldsx.prove.terms import UNIFORM, Symbol, Term
from ldsx.prove.uses import Use
from ldsx.prove.written import Written
from ldsx.trace.analysis import Analysis

_MOST_WRITERS = 40
_LARGEST_TABLE = 1 << 20


class Unwritten:
    def __init__(self, analysis: Analysis, requirements: Requirements) -> None:
        self.analysis, self.requirements = analysis, requirements
        self._given = written_by_caller(analysis.kernel)
        self._answers: dict[object, bool] = {}
        self._failed: set[object] = set()

    def check(self, walked: Walked) -> Iterator[Alarm]:
        written = Written(self.analysis.layout.offsets, self.analysis.kernel.target.limit)
        for use, guard in _in_order(walked):
            access = use.access
            is_read = (
                reads_bytes(access)
                and access.buffer not in self._given
                and guard is not guard.table.false
            )
            if is_read and (access.buffer, walked) not in self._failed and not written.covers(use):
                if conditions := self._blank(written, use, guard):
                    key = *conditions, use.context.facts
                    if key not in self._answers:
                        self._answers[key] = self.requirements.question(
                            conditions, use.context.facts
                        ).can_hold()
                    if self._answers[key]:
                        self._failed.add((access.buffer, walked))
                        yield Alarm(
                            "uninitialized-read",
                            (access.op,),
                            walked.path,
                            conditions,
                            (use.address,),
                        )
            written.add(use, guard)

    def _blank(self, written: Written, read: Use, guard: Term) -> list[Term]:
        """The conditions for it to read an unwritten byte; none if it plainly cannot."""
        table, (space, base), bound = (
            guard.table,
            written.place(read.access.buffer),
            read.access.footprint,
        )
        assert bound
        if implies(guard, written.guard_of((space, base, read.address, read.width), read.number)):
            return []
        within = table.symbol(
            ("byte", read.width), Symbol("unknown"), 32, UNIFORM, (0, read.width - 1, -1)
        )
        byte = table.sum([(read.address, 1), (within, read.width > 1), (table.constant(base), 1)])
        start, end = max(0, base + bound.start), min(base + bound.end, written.limit)
        conditions = [
            guard,
            compare("sge", byte, table.constant(start)),
            compare("slt", byte, table.constant(end)),
        ]
        if (surely := written.surely[space][start:end]).any():
            conditions.append(
                negated(truth(_looked_up(surely.astype(np.int64), added(byte, -start))))
            )
        writers = 0
        for key, writes in reversed(written.perhaps.items()):
            write, at = writes[-1][0], key[1]
            reach = write.bound
            is_near = key[0] is space and (
                not write.address.is_constant
                or (at + write.address.low < end and start < at + write.address.high + write.width)
            )
            if (
                is_near
                and (
                    write.access.buffer is read.access.buffer
                    or (at + reach.start < end and start < at + reach.end)
                )
                and writers < _MOST_WRITERS
            ):
                if (own := written.guard_of(key, read.number)) is not table.false:
                    writers += 1
                    conditions += _misses(
                        write, own, read, added(byte, -at), writers, written.limit
                    )
        return conditions


def _in_order(walked: Walked) -> list[tuple[Use, Term]]:
    """By barrier interval, which is not the order of the text where some waves run ahead."""
    table, firsts = walked.path.table, {f.access: f.first for f in walked.ordering.flights}
    waves = np.arange(table.threads) // table.wave
    timed = []
    for use in walked.uses:
        intervals = set(first := firsts[use.access])
        for interval in intervals:
            among = None if len(intervals) == 1 else (np.array(first) == interval)[waves]
            timed.append((interval, use.number, use, both(use.guard, of_mask(table, among))))
    return [each[2:] for each in sorted(timed, key=lambda each: each[:2])]


def _looked_up(values: Lanes, index: Term) -> Term:
    """For an index outside the table, it is any of its values."""
    span = int(values.min()), int(values.max()), -1
    return index.table.node("lookup", (index,), 64, span, values.astype(np.int64).tobytes())


def _misses(write: Use, guard: Term, read: Use, byte: Term, thread: int, limit: int) -> list[Term]:
    """That a write does not cover a byte of its buffer. `thread` is a number for its writer."""
    table, (constant, parts) = guard.table, write.address_parts()
    ended = [each for each in write.context.trips if each not in read.context.trips]
    slopes = {each: parts.pop(each) for each in ended if each in parts}
    if any(term.varies or any(s.symbol.private for s in term.symbols) for term in parts) or len(
        ended
    ) < len(write.context.trips):
        covers = compare(
            "ult", table.sum([(byte, 1), (write.address, -1)], 32), table.constant(write.width)
        )
        return [] if ended else [negated(both(guard, covers))]
    mask = as_mask(possibly(guard))
    threads = np.arange(table.threads) if mask is None else np.flatnonzero(mask)
    starts = np.broadcast_to(constant.data, table.threads)[threads]
    size = (write.access.buffer and write.access.buffer.size) or limit
    found = _writers(
        starts, [(slope, each.high) for each, slope in slopes.items()], write.width, size
    )
    if not found:
        return []
    first, unit, has, (*trips, rows) = found
    offset = table.sum(
        [(byte, 1), (table.constant(first), -1), *((t, -n) for t, n in parts.items())], 32
    )
    index = apply("ashr", [offset, table.constant(unit.bit_length() - 1)], 32)
    numbers = table.constant(np.arange(table.threads))
    chosen = {
        numbers: threads[rows],
        **dict.fromkeys(ended, rows * 0),
        **dict(zip(slopes, trips, strict=True)),
    }
    is_covered = both(
        compare("ult", index, table.constant(len(has))), truth(_looked_up(has, index))
    )
    pins = [
        compare("eq", in_thread(term, thread), _looked_up(column, index))
        for term, column in chosen.items()
    ]
    return [*pins, negated(both(is_covered, in_thread(guard, thread)))]


def _writers(
    starts: Lanes, slopes: list[tuple[int, int]], width: int, size: int
) -> tuple[int, int, Lanes, list[Lanes]] | None:
    """The first byte, the bytes in a cell, and for each cell: whether any trip writes it, and the
    earliest trip of each loop that does, with the row of `starts`."""
    counts = [min(most, size // abs(slope)) + 1 for slope, most in slopes]
    bits = (
        width
        | int(np.bitwise_or.reduce(starts - starts.min()))
        | int(np.bitwise_or.reduce([0, *(abs(n) for n, _ in slopes)]))
    )
    unit = bits & -bits
    while slopes and np.prod([*counts, len(starts), width // unit], dtype=float) > _LARGEST_TABLE:
        counts[counts.index(max(counts))] //= 2
    if 0 in counts:
        return None
    *trips, rows, cells = np.indices([*counts, len(starts), width // unit]).reshape(
        len(counts) + 2, -1
    )
    places = (
        starts[rows]
        + cells * unit
        + sum(n * slope for n, (slope, _) in zip(trips, slopes, strict=True))
    )
    falls = any(slope < 0 for slope, _ in slopes)
    kept = np.flatnonzero(places > starts.max() - size if falls else places < starts.min() + size)
    kept = kept[np.abs(places[kept] - starts.min()) < 2 * size][::-1]
    first = int(places[kept].min())
    cell = (places[kept] - first) // unit
    has, *columns = np.zeros((len(trips) + 2, int(cell.max()) + 1), np.int64)
    has[cell] = 1
    for column, values in zip(columns, (*trips, rows), strict=True):
        column[cell] = values[kept]
    return first, unit, has, columns
