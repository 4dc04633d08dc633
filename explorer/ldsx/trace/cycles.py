"""The bank cycles of traced accesses, computed for many footprints at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ldsx.base.records import record
from ldsx.hardware.banks import WORD, Phases, instructions, phase_costs, phases_for
from ldsx.hardware.targets import Target
from ldsx.ir.instr import Instr
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import Kind, MemoryAccess
from ldsx.kernels.buffers import Buffer
from ldsx.trace.events import Footprint

_MEASURED_PAIR = ("gfx942", True, 8)
_BATCH = 512
_WIDEST_MODELLED = 1024


class Service(NamedTuple):
    """How the LDS serves an op."""

    reads: bool
    serial: bool
    transposing: bool
    is_instruction: bool = False
    """It is machine code, so nothing splits or merges it."""
    is_paired: bool = False
    """One of the two runs of a `ds_read2` or the like, which are served in turn."""


def service_of(instr: Instr, kind: Kind) -> Service:
    access, is_instruction = instr.payload_if(MemoryAccess), instr.op.language == "amdgcn"
    transposing = bool(access and access.transposing)
    is_paired = is_instruction and bool(access and access.mask is not None)
    return Service(kind == "load", kind == "atomic", transposing, is_instruction, is_paired)


@record(frozen=False)
class Cost:
    """Totals over the waves of one execution."""

    cycles: int = 0
    ideal: int = 0
    waves: int = 0
    worst: int = 0
    """The most cycles that any one phase takes: the N of an N-way conflict."""
    verified: bool = True


def lane_addresses(footprints: Sequence[Footprint], bases: Sequence[int], wave: int) -> Lanes:
    """An array by footprint, wave and lane, with -1 for a lane that is off or below address 0."""
    waves = max(int(each.threads[-1]) for each in footprints) // wave + 1
    grid = np.full((len(footprints), waves * wave), -1)
    for row, footprint, base in zip(grid, footprints, bases, strict=True):
        dense = footprint.threads[-1] + 1 == len(footprint.threads)
        lanes = slice(len(footprint.threads)) if dense else footprint.threads
        row[lanes] = footprint.offsets + base if base else footprint.offsets
    return grid.reshape(len(footprints), waves, wave)


def instructions_of(
    footprint: Footprint, base: int, service: Service, target: Target
) -> list[tuple[int, int, Phases]]:
    """The start, width and phases of each instruction that an access is modelled as."""
    bits = 16 if footprint.width <= WORD else footprint.address_bits | base | 16
    return _instructions(min(footprint.width, _WIDEST_MODELLED), bits & -bits, service, target)


@lru_cache(maxsize=256)
def _instructions(
    width: int, alignment: int, service: Service, target: Target
) -> list[tuple[int, int, Phases]]:
    is_whole = service.is_instruction and width <= 16
    parts = [(0, width)] if is_whole else instructions(width, alignment)
    # The measurements are of single, aligned instructions, and of `ds_read2_b64` on gfx942.
    is_measured = len(parts) == 1 and alignment >= min(width, 16) and not service.transposing
    is_measured &= not service.is_paired or (target.name, service.reads, width) == _MEASURED_PAIR
    return [(at, w, phases_for(target, service.reads, w, is_measured)) for at, w in parts]


def costs_of(
    wanted: Iterable[tuple[Footprint, Service]], bases: dict[Buffer, int], target: Target
) -> dict[tuple[Footprint, Service], Cost]:
    """A buffer with no known base is taken to start at a bank row."""
    costs: dict[tuple[Footprint, Service], Cost] = {}
    batches: dict[tuple[int, Phases, bool], list[tuple[Footprint, int, Cost]]] = defaultdict(list)
    for footprint, service in wanted:
        if (footprint, service) not in costs:
            cost = costs[footprint, service] = Cost()
            base = bases.get(footprint.buffer, 0) if footprint.buffer else 0
            for start, width, phases in instructions_of(footprint, base, service, target):
                batches[width, phases, service.serial].append((footprint, base + start, cost))
    for (width, phases, serial), batch in batches.items():
        for first in range(0, len(batch), _BATCH):
            footprints, starts, totals = zip(*batch[first : first + _BATCH], strict=True)
            grid = lane_addresses(footprints, starts, target.wave)
            each = phase_costs(grid.reshape(-1, target.wave), width, phases, serial)
            each = each.reshape(*grid.shape[:2], -1)
            columns = (
                each.sum((1, 2)),
                (each > 0).sum((1, 2)),
                each.any(2).sum(1),
                each.max((1, 2)),
            )
            rows = np.stack(columns, axis=1).tolist()
            for cost, (cycles, ideal, waves, worst) in zip(totals, rows, strict=True):
                cost.cycles += cycles
                cost.ideal += ideal
                cost.waves = max(cost.waves, waves)
                cost.worst = max(cost.worst, worst)
                cost.verified &= phases.verified
    return costs
