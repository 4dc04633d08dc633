"""The figures under the map: every buffer, view, launch and direct load."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ldsx.base.plurals import count
from ldsx.base.settings import setting
from ldsx.draw.lanes import ranges_in_words
from ldsx.draw.picture import (
    Ink,
    Range,
    Row,
    Run,
    box,
    first_few,
    flowed,
    gap,
    one_line,
    shorten,
    width_of,
    words,
    wrapped,
)
from ldsx.draw.regions import Region, buffer_inks
from ldsx.maps import KernelMap, MappedBuffer, MappedTransfer

_SOURCES = {
    "launch": "sized by the launch",
    "ttg.shared": "sized by ttg.shared",
    "option": "size given by you",
}
_MOST_REASONS = 5
_MOST_LINES = 8


class _Entry(NamedTuple):
    swatch: Run
    label: str
    figures: tuple[str, str, str, str]
    """Offset, bytes, alignment and line."""
    note: str = ""
    ink: Ink = "text"
    line: int | None = None
    buffer: str | None = None


def table_rows(lds: KernelMap, regions: list[Region], width: int, lit: str | None) -> Iterator[Row]:
    entries = list(_entries(lds, regions))
    if entries:
        head = _Entry(gap(3), "", ("offset", "bytes", "align", "line"), ink="muted")
        yield from _aligned([head, *entries], width, lit)
    sentences = [*_launches(lds, width), *_transfers(lds, width), *_accesses(lds, width)]
    yield from [(), *sentences] if entries and sentences else sentences


def _figure(value: int | None, missing: str = "?") -> str:
    return missing if value is None else f"{value:,}"


def _of_buffer(each: MappedBuffer, swatch: Run, note: str, ink: Ink = "text") -> _Entry:
    figures = _figure(each.offset, "–"), _figure(each.bytes), str(each.align), str(each.line)
    return _Entry(swatch, each.label, figures, note, ink, each.line, each.name)


def _entries(lds: KernelMap, regions: list[Region]) -> Iterator[_Entry]:
    inks = buffer_inks(lds)
    by_offset = {each.offset: each for each in lds.buffers if each.bytes}
    views: dict[str, list[_Entry]] = defaultdict(list)
    for view in lds.views:
        figures = _figure(view.offset), _figure(view.bytes), "", str(view.line)
        entry = _Entry(
            gap(3), f"└ %{view.name}", figures, "", inks[view.name], view.line, view.name
        )
        views[view.buffer].append(entry)
    for region in regions:
        if region.shape == "block":
            each = by_offset[region.start]
            swatch = box(3, "block", region.ink, region.key, line=each.line, buffer=each.name)
            yield _of_buffer(each, swatch, each.note or "")
            yield from views.pop(each.name, ())
        elif region.label == "padding":
            figures = f"{region.start:,}", f"{region.end - region.start:,}", "", ""
            yield _Entry(box(3, "hatch", "faint"), "padding", figures, ink="muted")
    if dynamic := lds.dynamic:
        name = next(iter(dynamic.names), None)
        swatch = box(3, "tint", inks.get(name or "", "blue"), buffer=name)
        figures = _figure(dynamic.offset), _figure(dynamic.bytes), "", ""
        named = [each for each in dynamic.names if not each.isdecimal() and each != "dynamic"]
        unsized = f"no launch here gives its size; set one with {setting('dynamic')}"
        note = _SOURCES.get(dynamic.source, "") if dynamic.source else unsized
        note += f" (named {', '.join(named)})" * bool(named)
        yield _Entry(swatch, "dynamic", figures, note, buffer=name)
        yield from (entry for name in dynamic.names for entry in views.pop(name, ()))
    for each in lds.buffers:
        if each.offset is None or not each.bytes:
            yield _of_buffer(each, gap(3), each.note or "", "muted")
    for each in lds.arguments:
        swatch = box(3, "tint", inks[each.name], line=each.line, buffer=each.name)
        yield _of_buffer(each, swatch, "passed in, at an address that the file does not give")
    yield from (entry for rest in views.values() for entry in rest)
    for each in lds.private:
        yield _of_buffer(each, gap(3), "private to each thread: not LDS", "muted")


def _aligned(entries: list[_Entry], width: int, lit: str | None) -> Iterator[Row]:
    sizes = [max(len(entry.figures[i]) for entry in entries) + 2 for i in range(4)]
    names = min(max(width_of(entry.label) for entry in entries), max(8, width - sum(sizes) - 6), 44)
    for entry in entries:
        label = shorten(one_line(entry.label), names)
        is_lit = lit is not None and entry.buffer == lit
        figures = "".join(map(str.rjust, entry.figures, sizes))
        ink: Ink = "muted" if entry.ink == "muted" else "text"
        row = (
            entry.swatch,
            Run("▸" if is_lit else " ", bold=True),
            Run(label, entry.ink, bold=is_lit, line=entry.line, buffer=entry.buffer),
            gap(names - width_of(label)),
            Run(figures, ink, bold=is_lit, line=entry.line, buffer=entry.buffer),
        )
        if not entry.note:
            yield row
        elif 6 + names + len(figures) + width_of(entry.note) <= width:
            yield (*row, words(f"  {entry.note}", "muted"))
        else:
            yield row
            yield from wrapped(entry.note, width, "muted", " " * 6)


def _launches(lds: KernelMap, width: int) -> Iterator[Row]:
    if lds.dynamic or any(launch.dynamic_bytes for launch in lds.launches):
        for launch in lds.launches:
            given = launch.dynamic_bytes
            size = (
                "a dynamic size that is not constant" if given is None else f"{given:,} B dynamic"
            )
            yield from wrapped(f"launch on line {launch.line}: {size}", width, line=launch.line)


def _merged(ranges: tuple[Range, ...]) -> list[Range]:
    merged: list[Range] = []
    for start, end in ranges:
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _transfer_phrases(each: MappedTransfer) -> Iterator[list[Run]]:
    sign = "+" if each.relative_to else ""
    yield [words(f"↓ direct load on line {each.line}", line=each.line)]
    yield [words(f"{_figure(each.bytes_per_lane)} B a lane")]
    if each.start is None or each.end is None:
        yield [words("destination unknown", "warning")]
        return
    base = f" from {each.relative_to}" if each.relative_to else ""
    yield [words(ranges_in_words([(each.start, each.end)], 1, sign) + base)]
    waves = [_merged(ranges) for ranges in each.waves]
    if len(waves) > 2 and all(waves) and (apart := _common_shift(waves)) is not None:
        (start, end), *others = waves[0]
        if others:
            yield [words(f"w0 {ranges_in_words(waves[0], 2, sign)}", "muted")]
        size = f"{len(waves)} waves" + f" × {end - start:,} B" * (not others)
        spacing = f"{apart:,} apart" if apart else "all on the same bytes"
        yield [words(f"{size}, {spacing}", "muted")]
        return
    for wave, ranges in enumerate(waves):
        if ranges:
            yield [words(f"w{wave} {ranges_in_words(ranges, 2, sign)}", "muted")]


def _common_shift(waves: list[list[Range]]) -> int | None:
    """How far each wave's bytes lie past those of the wave before, if that is always the same."""
    apart = waves[1][0][0] - waves[0][0][0]
    moved = [[(a + n * apart, b + n * apart) for a, b in waves[0]] for n in range(len(waves))]
    return apart if apart >= 0 and moved == waves else None


