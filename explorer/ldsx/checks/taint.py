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
from ldsx.ir import flows
from ldsx.ir.integers import Lanes
from ldsx.ir.memory_ops import COPIES, access_of, meaning_of
from ldsx.syntax.ops import Op
from ldsx.syntax.types import PRIVATE, Array, MemRef, Struct, Vector
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access
from ldsx.trace.machine import Machine
from ldsx.trace.meanings.arithmetic import MAX_VECTOR, elementwise
from ldsx.trace.values import Garbage, Mask, Remote, Slot, Unknown, Value, Vec

# These may well clear the bits that were never written.
_MASKING = re.compile(
    r"\w+\.(?:andi?|muli?|trunci?|sh\w+|[al]shr|rem[su]i|[su]rem|bitcast|intr\.fsh.)"
)
_ELEMENTWISE = re.compile(
    r"(?:arith|math)\.(?!select).*|vector\.fma|llvm\.(?:f?add|f?sub|fmul|fneg|[fsu]div|frem|x?or"
    r"|[if]cmp|\w*ext|fptrunc|\w+to(?:[su]i|fp)|intr\.(?!masked|vector|vp)\w+)"
)
_REDUCING = re.compile(r"vector\.reduction|llvm\.intr\.vector\.reduce.*|gpu\.\w+_reduce|llvm\.call")
_PRODUCTS = re.compile(r".*(?:mfma|wmma|contract|outerproduct|\.dot).*")
_BUFFER_STORE = re.compile(r"rocdl\.raw\.ptr\.buffer\.store|amdgpu\.raw_buffer_store")
_CLEAN = Unknown("a value loaded from memory")


def used_reads(
    analysis: Analysis, cells: Cells, blanks: dict[Access, Mask]
) -> tuple[set[Access], set[Access]]:
    """Of the loads that read unwritten cells: those whose data reaches global memory, and those
    whose data decides a branch or an address.

    `blanks` marks, for each, the rows of its `Touch` that nothing has written.
    """
    kernel, follower = analysis.kernel, _Follower(analysis, cells, blanks)
    every_op = frozenset(op for body in kernel.bodies for op in body.ops)
    analysis.retrace(every_op, observer=follower.observe)
    return follower.escaped, follower.steering


def _origin(value: Value) -> Lanes | int:
    if isinstance(value, Vec):
        return _any_of(value.elements)
    if isinstance(value, Remote):
        return _origin(value.offset)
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


def _all_of(values: Sequence[Value]) -> Value:
    origins = [_origin(value) for value in values]
    if not origins or any(isinstance(origin, int) for origin in origins):
        return _CLEAN
    return _mixed(Garbage(_CLEAN.reason, np.min(np.array(origins), axis=0)))


def _wholly(value: Value) -> Value:
    """The value's garbage, if it is in every element and every thread."""
    common = _all_of(value.elements if isinstance(value, Vec) else [value])
    return common if isinstance(common, Garbage) and common.origin.all() else _CLEAN


def _rank(machine: Machine, op: Op) -> int:
    return next((len(t.shape) for t in machine.aliases.types(op) if isinstance(t, MemRef)), 0)


def _holds_structs(parts: list[Access]) -> bool:
    type = parts[0].buffer.type if parts and parts[0].buffer else None
    while isinstance(type, Array):
        type = type.element
    return isinstance(type, Struct)


