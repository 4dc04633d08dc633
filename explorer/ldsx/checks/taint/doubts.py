"""Whether one run shows where unwritten data goes for every argument and input."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ldsx.checks.taint.marks import marks_in
from ldsx.ir import flows
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import MemoryAccess
from ldsx.trace.events import Trace
from ldsx.trace.machine import Machine
from ldsx.trace.values import Aggregate, Int, Ptr, Real, Remote, Slot, Value, Vec, View


class Doubts:
    """Samples may have a say elsewhere in the run, as long as the data is dropped out of their
    reach: by pure ops and stores that ran, with no sample in their operands or in their way."""

    def __init__(self, lds_is_fixed: bool) -> None:
        """`lds_is_fixed` says that every run makes the same accesses to LDS."""
        self._lds_is_fixed = lds_is_fixed
        self._is_swayed = self._is_in_a_loop = self._has_open_loop = False
        self._followed: set[Instr] = set()
        """The ops that have run, and that send data nowhere unseen."""
        self._users: set[Instr] = set()
        """Those of every value that has held the data."""
        self._last: Instr | None = None

    def see(self, machine: Machine, instr: Instr, operands: Sequence[Value], reads: bool) -> None:
        """An op has run. `reads` says that it has read from LDS."""
        # An op's results are bound only once it has been seen.
        for result in self._last.results if self._last else ():
            if result not in machine.env or _is_tainted([machine.env[result]]):
                self._users.update(result.users)
        is_tainted, target = _is_tainted(operands), _plain_target(instr, operands)
        self._last = instr if is_tainted or reads else None
        is_pure = instr.row.effect in ("pure", "alias")
        if (
            is_pure
            or isinstance(target, Remote)
            or (isinstance(target, Ptr) and self._lds_is_fixed)
        ):
            self._followed.add(instr)
        if machine.iteration:
            self._is_in_a_loop |= is_tainted
            self._has_open_loop |= _has_samples(machine.values(flows.control_operands(instr)))
        if is_tainted:  # where in global memory it would go makes no difference
            others = (each for each in operands if each is not target or isinstance(each, Ptr))
            self._is_swayed |= any(machine.control) or _has_samples(others)
            # What a local variable holds is forgotten at the first store that is not followed.
            self._is_swayed |= any(isinstance(each, Slot) for each in operands)

    def are_none(self, trace: Trace) -> bool:
        if trace.capped or self._is_swayed:
            return False
        may_run_again = self._is_in_a_loop and self._has_open_loop
        is_contained = self._users <= self._followed and not may_run_again
        return is_contained or not (trace.steering or trace.is_one_of_many)


def _plain_target(instr: Instr, operands: Sequence[Value]) -> Ptr | Remote | None:
    """Where a store goes, if every active lane makes it."""
    how = instr.payload_if(MemoryAccess) if instr.row.kind == "store" else None
    if not how or how.atomic or how.bounded or how.mask is not None or how.vector:
        return None
    target = operands[instr.row.pointer]
    return target if isinstance(target, Ptr | Remote) else None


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
