"""Running the steps of inline assembly, and of the ops of asynchronous engines."""

from __future__ import annotations

import zlib
from dataclasses import replace

import numpy as np

from ldsx.ir import payloads
from ldsx.ir.engines import steps
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.integers import Lanes, wrap
from ldsx.syntax.types import Pointer, Scalar, size_of
from ldsx.trace import events
from ldsx.trace.events import Control
from ldsx.trace.machine import Machine, control_by
from ldsx.trace.semantics.addresses import touch
from ldsx.trace.semantics.copies import run_in
from ldsx.trace.semantics.direct_loads import INLINE_M0, start_copy
from ldsx.trace.semantics.formulas import resolve
from ldsx.trace.semantics.lanes import first_active
from ldsx.trace.semantics.pointers import advanced
from ldsx.trace.semantics.synchronization import alike_threads, arrive, left_behind, wait_for
from ldsx.trace.values import (
    Aggregate,
    Int,
    Mask,
    Ptr,
    UndecidedError,
    Unknown,
    Value,
    View,
    as_unknown,
    constant,
    integer,
)
from ldsx.trace.waiting import polls
from ldsx.trace.waiting.first_uses import is_spun_on
from ldsx.trace.waiting.places import UNREAD, Operands, pointer_to
from ldsx.trace.waiting.tensor_copies import start_tensor_copy

_NARROWED = Variable("exec")
"""Set while a statement of inline assembly has left EXEC changed."""
_LONE = Variable("lone")
"""Set while the last warp barrier is the first of its op to have lacked some lanes."""
_RESULT = Unknown("the result of inline assembly")
_BOX = Unknown("the box of a tensor map, which the host sets")
_MULTICAST = Unknown("a copy to other blocks of its cluster")
_SMALLEST_BOX = 16
_BARRIER_BYTES = 8
_NAMED_BARRIER_BYTES = _MOST_NAMED = 16
_WHOLE_WARP = (1 << 32) - 1
_MAY_WRITE = steps.AsyncCopy, steps.TensorCopy, steps.Guarded
_ALWAYS_ORDER = payloads.Wait, steps.Groups, steps.WarpBarrier, steps.ProxyFence, steps.Counted
"""Their events cannot say that they may not have happened."""


