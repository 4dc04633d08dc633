"""A cache entry's own LLVM IR as a build, on the lines of whichever file the user named."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ldsx.base.edits import Remedies
from ldsx.base.findings import Finding
from ldsx.base.options import Options, OwnLaunch
from ldsx.document import Document
from ldsx.producers.builds import Build, Request, Spot
from ldsx.producers.captured import why_stale
from ldsx.producers.python_builds import PythonBuild
from ldsx.producers.triton.builds import MachineBuild, TritonBuild
from ldsx.producers.triton.compiler import Compiled, Triton, tritons, why_no_triton
from ldsx.producers.triton.entries import Entry
from ldsx.producers.triton.modules import SHARED, TritonKernel


class EntryBuild(TritonBuild):
    """On the lines of its own `.llir`."""

    def __init__(self, entry: Entry, request: Request, file: str, text: str | None = None) -> None:
        super().__init__(file, text, file if text is not None else str(entry.llir))
        self.entry, self.request = entry, request

    @cached_property
    def kernel(self) -> TritonKernel | None:  # type: ignore[override]
        return self.entry.kernel

    @cached_property
    def siblings(self) -> Mapping[str, Path]:
        return self.entry.files

    @cached_property
    def source(self) -> Path | None:  # type: ignore[override]
        origin = self.kernel and self.kernel.module.origin(self.kernel.op)
        return Path(origin.file) if origin else None

    @cached_property
    def stale(self) -> str | None:  # type: ignore[override]
        return why_stale(self.entry.llir, self.entry.sources, self.entry.notes, {})

    @cached_property
    def _placement(self) -> tuple[Triton | None, Compiled | None, str | None]:
        """Only the release that made it is sure to place its tensors as they were placed."""
        entry, kernel = self.entry, self.kernel
        if not (kernel and kernel.is_for_amd):
            return None, None, None
        why = None
        for triton in tritons():
            if entry.release not in (None, triton.version):
                why = why or f"Triton {entry.release} compiled it, and {triton.version} is here"
                continue
            compiled = kernel.compile(triton, "placed")
            if compiled.placed and entry.shared in (None, compiled.shared):
                return triton, compiled, None
            why = f"{triton.name} does not allocate it as it was allocated"
            why = compiled.describe_error(triton) if compiled.error else why
        return None, None, why or why_no_triton()

    @cached_property
    def triton(self) -> Triton | None:  # type: ignore[override]
        return self._placement[0]

    @property
    def why_no_triton(self) -> str:
        return self._placement[2] or "its TritonGPU IR is missing, or is not for AMD"

    @cached_property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        if self.entry.shared == 0 or not (why := self._placement[2]):
            return ()
        return (f"the tensors' offsets are worked out from their accesses, since {why}",)

    @property
    def _launch(self) -> OwnLaunch:
        return self.entry.launch

    @cached_property
    def options(self) -> Options:
        own = replace(self.entry.options, own_launch=self._launch)
        if not self.kernel or own.dynamic == 0:
            return own
        placed = self._placement[1] or Compiled()
        tensors = self.kernel.tensors(placed.placed, own_lines=False)
        own = replace(own, tensors=tensors, assume=self.kernel.promises)
        return own.over(Options(dynamic=placed.shared, dynamic_source=SHARED))

    @cached_property
    def machine_code(self) -> Build | None:
        path = self.entry.files.get("amdgcn")
        return MachineBuild(self, str(path)) if path else None

    def locate(self, spot: Spot) -> Spot | None:
        origin = None if self.stale else spot.origin
        return spot._replace(origin=origin and origin.in_users_code())

    @property
    def steps_file(self) -> str:
        return str(self.entry.files["ttgir"]) if self.file == self.name else self.file


class FileBuild(EntryBuild):
    """An entry's `.llir`, named by itself: the user's own text, which ldsx lowers and fixes."""

    @property
    def _launch(self) -> OwnLaunch:
        own = self.entry.launch
        return own if self.entry.is_as_compiled("llir", self.text) else own._replace(code=None)

    def remedies(self, document: Document, finding: Finding) -> Remedies | None:
        own = super().remedies(document, finding) if self.triton else None
        return own if own and own.advice else None

    def steps(self, kernel: str | None, pipeline: str | None, options: Options) -> None:
        return None


class SourceBuild(PythonBuild, EntryBuild):
    """An entry, on the lines of a Python file that it was compiled from."""

    stale, language = None, "python"

    def line_in_file(self, line: int) -> int | None:
        op = self.kernel and self.kernel.module.op_on(line)
        origin = self.kernel.module.origin(op) if self.kernel and op else None
        spot = self.locate(Spot(0, 1, None, origin))
        return spot.line if spot else None


class SiblingBuild(EntryBuild):
    """An entry, on the lines of its TritonGPU IR, for want of a Triton that lowers that."""

    def locate(self, spot: Spot) -> Spot | None:
        return self.spot_in_ttgir(spot)
