"""Searching paddings and XOR swizzles for the one that costs a buffer's accesses fewest cycles.

Both move every element to a new place, and change every access alike. The results stay the same
if, for all inputs, each access stays inside its row and, for a swizzle, inside one group.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, partial

import numpy as np

from ldsx.base.edits import Advice, Edit
from ldsx.base.records import record
from ldsx.checks.problems import Problem
from ldsx.fixes.candidates import Candidate, Case
from ldsx.fixes.safety.room import promise_of
from ldsx.fixes.safety.views import extent_of, views_over
from ldsx.fixes.swizzling import BANK_ROW, Table, swizzles_of, table_of
from ldsx.fixes.tiles import Tile, tile_of, with_columns
from ldsx.hardware.targets import occupancy
from ldsx.ir.instr import Instr
from ldsx.ir.integers import Lanes
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.cycles import Service, costs_of
from ldsx.trace.events import Footprint

_MOST_PATTERNS = 48
_TRIED_OF_A_KIND = 3
_GROUP_BITS = range(8)

_Pattern = tuple[Footprint, Service]
_Move = Callable[[Lanes], Lanes]


@record(eq=False)
class _Layout:
    title: str
    move: _Move
    """From an element's old place to its new one."""
    extra_bytes: int
    edits: Callable[[], list[Edit] | None]
    obstacle: Callable[[], str | None]


