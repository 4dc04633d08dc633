"""Following unwritten data through a second run, to see whether it surely leaves the kernel.

Correct kernels read padding and then discard it: by a select, a guard, a mask or an extract.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ldsx.checks.cells import Cells
from ldsx.lds.integers import Lanes, unsigned
from ldsx.lds.memory_ops import access_of, meaning_of
from ldsx.syntax.ops import Op
from ldsx.syntax.types import PRIVATE, MemRef, Vector
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access
from ldsx.trace.machine import Machine
from ldsx.trace.meanings.arithmetic import MAX_VECTOR, elementwise
from ldsx.trace.run import trace_kernel
from ldsx.trace.values import Garbage, Int, Mask, Slot, Unknown, Value, Vec

_ELEMENTWISE = re.compile(
    r"(?:arith|math)\.(?!select|constant).*|vector\.fma|llvm\.(?:f?(?:add|sub|mul|neg)|[fsu](?:div|rem)"
    r"|x?or|shl|[al]shr|[if]cmp|\w*ext|\w*trunc|\w+to(?:[su]i|fp)|intr\.(?!masked|vector)\w+)"
)
_MIXING = re.compile(r".*(?:mfma|wmma|contract|outerproduct|\.dot|reduc).*|llvm\.call")
_BUFFER_STORE = re.compile(r"rocdl\.raw\.ptr\.buffer\.store|amdgpu\.raw_buffer_store")
_CLEAN = Unknown("a value loaded from memory")


def used_reads(analysis: Analysis, cells: Cells, blanks: dict[Access, Mask]) -> set[Access]:
    """Of the loads that read unwritten cells, those whose data reaches global memory.

    `blanks` marks, for each, the rows of its `Touch` that nothing has written.
    """
    kernel, follower = analysis.kernel, _Follower(analysis, cells, blanks)
    every_op = frozenset(op for body in (kernel.body, *kernel.callees) for op in body.ops)
    samples = {sample.name: sample.value for sample in analysis.samples}
    trace_kernel(kernel, analysis.layout, every_op, samples, observer=follower.observe)
    return {follower.origins[number - 1] for number in follower.escaped}


def _origin(value: Value) -> Lanes | int:
    if isinstance(value, Vec):
        return _any_of(value.elements)
    return value.origin if isinstance(value, Garbage) else 0


def _any_of(values: Sequence[Value]) -> Lanes | int:
    origin: Lanes | int = 0
    for value in values:
        if not isinstance(other := _origin(value), int):
            origin = np.maximum(origin, other)
    return origin


def _mixed(*values: Value) -> Value:
    origin = _any_of(values)
    return _CLEAN if isinstance(origin, int) or not origin.any() else Garbage(_CLEAN.reason, origin)


class _Follower:
    """Each suspect load has a number from 1, which marks the data that came from it."""

    def __init__(self, analysis: Analysis, cells: Cells, blanks: dict[Access, Mask]) -> None:
        self.analysis, self.cells, self.blanks = analysis, cells, blanks
        self.origins = list(blanks)
        self.numbers = {access: number for number, access in enumerate(blanks, 1)}
        self.escaped: set[int] = set()
        self.memory = np.zeros(cells.count, np.int64)
        self.executions: Counter[Op] = Counter()

    def observe(
        self, machine: Machine, op: Op, operands: Sequence[Value], parts: list[Access]
    ) -> Value | None:
        """The op's result where garbage decides it; None leaves the result as it is."""
        meaning = meaning_of(op)
        if parts:
            # The first run's twin of each access has the footprint that `cells` knows.
            done, self.executions[op] = self.executions[op], self.executions[op] + len(parts)
            twins = self.analysis.accesses.get(op, [])[done : done + len(parts)]
            if parts[0].kind == "load":
                return self._load(machine, op, twins)
            self._store(twins, operands[0] if parts[0].data else _CLEAN)
            return None
        access = access_of(meaning)
        if _BUFFER_STORE.match(meaning) or (access and access[0] == "store" and access[1] == 1):
            self._leave(machine, op, operands)
        elif access or isinstance(_any_of(operands), int):
            return None
        elif _MIXING.fullmatch(meaning):
            return self._reduced(machine, meaning, operands)
        elif _ELEMENTWISE.fullmatch(meaning) and not meaning.endswith("andi"):
            return elementwise(_mixed, *operands)
        return None

    def _reduced(self, machine: Machine, meaning: str, operands: Sequence[Value]) -> Value:
        result = _mixed(*operands)
        if isinstance(result, Garbage) and meaning in ("gpu.subgroup_reduce", "gpu.all_reduce"):
            width = machine.target.wave if "subgroup" in meaning else len(machine.threads)
            own = result.origin if machine.active is None else result.origin * machine.active
            groups = np.maximum.reduceat(own, machine.threads[::width])
            return Garbage(result.reason, groups[machine.threads // width])
        return result

    def _load(self, machine: Machine, op: Op, parts: list[Access]) -> Value | None:
        columns: list[Value] = []
        for part in parts:
            if not part.footprint or not part.proves_address:
                return None
            touch = self.cells.of(part.footprint)
            origins = self.memory[touch.cells]
            if part in self.blanks:
                origins = np.where(self.blanks[part], self.numbers[part], origins)
            count = part.footprint.width // self.cells.width
            for cell in range(count):
                column = np.zeros(len(machine.threads), np.int64)
                column[touch.threads[cell::count]] = origins[cell::count]
                columns.append(_mixed(Garbage(_CLEAN.reason, column)))
        type = machine.aliases.last_type(op)
        if not isinstance(type, Vector):
            return _mixed(*columns)
        count = math.prod(type.shape)
        if not columns or count > MAX_VECTOR or (len(columns) % count and count % len(columns)):
            return None
        starts = (index * len(columns) // count for index in range(count))
        step = max(1, len(columns) // count)
        return Vec(type.shape, tuple(_mixed(*columns[at : at + step]) for at in starts))

    def _store(self, parts: list[Access], value: Value) -> None:
        """Garbage that is only parked in LDS is followed from there."""
        elements = value.elements if isinstance(value, Vec) and len(parts) == 1 else (value,)
        for part in parts:
            if part.footprint:
                touch = self.cells.of(part.footprint)
                count = part.footprint.width // self.cells.width
                for cell in range(count):
                    origin = _origin(elements[cell * len(elements) // count])
                    if isinstance(origin, int) or not part.proves_address or len(parts) > 1:
                        self.memory[touch.cells[cell::count]] *= part.kind == "atomic"
                    else:
                        self.memory[touch.cells[cell::count]] = origin[touch.threads[cell::count]]

    def _leave(self, machine: Machine, op: Op, operands: Sequence[Value]) -> None:
        origin, meaning = _origin(operands[0]), meaning_of(op)
        private = any(
            isinstance(t, MemRef) and t.space == PRIVATE for t in machine.aliases.types(op)
        )
        if isinstance(origin, int) or private or isinstance(operands[1], Slot):
            return
        if machine.control.doubt or machine.control.selected or "masked" in meaning:
            return
        if meaning == "vector.transfer_write" and (
            "true" not in (op.attribute("in_bounds") or "") or isinstance(operands[-1], Vec)
        ):
            return
        if machine.active is not None:
            origin = origin * machine.active
        if _BUFFER_STORE.match(meaning):  # a lane is masked by an offset far out of range
            if not isinstance(offset := operands[2], Int) or offset.steered:
                return
            origin = origin * (unsigned(offset.value, 32) < 1 << 30)
        self.escaped.update(np.unique(origin[origin > 0]).tolist())
