"""`race`, `missing-wait` and `unfenced-barrier`: what each collision between waves means."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ldsx.checks.cells import Cells
from ldsx.checks.collisions import Collision, Search
from ldsx.checks.problems import Fact, Note, Place, Problem
from ldsx.checks.rules.coverage import Unfollowed
from ldsx.checks.stored_data import StoredData
from ldsx.checks.witnesses import steering, witness
from ldsx.checks.wording import (
    VERBS,
    Thread,
    bytes_phrase,
    iteration_phrase,
)
from ldsx.ir.payloads import Kind, MemoryAccess
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access
from ldsx.trace.ordering import NEVER, Flight
from ldsx.trace.values import Unknown

_MOST_HAZARDS = 100
_NOUNS = {"load": "read", "store": "write", "atomic": "update", "transfer": "direct load"}


class Use(NamedTuple):
    """What one thread of a collision does."""

    op: Op
    thread: Thread
    kind: Kind
    iteration: tuple[int, ...]


class _Pair(Fact):
    earlier: Use
    later: Use
    start: int
    end: int
    buffer: Buffer | None

    def _later(self) -> str:
        _, thread, kind, iteration = self.later
        span = bytes_phrase(self.start, self.end, self.buffer)
        return f"{thread} {VERBS[kind]} {span}{iteration_phrase(iteration)}"


class Race(_Pair):
    code = "race"
    differ: bool
    """Two writes are known to write different data."""

    def words(self) -> str:
        _, other, kind, iteration = self.earlier
        data = "from another source" if kind == "transfer" else "with another value"
        ending = data if self.differ else "with no barrier between them"
        return (
            f"{self._later()}, which {other} {VERBS[kind]}{iteration_phrase(iteration)}, {ending}"
        )

    def notes(self) -> Iterable[Note]:
        yield self.earlier.op, f"the {_NOUNS[self.earlier.kind]} by {self.earlier.thread}"


class SameStore(_Pair):
    code, is_gap = "not-analysed", True

    def words(self) -> str:
        return (
            f"{self._later()}, and so does {self.earlier.thread}; that is a race only if their "
            "values differ, which ldsx cannot tell"
        )


class MissingWait(_Pair):
    code = "missing-wait"
    barrier: Op | None
    done: Op | None

    def words(self) -> str:
        wave = self.earlier.thread.wave
        is_own = wave == self.later.thread.wave
        remedy = (
            " before the barrier"
            if self.barrier
            else ", and then both pass a barrier" * (not is_own)
        )
        who = "its own wave" if is_own else f"wave {wave}"
        return (
            f"{self._later()}, which {who} may still be fetching: it must wait for the load{remedy}"
        )

    def notes(self) -> Iterable[Note]:
        load, wave = self.earlier, self.earlier.thread.wave
        yield load.op, f"wave {wave} starts the load here{iteration_phrase(load.iteration)}"
        if self.barrier:
            yield self.barrier, f"wave {wave} passes this barrier with the load in flight"
        if self.done:
            yield self.done, "it is only sure to be done here"


class Unfenced(_Pair):
    code = "unfenced-barrier"
    chip: str

    def words(self) -> str:
        return (
            f"this bare barrier does not wait for LDS stores on {self.chip}, yet after it "
            f"{self._later()}, which {self.earlier.thread} writes before it"
        )

    def notes(self) -> Iterable[Note]:
        yield self.earlier.op, "the store that may not be done"
        yield self.later.op, f"the {_NOUNS[self.later.kind]} that relies on it"


class Doubted(Unfollowed):
    hazard: Fact
    doubt: Unknown

    def words(self) -> str:
        return f"unless {self.doubt.reason} rules it out, {self.hazard.words()}"

    def notes(self) -> Iterable[Note]:
        return self.hazard.notes()


class SearchStopped(Unfollowed):
    def words(self) -> str:
        return f"the search for races stopped here, after {_MOST_HAZARDS} findings"


def check_hazards(analysis: Analysis, cells: Cells) -> Iterator[Problem]:
    search, data = Search(analysis, cells), StoredData(analysis, cells)
    reported: set[tuple[str, Place]] = set()
    for problem in _problems(analysis, search, data):
        if len(reported) == _MOST_HAZARDS:
            yield Problem(SearchStopped(), problem.place)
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
        if collision.unfenced and collision.earlier.unfenced:
            search.fenced.add(collision.earlier.unfenced)
            if earlier.op is not later.op:
                yield _unfenced(analysis, search.cells, collision, collision.earlier.unfenced)
            continue
        if all(_is_atomic(each) for each in (earlier, later)):
            search.benign.add((earlier.op, later.op))
            continue
        doubt = earlier.control.doubt or later.control.doubt or spin_wait(analysis)
        if earlier.op is not later.op and _lacks_wait(analysis, collision):
            problem = _missing_wait(analysis, search.cells, collision)
            if not doubt:
                search.landed |= {m.flight for m in search.under_way if m.role == "transfer"}
                search.barriers.add(later.op)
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
    return load.landed[wave] >= collision.later.index and collision.later.access.kind != "transfer"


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
            search.landed |= {
                each for each, _, _ in analysis.ordering.early if each.first == load.first
            }
            collision = Collision(load, flight, fetcher, thread, cells, flight.first[wave])
            yield _missing_wait(analysis, search.cells, collision)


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


def _problem(analysis: Analysis, collision: Collision, fact: _Pair) -> Problem:
    earlier, later = collision.earlier.access, collision.later.access
    threads = collision.later_thread, collision.earlier_thread
    instance = witness(analysis, later, threads, fact.start, fact.end, collision.interval)
    values = steering(analysis, earlier.control, later.control)
    return Problem(fact, later.op, None, instance, later.buffer, values=values)


def _race(
    analysis: Analysis, cells: Cells, collision: Collision, data: StoredData
) -> Problem | None:
    earlier, later = collision.earlier.access, collision.later.access
    agree = None
    if {earlier.kind, later.kind} in ({"store"}, {"transfer"}):
        agree, collision = data.compare(collision)
        if agree:
            return None
        if earlier.op is later.op and agree is None:
            return Problem(
                SameStore(*_pair(analysis, cells, collision)), later.op, likeness=SameStore
            )
    return _problem(analysis, collision, Race(*_pair(analysis, cells, collision), agree is False))


def _missing_wait(analysis: Analysis, cells: Cells, collision: Collision) -> Problem:
    load, later, pair = collision.earlier, collision.later, _pair(analysis, cells, collision)
    wave = pair[0].thread.wave
    barrier = _last_barrier(analysis, load, later) if wave != pair[1].thread.wave else None
    assert load.landed
    is_waited = load.landed[wave] not in (NEVER, later.index)
    done = analysis.trace.events[load.landed[wave]].op if is_waited else None
    return replace(
        _problem(analysis, collision, MissingWait(*pair, barrier, done)), barrier=barrier
    )


def _last_barrier(analysis: Analysis, load: Flight, access: Flight) -> Op | None:
    between = (b for i, b in reversed(analysis.ordering.barriers) if load.index < i < access.index)
    return next((barrier.op for barrier in between if barrier.signals), None)


def _unfenced(analysis: Analysis, cells: Cells, collision: Collision, barrier: Op) -> Problem:
    fact = Unfenced(*_pair(analysis, cells, collision), analysis.kernel.target.name)
    instance = _problem(analysis, collision, fact).witness
    return Problem(fact, barrier, witness=instance and replace(instance, iteration=()))
