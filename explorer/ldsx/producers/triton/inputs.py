"""From a cache entry, one of its files, or TritonGPU IR by itself, to builds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ldsx.document import Document
from ldsx.producers.builds import Build, Request
from ldsx.producers.triton.builds import (
    LoweredBuild,
    MachineBuild,
    UnloweredBuild,
)
from ldsx.producers.triton.compiler import Compiled, tritons, warm_triton, why_no_triton
from ldsx.producers.triton.entries import Entry
from ldsx.producers.triton.entry_builds import EntryBuild, FileBuild, SiblingBuild
from ldsx.producers.triton.modules import TritonKernel


def produce(request: Request) -> Sequence[Build]:
    path = request.path or Path(request.name)
    if path.is_dir():
        warm_triton()
        return [EntryBuild(Entry(each), request, str(each)) for each in path.glob("*.llir")]
    if path.suffix.lower() not in (".llir", ".amdgcn"):
        return _lowerings(request, path)
    entry = Entry(path)
    if not (entry.llir.is_file() and (entry.kernel or entry.shared is not None)):
        return []
    if path.suffix.lower() == ".llir":
        return [FileBuild(entry, request, request.name, request.text)]
    return [MachineBuild(EntryBuild(entry, request, str(entry.llir)), request.name, request.text)]


def _lowerings(request: Request, path: Path) -> list[Build]:
    if "ttg.num-warps" not in request.text:
        return []
    warm_triton()
    document = Document(request.text, request.name, request.options)
    if document.syntax_errors:
        return []
    said = {each.op: each.options for each in document.kernels}
    entry = _entry_beside(request, path)
    builds = []
    for kernel in TritonKernel.all_in(document.tree):
        options = said.get(kernel.op, request.options)
        own = entry.kernel.chip.options if entry and entry.kernel else None
        build = _lowering(kernel.for_chip(options.target, own), request, entry)
        build.options = build.in_text(options).over(build.options)
        build.ignored = document.directives.ignored
        builds.append(build)
    return builds


def _entry_beside(request: Request, path: Path) -> Entry | None:
    """The entry whose later stages were made from this very text."""
    entry = Entry(path)
    if not (entry.made and entry.is_as_compiled("ttgir", request.text) and entry.kernel):
        return None
    return entry if request.options.target in (None, entry.kernel.named_chip) else None


def _lowering(kernel: TritonKernel, request: Request, entry: Entry | None) -> Build:
    why, reader, furthest = None, None, Compiled()
    if not kernel.is_for_amd:
        why = f"it is for {kernel.stated_target}, and ldsx drives only Triton's AMD back end"
    for triton in () if why else tritons():
        compiled = kernel.compile(triton, "llir")
        if compiled.llir:
            build = LoweredBuild(kernel, request, triton, compiled)
            if entry and entry.release == triton.version and entry.shared == compiled.shared:
                own = EntryBuild(entry, request, str(entry.llir))
                registers = entry.options.registers
                build.options = replace(build.options, registers=registers, own_launch=entry.launch)
                build.siblings, build.stale, build.source = own.siblings, own.stale, own.source
            return build
        why = why or compiled.describe_error(triton)
        if not reader and compiled.read is not None:
            why, reader, furthest = compiled.describe_error(triton), triton, compiled
    if entry:
        return SiblingBuild(entry, request, request.name)
    return UnloweredBuild(kernel, request, why or why_no_triton(), reader, furthest)
