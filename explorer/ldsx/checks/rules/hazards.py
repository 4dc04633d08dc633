"""`race`, `missing-wait` and `unfenced-barrier`: what each collision between waves means."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ldsx.checks.atomics import atomic_of
from ldsx.checks.cells import Cells
from ldsx.checks.collisions import Collision, Search
from ldsx.checks.hazard_facts import (
    Doubted,
    Race,
    SearchStopped,
    UnfinishedStore,
)
from ldsx.checks.hazard_problems import (
    are_atomic,
    collision_of,
    doubted,
    missing_wait,
    pair_of,
    problem_of,
    race_of,
    unfenced,
)
from ldsx.checks.problems import Place, Problem
from ldsx.checks.rules.lane_stores import check_lane_stores
from ldsx.checks.stored_data import StoredData
from ldsx.ir.payloads import MemoryAccess
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.values import Unknown

_MOST_HAZARDS = 100


def check_hazards(analysis: Analysis, cells: Cells) -> list[Problem]:
    """A read that races does no harm in a thread that drops its data."""
    hazards = list(_one_for_each_place(analysis, cells))
    races = [each for each in hazards if isinstance(each.fact, Race | Doubted)]
    places = (place for each in races for place in (each.place, *dict(each.related)))
    ops = {each for each in places if isinstance(each, Op)}
    if not (ops and (other := analysis.with_loads_on_demand(ops))):
        return hazards
    left = list(_one_for_each_place(other, Cells(other)))
    if {each.place for each in left} >= {each.place for each in races}:
        return hazards
    analysis.leniencies.update(ops)
    return left


def _one_for_each_place(analysis: Analysis, cells: Cells) -> Iterator[Problem]:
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
    if schedule := analysis.ordering.schedule:
        from ldsx.checks.rules.handoffs import check_handoffs

        yield from check_handoffs(analysis, schedule, data, spin_wait(analysis))
    else:
        yield from _by_intervals(analysis, search, data)
    yield from check_lane_stores(analysis, data)
    if not analysis.kernel.target.is_amd:
        from ldsx.checks.rules.warps import check_warps

        yield from check_warps(analysis, search)
    elif any("assembly" in body.opcodes for body in analysis.kernel.bodies):
        from ldsx.checks.rules.inline_loads import check_inline_loads

        yield from check_inline_loads(analysis)


def _by_intervals(analysis: Analysis, search: Search, data: StoredData) -> Iterator[Problem]:
    for collision in (
        search.collisions() if analysis.kernel.threads > analysis.kernel.target.wave else ()
    ):
        earlier, later = collision.earlier.access, collision.later.access
        problem: Problem | None
        if are_atomic(earlier, later):
            search.benign.add((earlier.op, later.op))
            continue
        doubt = earlier.control.doubt or later.control.doubt or spin_wait(analysis)
        if collision.unfenced:
            problem = (
                None if earlier.op is later.op else unfenced(analysis, search.cells, collision)
            )
            if problem and not doubt:
                late = (m.flight for m in search.under_way if m.role.is_late)
                alike = (f for f in late if f.last == collision.earlier.last)
                search.fenced |= {earlier.op, *(each.access.op for each in alike)}
            elif not problem:
                continue
        elif earlier.op is not later.op and _lacks_wait(analysis, collision):
            problem = missing_wait(analysis, search.cells, collision)
            if not problem.is_error:
                search.landed.add(collision.earlier)
            elif not doubt:
                search.landed |= {m.flight for m in search.under_way if m.flight.landed}
                search.barriers.add(later.op)
        elif data.is_own_value(collision):
            continue
        else:
            problem = race_of(analysis, search.cells, collision, data)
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
            problem = doubted(problem, later.op, doubt)
        if problem:
            yield problem
    yield from _own_waves(analysis, search)


def spin_wait(analysis: Analysis) -> Unknown | None:
    """Waves that poll a flag in LDS are ordered in a way that ldsx does not model."""

    def find() -> list[Unknown]:
        for op, site in analysis.sites.items():
            how, atomic = site.instr.payload_if(MemoryAccess), atomic_of(site.instr)
            acquires = atomic and atomic.ordering in ("acquire", "acq_rel", "seq_cst")
            is_flag = (acquires or (how and how.volatile)) and not (how and how.memref)
            polls = (each.control.doubt and each.iteration for each in analysis.accesses[op])
            if is_flag and site.kind != "store" and any(polls):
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
        if load in search.landed or source.control.doubt or access.control.doubt:
            continue
        collision = collision_of(search.cells, load, wave, flight, wave)
        if collision and not search.may_be_synchronised(load, flight):
            if load.landed is None:
                fact = UnfinishedStore(*pair_of(analysis, search.cells, collision))
                yield replace(problem_of(analysis, collision, fact), severity="warning")
                continue
            problem = missing_wait(analysis, search.cells, collision)
            if source.kind == access.kind:  # the two may bring the same data
                problem = replace(problem, severity="warning")
            yield problem
            alike = (each for each, _, _ in analysis.ordering.early if each.first == load.first)
            search.landed |= set(alike) if problem.is_error else {load}
