"""The LDS map: a heading, a bar to scale, and a table."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ldsx.base.plurals import count
from ldsx.base.records import record
from ldsx.base.settings import ASSUMED
from ldsx.draw import lanes
from ldsx.draw.map_table import table_rows
from ldsx.draw.picture import (
    GUTTER,
    MIN_WIDTH,
    Ink,
    Picture,
    Range,
    Row,
    Run,
    flowed,
    gutter,
    shorten,
    words,
    wrapped,
)
from ldsx.draw.regions import Region, bar, buffer_inks, regions_of, scale_for
from ldsx.draw.scale import Scale
from ldsx.draw.stages import edges_of, label_of, phase_rows, stages_of
from ldsx.hardware.targets import find_target
from ldsx.maps import KernelMap


@record()
class Focus:
    """What to zoom to and what to highlight."""

    window: Range | None = None
    buffer: str | None = None
    """A buffer or a view, by name."""
    line: int | None = None
    """The accesses on a source line."""
    ranges: tuple[Range, ...] = ()
    """Bytes; with `line`, the very ones that it touches, in place of their span."""


NO_FOCUS = Focus()


def draw_map(
    lds: KernelMap,
    width: int = 100,
    focus: Focus = NO_FOCUS,
    *,
    heading: bool = True,
    table: bool = True,
    most_lanes: int = 32,
) -> Picture:
    """`most_lanes` bounds the rows of views, and the rows of direct loads."""
    width = max(width, MIN_WIDTH)
    regions = regions_of(lds)
    parts = [
        [*flowed(identity(lds, width), width), *flowed(totals(lds), width)] if heading else [],
        list(wrapped(lds.unknown, width, "warning", "? ")) if lds.unknown else [],
        list(_strip(lds, regions, None, width, focus, most_lanes)) if regions else [],
        *(
            list(_strip(lds, [each], each.buffer, width, focus, most_lanes))
            for each in relative_regions(lds)
        ),
        list(table_rows(lds, regions, width, focus.buffer)) if table else [],
    ]
    rows = [row for part in parts if part for row in ((), *part)][1:]
    return Picture(tuple(rows) or ((words("No LDS.", "muted"),),), f"The LDS map of {name_of(lds)}")


def name_of(lds: KernelMap) -> str:
    """A C++ kernel as its source spells it."""
    return lds.label if lds.label and lds.label != lds.name else f"@{lds.name}"


def block_in_words(lds: KernelMap) -> str:
    shape = "×".join(str(size) for size in lds.block[: 3 if lds.block[2] > 1 else 2])
    return count(lds.block[0], "thread") if math.prod(lds.block[1:]) == 1 else f"{shape} threads"


def identity(lds: KernelMap, width: int) -> Iterator[list[Run]]:
    """The kernel, its chip and its block, as phrases."""
    assumed = [words(ASSUMED, "warning")]
    yield [words(shorten(name_of(lds), width), bold=True, line=lds.line)]
    if lds.title and lds.title != lds.target:
        yield [words(shorten(lds.title, width))]
    yield [words(f"line {lds.line}", "muted", line=lds.line)]
    yield [words(lds.target), *assumed * lds.target_assumed]
    yield [words(block_in_words(lds)), *assumed * lds.block_assumed]


def totals(lds: KernelMap) -> Iterator[list[Run]]:
    """Bytes against the limit, occupancy and whether a compiler agrees, as phrases."""
    total, limit = lds.total_bytes, lds.limit_bytes
    if lds.static_bytes is None:
        yield [words("size unknown", "warning", True)]
        yield [words(f"limit {limit:,} B", "muted")]
        return
    if total is None:
        yield [words(f"{lds.static_bytes:,} B static + unknown dynamic", bold=True)]
        yield [words(f"limit {limit:,} B", "muted")]
    else:
        ink: Ink = "error" if total > limit else "text"
        passed = " + what the caller passes" * bool(lds.arguments)
        yield [
            words(f"{total:,}", ink, True),
            words(f" of {limit:,} B ({total / limit:.0%}){passed}"),
        ]
    if total is not None and total > limit:
        yield [words(f"✖ {total - limit:,} B too many to launch", "error")]
    elif fit := lds.occupancy:
        unit = find_target(lds.target).unit
        yield [words(f"{count(fit.workgroups_per_cu, 'workgroup')} per {unit}")]
        if fit.bytes_to_next:
            yield [words(f"{fit.bytes_to_next:,} B less fits {fit.workgroups_per_cu + 1}", "muted")]
        if unit != "SM":
            yield [words(f"{count(fit.waves_per_simd, 'wave')} per SIMD")]
        if lds.registers:
            yield [words(f"{lds.registers} VGPRs", "muted")]
    if lds.confirmed:
        yield [words("✔ confirmed", "good")]
    elif lds.buffers or not lds.phases:  # no rule of ldsx's places a producer's tensors
        yield [words("predicted", "muted")]


def relative_regions(lds: KernelMap) -> Iterator[Region]:
    """LDS that the caller passes in, each counted from its own start."""
    inks = buffer_inks(lds)
    for each in lds.arguments:
        used = [a for a in lds.accesses if a.relative_to == each.name and a.end is not None]
        start = min([0, *(a.start or 0 for a in used)])
        end = max([each.bytes or 0, *(a.end or 0 for a in used)])
        if end > start:
            sized = each.bytes == end - start
            label = f"{each.label}, base unknown"
            yield Region(
                start, end, label, "tint", inks[each.name], "", each.name, each.line, sized
            )


def _strip(
    lds: KernelMap, regions: list[Region], base: str | None, width: int, focus: Focus, most: int
) -> Iterator[Row]:
    """One address space: LDS itself, or the buffer `base` whose address is unknown."""
    window = (regions[0].start, regions[0].end) if base else focus.window
    stages = [] if base else stages_of(lds)
    edges = () if base else (lds.limit_bytes, *edges_of(stages if lds.phases else ()))
    scale = scale_for(regions, window, width - GUTTER, *edges)
    yield from top_rows(lds, regions, scale, base, bool(window), max(most, 3), focus.buffer)
    yield from _highlight(lds, regions, base, scale, focus)
    if not base:
        yield from lanes.overflow_rows(
            lds.total_bytes or lds.static_bytes or 0, lds.limit_bytes, scale
        )
        yield from lanes.view_rows(lds.views, buffer_inks(lds), scale, most, focus.buffer)
    transfers = [each for each in lds.transfers if each.relative_to == base]
    yield from lanes.transfer_rows(transfers, stages, buffer_inks(lds), scale, most, focus.line)


def top_rows(
    lds: KernelMap,
    regions: list[Region],
    scale: Scale,
    base: str | None,
    is_zoomed: bool,
    most: int,
    lit: str | None = None,
) -> Iterator[Row]:
    """The ruler, and under it the buffers, or the tensors over time."""
    phases = [] if base else phase_rows(lds, scale, most, lit)
    corner = "zoomed" if is_zoomed and not base else "bytes" * bool(phases)
    yield scale.ruler(gutter(corner), "+" if base and scale.start >= 0 else "")
    if not phases or len(regions) > 1:
        yield bar(regions, scale, gutter("relative" if base else "LDS"), lit)
    yield from phases


_VERBS = {"load": "reads", "store": "writes", "atomic": "updates", "transfer": "loads into"}


def _highlight(
    lds: KernelMap, regions: list[Region], base: str | None, scale: Scale, focus: Focus
) -> Iterator[Row]:
    accesses = [a for a in lds.accesses if a.line == focus.line and a.relative_to == base]
    spans = [(a.start, a.end) for a in accesses if a.start is not None and a.end is not None]
    ranges = list(focus.ranges) if focus.ranges and (spans or not (base or focus.line)) else spans
    said = f"line {focus.line} {_VERBS[accesses[0].kind]}" if spans else "bytes"
    if not ranges and focus.buffer:
        shared = lds.dynamic.names if lds.dynamic and focus.buffer in lds.dynamic.names else ()
        own = [r for r in regions if r.buffer in (focus.buffer, *shared)]
        view = next((v for v in lds.views if v.name == focus.buffer and not base), None)
        if own and not own[0].sized:
            where = f"{own[0].label}: size unknown"
            yield from lanes.marked_rows([(own[0].start, own[0].end)], scale, where, "text", None)
        elif own:
            ranges, said = [(own[0].start, own[0].end)], shorten(own[0].label, 24)
        elif view and view.offset is not None and view.bytes:
            ranges, said = [(view.offset, view.offset + view.bytes)], shorten(label_of(view), 24)
    if ranges:
        span = min(start for start, _ in ranges), max(end for _, end in ranges)
        size = sum(end - start for start, end in ranges)
        part = f"{size:,} B of " if focus.ranges and size < span[1] - span[0] else ""
        said += f" {part}{lanes.ranges_in_words([span], 1, '+' if base else '')}"
        yield from lanes.marked_rows(ranges, scale, said, "text", focus.line)
    elif reason := next((a.reason for a in accesses if a.reason), None):
        lead = " " * GUTTER + "? "
        yield from wrapped(reason, scale.width + GUTTER, "warning", lead, focus.line)
