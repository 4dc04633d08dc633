"""Values that the lanes of a wave pass to each other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ldsx.ir.form import require
from ldsx.ir.instr import Instr
from ldsx.ir.integers import Lanes, population, unsigned, wrap
from ldsx.ir.payloads import Query, Shuffle, Vote
from ldsx.syntax.types import width_of
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.formulas import evaluate
from ldsx.trace.transfer import ANY_NUMBER, Run, transfer
from ldsx.trace.values import (
    UNFOLLOWED,
    ZERO,
    Aggregate,
    Int,
    Mask,
    Ptr,
    Real,
    Remote,
    Slot,
    Tainted,
    UndecidedError,
    Unknown,
    Value,
    Vec,
    constant,
    integer,
    steer,
)

_Route = tuple[Lanes, Mask | None]
"""For each thread, the lane that it reads; and whether there is such a lane, if not always."""
_UNMODELLED = Unknown("a pattern of lanes that ldsx does not know")


def first_active(machine: Machine, active: Mask | None) -> Lanes:
    """For each thread, the first active thread of its wave."""
    wave = machine.target.wave
    starts: Lanes = machine.threads // wave * wave
    if active is None:
        return starts
    padded = np.pad(active, (0, -len(active) % wave)).reshape(-1, wave)
    leaders: Lanes = starts + padded.argmax(axis=1)[machine.threads // wave]
    return leaders


def _from_lanes(machine: Machine, value: Value, lanes: Lanes) -> Value:
    wave = machine.target.wave
    threads = np.minimum(first_active(machine, None) + lanes % wave, len(machine.threads) - 1)

    def moved(each: Value) -> Value:
        match each:
            case Ptr() | Slot() | Remote() if isinstance(
                offset := moved(each.offset), Int | Unknown
            ):
                return replace(each, offset=offset)
            case Tainted(marks=marks):
                return replace(
                    each, marks=np.broadcast_to(marks, (len(marks), len(threads)))[:, threads]
                )
            case Vec(shape, elements):
                return Vec(shape, tuple(map(moved, elements)))
            case Int() | Real() if np.ndim(each.value):
                return replace(each, value=np.asarray(each.value)[threads])
        return each

    return moved(value)


def _gpu_shuffle(mode: str) -> Callable[[Machine, Lanes, Sequence[Value]], _Route]:
    def route(machine: Machine, lanes: Lanes, parameters: Sequence[Value]) -> _Route:
        by, width = (machine.per_thread(integer(each).value) for each in parameters)
        source = {"up": lanes - by, "down": lanes + by, "idx": by}.get(mode, lanes ^ by)
        return source, (source >= 0) & (source < width)

    return route


def _ptx_shuffle(mode: str) -> Callable[[Machine, Lanes, Sequence[Value]], _Route]:
    def route(machine: Machine, lanes: Lanes, parameters: Sequence[Value]) -> _Route:
        by, packed = (machine.per_thread(integer(each).value) for each in parameters)
        by, segment = by & 31, packed >> 8 & 31
        limit = lanes & segment | packed & 31 & ~segment
        if mode == "up":
            return lanes - by, lanes - by >= limit
        source = {"down": lanes + by, "bfly": lanes ^ by}.get(mode, lanes & segment | by & ~segment)
        return source, source <= limit

    return route


def _in_quads(lanes: Lanes, selectors: int) -> Lanes:
    return lanes & ~3 | selectors >> 2 * (lanes & 3) & 3


def _swizzle(machine: Machine, lanes: Lanes, parameters: Sequence[Value]) -> _Route:
    pattern = constant(parameters[1]) & 0xFFFF
    if pattern >= 0xC000:
        raise UndecidedError(_UNMODELLED)
    if pattern & 0x8000:
        return _in_quads(lanes, pattern), None
    return lanes & 32 | (lanes & pattern & 31 | pattern >> 5 & 31) ^ pattern >> 10, None


def _dpp(machine: Machine, lanes: Lanes, parameters: Sequence[Value]) -> _Route:
    control = constant(parameters[2])
    row, column, by = lanes & ~15, lanes & 15, control & 15
    if control < 0x100:
        return _in_quads(lanes, control), None
    in_row = {
        0x100: column + by,
        0x110: column - by,
        0x120: column - by & 15,
        0x150: by + 0 * column,
    }
    in_row |= {0x160: column ^ by}
    if (source := in_row.get(control - by)) is not None:
        return row + source, (source >= 0) & (source < 16)
    routes: dict[int, _Route] = {
        0x130: (lanes + 1, lanes < 63),
        0x134: (lanes + 1, None),
        0x138: (lanes - 1, lanes > 0),
        0x13C: (lanes - 1, None),
        0x140: (lanes ^ 15, None),
        0x141: (lanes ^ 7, None),
        0x142: (np.where(row > 0, row - 1, lanes), None),
        0x143: (np.where(lanes > 31, 31, lanes), None),
    }
    if control not in routes:
        raise UndecidedError(_UNMODELLED)
    return routes[control]


def _in_rows(crossing: bool) -> Callable[[Machine, Lanes, Sequence[Value]], _Route]:
    def route(machine: Machine, lanes: Lanes, parameters: Sequence[Value]) -> _Route:
        low, high = (machine.per_thread(integer(each).value) for each in parameters[2:])
        column = np.where(lanes & 8, high, low) >> 4 * (lanes & 7) & 15
        return (lanes & ~15 ^ 16 * crossing) | column, None

    return route


def _first_of(machine: Machine, lanes: Lanes, parameters: Sequence[Value]) -> _Route:
    """The first lane of a mask. Any will do where each wave agrees on the value."""
    value, mask = parameters
    if isinstance(mask, Int):
        return first_active(machine, machine.per_thread(mask.value) != 0), None
    first = first_active(machine, None)
    if not isinstance(value, Int) or ((own := machine.per_thread(value.value)) != own[first]).any():
        integer(mask)
    return first, None


_ROUTES: dict[str, Callable[[Machine, Lanes, Sequence[Value]], _Route]] = {
    **{mode: _gpu_shuffle(mode) for mode in ("xor", "up", "down", "idx")},
    **{f"ptx_{mode}": _ptx_shuffle(mode) for mode in ("bfly", "up", "down", "idx")},
    "first": lambda machine, lanes, _: (first_active(machine, machine.active), None),
    "first_of": _first_of,
    "lane": lambda machine, lanes, given: (machine.per_thread(integer(given[-1]).value), None),
    "byte": lambda machine, lanes, given: (machine.per_thread(integer(given[0]).value) >> 2, None),
    "other_half": lambda machine, lanes, _: (lanes ^ 32, None),
    "swizzle": _swizzle,
    "dpp": _dpp,
    "permlane16": _in_rows(crossing=False),
    "permlanex16": _in_rows(crossing=True),
}


@transfer("shuffle", 1, ANY_NUMBER)
def _shuffle(instr: Instr, machine: Machine) -> Run:
    shuffle, lanes = instr.payload(Shuffle), machine.threads % machine.target.wave
    is_swap, gives_zero = shuffle.mode.startswith("swap"), idle_lanes_give_zero(machine, shuffle)
    require(len(instr.operands) > max(shuffle.value, is_swap), "an operand is missing")

    def swap(first: Value, second: Value, *_: Value) -> Value:
        """The odd rows of the first change places with the even rows of the second."""
        size = int(shuffle.mode[4:])
        odd: Mask = lanes & size != 0
        one, other = (_from_lanes(machine, each, lanes ^ size) for each in (first, second))
        return Aggregate(
            {(0,): machine.merge(odd, other, first), (1,): machine.merge(odd, second, one)}
        )

    def run(*operands: Value) -> list[Value]:
        given = [UNFOLLOWED if p is None else evaluate(p, operands) for p in shuffle.parameters]
        value, (source, valid) = (
            operands[shuffle.value],
            _ROUTES[shuffle.mode](machine, lanes, given),
        )
        taken = source if valid is None else np.where(valid, source, lanes)
        result = _from_lanes(machine, value, taken)
        if shuffle.mode == "dpp":
            result = _under_dpp_masks(machine, result, source, valid, given)
        elif gives_zero and machine.active is not None:
            if not (has_source := _is_active(machine, taken))[machine.active].all():
                result = machine.merge(has_source, result, _zero_like(result))
        for each in given:
            if isinstance(each, Int) and each is not value:
                result = steer(result, each.sampled | each.steered)
        return [result, Int(-1 if valid is None else wrap(valid, 1))]

    return swap if is_swap else run


def idle_lanes_give_zero(machine: Machine, shuffle: Shuffle) -> bool:
    """AMD's `ds_bpermute` and `ds_swizzle` do, and `gpu.shuffle` becomes one of them."""
    return machine.target.is_amd and shuffle.mode in ("byte", "swizzle", "xor", "up", "down", "idx")


