"""Making an address as aligned as promised, or promising only what is true."""

from __future__ import annotations

from collections.abc import Iterator

from ldsx.base.edits import Fix
from ldsx.checks.problems import Problem
from ldsx.fixes.editing import replace_in
from ldsx.fixes.retyping import tile_of, with_columns
from ldsx.syntax.ops import Op, Span
from ldsx.syntax.types import size_of
from ldsx.trace.analysis import Analysis

_STATED = r"\balign(?:ment\s*=)?\s*(\d+)"


def realign(analysis: Analysis, problem: Problem) -> Iterator[Fix]:
    if problem.buffer and problem.amount:
        yield from _raise_buffer(analysis, problem, problem.amount)
        if problem.buffer.op.name == "gpu.dynamic_shared_memory":
            yield from _grow_static(analysis, problem.amount)
    if isinstance(op := problem.place, Op) and op in analysis.sites and op.integer("alignment"):
        bits = 0
        for access in analysis.accesses[op]:
            if access.footprint:
                bits |= access.footprint.address_bits | (analysis.base_of(access.buffer) or 0)
        if edit := replace_in(analysis.kernel.tree, op, _STATED, str(bits & -bits)):
            yield Fix(f"Promise {bits & -bits}-byte alignment, which every thread keeps", (edit,))


def _raise_buffer(analysis: Analysis, problem: Problem, alignment: int) -> Iterator[Fix]:
    buffer, tree = problem.buffer, analysis.kernel.tree
    if not buffer or buffer.align >= alignment:
        return
    op, place = buffer.op, buffer.place
    if op.name in ("gpu.func", "gpu.launch"):
        rest = Span(place.piece, place.start, op.end)
        stated = replace_in(tree, rest, r"llvm\.align\s*=\s*(\d+)", str(alignment))
        added = replace_in(tree, rest, r">()\s*[,)]", f" {{llvm.align = {alignment} : i64}}")
        edit = stated if buffer.declared_align else added
    elif buffer.declared_align:
        edit = replace_in(tree, op, _STATED, str(alignment))
    elif tree.language == "llvm":
        edit = replace_in(tree, op, r"()$", f", align {alignment}")
    elif op.name == "llvm.mlir.global":
        edit = replace_in(tree, op, r"()addr_space", f"alignment = {alignment} : i64, ")
    else:
        position = r"\)()" if op.name == "memref.alloc" else r"()\s*(?:loc\(.*)?$"
        edit = replace_in(tree, op, position, f" {{alignment = {alignment} : i64}}")
    if edit and not op.generic and op.name != "gpu.dynamic_shared_memory":
        yield Fix(f"Align {buffer.label} to {alignment} bytes", (edit,))


def _grow_static(analysis: Analysis, alignment: int) -> Iterator[Fix]:
    """`gpu.dynamic_shared_memory` has no alignment of its own: it starts where static LDS ends."""
    kernel, layout = analysis.kernel, analysis.layout
    missing = -(layout.static_bytes or 0) % alignment
    for buffer in sorted(layout.offsets, key=layout.offsets.__getitem__, reverse=True):
        tile = tile_of(kernel, buffer) if buffer.kind == "static" else None
        if tile and len(tile.shape) == 1:
            length = tile.shape[0] - (-missing // (size_of(tile.type.element) or 1))
            if edits := with_columns(kernel, tile, length):
                title = f"Grow {tile.label} to {length} elements, so that dynamic LDS is aligned"
                yield Fix(title, tuple(edits))
