"""`race`, `missing-wait` and `unfenced-barrier`: what each collision between waves means."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ldsx.checks.cells import Cells
from ldsx.checks.collisions import Collision, Search
from ldsx.checks.hazard_facts import (
    Doubted,
    LooseWait,
    MissingWait,
    Pair,
    Race,
    SameStore,
    SearchStopped,
    Unfenced,
    UnfinishedStore,
    Use,
)
from ldsx.checks.problems import Place, Problem
from ldsx.checks.rules.lane_stores import check_lane_stores
from ldsx.checks.stored_data import Agreement, StoredData
from ldsx.checks.witnesses import steering, witness
from ldsx.checks.wording import Thread
from ldsx.hardware.counters import spell_count
from ldsx.ir.payloads import MemoryAccess
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Wait
from ldsx.trace.ordering import NEVER, Flight
from ldsx.trace.values import Unknown

_MOST_HAZARDS = 100


def check_hazards(analysis: Analysis, cells: Cells) -> Iterator[Problem]:
    search, data = Search(analysis, cells), StoredData(analysis, cells)
    reported: set[tuple[str, Place]] = set()
    for problem in _problems(analysis, search, data):
        if len(reported) == _MOST_HAZARDS:
            yield Problem(SearchStopped(_MOST_HAZARDS), problem.place)
            return
        if (problem.code, problem.place) not in reported:
            reported.add((problem.code, problem.place))
            yield problem


def _problems(analysis: Analysis, search: Search, data: StoredData) -> Iterator[Problem]:
    for collision in (
        search.collisions() if analysis.kernel.threads > analysis.kernel.target.wave else ()
    ):
        earlier, later = collision.earlier.access, collision.later.access
        problem: Problem | None
        if all(_is_atomic(each) for each in (earlier, later)):
            search.benign.add((earlier.op, later.op))
            continue
        doubt = earlier.control.doubt or later.control.doubt or spin_wait(analysis)
        if collision.unfenced:
            problem = (
                None if earlier.op is later.op else _unfenced(analysis, search.cells, collision)
            )
            if problem and not doubt:
                late = (m.flight for m in search.under_way if m.role.is_late)
                alike = (f for f in late if f.last == collision.earlier.last)
                search.fenced |= {earlier.op, *(each.access.op for each in alike)}
            elif not problem:
                continue
        elif earlier.op is not later.op and _lacks_wait(analysis, collision):
            problem = _missing_wait(analysis, search.cells, collision)
            if not problem.is_error:
                search.landed.add(collision.earlier)
            elif not doubt:
                search.landed |= {m.flight for m in search.under_way if m.flight.landed}
                search.barriers.add(later.op)
        elif data.is_own_value(collision):
            continue
        else:
            problem = _race(analysis, search.cells, collision, data)
            if (
                problem
                and problem.code == "race"
                and not doubt
                and collision.earlier is not collision.later
            ):
                search.barriers.add(later.op)
            else:
                search.benign.add((earlier.op, later.op))
        if problem and doubt:
            search.benign.add((earlier.op, later.op))
            problem = Problem(
                Doubted(problem.fact, doubt), later.op, likeness=doubt, values=problem.values
            )
        if problem:
            yield problem
    yield from _own_waves(analysis, search)
    yield from check_lane_stores(analysis, data)


def _is_atomic(access: Access) -> bool:
    how = access.instr.payload_if(MemoryAccess)
    return bool(how and how.atomic)


def spin_wait(analysis: Analysis) -> Unknown | None:
    """Waves that poll a flag in LDS are ordered in a way that ldsx does not model."""

    def find() -> list[Unknown]:
        for op, site in analysis.sites.items():
            how = site.instr.payload_if(MemoryAccess) if site.kind != "store" else None
            acquires = (
                how and how.atomic and how.atomic.ordering in ("acquire", "acq_rel", "seq_cst")
            )
            polls = (each.control.doubt and each.iteration for each in analysis.accesses[op])
            if how and (acquires or how.volatile) and not how.memref and any(polls):
                return [Unknown("the flag that a wave waits for")]
        return []

    return next(iter(analysis.remember("spin wait", find)), None)


def _lacks_wait(analysis: Analysis, collision: Collision) -> bool:
    """The load was not done by the last barrier; or, with no barrier, by the access itself."""
    load, wave = collision.earlier, collision.earlier_thread // analysis.kernel.target.wave
    if load.landed is None:
        return False
    if load.first[wave] < collision.interval:
        return True
    return (
        load.landed[wave] >= collision.later.index
        and collision.later.access.kind != load.access.kind
    )


def _own_waves(analysis: Analysis, search: Search) -> Iterator[Problem]:
    """Nothing orders a wave's access after its own asynchronous load."""
    for load, flight, wave in analysis.ordering.early:
        source, access = load.access, flight.access
        if load in search.landed or not (source.footprint and access.footprint):
            continue
        if any(each.sampled or each.control.doubt for each in (source, access)):
            continue
        fetched, used = search.cells.of(source.footprint), search.cells.of(access.footprint)
        hits = (used.waves == wave) & np.isin(used.cells, fetched.cells[fetched.waves == wave])
        if hits.any() and not search.may_be_synchronised(load, flight):
            thread = int(used.threads[hits.argmax()])
            cells = used.cells[hits & (used.threads == thread)]
            fetcher = int(fetched.threads[(fetched.cells == cells[0]) & (fetched.waves == wave)][0])
            collision = Collision(load, flight, fetcher, thread, cells, flight.first[wave])
            if load.landed is None:
                fact = UnfinishedStore(*_pair(analysis, search.cells, collision))
                yield replace(_problem(analysis, collision, fact), severity="warning")
                continue
            yield (problem := _missing_wait(analysis, search.cells, collision))
            alike = (each for each, _, _ in analysis.ordering.early if each.first == load.first)
            search.landed |= set(alike) if problem.is_error else {load}


