"""Thread, wave and workgroup ids, and values that lanes pass to each other."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ldsx.ir.integers import Lanes, unsigned, wrap
from ldsx.ir.memory_ops import meaning_of
from ldsx.kernels.configuration import axis_of
from ldsx.syntax.ops import Op
from ldsx.trace.machine import Machine
from ldsx.trace.meanings.arithmetic import population, width_of
from ldsx.trace.registry import Run, means
from ldsx.trace.values import ZERO, Garbage, Int, Ptr, Slot, Value, Vec, constant, integer

_SAMPLE_GRID = 8


def thread_id(machine: Machine, axis: int) -> Int:
    block = machine.kernel.block
    return Int(machine.threads // math.prod(block[:axis]) % block[axis] if block[axis] > 1 else 0)


def block_dim(machine: Machine, axis: int) -> Int:
    return Int(machine.kernel.block[axis])


def block_id(machine: Machine, axis: int) -> Int:
    grid = machine.kernel.grid
    return ZERO if grid and grid[axis] == 1 else machine.sample(f"block_id.{'xyz'[axis]}", 0)


def grid_dim(machine: Machine, axis: int) -> Int:
    grid = machine.kernel.grid
    return Int(grid[axis]) if grid else machine.sample(f"grid_dim.{'xyz'[axis]}", _SAMPLE_GRID)


def _global_id(machine: Machine, axis: int) -> Int:
    return block_id(machine, axis) * block_dim(machine, axis) + thread_id(machine, axis)


Query = Callable[[Machine, int], Int]
_SREG = r"nvvm\.read\.ptx\.sreg\."
_HAL = r"hal\.interface\.workgroup\."
_QUERIES: dict[str, Query] = {
    rf"gpu\.thread_id|rocdl\.workitem\.id\..|{_SREG}tid\..": thread_id,
    rf"gpu\.block_dim|rocdl\.workgroup\.dim\..|{_SREG}ntid\..|{_HAL}size": block_dim,
    rf"gpu\.block_id|rocdl\.workgroup\.id\..|{_SREG}ctaid\..|{_HAL}id": block_id,
    rf"gpu\.grid_dim|rocdl\.grid\.dim\..|{_SREG}nctaid\..|{_HAL}count": grid_dim,
    r"gpu\.global_id": _global_id,
    rf"gpu\.lane_id|{_SREG}laneid": lambda m, _: Int(m.threads % m.target.wave),
    rf"gpu\.subgroup_id|rocdl\.wave\.id|{_SREG}warpid": lambda m, _: Int(
        m.threads // m.target.wave
    ),
    rf"gpu\.subgroup_size|rocdl\.wavefrontsize|{_SREG}warpsize": lambda m, _: Int(m.target.wave),
    r"gpu\.num_subgroups": lambda m, _: Int(-(-len(m.threads) // m.target.wave)),
}
LIBRARY_QUERIES: dict[str | None, Query] = {
    "__ockl_get_local_id": thread_id,
    "__ockl_get_local_size": block_dim,
    "__ockl_get_group_id": block_id,
    "__ockl_get_num_groups": grid_dim,
    "__ockl_get_global_id": _global_id,
}


@means(pattern="|".join(_QUERIES))
def _query(op: Op, machine: Machine) -> Run:
    meaning = meaning_of(op)
    query = next(query for pattern, query in _QUERIES.items() if re.fullmatch(pattern, meaning))
    return lambda: query(machine, axis_of(meaning, op.body))


def bind_launch_ids(machine: Machine, launch: Op) -> None:
    """Custom syntax lists each size beside its id, and any cluster first; generic does not."""
    names = launch.arguments()
    order = [block_id, thread_id, grid_dim, block_dim]
    if not launch.generic:
        names = names[6:] if launch.body.startswith("clusters") else names
        order = [block_id, grid_dim, thread_id, block_dim]
    machine.bind(names[:12], [query(machine, axis) for query in order for axis in range(3)])


@means("hal.interface.constant.load")
def _push_constant(op: Op, machine: Machine) -> Run:
    return lambda: machine.sample(op.results[0][1:], bits=width_of(machine.aliases.last_type(op)))


@means("rocdl.implicitarg.ptr", "rocdl.dispatch.ptr")
def _launch_data(op: Op, machine: Machine) -> Run:
    """Where HIP reads `blockDim`: code object v5's hidden arguments, or the dispatch packet."""
    hidden = "implicitarg" in meaning_of(op)

    def run() -> Value:
        cells: dict[int, Value] = {}
        for axis in range(3):
            size, count = block_dim(machine, axis), grid_dim(machine, axis)
            if hidden:
                cells |= {4 * axis: count, 12 + 2 * axis: size, 18 + 2 * axis: ZERO}
            else:
                cells |= {4 + 2 * axis: size, 12 + 4 * axis: size * count}
        return Slot(cells)

    return run


