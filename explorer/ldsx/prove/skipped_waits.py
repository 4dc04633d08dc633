"""A wave may skip a guarded wait, or a guarded access that a later wait counts on."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ldsx.prove.expressions.logic import as_mask, both, either, implies, knowing, of_mask, possibly
from ldsx.prove.expressions.terms import GaveUpError, Term
from ldsx.prove.running.exploration import Walked
from ldsx.prove.running.machine import replay_for
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Barrier, Fenced, Footprint, Wait
from ldsx.trace.ordering import may_alias
from ldsx.trace.waiting.queues import Flight

_MOST_EVENTS = 200_000


def allow_for_skipped_waits(analysis: Analysis, walked: Walked) -> None:
    """Make each access last as long as it would if only what is sure to run with it did run."""
    path, true = walked.path, walked.path.table.true
    known = {
        c: knowing(either(c.issuing, c.ended), path.known)
        for c in dict.fromkeys(walked.contexts.values())
    }
    guards = {event: known[context] for event, context in walked.contexts.items()}
    guarded = [event for event, guard in guards.items() if not guard.is_constant]
    if not guarded or _drains_at_barriers(walked):
        return
    classes = dict.fromkeys([true, *(guards[each] for each in guarded if isinstance(each, Access))])
    flights = {flight.access: flight for flight in walked.ordering.flights}
    waves = {guard: _whole_waves(possibly(guard)) for guard in known.values()}
    todo = list(classes)
    for own in todo:
        if len(todo) * len(guards) > _MOST_EVENTS:
            raise GaveUpError("too many of its waits and accesses depend on conditions")
        runs = {g: g.is_constant or implies(both(own, among), g) for g, among in waves.items()}
        replay, left_out = replay_for(analysis), list[tuple[int, Access]]()
        for event, guard in guards.items():
            if runs[guard] or isinstance(event, Barrier):
                replay.feed(event)
            elif isinstance(event, Access):
                left_out.append((len(replay.events), event))
        ordering = replay.finish()
        if own not in classes:  # that of a copy and of an access together
            walked.ordering.early.extend(ordering.early)
            continue

        def is_own(flight: Flight, own: Term = own) -> bool:
            return (guard := guards[flight.access]) is own or (own is true and guard.is_constant)

        for flight in filter(is_own, ordering.flights):
            _lengthen(flights[flight.access], flight)
            for access in _met_on_its_way(flight, left_out) if own is not true else ():
                pair = both(own, guards[access])
                todo += [pair] * (pair not in todo and pair is not path.table.false)
        walked.ordering.early.extend(
            each for each in ordering.early if is_own(each[0]) or is_own(each[1])
        )


def _met_on_its_way(copy: Flight, others: list[tuple[int, Access]]) -> Iterator[Access]:
    """The accesses near a copy's bytes that would come before it lands, given their places."""
    end, own = max(copy.landed or [0]), copy.access.footprint
    for place, access in others if own else ():
        if copy.index < place <= end and may_alias(copy.access, access):
            near = access.footprint
            if own and near and (own.buffer is not near.buffer or _overlap(own, near)):
                yield access


def _overlap(a: Footprint, b: Footprint) -> bool:
    return a.start < b.end and b.start < a.end


def _drains_at_barriers(walked: Walked) -> bool:
    """There is no copy, and each barrier comes right after its own wait for all of LDS."""
    if any(flight.landed for flight in walked.ordering.flights):
        return False
    drained = None
    for event, context in walked.contexts.items():
        if isinstance(event, Barrier) and event.signals and drained is not context.guard:
            return False
        is_fence = (
            isinstance(event, Fenced)
            and event.fence.scope in ("workgroup", "device")
            and not event.fence.one_space
            and "local" in (event.fence.spaces or ["local"])
        )
        if is_fence or (isinstance(event, Wait) and event.lds == 0):
            drained = context.guard
        elif isinstance(event, Access):
            drained = None
    return True


def _whole_waves(threads: Term) -> Term:
    table, mask = threads.table, as_mask(threads)
    if mask is None:
        return threads
    has_any = np.logical_or.reduceat(mask, np.arange(0, table.threads, table.wave))
    return of_mask(table, has_any[np.arange(table.threads) // table.wave])


def _lengthen(flight: Flight, longer: Flight) -> None:
    if longer.lingers:
        flight.lingers = tuple(map(max, flight.lingers or flight.last, longer.lingers))
    flight.last = tuple(map(max, flight.last, longer.last))
