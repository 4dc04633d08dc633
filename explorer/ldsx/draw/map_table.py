"""The figures under the map: every buffer, view, launch and direct load."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from ldsx.base.origins import Origin
from ldsx.base.plurals import count
from ldsx.base.settings import setting
from ldsx.draw.batches import MOST_ALONE, Batch, batches_of, merged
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
from ldsx.draw.stages import Stage, label_of, stages_at, stages_of
from ldsx.maps import KernelMap, MappedBuffer, MappedTransfer, MappedView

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
    note = " · ".join(filter(None, (note, _source_of(each.origin, each.line))))
    return _Entry(swatch, each.label, figures, note, ink, each.line, each.name)


def _source_of(origin: Origin | None, line: int) -> str:
    """Nothing where the map's lines are the source's own already."""
    return f"{PurePath(origin.file).name}:{origin.line}" if origin and origin.line != line else ""


def _of_view(view: MappedView, ink: Ink) -> _Entry:
    figures = _figure(view.offset), _figure(view.bytes), "", str(view.line)
    if not view.live:
        return _Entry(gap(3), f"└ {label_of(view)}", figures, "", ink, view.line, view.name)
    facts = (
        f"{'×'.join(map(str, view.shape or ()))} {view.element or ''}".strip(),
        view.layout,
        view.scratch and f"scratch of {view.scratch}",
        _source_of(view.origin, view.line),
    )
    swatch = box(3, "tint" if view.scratch else "block", ink, line=view.line, buffer=view.name)
    note = " · ".join(filter(None, facts))
    return _Entry(swatch, label_of(view), figures, note, "text", view.line, view.name)


def _entries(lds: KernelMap, regions: list[Region]) -> Iterator[_Entry]:
    inks = buffer_inks(lds)
    by_offset = {each.offset: each for each in lds.buffers if each.bytes}
    views: dict[str, list[_Entry]] = defaultdict(list)
    for view in lds.views:
        entry, own = _of_view(view, inks[view.name]), views[view.buffer]
        if not view.live or all(each[1:4] != entry[1:4] for each in own):
            own.append(entry)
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
        if not (lds.phases and dynamic.source):  # its tensors say more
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


def _transfer_phrases(each: MappedTransfer) -> Iterator[list[Run]]:
    sign = "+" if each.relative_to else ""
    yield [words(f"↓ direct load on line {each.line}", line=each.line)]
    yield [words(f"{_figure(each.bytes_per_lane)} B a lane")]
    if each.start is None or each.end is None:
        yield [words("destination unknown", "warning")]
        return
    base = f" from {each.relative_to}" if each.relative_to else ""
    yield [words(ranges_in_words([(each.start, each.end)], 1, sign) + base)]
    waves = [merged(ranges) for ranges in each.waves]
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
    sentences = list(map(_transfer_phrases, lds.transfers))
    if len(sentences) > MOST_ALONE:
        stages = stages_of(lds)
        sentences = [_batch_phrases(each, stages) for each in batches_of(lds.transfers)]
    # A function that is inlined twice says the same twice.
    for phrases in dict.fromkeys(tuple(map(tuple, each)) for each in sentences):
        for number, row in enumerate(flowed(phrases, width - 2)):
            yield (gap(2), *row) if number else row


def _batch_phrases(batch: Batch, stages: list[Stage]) -> Iterator[list[Run]]:
    first, lines, stretches = batch.loads[0], batch.lines, batch.stretches
    if len(batch.loads) == 1:
        yield from _transfer_phrases(first)
        return
    where = f"lines {lines[0]}-{lines[-1]}" if lines[1:] else f"line {lines[0]}"
    yield [words(f"↓ {len(batch.loads)} direct loads on {where}", line=first.line)]
    if not stretches:
        yield [words("destination unknown", "warning")]
    else:
        yield [words(f"{_figure(first.bytes_per_lane)} B a lane")]
        base = f" from {first.relative_to}" if first.relative_to else ""
        yield [words(ranges_in_words(stretches, 2, "+" * bool(base)) + base)]
        filled = (s.label for at in stretches for s in stages_at(stages, *at, first.views))
        if not base and (names := list(dict.fromkeys(filled))):
            yield [words(first_few(names, 4))]
    if source := _source_of(first.origin, first.line):
        yield [words(source, "muted")]


def _accesses(lds: KernelMap, width: int) -> Iterator[Row]:
    if not lds.accesses:
        return
    decided = sum(each.decided for each in lds.accesses)
    phrases = [f"{decided:,} of {count(len(lds.accesses), 'access', 'accesses')} decided"]
    if decided < len(lds.accesses):  # a proof, which `check` counts, may yet decide the rest
        phrases[0] += " in the run that is drawn"
    if lds.touched_bytes is not None:
        phrases.append(f"all within the first {lds.touched_bytes:,} B")
    yield from flowed(([words(phrase, "muted")] for phrase in phrases), width)
    reasons: dict[str, list[int]] = defaultdict(list)
    for each in lds.accesses:
        if each.reason:
            reasons[each.reason].append(each.line)
    for reason, repeated in list(reasons.items())[:_MOST_REASONS]:
        lines = sorted(set(repeated))
        said = f"line{'s' * (len(lines) > 1)} {first_few(lines, _MOST_LINES)}: {reason}"
        yield from wrapped(said, width, "warning", "? ", lines[0])
    if len(reasons) > _MOST_REASONS:
        more = count(len(reasons) - _MOST_REASONS, "more reason")
        yield from wrapped(f"and {more}; see {setting('json')}", width, "warning", "? ")
