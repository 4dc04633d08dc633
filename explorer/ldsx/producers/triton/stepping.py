"""Steps through Triton's own passes, from TritonGPU IR to ISA.

The passes get the IR with its own lines as locations, so every line of every step names the op
that it came from. The steps are shown without them.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

from ldsx.base.cancel import CancelToken
from ldsx.base.findings import Finding
from ldsx.base.options import Options
from ldsx.base.origins import Origin
from ldsx.base.records import record
from ldsx.document import Document
from ldsx.ir.triton_gpu import without_locations
from ldsx.kernels.kernel import Kernel
from ldsx.producers.triton.compiler import Compiled, Ran
from ldsx.producers.triton.modules import TritonKernel
from ldsx.steps.line_matching import guess_origins
from ldsx.steps.machine_findings import machine_document
from ldsx.steps.model import Failure, Line, Step, Steps
from ldsx.steps.step import ISA, LLVM_IR
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.locations import origin_in
from ldsx.toolchain.pipeline import parse_pipeline
from ldsx.toolchain.traced_text import Origins, printed_aliases

Places = Mapping[int, tuple[int, ...]]
"""For each line of a step, the lines of the TritonGPU IR that it came from."""


@record(eq=False)
class Ending:
    """The LLVM IR and the ISA, which are a cache entry's own where there is one."""

    llir: str
    isa: Callable[[], Compiled]
    options: Options
    lines_of: Callable[[Origin | None], tuple[int, ...]]
    """From a location in either, to lines of the TritonGPU IR."""


@record(eq=False)
class _Print:
    text: str
    places: Places


