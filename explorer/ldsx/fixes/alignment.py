"""Making an address as aligned as promised, or promising only what is true."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from ldsx.base.edits import Advice, Edit
from ldsx.checks.problems import Problem
from ldsx.fixes.candidates import Candidate, Case
from ldsx.fixes.editing import replace_in
from ldsx.fixes.safety.intervals import Interval, lowest_bit
from ldsx.fixes.safety.premises import exhaustive_runs
from ldsx.fixes.tiles import tile_of, with_columns
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import MemoryAccess
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op, Span
from ldsx.syntax.tree import Tree

_STATED = r"\balign(?:ment\s*=)?\s*(\d+)"


def realign(case: Case, problem: Problem) -> Iterator[Candidate | Advice]:
    if (buffer := problem.buffer) and (alignment := problem.amount):
        if buffer.op.name == "gpu.dynamic_shared_memory":
            yield from _grow_static(case, alignment)
        elif buffer.align < alignment and (case.analysis.base_of(buffer) or 0) % alignment:
            yield from _raise_buffer(case, buffer, alignment)
    instr = case.kernel.instr_of(problem.place) if isinstance(problem.place, Op) else None
    if instr and (access := instr.payload_if(MemoryAccess)) and access.alignment:
        yield from _promise_less(case, instr, access, buffer)


def _moving(case: Case, title: str, edits: list[Edit]) -> Candidate | Advice:
    if obstacle := case.room.obstacle():
        return Advice(title, obstacle)
    return Candidate(title, tuple(edits), room=case.room, subject=case.room)


def _raise_buffer(case: Case, buffer: Buffer, alignment: int) -> Iterator[Candidate | Advice]:
    kernel, title = case.kernel, f"Align {buffer.label} to {alignment} bytes"
    if not buffer.value and not set(kernel.module.addressed_by[buffer.name]) <= set(kernel.bodies):
        yield Advice(title, "other kernels use it too, and their buffers would move")
    elif (
        buffer.address is None
        and not buffer.op.generic
        and (edit := _aligned(kernel.tree, buffer, alignment))
    ):
        yield _moving(case, title, [edit])


def _aligned(tree: Tree, buffer: Buffer, alignment: int) -> Edit | None:
    op, place = buffer.op, buffer.place
    if op.name in ("gpu.func", "gpu.launch"):
        rest = Span(place.piece, place.start, op.end)
        if buffer.declared_align:
            return replace_in(tree, rest, r"llvm\.align\s*=\s*(\d+)", str(alignment))
        return replace_in(
            tree, rest, r"[>\w]()\s*(?:,\s*%|\))", f" {{llvm.align = {alignment} : i64}}"
        )
    if buffer.declared_align:
        return replace_in(tree, op, _STATED, str(alignment))
    if tree.language == "llvm":
        return replace_in(tree, op, r"()$", f", align {alignment}")
    if op.name == "llvm.mlir.global":
        return replace_in(tree, op, r"()addr_space", f"alignment = {alignment} : i64, ")
    position = r"\)()" if op.name == "memref.alloc" else r"()\s*(?:loc\(.*)?$"
    return replace_in(tree, op, position, f" {{alignment = {alignment} : i64}}")


def _grow_static(case: Case, alignment: int) -> Iterator[Candidate | Advice]:
    """`gpu.dynamic_shared_memory` has no alignment of its own: it starts where static LDS ends."""
    kernel, layout = case.kernel, case.analysis.layout
    if not (missing := -(layout.static_bytes or 0) % alignment):
        return
    for buffer in sorted(layout.offsets, key=layout.offsets.__getitem__, reverse=True):
        tile = tile_of(kernel, buffer) if buffer.kind == "static" else None
        if tile and len(tile.shape) == 1:  # its elements keep their places
            length = tile.shape[0] - (-missing // tile.element)
            if edits := with_columns(kernel, tile, length):
                title = f"Grow {tile.label} to {length} elements, so that dynamic LDS is aligned"
                yield _moving(case, title, edits)


def _promise_less(
    case: Case, instr: Instr, access: MemoryAccess, buffer: Buffer | None
) -> Iterator[Candidate | Advice]:
    title = "Promise only the alignment that every thread keeps"
    if access.atomic:
        yield Advice(title, "an atomic that is not aligned to its size has no instruction")
        return
    kept = _seen_alignment(case, instr.op) or (
        buffer and _proved_alignment(case, instr, access, buffer)
    )
    if not kept:
        reason = f"ldsx cannot tell what that is for every input{case.block_hint}"
        yield Advice(title, reason)
    elif kept < (access.alignment or 0):
        if edit := replace_in(case.kernel.tree, instr.op, _STATED, str(kept)):
            yield Candidate(f"Promise {kept}-byte alignment, which every thread keeps", (edit,))


def _seen_alignment(case: Case, op: Op) -> int | None:
    runs = case.remember(exhaustive_runs, lambda: exhaustive_runs(case.kernel))
    bits = 0
    for run in runs:
        for access in run.accesses.get(op, ()):
            if access.footprint and not access.part:
                bits |= access.footprint.address_bits | (run.base_of(access.buffer) or 0)
    return lowest_bit(bits) if runs else None


def _proved_alignment(case: Case, instr: Instr, access: MemoryAccess, buffer: Buffer) -> int | None:
    """From a memref's indices; or else its element's, which is what no promise at all means."""
    kernel = case.kernel
    tile = case.remember((tile_of, buffer), lambda: tile_of(kernel, buffer))
    own = next((each for each in tile.indexings if each.instr is instr), None) if tile else None
    if not (tile and own):
        return access.assumed_alignment if access.memref else None
    indices = (case.ranges.interval(each, instr) for each in own.indices)
    place = reduce(
        lambda outer, inner: outer * Interval.of(inner[1]) + inner[0],
        zip(indices, tile.shape, strict=True),
        Interval.of(0),
    )
    base = case.analysis.base_of(buffer) or 0
    return (place * Interval.of(tile.element) + Interval.of(base)).alignment
