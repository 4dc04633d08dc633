"""The timeline: which bytes each wave reads, writes and still has in flight, barrier by barrier."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ldsx.base import plurals
from ldsx.base.findings import Finding
from ldsx.draw.lanes import marked_rows
from ldsx.draw.lds_map import name_of, relative_regions, top_rows
from ldsx.draw.picture import (
    GUTTER,
    MARKS,
    MIN_WIDTH,
    SEVERITY_INKS,
    Picture,
    Range,
    Row,
    box,
    first_few,
    flowed,
    gutter,
    words,
    wrapped,
)
from ldsx.draw.regions import regions_of, scale_for
from ldsx.draw.scale import Scale
from ldsx.draw.stages import edges_of, stages_of
from ldsx.draw.touched import FARTHEST, OpLines, merged, own_lines
from ldsx.draw.wave_rows import FAULT, FLYING, KINDS, Cells, WaveRows, key_of
from ldsx.kernels.naming import arguments_of
from ldsx.maps import KernelMap
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Footprint
from ldsx.trace.ordering import Flight

_MOST_PHASES, _ROWS_BELOW = 3, 4


def intervals_in(analysis: Analysis) -> int:
    """How many stretches the barriers cut the run into."""
    return analysis.ordering.intervals


def interval_of(analysis: Analysis, line: int, lines: OpLines | None = None) -> int | None:
    """The first interval in which the access or barrier on a line runs."""
    lines, ordering = lines or own_lines(analysis), analysis.ordering
    ops = set(lines.accesses_on(line))
    first = next((min(each.first) for each in ordering.flights if each.access.op in ops), None)
    signals = (barrier.op for _, barrier in ordering.barriers if barrier.signals)
    if first is None:
        return next((number for number, op in enumerate(signals) if lines.line(op) == line), None)
    return first


def shows_bytes(finding: Finding) -> bool:
    """Its witness has threads and bytes, and not only the values that bring it about."""
    return bool(finding.witness and finding.witness.threads)


def draw_timeline(
    analysis: Analysis,
    lds: KernelMap,
    width: int = 100,
    *,
    first: int | None = None,
    count: int = 4,
    finding: Finding | None = None,
    window: Range | None = None,
    height: int = 0,
    lines: OpLines | None = None,
) -> Picture:
    """`count` intervals from `first`; by default from the start, or around a finding's witness.

    `lds` is the analysis's own map, on `lines`. Further intervals are drawn while they fit in
    `height` rows.
    """
    width, lines = max(width, MIN_WIDTH), lines or own_lines(analysis)
    witness = finding.witness if finding and shows_bytes(finding) else None
    title = f"The timeline of {name_of(lds)}"
    regions, relative = regions_of(lds), list(relative_regions(lds))
    named = [each for each in relative if witness and each.buffer == witness.buffer]
    base = None
    if named or (relative and not regions):
        regions = (named or relative)[:1]
        base, window = regions[0].buffer, (regions[0].start, regions[0].end)
    if not regions or not lds.accesses:
        return Picture(
            tuple(wrapped(lds.unknown or "Nothing accesses LDS.", width, "muted")), title
        )
    if regions[-1].end > FARTHEST:
        return Picture(tuple(wrapped("The buffers are too large to draw.", width, "muted")), title)
    edges = (witness.start, witness.end) if witness else ()
    stages = [] if base else stages_of(lds)
    scale = scale_for(regions, window, width - GUTTER, *edges, *edges_of(stages))
    total = intervals_in(analysis)
    fault = None
    if finding and witness:
        fault = (
            interval_of(analysis, finding.line, lines)
            if witness.interval is None
            else witness.interval
        )
    if first is None:
        first = min((fault or 0) - (count > 1), total - count)
    first = min(max(first, 0), total - 1)
    stop = min(first + max(count, height // 2), total)
    rows = list(top_rows(lds, regions, scale, base, bool(window), _MOST_PHASES))
    painter, waves = _Painter(analysis, lines, scale, base), WaveRows(lds, stages, scale)
    flights = [
        each
        for each in analysis.ordering.flights
        if min(each.first) < stop and max(each.last) >= first
    ]
    painted = {interval: painter.paint(flights, interval) for interval in range(first, stop)}
    by_stage = any(waves.is_speckled(marks) for marks, _ in painted.values())
    for interval, (marks, doers) in painted.items():
        if by_stage:
            marks, doers = waves.coarsened(marks, doers)
        if witness and interval == fault:
            cells = scale.cells(witness.start, witness.end)
            marks[list(witness.waves), cells.start : cells.stop] |= FAULT
        own = [_opening(analysis, lines, interval, total, width), *waves.rows(marks, doers)]
        if interval >= first + count and len(rows) + len(own) + _ROWS_BELOW > height:
            stop = interval
            break
        rows += own
        if finding and witness and interval == fault:
            who = zip(witness.threads, witness.waves, strict=False)
            said = f"bytes {witness.start:,}..{witness.end:,}: " + " and ".join(
                f"thread {thread} (w{wave})" for thread, wave in who
            )
            ink = SEVERITY_INKS[finding.severity]
            span = [(witness.start, witness.end)]
            rows += marked_rows(span, scale, said.removesuffix(": "), ink, finding.line)
            said = f"{finding.code}: {finding.message}"
            rows += wrapped(
                said, width, ink, f"{MARKS[finding.severity]} ".rjust(GUTTER), finding.line
            )
    rows.append(())
    rows += flowed(key_of(scale), width, "  ")
    rows += (
        row
        for note in _caveats(analysis, painter, total - stop, by_stage)
        for row in wrapped(note, width, "muted")
    )
    return Picture(tuple(rows), title)


class _Painter:
    def __init__(self, analysis: Analysis, lines: OpLines, scale: Scale, base: str | None) -> None:
        self._lines = lines
        self._analysis, self._scale, self._base = analysis, scale, base
        self._wave = analysis.kernel.target.wave
        self._shape = analysis.kernel.waves, scale.width
        self._covers: dict[Footprint, NDArray[np.bool_] | None] = {}
        self.left_out: set[int] = set()

    def paint(self, flights: list[Flight], interval: int) -> tuple[Cells, Cells]:
        """By wave and column: what is done there, and the last source line that does it."""
        marks, lines = np.zeros(self._shape, np.int64), np.zeros(self._shape, np.int64)
        alike = {
            (each.access.footprint, each.access.kind, each.first, each.last): each.access
            for each in flights
            if min(each.first) <= interval <= max(each.last)
        }
        for (footprint, kind, first, last), access in alike.items():
            line = self._lines.line(access.op)
            cover = self._cover(footprint) if footprint and not access.sampled else None
            if cover is None:
                self.left_out |= {line} if footprint or access.unknown else set()
                continue
            starts = np.array(first)[:, None]
            here = cover & (starts <= interval) & (np.array(last)[:, None] >= interval)
            later = FLYING if kind == "transfer" else KINDS[kind]
            marks |= here * np.where(starts == interval, KINDS[kind], later)
            lines[here] = line
        return marks, lines

    def _cover(self, footprint: Footprint) -> NDArray[np.bool_] | None:
        if footprint not in self._covers:
            self._covers[footprint] = self._find_cover(footprint)
        return self._covers[footprint]

    def _find_cover(self, footprint: Footprint) -> NDArray[np.bool_] | None:
        scale, buffer = self._scale, footprint.buffer
        base = self._analysis.base_of(buffer)
        if self._base:
            base = 0 if buffer and buffer.name == self._base else None
        if base is None:
            return None
        starts = footprint.offsets + base
        seen = (starts < scale.end) & (starts + footprint.width > scale.start)
        if not seen.any():
            return np.zeros(self._shape, np.bool_)
        # Each wave's bytes get a stretch of their own, so that one pass merges them all.
        stretch = scale.end - scale.start + 1
        shift = footprint.threads[seen] // self._wave * stretch - scale.start
        ends = (starts[seen] + footprint.width).clip(max=scale.end)
        starts, ends = merged(starts[seen].clip(scale.start) + shift, ends + shift)
        waves = starts // stretch
        low, high = (
            np.interp(at - waves * stretch + scale.start, scale.edges, scale.columns)
            for at in (starts, ends)
        )
        left, right = (low + 0.5).astype(np.int64), (high + 0.5).astype(np.int64)
        left = np.where(left == right, ((low + high) / 2).astype(np.int64), left)
        right = np.maximum(right, left + 1)
        steps = np.zeros((self._shape[0], scale.width + 1), np.int64)
        np.add.at(steps, (waves, left), 1)
        np.add.at(steps, (waves, right), -1)
        cover: NDArray[np.bool_] = steps.cumsum(axis=1)[:, :-1] > 0
        return cover


def _opening(analysis: Analysis, lines: OpLines, interval: int, total: int, width: int) -> Row:
    signals = [barrier for _, barrier in analysis.ordering.barriers if barrier.signals]
    said, line = "start", None
    if 0 < interval <= len(signals):
        barrier = signals[interval - 1]
        line = lines.line(barrier.op)
        trip = f", iteration {', '.join(map(str, barrier.iteration))}" * bool(barrier.iteration)
        said = f"barrier on line {line}{trip}"
    said = f" {said} "[: width - GUTTER - 3]
    return (
        *gutter(f"{interval + 1}/{total}"),
        box(2, "rule", "faint"),
        words(said, "text", line=line),
        box(width - GUTTER - 2 - len(said), "rule", "faint"),
    )


def _caveats(analysis: Analysis, painter: _Painter, later: int, by_stage: bool) -> Iterator[str]:
    if by_stage:
        yield "A box is a stretch in which those waves work; zoom in for each wave's own bytes."
    if later:
        yield f"{plurals.count(later, 'more interval')} after these."
    if painter.left_out:
        listed = first_few(sorted(painter.left_out), 8)
        yield f"Not drawn, as the address is unknown or counts from another base: line {listed}."
    if analysis.samples:
        names = arguments_of(analysis.kernel)
        values = [f"{names.get(e.name, f'%{e.name}')} = {e.value}" for e in analysis.samples]
        yield f"Traced with sample values: {first_few(values, 6)}."
    if analysis.capped:
        yield "The trace stops early, at ldsx's cap on work."
