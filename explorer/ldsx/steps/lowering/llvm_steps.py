"""A lowering in which each of LLVM's own passes is a step, between LLVM IR and ISA."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from ldsx.base.cancel import CancelToken, token_in_force
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.steps.arguments import launched_as
from ldsx.steps.logs.pass_log import PassLog
from ldsx.steps.lowering.lowering import Lowering
from ldsx.steps.machine_lines import machine_ir_origins
from ldsx.steps.model import Step
from ldsx.steps.step import STEP_FILE, StepLanguage
from ldsx.syntax.escapes import escape
from ldsx.syntax.passlog import read_dumps
from ldsx.toolchain.compilers import FIRST_CODEGEN_PASS
from ldsx.toolchain.line_map import LineMap
from ldsx.toolchain.traced_text import Origins


class LlvmSteps(Lowering):
    """`lowering`'s steps, and LLVM's passes at `llvm_range`. Each has the text that LLVM prints.

    Making it compiles, since only the compiler knows its passes. A pipeline that stops short is
    finished by the default one. If a pass of MLIR's fails, there are no more steps than before.
    """

    _log: PassLog | None = None

    def __init__(self, lowering: Lowering) -> None:
        with token_in_force().calling(lowering.cancel):
            if not lowering.step(len(lowering.plan.actions)).error:
                lowering = lowering.completed()
            failed = lowering.step(len(lowering.plan.actions)).error
            log = "" if failed else lowering.pass_log()
            vars(self).update(vars(lowering))
            self._begin(self._run, self._token)
        self._first = len(self.plan.actions) + 1
        self._log = self._open(log)
        if self._log:
            names = self._log.names[1:]
            self.names = (*self.names[:-1], *names, self.names[-1])
            self.llvm_range = range(self._first + 1, self._first + 1 + len(names))

    def _open(self, log: str) -> PassLog | None:
        """The dumps of the kernel's own module, from the one that code generation starts with."""
        dumps = read_dumps(log)
        starts = [d for d in dumps if d.before and d.pass_name == FIRST_CODEGEN_PASS]
        symbol = escape(self.symbol) if starts else ""
        own = [d for d in starts if log.find(symbol, d.start, d.end) >= 0] or starts
        if not own:
            return None
        later = [d for d in starts if d.start > own[0].start]
        start, end = (
            log.rfind("*** IR Dump", 0, d.start) if d else None
            for d in (own[0], next(iter(later), None))
        )
        given = self.succeeded(self.plan.backend_input).kernel
        ir = self._documents.read(log[own[0].start : own[0].end], given)
        options = launched_as(given) if given and ir is self.document else ir.options
        return PassLog(log[start:end], STEP_FILE, options)

    def _dump(self, index: int) -> Step | None:
        """The log's own step, for one of LLVM's passes."""
        return (
            self._log.step(index - self._first) if self._log and index in self.llvm_range else None
        )

    def _bare(self, index: int, token: CancelToken) -> Step:
        """LLVM's passes have all run, so none of their steps needs the one before it."""
        given = super()._bare(min(index, self._first), token)
        if index > self._first and not given.error and index not in self._made:
            self._made[index] = self._machine_step(index, token)
        return given if given.error else self._made[index]

    def _make(self, index: int, token: CancelToken) -> Step:
        step = self._bare(index, token)
        if step.kind != "llvm-pass":
            super()._make(min(index, self._first), token)
            step.changed = step.text != self._baseline(step)
        return step

    def _machine_step(self, index: int, token: CancelToken) -> Step:
        if dump := self._dump(index):
            return replace(dump, steps=self, index=index, kind="llvm-pass")
        step = super()._machine_step(index, token)
        if self._log and index == self._first:
            step = replace(step, text=self._log.step(0).text, language="llvm", error=None)
        elif step.error and self.llvm_range:
            step.notes += (f"the last pass to finish was {self.names[-2]}",)
        return step

    def find(self, name: str) -> int:
        """A pass runs on each function in turn, and its name means its run on the kernel."""
        index = super().find(name)
        if self._log and index in self.llvm_range and not name.lstrip("-").isdecimal():
            runs = (at for at in self.llvm_range if self.names[at] == self.names[index])
            return next((at for at in runs if self._shows_kernel(at)), index)
        return index

    def _shows_kernel(self, index: int) -> bool:
        assert self._log
        return self._log.symbol_of(index - self._first) in (None, escape(self.symbol))

    def language_of(self, index: int) -> StepLanguage:
        if self._log and index in self.llvm_range:
            return self._log.language_of(index - self._first)
        return super().language_of(index)

    def follow_all(self, index: int, lines: Collection[int], to: int) -> list[int]:
        """ISA is matched to the source by debug lines, and to LLVM's passes by its opcodes."""
        isa = len(self) - 1
        if index == isa and to in self.llvm_range:
            last, origins = self._isa_origins
            olds = {old for line in lines for old in origins.get(line, ())}
            return super().follow_all(last, olds, to)
        if to == isa and index in self.llvm_range:
            last, origins = self._isa_origins
            return origins.made_from(set(super().follow_all(index, lines, last)))
        return super().follow_all(index, lines, to)

    @cached_property
    def _isa_origins(self) -> tuple[int, LineMap]:
        """The kernel's last machine IR, and the ISA's origins in it."""
        own = (at for at in reversed(self.llvm_range) if self.language_of(at) == "mir")
        last = next(filter(self._shows_kernel, own), self._first)
        found = machine_ir_origins(self.step(-1).text, self.step(last).text, self.symbol)
        return last, LineMap.of(found)

    def _baseline(self, step: Step) -> str | None:
        if self._log and (dump := self._dump(step.index)):
            return self._log._baseline(dump)
        return super()._baseline(step)

    def _origins(self, step: Step) -> Mapping[int, Origins]:
        if self._log and (dump := self._dump(step.index)):
            return {self._first + at: lines for at, lines in self._log._origins(dump).items()}
        return super()._origins(step)

    def lines_before(self, index: int, line: int) -> list[int]:
        if self._log and index in self.llvm_range:
            return self._log.lines_before(index - self._first, line)
        return super().lines_before(index, line)

    def before(self, index: int) -> Document | None:
        if self._log and index in self.llvm_range:
            return self._log.before(index - self._first)
        return super().before(index)

    def previous(self, index: int) -> int:
        """For the ISA, the last step that is IR whole; machine IR has no map."""
        return self._first if index > self._first and index == len(self) - 1 else index - 1

    def counts_before(self, index: int) -> Counter[str]:
        if self._log and index in self.llvm_range:
            return self._log.counts_before(index - self._first)
        return super().counts_before(index)

    def document_of(self, step: Step) -> Document | None:
        dump = self._dump(step.index)
        return dump.document if dump else super().document_of(step)

    def follows(self, step: Step, kernel: Kernel) -> bool:
        dump = self._dump(step.index)
        return dump.steps.follows(dump, kernel) if dump else True

    def kernel_of(self, step: Step) -> Kernel | None:
        if step.kind != "llvm-pass":
            return super().kernel_of(step)
        kernels = step.document.named(escape(self.symbol)) if step.document else ()
        return next((each for each in kernels if self.follows(step, each)), None)

    def command_of(self, step: Step) -> str | None:
        if step.kind != "llvm-pass":
            return super().command_of(step)
        return self._backend_command([f"print-after={step.name}"])
