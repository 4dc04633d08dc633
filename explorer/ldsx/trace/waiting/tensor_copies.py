"""gfx1250's tensor copies: from a descriptor to bytes of LDS. See the CDNA5 ISA, section 10.11."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ldsx.ir.engines.steps import TensorCopy
from ldsx.ir.folding import constant_in, constant_of
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.payloads import Arithmetic, Kind, OperandAt, Position
from ldsx.trace.events import Access, Transfer
from ldsx.trace.machine import Machine, control_by
from ldsx.trace.semantics.addresses import touch
from ldsx.trace.semantics.lanes import first_active
from ldsx.trace.semantics.synchronization import alike_threads
from ldsx.trace.values import (
    UNDEFINED,
    ZERO,
    Aggregate,
    Int,
    Ptr,
    UndecidedError,
    Unknown,
    Value,
    Vec,
    as_unknown,
    integer,
)
from ldsx.trace.waiting.places import Operands, barriers_at, pointer_to

_Variables = Callable[[int, int], Variable | None]
_WORDS = (4, 8, 4, 4)
_LARGEST = 1 << 19
_TOO_LARGE = Unknown("a tile that no LDS could hold")


class _Tile(NamedTuple):
    """In bytes, for each thread's wave."""

    start: Ptr
    is_on: Int
    size: Int
    pad_every: Int
    pad: Int
    repeats: Int
    stride: Int
    barrier: Ptr | None


def start_tensor_copy(instr: Instr, step: TensorCopy, given: Operands) -> None:
    machine = given.machine
    kind: Kind = "load" if step.outgoing else "transfer"
    if step.groups:
        groups = [[given.value(each) for each in group] for group in step.groups]
        tile = _from_words(machine, groups, _variables(instr, step))
    else:
        tile = _from_fields(machine, given.values[0])
    # A wave starts one copy, whichever of its lanes are on.
    leaders = first_active(machine, machine.active)
    is_leader = (machine.threads == leaders) & (True if machine.active is None else machine.active)
    shape = tile.is_on, tile.size, tile.pad_every, tile.pad, tile.repeats, tile.stride
    with machine.under(is_leader, machine.control.joined(control_by(tile.is_on))):
        if tile.barrier:
            found = list(barriers_at(machine, tile.barrier, shape))
        else:
            found = [(None, *each) for each in alike_threads(machine, shape)]
        machine.trace.steering |= tile.is_on.sampled | tile.is_on.steered
        for barrier, (is_on, size, every, pad, repeats, stride), active in found:
            if not 0 <= size * repeats <= _LARGEST:
                raise UndecidedError(_TOO_LARGE)
            runs = _runs(
                size * bool(is_on), 0 if step.outgoing else pad and every, pad, repeats, stride
            )
            with machine.under(active, machine.control):
                parts = _touch_runs(machine, instr, kind, tile.start, runs)
            end = max((starts[-1] + width for starts, width in runs), default=0)
            heard_by = barrier if is_on else None
            transfer = Transfer(size, True, True, (0, int(end)), None, "tensors", heard_by)
            for number, part in enumerate(parts):
                part.part, part.transfer = number, transfer
                part.sampled |= tile.size.sampled


def _runs(
    size: int, every: int, pad: int, repeats: int, stride: int
) -> list[tuple[np.ndarray, int]]:
    """The starts of the runs of each width. Padding is skipped, not written."""
    whole, rest = divmod(size, every) if every > 0 else (0, size)
    tiles = np.arange(repeats) * stride
    rows = np.arange(whole) * (every + pad)
    found = ((tiles[:, None] + rows).ravel(), every), (tiles + whole * (every + pad), rest)
    return [(starts, width) for starts, width in found if width and len(starts)]


def _touch_runs(
    machine: Machine, instr: Instr, kind: Kind, start: Ptr, runs: list[tuple[np.ndarray, int]]
) -> list[Access]:
    """Each lane stands for one run."""
    wave, leaders = machine.target.wave, machine.active
    if not (runs and isinstance(start.offset, Int)):
        access = machine.record(instr, kind, start.buffer, None)
        access.unknown = as_unknown(start.offset) if runs else None
        return [access]
    first, lanes = first_active(machine, leaders), machine.threads % wave
    bases, is_on = (
        machine.per_thread(start.offset.value)[first],
        True if leaders is None else leaders[first],
    )
    room, parts = (len(machine.threads) - 1) % wave + 1, []
    for starts, width in runs:
        for some in np.array_split(starts, math.ceil(len(starts) / room)):
            offsets = start.offset.derive(start.offset, bases + some[lanes % len(some)])
            with machine.under(is_on & (lanes < len(some)), machine.control):
                parts.append(touch(machine, instr, kind, Ptr(start.buffer, offsets), width))
    return parts