def _pair(
    analysis: Analysis, cells: Cells, collision: Collision
) -> tuple[Use, Use, int, int, Buffer | None]:
    earlier, later, wave = (
        collision.earlier.access,
        collision.later.access,
        analysis.kernel.target.wave,
    )
    return (
        Use(earlier.op, Thread(collision.earlier_thread, wave), earlier.kind, earlier.iteration),
        Use(later.op, Thread(collision.later_thread, wave), later.kind, later.iteration),
        *cells.bytes_of(collision.cells, later.buffer),
        later.buffer,
    )


def _problem(analysis: Analysis, collision: Collision, fact: Pair) -> Problem:
    earlier, later = collision.earlier.access, collision.later.access
    threads = collision.later_thread, collision.earlier_thread
    instance = witness(analysis, later, threads, fact.start, fact.end, collision.interval)
    values = steering(analysis, earlier.control, later.control)
    return Problem(fact, later.op, None, instance, later.buffer, values=values)


def _race(
    analysis: Analysis, cells: Cells, collision: Collision, data: StoredData
) -> Problem | None:
    earlier, later = collision.earlier.access, collision.later.access
    agreement: Agreement = "unknown"
    if {earlier.kind, later.kind} in ({"store"}, {"transfer"}):
        agreement, collision = data.compare(collision)
        if agreement == "equal":
            return None
        if earlier.op is later.op and agreement == "unknown":
            return Problem(
                SameStore(*_pair(analysis, cells, collision)), later.op, likeness=SameStore
            )
    problem = _problem(analysis, collision, Race(*_pair(analysis, cells, collision), agreement))
    needs_data = earlier.op is later.op and agreement == "by data"
    return replace(problem, severity="warning") if needs_data else problem


def _missing_wait(analysis: Analysis, cells: Cells, collision: Collision) -> Problem:
    load, later, pair = collision.earlier, collision.later, _pair(analysis, cells, collision)
    wave = pair[0].thread.wave
    barrier = _last_barrier(analysis, load, later) if wave != pair[1].thread.wave else None
    assert load.landed
    is_waited = load.landed[wave] not in (NEVER, later.index)
    done = analysis.trace.events[load.landed[wave]].op if is_waited else None
    event, interval = (load.hoped or {}).get(wave, (NEVER, NEVER))
    is_hoped = (
        event <= later.index if wave == pair[1].thread.wave else interval < collision.interval
    )
    end = event + 1 if is_hoped else min(load.landed[wave], later.index)
    fact = MissingWait(*pair, barrier, done, _loose_wait(analysis, load, end), is_hoped)
    problem = _problem(analysis, collision, fact)
    return replace(problem, barrier=barrier, severity="warning" if is_hoped else None)


def _loose_wait(analysis: Analysis, copy: Flight, end: int) -> LooseWait | None:
    """The last wait on a copy's counter, before an event, that left it in flight."""
    engine = copy.access.transfer.engine if copy.access.transfer else "memory"
    for event in reversed(analysis.trace.events[copy.index : end]):
        if isinstance(event, Wait) and event.engine in (None, engine):
            if (left := event.leaves(engine)) is not None or event.groups is not None:
                target = analysis.kernel.target
                return LooseWait(event.op, spell_count(engine, left, event.groups, target))
    return None


def _last_barrier(analysis: Analysis, load: Flight, access: Flight) -> Op | None:
    between = (b for i, b in reversed(analysis.ordering.barriers) if load.index < i < access.index)
    return next((barrier.op for barrier in between if barrier.signals), None)


def _unfenced(analysis: Analysis, cells: Cells, collision: Collision) -> Problem:
    flight, target = collision.earlier, analysis.kernel.target
    lanes = slice(
        start := collision.earlier_thread // target.wave * target.wave, start + target.wave
    )
    barrier = next(
        each.op
        for index, each in analysis.ordering.barriers
        if index > flight.index and each.signals
        if each.convergent or each.active is None or each.active[lanes].any()
    )
    is_hidden = flight.access.instr.row.opcode == "assembly"
    fact = Unfenced(*_pair(analysis, cells, collision), target.name, flight.movable, is_hidden)
    instance = _problem(analysis, collision, fact).witness
    return Problem(fact, barrier, witness=instance and replace(instance, iteration=()))