def _transfers(lds: KernelMap, width: int) -> Iterator[Row]:
    for each in lds.transfers:
        for number, row in enumerate(flowed(_transfer_phrases(each), width - 2)):
            yield (gap(2), *row) if number else row


def _accesses(lds: KernelMap, width: int) -> Iterator[Row]:
    if not lds.accesses:
        return
    decided = sum(each.decided for each in lds.accesses)
    phrases = [f"{decided:,} of {count(len(lds.accesses), 'access', 'accesses')} decided"]
    if lds.touched_bytes is not None:
        phrases.append(f"all within the first {lds.touched_bytes:,} B")
    yield from flowed(([words(phrase, "muted")] for phrase in phrases), width)
    reasons: dict[str, list[int]] = defaultdict(list)
    for each in lds.accesses:
        if each.reason:
            reasons[each.reason].append(each.line)
    for reason, lines in list(reasons.items())[:_MOST_REASONS]:
        said = f"line{'s' * (len(lines) > 1)} {first_few(lines, _MOST_LINES)}: {reason}"
        yield from wrapped(said, width, "warning", "? ", lines[0])
    if len(reasons) > _MOST_REASONS:
        more = count(len(reasons) - _MOST_REASONS, "more reason")
        yield from wrapped(f"and {more}; see {setting('json')}", width, "warning", "? ")
