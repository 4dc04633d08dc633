"""The values and the places that the steps of one op name."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from ldsx.ir.engines.steps import Address, Named
from ldsx.ir.payloads import Formula, OperandAt
from ldsx.syntax.types import WORKGROUP
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.addresses import address
from ldsx.trace.semantics.layouts import to_integer, to_pointer
from ldsx.trace.semantics.machine_code import lds_pointers
from ldsx.trace.semantics.pointers import advanced
from ldsx.trace.semantics.synchronization import alike_threads
from ldsx.trace.values import (
    Int,
    Mask,
    Ptr,
    UndecidedError,
    Unknown,
    Value,
    View,
    as_unknown,
    integer,
)

UNREAD = Unknown("a value that ldsx does not follow through inline assembly")
_SAMPLED = Unknown("a number that an argument decides")
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "<<": lambda a, b: a << (b & 63),
    ">>": lambda a, b: a >> (b & 63),
    "==": lambda a, b: (a == b) * 1,
    "!=": lambda a, b: (a != b) * 1,
}


class Operands:
    def __init__(self, machine: Machine, values: Sequence[Value]) -> None:
        self.machine, self.values = machine, values
        self._pointers: dict[Address, Ptr] = {}

    def value(self, formula: Formula | None) -> Value:
        if formula is None or isinstance(formula, int):
            return UNREAD if formula is None else Int(formula)
        if isinstance(formula, OperandAt):
            return self.values[formula.position]
        a, b = self.value(formula[1]), self.value(formula[2])
        if isinstance(a, Ptr | View) and formula[0] == "+" and isinstance(b, Int | Unknown):
            return advanced(self._start(a), b)
        a, b = self.number(a), self.number(b)
        if isinstance(a, Int) and isinstance(b, Int):
            return a.derive(b, _OPERATORS[formula[0]](a.value, b.value))
        return as_unknown(b if isinstance(a, Int) else a)

    def number(self, value: Value) -> Value:
        return to_integer(self.machine, value, WORKGROUP, 32) if isinstance(value, Ptr) else value

    @staticmethod
    def _start(value: Ptr | View) -> Ptr:
        return address(value, [Int(0)] * len(value.sizes)) if isinstance(value, View) else value

    def pointer(self, place: Address) -> Ptr:
        if place not in self._pointers:
            self._pointers[place] = self._find(place)
        return self._pointers[place]

    def _find(self, place: Address) -> Ptr:
        base = self.value(place.base)
        if isinstance(base, View) and place.indices:
            return address(base, [self.value(each) for each in place.indices])
        return self._start(base) if isinstance(base, View) else pointer_to(self.machine, base)

    def barriers(
        self, barrier: Address | Named, *numbers: Formula | None
    ) -> Iterator[tuple[Hashable, tuple[int, ...], Mask | None]]:
        """Each barrier that some active threads name, with their numbers."""
        values = [self.value(each) for each in numbers]
        if isinstance(barrier, Address):
            return barriers_at(self.machine, self.pointer(barrier), values)
        found = alike_threads(self.machine, [self.value(barrier.id), *values])
        return ((each[0], each[1:], active) for each, active in found)


def pointer_to(machine: Machine, value: Value) -> Ptr:
    if machine.kernel.is_machine_code and not isinstance(value, Ptr):
        return lds_pointers(machine)(value)
    pointer = to_pointer(machine, value, WORKGROUP) if isinstance(value, Int) else value
    return pointer if isinstance(pointer, Ptr) else Ptr(None, as_unknown(pointer))


def barriers_at(
    machine: Machine, pointer: Ptr, values: Sequence[Value] = ()
) -> Iterator[tuple[Hashable, tuple[int, ...], Mask | None]]:
    """A barrier is known by its address, or by its buffer where that has none."""
    if integer(pointer.offset).sampled:
        raise UndecidedError(_SAMPLED)
    base = machine.bases.get(pointer.buffer) if pointer.buffer else 0
    for (offset, *numbers), active in alike_threads(machine, [pointer.offset, *values]):
        key = (pointer.buffer, offset) if base is None else (None, base + offset)
        yield key, (*numbers,), active
