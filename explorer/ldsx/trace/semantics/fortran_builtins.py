"""CUDA Fortran's `threadIdx` and its kin, which are globals that count from 1."""

from __future__ import annotations

from ldsx.syntax.types import Scalar, Type
from ldsx.trace.machine import Machine
from ldsx.trace.semantics import ids
from ldsx.trace.values import ONE, ZERO, Memory, Slot, Value, plus

COMPONENT = Scalar("i32", 32)
_BUILTINS = {
    "threadidx": (ids.thread_id, ONE),
    "blockidx": (ids.block_id, ONE),
    "blockdim": (ids.block_dim, ZERO),
    "griddim": (ids.grid_dim, ZERO),
}


def builtin(machine: Machine, symbol: str) -> Slot | None:
    _, marked, name = symbol.rpartition("__builtin_")
    if not (marked and name in _BUILTINS):
        return None
    query, first = _BUILTINS[name]
    cells: dict[int, tuple[Type, Value]] = {
        4 * axis: (COMPONENT, plus(query(machine, axis), first)) for axis in range(3)
    }
    return Slot(Memory(cells))
