"""A page's LDS map, and how the map's lines and names answer to the page's."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ldsx import Document, Kernel, KernelMap, LdsxError, assist
from ldsx.draw import buffer_inks
from ldsx.draw.picture import Ink, Run, words
from ldsx.maps import MappedAccess
from ldsx_tui.latency import long_lived
from ldsx_tui.model.pages import Page

if TYPE_CHECKING:
    from ldsx.assist import PlacedKernel

_MOST_FOLLOWED = 64


@dataclass(frozen=True, slots=True, eq=False)
class PageMap:
    """For PTX, machine IR and a huge step, these are the source file's, and so are their lines."""

    page: Page
    document: Document | None
    kernel: Kernel | None = None
    lds: KernelMap | None = None
    problem: str = ""
    """Why there is no map."""
    buffers: dict[str, str] = field(default_factory=dict)
    """The map's name for each buffer and view, by its spelling in the page's text."""
    inks: dict[str, Ink] = field(default_factory=dict)
    """By that same spelling."""
    span: range = range(0)
    """The kernel's lines, outside which a `%name` is something else."""
    accesses: dict[int, MappedAccess] = field(default_factory=dict)
    """The worst on each line."""
    placed: PlacedKernel | None = None

    @property
    def declares_buffers(self) -> bool:
        """The lines of its buffers are the page's own. At the ISA they are the opened file's."""
        return not (self.page.own_step and self.page.own_step.language == "isa")

    @property
    def of_source(self) -> bool:
        return self.page.step is not None and self.page.own_step is None


def map_page(page: Page, previous: PageMap | None) -> PageMap:
    step, opened = page.step, page.opened
    own = page.own_step
    if (
        previous
        and previous.page.opened is opened
        and page.maps_source
        and previous.page.maps_source
    ):
        return replace(previous, page=page)
    with long_lived():
        document = own.document if own else opened.document
        kernel = own.kernel if own else opened.kernel
    try:
        if document is None or kernel is None:
            if opened.source.is_log:
                hint = "c, then lds, looks for a later one that changes LDS."
                if page.index + 1 == len(opened.steps or ()):
                    hint = "It is the last" + (": p goes back." if page.index else ".")
                return PageMap(page, document, problem=f"No kernel in this dump. {hint}")
            if document and not document.kernels:
                document.kernel()  # which raises with the cause
            return PageMap(page, document, problem="The kernel is not in this step.")
        placed = opened.entry.placed if opened.entry and not own else None
        if not placed:
            is_isa = step is not None and step.language == "isa"
            named = (
                assist.machine_map(own)
                if own and is_isa
                else step.map
                if step and (own or is_isa)
                else None
            )
            placed = assist.PlacedKernel(document, kernel, lds=named)
        lds = placed.map
    except LdsxError as error:
        return PageMap(page, document, kernel, problem=str(error))
    names = assist.buffer_names(
        kernel, own if opened.lowering and own and own.language != "isa" else None
    )
    names |= {f"%{view.name}": view.name for view in lds.views}
    if (placed.placers and opened.source.is_source) or (own and own.language == "isa"):
        names = {each.label: each.name for each in placed.parts}
    inks = buffer_inks(lds)
    names = {label: name for label, name in names.items() if name in inks}
    first, last = (
        opened.entry[:2] if opened.entry and placed.placers else kernel.tree.line_span(kernel.op)
    )
    # Of a line's accesses, the first with the worst conflict is shown.
    worst_last = sorted(lds.accesses, key=lambda access: access.ways, reverse=True)[::-1]
    return PageMap(
        page,
        document,
        kernel,
        lds,
        buffers=names,
        inks={label: inks[name] for label, name in names.items()},
        span=range(first, last + 1),
        accesses={access.line: access for access in worst_last},
        placed=placed,
    )


def mapped_line(page_map: PageMap, line: int) -> int | None:
    """The line that the map knows the cursor's op by."""
    if page_map.of_source:
        lines = page_map.page.opened.follower.follow((page_map.page.index, line), 0)
        return next((each for each in lines if each in page_map.accesses), next(iter(lines), None))
    is_placed = page_map.placed and page_map.placed.placers
    if line in page_map.accesses or is_placed or not page_map.document or line not in page_map.span:
        return line
    tree = page_map.document.tree
    text = tree.line_text(line)
    inner = tree.ops_at(tree.line_start(line) + len(text) - len(text.lstrip()))[-1:]
    return next((tree.line(op) for op in inner if not op.regions), line)


def page_lines(page_map: PageMap, lines: list[int]) -> list[int]:
    """The page's own lines for some lines of the map."""
    if not page_map.of_source:
        return lines
    opened, index = page_map.page.opened, page_map.page.index
    return sorted(
        {n for line in lines[:_MOST_FOLLOWED] for n in opened.follower.follow((0, line), index)}
    )


def buffer_declared(lds: KernelMap, line: int | None) -> str | None:
    named = (each for group in (lds.buffers, lds.views, lds.arguments) for each in group)
    return next((each.name for each in named if each.line == line), None)


def lines_using(lds: KernelMap, name: str) -> list[int]:
    """The accesses to a buffer, or to the bytes of a view."""
    view = next((each for each in lds.views if each.name == name), None)
    if view and view.live:
        return [each.line for each in lds.accesses if name in each.views]
    owner = view.buffer if view else name
    shared = lds.dynamic.names if lds.dynamic and owner in lds.dynamic.names else (owner,)
    found = [each for each in lds.accesses if any(buffer in shared for buffer in each.buffers)]
    if view and view.offset is not None and view.bytes:
        start, end = view.offset, view.offset + view.bytes
        found = [a for a in found if a.start is None or (a.start < end and start < (a.end or 0))]
    return [each.line for each in found]


def margin_of(page_map: PageMap, line: int) -> Iterator[Run]:
    """The few words at the end of an access's line. One line of a source makes many accesses."""
    if not (access := page_map.accesses.get(line)):
        return
    if page_map.placed and page_map.placed.placers:
        own = [a for a in page_map.placed.accesses[line] if a.kind == access.kind and a.end]
        if own:
            ends = min(a.start or 0 for a in own), max(a.end or 0 for a in own)
            access = replace(access, start=ends[0], end=ends[1])
    if access.ways > 1:
        yield words(f"{access.ways}-way ", "warning")
    if access.start is None:
        yield words("bytes ? ", "muted")
    else:
        sign = "+" if access.relative_to else ""
        arrow = {"load": "←", "store": "→", "atomic": "↔", "transfer": "↓"}[access.kind]
        yield words(f"{arrow} {sign}{access.start:,}..{sign}{access.end:,} ", "muted")