@means("rocdl.mbcnt.lo", "rocdl.mbcnt.hi")
def _count_lower_lanes(op: Op, machine: Machine) -> Run:
    first = 32 if meaning_of(op).endswith("hi") else 0
    below = (1 << np.clip(machine.threads % machine.target.wave - first, 0, 32)) - 1

    def run(mask: Value, base: Value) -> Value:
        bits = integer(mask)
        return bits.derive(bits, population(unsigned(bits.value, 32) & below)) + integer(base)

    return run


def first_active(machine: Machine, active: np.ndarray | None) -> Lanes:
    """For each thread, the first active thread of its wave."""
    wave = machine.target.wave
    starts: Lanes = machine.threads // wave * wave
    if active is None:
        return starts
    padded = np.pad(active, (0, -len(active) % wave)).reshape(-1, wave)
    leaders: Lanes = starts + padded.argmax(axis=1)[machine.threads // wave]
    return leaders


def _from_threads(value: Value, sources: Lanes) -> Value:
    if isinstance(value, Ptr):
        offset = _from_threads(value.offset, sources)
        return replace(value, offset=offset) if isinstance(offset, Int) else value
    if isinstance(value, Garbage):
        return replace(value, origin=value.origin[np.minimum(sources, len(value.origin) - 1)])
    if isinstance(value, Vec):
        return Vec(value.shape, tuple(_from_threads(each, sources) for each in value.elements))
    if isinstance(value, Int) and not isinstance(value.value, int):
        return value.derive(value, value.value[np.minimum(sources, len(value.value) - 1)])
    return value


@means("rocdl.readfirstlane", "rocdl.readlane", "gpu.subgroup_broadcast")
def _read_lane(op: Op, machine: Machine) -> Run:
    def run(value: Value, lane: Value | None = None) -> Value:
        if lane is None:
            return _from_threads(value, first_active(machine, machine.active))
        return _from_threads(value, first_active(machine, None) + integer(lane).value)

    return run


@means("gpu.shuffle", "nvvm.shfl.sync")
def _shuffle(op: Op, machine: Machine) -> Run:
    mode = re.findall(r"(?<![%\w])(xor|bfly|up|down|idx)\b", op.body)[0]
    lanes = machine.threads % machine.target.wave

    def run(*operands: Value) -> list[Value]:
        value, by = operands[op.name == "nvvm.shfl.sync" :][:2]
        width = constant(operands[2]) if op.name == "gpu.shuffle" else machine.target.wave
        step = machine.per_thread(integer(by).value)
        source = {"up": lanes - step, "down": lanes + step, "idx": step}.get(mode, lanes ^ step)
        valid = (source >= 0) & (source < width)
        sources = machine.threads - lanes + np.where(valid, source, lanes)
        return [_from_threads(value, sources), Int(wrap(valid, 1))]

    return run


@means("rocdl.ds_bpermute", "rocdl.ds.bpermute")
def _permute(op: Op, machine: Machine) -> Run:
    def run(byte: Value, value: Value) -> Value:
        lanes = (integer(byte).value >> 2) % machine.target.wave
        return _from_threads(value, first_active(machine, None) + lanes)

    return run