def _is_active(machine: Machine, lanes: Lanes) -> Mask:
    active = Int(1 if machine.active is None else machine.active.astype(np.int64))
    found: Mask = machine.per_thread(integer(_from_lanes(machine, active, lanes)).value) != 0
    return found


def _zero_like(value: Value) -> Value:
    if isinstance(value, Vec):
        return Vec(value.shape, tuple(map(_zero_like, value.elements)))
    return ZERO if isinstance(value, Int) else Real(np.float64(0))


def _under_dpp_masks(
    machine: Machine, moved: Value, source: Lanes, valid: Mask | None, given: Sequence[Value]
) -> Value:
    """A lane whose row or bank is masked keeps the old value. So does one with no active source,
    unless `bound_ctrl` gives it 0."""
    old, lanes = given[0], machine.threads % machine.target.wave
    rows, banks, gives_zero = map(constant, given[3:])
    has_source = _is_active(machine, source)
    has_source &= True if valid is None else valid
    enabled: Mask = rows >> (lanes >> 4) & banks >> (lanes >> 2 & 3) & 1 != 0
    if not has_source.all():
        moved = machine.merge(has_source, moved, _zero_like(moved) if gives_zero else old)
    return moved if enabled.all() else machine.merge(enabled, moved, old)


def lanes_below(instr: Instr, machine: Machine) -> Lanes:
    """For each thread, the bits of a mask's half that `mbcnt` counts."""
    first = 32 * (instr.payload(Query).axis == 1)
    below: Lanes = (1 << np.clip(machine.threads % machine.target.wave - first, 0, 32)) - 1
    return below


