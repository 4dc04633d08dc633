"""The LDS map of a kernel, as plain data. Its JSON form has these very fields."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ldsx.base.options import Dim3
from ldsx.base.origins import Origin
from ldsx.hardware.targets import Occupancy, occupancy
from ldsx.ir.payloads import DirectLoad, Kind
from ldsx.kernels.buffers import Buffer

if TYPE_CHECKING:  # compiling needs these types, and never the evaluator
    from ldsx.trace.analysis import Analysis
    from ldsx.trace.sites import Site


@dataclass(frozen=True, slots=True)
class MappedBuffer:
    name: str
    offset: int | None
    bytes: int | None
    align: int
    line: int
    label: str
    """The name with its `%` or `@`."""
    padding: int | None = None
    """The unused bytes just before it."""
    note: str | None = None
    """Why it has no offset, or how the compiler changed it."""
    origin: Origin | None = None


@dataclass(frozen=True, slots=True)
class Dynamic:
    offset: int | None
    bytes: int | None
    names: tuple[str, ...]
    """The values and zero-length globals that point to it."""
    source: str | None
    """What gave the size: `launch`, `ttg.shared` or `option`."""
    origin: Origin | None = None


@dataclass(frozen=True, slots=True)
class MappedLaunch:
    line: int
    dynamic_bytes: int | None
    origin: Origin | None = None


@dataclass(frozen=True, slots=True)
class MappedView:
    name: str
    offset: int | None
    bytes: int | None
    line: int
    buffer: str
    origin: Origin | None = None


@dataclass(frozen=True, slots=True)
class MappedTransfer:
    line: int
    bytes_per_lane: int | None
    start: int | None
    end: int | None
    relative_to: str | None
    """The buffer, pointer or element that the range counts from, where its address is unknown."""
    waves: tuple[tuple[tuple[int, int], ...], ...]
    """The runs that each wave writes."""
    origin: Origin | None = None


@dataclass(frozen=True, slots=True)
class MappedAccess:
    line: int
    kind: Kind
    decided: bool
    cycles: float | None
    ideal_cycles: float | None
    cycles_verified: bool
    """Published measurements back the phase table that gave the cycles."""
    ways: int
    """The most distinct words that one phase wants from one bank."""
    bytes_per_lane: int | None
    buffers: tuple[str, ...]
    start: int | None
    end: int | None
    relative_to: str | None
    reason: str | None
    """Why it is not decided."""
    origin: Origin | None = None


@dataclass(frozen=True, slots=True)
class KernelMap:
    name: str
    line: int
    target: str
    target_assumed: bool
    wave: int
    block: Dim3
    block_assumed: bool
    confirmed: bool
    static_bytes: int | None
    dynamic: Dynamic | None
    total_bytes: int | None
    limit_bytes: int
    touched_bytes: int | None
    launches: tuple[MappedLaunch, ...]
    buffers: tuple[MappedBuffer, ...]
    private: tuple[MappedBuffer, ...]
    """Each thread's own memory, which is not LDS."""
    arguments: tuple[MappedBuffer, ...]
    """LDS that the caller passes in, at an address that the file does not give."""
    views: tuple[MappedView, ...]
    transfers: tuple[MappedTransfer, ...]
    accesses: tuple[MappedAccess, ...]
    occupancy: Occupancy | None
    unknown: str | None
    """Why there is no layout, and what to open instead."""
    origin: Origin | None = None


def map_kernel(analysis: Analysis) -> KernelMap:
    kernel, layout = analysis.kernel, analysis.layout
    line = kernel.tree.line
    sites = sorted(analysis.sites.values(), key=lambda site: kernel.tree.offset(site.op))
    accesses = tuple(_access(analysis, site) for site in sites)
    total = analysis.total_bytes
    return KernelMap(
        name=kernel.name,
        line=line(kernel.op),
        target=kernel.target.name,
        target_assumed=kernel.target_assumed,
        wave=kernel.target.wave,
        block=kernel.block,
        block_assumed=kernel.block_assumed,
        confirmed=False,
        static_bytes=layout.static_bytes,
        dynamic=_dynamic(analysis) if layout.uses_dynamic else None,
        total_bytes=total,
        limit_bytes=kernel.target.limit,
        touched_bytes=_touched(analysis),
        launches=tuple(
            MappedLaunch(line(each.op), each.dynamic_bytes, each.instr.origin)
            for each in kernel.launches
        ),
        buffers=_buffers(analysis, "static"),
        private=_buffers(analysis, "private"),
        arguments=_buffers(analysis, "argument"),
        views=_views(analysis),
        transfers=tuple(
            _transfer(analysis, site, a)
            for site, a in zip(sites, accesses, strict=True)
            if site.kind == "transfer"
        ),
        accesses=accesses,
        occupancy=None if total is None else occupancy(kernel.target, total, kernel.threads),
        unknown=layout.unknown or kernel.abstract,
        origin=kernel.origin_of(kernel.op),
    )


