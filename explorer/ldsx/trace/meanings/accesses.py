"""Loads, stores and atomics: the address of each thread, at memref, vector and LLVM level."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import product

import numpy as np

from ldsx.ir.integers import wrap
from ldsx.ir.memory_ops import ACCESSES, TRANSPOSING, access_of, meaning_of
from ldsx.syntax import brackets
from ldsx.syntax.affine import Expression, parse_expressions
from ldsx.syntax.ops import Op
from ldsx.syntax.types import MemRef, Pointer, Scalar, Type, Vector, bits_of
from ldsx.trace.events import Access, Control, GlobalAccess
from ldsx.trace.machine import Machine, control_by
from ldsx.trace.meanings.addresses import address, bad_index, touch
from ldsx.trace.meanings.affine import apply_map, evaluate, map_in
from ldsx.trace.meanings.synchronization import wait_for_data
from ldsx.trace.registry import Run, means
from ldsx.trace.values import (
    ONE,
    ZERO,
    Aggregate,
    Int,
    Ptr,
    Remote,
    Slot,
    Unknown,
    Value,
    Vec,
    View,
    constant,
    plus,
)

_LOADED = Unknown("a value loaded from memory")
_WIDEST = 16
_MAX_PARTS = 4096


class _Site:
    """One access op, decoded."""

    def __init__(self, op: Op, machine: Machine) -> None:
        self.op, self.machine, self.meaning = op, machine, meaning_of(op)
        self.kind, self.position = access_of(self.meaning) or ("load", 0)
        types = machine.aliases.types(op)
        self.memref = next((type for type in types if isinstance(type, MemRef)), None)
        self.moved = self._moved_type(types)
        self.width = -(-(bits_of(self.moved) or 0) // 8)
        self.rank = len(self.memref.shape) if self.memref else 0
        self.is_vector = isinstance(self.moved, Vector) and op.name not in _ELEMENT_ACCESSES
        self.feeders = wait_for_data(op, machine) if self.kind == "store" else None

    def _moved_type(self, types: list[Type]) -> Type:
        if self.memref and self.op.name in _ELEMENT_ACCESSES:
            return self.memref.element
        if self.memref:
            vectors = [type for type in types if isinstance(type, Vector)]
            return vectors[0 if self.op.name == "vector.transfer_write" else -1]
        if self.op.name.startswith(("fir.", "hlfir.")):
            return self.machine.aliases.type(self.op.types[-1].removeprefix("!fir.ref<")[:-1])
        if len(types) == 1 and isinstance(types[0], Pointer) and types[0].pointee:
            return types[0].pointee
        return types[{"load": -1, "store": 0}.get(self.kind, 1)]

    def run(self, *operands: Value) -> Value:
        target, rest = operands[self.position], operands[self.position + 1 :]
        if isinstance(target, Slot):
            return self._local(target, operands[0])
        if isinstance(target, Remote) and target.struct and self.kind == "load":
            if isinstance(self.moved, Scalar) and self.moved.is_integer and self.width <= 8:
                name = f"{target.struct}.{constant(target.offset)}"
                return self.machine.sample(name, bits=self.moved.bits)
        is_scattered = isinstance(target, Vec) and isinstance(target.elements[0], Ptr)
        if not (isinstance(target, Ptr | View) or is_scattered):
            if self.op in self.machine.trace.sites:
                why = target if isinstance(target, Unknown) else _LOADED
                touch(self.machine, self.op, self.kind, Ptr(None, why), self.width)
            else:
                count_global(self.machine, self.op, self.width, self.kind == "store")
                if isinstance(target, Aggregate):  # a whole Fortran array
                    self.machine.escape(self.op, operands)
            return _LOADED
        events = self.machine.trace.events
        if self.feeders:
            self.feeders()
        first = len(events)
        if isinstance(target, Ptr):
            self._through_pointer(target, rest)
        elif isinstance(target, View):
            self._through_view(target, rest)
        elif isinstance(target, Vec):
            self._masked([each for each in target.elements if isinstance(each, Ptr)], rest, False)
        for part, access in enumerate(events[first:]):
            if isinstance(access, Access):
                access.part, access.data = part, operands[: self.position]
                access.window = target.window if isinstance(target, View) else None
        return _LOADED

    def _local(self, slot: Slot, stored: Value) -> Value:
        machine, offset = self.machine, slot.offset
        exact = isinstance(offset, Int) and bool(np.all(offset.value == np.min(offset.value)))
        if self.kind == "load":
            return slot.cells.get(constant(offset), _LOADED) if exact else _LOADED
        if not exact or self.kind == "atomic" or "memset" in self.meaning:
            slot.cells.clear()
            return _LOADED
        key, choice = constant(offset), machine.control.doubt or machine.active
        if choice is not None and key in slot.cells:
            stored = machine.merge(choice, stored, slot.cells[key])
        slot.cells[key] = stored
        return _LOADED

    def _through_pointer(self, pointer: Ptr, rest: Sequence[Value]) -> None:
        width = constant(rest[1]) if "memset" in self.meaning else self.width
        if not width:
            pointer = Ptr(pointer.buffer, Unknown("the size of a type that ldsx does not know"))
        if "masked" in self.meaning and isinstance(self.moved, Vector):
            starts = range(0, width, width // self.moved.shape[0])
            pointers = [Ptr(pointer.buffer, plus(pointer.offset, Int(at))) for at in starts]
            self._masked(pointers, rest, True)
        else:
            touch(self.machine, self.op, self.kind, pointer, width)

    def _masked(self, pointers: list[Ptr], rest: Sequence[Value], contiguous: bool) -> None:
        mask = next(each for each in rest if not isinstance(each, Int))  # after any alignment
        bits = mask.elements if isinstance(mask, Vec) else [mask] * len(pointers)
        self._run_of(pointers, bits, self.width // len(pointers), contiguous)

    def _through_view(self, view: View, rest: Sequence[Value]) -> None:
        indices = self._indices(rest)
        if self.is_vector:
            self._vector(view, indices, rest[self.rank :])
            return
        access = touch(self.machine, self.op, self.kind, address(view, indices), self.width)
        if access.footprint and not view.map:
            access.bad_index = bad_index(view, indices, access.footprint.threads)

    def _indices(self, rest: Sequence[Value]) -> Sequence[Value]:
        op = self.op
        if not op.name.startswith("affine."):
            return rest[: self.rank]
        if op.generic:
            return apply_map(map_in(op.attribute("map"), self.machine), rest)
        return [evaluate(expression, self.machine.env) for expression in self._subscripts]

    @cached_property
    def _subscripts(self) -> tuple[Expression, ...]:
        return parse_expressions(brackets.groups(self.op.body, "[")[0]) or ()

    def _vector(self, view: View, indices: Sequence[Value], extra: Sequence[Value]) -> None:
        """Access each row of a vector; a row that is masked or strided, element by element."""
        assert isinstance(self.moved, Vector)
        shape, name = self.moved.shape or (1,), self.op.name
        if isinstance(self.memref.element if self.memref else None, Vector):
            touch(self.machine, self.op, self.kind, address(view, indices), self.width)
            return
        axes, checked = self._axes(len(shape))
        gathered = name in ("vector.gather", "vector.scatter")
        has_mask = "masked" in name or gathered or len(extra) > (name == "vector.transfer_read")
        mask = (
            extra[gathered or name == "vector.transfer_read"]
            if has_mask
            else self.machine.vector_mask
        )
        inner = view.strides[axes[-1]] if axes[-1] is not None and not view.map else ZERO
        dense = isinstance(inner, Int) and np.all(inner.value == 1) and not gathered
        dense = bool(dense) or ("transfer" not in name and not gathered)
        bits = bits_of(self.moved.element) or view.element_bits
        rows = [range(n if axis is not None else 1) for n, axis in zip(shape, axes, strict=True)]
        simple = dense and mask is None and not checked
        if math.prod(map(len, rows[:-1] if simple else rows)) > _MAX_PARTS:
            raise ValueError(shape)

        def place(position: tuple[int, ...]) -> list[Value]:
            moved = list(indices)
            for step, axis in zip(position, axes, strict=False):
                if step and axis is not None and not gathered:
                    moved[axis] = plus(Int(step), moved[axis])
            if gathered:
                moved[-1] = plus(plus(ZERO, _element(extra[0], position)), moved[-1])
            return moved

        for row in product(*rows[:-1]):
            if simple:
                width = -(-len(rows[-1]) * bits // 8)
                touch(self.machine, self.op, self.kind, address(view, place(row)), width)
                continue
            pointers, enabled = [], []
            for position in ((*row, column) for column in rows[-1]):
                moved = place(position)
                pointers.append(address(view, moved))
                on = _element(mask, _mask_position(position, axes, name)) if mask else ONE
                for axis in checked:
                    on = _and_below(on, moved[axis], view.sizes[axis])
                enabled.append(on)
            self._run_of(pointers, enabled, -(-bits // 8), dense)

    def _axes(self, rank: int) -> tuple[list[int | None], list[int]]:
        """The memref axis of each vector axis (None for a broadcast), and those to bound."""
        op = self.op
        axes: list[int | None] = [a if a >= 0 else None for a in range(self.rank - rank, self.rank)]
        if "transfer" not in op.name:
            return axes, []
        if text := op.attribute("permutation_map"):
            map = map_in(text, self.machine)
            axes = [map.variables.index(r) if isinstance(r, str) else None for r in map.results]
        promised = re.findall("true|false", op.attribute("in_bounds") or "") + ["false"] * rank
        pairs = zip(axes, promised, strict=False)
        return axes or [None], [axis for axis, ok in pairs if ok == "false" and axis is not None]

    def _run_of(
        self, pointers: list[Ptr], enabled: Sequence[Value], width: int, contiguous: bool
    ) -> None:
        """Access neighbouring elements: as one run if the same threads take them all."""
        machine = self.machine
        known = [on for on in enabled if isinstance(on, Int)]
        alike = len(known) == len(enabled) and all(
            np.all((on.value != 0) == (known[0].value != 0)) for on in known
        )
        if contiguous and alike:
            merged = reduce(lambda first, other: first.derive(other, first.value), known)
            pointers, enabled, width = pointers[:1], [merged], width * len(pointers)
        for pointer, on in zip(pointers, enabled, strict=True):
            if isinstance(on, Int):
                active, control = machine.split(on)[0], control_by(on)
            else:
                doubt = on if isinstance(on, Unknown) else _LOADED
                active, control = machine.active, Control(doubt=doubt)
            if isinstance(active, bool):
                machine.record(self.op, self.kind, pointer.buffer, None)
                continue
            with machine.under(active, machine.control.joined(control)):
                touch(machine, self.op, self.kind, pointer, width)


_ELEMENT_ACCESSES = (
    *("memref.load", "memref.store", "affine.load", "affine.store"),
    *("memref.atomic_rmw", "memref.generic_atomic_rmw"),
)


def _element(vector: Value, position: tuple[int, ...]) -> Value:
    if not isinstance(vector, Vec):
        return vector
    return vector.elements[int(np.ravel_multi_index(position or (0,), vector.shape or (1,)))]


def _mask_position(position: tuple[int, ...], axes: list[int | None], name: str) -> tuple[int, ...]:
    """A transfer's mask follows the memref's order of axes, and has none for a broadcast."""
    if "transfer" not in name:
        return position
    pairs = sorted(
        (axis, step) for axis, step in zip(axes, position, strict=True) if axis is not None
    )
    return tuple(step for _, step in pairs)


def _and_below(on: Value, index: Value, size: Value) -> Value:
    if not (isinstance(on, Int) and isinstance(index, Int) and isinstance(size, Int)):
        return next(each for each in (on, index, size) if not isinstance(each, Int))
    return on.derive(index, 0).derive(size, wrap((on.value != 0) & (index.value < size.value), 1))


def count_global(machine: Machine, op: Op, width: int, stores: bool) -> None:
    if machine.interest.global_traffic:
        instructions = max(1, -(-width // _WIDEST))
        machine.trace.events.append(GlobalAccess(op, machine.active, instructions, stores))


@means(*ACCESSES, pattern=f"{TRANSPOSING}.*")
def _access(op: Op, machine: Machine) -> Run:
    return _Site(op, machine).run


@means(pattern=r"(?:rocdl|amdgpu)\.(?:raw|struct)[._](?:ptr\.)?buffer[._](?!.*lds).*")
def _buffer_access(op: Op, machine: Machine) -> Run:
    types = [type for type in machine.aliases.types(op) if not isinstance(type, MemRef | Pointer)]
    width = max((bits_of(type) or 0 for type in types), default=0) // 8

    def run(*_: Value) -> Value:
        count_global(machine, op, width, not op.results)
        return _LOADED

    return run
