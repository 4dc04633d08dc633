"""gfx1250's barriers in LDS, which a plain store sets up and a loop of plain loads waits on.

A poll is shown each parity in turn. The one that ends its loop is the one that it waits for.
"""

from __future__ import annotations

from functools import lru_cache

from ldsx.ir import flows
from ldsx.ir.engines.steps import PHASE_SHIFT, Arrive, Poll, TensorCopy
from ldsx.ir.folding import constant_of
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.payloads import Assembly, MemoryAccess
from ldsx.trace.events import Access, Await, Setup
from ldsx.trace.machine import Machine
from ldsx.trace.transfer import Run
from ldsx.trace.values import LOADED, ZERO, Int, Ptr, UndecidedError, Value
from ldsx.trace.waiting.places import barriers_at

_MOST_STEPS = 16


def with_barrier_words(instr: Instr, machine: Machine, run: Run) -> Run:
    """An access, and what it may mean to a barrier."""
    how = instr.payload(MemoryAccess)
    if how.memref or how.width not in (4, 8) or not _signals_in_lds(machine.kernel.body.root):
        return run
    position = instr.row.pointer

    def store(*operands: Value) -> Value | list[Value] | None:
        pointer, place = operands[position], (machine.control, machine.iteration)
        if (
            isinstance(pointer, Ptr)
            and isinstance(pointer.offset, Int)
            and not pointer.offset.sampled
        ):
            for key, _, active in barriers_at(machine, pointer):
                machine.trace.events.append(Setup(instr, active, key, *place, expected))
                machine.env[_word(key)] = ZERO
        return run(*operands)

    def load(*operands: Value) -> Value | list[Value] | None:
        loaded, pointer = run(*operands), operands[position]
        try:
            keys = (
                [key for key, *_ in barriers_at(machine, pointer)]
                if isinstance(pointer, Ptr)
                else []
            )
        except UndecidedError:
            return loaded
        is_barrier = keys and all(_word(key) in machine.env for key in keys)
        if not (is_barrier and isinstance(pointer, Ptr)):
            return loaded
        if isinstance(read := machine.trace.events[-1], Access):
            read.kind = "atomic"  # it may overlap arrivals
        return poll(machine, instr, pointer)

    if instr.row.kind == "store" and how.width == 8 and instr.row.stored is not None:
        # Both halves hold the count of arrivals, less one.
        word = constant_of(instr.operands[instr.row.stored])
        expected = (word or 0) % (1 << 32) + 1
        return store if word is not None and word >> 32 == expected - 1 < 1 << 16 else run
    return load if instr.row.kind == "load" and _steered_by(instr) else run


@lru_cache(maxsize=4096)
def _word(barrier: object) -> Variable:
    """It is bound once the barrier is set up."""
    return Variable(f"the barrier at {barrier}")


def poll(machine: Machine, instr: Instr, pointer: Ptr) -> Value:
    if not (branches := _steered_by(instr)):
        return LOADED
    by_token = any(
        branches & _steered_by(each) for each in _having(machine.kernel.body.root, Arrive)
    )
    # A token has parity 0, so 1 ends a loop that waits for the token's phase to pass.
    seen = 1 if by_token else (0, *machine.iteration)[-1] & 1
    place = machine.control, machine.iteration
    for key, _, active in barriers_at(machine, pointer):
        machine.trace.events.append(
            Await(instr, active, key, *place, None if by_token else 1 - seen, True)
        )
    return Int(seen << PHASE_SHIFT)


def token(machine: Machine, arrival: Instr) -> Value:
    """The state that an arrival returns, as far as a poll compares its own with it."""
    root, branches = machine.kernel.body.root, _steered_by(arrival)
    loads = (each for each in _instrs(root) if each.row.kind == "load") if branches else ()
    is_compared = any(branches & _steered_by(each) for each in (*loads, *_having(root, Poll)))
    return ZERO if is_compared else LOADED


@lru_cache(maxsize=4)
def _instrs(root: Instr) -> list[Instr]:
    return root.nested()


@lru_cache(maxsize=16)
def _having(root: Instr, kind: type) -> list[Instr]:
    programs = (each for each in _instrs(root) if each.row.opcode in ("engine", "assembly"))
    payloads = ((each, each.payload_if(Assembly)) for each in programs)
    return [
        each for each, made in payloads if made and any(isinstance(s, kind) for s in made.steps)
    ]


def _signals_in_lds(root: Instr) -> bool:
    return bool(_having(root, Arrive) or _having(root, TensorCopy))


@lru_cache(maxsize=4096)
def _steered_by(instr: Instr) -> frozenset[Instr]:
    """The branches that an op's result decides, through a little arithmetic."""
    found, todo = set(), list(instr.results)
    for variable in todo:
        for user in variable.users:
            if variable in flows.control_operands(user):
                found.add(user)
            elif user.row.effect in ("pure", "alias") and len(todo) < _MOST_STEPS:
                todo += user.results
    return frozenset(found)
