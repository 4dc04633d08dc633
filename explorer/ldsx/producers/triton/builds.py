"""A Triton kernel as a text to analyse, with its own passes, fixes and machine code."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from ldsx.base.edits import Advice, Remedies
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Finding, Report
from ldsx.base.options import Options
from ldsx.base.origins import Origin
from ldsx.document import Document, no_such_kernel
from ldsx.producers.builds import Build, Request, Spot
from ldsx.producers.triton.compiler import Compiled, Stage, Triton
from ldsx.producers.triton.modules import SHARED, TritonKernel
from ldsx.syntax.ops import Op
from ldsx.toolchain.pipeline import parse_pipeline

if TYPE_CHECKING:
    from ldsx.producers.triton.remedies import Searcher
    from ldsx.producers.triton.stepping import Ending
    from ldsx.steps.model import Steps


class TritonBuild(Build):
    kernel: TritonKernel | None = None
    triton: Triton | None = None
    """One that can lower the kernel as it was lowered here."""
    request: Request
    language: Literal["python", "ttgir"] | None = None
    """Of the text that the user named, if that is theirs to edit."""
    peers: Sequence[TritonBuild] = ()
    """All that were compiled from that text."""
    _searcher: tuple[Document, Searcher] | None = None

    def document(self, options: Options, previous: Document | None = None) -> Document:
        """What Triton was promised of an argument gives way to a value that the user pins."""
        own = self.in_text(options).over(self.options)
        pinned = tuple(f"%{name} % " for name, _ in own.values)
        promises = self.kernel.promises if self.kernel else ()
        kept = (e for e in own.assume if not (e in promises and e.startswith(pinned)))
        return Document(self.text, self.name, replace(own, assume=tuple(kept)), previous)

    def ops_of(self, origin: Origin | None) -> list[Op]:
        """The TritonGPU ops that something in the text may have been lowered from."""
        return self.kernel.ops_from(origin) if self.kernel else []

    def lines_of(self, origin: Origin | None) -> tuple[int, ...]:
        assert self.kernel
        return tuple(map(self.kernel.module.tree.line, self.ops_of(origin)))

    def remedies(self, document: Document, finding: Finding) -> Remedies | None:
        from ldsx.producers.triton.remedies import Searcher, Subject

        if not (self.kernel and self.triton) or self.stale:
            can_help = finding.code in ("bank-conflict", "missing-wait")
            title = "a layout" if finding.code == "bank-conflict" else "a wait"
            why = Advice(f"Search for {title}", self.stale or self.why_no_triton)
            return Remedies(advice=(why,) * can_help)
        if not self._searcher or self._searcher[0] is not document:
            peers = [e.kernel for e in self.peers if e is not self and e.kernel]
            about = self.kernel, self.triton, self.request, self.language, self.ops_of, peers
            code = self.machine_code if self.checks_machine_code else None
            self._searcher = (
                document,
                Searcher(Subject(*about, code.text if code else None), document),
            )
        return self._searcher[1].remedies(finding)

    def line_in_file(self, line: int) -> int | None:
        """From a line of the TritonGPU IR, for steps."""
        return line

    def ending(self) -> Ending | None:
        """Its own LLVM IR and ISA, as the last steps."""
        from ldsx.producers.triton.stepping import Ending

        return Ending(self.text, self.assembled, self.options, self.lines_of)

    def assembled(self) -> Compiled:
        return Compiled(amdgcn=self.machine_code.text if self.machine_code else None)

    def steps(self, kernel: str | None, pipeline: str | None, options: Options) -> Steps | None:
        from ldsx.producers.triton.stepping import TritonSteps

        if not self.kernel:
            return None
        if kernel not in (None, self.kernel.name, f"@{self.kernel.name}"):
            raise no_such_kernel(self.file, kernel or "", [self.kernel.name])
        compiled, ending = Compiled(), self.ending() if pipeline is None else None
        if self.triton:
            passes = None if pipeline is None else list(map(str, parse_pipeline(pipeline)))
            until: Stage = "dialect" if ending else "llir"
            compiled = self.kernel.compile(self.triton, until, dump=True, pipeline=passes)
            if compiled.error and not compiled.passes:
                raise LdsxError(f"{self.file}: {compiled.describe_error(self.triton)}")
        elif not ending:
            raise LdsxError(f"{self.file}: its passes cannot run: {self.why_no_triton}")
        file, own = self.steps_file, self.in_text(options)
        return TritonSteps(file, self.kernel, compiled, ending, own, self.line_in_file)

    @property
    def steps_file(self) -> str:
        return self.file

    @property
    def why_no_triton(self) -> str:
        return "; ".join(self.reasons)

    @cached_property
    def names(self) -> Mapping[str, str]:
        return self.kernel.argument_names if self.kernel else {}

    def spot_in_ttgir(self, spot: Spot) -> Spot | None:
        if not (self.kernel and (ops := self.ops_of(spot.origin))):
            return None
        module, op = self.kernel.module, ops[0]
        origin = None if self.stale else module.origin(op)
        line, column = module.tree.position(module.tree.offset(op))
        return Spot(line, column, None, origin and origin.in_users_code())


class MachineBuild(Build):
    """Triton's own assembly of a kernel, with all that is known of its IR."""

    def __init__(self, ir: TritonBuild, name: str, text: str | None = None) -> None:
        is_entry = ir.file == ir.name
        super().__init__(name if is_entry else ir.file, text, name)
        self._ir = ir
        self.title, self.stale, self.source = ir.title, ir.stale, ir.source
        self.siblings, self.ignored = ir.siblings, ir.ignored
        self.names = {f"arg{position}": name for position, name in ir.names.items()}
        promises = tuple(re.sub(r"^%(?=\d)", "arg", each) for each in ir.options.assume)
        self.options = replace(ir.options, assume=promises)

    def locate(self, spot: Spot) -> Spot | None:
        return self._ir.locate(spot if self.file == self.name else spot._replace(line=0))


