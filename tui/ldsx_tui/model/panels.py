"""The map, the banks and the timeline for the cursor's op.

What needs the evaluator is reached as `draw.NAME`, so that the first paint does not wait for it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import zip_longest
from typing import TYPE_CHECKING

from ldsx import Document, Finding, Fix, KernelMap, assist, draw
from ldsx.draw import Focus, draw_map, totals
from ldsx.draw.picture import Picture, Range, Row, flowed, gap, row_width, wrapped
from ldsx_tui.model.page_maps import PageMap, buffer_declared, lines_using, mapped_line, page_lines
from ldsx_tui.model.step_details import step_rows

if TYPE_CHECKING:
    from ldsx.assist import PlacedKernel

_SIDE_BY_SIDE = 150
_MOST_LINES_FIXED_UNASKED = 10_000


@dataclass(frozen=True, slots=True)
class PanelRequest:
    page_map: PageMap
    findings: Sequence[Finding]
    """The kernel's own."""
    tab: str
    width: int
    height: int
    line: int
    buffer: str | None = None
    window: Range | None = None
    wave: int | None = None
    turn: int | None = None
    """The execution whose banks are drawn, or the timeline's first interval."""
    with_fix: bool = False


@dataclass(frozen=True, slots=True)
class Panel:
    picture: Picture
    line: int | None = None
    """The cursor's op, as the map numbers it."""
    lit: frozenset[int] = frozenset()
    """The lines that use the selected buffer."""
    centre: int | None = None
    """The first byte that is selected."""
    wave: int = 0
    turn: int = 0
    turns: int = 1
    has_fix: bool = False


def make_panel(request: PanelRequest) -> Panel:
    page_map, width = request.page_map, request.width
    lds, placed = page_map.lds, page_map.placed
    if request.tab == "step":
        return Panel(Picture(tuple(step_rows(page_map.page, width))))
    if lds is None or placed is None:
        return Panel(Picture(tuple(wrapped(page_map.problem, width, "warning", "? "))))
    line = mapped_line(page_map, request.line)
    buffer = request.buffer or (
        buffer_declared(lds, line)
        if page_map.declares_buffers and line not in page_map.accesses
        else None
    )
    lit = frozenset(page_lines(page_map, lines_using(lds, buffer)) if buffer else ())
    access = page_map.accesses.get(line or 0)
    offsets = [(each.offset, each.name) for group in (lds.buffers, lds.views) for each in group]
    centre = next((at for at, name in offsets if name == buffer), access.start if access else None)
    panel = Panel(Picture(()), line, lit, centre)
    if request.tab == "banks":
        return _banks(request, placed, panel)
    if request.tab == "timeline":
        return _timeline(request, placed, panel)
    if request.tab != "map":
        return panel
    focus = Focus(request.window, buffer)
    if access and not buffer:
        exact = () if page_map.of_source else placed.focus(access.line).ranges
        focus = Focus(request.window, None, access.line, exact)
    return replace(panel, picture=_map(lds, focus, request))


def _map(lds: KernelMap, focus: Focus, request: PanelRequest) -> Picture:
    lanes = max(2, (request.height - 5) // 2)
    drawn = draw_map(lds, request.width, focus, heading=False, most_lanes=lanes)
    rows = [*flowed(totals(lds), request.width), *drawn.rows]
    return Picture(tuple(row for row in rows if row or len(rows) <= request.height), drawn.title)


def _banks(request: PanelRequest, placed: PlacedKernel, panel: Panel) -> Panel:
    accesses = request.page_map.accesses
    if not accesses:
        reason = request.page_map.lds and request.page_map.lds.unknown
        return replace(
            panel, picture=draw.draw_banks(reason or "Nothing accesses LDS.", request.width)
        )
    line = min(accesses, key=lambda each: abs(each - (panel.line or 0)))
    use = placed.banks(line, request.wave, request.turn)
    if isinstance(use, str):
        return replace(panel, picture=draw.draw_banks(use, request.width))
    conflicts = [each for each in request.findings if each.code == "bank-conflict"]
    finding = next((each for each in conflicts if line in lines_of(each)), None)
    is_quick = len(request.page_map.span) <= _MOST_LINES_FIXED_UNASKED and not (
        placed.placers or placed.kernel.is_machine_code
    )
    finding, document = finding if is_quick else None, placed.document
    fixes = _fixes_for(document, finding) if finding and request.with_fix else []
    panel = replace(panel, wave=use.wave, turn=use.execution, has_fix=bool(finding))
    if not fixes:
        picture = draw.draw_banks(use, request.width, depth=_depth(use, request.height - 5))
        return replace(panel, picture=picture)
    after = assist.banks_after(document, placed.kernel, fixes[0], use)
    rows = _before_and_after(use, after, fixes[0], request)
    return replace(panel, picture=Picture(tuple(rows), f"The banks on line {line}, and their fix"))


def lines_of(finding: Finding) -> tuple[int, ...]:
    return finding.line, *(each.line for each in finding.related)


@lru_cache(maxsize=2)
def _fixes_for(document: Document, finding: Finding) -> list[Fix]:
    return document.fixes(finding)


def _depth(use: draw.BankUse, rows: int) -> int:
    return max(2, rows // max(1, len(use.phases)))


def _before_and_after(
    use: draw.BankUse, after: draw.BankUse | str, fix: Fix, at: PanelRequest
) -> Iterator[Row]:
    yield from flowed(draw.heading_of(use), at.width)
    yield from wrapped(fix.title, at.width, "good", "Fix (f): ")
    beside = at.width >= _SIDE_BY_SIDE
    width = (at.width - 2) // 2 if beside else at.width
    depth = _depth(use, at.height - 5 if beside else at.height - 14)
    left = draw.draw_banks(use, width, depth=depth, key=False, caption="Now").rows
    right = draw.draw_banks(after, width, depth=depth, key=False, caption="Fixed").rows
    if not beside:
        yield from (*left, *right)
        return
    for old, new in zip_longest(left, right, fillvalue=()):
        yield (*old, gap(max(1, width + 2 - row_width(old))), *new)


def _timeline(request: PanelRequest, placed: PlacedKernel, panel: Panel) -> Panel:
    witnessed = [f for f in request.findings if draw.shows_bytes(f) and f.code != "bank-conflict"]
    finding = next((each for each in witnessed if panel.line in lines_of(each)), None)
    here = placed.interval_of(panel.line) if panel.line else None
    if finding is None and here is None:
        finding = next(iter(witnessed), None)
    placed = placed.showing(finding)
    analysis, waves = placed.analysis, placed.kernel.waves
    total = draw.intervals_in(analysis)
    count = max(1, (request.height - (7 if finding else 4)) // (waves + 1))
    if finding and finding.witness and finding.witness.interval is not None:
        here = finding.witness.interval - (count > 1)
    elif finding:
        here = placed.interval_of(finding.line)
    first = min(here or 0, total - count) if request.turn is None else request.turn
    first = max(0, min(first, total - 1))
    picture = draw.draw_timeline(
        analysis,
        placed.map,
        request.width,
        first=first,
        count=count,
        finding=finding,
        window=request.window,
        height=request.height,
        lines=placed.lines,
    )
    centre = finding.witness.start if finding and finding.witness else panel.centre
    return replace(panel, picture=picture, turn=first, turns=total, centre=centre)
