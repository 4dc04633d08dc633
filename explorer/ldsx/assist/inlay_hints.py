"""Short labels to show inside the text: offsets, conflicts, destinations and decoded waits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from ldsx.assist.counters import counters
from ldsx.assist.summary import kernels_in
from ldsx.base.errors import LdsxError
from ldsx.base.records import record
from ldsx.document import Document
from ldsx.ir.payloads import Wait
from ldsx.syntax.ops import Op, Span
from ldsx.trace.analysis import Analysis
from ldsx.trace.sites import Site

_MOST_AT_ONE_PLACE = 3


@record()
class Hint:
    offset: int
    label: str
    tip: str


def hints(document: Document, start: int, end: int) -> list[Hint]:
    """Where kernels disagree about a global or a callee that they share, each is named."""
    found: dict[int, dict[str, tuple[Hint, str]]] = defaultdict(dict)
    for kernel in kernels_in(document, start, end):
        with suppress(LdsxError):  # such as an unknown chip, which checking reports
            for hint in _of_kernel(document.analysis(kernel), start, end):
                found[hint.offset].setdefault(hint.label, (hint, kernel.name))
    return [
        hint if len(found[offset]) == 1 else replace(hint, label=f"{hint.label} in @{name}")
        for offset in sorted(found)
        for hint, name in list(found[offset].values())[:_MOST_AT_ONE_PLACE]
    ]


def _of_kernel(analysis: Analysis, start: int, end: int) -> Iterator[Hint]:
    kernel, layout = analysis.kernel, analysis.layout

    def after(place: Op | Span) -> int | None:
        offset = kernel.tree.own_end(place)
        return offset if start <= offset <= end else None

    for buffer in () if kernel.is_machine_code else kernel.buffers:  # which declares none
        if (at := after(buffer.place)) and buffer in layout.dropped:
            yield Hint(at, "dropped", f"The compiler drops it: {layout.dropped[buffer]}")
        elif at and (offset := layout.offsets.get(buffer)) is not None:
            size = kernel.dynamic_bytes if buffer.kind == "dynamic" else buffer.size
            yield Hint(at, f"@ {_span(offset, size or None)}", f"Its bytes in @{kernel.name}'s LDS")
    bodies = kernel.bodies
    if not any(
        low <= end and start <= high for low, high in (kernel.tree.extent(b.op) for b in bodies)
    ):
        return
    for view in analysis.views:
        base = analysis.base_of(view.buffer)
        if (at := after(view.op)) and base is not None and view.offset is not None:
            yield Hint(at, f"@ {_span(base + view.offset, view.size)}", "The bytes that it views")
    for op, site in analysis.sites.items():
        if (at := after(op)) and (said := _about_site(analysis, site)):
            yield Hint(at, *said)
    for instr in (each for body in bodies for each in body.having("wait")):
        wait = instr.payload_if(Wait)
        if (at := after(instr.op)) and wait and "waitcnt" in dict(wait.counts):
            waits = [
                f"{c.name}({c.allowed})" for c in counters(analysis, instr) if c.allowed is not None
            ]
            yield Hint(at, " ".join(waits) or "no wait", f"Decoded for {kernel.target.name}")


def _span(start: int, size: int | None) -> str:
    return f"{start:,}.." + ("" if size is None else f"{start + size:,}")


def _about_site(analysis: Analysis, site: Site) -> tuple[str, str] | None:
    if site.kind == "transfer":
        spans = []
        for buffer, (start, end) in site.ranges.items():
            base = analysis.base_of(buffer)
            origin = f"{buffer.label} + " if buffer and base is None else ""
            spans.append(origin + _span((base or 0) + start, end - start))
        return (f"→ {', '.join(spans)}", "The bytes that all waves write") if spans else None
    if site.ways > 1 and site.cycles is not None:
        tip = f"{site.cycles:.4g} LDS cycles where {site.ideal_cycles:.4g} would do"
        return f"{site.ways}-way conflict", tip
    return None
