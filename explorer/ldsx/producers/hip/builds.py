"""A HIP source as one build: its device code in LLVM IR, with what the source says of it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from ldsx.base.options import Options
from ldsx.base.settings import setting
from ldsx.document import Document
from ldsx.hardware.code_objects import read_assembly_metadata
from ldsx.producers.builds import Build, Request, Spot
from ldsx.producers.comments import Comment, SourceComments
from ldsx.producers.hip.compiler import Compiled, compile_source
from ldsx.producers.hip.fences import with_fences
from ldsx.producers.hip.launches import launches_in
from ldsx.producers.hip.sources import SourceBuild

if TYPE_CHECKING:
    from ldsx.base.edits import Remedies
    from ldsx.base.findings import Finding

_MAY_LAUNCH = re.compile(r'<<<|\bhipLaunchKernelGGL\b|#\s*include\s*"')
_OWN_HEADERS = "ldsx's own {} headers stand in for {}, which are missing or do not suit this clang"
_UNLINKED = re.compile(r"(?m)^declare .*@__oc[km]l_")


class HipBuild(SourceBuild):
    checks_machine_code = False

    def __init__(self, request: Request, compiled: Compiled, comments: SourceComments) -> None:
        super().__init__(request, "LLVM IR")
        compiled = replace(compiled, ir=with_fences(compiled.ir))
        self.compiler, self._compiled, self._comments = compiled.compiler, compiled, comments
        self._carried: dict[int, int] = {}
        """The source line of each comment that was put in the text, by its line there."""
        self._tried: dict[str, tuple[HipBuild, Document] | None] = {}
        """The texts that fixes have tried."""
        self.target_assumed = compiled.chip_assumed
        chip = f"the chip is {self.compiler.chip} where the source gives none ({setting('target')})"
        stands_in = self.compiler.has_own_headers and "hip/include/hip/" in compiled.ir
        whose = ("CUDA", "NVIDIA's") if self.compiler.language == "cuda" else ("HIP", "ROCm's")
        headers = _OWN_HEADERS.format(*whose)
        self.notes = (*compiled.notes, *[chip] * compiled.chip_assumed, *[headers] * stands_in)
        self.text = self._with_comments(compiled.ir) if comments.to_carry else compiled.ir

    def recompiled(self, text: str) -> HipBuild | None:
        """With another source text, and the same command. None if that does not compile."""
        done = self.compiler.device_ir(text)
        if done.status:
            return None
        compiled = replace(self._compiled, ir=done.output.decode(errors="replace"))
        build = HipBuild(replace(self.request, text=text), compiled, SourceComments(text))
        build.kernel_options = self._launches  # the old registers would be wrong, and new ones slow
        return build

    @cached_property
    def ignored(self) -> Mapping[int, set[str]]:
        return self._comments.ignored

    @cached_property
    def names(self) -> Mapping[str, str]:
        """They are the user's already, but for the `%`."""
        lists = re.findall(r"(?m)^define [^@\n]*_kernel .*", self.text)
        return {name: name for each in lists for name in re.findall(r"%(\w+)[,)]", each)}

    @cached_property
    def _launches(self) -> Mapping[str, Options]:
        host_ir = _MAY_LAUNCH.search(self.cpp.code) and self.compiler.host_ir(self.request.text)
        known = launches_in(host_ir, self.compiler.optimised) if host_ir else {}
        names = re.findall(r'(?m)^define [^@\n]*_kernel [^@\n]*@"?([\w$.]+)', self.text)
        if self.request.options.block or all(known.get(each, Options()).block for each in names):
            return known
        from ldsx.producers.hip.blocks import likely_block

        for kernel in Document(self.text, self.name, known=known).kernels:
            if kernel.block_assumed and kernel.buffers and not kernel.is_broken:
                guess = Options(likely_block=likely_block(kernel))
                known[kernel.name] = guess.over(known.get(kernel.name, Options()))
        return known

    @cached_property
    def kernel_options(self) -> Mapping[str, Options]:
        known = dict(self._launches)
        # A function that is not linked in would be called, and a call takes registers of its own.
        if not _UNLINKED.search(self.text) and (code := self.machine_code):
            for name in re.findall(r"(?m)^\s*\.amdhsa_kernel (\S+)", code.text):
                if stated := read_assembly_metadata(code.text, name):
                    known[name] = replace(
                        known.get(name, Options()), registers=stated.vector_registers
                    )
        return known

    @cached_property
    def machine_code(self) -> Build | None:
        if not self.compiler.chip.startswith("gfx"):
            return None
        done = self.compiler.assembly(self._compiled.ir)
        if done.status:
            return None
        code = SourceBuild(self.request, "assembly")
        code.text = done.output.decode(errors="replace")
        return code

    def locate(self, spot: Spot) -> Spot | None:
        if spot.line in self._carried:
            return spot._replace(line=self._carried[spot.line], origin=None)
        return super().locate(spot)

    def remedies(self, document: Document, finding: Finding) -> Remedies | None:
        from ldsx.producers.hip.ordering import ORDERING, order
        from ldsx.producers.hip.padding import pad
        from ldsx.producers.hip.trials import Subject, Version

        is_thorough = finding.code in ORDERING

        def compile(text: str) -> Version | None:
            if text not in self._tried:
                build = self.recompiled(text)
                self._tried[text] = (build, build.document(self.request.options)) if build else None
            made = self._tried[text]
            return Version(*made, is_thorough) if made else None

        if not (is_thorough or finding.code == "bank-conflict"):
            return None
        now = Version(self, document, is_thorough)
        found = (order if is_thorough else pad)(Subject(now, finding, compile))
        return found if found.fixes or found.advice else None

    def _with_comments(self, ir: str) -> str:
        lines, added = ir.split("\n"), dict[int, list[Comment]]()
        for line, comment in self._places(Document(ir, self.name)):
            added.setdefault(line, []).append(comment)
        whole: list[str] = []
        for number, text in enumerate(lines, 1):
            whole.append(text)
            for comment in added.get(number, ()):
                whole.append(comment.text)
                self._carried[len(whole)] = comment.line
        return "\n".join(whole)

    def _places(self, document: Document) -> Iterator[tuple[int, Comment]]:
        """After which line each comment goes, so that it lies in or above the same kernels."""
        comments, spans = self._comments.to_carry, {}
        for kernel in document.kernels:
            origin = self.frame_in_source(kernel.origin_of(kernel.op))
            first = origin.line if origin else 0
            body = self.cpp.body_after(first) if origin else None
            spans[document.tree.line(kernel.op)] = first, self.cpp.line(body[1]) if body else first
        shared = [c for c in comments if not any(a <= c.line <= b for a, b in spans.values())]
        yield from ((1, each) for each in reversed(shared))
        for line, (first, end) in spans.items():
            above = [each for each in shared if each.line < first] or shared[:1]
            yield from ((line - 1, each) for each in above)
            yield from ((line, each) for each in comments if first <= each.line <= end)


def produce(request: Request) -> list[Build]:
    comments = SourceComments(request.text)
    return [HipBuild(request, compile_source(request, comments.target), comments)]
