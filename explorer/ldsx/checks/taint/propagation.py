"""How taint passes through an op: one function for each rule that a row can name."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from ldsx.checks.taint.marks import elements_of, marks_in, marks_in_all, marks_of, mixed, tainted
from ldsx.checks.taint.matrices import through_matrix_product
from ldsx.ir.instr import Instr
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import Arithmetic, Contraction, Conversion, Shuffle
from ldsx.ir.rows import Taint
from ldsx.syntax.types import width_of
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.layouts import elementwise
from ldsx.trace.values import (
    LOADED,
    LOOSELY,
    PERHAPS,
    Int,
    Tainted,
    Value,
    Vec,
    at_most,
    bit_marks,
)

_Rule = Callable[[Machine, Instr, Sequence[Value]], Value | None]
_MOST_PRODUCTS = 1 << 14


def propagate(machine: Machine, instr: Instr, operands: Sequence[Value], ran: bool) -> Value | None:
    """The result of an op that has a tainted operand; None to keep what running it gave."""
    if instr.row.opcode == "select" and marks_of(operands[0]) is not None:
        return elementwise(mixed, operands[0])
    if instr.row.taint == "carried":
        return None if ran else _loosely(machine, instr, operands)
    exact = _RULES[instr.row.taint](machine, instr, operands)
    if not exact and instr.row.taint == "matrix":
        return across_lanes(machine, operands)
    return exact or _loosely(machine, instr, operands)


def _loosely(machine: Machine, instr: Instr, operands: Sequence[Value]) -> Value:
    return tainted(marks_in(operands), LOOSELY)


def _in_groups(machine: Machine, marks: Lanes | None, width: int, join: np.ufunc) -> Lanes:
    own = np.zeros(len(machine.threads), np.int64) if marks is None else marks
    own = own if machine.active is None else own * machine.active
    groups: Lanes = join.reduceat(own, machine.threads[::width])[machine.threads // width]
    return groups


def across_lanes(machine: Machine, operands: Sequence[Value]) -> Value:
    """Any lane may get any other's data. Only an operand that is tainted throughout is sure to."""
    wave = machine.target.wave
    marks = at_most(_in_groups(machine, marks_in(operands), wave, np.maximum), LOOSELY)
    for each in operands:
        throughout = marks_in_all(each.elements if isinstance(each, Vec) else [each])
        marks = np.maximum(marks, _in_groups(machine, throughout, wave, np.minimum))
    return tainted(marks)


def _over_wave(machine: Machine, instr: Instr, operands: Sequence[Value]) -> Value:
    shuffle = instr.payload_if(Shuffle)
    if instr.row.opcode == "ballot" or (shuffle and shuffle.mode == "clusters"):
        return across_lanes(machine, operands)
    return tainted(_in_groups(machine, marks_in(operands), machine.target.wave, np.maximum))


def _over_workgroup(machine: Machine, instr: Instr, operands: Sequence[Value]) -> Value:
    return tainted(_in_groups(machine, marks_in(operands), len(machine.threads), np.maximum))


def _scaled(machine: Machine, instr: Instr, operands: Sequence[Value]) -> Value:
    """An integer times zero is zero, whatever it was."""

    def multiply(*factors: Value) -> Value:
        marks, clean = marks_in(factors), [each for each in factors if marks_of(each) is None]
        if marks is None or not clean:
            return tainted(marks)
        return (
            tainted(marks * (clean[0].value != 0))
            if isinstance(clean[0], Int)
            else tainted(marks, PERHAPS)
        )

    return elementwise(multiply, *operands)


def _bitwise(machine: Machine, instr: Instr, operands: Sequence[Value]) -> Value | None:
    """Packing and unpacking keep tainted bits apart from the others."""
    if conversion := instr.payload_if(Conversion):
        return elementwise(lambda value: _resized(conversion, value), operands[0])
    arithmetic = instr.payload_if(Arithmetic)
    if not arithmetic or len(operands) != 2:
        return None
    name, count = arithmetic.function, width_of(arithmetic.type)
    combine = _masked if name in ("and", "or") else _shifted
    return elementwise(lambda a, b: combine(machine, name, count, a, b), *operands)


def _resized(conversion: Conversion, value: Value) -> Value:
    old, new = map(width_of, conversion[:2])
    return tainted(np.pad(bit_marks(value, old)[:new], ((0, max(0, new - old)), (0, 0))))


def _masked(machine: Machine, name: str, count: int, a: Value, b: Value) -> Value:
    marks = np.maximum(bit_marks(a, count), bit_marks(b, count))
    other = next((each for each in (a, b) if not isinstance(each, Tainted)), None)
    if isinstance(other, Int):
        mask = machine.per_thread(other.value) >> np.arange(count).clip(max=63)[:, None] & 1
        return tainted(marks * (mask == (name == "and")))
    return tainted(marks, PERHAPS) if other and name == "and" else tainted(marks)


def _shifted(machine: Machine, name: str, count: int, value: Value, by: Value) -> Value:
    if not isinstance(by, Int):
        return tainted(marks_in([value, by]), LOOSELY)
    moved = machine.per_thread(by.value)
    sources = np.arange(count)[:, None] + (-moved if name == "shl" else moved)
    marks = np.take_along_axis(bit_marks(value, count), sources.clip(0, count - 1), 0)
    return tainted(marks * ((sources >= 0) & ((sources < count) | (name == "ashr"))))


def _contracted(machine: Machine, instr: Instr, operands: Sequence[Value]) -> Value | None:
    """Each result depends on the elements that share its loops' indices."""
    contraction = instr.payload_if(Contraction)
    parts = list(zip(operands, *contraction[:2], strict=False)) if contraction else []
    if not contraction or any(len(loops) != len(shape) for _, loops, shape in parts):
        return None
    sizes = {loop: n for _, loops, shape in parts for loop, n in zip(loops, shape, strict=True)}
    shape = tuple(sizes.get(loop, 1) for loop in contraction.result)
    if math.prod(shape) > _MOST_PRODUCTS:
        return None
    reaching: list[tuple[list[int], dict[tuple[int, ...], list[Value]]]] = []
    for operand, loops, own in parts:
        shared = [loop for loop in loops if loop in contraction.result]
        groups: dict[tuple[int, ...], list[Value]] = {}
        for index, each in zip(
            product(*map(range, own)), elements_of(operand, math.prod(own)), strict=True
        ):
            groups.setdefault(tuple(index[loops.index(loop)] for loop in shared), []).append(each)
        places = [contraction.result.index(loop) for loop in shared]
        reaching.append((places, {key: [mixed(*group)] for key, group in groups.items()}))
    made = tuple(
        mixed(
            *(
                v
                for places, groups in reaching
                for v in groups.get(tuple(index[n] for n in places), ())
            )
        )
        for index in product(*map(range, shape))
    )
    return Vec(shape, made) if shape else made[0]


_RULES: dict[Taint, _Rule] = {
    "flows": _loosely,
    "elementwise": lambda machine, instr, operands: elementwise(mixed, *operands),
    "reduced": lambda machine, instr, operands: mixed(*operands),
    "dropped": lambda machine, instr, operands: LOADED,
    "bits": _bitwise,
    "scaled": _scaled,
    "wave": _over_wave,
    "workgroup": _over_workgroup,
    "lanes": lambda machine, instr, operands: across_lanes(machine, operands),
    "matrix": through_matrix_product,
    "contracted": _contracted,
}