def _from_fields(machine: Machine, descriptor: Value) -> _Tile:
    if not isinstance(descriptor, Aggregate):
        raise UndecidedError(as_unknown(descriptor))
    start, size, every, pad, barrier = descriptor.fields.values()
    heard_by = None if isinstance(barrier, Int) else pointer_to(machine, barrier)
    shape = integer(size), integer(every), integer(pad)
    return _Tile(pointer_to(machine, start), Int(1), *shape, Int(1), ZERO, heard_by)


def _from_words(machine: Machine, given: Sequence[Sequence[Value]], variable: _Variables) -> _Tile:
    groups = [each[0].elements if isinstance(each[0], Vec) else each for each in given]
    groups += ([ZERO] * count for count in _WORDS[len(groups) :])

    def word(group: int, number: int) -> Value:
        return groups[group][min(number, len(groups[group]) - 1)]

    def field(group: int, number: int, low: int, bits: int, is_shared: bool = False) -> Int:
        """`is_shared` says that the rest of its word is a size of the tensor in global memory."""
        value = word(group, number)
        if is_shared and not isinstance(value, Int):
            value = _half(machine, variable(group, number), low) or value
        value = ZERO if value is UNDEFINED else integer(value)
        own = value.value >> low & (1 << bits) - 1
        return Int(own) if is_shared else value.derive(value, own)

    def is_set(group: int, number: int, bit: int) -> bool:
        return bool(np.any(field(group, number, bit, 1).value))

    def at_least_one(count: Int) -> Int:
        return count.derive(count, count.value + (count.value == 0))

    unit = Int(1 << field(1, 0, 16, 2).value)
    rows, is_gather, iterates = field(1, 4, 0, 16), is_set(0, 0, 31), is_set(1, 0, 19)
    size = unit * field(1, 3, 16, 16, True) * (rows if is_gather else at_least_one(rows))
    if not is_gather and np.any((planes := field(1, 4, 16, 16)).value):
        outer = () if iterates else (field(2, 3, 16, 16, True), field(3, 2, 16, 16, True))
        size = math.prod(map(at_least_one, (planes, *outer)), start=size)
    repeats, stride = Int(1), ZERO
    if iterates and not is_gather:
        repeats, stride = field(2, 3, 16, 16, True) + Int(1), field(2, 1, 0, 32) * unit
    pad = (field(1, 0, 25, 7) + Int(1)) * Int(4 * is_set(1, 0, 20))
    barrier = field(1, 1, 0, 16, True) * Int(8) if is_set(1, 0, 18) else None
    start, every = pointer_to(machine, word(0, 1)), Int(8 << field(1, 0, 22, 3).value)
    heard_by = pointer_to(machine, barrier) if barrier else None
    return _Tile(start, field(0, 0, 0, 2), size, every, pad, repeats, stride, heard_by)


def _variables(instr: Instr, step: TensorCopy) -> _Variables:
    def variable(group: int, number: int) -> Variable | None:
        words = step.groups[group]
        word = words[min(number, len(words) - 1)]
        found = instr.operands[word.position] if isinstance(word, OperandAt) else None
        for _ in range(2 * max(_WORDS)) if len(words) == 1 else ():
            insert = found and found.definer
            place = (
                insert.payload_if(Position) if insert and insert.row.opcode == "insert" else None
            )
            if not (insert and place):
                return None
            if [constant_in(insert, each) for each in place.steps] == [number]:
                return insert.operands[0]
            found = insert.operands[1]
        return found

    return variable


def _half(machine: Machine, word: Variable | None, low: int, depth: int = 4) -> Int | None:
    """A word that is right in the 16 bits from `low`, where the other half is not known."""
    if word and isinstance(value := machine.env.get(word), Int):
        return value
    instr = word and word.definer
    how = instr.payload_if(Arithmetic) if instr and depth else None
    if not (instr and how and len(instr.operands) == 2):
        return None
    if how.function in ("shl", "lshr"):
        is_cleared = (constant_of(instr.operands[1]) or 0) >= 16 and bool(low) == (
            how.function == "lshr"
        )
        return ZERO if is_cleared else None
    a, b = (_half(machine, each, low, depth - 1) for each in instr.operands)
    if how.function == "and" and any(e and not np.any(e.value >> low & 0xFFFF) for e in (a, b)):
        return ZERO
    return a.derive(b, a.value | b.value) if a and b and how.function == "or" else None
