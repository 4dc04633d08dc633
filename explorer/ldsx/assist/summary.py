"""A kernel in one line, for lenses and status bars. It needs the layout, but no trace."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ldsx.base.plurals import count
from ldsx.base.settings import ASSUMED
from ldsx.document import Document
from ldsx.hardware.targets import occupancy
from ldsx.kernels.kernel import Kernel
from ldsx.maps import total_bytes


@dataclass(frozen=True, slots=True)
class Summary:
    total_bytes: int | None
    workgroups: int | None
    """How many fit in one CU."""
    use: str
    """Such as `12,352 / 65,536 B`."""
    sentence: str


def summarize(document: Document, kernel: Kernel) -> Summary:
    analysis, target = document.analysis(kernel), kernel.target
    total, static = total_bytes(analysis), analysis.layout.static_bytes
    groups, fit = None, ""
    if total is None:
        use = "size unknown" if static is None else f"{static:,} B + dynamic"
    else:
        groups = occupancy(target, total, kernel.threads).workgroups_per_cu
        use = f"{total:,} / {target.limit:,} B"
        fit = (
            f" · {count(groups, 'workgroup')} per {target.unit}" if groups else " · over the limit"
        )
    chip = target.name + ASSUMED * kernel.target_assumed
    return Summary(total, groups, use, f"LDS {use}{fit} · {chip}")


def nearest_kernel(document: Document, offset: int, name: str | None = None) -> Kernel | None:
    """The kernel that an offset belongs to, else the nearest. Raises for an unknown `name`."""
    kernels = document.select(name) if name else document.kernels
    if (here := document.kernel_at(offset)) in kernels:
        return here
    return min(kernels, key=lambda kernel: distance(kernel, offset), default=None)


def distance(kernel: Kernel, offset: int) -> int:
    start, end = kernel.tree.extent(kernel.op)
    return max(start - offset, offset - end, 0)


def kernels_in(document: Document, start: int, end: int) -> Iterator[Kernel]:
    """The kernels that have some text between two offsets: their own, or that of what they use."""
    for kernel in document.kernels:
        ops = {kernel.op, *(each.op for each in kernel.callees)}
        ops.update((each.op for each in kernel.buffers), (each.op for each in kernel.launches))
        extents = map(document.tree.extent, ops)
        module = kernel.module.op if kernel.triton_bytes is not None else None
        heads = [(at := document.tree.offset(module), at + len(module.text))] if module else []
        if any(low <= end and start <= high for low, high in (*extents, *heads)):
            yield kernel
