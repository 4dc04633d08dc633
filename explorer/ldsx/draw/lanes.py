"""The rows under the map's bar: views, direct loads, overflow and highlighted bytes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from ldsx.base.plurals import count
from ldsx.draw.batches import MOST_ALONE, Batch, batches_of
from ldsx.draw.picture import HUES, Ink, Range, Row, Run, box, gutter, numbered, placed, words
from ldsx.draw.scale import Scale
from ldsx.draw.stages import Stage, label_of, stages_at
from ldsx.maps import MappedTransfer, MappedView

_Placed = list[tuple[int, Run]]
_NARROWEST_WAVE, _MOST_BY_WAVE = 3, 8


def _packed(items: Iterable[tuple[int, _Placed]]) -> list[tuple[list[int], _Placed]]:
    """Each line's runs, on the first row that has room for them."""
    rows: list[tuple[list[int], _Placed]] = []
    taken: list[int] = []
    for line, runs in items:
        mask = sum(((1 << len(run.text)) - 1) << column for column, run in runs)
        at = next((i for i, other in enumerate(taken) if not other & mask), len(rows))
        if at == len(rows):
            rows.append(([], []))
            taken.append(0)
        rows[at][0].append(line)
        rows[at][1].extend(runs)
        taken[at] |= mask
    return rows


def _more(hidden: int, what: str) -> list[Row]:
    return [(*gutter(), words(f"… and {hidden:,} more {what}", "muted"))] if hidden else []


def view_rows(
    views: Sequence[MappedView], inks: dict[str, Ink], scale: Scale, most: int, lit: str | None
) -> list[Row]:
    items = []
    for view in sorted(views, key=lambda view: view.name != lit):
        if view.offset is None or not view.bytes or view.live:
            continue
        if cells := scale.cells(view.offset, view.offset + view.bytes):
            name = label_of(view)
            run = box(
                len(cells),
                "span",
                inks[view.name],
                (name,),
                bold=view.name == lit,
                line=view.line,
                tip=f"{name}: bytes {view.offset:,}..{view.offset + view.bytes:,}",
                buffer=view.name,
            )
            items.append((view.line, [(cells.start, run)]))
    rows = _packed(items)
    shown = [placed(runs, gutter("" if i else "views")) for i, (_, runs) in enumerate(rows[:most])]
    return shown + _more(sum(len(lines) for lines, _ in rows[most:]), "views")


def _stretches(transfer: MappedTransfer, scale: Scale) -> list[tuple[range, set[int]]]:
    """Each run of columns, with the waves that write there."""
    owners: list[set[int]] = [set() for _ in range(scale.width)]
    for wave, ranges in enumerate(transfer.waves):
        for column in {column for each in ranges for column in scale.cells(*each)}:
            owners[column].add(wave)
    runs = (
        (list(columns), waves) for waves, columns in groupby(range(scale.width), owners.__getitem__)
    )
    return [(range(columns[0], columns[-1] + 1), waves) for columns, waves in runs if waves]


def _wave_box(transfer: MappedTransfer, width: int, waves: set[int], prefix: str) -> Run:
    first, names, alone = min(waves), numbered(waves), len(waves) == 1
    listed = f": {ranges_in_words(transfer.waves[first], 4)}" if alone else ""
    return box(
        width,
        "tint",
        HUES[first % len(HUES)] if alone else "muted",
        (prefix + names, names, "+" * (not alone)),
        fill=names if len(names) == 1 and not prefix and width < 5 else "░▒"[first % 2],
        line=transfer.line,
        tip=f"line {transfer.line}, wave {names}{listed}",
    )