class Program:
    def __init__(self, instr: Instr, machine: Machine) -> None:
        self.instr, self.machine = instr, machine
        self.payload = instr.payload(payloads.Assembly)
        self._emit = machine.trace.events.append
        self._given = Operands(machine, ())
        self._returned: Value | None = None
        self._last_lanes: tuple[Mask | None, int, Mask | None] = None, 0, None

    def run(self, *operands: Value) -> Value:
        machine, payload = self.machine, self.payload
        elected: Value = UNREAD
        if steps.ELECTED.position in payload.uses:
            elected = Int((machine.threads == first_active(machine, machine.active)) * -1)
        self._given = Operands(machine, [*operands, machine.env.get(INLINE_M0, UNREAD), elected])
        self._returned = None
        for step in payload.steps:
            if isinstance(step, steps.Touch | steps.AsyncCopy) and _NARROWED in machine.env:
                step = steps.Guarded(None, step)
            try:
                self._step(step)
            except UndecidedError as error:
                own = step.step if isinstance(step, steps.Guarded) else step
                is_copy = isinstance(step, _MAY_WRITE) and not isinstance(own, _ALWAYS_ORDER)
                machine.record_opaque(self.instr, writes=is_copy, why=error.args[0])
                if payload.kind:
                    machine.record(self.instr, payload.kind, None, None)
        if payload.reaches_lds:
            machine.record_opaque(self.instr)
        elif not payload.is_whole:
            machine.escape(self.instr, operands)
        results = [self._result(each) for each in payload.results]
        if len(results) > 1:
            return Aggregate({(n,): each for n, each in enumerate(results)})
        return results[0] if results else self._returned or _RESULT

    def _result(self, result: object) -> Value:
        given, type = self._given, self.payload.result_type
        if result is None:
            return _RESULT
        is_place = isinstance(result, steps.Address)
        value = given.pointer(result) if is_place else given.value(result)  # type: ignore[arg-type]
        value = value if type is None or isinstance(type, Pointer) else given.number(value)
        if isinstance(value, Int) and isinstance(type, Scalar) and type.is_integer:
            return value.derive(value, wrap(value.value, min(type.bits, 64)))
        is_flag = isinstance(result, int) and type is None and self.instr.row.opcode == "engine"
        return Int(-1) if is_flag and result == 1 else value

    def _step(self, step: object) -> None:
        machine, instr, given, emit = self.machine, self.instr, self._given, self._emit
        active = machine.active
        match step:
            case steps.Guarded():
                self._guarded(given.value(step.condition), step.step)
            case payloads.Wait():
                wait_for(machine, instr, step, given.value)
            case payloads.Barrier():
                arrive(machine, instr, step, given.value)
            case steps.Touch():
                self._touch(step)
            case steps.AsyncCopy("events"):  # all threads ask for one copy
                with machine.under(machine.threads == 0, machine.control):
                    self._copy(step)
            case steps.AsyncCopy():
                self._copy(step)
            case steps.TensorCopy():
                start_tensor_copy(instr, step, given)
            case steps.Groups(engine, None):
                emit(events.Mark(instr, active, engine))
            case steps.Groups(engine, left):
                emit(events.Wait(instr, active, groups=constant(given.value(left)), engine=engine))
            case steps.WarpBarrier():
                emit(self._warp_barrier(given.value(step.lanes)))
            case steps.ProxyFence():
                emit(events.ProxyFence(instr, active))
            case steps.Guess(why):
                machine.trace.guesses[instr.op] = why
            case steps.SetExec(True):
                machine.env.pop(_NARROWED, None)
            case steps.SetExec():
                machine.env[_NARROWED] = UNREAD
            case steps.Invalidate():
                self._touch_barrier(step.barrier, "store")
            case steps.Counted("lds"):
                emit(events.Permute(instr, active))
            case steps.Counted(queue):
                emit(events.GlobalAccess(instr, active, int(queue != "flat"), queue == "store"))
            case steps.SetM0():
                new, old = given.number(given.value(step.value)), machine.env.get(INLINE_M0)
                machine.env[INLINE_M0] = (
                    new if active is None or not old else machine.merge(active, new, old)
                )
            case steps.Poll():
                pointer = self._touch_barrier(step.barrier, "atomic")
                self._returned = polls.poll(machine, instr, pointer)
            case _:
                self._hand_off(step)

    def _warp_barrier(self, lanes: Value) -> events.WaveBarrier:
        machine = self.machine
        if not isinstance(lanes, Int):
            machine.trace.is_one_of_many = True
            return events.WaveBarrier(self.instr, machine.active, is_sure=False)
        bits = machine.per_thread(lanes.value) & _WHOLE_WARP
        self._require_together(bits)
        is_whole = (bits == _WHOLE_WARP).all()
        return events.WaveBarrier(self.instr, machine.active, None if is_whole else bits)

    def _require_together(self, bits: Lanes) -> None:
        """Each lane must be among those that it waits for, and they must all come: here, or to the
        warp barrier before this one, as on the two sides of a branch."""
        machine, guesses = self.machine, self.machine.trace.guesses
        here = machine.active
        if _come_together(machine, bits, here):
            return
        earlier = (e for e in reversed(machine.trace.events) if isinstance(e, events.WaveBarrier))
        before, is_lone = next(earlier, None), machine.env.pop(_LONE, None)
        if is_lone and before and before.active is not None and here is not None:
            is_alike = (bits == (_WHOLE_WARP if before.lanes is None else before.lanes)).all()
            if is_alike and _come_together(machine, bits, here | before.active):
                if guesses.pop(before.op, None):
                    return
        if self.instr.op not in guesses:
            machine.env[_LONE] = UNREAD
        guesses[self.instr.op] = "the lanes that come here are not those named"

    def _guarded(self, condition: Value, step: object) -> None:
        machine = self.machine
        if isinstance(condition, Int):
            active, control = machine.split(condition)[0], control_by(condition)
        elif isinstance(step, _ALWAYS_ORDER):
            raise UndecidedError(as_unknown(condition))
        else:
            active, control = machine.active, Control(doubt=as_unknown(condition))
        if not isinstance(active, bool):
            with machine.under(active, machine.control.joined(control)):
                self._step(step)
        elif self.payload.kind and not machine.target.is_amd:
            machine.record(self.instr, self.payload.kind, None, None)

    def _first_lanes(self, count: int) -> Mask:
        machine, (active, known, lanes) = self.machine, self._last_lanes
        if lanes is None or active is not machine.active or known != count:
            lanes = machine.threads - first_active(machine, machine.active) < count
            lanes = lanes if machine.active is None else lanes & machine.active
            self._last_lanes = machine.active, count, lanes
        return lanes

    def _giving_addresses(self, step: steps.Touch, pointer: Ptr) -> Mask | None:
        """On sm_75, `ldmatrix` faults on a bad address even in a lane whose row it does not use."""
        machine, lanes = self.machine, self._first_lanes(step.lanes or 0)
        if machine.target.name != "sm_75":
            return lanes
        if not isinstance(pointer.offset, Int):
            return machine.active
        offsets = machine.per_thread(pointer.offset.value)
        is_bad: Mask = (offsets % step.width != 0) | (offsets < 0)
        is_bad |= offsets >= machine.target.limit
        return lanes | (is_bad if machine.active is None else is_bad & machine.active)

    def _touch(self, step: steps.Touch) -> None:
        machine, instr, pointer = self.machine, self.instr, self._given.pointer(step.address)
        if step.by_lane:
            lanes = Int(machine.threads % machine.target.wave * step.width)
            pointer = pointer_to(machine, advanced(pointer, lanes))
        # Lanes that move data together wait for each other, and no one of them owns its bytes.
        together = [events.WaveBarrier(instr, machine.active)] * bool(step.lanes)
        machine.trace.events += together
        if step.lanes and step.lanes > 1:
            self._require_together(machine.per_thread(_WHOLE_WARP))
        active = self._giving_addresses(step, pointer) if step.lanes else machine.active
        with machine.under(active, machine.control):
            if step.engine:
                start_copy(machine, instr, step.engine, pointer, step.width, kind=step.kind)
            else:
                touch(machine, instr, step.kind, pointer, step.width).part = step.part
            if step.rest:
                self._more_bytes(step.kind, pointer, Unknown(step.rest))
        machine.trace.events += together

    def _more_bytes(self, kind: payloads.Kind, pointer: Ptr, why: Unknown) -> None:
        rest = self.machine.record(self.instr, kind, pointer.buffer, None)
        rest.unknown, rest.part = why, 1

    def _copy(self, step: steps.AsyncCopy) -> None:
        machine, given = self.machine, self._given
        if constant(given.value(step.multicast)):
            raise UndecidedError(_MULTICAST)
        kind: payloads.Kind = "load" if step.outgoing else "transfer"
        pointer, size = given.pointer(step.address), given.value(step.size)
        unsized: Unknown | None = None
        if step.size == steps.BY_TENSOR_MAP:
            tile = given.value(step.address.base)
            whole = run_in(tile, None) if isinstance(tile, View) else None
            size, unsized = (
                (Int(whole[1]), None) if whole and whole[1] else (Int(_SMALLEST_BOX), _BOX)
            )
        elif step.engine in ("bulk", "events") and not isinstance(size, Int):
            size, unsized = Int(_SMALLEST_BOX), as_unknown(size)
        offset, sampled = constant(given.value(step.offset)), integer(size).sampled
        barriers = given.barriers(step.barrier) if step.barrier else [(None, (), machine.active)]
        for barrier, _, naming in barriers:
            with machine.under(naming, machine.control):
                for (count,), active in alike_threads(machine, [size]):
                    with machine.under(active, machine.control):
                        is_hidden = step.engine != "memory"
                        copy = start_copy(
                            machine,
                            self.instr,
                            step.engine,
                            pointer,
                            count,
                            offset,
                            is_hidden,
                            kind,
                        )
                        assert copy.transfer
                        copy.transfer = replace(
                            copy.transfer, barrier=barrier, is_sized=not unsized
                        )
                        copy.sampled |= sampled
        if unsized:
            self._more_bytes("load" if step.outgoing else "store", pointer, unsized)

    def _touch_barrier(self, place: steps.Address, kind: payloads.Kind) -> Ptr:
        """Its own bytes must be there and set up. Lanes that name one barrier take no turns."""
        machine, pointer = self.machine, self._given.pointer(place)
        offsets, first = integer(pointer.offset).value, self._first_lanes(1)
        if not isinstance(offsets, int):
            keys = offsets * len(offsets) + machine.threads // machine.target.wave
            threads = machine.threads if machine.active is None else np.flatnonzero(machine.active)
            first = np.zeros(len(offsets), bool)
            first[threads[np.unique(keys[threads], return_index=True)[1]]] = True
        with machine.under(first, machine.control):
            touch(machine, self.instr, kind, pointer, _BARRIER_BYTES)
        return pointer

    def _number_of(self, barrier: steps.Address) -> payloads.Formula | None:
        """In IR, AMD's named barriers are globals or their elements, which LLVM numbers later."""
        assert isinstance(barrier.base, payloads.OperandAt)
        definer, place = self.instr.operands[barrier.base.position].definer, 0
        if definer and (element := definer.payload_if(payloads.Offset)):
            indices = resolve(element.indices, self.machine.values(definer.operands))
            # An optimised element's offset counts bytes.
            unit = _NAMED_BARRIER_BYTES if size_of(element.element) == 1 else 1
            definer, place = definer.operands[0].definer, sum(map(constant, indices)) // unit
        if not (definer and definer.row.opcode == "address_of"):
            return None
        return (zlib.crc32(str(definer.symbol).encode()) + 1) * _MOST_NAMED + place

    def _hand_off(self, step: object) -> None:
        machine, instr, given, emit = self.machine, self.instr, self._given, self._emit
        assert isinstance(step, steps.SetUp | steps.Arrive | steps.AwaitPhase | steps.Join)
        place, barrier = (machine.control, machine.iteration), step.barrier
        in_lds = isinstance(step, steps.AwaitPhase) or getattr(step, "in_lds", False)
        if in_lds and isinstance(barrier, steps.Address):
            self._touch_barrier(barrier, "store" if isinstance(step, steps.SetUp) else "atomic")
        elif isinstance(barrier, steps.Address):
            barrier = steps.Named(self._number_of(barrier))
        match step:
            case steps.SetUp():
                for key, (count,), active in given.barriers(barrier, step.expected):
                    emit(events.Setup(instr, active, key, *place, count))
            case steps.Join():
                for key, _, active in given.barriers(barrier):
                    emit(events.Join(instr, active, key, *place))
            case steps.AwaitPhase() if step.blocks or any(each.users for each in instr.results):
                if not (step.blocks or is_spun_on(instr)):
                    machine.trace.guesses[instr.op] = "this wait may fail, and is taken to succeed"
                for key, (parity,), active in given.barriers(barrier, step.parity):
                    emit(
                        events.Await(
                            instr, active, key, *place, None if step.by_token else parity & 1
                        )
                    )
            case steps.Arrive():
                numbers = step.arrivals, step.expected, step.bytes
                for key, (count, expected, bytes), active in given.barriers(barrier, *numbers):
                    key = None if step.leaves and not in_lds else key
                    how = count, not in_lds, expected or None, bytes, step.behind, step.leaves
                    emit(
                        events.Arrival(instr, active, key, machine.control, machine.iteration, *how)
                    )
                self._returned = polls.token(machine, instr) if machine.target.is_amd else None


def _come_together(machine: Machine, bits: Lanes, here: Mask | None) -> bool:
    lanes, absent = machine.threads % 32, left_behind(machine, here)
    is_wrong = bits >> lanes & 1 == 0
    if absent is not None:
        missing = np.add.reduceat(absent << lanes, machine.threads[::32])
        is_wrong |= bits & missing[machine.threads >> 5] != 0
    return not (is_wrong if here is None else is_wrong & here).any()
