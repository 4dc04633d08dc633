"""Every pair of accesses that a trace leaves unordered. Nothing is excused, so that a proof can
rest on there being none: not an unknown condition, a sample, an unknown op or equal data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import reduce
from operator import or_
from typing import Literal, NamedTuple

from ldsx.base.cancel import token_in_force
from ldsx.checks.byte_sets import ByteSets
from ldsx.checks.causal import meetings
from ldsx.checks.collisions import Participant, participants
from ldsx.kernels.buffers import Buffer
from ldsx.trace.events import Access
from ldsx.trace.ordering import Flight, Ordering

Why = Literal["race", "missing-wait", "unfenced-barrier"]


class Unordered(NamedTuple):
    earlier: Access
    later: Access
    """The same access, where two of its waves write one byte."""
    why: Why


def unordered_pairs(
    ordering: Ordering, wave: int, bases: Mapping[Buffer, int], sets: ByteSets | None = None
) -> Iterator[Unordered]:
    """Like pairs are given once. An access with no footprint is in none, and the lanes of one wave
    are taken to be in step: see `rules/warps.py`. If `ordering.schedule` is stuck, what follows
    that wait is in none either. Runs of one kernel may share their `sets`."""
    if ordering.schedule:
        for first, second, is_late in meetings(ordering, ordering.schedule, wave, bases):
            yield _unordered(first.flight, second.flight, is_late)
        return
    sets = sets or ByteSets(wave, bases)
    for earlier, later, own in ordering.early:
        a, b = (each.access.footprint for each in (earlier, later))
        if a and b and sets.of(a).get(own, 0) & sets.of(b).get(own, 0):
            yield Unordered(earlier.access, later.access, "missing-wait")
    seen: set[object] = set()
    for members in participants(ordering, sampled=True).values():
        token_in_force().check()
        distinct = {(each.flight.access.instr, *each[1:]): each for each in members}
        if (key := frozenset(distinct)) not in seen:
            seen.add(key)
            yield from _within(list(distinct.values()), sets)


def _within(members: list[Participant], sets: ByteSets) -> Iterator[Unordered]:
    key = tuple((sets.shape_of(each.footprint), each.waves, each.role) for each in members)
    if (found := sets.rivals.get(key)) is None:
        found = sets.rivals[key] = list(_rivals(members, sets))
    for places in found:
        pair = sorted(
            (members[n] for n in places), key=lambda p: (not p.role.is_late, p.flight.index)
        )
        yield _unordered(pair[0].flight, pair[1].flight, pair[0].role.is_late)


def _rivals(members: list[Participant], sets: ByteSets) -> Iterator[tuple[int, int]]:
    touched = [
        {wave: bits for wave, bits in sets.of(each.footprint).items() if each.waves >> wave & 1}
        for each in members
    ]
    writers = {
        n: reduce(or_, touched[n].values(), 0)
        for n, each in enumerate(members)
        if each.role.kind != "load"
    }
    written: dict[int, int] = {}
    for wave, bits in (each for n in writers for each in touched[n].items()):
        written[wave] = written.get(wave, 0) | bits
    waves = {wave for each in touched for wave in each}
    by_others = {w: reduce(or_, (b for v, b in written.items() if v != w), 0) for w in waves}
    for n, member in enumerate(members):
        contested = [(wave, bits) for wave, bits in touched[n].items() if bits & by_others[wave]]
        at_stake = reduce(or_, (bits for _, bits in contested), 0)
        for m, bytes in writers.items() if contested else ():
            is_new = m <= n or member.role.kind == "load"
            if is_new and at_stake & bytes and member.role.rivals(members[m].role):
                if any(x & y for v, x in contested for w, y in touched[m].items() if v != w):
                    yield n, m


def _unordered(earlier: Flight, later: Flight, is_late: bool) -> Unordered:
    why: Why = "unfenced-barrier" if is_late else "missing-wait" if earlier.landed else "race"
    return Unordered(earlier.access, later.access, why)
