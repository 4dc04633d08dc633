"""The stretches of a kernel's LDS, end to end, and the bar that shows them."""

from __future__ import annotations

from string import ascii_letters

from ldsx.base.records import record
from ldsx.draw.picture import HUES, Ink, Range, Row, Run, Shape, box, placed, shorten
from ldsx.draw.scale import Scale
from ldsx.maps import KernelMap

_UNSIZED = 256


@record()
class Region:
    start: int
    end: int
    label: str
    shape: Shape
    ink: Ink
    key: str = ""
    """One letter, which stands for the name where that does not fit."""
    buffer: str | None = None
    line: int | None = None
    sized: bool = True
    """False where `end` is only how far it is drawn."""


def buffer_inks(lds: KernelMap) -> dict[str, Ink]:
    """The colour of each buffer and view, by name."""
    static = sorted(lds.buffers, key=lambda buffer: (buffer.offset is None, buffer.offset))
    names = [each.name for each in (*static, *lds.arguments)]
    inks = {name: HUES[i % len(HUES)] for i, name in enumerate(names)}
    inks |= dict.fromkeys(lds.dynamic.names if lds.dynamic else (), HUES[len(names) % len(HUES)])
    tensors = [view for view in lds.views if view.live and not view.scratch]
    turns = {
        label: i for i, label in enumerate(dict.fromkeys(v.label for v in tensors), len(names))
    }
    views: dict[str, Ink] = {
        view.name: "muted" if view.scratch else inks.get(view.buffer, "muted") for view in lds.views
    }
    return views | {view.name: HUES[turns[view.label] % len(HUES)] for view in tensors} | inks


def regions_of(lds: KernelMap) -> list[Region]:
    """Buffers, padding, the dynamic region, and whatever is touched past them all."""
    inks = buffer_inks(lds)
    regions: list[Region] = []
    end = 0
    static = [(b.offset, b.bytes, b) for b in lds.buffers if b.offset is not None and b.bytes]
    for i, (offset, size, each) in enumerate(sorted(static, key=lambda each: each[0])):
        if offset > end:
            regions.append(Region(end, offset, "padding", "hatch", "faint"))
        key, end = ascii_letters[i : i + 1] or "*", offset + size
        regions.append(
            Region(offset, end, each.label, "block", inks[each.name], key, each.name, each.line)
        )
    if lds.static_bytes and lds.static_bytes > end:
        # Past the buffers that the source names, the compiler may have added its own.
        regions.append(Region(end, lds.static_bytes, "padding", "hatch", "faint"))
        end = lds.static_bytes
    reach = max((a.end or 0 for a in lds.accesses if not a.relative_to), default=0)
    if lds.dynamic and lds.dynamic.offset is not None:
        name = next(iter(lds.dynamic.names), None)
        ink, given = inks.get(name or "", "blue"), lds.dynamic.bytes
        reach = max([reach, *((v.offset or 0) + (v.bytes or 0) for v in lds.views)])
        start = lds.dynamic.offset
        end = start + (
            max(reach - start, 0) or max(start // 4, _UNSIZED) if given is None else given
        )
        if end > start:
            regions.append(
                Region(start, end, "dynamic", "tint", ink, "░", name, None, given is not None)
            )
    if reach > end and not lds.unknown:
        # A wild address would shrink all the rest to nothing.
        shown = min(reach, max(4 * end, lds.limit_bytes))
        regions.append(Region(end, shown, "not allocated", "hatch", "error", sized=shown == reach))
    return regions


def extent_of(lds: KernelMap) -> Range:
    """The bytes that the map shows when it is not zoomed."""
    regions = regions_of(lds)
    return 0, regions[-1].end if regions else 0


def scale_for(regions: list[Region], window: Range | None, columns: int, *more: int) -> Scale:
    edges = (*(region.start for region in regions), *more)
    return Scale(window or (0, regions[-1].end), columns, edges)


def bar(regions: list[Region], scale: Scale, start: tuple[Run, ...], lit: str | None = None) -> Row:
    runs = []
    blocks = 0
    for each in regions:
        if cells := scale.cells(each.start, each.end):
            size = f"{each.end - each.start:,} B" if each.sized else "size unknown"
            labels = [f"{each.label} · {size}", each.label, each.key.strip("░")]
            if each.shape == "hatch":  # its words need some hatching around them
                labels = [label for label in labels[:2] if len(label) + 4 <= len(cells)]
            elif len(cells) > 9:
                labels.insert(2, shorten(each.label, len(cells) - 2))
            blocks += each.shape == "block"
            where = f"{each.start:,}..{each.end:,}" if each.sized else f"from {each.start:,}"
            run = box(
                len(cells),
                each.shape,
                each.ink,
                labels,
                fill="▓" if each.shape == "block" and blocks % 2 == 0 else "",
                bold=lit is not None and each.buffer == lit,
                line=each.line,
                tip=f"{each.label}: bytes {where} ({size})",
                buffer=each.buffer,
            )
            runs.append((cells.start, run))
    return placed(runs, start)
