"""The LDS map of a kernel, as plain data. Its JSON form has these very fields."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ldsx.base.options import Dim3
from ldsx.base.origins import Origin
from ldsx.base.records import record
from ldsx.base.tensors import Tensor, live_together
from ldsx.hardware.residency import occupancy_with
from ldsx.hardware.targets import Occupancy
from ldsx.ir.payloads import DirectLoad, Kind
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.naming import label_of

if TYPE_CHECKING:  # compiling needs these types, and never the evaluator
    from ldsx.trace.analysis import Analysis
    from ldsx.trace.sites import Site


@record(frozen=True)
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
    shape: tuple[int, ...] | None = None
    """Its dimensions, if it is an array."""


@record(frozen=True)
class Dynamic:
    offset: int | None
    bytes: int | None
    names: tuple[str, ...]
    """The values and zero-length globals that point to it."""
    source: str | None
    """What gave the size: `launch`, `ttg.shared` or `option`."""
    origin: Origin | None = None


@record(frozen=True)
class MappedLaunch:
    line: int
    dynamic_bytes: int | None
    origin: Origin | None = None


@record(frozen=True)
class MappedView:
    name: str
    offset: int | None
    bytes: int | None
    line: int
    buffer: str
    origin: Origin | None = None
    label: str = ""
    """Its name in the user's source, or else with its `%`."""
    shape: tuple[int, ...] | None = None
    element: str | None = None
    layout: str | None = None
    stages: int = 1
    stage_bytes: int | None = None
    """Stage `i` starts at `offset + i * stage_bytes`."""
    scratch: str | None = None
    """The op that Triton allocates it for, where the program does not."""
    live: tuple[int, int] | None = None
    """For a tensor, the first and last line of the TritonGPU IR over which it holds its bytes."""


@record(frozen=True)
class Phase:
    """A largest set of tensors that are live at once."""

    label: str
    live: tuple[int, int]
    views: tuple[str, ...]
    bytes: int | None
    line: int
    """Of the tensor that comes last to it."""
    origin: Origin | None = None


@record(frozen=True)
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
    views: tuple[str, ...] = ()


@record(frozen=True)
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
    views: tuple[str, ...] = ()
    """The names of the tensors that it touches."""


@record(frozen=True)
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
    label: str = ""
    """Its name in the user's source, such as `hgemm<64, 64>`."""
    phases: tuple[Phase, ...] = ()
    registers: int | None = None
    """The vector registers of the producer's own machine code, which `occupancy` then counts."""
    title: str | None = None
    """What tells it from the other builds of the same input, such as an autotuner's config."""
    file: str | None = None
    """Where its lines lie, if a producer built it: the input, or a file in that folder."""


def map_kernel(analysis: Analysis) -> KernelMap:
    from ldsx.trace.tensor_places import placed_tensors, tensors_by_op

    kernel, layout = analysis.kernel, analysis.layout
    line = kernel.tree.line
    sites = sorted(analysis.sites.values(), key=lambda site: kernel.tree.offset(site.op))
    views = {op: tuple(e.tensor for e in own) for op, own in tensors_by_op(analysis).items()}
    accesses = tuple(_access(analysis, site, views.get(site.op, ())) for site in sites)
    total, tensors = analysis.total_bytes, placed_tensors(analysis)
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
        views=(*_views(analysis), *(_tensor_view(analysis, *each) for each in tensors)),
        transfers=tuple(
            _transfer(analysis, site, a)
            for site, a in zip(sites, accesses, strict=True)
            if site.kind == "transfer"
        ),
        accesses=accesses,
        occupancy=None if total is None else occupancy_of(kernel, total),
        unknown=layout.unknown or kernel.abstract,
        origin=kernel.origin_of(kernel.op),
        label=label_of(kernel),
        phases=tuple(_phases(tensors)),
        registers=kernel.options.registers,
    )


def map_to_draw(kernel: Kernel) -> KernelMap:
    """Without its accesses' bank cycles, which a picture of it does not show."""
    from ldsx.trace.analysis import Analysis

    return map_kernel(Analysis(kernel, counts_cycles=False))


def occupancy_of(kernel: Kernel, lds_bytes: int) -> Occupancy:
    """Counting its registers, where they are known."""
    return occupancy_with(kernel.target, lds_bytes, kernel.threads, kernel.options.registers)


def _dynamic(analysis: Analysis) -> Dynamic:
    kernel = analysis.kernel
    size = kernel.dynamic_bytes
    source = "ttg.shared" if kernel.triton_bytes is not None else "launch"
    source = kernel.options.dynamic_source if kernel.options.dynamic is not None else source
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
            buffer.shape,
        )
        for buffer in sorted(buffers, key=lambda each: tree.offset(each.place))
    )


def _views(analysis: Analysis) -> tuple[MappedView, ...]:
    views = []
    for view in analysis.views:
        base = analysis.base_of(view.buffer)
        offset = None if base is None or view.offset is None else base + view.offset
        line, origin = analysis.kernel.tree.line(view.op), analysis.kernel.origin_of(view.op)
        name, label = view.name[1:], (origin and origin.name) or view.name
        views.append(MappedView(name, offset, view.size, line, view.buffer.name, origin, label))
    return tuple(views)


def _tensor_view(analysis: Analysis, tensor: Tensor, line: int) -> MappedView:
    arrays = (each.name for each in analysis.kernel.buffers if each.kind == "dynamic")
    base = analysis.layout.dynamic_offset or 0
    offset = None if tensor.offset is None else base + tensor.offset
    return MappedView(
        *(tensor.name, offset, tensor.size, line, next(arrays, "global_smem"), tensor.origin),
        *(tensor.label, tensor.shape, tensor.element, tensor.layout, tensor.stages),
        *(tensor.stage_bytes, tensor.scratch, tensor.live),
    )


def _phases(placed: list[tuple[Tensor, int]]) -> Iterator[Phase]:
    lines = dict(placed)
    for live, tensors in live_together(lines):
        sizes, newest = [each.size for each in tensors], tensors[-1]
        total = None if None in sizes else sum(filter(None, sizes))
        names = tuple(each.name for each in tensors)
        yield Phase(newest.during, live, names, total, lines[newest], newest.origin)


def _access(analysis: Analysis, site: Site, views: tuple[str, ...]) -> MappedAccess:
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
        views=views,
    )


def _transfer(analysis: Analysis, site: Site, access: MappedAccess) -> MappedTransfer:
    start, end, base_name = access.start, access.end, access.relative_to
    load = site.instr.payload_if(DirectLoad)
    if start is None and site.reach and load:
        base, *indices = (site.instr.operands[position].name for position in load.destination)
        (start, end), base_name = site.reach, base[1:] + f"[{', '.join(indices)}]" * bool(indices)
    return MappedTransfer(
        *(access.line, access.bytes_per_lane, start, end, base_name, site.waves),
        *(access.origin, access.views),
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