def _dynamic(analysis: Analysis) -> Dynamic:
    kernel = analysis.kernel
    size = kernel.dynamic_bytes
    source = "ttg.shared" if kernel.triton_bytes is not None else "launch"
    source = "option" if kernel.options.dynamic is not None else source
    buffers = [buffer for buffer in kernel.buffers if buffer.kind == "dynamic"]
    origin = next(filter(None, (kernel.origin_of(buffer.place) for buffer in buffers)), None)
    names, offset = tuple(buffer.name for buffer in buffers), analysis.layout.dynamic_offset
    return Dynamic(offset, size, names, None if size is None else source, origin)


def _buffers(analysis: Analysis, kind: str) -> tuple[MappedBuffer, ...]:
    layout, tree = analysis.layout, analysis.kernel.tree
    buffers = [buffer for buffer in analysis.kernel.buffers if buffer.kind == kind]
    padding: dict[Buffer, int] = {}
    end = 0
    for buffer in sorted(
        filter(layout.offsets.__contains__, buffers), key=layout.offsets.__getitem__
    ):
        padding[buffer] = layout.offsets[buffer] - end
        end = layout.offsets[buffer] + (buffer.size or 0)
    return tuple(
        MappedBuffer(
            buffer.name,
            layout.offsets.get(buffer),
            buffer.size,
            buffer.align,
            tree.line(buffer.place),
            buffer.label,
            padding.get(buffer),
            f"dropped by the compiler: {layout.dropped[buffer]}"
            if buffer in layout.dropped
            else None,
            analysis.kernel.origin_of(buffer.place),
        )
        for buffer in sorted(buffers, key=lambda each: tree.offset(each.place))
    )


def _views(analysis: Analysis) -> tuple[MappedView, ...]:
    views = []
    for view in analysis.views:
        base = analysis.base_of(view.buffer)
        offset = None if base is None or view.offset is None else base + view.offset
        line, origin = analysis.kernel.tree.line(view.op), analysis.kernel.origin_of(view.op)
        views.append(MappedView(view.name[1:], offset, view.size, line, view.buffer.name, origin))
    return tuple(views)


def _access(analysis: Analysis, site: Site) -> MappedAccess:
    unplaced = [buffer for buffer in site.ranges if buffer and analysis.base_of(buffer) is None]
    ends = [
        (analysis.base_of(buffer) or 0) + end
        for buffer, both in site.ranges.items()
        for end in both
    ]
    comparable = bool(ends) and (not unplaced or len(site.ranges) == 1)
    return MappedAccess(
        line=analysis.kernel.tree.line(site.op),
        kind=site.kind,
        decided=site.gap is None,
        cycles=site.cycles,
        ideal_cycles=site.ideal_cycles,
        cycles_verified=site.verified and site.cycles is not None,
        ways=site.ways,
        bytes_per_lane=site.width,
        buffers=tuple(buffer.name for buffer in site.buffers if buffer),
        start=min(ends) if comparable else None,
        end=max(ends) if comparable else None,
        relative_to=unplaced[0].name if unplaced else None,
        reason=site.undecided,
        origin=site.instr.origin,
    )


def _transfer(analysis: Analysis, site: Site, access: MappedAccess) -> MappedTransfer:
    start, end, base_name = access.start, access.end, access.relative_to
    load = site.instr.payload_if(DirectLoad)
    if start is None and site.reach and load:
        base, *indices = (site.instr.operands[position].name for position in load.destination)
        (start, end), base_name = site.reach, base[1:] + f"[{', '.join(indices)}]" * bool(indices)
    return MappedTransfer(
        access.line, access.bytes_per_lane, start, end, base_name, site.waves, access.origin
    )


def _touched(analysis: Analysis) -> int | None:
    """Unknown if any access that runs has an address that is unknown, or only relative."""
    if (
        analysis.layout.unknown
        or analysis.kernel.abstract
        or any(each.writes for each in analysis.opaque)
    ):
        return None
    highest = 0
    for site in analysis.sites.values():
        if site.gap and (site.executions or analysis.capped or analysis.samples):
            return None
        for buffer, (_, end) in site.ranges.items():
            if (base := analysis.base_of(buffer)) is not None:
                highest = max(highest, base + end)
            elif buffer not in analysis.layout.dropped:
                return None
    return highest
