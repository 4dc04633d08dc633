"""`race`, `missing-wait` and `unfenced-barrier`: what each collision between waves means."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ldsx.base.findings import Witness
from ldsx.checks import wording
from ldsx.checks.cells import Cells
from ldsx.checks.collisions import Collision, Search
from ldsx.checks.problems import Place, Problem
from ldsx.checks.stored_data import StoredData
from ldsx.ir.memory_ops import is_atomic
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.ordering import NEVER, Flight
from ldsx.trace.values import Unknown

_MOST_HAZARDS = 100
_NOUNS = {"load": "read", "store": "write", "atomic": "update", "transfer": "direct load"}


def check_hazards(analysis: Analysis, cells: Cells) -> Iterator[Problem]:
    search, data = Search(analysis, cells), StoredData(analysis, cells)
    reported: set[tuple[str, Place]] = set()
    for problem in _problems(analysis, search, data):
        if len(reported) == _MOST_HAZARDS:
            message = f"the search for races stopped here, after {_MOST_HAZARDS} findings"
            yield Problem("not-analysed", problem.place, message)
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
        if all(is_atomic(each.op, each.kind) for each in (earlier, later)):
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
            message = f"unless {doubt.reason} rules it out, {problem.message}"
            problem = Problem("not-analysed", later.op, message, problem.related, likeness=doubt)
        if problem:
            yield problem
    yield from _own_waves(analysis, search)


def spin_wait(analysis: Analysis) -> Unknown | None:
    """Waves that poll a flag in LDS are ordered in a way that ldsx does not model."""

    def find() -> list[Unknown]:
        for op, accesses in analysis.accesses.items():
            polls = any(a.control.doubt and a.iteration and a.kind != "store" for a in accesses)
            if polls and re.search(r"acquire|acq_rel|seq_cst|volatile|ordering = [467]", op.body):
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


def _describe(analysis: Analysis, cells: Cells, collision: Collision) -> tuple[str, Witness]:
    """What the later thread does, as a clause and as data."""
    access = collision.later.access
    start, end = cells.bytes_of(collision.cells, access.buffer)
    threads = collision.later_thread, collision.earlier_thread
    clause = (
        f"{wording.thread_phrase(analysis, collision.later_thread)} {wording.VERBS[access.kind]} "
        f"{wording.bytes_phrase(start, end, access.buffer)}"
        f"{wording.iteration_phrase(access.iteration)}"
    )
    return clause, wording.witness(analysis, access, threads, start, end, collision.interval)


def _samples(analysis: Analysis, collision: Collision) -> str:
    controls = collision.earlier.access.control, collision.later.access.control
    return wording.samples_phrase(analysis, *controls)


def _race(
    analysis: Analysis, cells: Cells, collision: Collision, data: StoredData
) -> Problem | None:
    earlier, later = collision.earlier.access, collision.later.access
    ending = "with no barrier between them"
    if {earlier.kind, later.kind} in ({"store"}, {"transfer"}):
        agree, collision = data.compare(collision)
        if agree:
            return None
        if earlier.op is later.op and agree is None:
            message = (
                f"{_describe(analysis, cells, collision)[0]}, and so does "
                f"{wording.thread_phrase(analysis, collision.earlier_thread)}; that is a race only "
                "if their values differ, which ldsx cannot tell"
            )
            return Problem("not-analysed", later.op, message, likeness="same store")
        if agree is False:
            ending = "from another source" if later.kind == "transfer" else "with another value"
    clause, witness = _describe(analysis, cells, collision)
    other = wording.thread_phrase(analysis, collision.earlier_thread)
    action = wording.VERBS[earlier.kind] + wording.iteration_phrase(earlier.iteration)
    message = f"{clause}, which {other} {action}, {ending}{_samples(analysis, collision)}"
    related = ((earlier.op, f"the {_NOUNS[earlier.kind]} by {other}"),)
    return Problem("race", later.op, message, related, None, witness, later.buffer)


def _missing_wait(analysis: Analysis, cells: Cells, collision: Collision) -> Problem:
    load, later = collision.earlier, collision.later
    clause, witness = _describe(analysis, cells, collision)
    reader, wave = witness.waves
    who = "its own wave" if reader == wave else f"wave {wave}"
    related: list[tuple[Place, str]] = [
        (
            load.access.op,
            f"wave {wave} starts the load here{wording.iteration_phrase(load.access.iteration)}",
        )
    ]
    barrier = _last_barrier(analysis, load, later) if reader != wave else None
    if barrier:
        related.append((barrier, f"wave {wave} passes this barrier with the load in flight"))
        remedy = "it must wait for the load before the barrier"
    else:
        remedy = "it must wait for the load" + (", and then both pass a barrier" * (reader != wave))
    assert load.landed
    if load.landed[wave] not in (NEVER, later.index):
        related.append(
            (analysis.trace.events[load.landed[wave]].op, "it is only sure to be done here")
        )
    message = (
        f"{clause}, which {who} may still be fetching{_samples(analysis, collision)}: {remedy}"
    )
    return Problem(
        "missing-wait",
        later.access.op,
        message,
        tuple(related),
        None,
        witness,
        later.access.buffer,
        barrier=barrier,
    )


def _last_barrier(analysis: Analysis, load: Flight, access: Flight) -> Op | None:
    between = (b for i, b in reversed(analysis.ordering.barriers) if load.index < i < access.index)
    return next((barrier.op for barrier in between if barrier.signals), None)


def _unfenced(analysis: Analysis, cells: Cells, collision: Collision, barrier: Op) -> Problem:
    clause, witness = _describe(analysis, cells, collision)
    writer = wording.thread_phrase(analysis, collision.earlier_thread)
    message = (
        f"this bare barrier does not wait for LDS stores on {analysis.kernel.target.name}, "
        f"yet after it {clause}, which {writer} writes before it"
    )
    related = (
        (collision.earlier.access.op, "the store that may not be done"),
        (collision.later.access.op, f"the {_NOUNS[collision.later.access.kind]} that relies on it"),
    )
    return Problem(
        "unfenced-barrier", barrier, message, related, None, replace(witness, iteration=())
    )