def transfer_rows(
    transfers: Sequence[MappedTransfer],
    stages: Sequence[Stage],
    inks: dict[str, Ink],
    scale: Scale,
    most: int,
    lit: int | None,
) -> list[Row]:
    """A row for each direct load and its waves, or where those are too fine for each batch.

    When there are over `most`, they share rows.
    """
    seen = [t for t in transfers if t.start is not None and scale.cells(t.start, t.end or 0)]
    found = [(each, _stretches(each, scale)) for each in seen[: _MOST_BY_WAVE + 1]]
    whole = [len(c) for _, own in found for c, _ in own if c.start and c.stop < scale.width]
    is_fine = min(whole, default=scale.width) < _NARROWEST_WAVE
    in_batches = len(seen) > _MOST_BY_WAVE or (
        is_fine and (len(seen) > MOST_ALONE or min(whole) < 2)
    )
    prefix = "w" * (in_batches or all(size >= 4 for size in whole))
    if in_batches:
        batches = [(each, _batch_boxes(each, stages, inks, scale)) for each in batches_of(seen)]
        items = [(lit if lit in each.lines else each.lines[0], runs) for each, runs in batches]
    else:
        items = [
            (each.line, [(c.start, _wave_box(each, len(c), waves, prefix)) for c, waves in own])
            for each, own in found
        ]
    items = list({(line, *runs): (line, runs) for line, runs in items if runs}.values())
    # One line of a source may fill each stage in turn.
    by_line: dict[int, list[tuple[int, _Placed]]] = {}
    for item in items:
        by_line.setdefault(item[0], []).append(item)
    rows = [row for same in by_line.values() for row in _packed(same)]
    if len(rows) > (min(most, MOST_ALONE) if in_batches else most):
        rows = _packed(items)
        if len(rows) > most:
            rows = _packed(sorted(items, key=lambda item: item[0] != lit))
    shown = [
        placed(runs, gutter(f"↓ {own[0]}" + f"+{len(set(own)) - 1}" * (len(set(own)) > 1), own[0]))
        for own, runs in rows[:most]
    ]
    shown += _more(
        sum(len(lines) for lines, _ in rows[most:]), "batches" if in_batches else "direct loads"
    )
    if shown and not prefix and len(rows) < most:
        shown.append((*gutter(), words("each digit is a wave", "muted")))
    return shown


def _batch_boxes(
    batch: Batch, stages: Sequence[Stage], inks: dict[str, Ink], scale: Scale
) -> _Placed:
    """One for each stage that it fills, or for each stretch of bytes that have no name."""
    first, loads, runs = batch.loads[0], count(len(batch.loads), "load"), []
    line = first.line
    for start, end in batch.stretches:
        for stage in stages_at(stages, start, end, first.views) or [Stage(start, end, "", "")]:
            low, high = max(start, stage.start), min(end, stage.end)
            if cells := scale.cells(low, high):
                name = f"↓ {stage.label}".rstrip()
                labels = f"{name} {loads}, line {line}", f"{name} {loads}", name, "↓"
                tip = f"{loads} from line {line} write bytes {low:,}..{high:,}"
                ink = inks.get(stage.owner, "purple")
                runs.append((cells.start, box(len(cells), "tint", ink, labels, line=line, tip=tip)))
    return runs


def overflow_rows(total: int, limit: int, scale: Scale) -> Iterator[Row]:
    if cells := scale.cells(limit, total):
        said = f"{total - limit:,} B over the limit"
        runs = [(cells.start, box(len(cells), "hatch", "error", tip=said))]
        runs += _beside(cells.start, cells.stop, words(f"✖ {said}", "error", True), scale)
        if len(runs) == 1:
            runs = [(cells.start, box(len(cells), "hatch", "error", (said,), bold=True))]
        yield placed(runs, gutter("overflow", ink="error"))


def marked_rows(
    ranges: Iterable[Range], scale: Scale, said: str, ink: Ink, line: int | None
) -> Iterator[Row]:
    """A mark under some bytes, with words beside them or below them."""
    columns = sorted({column for each in ranges for column in scale.cells(*each)})
    note = words(said, ink, line=line)
    if not columns:
        yield (*gutter(), words(f"{said} (out of view)", "muted", line=line))
        return
    beside = _beside(columns[0], columns[-1] + 1, note, scale)
    groups = [list(group) for _, group in groupby(enumerate(columns), lambda c: c[1] - c[0])]
    inside = not beside and len(groups) == 1 and len(columns) >= len(said) + 4
    marks = [(g[0][1], box(len(g), "mark", ink, [said] * inside, line=line)) for g in groups]
    yield placed([*marks, *beside], gutter())
    if not (beside or inside):
        yield (*gutter(), note)


def _beside(left: int, right: int, note: Run, scale: Scale) -> _Placed:
    size = len(note.text) + 1
    if right + size <= scale.width:
        return [(right + 1, note)]
    return [(left - size, note)] if left >= size else []


def ranges_in_words(ranges: Sequence[Range], most: int, sign: str = "") -> str:
    listed = ", ".join(f"{sign}{start:,}..{sign}{end:,}" for start, end in ranges[:most])
    return listed + f" and {len(ranges) - most:,} more" * (len(ranges) > most)
