"""From two accesses that nothing orders to the problem that they are."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ldsx.checks.atomics import is_atomic
from ldsx.checks.cells import Cells
from ldsx.checks.collisions import Collision
from ldsx.checks.hazard_facts import (
    Doubted,
    LooseWait,
    MissingWait,
    Pair,
    Race,
    SameStore,
    Unfenced,
    UnheardCopy,
    Use,
)
from ldsx.checks.problems import Problem
from ldsx.checks.stored_data import Agreement, StoredData
from ldsx.checks.witnesses import steering, witness
from ldsx.checks.wording import Thread
from ldsx.hardware.counters import spell_count
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Wait
from ldsx.trace.ordering import NEVER, Flight
from ldsx.trace.values import Unknown


def pair_of(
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


def problem_of(analysis: Analysis, collision: Collision, fact: Pair) -> Problem:
    earlier, later = collision.earlier.access, collision.later.access
    threads = collision.later_thread, collision.earlier_thread
    instance = witness(analysis, later, threads, fact.start, fact.end, collision.interval)
    values = steering(analysis, earlier.control, later.control)
    return Problem(fact, later.op, None, instance, later.buffer, values=values)


def race_of(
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
                SameStore(*pair_of(analysis, cells, collision)), later.op, likeness=SameStore
            )
    problem = problem_of(analysis, collision, Race(*pair_of(analysis, cells, collision), agreement))
    needs_data = earlier.op is later.op and agreement == "by data"
    return replace(problem, severity="warning") if needs_data else problem


def missing_wait(analysis: Analysis, cells: Cells, collision: Collision) -> Problem:
    load, later, pair = collision.earlier, collision.later, pair_of(analysis, cells, collision)
    wave = pair[0].thread.wave
    if load.access.transfer and load.access.transfer.barrier and NEVER in (load.landed or ()):
        return problem_of(analysis, collision, UnheardCopy(*pair))
    barrier = _last_barrier(analysis, load, later) if wave != pair[1].thread.wave else None
    assert load.landed
    is_waited = load.landed[wave] not in (NEVER, later.index)
    done = analysis.trace.events[load.landed[wave]].op if is_waited else None
    event, interval = (load.hoped or {}).get(wave, (NEVER, NEVER))
    is_hoped = (
        event <= later.index if wave == pair[1].thread.wave else interval < collision.interval
    )
    end = event + 1 if is_hoped else min(load.landed[wave], later.index)
    waits = (each for each in analysis.trace.events[load.index : end] if isinstance(each, Wait))
    old = next(
        ((w.op, w.fence.llvm) for w in waits if w.fence and w.fence.llvm and not w.after), None
    )
    is_guarded = not (load.access.transfer and load.access.transfer.asynchronous)
    loose = _loose_wait(analysis, load, end)
    by_aliasing = is_hoped and isinstance(analysis.trace.events[event], Access)
    old = old if is_guarded else None
    fact = MissingWait(*pair, barrier, done, loose, is_hoped and not by_aliasing, old, by_aliasing)
    problem = problem_of(analysis, collision, fact)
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


def unfenced(analysis: Analysis, cells: Cells, collision: Collision) -> Problem:
    flight, target = collision.earlier, analysis.kernel.target
    lanes = slice(
        start := collision.earlier_thread // target.wave * target.wave, start + target.wave
    )
    passed = (
        each.op
        for index, each in analysis.ordering.barriers
        if index > flight.index and each.signals
        if each.convergent or each.active is None or each.active[lanes].any()
    )
    named = (flight.passed or {}).get(start // target.wave)
    barrier = analysis.trace.events[named].op if named else next(passed)
    is_hidden = flight.access.instr.row.opcode == "assembly"
    fact = Unfenced(*pair_of(analysis, cells, collision), target.name, flight.movable, is_hidden)
    instance = problem_of(analysis, collision, fact).witness
    instance = instance and replace(instance, iteration=())
    return Problem(fact, barrier, witness=instance, likeness="movable" if flight.movable else None)


def collision_of(
    cells: Cells, earlier: Flight, earlier_wave: int, later: Flight, later_wave: int
) -> Collision | None:
    """Where two waves' parts in two accesses meet, if they do."""
    a, b = earlier.access, later.access
    if not (a.footprint and b.footprint) or a.sampled or b.sampled:
        return None
    first, second = cells.of(a.footprint), cells.of(b.footprint)
    own = first.waves == earlier_wave
    hits = (second.waves == later_wave) & np.isin(second.cells, first.cells[own])
    if not hits.any():
        return None
    thread = int(second.threads[hits.argmax()])
    shared = second.cells[hits & (second.threads == thread)]
    rival = int(first.threads[own & (first.cells == shared[0])][0])
    return Collision(earlier, later, rival, thread, shared, later.first[later_wave])


def doubted(problem: Problem, place: Op, doubt: Unknown) -> Problem:
    return Problem(Doubted(problem.fact, doubt), place, likeness=doubt, values=problem.values)


def are_atomic(*accesses: Access) -> bool:
    return all(is_atomic(each.instr) for each in accesses)
