"""Where each buffer lands: a prediction of LLVM's optimiser and of AMDGPULowerModuleLDS."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ldsx.base.records import record
from ldsx.kernels.bodies import IREE_BUFFER
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.usage import Usage, usage_of_pointer
from ldsx.syntax.types import align_up, alignment_of

_NVIDIA_DYNAMIC_ALIGN = 16
_ADDRESS_SPACE = 1 << 32
_DROPPED = {Usage.NONE: "never used", Usage.READ: "never written", Usage.WRITTEN: "never read"}


@record()
class Layout:
    offsets: dict[Buffer, int]
    """Of the static buffers that stay, and of the dynamic ones, which all share one."""
    dropped: dict[Buffer, str]
    """Static buffers that the optimiser removes, and why."""
    static_bytes: int | None
    """`group_segment_fixed_size`, which includes the padding before the dynamic region."""
    dynamic_offset: int | None
    uses_dynamic: bool
    unknown: str | None = None
    """Why there is no layout."""


def lay_out(kernel: Kernel) -> Layout:
    if kernel.is_machine_code:
        return _as_described(kernel)
    usage = {b: usage_of(kernel, b) for b in kernel.buffers if b.kind in ("static", "dynamic")}
    dynamic = [b for b in usage if b.kind == "dynamic" and usage[b]]
    uses_dynamic = bool(dynamic or kernel.triton_bytes)
    dropped = {b: _DROPPED[how] for b, how in usage.items() if _is_dropped(kernel, b, how)}
    kept = [b for b in usage if b.kind == "static" and b not in dropped]
    unsized = next((b for b in kept if b.size is None), None)
    if kernel.abstract and kernel.triton_bytes is None:
        return Layout({}, {}, None, None, False, kernel.abstract)
    if (line := kernel.line_that_cuts_buffers(bool(dropped))) is not None:
        reason = f"the syntax error on line {line} may hide a buffer, or a use of one"
        return Layout({}, {}, None, None, uses_dynamic, reason)
    if unread := next(filter(None, (body.unread_buffer for body in kernel.bodies)), None):
        reason = f"{unread.name} is used as LDS, but ldsx cannot read where it comes from"
        return Layout({}, {}, None, None, uses_dynamic, reason)
    if unsized:
        reason = f"the size of {unsized.label} is not a constant that ldsx can work out"
        return Layout({}, dropped, None, None, uses_dynamic, reason)
    dynamic_align = max((buffer.align for buffer in dynamic), default=1)
    placed = {buffer: buffer.address for buffer in kept if buffer.address is not None}
    if kernel.target.is_amd and len(placed) == len(kept):
        offsets, ends = placed, (at + (buffer.size or 0) for buffer, at in placed.items())
        end = max([kernel.attributes.static_bytes or 0, *ends])
    elif kernel.target.is_amd:
        offsets, end = _amd_offsets(kernel, kept)
    else:
        offsets, end = _declaration_order(kept)
        dynamic_align = max(dynamic_align, _NVIDIA_DYNAMIC_ALIGN) if dynamic else 1
    end = align_up(end, dynamic_align)
    offsets |= dict.fromkeys(dynamic, end)
    offsets = {buffer: at for buffer, at in offsets.items() if at < _ADDRESS_SPACE}
    return Layout(offsets, dropped, end, end if uses_dynamic else None, uses_dynamic)


def _as_described(kernel: Kernel) -> Layout:
    """Machine code's. Beside static LDS, only a run may show that it uses dynamic LDS too."""
    static = kernel.attributes.static_bytes
    if static is None:
        reason = "no kernel descriptor gives its size of LDS; add its .amdhsa_kernel block"
        return Layout({}, {}, None, None, False, reason)
    offsets = {buffer: static if buffer.kind == "dynamic" else 0 for buffer in kernel.buffers}
    layout = Layout(offsets, {}, static, None, False)
    return with_dynamic(layout) if kernel.has_dynamic_lds else layout


def with_dynamic(layout: Layout) -> Layout:
    return replace(layout, dynamic_offset=layout.static_bytes, uses_dynamic=True)


def usage_of(kernel: Kernel, buffer: Buffer) -> Usage:
    """How a buffer is used. For a global, that is by the whole module, once this kernel does."""
    if buffer.variable:
        return usage_of_pointer(buffer.variable)
    if buffer.name not in kernel.module.addressed_by:
        return Usage.ESCAPES  # only a table of pointers names it
    usage = Usage.NONE
    for body in kernel.bodies:
        usage |= body.usage_of_global(buffer.name)
    for body in kernel.module.addressed_by[buffer.name]:
        if usage not in (Usage.READ, Usage.WRITTEN):
            break
        usage |= body.usage_of_global(buffer.name)
    return usage


def _is_dropped(kernel: Kernel, buffer: Buffer, usage: Usage) -> bool:
    # A fragment is not compiled as it stands, so all that it declares is shown.
    if buffer.kind != "static" or not (kernel.body.marked or kernel.launches):
        return False
    # LLVM IR goes to the back end as it is; MLIR's serializer optimises first.
    optimised = not (buffer.external or kernel.op.language == "llvm")
    return usage in _DROPPED if optimised else not usage


def _amd_offsets(kernel: Kernel, kept: list[Buffer]) -> tuple[dict[Buffer, int], int]:
    common = kernel.module.shared_by_kernels if kernel.callees else []
    if set(common).isdisjoint(kernel.module.behind_calls(kernel.body)):
        common = []
    offsets, end = pack(common)
    if own := [buffer for buffer in kept if buffer not in offsets]:
        base = align_up(end, max(map(_raised_alignment, own)))
        inner, size = pack(own)
        offsets |= {buffer: base + offset for buffer, offset in inner.items()}
        end = base + size
    return offsets, end


def _raised_alignment(buffer: Buffer) -> int:
    size = 16 if buffer.symbol.startswith(IREE_BUFFER) else buffer.size or 0  # IREE aligns to 16
    natural = 16 if size > 8 else 8 if size > 4 else 4 if size > 2 else size
    return max(buffer.align, natural) if buffer.defined else buffer.align


def pack(buffers: Iterable[Buffer]) -> tuple[dict[Buffer, int], int]:
    """LLVM's struct packing: least padding, then most aligned, then largest, then by name."""
    queues: dict[int, list[Buffer]] = defaultdict(list)
    for buffer in reversed(sorted(buffers, key=lambda b: (-(b.size or 0), b.symbol))):  # noqa: C413
        queues[_raised_alignment(buffer)].append(buffer)
    offsets: dict[Buffer, int] = {}
    planned = end = 0
    while queues:
        alignment = min(queues, key=lambda each: (-planned % each, -each))
        buffer = queues[alignment].pop()
        if not queues[alignment]:
            del queues[alignment]
        padding = -planned % alignment
        planned += padding + (buffer.size or 0)
        # The struct's own field alignment wins where the declared one is smaller.
        offsets[buffer] = align_up(end + padding, alignment_of(buffer.type))
        end = offsets[buffer] + (buffer.size or 0)
    return offsets, align_up(end, max((alignment_of(b.type) for b in offsets), default=1))


def _declaration_order(buffers: list[Buffer]) -> tuple[dict[Buffer, int], int]:
    offsets, end = {}, 0
    for buffer in buffers:
        offsets[buffer] = align_up(end, buffer.align)
        end = offsets[buffer] + (buffer.size or 0)
    return offsets, end
