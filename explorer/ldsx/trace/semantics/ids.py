"""Thread, wave and workgroup ids, and the data in which a launch describes itself."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ldsx.ir.instr import Instr
from ldsx.ir.integers import Lanes, wrap
from ldsx.ir.payloads import Constant, LaunchOperands, Produces, Query
from ldsx.syntax.types import Scalar, Type, width_of
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.formulas import evaluate
from ldsx.trace.transfer import Run, transfer
from ldsx.trace.values import (
    ONE,
    SAMPLE,
    SAMPLE_GRID,
    UNFOLLOWED,
    ZERO,
    GridNumber,
    Int,
    Memory,
    Slot,
    Unknown,
    Value,
    constant,
    plus,
    times,
)

_I16, _I32, _I64 = (Scalar(f"i{bits}", bits) for bits in (16, 32, 64))


def thread_id(machine: Machine, axis: int) -> Int:
    block = machine.scenario.block
    return Int(machine.threads // math.prod(block[:axis]) % block[axis] if block[axis] > 1 else 0)


def block_dim(machine: Machine, axis: int) -> Int:
    return Int(machine.scenario.block[axis])


def block_id(machine: Machine, axis: int) -> Int | Unknown:
    grid = machine.scenario.grid
    if grid and grid[axis] == 1:
        return ZERO
    id = machine.sample(f"block_id.{'xyz'[axis]}", 0)
    return GridNumber(id.value, id.sampled, axis=axis) if isinstance(id, Int) else id


def grid_dim(machine: Machine, axis: int) -> Int | Unknown:
    grid = machine.scenario.grid
    size = Int(grid[axis]) if grid else machine.sample(f"grid_dim.{'xyz'[axis]}", SAMPLE_GRID)
    return GridNumber(size.value, size.sampled, 0, axis, True) if isinstance(size, Int) else size


def _own_subgroup_size(machine: Machine, _: int) -> Int:
    wave = machine.target.wave
    return Int(np.minimum(wave, len(machine.threads) - machine.threads // wave * wave))


def _lane_mask(from_own_bit: Callable[[Lanes], Lanes]) -> Callable[[Machine, int], Int]:
    return lambda m, _: Int(wrap(from_own_bit(1 << m.threads % m.target.wave), 32))


_QUERIES: dict[str, Callable[[Machine, int], Int | Unknown]] = {
    "thread_id": thread_id,
    "block_dim": block_dim,
    "block_id": block_id,
    "grid_dim": grid_dim,
    "global_id": lambda m, axis: plus(
        times(block_id(m, axis), block_dim(m, axis)), thread_id(m, axis)
    ),
    "global_size": lambda m, axis: times(grid_dim(m, axis), block_dim(m, axis)),
    "global_offset": lambda m, axis: ZERO,  # only OpenCL can give another, and rarely does
    "linear_id": lambda m, _: Int(m.threads),
    "lane_id": lambda m, _: Int(m.threads % m.target.wave),
    "subgroup_id": lambda m, _: Int(m.threads // m.target.wave),
    "subgroup_size": lambda m, _: Int(m.target.wave),
    "own_subgroup_size": _own_subgroup_size,
    "lanes_eq": _lane_mask(lambda bit: bit),
    "lanes_lt": _lane_mask(lambda bit: bit - 1),
    "lanes_le": _lane_mask(lambda bit: 2 * bit - 1),
    "lanes_gt": _lane_mask(lambda bit: -2 * bit),
    "lanes_ge": _lane_mask(lambda bit: -bit),
    "num_subgroups": lambda m, _: Int(-(-len(m.threads) // m.target.wave)),
}


@transfer("query", most=1)
def _query(instr: Instr, machine: Machine) -> Run:
    what, axis, _ = instr.payload(Query)

    def run(*operands: Value) -> Value:
        if 0 <= (number := constant(evaluate(axis, operands))) < 3:
            return _QUERIES[what](machine, number)
        return ONE if what.endswith(("dim", "size")) else ZERO  # as OpenCL defines it

    return run


def bind_launch_ids(machine: Machine, launch: Instr) -> None:
    parts = launch.payload_if(LaunchOperands)
    for variable, query in zip(launch.arguments(), parts.ids if parts else (), strict=False):
        machine.env[variable] = (
            _QUERIES[query.what](machine, query.axis)
            if query and isinstance(query.axis, int)
            else UNFOLLOWED
        )


@transfer("launch_constant")
def _push_constant(instr: Instr, machine: Machine) -> Run:
    usual = instr.payload_if(Constant)
    bits = min(64, width_of((usual or instr.payload(Produces)).type))
    value = int(usual.elements[0] or 0) if usual else SAMPLE
    return lambda: [machine.sample(each.name[1:], value, bits) for each in instr.results]


@transfer("launch_data")
def _launch_data(instr: Instr, machine: Machine) -> Run:
    """Where HIP reads `blockDim`: code object v5's hidden arguments, or the dispatch packet."""
    hidden = instr.payload(Query).what == "hidden_arguments"

    def run() -> Value:
        cells: dict[int, tuple[Type, Value]] = {}
        for axis in range(3):
            size, count = block_dim(machine, axis), grid_dim(machine, axis)
            if hidden:
                cells |= {4 * axis: (_I32, count), 12 + 2 * axis: (_I16, size)}
                cells |= {18 + 2 * axis: (_I16, ZERO), 40 + 8 * axis: (_I64, ZERO)}
            else:
                cells |= {4 + 2 * axis: (_I16, size), 12 + 4 * axis: (_I32, times(size, count))}
        return Slot(Memory(cells))

    return run
