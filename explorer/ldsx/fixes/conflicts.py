"""Searching paddings and XOR swizzles for the one that costs a buffer's accesses fewest cycles."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ldsx.base.edits import Edit, Fix
from ldsx.checks.problems import Problem
from ldsx.fixes.retyping import Tile, tile_of, with_columns
from ldsx.fixes.swizzling import Swizzle, Table, table_of
from ldsx.hardware.targets import occupancy
from ldsx.ir.integers import Lanes
from ldsx.maps import total_bytes
from ldsx.syntax.ops import Op
from ldsx.syntax.types import size_of
from ldsx.trace.analysis import Analysis
from ldsx.trace.cycles import Service, costs_of, service_of
from ldsx.trace.events import Footprint

_BANK_ROW = 256
"""Padding by more than the widest row of banks only repeats a smaller padding."""
_MOST_PATTERNS = 48
_OFFERED = 3


@dataclass(frozen=True, slots=True)
class _Candidate:
    cycles: int
    extra_bytes: int
    title: str
    edits: Callable[[], list[Edit] | None]


class _Traffic:
    """The distinct access patterns of some ops, in elements from `start`."""

    def __init__(self, analysis: Analysis, ops: list[Op], start: int, element: int) -> None:
        self.analysis, self.start, self.element = analysis, start, element
        self.counts: Counter[tuple[Footprint, Service]] = Counter()
        self.transfers: set[Footprint] = set()
        for op in ops:
            site = analysis.sites[op]
            footprints = [access.footprint for access in analysis.accesses[op] if access.footprint]
            service = service_of(op, site.kind)
            self.counts.update((each, service) for each in footprints)
            self.transfers.update(footprints if site.kind == "transfer" else ())
        # A sample ranks the candidates; the re-check then measures the chosen one in full.
        keys = list(self.counts)
        self.sampled = keys[:: -(-len(keys) // _MOST_PATTERNS) or 1]

    def stays_within(self, elements: int) -> bool:
        """No lane's run, and no wave's direct load, crosses a multiple of so many elements."""
        size, wave = elements * self.element, self.analysis.kernel.target.wave
        for footprint, _ in self.counts:
            first = footprint.offsets - self.start
            last = first + footprint.width - 1
            if footprint in self.transfers:
                first = first[np.searchsorted(footprint.threads, footprint.threads // wave * wave)]
            if (first // size != last // size).any():
                return False
        return True

    def cycles(self, move: Callable[[Lanes], Lanes]) -> int:
        moved = {}
        for old, service in self.sampled:
            index, rest = np.divmod(old.offsets - self.start, self.element)
            offsets = move(index) * self.element + rest + self.start
            moved[Footprint(old.buffer, old.threads, offsets, old.width), service] = self.counts[
                old, service
            ]
        costs = costs_of(moved, self.analysis.layout.offsets, self.analysis.kernel.target)
        return sum(costs[key].cycles * count for key, count in moved.items())


def spread_banks(analysis: Analysis, problem: Problem) -> Iterator[Fix]:
    kernel, buffer = analysis.kernel, problem.buffer
    if not (buffer and isinstance(problem.place, Op)):
        return
    window = analysis.accesses[problem.place][0].window
    view = next((v for v in analysis.views if window and v.op.results[0] == window.name), None)
    tile = tile_of(kernel, buffer, view.op if view else None, window.start if window else 0)
    table = table_of(kernel, buffer, tile)
    ops = [
        op
        for op in (tile.users if tile else table.accesses if table else ())
        if op in analysis.sites
    ]
    element = size_of(tile.type.element) if tile else table and table.element
    if not (ops and element) or any(analysis.sites[op].undecided for op in ops):
        return
    if tile and view and _is_aliased(analysis, tile, element, ops):
        return
    traffic = _Traffic(analysis, ops, tile.start if tile else 0, element)
    now = traffic.cycles(lambda index: index)
    kinds = [
        list(_paddings(analysis, tile, traffic)) if tile and not view else [],
        list(_swizzles(analysis, table, traffic)) if table and not traffic.transfers else [],
    ]

    def rank(candidate: _Candidate) -> tuple[int, int, bool, int]:
        # At equal cycles and occupancy padding wins, as it adds no instructions.
        groups = _workgroups(analysis, candidate.extra_bytes) or 0
        return candidate.cycles, -groups, not candidate.extra_bytes, candidate.extra_bytes

    best = [
        each for kind in kinds for each in sorted(kind, key=rank)[:_OFFERED] if each.cycles < now
    ]
    for candidate in sorted(best, key=rank):
        if edits := candidate.edits():
            yield Fix(candidate.title, tuple(edits))


def _is_aliased(analysis: Analysis, tile: Tile, element: int, ops: list[Op]) -> bool:
    """Another op touches the view's bytes, and would find them moved."""
    end = tile.start + element * int(np.prod(tile.shape))
    dynamic = any(b and b.kind == "dynamic" for b in analysis.sites[ops[0]].buffers)
    for op, site in analysis.sites.items():
        shared = [
            b
            for b in site.buffers
            if b is None or b in analysis.sites[ops[0]].buffers or (dynamic and b.kind == "dynamic")
        ]
        if op not in ops and (shared or not site.executions):
            if site.undecided or None in shared:
                return True
            if any(
                site.ranges[b][0] < end and tile.start < site.ranges[b][1]
                for b in shared
                if b in site.ranges
            ):
                return True
    return bool(analysis.opaque)


def _workgroups(analysis: Analysis, extra_bytes: int) -> int | None:
    kernel, total = analysis.kernel, total_bytes(analysis)
    if total is None:
        return None
    return occupancy(kernel.target, total + extra_bytes, kernel.threads).workgroups_per_cu


def _paddings(analysis: Analysis, tile: Tile, traffic: _Traffic) -> Iterator[_Candidate]:
    columns, rows = tile.shape[-1], int(np.prod(tile.shape[:-1]))
    if rows == 1 or not traffic.stays_within(columns):
        return
    widest = max(footprint.width for footprint, _ in traffic.counts)
    step = max(1, min(16, widest & -widest) // traffic.element)  # wide accesses stay aligned
    for pad in range(step, _BANK_ROW // traffic.element + 1, step)[:32]:
        cycles = traffic.cycles(partial(_padded, columns, pad))
        title = f"Pad each row of {tile.label} from {columns} to {columns + pad} elements"
        edits = partial(with_columns, analysis.kernel, tile, columns + pad)
        yield _Candidate(cycles, rows * pad * traffic.element, title, edits)


def _padded(columns: int, pad: int, index: Lanes) -> Lanes:
    return index + index // columns * pad


def _swizzles(analysis: Analysis, table: Table, traffic: _Traffic) -> Iterator[_Candidate]:
    columns = table.shape[-1]
    low = next(
        (n for n in range(8) if columns % (1 << n) == 0 and traffic.stays_within(1 << n)), None
    )
    if low is None:
        return
    for bits in range(1, 7):
        if columns % (1 << low + bits) or traffic.element << low + bits > _BANK_ROW:
            break
        shifts = (
            range(4) if len(table.shape) > 1 else range(low + bits, min(columns.bit_length(), 13))
        )
        for shift in shifts:
            swizzle = Swizzle(shift, bits, low)
            cycles = traffic.cycles(partial(swizzle.move, table.shape))
            title = f"Swizzle {table.label} as {swizzle.formula(len(table.shape))}"
            yield _Candidate(cycles, 0, title, partial(table.edits, analysis.kernel, swizzle))
