"""Reads the true LDS layout back from the compiler, and explains where it left the prediction."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from ldsx.base.options import Options
from ldsx.document import Document
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.layout import Layout, lay_out
from ldsx.kernels.modules import Module
from ldsx.maps import KernelMap, MappedBuffer, map_kernel
from ldsx.steps.lowering.backend import Assembled
from ldsx.steps.source_names import source_buffers
from ldsx.steps.step import Step
from ldsx.syntax.escapes import escape
from ldsx.syntax.llvm.types import NAME
from ldsx.syntax.types import Struct, align_up, alignment_of, field_offsets, size_of

_MODULE_STRUCT = "llvm.amdgcn.module.lds"
_GLOBAL_USE = re.compile(rf"@({NAME})(?:, i32 (?:0, i32 (\d+)|(\d+))\))?")
_PIECE = re.compile(r"(.*?)((?:\.\d+)+)")

Fields = list[tuple[int, int | None]]
"""The address and size of each field of a struct that LLVM made."""


@dataclass(frozen=True, slots=True)
class Confirmation:
    map: KernelMap
    """Still the prediction, with `confirmed` false, where the compiler gives no layout."""
    notes: tuple[str, ...]
    """Each difference from the prediction, or why there is no confirmation."""


@dataclass(frozen=True, slots=True)
class Built:
    """What a finished lowering made of a kernel."""

    chip: str
    symbol: str
    static_bytes: int | None
    last: Step
    """The step that the back end was given."""
    assembled: Assembled


def confirm(document: Document, kernel: Kernel, built: Built) -> Confirmation:
    from ldsx.trace.analysis import Analysis

    total = built.static_bytes
    if built.chip != kernel.target.name:  # the pipeline chose it
        kernel = kernel.with_options(Options(target=built.chip))
    predicted = document.map(kernel)
    if total is None:
        why = "it is not an entry point" if kernel.target.is_amd else "ptxas does NVIDIA's layout"
        return Confirmation(predicted, (f"the map stays predicted: {why}",))
    placed = _placed(built.assembled, escape(built.symbol), kernel.target.name)
    if placed is None:
        why = f"the compiler reserves {total:,} B, but its offsets could not be read back"
        return Confirmation(predicted, (f"the map stays predicted: {why}",))
    before = lay_out(kernel)
    layout, extras, notes = _reconcile(kernel, before, placed, _sources(built.last, kernel), total)
    mapped = map_kernel(Analysis(kernel, shared=False, layout=layout))
    by_label = {buffer.label: note for buffer, note in notes.items()}
    buffers = [replace(b, note=by_label.get(b.label, b.note)) for b in mapped.buffers]
    buffers += [replace(extra, line=extra.line or mapped.line) for extra in extras]
    said = [f"{label}: {note}" for label, note in by_label.items()]
    said += [f"{extra.label}: {extra.note}" for extra in extras if extra.note]
    if before.static_bytes not in (None, total):
        said.append(f"static LDS is {total:,} B, where {before.static_bytes:,} B was predicted")
    return Confirmation(replace(mapped, confirmed=True, buffers=_padded(buffers)), tuple(said))


def _sources(last: Step, kernel: Kernel) -> dict[str, Buffer]:
    """The kernel's buffers by their names in LLVM."""
    cut = last.steps.step(0).kernel
    same = dict(zip(cut.buffers if cut else (), kernel.buffers, strict=False))
    return {new.name: same[old] for new, old in source_buffers(last).items() if old in same}