@transfer("count_lanes", 2)
def _count_lower_lanes(instr: Instr, machine: Machine) -> Run:
    below = lanes_below(instr, machine)

    def run(mask: Value, base: Value) -> Value:
        bits = integer(mask)
        return bits.derive(bits, population(unsigned(bits.value, 32) & below)) + integer(base)

    return run


@transfer("ballot", 0, 2)
def _ballot(instr: Instr, machine: Machine) -> Run:
    """The last operand is each lane's vote, by default yes; NVIDIA's first says who takes part."""
    (what, type), wave = instr.payload(Vote), machine.target.wave
    lanes, starts = machine.threads % wave, machine.threads[::wave]
    in_whole_waves = machine.kernel.is_machine_code

    def gathered(votes: Mask) -> Lanes:
        bits: Lanes = np.bitwise_or.reduceat(votes.astype(np.int64) << lanes, starts)
        return bits[machine.threads // wave]

    def run(*operands: Value) -> Value:
        if machine.control.doubt and not in_whole_waves:
            return machine.control.doubt
        members, vote = map(integer, (Int(-1), Int(-1), *operands)[-2:])
        active = machine.per_thread(members.value) >> lanes & 1 != 0
        active &= True if machine.active is None else machine.active
        ballot = gathered(active & (vote.value != 0))
        if what == "rank":
            ballot = population(ballot & (1 << lanes) - 1)
        elif what != "ballot":
            ballot = wrap(ballot != 0 if what == "any" else ballot == gathered(active), 1)
        ballot = wrap(ballot, min(64, width_of(type)))
        agree = in_whole_waves and (ballot == ballot[0]).all()
        result = vote.derive(members, int(ballot[0]) if agree else ballot)
        return steer(result, machine.control.selected)

    return run