class _Follower:
    """Each suspect load has a number from 1, which marks the data that came from it."""

    def __init__(self, analysis: Analysis, cells: Cells, blanks: dict[Access, Mask]) -> None:
        self.analysis, self.cells, self.blanks = analysis, cells, blanks
        self.origins = list(blanks)
        self.numbers = {access: number for number, access in enumerate(blanks, 1)}
        self.escaped: set[Access] = set()
        self.steering: set[Access] = set()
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
            if meaning in COPIES:
                self._copy(machine, twins, parts[0].data)
            elif parts[0].kind == "load":
                return self._load(machine, op, twins)
            else:
                self._store(twins, operands[0] if parts[0].data else _CLEAN)
            return None
        if access := access_of(meaning):
            self._note(
                machine,
                self.steering,
                _any_of(operands[access[1] : access[1] + 1 + _rank(machine, op)]),
            )
        if _BUFFER_STORE.match(meaning) or (access and access[0] == "store" and access[1] == 1):
            self._leave(machine, op, operands)
        elif op.regions or op.name in flows.BRANCHES:
            self._note(machine, self.steering, _any_of(machine.values(flows.control_operands(op))))
        elif not access and not isinstance(_any_of(operands), int):
            return self._computed(machine, op, operands)
        return None

    def _note(self, machine: Machine, reads: set[Access], origin: Lanes | int) -> None:
        if not (isinstance(origin, int) or machine.control.doubt or machine.control.selected):
            taken = origin if machine.active is None else origin[machine.active]
            reads.update(self.origins[number - 1] for number in set(taken.tolist()) if number)

    def _computed(self, machine: Machine, op: Op, operands: Sequence[Value]) -> Value | None:
        meaning = meaning_of(op)
        if _MASKING.fullmatch(meaning) or machine.vector_mask or "cluster" in op.body:
            return _CLEAN
        if meaning.endswith(".select") and not isinstance(_origin(operands[0]), int):
            return elementwise(_mixed, operands[0])
        if _PRODUCTS.fullmatch(meaning):  # garbage in some rows reaches only some of the results
            return _mixed(*map(_wholly, operands))
        if not _REDUCING.fullmatch(meaning):
            return elementwise(_mixed, *operands) if _ELEMENTWISE.fullmatch(meaning) else None
        if meaning == "llvm.call" and op.symbol in machine.kernel.module.by_symbol:
            return None
        result = _mixed(*operands)
        if isinstance(result, Garbage) and meaning.startswith("gpu."):
            width = machine.target.wave if "subgroup" in meaning else len(machine.threads)
            own = result.origin if machine.active is None else result.origin * machine.active
            groups = np.maximum.reduceat(own, machine.threads[::width])
            return Garbage(result.reason, groups[machine.threads // width])
        return result

    def _columns(self, machine: Machine, parts: list[Access]) -> list[Value]:
        """The garbage in each cell of what each thread reads."""
        columns: list[Value] = []
        for part in parts:
            if not part.footprint or not part.proves_address:
                return []
            touch = self.cells.of(part.footprint)
            origins = self.memory[touch.cells]
            if part in self.blanks:
                origins = np.where(self.blanks[part], self.numbers[part], origins)
            count = part.footprint.width // self.cells.width
            for cell in range(count):
                column = np.zeros(len(machine.threads), np.int64)
                column[touch.threads[cell::count]] = origins[cell::count]
                columns.append(_mixed(Garbage(_CLEAN.reason, column)))
        return columns

    def _copy(self, machine: Machine, parts: list[Access], destination: Sequence[Value]) -> None:
        if destination and len(parts) == 1 and not isinstance(destination[0], Slot):
            self._note(machine, self.escaped, _origin(_all_of(self._columns(machine, parts))))
        self._store([part for part in parts if part.kind == "store"], _CLEAN)

    def _load(self, machine: Machine, op: Op, parts: list[Access]) -> Value | None:
        """A struct has padding that nothing writes, so only a wholly unwritten element counts."""
        columns, type = self._columns(machine, parts), machine.aliases.last_type(op)
        if not isinstance(type, Vector) or _holds_structs(parts):
            return _all_of(columns)
        count = math.prod(type.shape)
        if (
            not columns
            or not 0 < count <= MAX_VECTOR
            or (len(columns) % count and count % len(columns))
        ):
            return None
        starts = (index * len(columns) // count for index in range(count))
        step = max(1, len(columns) // count)
        return Vec(type.shape, tuple(_all_of(columns[at : at + step]) for at in starts))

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
        is_transfer = meaning == "vector.transfer_write"
        clipped = is_transfer and "true" not in (op.attribute("in_bounds") or "")
        if (
            "masked" in meaning
            or machine.vector_mask
            or clipped
            or (is_transfer and isinstance(operands[-1], Vec))
        ):
            return
        if _BUFFER_STORE.match(meaning) or re.search(
            r"fat_raw_buffer|ptr<7>", machine.aliases.expand(op.body)
        ):
            # The hardware drops the lanes that are out of range, and which those are is unknown.
            if not (origin if machine.active is None else origin[machine.active]).all():
                return
        self._note(machine, self.escaped, origin)
