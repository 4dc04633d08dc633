"""A kernel in one line, for lenses and status bars. It needs the layout, but no trace."""

from __future__ import annotations

from collections.abc import Iterator

from ldsx.base.plurals import count
from ldsx.base.records import record
from ldsx.base.settings import ASSUMED
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.maps import occupancy_of
from ldsx.steps.logs.texts import lacks_context
from ldsx.syntax.name_lookup import names_of


@record()
class KernelSummary:
    total_bytes: int | None
    workgroups: int | None
    """How many fit in one CU."""
    use: str
    """Such as `12,352 / 65,536 B`."""
    sentence: str
    unknown: str | None
    """Why it has no layout."""


def summarize(document: Document, kernel: Kernel) -> KernelSummary:
    analysis, target = document.analysis(kernel), kernel.target
    total, static = analysis.total_bytes, analysis.layout.static_bytes
    unknown, groups, fit = analysis.layout.unknown, None, ""
    if not unknown and lacks_context(kernel):
        unknown = "it names a buffer or a function that this text does not have"
    if unknown:
        total = static = None
    if total is None:
        use = "size unknown" if static is None else f"{static:,} B + dynamic"
    else:
        groups = occupancy_of(kernel, total).workgroups_per_cu
        use = f"{total:,} / {target.limit:,} B"
        fit = (
            f" · {count(groups, 'workgroup')} per {target.unit}" if groups else " · over the limit"
        )
    chip = target.name + ASSUMED * kernel.target_assumed
    return KernelSummary(total, groups, use, f"LDS {use}{fit} · {chip}", unknown)


def name_extent(kernel: Kernel) -> tuple[int, int]:
    """The offsets of its name, or of its op's where it has none."""
    op, start = kernel.op, kernel.tree.offset(kernel.op)
    name = names_of(kernel.tree).symbol_of(op) if op.is_function else None
    if name and name.start <= start + op.end - op.start:
        return name.start, name.end
    return start, start + min(op.after_name, op.end - op.start)


def kernels_in(document: Document, start: int, end: int) -> Iterator[Kernel]:
    """The kernels that have some text between two offsets: their own, or that of what they use."""
    for kernel in document.kernels:
        ops = {kernel.op, *(each.op for each in kernel.callees)}
        ops.update((each.op for each in kernel.buffers), (each.op for each in kernel.launches))
        extents = map(document.tree.extent, ops)
        module = kernel.module.op if kernel.triton_bytes is not None else None
        heads = [(document.tree.offset(module), document.tree.own_end(module))] if module else []
        if any(low <= end and start <= high for low, high in (*extents, *heads)):
            yield kernel
