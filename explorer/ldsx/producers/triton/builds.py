"""A Triton kernel as a text to analyse: a cache entry's LLVM IR, or that of a fresh lowering."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ldsx.base.options import Options
from ldsx.base.origins import Origin
from ldsx.producers.builds import Build, Request, Spot, spot_in
from ldsx.producers.captured import why_stale
from ldsx.producers.triton.compiler import Compiled, Triton, tritons, why_no_triton
from ldsx.producers.triton.entries import Entry
from ldsx.producers.triton.modules import SHARED, TritonKernel
from ldsx.syntax.ops import Op

if TYPE_CHECKING:
    pass


class TritonBuild(Build):
    kernel: TritonKernel | None = None
    triton: Triton | None = None
    """One that can lower the kernel as it was lowered here."""
    request: Request

    def op_of(self, origin: Origin | None) -> Op | None:
        """The TritonGPU op that something in the text was lowered from."""
        return self.kernel.op_from(origin) if self.kernel else None

    @cached_property
    def names(self) -> Mapping[str, str]:
        return self.kernel.argument_names if self.kernel else {}

    def spot_of(self, op: Op | None) -> Spot | None:
        """In the TritonGPU IR."""
        if not (op and self.kernel):
            return None
        module = self.kernel.module
        origin = None if self.stale else module.origin(op)
        line, column = module.tree.position(module.tree.offset(op))
        return Spot(line, column, None, origin and origin.in_users_code())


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

    @cached_property
    def options(self) -> Options:
        own = self.entry.options
        if not self.kernel or own.dynamic == 0:
            return own
        placed = self._placement[1] or Compiled()
        tensors = self.kernel.tensors(placed.placed, own_lines=False)
        return own.over(Options(dynamic=placed.shared, dynamic_source=SHARED, tensors=tensors))

    @cached_property
    def machine_code(self) -> Build | None:
        path = self.entry.files.get("amdgcn")
        return MachineBuild(self, str(path)) if path else None

    def locate(self, spot: Spot) -> Spot | None:
        origin = None if self.stale else spot.origin
        return spot._replace(origin=origin and origin.in_users_code())


class MachineBuild(Build):
    """Triton's own assembly of a kernel, with all that is known of its IR."""

    def __init__(self, ir: TritonBuild, name: str, text: str | None = None) -> None:
        is_entry = ir.file == ir.name
        super().__init__(name if is_entry else ir.file, text, name)
        self._ir = ir
        self.title, self.stale, self.source = ir.title, ir.stale, ir.source
        self.options, self.siblings, self.ignored = ir.options, ir.siblings, ir.ignored

    def locate(self, spot: Spot) -> Spot | None:
        return self._ir.locate(spot)


class SourceBuild(EntryBuild):
    """An entry, on the lines of a Python file that it was compiled from."""

    stale = None

    def locate(self, spot: Spot) -> Spot | None:
        return spot_in(Path(self.request.path or self.request.name), spot)


class SiblingBuild(EntryBuild):
    """An entry, on the lines of its TritonGPU IR, for want of a Triton that lowers that."""

    def locate(self, spot: Spot) -> Spot | None:
        return self.spot_of(self.op_of(spot.origin))


class LoweredBuild(TritonBuild):
    """TritonGPU IR that Triton has just lowered, on its own lines."""

    kernel: TritonKernel
    triton: Triton

    def __init__(
        self, kernel: TritonKernel, request: Request, triton: Triton, compiled: Compiled
    ) -> None:
        super().__init__(request.name, compiled.llir, f"{kernel.name}.llir")
        self.kernel, self.request, self.triton = kernel, request, triton
        self.options = kernel.options_of(compiled)
        if not kernel.named_chip:
            self.notes = (f"the chip is {kernel.chip.name}, since the module names none",)

    def op_of(self, origin: Origin | None) -> Op | None:
        return self.kernel.op_at(origin)

    def locate(self, spot: Spot) -> Spot | None:
        return self.spot_of(self.op_of(spot.origin))

    @cached_property
    def machine_code(self) -> Build | None:
        isa = self.kernel.compile(self.triton, "amdgcn").amdgcn
        return MachineBuild(self, f"{self.kernel.name}.amdgcn", isa) if isa else None


class UnloweredBuild(TritonBuild):
    """TritonGPU IR as it stands: its tensors have sizes and lives, and none of its ops is run."""

    kernel: TritonKernel

    def __init__(self, kernel: TritonKernel, request: Request, why: str, placed: Compiled) -> None:
        super().__init__(request.name, kernel.text)
        self.kernel, self.request, self.reasons = kernel, request, (why,)
        self.names = {}
        tensors = kernel.tensors(placed.placed, own_lines=False)
        self.options = Options(
            dynamic=placed.shared,
            dynamic_source=SHARED,
            tensors=tuple(e for e in tensors if e.size or not e.scratch),
        )