class TritonSteps(Steps):
    """The passes have run by the time that it is made. Only the ISA waits to be asked for."""

    def __init__(
        self,
        file: str,
        kernel: TritonKernel,
        compiled: Compiled,
        ending: Ending | None,
        options: Options,
        in_file: Callable[[int], int | None] = lambda line: line,
    ) -> None:
        """`in_file` takes a line of the TritonGPU IR to one of the opened file."""
        names = [parse_pipeline(each.pipeline)[-1].name for each in compiled.passes]
        ends = (LLVM_IR, ISA) if ending or (compiled.error and not _failed(compiled)) else ()
        super().__init__(file, ("source", *names, *ends))
        self._kernel, self._compiled, self._ending = kernel, compiled, ending
        self._options, self._in_file = options, in_file
        self._prints: dict[int, _Print] = {}
        self._documents: dict[str, Document] = {}

    @property
    def toolchain_name(self) -> str:
        version = self._compiled.version
        return f"Triton {version}" if version else "Triton's cache entry"

    @property
    def backend_input(self) -> int:
        return len(self._compiled.passes)

    def file_lines(self, index: int, line: int) -> list[int]:
        step = self.step(index)
        lines = self._places(step).get(self._first_line(step, line), ())
        return sorted(set(filter(None, map(self._in_file, lines))))

    def locate(self, file_line: int) -> Line | None:
        """Of the many ops that a source line becomes, one that has to do with a tensor."""
        module = self._kernel.module
        users = (i.op for each in module.allocations for i in (each.instr, *each.users))
        lines = map(module.tree.line, (*users, self._kernel.op, *self._kernel.op.walk()))
        first, last = module.tree.line_span(self._kernel.op)
        own = (line for line in lines if first <= line <= last)
        return next(((0, line) for line in own if self._in_file(line) == file_line), None)

    def _make(self, index: int, token: CancelToken) -> Step:
        for at in range(index + 1):
            if at not in self._finished:
                with token.in_force():
                    self._finished[at] = self._step_at(at)
            if self._finished[at].error:
                return self._finished[at]
        return self._finished[index]

    def _step_at(self, index: int) -> Step:
        name, compiled = self.names[index], self._compiled
        if not index:
            return Step(self, 0, name, "source", self._kernel.text, self.file)
        if index <= self.backend_input:
            ran = compiled.passes[index - 1]
            step = Step(self, index, name, "pass", self._print(index).text, ran.pipeline)
            step.changed, step.seconds = step.text != self._print(index - 1).text, ran.seconds
            step.error = self._failure(compiled) if ran.seconds is None else None
            return step
        if name == LLVM_IR:
            text = self._ending.llir if self._ending else None
            step = Step(self, index, name, "llvm", text or "", "as Triton optimises it", "llvm")
        else:
            assert self._ending
            text = (compiled := self._ending.isa()).amdgcn
            step = Step(self, index, name, "isa", text or "", "Triton's own assembly", "isa")
        step.changed = bool(text)
        if not text:
            step.text, step.language = self._print(self.backend_input).text, "mlir"
            step.error = self._failure(compiled)
        return step

    def _failure(self, compiled: Compiled) -> Failure:
        error, places = compiled.error, self._print(self.backend_input).places
        blamed = (line for line, olds in places.items() if error and error.line in olds)
        message = error.message if error else "Triton made nothing"
        return Failure(message, next(blamed, None), details=compiled.stderr)

    def _print(self, index: int) -> _Print:
        """A pass that failed has the text that it was given."""
        if index not in self._prints:
            located = self._compiled.passes[index - 1].text if index else self._compiled.read
            if located:
                self._prints[index] = _without_places(located, self._kernel)
            elif index:
                self._prints[index] = self._print(index - 1)
            else:
                self._prints[index] = _Print(self._kernel.text, self._own_places)
        return self._prints[index]

    @cached_property
    def _own_places(self) -> Places:
        tree = self._kernel.module.tree
        return {line: (line,) for line in map(tree.line, self._kernel.module.ops)}

    def _places(self, step: Step) -> Places:
        if not step.index:
            return self._own_places
        if step.language == "mlir":
            return self._print(min(step.index, self.backend_input)).places
        if step.index not in self._prints:
            assert self._ending
            kernel = step.kernel
            ops = [kernel.op, *kernel.op.walk()] if kernel else []
            origins = {kernel.tree.line(op): kernel.origin_of(op) for op in ops if kernel}
            lines = {origin: self._ending.lines_of(origin) for origin in set(origins.values())}
            self._prints[step.index] = _Print(step.text, {n: lines[o] for n, o in origins.items()})
        return self._prints[step.index].places

    def _baseline(self, step: Step) -> str | None:
        if not step.index or step.error:
            return step.text
        return None if step.from_backend else self._print(step.index - 1).text

    def as_printed(self, step: Step) -> str:
        return step.text if step.index else self._print(0).text

    def previous(self, index: int) -> int:
        return min(index - 1, self.backend_input)

    def _origins(self, step: Step) -> Mapping[int, Origins]:
        before = self.step(self.previous(step.index))
        old, new = self._places(before), self._places(step)
        by_place = defaultdict[int, list[int]](list)
        for line, places in old.items():
            for place in places:
                by_place[place].append(line)
        alike = {each: tuple(n for p in each for n in by_place[p]) for each in set(new.values())}
        origins = {line: alike[places] for line, places in new.items()}
        if step.kind == "pass" and before.index:  # which of its op's many lines, where that shows
            for line, olds in guess_origins(before.text, step.text).items():
                own = tuple(each for each in olds if old.get(each) == new.get(line))
                origins[line] = own or origins.get(line, ())
        return {before.index: origins}

    def document_of(self, step: Step) -> Document | None:
        if step.language == "isa":
            given = self.step(step.index - 1).kernel
            return machine_document(step.text, given) if given else None
        if step.text not in self._documents:
            known = (
                self._ending.options if self._ending else self._kernel.options_of(self._compiled)
            )
            options = self._options.over(known)
            if step.language == "mlir":  # its values have other names, and its size is its own
                is_placed = "ttg.shared =" in step.text
                options = replace(options, values=(), assume=(), dynamic=self._options.dynamic)
                here = {
                    old: n for n, olds in reversed([*self._places(step).items()]) for old in olds
                }
                tensors = (replace(t, line=here.get(t.line, t.line)) for t in options.tensors)
                options = replace(options, tensors=tuple(tensors) if is_placed else ())
            self._documents[step.text] = Document(step.text, "<step>", options)
        return self._documents[step.text]

    def kernel_of(self, step: Step) -> Kernel | None:
        return next(iter(step.document.named(self._kernel.name)), None) if step.document else None

    def findings_of(self, step: Step) -> tuple[Finding, ...]:
        """Until it is all in the LLVM dialect, Triton has yet to add barriers and addresses."""
        is_early = step.language == "mlir" and "tt.func" in step.op_counts
        return () if is_early else super().findings_of(step)

    def isa_bytes_of(self, step: Step) -> int | None:
        found = re.search(r"\.amdhsa_group_segment_fixed_size (\d+)", step.text)
        return int(found[1]) if found else None

    def command_of(self, step: Step) -> str | None:
        if step.kind != "pass":
            return None
        passes = ",".join(each.pipeline for each in self._compiled.passes[: step.index])
        return f"triton-opt {self.file_name(0)} --pass-pipeline='builtin.module({passes})'"


def _failed(compiled: Compiled) -> Ran | None:
    return next((each for each in compiled.passes if each.seconds is None), None)


def _without_places(located: str, kernel: TritonKernel) -> _Print:
    aliases, known = Aliases(printed_aliases(located)), dict[str, tuple[int, ...]]()
    lines, places, opened = list[str](), dict[int, tuple[int, ...]](), list[int]()
    for line in located.split("\n"):
        if line.startswith(("#loc", "#di_")):
            continue
        text, found, location = line.rpartition(" loc(#")
        if not (found and location[:-1].isalnum()):
            text, location = line, ""
        lines.append(without_locations(text) if "loc(" in text else text)
        if location and location not in known:
            known[location] = kernel.lines_at(origin_in(f"loc(#{location}", aliases))
        # An op with regions has its location after the last of them.
        first = opened.pop() if opened and text.lstrip().startswith("}") else len(lines)
        if text.endswith("{"):
            opened.append(first)
        elif location:
            places[first] = known[location]
    return _Print("\n".join(lines), places)
