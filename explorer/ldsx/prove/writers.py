"""A write's address turned round: which thread, in which trip, would write a given byte.

With it, no solver has to search over all writers to show that one of them covers a read.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ldsx.ir.integers import Lanes
from ldsx.prove.expressions.algebra import apply, compare, select, substituted, truth
from ldsx.prove.expressions.logic import as_mask, both, negated, of_mask, possibly
from ldsx.prove.expressions.solver import in_thread
from ldsx.prove.expressions.terms import Term, subterms
from ldsx.prove.running.uses import Use

_LARGEST_TABLE = 1 << 18


class Writers(NamedTuple):
    """For each cell, one thread that writes it if the guard holds, and its earliest trip."""

    guard: Term
    base: dict[Term, int]
    """The part of the address that all threads and trips share, as in a sum."""
    first: int
    unit: int
    """The bytes of a cell."""
    has: Lanes
    threads: Lanes
    trips: dict[Term, Lanes]
    known: dict[bytes, Term | None]
    """What `covering` has answered. Every path asks the same."""

    def missing(self, byte: Term, thread: int) -> list[Term]:
        """The conditions for a byte to be left unwritten. `thread` is a number for its writer."""
        table = byte.table
        rest = ((term, -weight) for term, weight in self.base.items())
        offset = table.sum([(byte, 1), (table.constant(self.first), -1), *rest], 32)
        cell = apply("ashr", [offset, table.constant(self.unit.bit_length() - 1)], 32)
        is_inside = compare("ult", cell, table.constant(len(self.has)))
        is_written = both(
            is_inside, truth(looked_up(self.has, cell)), in_thread(self.guard, thread)
        )
        chosen = {table.constant(np.arange(table.threads)): self.threads, **self.trips}
        pins = (compare("eq", in_thread(t, thread), looked_up(n, cell)) for t, n in chosen.items())
        return [*pins, negated(is_written)]

    def covering(self, bytes: Lanes) -> Term | None:
        """Given a byte for each thread, the condition that it is written; None if that cannot be
        said without a second thread."""
        if (key := bytes.tobytes()) not in self.known:
            self.known[key] = self._covering(bytes)
        return self.known[key]

    def _covering(self, bytes: Lanes) -> Term | None:
        table, cells = self.guard.table, (bytes - self.first) // self.unit
        is_inside = (cells >= 0) & (cells < len(self.has))
        cells = cells * is_inside
        if self.base or not (has := is_inside & (self.has[cells] != 0)).any():
            return None if self.base else table.false
        threads, guard = np.where(has, self.threads[cells], np.arange(table.threads)), self.guard
        while defined := {s: s.symbol.definition for s in guard.symbols if s.symbol.definition}:
            (guard,) = substituted([guard], defined)
        is_own = (threads == np.arange(table.threads)).all()
        free = [each for each in guard.symbols if each not in self.trips]
        if any(each.symbol.private or (each.varies and not is_own) for each in free):
            return None
        moved = {
            c: table.constant(c.data[threads])
            for c in subterms(guard)
            if c.is_constant and c.varies
        }
        moved |= {
            trip: table.constant(numbers[cells] * has) for trip, numbers in self.trips.items()
        }
        return both(of_mask(table, has), substituted([guard], moved)[0])


class ByResidue(NamedTuple):
    """An address that is a constant for each thread plus some multiple of a period, as in what
    remains of an unrolled loop. A byte tells its thread, and then its trip."""

    write: Use
    guard: Term
    period: int
    threads: Lanes
    """By byte, within a period."""

    def missing(self, byte: Term, thread: int) -> list[Term]:
        table, write = byte.table, self.write
        number = table.constant(np.arange(table.threads))
        residue = apply("urem", [byte, table.constant(self.period)], 32)
        pins = [compare("eq", in_thread(number, thread), looked_up(self.threads, residue))]
        slopes = write.address_parts()[1]
        (first,) = substituted([write.address], dict.fromkeys(write.context.trips, table.false))
        ahead = table.sum([(byte, 1), (in_thread(first, thread), -1)], 32)
        for trip in write.context.trips:
            wanted = table.false
            if (slope := slopes.get(trip, 0)) > 0:
                wanted = apply("udiv", [ahead, table.constant(slope)], 32)
                wanted = select(
                    compare("ule", wanted, table.constant(trip.high)), wanted, table.false
                )
            pins.append(compare("eq", in_thread(trip, thread), wanted))
        gap = table.sum([(byte, 1), (in_thread(write.address, thread), -1)], 32)
        covers = compare("ult", gap, table.constant(write.width))
        return [*pins, negated(both(covers, in_thread(self.guard, thread)))]

    def covering(self, bytes: Lanes) -> None:
        return None


def _by_residue(write: Use, guard: Term) -> ByResidue | None:
    table, (constant, rest) = guard.table, write.address_parts()
    period = math.gcd(*(weight << term.zeros for term, weight in rest.items()))
    if not (write.width < period <= _LARGEST_TABLE and constant.varies):
        return None
    threads = np.zeros(period, np.int64)
    for byte in range(write.width):
        threads[(constant.data[::-1] + byte) % period] = np.arange(table.threads)[::-1]
    return ByResidue(write, guard, period, threads)


def looked_up(values: Lanes, index: Term) -> Term:
    """For an index outside the table, it is any of its values."""
    span = int(values.min()), int(values.max()), -1
    return index.table.node("lookup", (index,), 64, span, values.astype(np.int64).tobytes())


def writers_of(write: Use, guard: Term, size: int) -> Writers | ByResidue | None:
    """Once its loops have ended. None where a byte does not tell which thread would write it."""
    table, (constant, base) = guard.table, write.address_parts()
    slopes = {trip: base.pop(trip, 0) for trip in write.context.trips}
    if any(term.varies or any(each.symbol.private for each in term.symbols) for term in base):
        return _by_residue(write, guard)
    mask = as_mask(possibly(guard))
    threads = np.arange(table.threads) if mask is None else np.flatnonzero(mask)
    starts = np.broadcast_to(constant.data, table.threads)[threads]
    steps = np.bitwise_or.reduce([write.width, *(starts - starts[0]), *map(abs, slopes.values())])
    unit = int(steps & -steps)
    counts = [min(trip.high, size // abs(n)) + 1 if n else 1 for trip, n in slopes.items()]
    shape = [len(starts), write.width // unit]
    while counts and max(counts) > 1 and np.prod(counts + shape, dtype=float) > _LARGEST_TABLE:
        counts[counts.index(max(counts))] //= 2
    *trips, rows, cells = np.indices(counts + shape).reshape(len(counts) + 2, -1)
    places = starts[rows] + cells * unit + sum(map(np.multiply, trips, slopes.values()))
    # In falling order, so that the earliest writer of a cell is the last to be noted.
    kept = np.flatnonzero(np.abs(places - starts[0]) < size)[::-1]
    first = int(places[kept].min())
    cell = (places[kept] - first) // unit
    has, who, *when = np.zeros((len(trips) + 2, int(cell.max()) + 1), np.int64)
    has[cell], who[cell] = 1, threads[rows[kept]]
    for column, numbers in zip(when, trips, strict=True):
        column[cell] = numbers[kept]
    return Writers(guard, base, first, unit, has, who, dict(zip(slopes, when, strict=True)), {})