class Traffic:
    """The distinct access patterns of some ops, in elements from `start`."""

    def __init__(self, analysis: Analysis, ops: Iterable[Op], start: int, element: int) -> None:
        self.start, self.element = start, element
        self.bases, self.target = analysis.layout.offsets, analysis.kernel.target
        self.patterns: dict[Op, list[_Pattern]] = {}
        self.transfers: set[Footprint] = set()
        for op in (op for op in ops if op in analysis.sites):
            kind = analysis.sites[op].kind
            footprints = [access.footprint for access in analysis.accesses[op] if access.footprint]
            service = analysis.sites[op].service
            self.patterns[op] = [(each, service) for each in footprints]
            self.transfers.update(footprints if kind == "transfer" else ())
        self.counts = Counter(each for own in self.patterns.values() for each in own)
        # A sample ranks the layouts; the chosen ones are then measured in full.
        keys = list(self.counts)
        self.sampled = keys[:: -(-len(keys) // _MOST_PATTERNS) or 1]
        self.all_cycles = cache(partial(self.cycles, keys))

    @cached_property
    def least_cycles(self) -> int:
        """What the sampled patterns would take with no conflict."""
        costs = costs_of(self.sampled, self.bases, self.target)
        return self.total({pattern: costs[pattern].ideal for pattern in self.sampled})

    @cached_property
    def group_bits(self) -> int | None:
        """Of the fewest elements that a swizzle must keep together."""
        return next((low for low in _GROUP_BITS if self.stays_within(1 << low)), None)

    def stays_within(self, elements: int) -> bool:
        """No lane's run, and no wave's direct load, was seen to cross a multiple of so many."""
        size, wave = elements * self.element, self.target.wave
        for footprint, _ in self.counts:
            first = footprint.offsets - self.start
            last = first + footprint.width - 1
            if footprint in self.transfers:
                first = first[np.searchsorted(footprint.threads, footprint.threads // wave * wave)]
            if (first // size != last // size).any():
                return False
        return True

    def cycles(self, patterns: list[_Pattern], move: _Move) -> dict[_Pattern, int]:
        moved = []
        for old, service in patterns:
            index, rest = np.divmod(old.offsets - self.start, self.element)
            offsets = move(index) * self.element + rest + self.start
            moved.append((Footprint(old.buffer, old.threads, offsets, old.width), service))
        costs = costs_of(moved, self.bases, self.target)
        return {old: costs[new].cycles for old, new in zip(patterns, moved, strict=True)}

    def total(self, cycles: dict[_Pattern, int]) -> int:
        return sum(each * self.counts[pattern] for pattern, each in cycles.items())


def spread_banks(case: Case, problem: Problem) -> Iterator[Candidate | Advice]:
    analysis, op, buffer = case.analysis, problem.place, problem.buffer
    if not (buffer and isinstance(op, Op)):
        return
    starts = case.remember("views", lambda: {v.op: v.offset or 0 for v in analysis.views})
    instr = case.kernel.instr_of(op)
    definers = (each.definer for each in instr.operands) if instr else ()
    view = next((each for each in definers if each and each.op in starts), None)
    start = starts[view.op] if view else 0
    plan = case.remember((buffer, view), lambda: _plan(case, buffer, view, start))
    if isinstance(plan, Advice):
        yield plan
        return
    traffic, layouts = plan
    for layout in layouts:
        old, new = (
            sum(traffic.all_cycles(move)[each] for each in traffic.patterns.get(op, ()))
            for move in (_unmoved, layout.move)
        )
        if new >= old:
            continue
        if obstacle := layout.obstacle():
            yield Advice(layout.title, obstacle)
        elif edits := layout.edits():
            now = analysis.sites[op].cycles or 0
            kind, room = ("padding", case.room) if layout.extra_bytes else ("swizzle", None)
            yield Candidate(layout.title, tuple(edits), kind, room, (now, now * new / old), traffic)


def _unmoved(index: Lanes) -> Lanes:
    return index


def _plan(
    case: Case, buffer: Buffer, view: Instr | None, start: int
) -> tuple[Traffic, list[_Layout]] | Advice:
    """The few best layouts of each kind that save cycles over all of a buffer's accesses."""
    analysis, kernel = case.analysis, case.kernel
    tile = tile_of(kernel, buffer, view)
    table = table_of(kernel, buffer, tile)
    if tile:
        traffic = Traffic(analysis, tile.users, start, tile.element)
    elif table:
        traffic = Traffic(analysis, table.accesses, 0, table.element)
    else:
        return Advice(
            f"Pad or swizzle {view.results[0].name if view else buffer.label}",
            "it is reshaped, shared, passed on or reached through byte offsets, "
            "so ldsx cannot change every access alike",
        )
    shared = cache(partial(_obstacle, case, buffer, tile, view))
    kinds = [
        _paddings(case, tile, traffic, shared) if tile and not view else (),
        *(_swizzles(case, table, traffic, shared) if table else ()),
    ]
    estimate = cache(lambda move: traffic.total(traffic.cycles(traffic.sampled, move)))

    def rank(layout: _Layout) -> tuple[int, int, bool, int]:
        # At equal cycles and occupancy padding wins, as it adds no instructions.
        groups = _workgroups(analysis, layout.extra_bytes) or 0
        return estimate(layout.move), -groups, not layout.extra_bytes, layout.extra_bytes

    def until_enough(layouts: Iterable[_Layout]) -> Iterator[_Layout]:
        """The simplest come first, so none can beat the first few that have no conflict."""
        wanted = _TRIED_OF_A_KIND
        for layout in layouts:
            yield layout
            if not (wanted := wanted - (estimate(layout.move) <= traffic.least_cycles)):
                return

    best = [e for kind in kinds for e in sorted(until_enough(kind), key=rank)[:_TRIED_OF_A_KIND]]
    now = traffic.total(traffic.all_cycles(_unmoved))
    likely = (each for each in sorted(best, key=rank) if estimate(each.move) < estimate(_unmoved))
    return traffic, [each for each in likely if traffic.total(traffic.all_cycles(each.move)) < now]


def _obstacle(case: Case, buffer: Buffer, tile: Tile | None, view: Instr | None) -> str | None:
    """Why no element may move."""
    if obstacle := case.room.obstacle():
        return obstacle
    # Only an access outside the buffer can leave the first dimension, but a view has neighbours.
    if tile and (op := tile.leaving(case.ranges, 0 if view else 1)):
        return (
            f"ldsx cannot show that the access on line {case.editor.line(op)} stays inside its "
            f"row of {tile.label} for every input{case.block_hint}"
        )
    if view and (op := _neighbour(case, buffer, view)):
        return f"line {case.editor.line(op)} may reach the same bytes, and would find them moved"
    return None


def _neighbour(case: Case, buffer: Buffer, view: Instr) -> Op | None:
    """An op through which a view's bytes may be reached in another way."""
    kernel, ranges = case.kernel, case.ranges
    views, own = views_over(kernel, buffer), extent_of(view, ranges)
    if not views or view not in views or not own or own[0].only is None:
        return buffer.op
    for other in (each for each in views if each is not view):
        extent = extent_of(other, ranges)
        if not extent or (extent[0].low < own[1] and own[0].low < extent[1]):
            return other.op
        tile = tile_of(kernel, buffer, other)
        if any(each.users for each in other.results):
            if op := tile.leaving(ranges, 0) if tile else other.op:
                return op
    return None


def _workgroups(analysis: Analysis, extra_bytes: int) -> int | None:
    kernel, total = analysis.kernel, analysis.total_bytes
    if total is None:
        return None
    return occupancy(kernel.target, total + extra_bytes, kernel.threads).workgroups_per_cu


def _paddings(
    case: Case, tile: Tile, traffic: Traffic, obstacle: Callable[[], str | None]
) -> Iterator[_Layout]:
    columns, rows = tile.shape[-1], math.prod(tile.shape[:-1])
    if rows == 1 or not traffic.stays_within(columns):
        return
    # Wide accesses stay aligned, and promises stay true.
    widest = max((footprint.width for footprint, _ in traffic.counts), default=1)
    promises = (promise_of(each.instr) or 1 for each in tile.indexings)
    step = max(1, max(min(16, widest & -widest), *promises) // tile.element)
    for pad in range(step, BANK_ROW // tile.element + 1, step)[:32]:
        title = f"Pad each row of {tile.label} from {columns} to {columns + pad} elements"
        edits = cache(partial(with_columns, case.kernel, tile, columns + pad))
        move = partial(_padded, columns, pad)
        yield _Layout(title, move, rows * pad * tile.element, edits, obstacle)


def _padded(columns: int, pad: int, index: Lanes) -> Lanes:
    return index + index // columns * pad


def _swizzles(
    case: Case, table: Table, traffic: Traffic, shared: Callable[[], str | None]
) -> Iterator[list[_Layout]]:
    """Those of the smallest group that the run allows, and of the smallest that is always safe."""
    straddling = cache(partial(table.straddling, case))

    def obstacle(low: int) -> str | None:
        if not (op := straddling(low)):
            return shared()
        return shared() or (
            f"ldsx cannot show that the access on line {case.editor.line(op)} stays inside one "
            f"group of {1 << low} elements for every input{case.block_hint}"
        )

    if (seen := traffic.group_bits) is None:
        return
    for low in {seen, next((low for low in _GROUP_BITS[seen:] if not straddling(low)), seen)}:
        layouts = []
        for swizzle in swizzles_of(table.shape, table.element, low):
            title = f"Swizzle {table.label} as {swizzle.formula(len(table.shape))}"
            move = partial(swizzle.move, table.shape)
            edits = cache(partial(table.edits, case, swizzle))
            layouts.append(_Layout(title, move, 0, edits, partial(obstacle, low)))
        yield layouts