def _reconcile(
    kernel: Kernel,
    before: Layout,
    placed: dict[Buffer, int],
    sources: dict[str, Buffer],
    total: int,
) -> tuple[Layout, list[MappedBuffer], dict[Buffer, str]]:
    offsets: dict[Buffer, int] = {}
    notes: dict[Buffer, str] = {}
    extras = []
    for made, offset in placed.items():
        piece = _PIECE.fullmatch(made.name)
        source = sources.get(made.name)
        if source and made.size == source.size:
            offsets[source] = offset
            if (was := before.offsets.get(source)) != offset and not before.unknown:
                notes[source] = f"the compiler puts it at {offset:,}, " + (
                    "though it was predicted to go"
                    if was is None
                    else f"not at the predicted {was:,}"
                )
        elif source := source or (sources.get(piece[1]) if piece else None):
            notes[source] = "split by the compiler, which keeps only the elements that are used"
            suffix, line = piece[2] if piece else ".0", kernel.tree.line(source.place)
            extras.append(
                MappedBuffer(
                    source.name + suffix, offset, made.size, made.align, line, source.label + suffix
                )
            )
        else:
            note = "added by a pass"
            extras.append(
                MappedBuffer(made.name, offset, made.size, made.align, 0, made.label, None, note)
            )
    end = max((offset + (made.size or 0) for made, offset in placed.items()), default=0)
    end = align_up(end, max((alignment_of(made.type) for made in placed), default=1))
    if total > end and not before.uses_dynamic:
        note = "added by the back end, which moved a private array to LDS"
        extras.append(MappedBuffer("promoted", end, total - end, 1, 0, "(promoted)", None, note))
    gone = [b for b in kernel.buffers if b.kind == "static" and b not in offsets]
    dropped = {b: before.dropped.get(b, "its accesses were optimised away") for b in gone}
    for buffer in gone:
        if buffer not in before.dropped:
            notes.setdefault(buffer, f"dropped by the compiler: {dropped[buffer]}")
    offsets |= {buffer: total for buffer in kernel.buffers if buffer.kind == "dynamic"}
    dynamic_offset = total if before.uses_dynamic else None
    return Layout(offsets, dropped, total, dynamic_offset, before.uses_dynamic), extras, notes


def _padded(buffers: list[MappedBuffer]) -> tuple[MappedBuffer, ...]:
    padding, end = {}, 0
    for offset, size in sorted((b.offset, b.bytes or 0) for b in buffers if b.offset is not None):
        padding[offset], end = offset - end, offset + size
    return tuple(b if b.offset is None else replace(b, padding=padding[b.offset]) for b in buffers)


def _placed(done: Assembled, symbol: str, chip: str) -> dict[Buffer, int] | None:
    """The address of each static global that reached code generation."""
    before = Document(done.llvm_ir, options=Options(target=chip))
    kernel = next((each for each in before.kernels if each.name == symbol), None)
    if kernel is None or not done.laid_out:
        return None
    static = {buffer.name: buffer for buffer in kernel.buffers if buffer.kind == "static"}
    structs = _structs(done.laid_out, symbol)
    # The pass replaces each use where it stands, so the n-th use before is the n-th after.
    module_static = {name for name, b in kernel.module.globals.items() if b.kind == "static"}
    old = [name for name, *_ in _uses(done.llvm_ir, symbol) if name in module_static]
    uses = (use for use in _uses(done.laid_out, symbol) if use[0] in structs)
    new = [_field(structs[name], index, byte) for name, index, byte in uses]
    paired = dict(zip(old, new, strict=True)) if len(old) == len(new) else {}
    # A global that only callees use has no use to pair: LLVM's rule says which field it is.
    ruled = lay_out(kernel).offsets
    fields = {field for listed in structs.values() for field in listed}
    placed = {}
    for name, buffer in static.items():
        field = paired.get(name)
        if field is None or field[1] != buffer.size:
            field = ruled.get(buffer, -1), buffer.size
        if field not in fields:
            return None
        placed[buffer] = field[0]
    return placed if len(set(placed.values())) == len(placed) else None


def _uses(llvm_ir: str, symbol: str) -> list[tuple[str, str, str]]:
    """Each global that a function names, with the field or the byte that it asks for."""
    body = re.search(rf'^define [^@]*@"?{re.escape(symbol)}"?\(.*?^}}', llvm_ir, re.M | re.S)
    lines = (line for line in (body[0] if body else "").split("\n") if "ExplicitUse" not in line)
    found = (use for line in lines for use in _GLOBAL_USE.findall(line))
    return [(name.strip('"'), index, byte) for name, index, byte in found]


def _field(fields: Fields, index: str, byte: str) -> tuple[int, int | None]:
    if index:
        return fields[int(index)]
    return max(field for field in fields if field[0] <= fields[0][0] + int(byte or 0))


def _structs(llvm_ir: str, symbol: str) -> dict[str, Fields]:
    declared = Module(None, None, Document(llvm_ir).tree.chunks[0]).declared
    found = {}
    for name in (_MODULE_STRUCT, f"llvm.amdgcn.kernel.{symbol}.lds"):
        variable = declared.get(name)
        if variable and variable.address is not None and isinstance(variable.type, Struct):
            pairs = zip(field_offsets(variable.type) or (), variable.type.fields, strict=False)
            found[name] = [(variable.address + at, size_of(field)) for at, field in pairs]
    return found