class LoweredBuild(TritonBuild):
    """TritonGPU IR that Triton has just lowered, on its own lines."""

    kernel: TritonKernel
    triton: Triton
    language, checks_machine_code = "ttgir", False

    def __init__(
        self, kernel: TritonKernel, request: Request, triton: Triton, compiled: Compiled
    ) -> None:
        super().__init__(request.name, compiled.llir, f"{kernel.name}.llir")
        self.kernel, self.request, self.triton = kernel, request, triton
        self.options = kernel.options_of(compiled)
        self.target_assumed = not kernel.named_chip

    def ops_of(self, origin: Origin | None) -> list[Op]:
        return self.kernel.ops_at(origin)

    def locate(self, spot: Spot) -> Spot | None:
        return self.spot_in_ttgir(spot)

    def needs_machine_check(self, own: Report) -> bool:
        """Triton 3.7 lowers its own barriers to bare ones, which only their code can clear."""
        is_doubted = any(each.code == "unfenced-barrier" for each in own.findings)
        return is_doubted and bool(self.machine_code)

    @cached_property
    def _assembled(self) -> Compiled:
        return self.kernel.compile(self.triton, "amdgcn")

    def assembled(self) -> Compiled:
        return self._assembled

    @cached_property
    def machine_code(self) -> Build | None:
        isa = self._assembled.amdgcn
        return MachineBuild(self, f"{self.kernel.name}.amdgcn", isa) if isa else None


class UnloweredBuild(TritonBuild):
    """TritonGPU IR as it stands: its tensors have sizes and lives, and none of its ops is run."""

    kernel: TritonKernel

    def __init__(
        self,
        kernel: TritonKernel,
        request: Request,
        why: str,
        triton: Triton | None,
        placed: Compiled,
    ) -> None:
        super().__init__(request.name, kernel.text)
        self.kernel, self.request, self.reasons = kernel, request, (why,)
        self.names, self.triton = {}, triton
        tensors = kernel.tensors(placed.placed, own_lines=False)
        self.options = Options(
            dynamic=placed.shared,
            dynamic_source=SHARED,
            tensors=tuple(e for e in tensors if e.size or not e.scratch),
        )

    def ending(self) -> None:
        return None
