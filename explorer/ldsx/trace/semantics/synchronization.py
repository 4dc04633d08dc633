"""Barriers, fences, waits and marks."""

from __future__ import annotations

from collections.abc import Sequence

from ldsx.hardware.counters import wait_counts
from ldsx.ir import payloads
from ldsx.ir.instr import Instr
from ldsx.ir.releases import llvm_release
from ldsx.trace.events import Barrier, Boundary, Fenced, Mark, Wait
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.formulas import evaluate
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import UndecidedError, Unknown, Value, constant

_WHOLE_WORKGROUP = 0xFFFF
"""-1, in the 16 bits of the field."""
_NAMED = Unknown("a barrier for only some of the threads")


def _fence_with(machine: Machine, instr: Instr, fence: payloads.Fence) -> None:
    release = machine.kernel.body.aliases.derived(llvm_release).number
    machine.trace.events.append(Fenced(instr, machine.active, fence, release))


def _arrive(
    machine: Machine, instr: Instr, how: payloads.Barrier, operands: Sequence[Value]
) -> None:
    events, active = machine.trace.events, machine.active
    if how.fence:
        _fence_with(machine, instr, how.fence)
    if (
        how.id is None
        or constant(evaluate(how.id, operands)) & _WHOLE_WORKGROUP != _WHOLE_WORKGROUP
    ):
        machine.record_opaque(instr, writes=False, why=_NAMED)
    elif how.signals or how.waits:
        place = machine.alive, machine.control, machine.iteration
        events.append(Barrier(instr, active, *place, how.signals, how.waits, how.convergent))


def _counts(wait: payloads.Wait, operands: Sequence[Value]) -> dict[str, int]:
    given = {counter: constant(evaluate(count, operands)) for counter, count in wait.counts}
    if given.get("stages"):
        raise UndecidedError(Unknown("a mask of stages"))
    return given


def _wait_for(
    machine: Machine, instr: Instr, wait: payloads.Wait, operands: Sequence[Value]
) -> None:
    counts = wait_counts(_counts(wait, operands), machine.target)
    machine.trace.events.append(Wait(instr, machine.active, *counts))


@transfer("barrier", most=ANY_NUMBER)
def _barrier(instr: Instr, machine: Machine) -> Run:
    how = instr.payload(payloads.Barrier)
    return lambda *operands: _arrive(machine, instr, how, operands)


@transfer("fence", most=1)
def _fence(instr: Instr, machine: Machine) -> Run:
    fence = instr.payload(payloads.Fence)
    return lambda *_: _fence_with(machine, instr, fence)


@transfer("schedule", most=ANY_NUMBER)
def _schedule(instr: Instr, machine: Machine) -> Run:
    boundary = Boundary(instr)
    return lambda *_: machine.trace.events.append(boundary)


@transfer("wait", most=2)
def _wait(instr: Instr, machine: Machine) -> Run:
    wait = instr.payload(payloads.Wait)
    return lambda *operands: _wait_for(machine, instr, wait, operands)


@transfer("mark", most=1)
def _mark(instr: Instr, machine: Machine) -> Run:
    stages = instr.payload(payloads.Wait)

    def run(*operands: Value) -> None:
        _counts(stages, operands)
        machine.trace.events.append(Mark(instr, machine.active))

    return run


@transfer("assembly", most=ANY_NUMBER)
def _assembly(instr: Instr, machine: Machine) -> Run:
    steps, reaches_lds, _ = instr.payload(payloads.Assembly)

    def run(*operands: Value) -> Value:
        for step in steps:
            if isinstance(step, payloads.Wait):
                _wait_for(machine, instr, step, operands)
            else:
                _arrive(machine, instr, step, operands)
        if reaches_lds:
            machine.record_opaque(instr)
        else:
            machine.escape(instr, operands)
        return Unknown("the result of inline assembly")

    return run
