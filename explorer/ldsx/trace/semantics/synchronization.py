"""Barriers, fences, waits and marks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from ldsx.hardware.counters import wait_counts
from ldsx.ir import hints, payloads
from ldsx.ir.folding import constant_in
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.releases import llvm_release
from ldsx.kernels.bodies import Body
from ldsx.trace.events import Arrival, Await, Barrier, Boundary, Fenced, Mark, Wait, WaveBarrier
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.formulas import evaluate
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import (
    UNFOLLOWED,
    Int,
    Mask,
    UndecidedError,
    Unknown,
    Value,
    constant,
    integer,
)

_WHOLE_WORKGROUP, _CLUSTER = 0xFFFF, 0xFFFD
"""-1 and -3, in the 16 bits of the field."""
_MOST_NAMED = 16
_TAKEN_APART = Variable("barrier")
"""The number of the first barrier for all threads that only some came to."""
_APART = Unknown("lanes of one warp that come to a barrier apart")
_NO_SUCH_BARRIER = Unknown("a barrier's number above 15, or a count that is not of whole warps")
_OTHERS = Unknown("a barrier that other workgroups or a trap handler take part in")

Evaluate = Callable[["payloads.Formula | None"], Value]


def _over(operands: Sequence[Value]) -> Evaluate:
    return lambda formula: UNFOLLOWED if formula is None else evaluate(formula, operands)


def _fence_with(machine: Machine, instr: Instr, fence: payloads.Fence) -> None:
    release = machine.kernel.body.aliases.derived(llvm_release).number
    machine.trace.events.append(Fenced(instr, machine.active, fence, release))


def arrive(machine: Machine, instr: Instr, how: payloads.Barrier, value: Evaluate) -> None:
    if how.fence:
        _fence_with(machine, instr, how.fence)
    id = value(how.id)
    if not machine.target.is_amd and (how.threads is not None or how.fence):
        if _is_named(machine, instr, how, value):
            return
    elif (number := constant(id) & _WHOLE_WORKGROUP) <= _MOST_NAMED:
        if number:  # 0 is no barrier
            _named(machine, instr, how, id, None)
        return
    elif number != _WHOLE_WORKGROUP:
        machine.record_opaque(instr, writes=False, why=_OTHERS)
        if number == _CLUSTER:
            machine.trace.cluster_barriers.append(_barrier_at(machine, instr, how))
        return
    if how.signals or how.waits:
        machine.trace.events.append(_barrier_at(machine, instr, how))
    else:
        machine.trace.events.append(WaveBarrier(instr, machine.active))


def _is_named(machine: Machine, instr: Instr, how: payloads.Barrier, value: Evaluate) -> bool:
    """Runs one of NVIDIA's barriers, unless it is plainly the whole block's."""
    everyone, wave = len(machine.threads), machine.target.wave
    threads = -1 if how.threads is None else constant(value(how.threads))
    id = value(how.number if how.threads is None else how.id)
    numbers = {number for (number,), _ in alike_threads(machine, [id])}
    is_cluster = how.threads == -1
    if (threads > 0 and threads % wave) or not (is_cluster or numbers <= set(range(_MOST_NAMED))):
        raise UndecidedError(_NO_SUCH_BARRIER)
    if how.signals and how.waits and threads in (-1, everyone) and len(numbers) == 1:
        if machine.active is None:
            return False
        if how.threads is None and numbers.isdisjoint(_counted_numbers(machine.kernel.body)):
            (number,) = numbers
            if constant(machine.env.setdefault(_TAKEN_APART, Int(number))) != number:
                machine.trace.guesses[instr.op] = "barriers with two numbers are taken to be one"
            return False
    _named(machine, instr, how, id, -(-(everyone if threads < 0 else threads) // wave))
    return True


@lru_cache(maxsize=4)
def _counted_numbers(body: Body) -> set[int | None]:
    """The barriers that some op gives a count of threads. Those with none may pair with it."""
    found = set[int | None]()
    for instr in (each for each in body.instrs if each.row.effect == "orders"):
        payload = instr.decoded.payload
        for step in payload.steps if isinstance(payload, payloads.Assembly) else [payload]:
            if isinstance(step, payloads.Barrier) and step.threads is not None:
                found.add(None if isinstance(step.id, tuple) else constant_in(instr, step.id))
    return found


def _barrier_at(machine: Machine, instr: Instr, how: payloads.Barrier) -> Barrier:
    place = machine.active, machine.alive, machine.control, machine.iteration
    return Barrier(instr, *place, how.signals, how.waits, how.convergent)


def _named(
    machine: Machine, instr: Instr, how: payloads.Barrier, id: Value, waves: int | None
) -> None:
    for (number,), active in alike_threads(machine, [id]):
        place = machine.control, machine.iteration
        absent = None if machine.target.is_amd else left_behind(machine, active)
        if absent is not None and not how.aligned:
            raise UndecidedError(_APART)
        if how.signals:
            arrival = Arrival(instr, active, number, *place, 1, True, waves, absent=absent)
            machine.trace.events.append(arrival)
        if how.waits:  # on AMD, for the one that the wave has joined
            barrier = None if machine.target.is_amd else number
            machine.trace.events.append(Await(instr, active, barrier, *place))


def left_behind(machine: Machine, active: Mask | None) -> Mask | None:
    """The lanes that are still running, in the waves of which only others are here."""
    if active is None:
        return None
    waves = np.arange(len(active)) // machine.target.wave
    absent: Mask = np.isin(waves, waves[active]) & ~active
    absent = absent if machine.alive is None else absent & machine.alive
    return absent if absent.any() else None


def alike_threads(
    machine: Machine, values: Sequence[Value]
) -> Iterator[tuple[tuple[int, ...], Mask | None]]:
    """Each set of numbers that some active threads have, with those threads."""
    numbers = [integer(each).value for each in values]
    if all(isinstance(each, int) for each in numbers):
        yield tuple(map(int, numbers)), machine.active
        return
    columns = np.stack([machine.per_thread(each) for each in numbers], axis=1)
    left = np.ones(len(columns), bool) if machine.active is None else machine.active
    while left.any():
        alike = left & (columns == (row := columns[left.argmax()])).all(axis=1)
        yield tuple(row.tolist()), None if alike.all() else alike
        left = left & ~alike


def _counts(wait: payloads.Wait, value: Evaluate) -> dict[str, int]:
    given = {counter: constant(value(count)) for counter, count in wait.counts}
    if given.get("stages"):
        raise UndecidedError(Unknown("a mask of stages"))
    return given


def wait_for(machine: Machine, instr: Instr, wait: payloads.Wait, value: Evaluate) -> None:
    counts = wait_counts(_counts(wait, value), machine.target)
    machine.trace.events.append(Wait(instr, machine.active, *counts))


@transfer("barrier", most=ANY_NUMBER)
def _barrier(instr: Instr, machine: Machine) -> Run:
    how = instr.payload(payloads.Barrier)
    return lambda *operands: arrive(machine, instr, how, _over(operands))


@transfer("fence", most=1)
def _fence(instr: Instr, machine: Machine) -> Run:
    fence = instr.payload(payloads.Fence)
    return lambda *_: _fence_with(machine, instr, fence)


@transfer("schedule", most=ANY_NUMBER)
def _schedule(instr: Instr, machine: Machine) -> Run:
    boundaries = [Boundary(instr)] * hints.pins(instr, hints.ACCESSES)
    return lambda *_: machine.trace.events.extend(boundaries)


@transfer("wait", most=2)
def _wait(instr: Instr, machine: Machine) -> Run:
    wait = instr.payload(payloads.Wait)
    return lambda *operands: wait_for(machine, instr, wait, _over(operands))


@transfer("mark", most=1)
def _mark(instr: Instr, machine: Machine) -> Run:
    stages = instr.payload(payloads.Wait)

    def run(*operands: Value) -> None:
        _counts(stages, _over(operands))
        machine.trace.events.append(Mark(instr, machine.active))

    return run
