"""Tensors and their stages: who holds which bytes, and when."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ldsx.draw.picture import GUTTER, Row, Run, box, gutter, placed, shorten, words
from ldsx.draw.regions import buffer_inks
from ldsx.draw.scale import Scale
from ldsx.maps import KernelMap, MappedView

_MOST_STAGES = 4
"""An array with a longer first dimension is taken for one tile."""


class Stage(NamedTuple):
    """One stage of a tensor or an array, or all of one that has none."""

    start: int
    end: int
    label: str
    owner: str
    """The buffer or view, by name."""


def label_of(view: MappedView) -> str:
    return view.label or f"%{view.name}"


def tensors_of(lds: KernelMap) -> list[MappedView]:
    return [view for view in lds.views if view.live]


def stages_of(lds: KernelMap) -> list[Stage]:
    """Tensors may share bytes, so theirs may overlap."""
    found = [stage for view in tensors_of(lds) for stage in _stages_of_tensor(view)]
    for each in lds.buffers:
        if each.offset is not None and each.bytes:
            rows, *rest = each.shape or (1,)
            count = rows if rest and 0 < rows <= _MOST_STAGES else 1
            found += _split(
                each.offset, each.bytes, count, each.bytes // count, each.label, each.name
            )
    return found


def _stages_of_tensor(view: MappedView) -> Iterator[Stage]:
    if view.offset is not None and view.bytes:
        count, stride = (view.stages, view.stage_bytes) if view.stage_bytes else (1, view.bytes)
        yield from _split(view.offset, view.bytes, count, stride, label_of(view), view.name)


def _split(
    start: int, size: int, count: int, stride: int, label: str, owner: str
) -> Iterator[Stage]:
    for turn in range(count):
        end = start + size if turn == count - 1 else start + (turn + 1) * stride
        yield Stage(start + turn * stride, end, label + f"[{turn}]" * (count > 1), owner)


def edges_of(stages: Iterable[Stage]) -> set[int]:
    return {edge for stage in stages for edge in (stage.start, stage.end)}


def stages_at(stages: Iterable[Stage], start: int, end: int, views: Iterable[str]) -> list[Stage]:
    """Those that hold some of these bytes. `views` settles which tensor has them at the time."""
    here = [each for each in stages if each.start < end and start < each.end]
    return [each for each in here if each.owner in views] or here


def phase_rows(lds: KernelMap, scale: Scale, most: int, lit: str | None = None) -> list[Row]:
    """A row for each set of tensors that are live together, so a column shows who reuses it."""
    views, inks, rows = {view.name: view for view in lds.views}, buffer_inks(lds), []
    for phase in lds.phases:
        runs: list[tuple[int, Run]] = []
        for view in (views[name] for name in phase.views if name in views):
            for stage in _stages_of_tensor(view):
                if not (cells := scale.cells(stage.start, stage.end)):
                    continue
                size = f"{stage.end - stage.start:,} B"
                labels = (
                    f"{stage.label} · {size}",
                    stage.label,
                    shorten(stage.label, max(len(cells), 4)),
                )
                run = box(
                    len(cells),
                    "tint" if view.scratch else "block",
                    inks[view.name],
                    labels,
                    fill="" if view.scratch else "█▓"[len(runs) % 2],
                    bold=view.name == lit,
                    line=view.line,
                    tip=f"{stage.label}: bytes {stage.start:,}..{stage.end:,}, in {phase.label}",
                    buffer=view.name,
                )
                runs.append((cells.start, run))
        if runs:
            lines = phase.label.rpartition(" ")[2]
            label = f"L{lines}" if len(lines) < GUTTER - 1 else lines
            rows.append((lit in phase.views, placed(runs, gutter(label))))
    kept = sorted(sorted(range(len(rows)), key=lambda at: not rows[at][0])[:most])
    more = [(*gutter(), words(f"… and {len(rows) - most:,} more rows", "muted"))]
    return [rows[at][1] for at in kept] + more * (len(rows) > most)
