"""Whether one run shows where unwritten data goes for every argument and input."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ldsx.checks.taint.marks import marks_in
from ldsx.ir.instr import Instr
from ldsx.trace.events import Trace
from ldsx.trace.machine import Machine
from ldsx.trace.values import Aggregate, Int, Ptr, Real, Remote, Slot, Value, Vec, View


class Doubts:
    """Samples may have a say elsewhere in the run, as long as the data is dropped out of their
    reach: by pure ops that ran, with no sample in their operands or in their way."""

    def __init__(self) -> None:
        self._is_swayed = False
        self._ran: set[Instr] = set()
        self._users: set[Instr] = set()
        """Those of every value that has held the data."""
        self._last: Instr | None = None

    def see(self, machine: Machine, instr: Instr, operands: Sequence[Value], reads: bool) -> None:
        """An op has run. `reads` says that it has read from LDS."""
        # An op's results are bound only once it has been seen.
        for result in self._last.results if self._last else ():
            if result not in machine.env or _is_tainted([machine.env[result]]):
                self._users.update(result.users)
        is_tainted = _is_tainted(operands)
        self._last = instr if is_tainted or reads else None
        self._ran.add(instr)
        if is_tainted:
            self._is_swayed |= any(machine.control) or _has_samples(operands)

    def are_none(self, trace: Trace) -> bool:
        if trace.capped or self._is_swayed:
            return False
        is_contained = all(
            each in self._ran and each.row.effect in ("pure", "alias") for each in self._users
        )
        return is_contained or not (trace.steering or trace.is_one_of_many)


def _is_tainted(values: Iterable[Value]) -> bool:
    marks = marks_in(values)
    return marks is not None and bool(marks.any())


def _has_samples(values: Iterable[Value]) -> bool:
    return any(map(_has_sample, values))


def _has_sample(value: Value) -> bool:
    match value:
        case Int() | Real():
            return bool(value.sampled or value.steered)
        case Vec(elements=elements):
            return _has_samples(elements)
        case Aggregate(fields):
            return _has_samples(fields.values())
        case Ptr() | Slot() | Remote() | View():
            return _has_sample(value.offset)
    return False
