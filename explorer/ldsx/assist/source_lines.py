"""Hovers and hints for a line of the user's source, which stands for many ops."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ldsx.assist.explanations import HOVER_WIDTH, Paragraph, tensor_labels, wait_paragraphs
from ldsx.assist.markdown import code, escaped
from ldsx.assist.placed import PlacedKernel
from ldsx.base.plurals import count
from ldsx.draw.banks import draw_banks
from ldsx.draw.lds_map import Focus, draw_map
from ldsx.draw.timeline import draw_timeline
from ldsx.maps import MappedAccess, MappedBuffer, MappedView

_KINDS = {"load": "read", "store": "write", "atomic": "atomic", "transfer": "direct load"}
_WORD = re.compile(r"\w+")


def buffer_at(placed: PlacedKernel, line: int, text: str, column: int) -> str | None:
    """The buffer or tensor whose name is at a column, from 0, or else that the line declares."""
    word = next((w[0] for w in _WORD.finditer(text) if w.start() <= column < w.end()), None)
    named = [each for each in placed.parts if word and each.label.lstrip("%@") == word]
    if named:
        return min(named, key=lambda each: abs(each.line - line)).name
    return None if line in placed.accesses else next(iter(placed.declared_on(line)), None)


def explain_line(placed: PlacedKernel, line: int, buffer: str | None) -> Iterator[Paragraph]:
    lds, accesses = placed.map, placed.accesses.get(line, [])

    def drawn(focus: Focus, whole: bool = False) -> Paragraph:
        return draw_map(lds, HOVER_WIDTH, focus, heading=whole, table=whole, most_lanes=4)

    yield from (_about_buffer(each) for each in placed.parts if each.name == buffer)
    if accesses:
        yield from _about_accesses(placed, accesses)
        yield drawn(placed.focus(line, buffer))
        if any(each.cycles is not None for each in accesses):
            yield draw_banks(placed.banks(line), HOVER_WIDTH, depth=4, key=False)
    elif buffer:
        yield drawn(Focus(buffer=buffer))
    elif line == placed.line:
        yield drawn(Focus(), whole=True)
    elif instrs := placed.synchronizers.get(line):
        waits = [each for each in instrs if each.row.opcode == "wait"]
        if waits and placed.kernel.target.is_amd:
            yield from wait_paragraphs(placed.analysis, waits[0])
        if (first := placed.interval_of(line)) is not None:
            yield draw_timeline(
                placed.analysis, lds, HOVER_WIDTH, first=first, count=2, lines=placed.lines
            )


def _about_buffer(part: MappedBuffer | MappedView) -> str:
    facts = [
        "offset unknown" if part.offset is None else f"offset **{part.offset:,}**",
        "size unknown" if part.bytes is None else f"size **{part.bytes:,} B**",
        "×".join(map(str, part.shape or ())),
    ]
    if isinstance(part, MappedBuffer):
        facts += [f"alignment {part.align}", escaped(part.note or "")]
        return f"**LDS buffer** {code(part.label)}: {' · '.join(filter(None, facts))}"
    facts[-1] = f"{facts[-1]} {escaped(part.element or '')}".strip()
    facts += [escaped(part.layout or ""), count(part.stages, "stage") * (part.stages > 1)]
    kind = f"Scratch of {escaped(part.scratch)}" if part.scratch else "LDS tensor"
    kind = kind if part.live else "LDS view"
    return f"**{kind}** {code(part.label)}: {' · '.join(filter(None, facts))}"


def _about_accesses(placed: PlacedKernel, accesses: Sequence[MappedAccess]) -> Iterator[str]:
    """A paragraph for each kind of access."""
    lds = placed.map
    for kind, noun in _KINDS.items():
        if not (own := [each for each in accesses if each.kind == kind]):
            continue
        buffers = {name for each in own for name in each.buffers}
        names = tensor_labels(lds, own) or [b.label for b in lds.buffers if b.name in buffers]
        widths = Counter(each.bytes_per_lane for each in own if each.bytes_per_lane)
        facts = [f"{number} × {width} B per lane" for width, number in widths.items()]
        known = [(each.start, each.end) for each in own if each.start is not None and each.end]
        if known:
            facts.append(f"bytes **{min(known)[0]:,}..{max(end for _, end in known):,}**")
        if costed := [(a.cycles, a.ideal_cycles) for a in own if a.cycles and a.ideal_cycles]:
            cycles, ideal = (round(sum(each)) for each in zip(*costed, strict=True))
            facts.append(f"**{cycles:,}** cycles a wave" + f", not {ideal:,}" * (cycles > ideal))
        if reason := next((each.reason for each in own if each.reason), None):
            undecided = sum(not each.decided for each in own)
            facts.append(f"{undecided} of {len(own)} not decided: {escaped(reason)}")
        of = f" of {', '.join(map(code, names))}" * bool(names)
        yield f"**LDS {noun}**{of}: {' · '.join(facts)}"


def line_hints(placed: PlacedKernel) -> Iterator[tuple[int, str, str]]:
    """A line, the label for its end, and that label's tip."""
    for each in placed.parts:
        is_declared = isinstance(each, MappedBuffer) or (each.live and not each.scratch)
        if is_declared and each.offset is not None and each.bytes and each.line != placed.line:
            span = f"@ {each.offset:,}..{each.offset + each.bytes:,}"
            yield each.line, span, f"The bytes of {each.label} in this kernel's LDS"
    for line, accesses in placed.accesses.items():
        if (worst := max(accesses, key=lambda each: each.ways)).ways > 1:
            tip = f"{worst.cycles:.4g} LDS cycles where {worst.ideal_cycles:.4g} would do"
            yield line, f"{worst.ways}-way conflict", tip
