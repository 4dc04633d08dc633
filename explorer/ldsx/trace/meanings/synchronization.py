"""Barriers, fences, waits and marks."""

from __future__ import annotations

import re
from collections.abc import Callable

from ldsx.hardware.counters import wait_counts
from ldsx.ir.memory_ops import access_of, meaning_of
from ldsx.kernels.usage import is_pure
from ldsx.syntax.ops import Op
from ldsx.trace.events import Barrier, Mark, Wait
from ldsx.trace.machine import Machine
from ldsx.trace.registry import Run, means
from ldsx.trace.slicing import is_global_buffer_op
from ldsx.trace.values import Unknown, Value, constant

_MAX_FEEDERS = 256


def _fence(machine: Machine, op: Op) -> None:
    machine.trace.events.append(Wait(op, machine.active, fence=True))


def _barrier(
    machine: Machine, op: Op, convergent: bool, signals: bool = True, waits: bool = True
) -> None:
    if signals and machine.target.barrier_waits:
        drains = 0 if machine.target.is_amd else None
        machine.trace.events.append(Wait(op, machine.active, memory=drains, fence=True))
    active, control, iteration = machine.active, machine.control, machine.iteration
    machine.trace.events.append(
        Barrier(op, active, machine.alive, control, iteration, signals, waits, convergent)
    )


@means(
    "gpu.barrier",
    "rocdl.barrier",
    "amdgpu.lds_barrier",
    pattern=r"nvvm\.(?:barrier0?|bar\.sync|barrier\.cta\.sync.*)",
)
def _full_barrier(op: Op, machine: Machine) -> Run:
    text = machine.aliases.expand(op.body)
    spaces = re.search(r"(?:memfence|address_spaces =)\s*\[([^\]]*)\]", text)
    if op.name != "gpu.barrier" and (len(op.operands) > 1 or "number_of_threads" in text):
        return lambda *_: machine.record_opaque(op, writes=False)
    whole_workgroup = not re.search(r"scope\W+(?:gpu\.barrier_scope<)?subgroup", text)

    def run(*_: Value) -> None:
        if not spaces or "workgroup" in spaces[1]:
            _fence(machine, op)
        if whole_workgroup:
            _barrier(machine, op, convergent=not op.name.startswith(("rocdl", "amdgpu")))

    return run


@means(
    "rocdl.s.barrier",
    "rocdl.s.barrier.signal",
    "rocdl.s.barrier.wait",
    "rocdl.s.barrier.signal.isfirst",
)
def _bare_barrier(op: Op, machine: Machine) -> Run:
    meaning = meaning_of(op)
    return lambda *_: _barrier(machine, op, False, "wait" not in meaning, "signal" not in meaning)


@means("llvm.fence")
def _memory_fence(op: Op, machine: Machine) -> Run:
    text = machine.aliases.expand(op.body)
    releases = re.search(r"release|acq_rel|seq_cst|ordering = [567]", text)
    narrow = re.search(r"wavefront|singlethread", text)
    other_space = "synchronize-as" in text and '"local"' not in text
    effective = releases and not narrow and not other_space
    return lambda: _fence(machine, op) if effective else None


@means(
    *("amdgpu.memory_counter_wait", "rocdl.s.waitcnt", "rocdl.waitcnt", "rocdl.wait.asyncmark"),
    pattern=r"rocdl\.s\.wait\.\w+cnt",
)
def _wait(op: Op, machine: Machine) -> Run:
    def run(*operands: Value) -> None:
        counts = wait_counts(op, machine.target, constant(operands[0]) if operands else None)
        machine.trace.events.append(Wait(op, machine.active, *counts))

    return run


@means("rocdl.asyncmark")
def _mark(op: Op, machine: Machine) -> Run:
    return lambda *_: machine.trace.events.append(Mark(op, machine.active))


@means(pattern=r"(?:rocdl|amdgpu)\.(?:sched[._].*|wave\.barrier)|nvvm\.bar\.warp\.sync")
def _scheduling_hint(op: Op, machine: Machine) -> Run:
    return lambda *_: None


@means("llvm.inline_asm")
def _assembly(op: Op, machine: Machine) -> Run:
    text = op.body

    def run(*operands: Value) -> Value:
        for found in re.finditer(r"s_barrier\w*|bar(?:rier)?\.sync[^;\"]*|s_wait[^\\\"\n;]*", text):
            word = found[0]
            if word.startswith("s_wait"):
                counts = wait_counts(op, machine.target, assembly=word)
                machine.trace.events.append(Wait(op, machine.active, *counts))
            elif "," in word:  # a named barrier for some of the threads
                machine.record_opaque(op, writes=False)
            else:
                _barrier(machine, op, False, "wait" not in word, "signal" not in word)
        if re.search(r"\bds_(?!b?permute|swizzle)|\blds\b|_lds_|\.shared", text):
            machine.record_opaque(op)
        else:
            machine.escape(op, operands)
        return Unknown("the result of inline assembly")

    return run


def wait_for_data(store: Op, machine: Machine) -> Callable[[], None] | None:
    """LLVM waits for a global load before storing its data, and loads return in order."""
    if not machine.interest.global_traffic:
        return None
    body = machine.kernel.body_with(store)
    loads, todo, seen = [], list[str](store.operands[:1]), set[str]()
    while todo and len(seen) < _MAX_FEEDERS:
        name = todo.pop()
        if name not in seen and len(definers := body.definers.get(name, [])) == 1:
            seen.add(name)
            meaning = meaning_of(definers[0])
            if access_of(meaning) or is_global_buffer_op(meaning):
                loads.append(definers[0])
            elif is_pure(meaning):
                todo += definers[0].operands
    events = machine.trace.events
    return lambda: events.extend(Wait(store, machine.active, after=load) for load in loads)
