"""That no two threads use the same bytes with nothing to order them, and all reach each barrier."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ldsx.checks.atomics import is_atomic
from ldsx.checks.byte_sets import ByteSets
from ldsx.checks.numbering.stores import When, store_equal_values
from ldsx.checks.rules.barriers import check_barriers
from ldsx.checks.stored_data import Meetings, meetings
from ldsx.checks.unordered import unordered_pairs
from ldsx.prove.alarms import Alarm
from ldsx.prove.expressions.algebra import added, compare
from ldsx.prove.expressions.logic import both, either, knowing, negated
from ldsx.prove.expressions.solver import in_thread
from ldsx.prove.expressions.terms import Term, Terms
from ldsx.prove.requirements import Requirements
from ldsx.prove.running.exploration import Walked
from ldsx.prove.running.uses import Use
from ldsx.prove.skipped_waits import allow_for_skipped_waits
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Barrier, Footprint, joins_all_lanes
from ldsx.trace.ordering import Flight, may_alias

_MOST_PAIRS = 1 << 16
_PAIRS_PER_STEP = 64


def _is_shared(term: Term, in_one_trip: bool) -> bool:
    return not term.varies and (in_one_trip or not any(s.symbol.private for s in term.symbols))


def _may_clash(a: Use, b: Use) -> bool:
    x, y = a.access, b.access
    assert x.footprint and y.footprint
    is_apart = x.footprint.end <= y.footprint.start or y.footprint.end <= x.footprint.start
    if not may_alias(x, y) or (x.buffer is y.buffer and is_apart):
        return False
    return (a.writes or b.writes) and not (is_atomic(x.instr) and is_atomic(y.instr))


def _likeness(use: Use) -> object:
    return use.access.instr, use.access.part, use.access.footprint, use.address


class Races:
    def __init__(self, analysis: Analysis, requirements: Requirements) -> None:
        self.analysis, self.requirements = analysis, requirements
        self._can_hold = requirements.can_hold
        self._sets = ByteSets(analysis.kernel.target.wave, analysis.layout.offsets)
        self._harmless: set[object] = set()
        """Pairs that cannot meet, or that write the same, on whichever path."""
        self._meetings: dict[object, Meetings] = {}
        self.unordered: set[Op] = set()
        """The accesses of paths whose barriers may not order them."""
        self.passed_over: set[Op] = set()
        """No more is asked about two of these."""

    def check(self, walked: Walked) -> Iterator[Alarm]:
        divergent = list(self._barriers(walked))
        yield from divergent
        if divergent:
            self.unordered.update(use.access.op for use in walked.uses)
        else:
            yield from self._pairs(walked)
            yield from self._lanes(walked)
            if not self.analysis.kernel.target.is_amd:
                yield from self._warps(walked)

    def _barriers(self, walked: Walked) -> Iterator[Alarm]:
        path, true = walked.path, walked.path.table.true
        for event, context in walked.contexts.items():
            if isinstance(event, Barrier) and context.guard is not true:
                absent = knowing(both(negated(context.guard), negated(context.ended)), path.known)
                conditions = [context.guard, in_thread(absent, 1)]
                if not absent.is_constant and self._can_hold(conditions, context.facts):
                    yield Alarm("divergent-barrier", (event.op,), path, conditions)
        for problem in check_barriers(self.analysis.of_path(walked.trace, walked.ordering)):
            if isinstance(problem.place, Op) and self._can_hold([true], path.facts):
                yield Alarm(problem.code, (problem.place,), path, [true])

    def _pairs(self, walked: Walked) -> Iterator[Alarm]:
        analysis, path = self.analysis, walked.path
        allow_for_skipped_waits(analysis, walked)
        uses = {use.access: use for use in walked.uses}
        starts = Counter(
            (f.access.instr, f.access.footprint, f.first) for f in walked.ordering.flights
        )
        repeated = {key[:2] for key, count in starts.items() if count > 1}
        shared = {use: use.access.footprint for use in walked.uses}
        for use, old in shared.items():  # accesses with one footprint would be taken as one
            if old and not use.is_concrete:
                use.access.footprint = Footprint(old.buffer, old.threads, old.offsets, old.width)
        pairs = list(
            unordered_pairs(
                walked.ordering, analysis.kernel.target.wave, analysis.layout.offsets, self._sets
            )
        )
        for use, old in shared.items():
            use.access.footprint = old
        asked: set[object] = set()
        for earlier, later, why in pairs:
            if is_atomic(earlier.instr) and is_atomic(later.instr):
                continue
            if earlier.op in self.passed_over and later.op in self.passed_over:
                continue
            a, b = sorted((uses[earlier], uses[later]), key=lambda each: each.number)
            is_exact = (
                why == "race"
                and (a.is_concrete or b.number < a.stale_at)
                and not (a.is_concrete and b.is_concrete)
            )
            writes = why == "race" and earlier.kind == later.kind != "load"
            is_once = (
                a is b
                and not a.context.trips
                and (earlier.instr, earlier.footprint) not in repeated
            )
            when: When = "one execution" if is_once else "any time"
            key = _likeness(a), _likeness(b), when, writes, is_exact
            facts = b.context.facts if is_exact else path.facts
            if key in self._harmless or (question := (key, why, a.guard, b.guard, facts)) in asked:
                continue
            asked.add(question)
            conditions = self._meeting(a, b, in_one_wave=False) if is_exact else [path.table.true]
            if not conditions or (writes and self._are_equal(a, b, when, False)):
                self._harmless.add(key)
            elif self._can_hold(conditions, facts):
                hints = conditions if is_exact else self._meeting(a, b, None) or conditions
                yield Alarm(why, (later.op, earlier.op), path, hints, (a.address, b.address))

    def _lanes(self, walked: Walked) -> Iterator[Alarm]:
        for use in (each for each in walked.uses if each.access.kind == "store"):
            if (key := _likeness(use)) in self._harmless or is_atomic(use.access.instr):
                continue
            conditions = self._meeting(use, use, in_one_wave=True)
            if not conditions or self._are_equal(use, use, "one execution", True):
                self._harmless.add(key)
            elif self._can_hold(conditions, use.context.facts):
                yield Alarm("race", (use.access.op,) * 2, walked.path, conditions, (use.address,))

    def _warps(self, walked: Walked) -> Iterator[Alarm]:
        """NVIDIA's lanes are not in step, so even one warp's ops need a barrier between them."""
        path, uses = walked.path, {use.access: use for use in walked.uses}
        flights = {each.index: each for each in walked.ordering.flights if each.access in uses}
        under_way: dict[object, Flight] = {}
        for index, event in enumerate(walked.trace.events):
            if joins_all_lanes(event) and event in walked.contexts:
                guard, ended, *_ = walked.contexts[event]
                if knowing(either(guard, ended), path.known) is path.table.true:
                    under_way = {
                        key: f for key, f in under_way.items() if max(f.landed or [0]) > index
                    }
            elif flight := flights.get(index):
                b = uses[flight.access]
                rivals = [uses[each.access] for each in under_way.values()] + [b] * bool(
                    b.context.trips
                )
                for a in (each for each in rivals if _may_clash(each, b)):
                    conditions = self._meeting(a, b, in_one_wave=True, in_step=False)
                    if conditions and (
                        b.number >= a.stale_at or self._can_hold(conditions, b.context.facts)
                    ):
                        yield Alarm(
                            "race",
                            (b.access.op, a.access.op),
                            path,
                            conditions,
                            (a.address, b.address),
                        )
                        return
                under_way[b.access.instr, b.address, b.guard] = flight

    def _met(self, a: Use, b: Use, in_one_wave: bool, in_step: bool = True) -> Meetings | None:
        """Which threads may meet, where the rest of the two addresses is the same or is a multiple
        of some period."""
        (first, rest), (second, others) = a.address_parts(), b.address_parts()
        steps = (
            weight << term.zeros
            for term in rest.keys() | others.keys()
            for weight in (rest.get(term, 0), others.get(term, 0))
            if rest.get(term) != others.get(term) or not _is_shared(term, in_one_wave and in_step)
        )
        period = math.gcd(*steps)
        if any(each.address.op == "sum" and not each.address.is_exact_sum for each in (a, b)):
            period &= -period
        period = period if period < 1 << 32 else 1 << min(32, (period & -period).bit_length() - 1)
        footprints = []
        for use, constant in ((a, first), (b, second)):
            bound = use.bound
            offsets = np.broadcast_to(constant.data, constant.table.threads)[bound.threads]
            if period:
                offsets = offsets % period
                is_crowded = len(offsets) ** 2 * use.width > period * _MOST_PAIRS
                if (
                    is_crowded
                    or offsets.max() + use.width > period
                    or a.access.buffer is not b.access.buffer
                ):
                    return None
            footprints.append(Footprint(bound.buffer, bound.threads, offsets, use.width))
        x, y = footprints
        met = self._sharing(a.address.table, x, y, in_one_wave)
        return met if in_step or len(met.these) else self._sharing(a.address.table, y, x, True)

    def _sharing(self, table: Terms, a: Footprint, b: Footprint, in_one_wave: bool) -> Meetings:
        """Unrolled code repeats a few patterns, further and further along."""
        origin = self.analysis.base_of(a.buffer) or 0
        gap = (self.analysis.base_of(b.buffer) or 0) - origin
        parts = a.threads, a.offsets - a.start, b.threads, b.offsets + gap - a.start
        key = in_one_wave, a.width, b.width, *(each.tobytes() for each in parts)
        if key not in self._meetings:
            self._meetings[key] = met = meetings(self.analysis, a, b, in_one_wave)
            table.spend(len(met.these) // _PAIRS_PER_STEP)
        return self._meetings[key]

    def _meeting(
        self, a: Use, b: Use, in_one_wave: bool | None, in_step: bool = True
    ) -> list[Term]:
        """The conditions for two threads to touch one byte; none if they plainly cannot."""
        table = a.address.table
        if (
            in_one_wave is not None
            and (met := self._met(a, b, in_one_wave, in_step))
            and not len(met.these)
        ):
            return []
        bases = [self.analysis.base_of(each.access.buffer) or 0 for each in (a, b)]
        start, other = added(a.address, bases[0]), in_thread(added(b.address, bases[1]), 1)
        overlap = (
            compare("slt", start, added(other, b.width)),
            compare("slt", other, added(start, a.width)),
        )
        threads, waves = (table.constant(np.arange(table.threads) // n) for n in (1, table.wave))
        apart = (
            []
            if in_one_wave is None
            else [compare("eq" if in_one_wave else "ne", waves, in_thread(waves, 1))]
        )
        if in_one_wave:
            apart.append(compare("ne", threads, in_thread(threads, 1)))
            apart += (
                compare("eq", each, in_thread(each, 1)) for each in a.context.trips if in_step
            )
        return [a.guard, in_thread(b.guard, 1), *overlap, *apart]

    def _are_equal(self, a: Use, b: Use, when: When, in_one_wave: bool) -> bool:
        """Wherever two writes meet, they write the same."""
        x, y = a.access, b.access
        assert x.footprint and y.footprint
        if not (met := self._met(a, b, in_one_wave)):
            threads = np.union1d(x.footprint.threads, y.footprint.threads)
            is_whole = (
                a.width == b.width
                and not (a.address.ones | b.address.ones) % a.width
                and a.width.bit_count() == 1
            )
            # All write the same if the first thread of each agrees with every thread of the other.
            first = np.full(len(threads), threads[0])
            pairs = np.concatenate([first, threads]), np.concatenate([threads, first])
            met = Meetings(*pairs, is_whole and x.buffer is y.buffer)
        are_aligned = met.are_aligned and x.part == y.part and (x.instr is y.instr or not x.part)
        return store_equal_values(
            self.analysis, (x.instr, met.these), (y.instr, met.those), when, are_aligned
        )
