"""One kernel's way from its source, pass by pass, to LLVM IR and ISA."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.findings import Finding, Report
from ldsx.base.settings import setting
from ldsx.document import Document
from ldsx.hardware.targets import Target, find_target
from ldsx.kernels.kernel import Kernel
from ldsx.maps import KernelMap
from ldsx.steps.lowering.backend import Assembled, chip_compiled_for, undefined_call
from ldsx.steps.lowering.confirm import Built, Confirmation, confirm
from ldsx.steps.lowering.llc import LlcBackend
from ldsx.steps.lowering.object_version import ObjectVersion
from ldsx.steps.lowering.pass_runner import PassResult, PassRunner
from ldsx.steps.lowering.plan import REPAIRS, Plan, choose_toolchain, default_plan, written_plan
from ldsx.steps.lowering.plan_run import PlanRun
from ldsx.steps.lowering.repairs import Repair
from ldsx.steps.lowering.resources import Resources, read_resources
from ldsx.steps.lowering.step_documents import StepDocuments
from ldsx.steps.machine_findings import machine_document, machine_kernel, machine_report
from ldsx.steps.model import Line, Step, Steps
from ldsx.steps.source_names import findings_in_source_names, with_source_names
from ldsx.steps.step import ISA, LLVM_IR
from ldsx.syntax.escapes import unescape
from ldsx.syntax.ops import Op
from ldsx.toolchain.compilers import LLVM_DUMPS
from ldsx.toolchain.cut import cut_kernel, without_prose
from ldsx.toolchain.pipeline import Pass, parse_pipeline, pipeline_text
from ldsx.toolchain.traced_text import Origins, TracedText, edited
from ldsx.toolchain.worker_protocol import PRINTS

__all__ = ["ISA", "LLVM_IR", "Isa", "Lowering"]

_UNDEFINED = re.compile(r'^declare [^@]*@"?(?!llvm\.|vprintf|__assertfail)([^("]+)', re.MULTILINE)
_DEBUG_DROPPED = "ignoring invalid debug info"
"""It names a temporary file, and changes no code: lines are followed without that info."""


@dataclass(frozen=True, slots=True)
class Isa:
    text: str
    symbol: str
    chip: str
    resources: Resources
    notes: tuple[str, ...]


Renumbering = Callable[[int], int | None]


class Lowering(Steps):
    """The steps for one kernel of a document. Making one compiles nothing.

    `kernel` may be left out with a `pipeline`, which then runs on the whole file as mlir-opt's
    would; without one it means the first kernel. `opt` names a program to use as mlir-opt, and
    `llc` one to generate code. `pass_files` are Python files of xDSL passes. `newest_version` caps
    the version of an AMD code object. Raises LdsxError if there is no compiler, or no pipeline that
    could finish this kernel.
    """

    def __init__(
        self,
        document: Document,
        kernel: Kernel | str | None = None,
        *,
        pipeline: str | Sequence[Pass] | None = None,
        opt: str | None = None,
        llc: str | None = None,
        pass_files: Sequence[Path] = (),
        token: CancelToken | None = None,
        newest_version: int | None = None,
    ) -> None:
        document = document.holding(kernel)
        if document.tree.language == "amdgcn":
            raise LdsxError(f"{document.name} is machine code, so there is nothing left to lower")
        self.document, self.language = document, document.tree.language
        kernel = None if kernel is None else document.kernel(kernel)
        self._to_file: Renumbering = int
        self._to_document: Renumbering = int
        self._llc = llc
        self.kernel = kernel or next(iter(document.kernels), None)
        self.toolchain = choose_toolchain(opt, self.kernel)
        self._runner = PassRunner(self.toolchain, pass_files)
        if pipeline is not None and document.tree.language == "llvm":
            raise LdsxError(f"{document.name} is LLVM IR, so MLIR passes cannot run on it")
        self._is_cut = kernel is not None or pipeline is None
        self._source = self._cut()
        self._documents = StepDocuments(
            document, self.kernel, self._source.text if self._is_cut else None
        )
        passes = parse_pipeline(pipeline) if isinstance(pipeline, str) else pipeline
        text, written = self._source.text, pipeline_text(passes or ())
        self._version = ObjectVersion.chosen(written, text, newest=newest_version)
        if passes is not None:
            plan = written_plan(passes, self.toolchain, self.kernel, text, self._version)
        elif self.kernel:
            plan = default_plan(self.kernel, self.toolchain, text, self._version)
        else:
            anyway = f"{setting('pipeline')} runs passes on it anyway"
            raise LdsxError(f"{document.name} has no kernel; {anyway}")
        self.last_given = len(plan.actions) if plan.backend is None else plan.backend_input
        """The last step of IR that these passes make, before any that `completed` adds."""
        source = PassResult(self._source, printed=document.tree.language == "llvm")
        run = PlanRun(source, self._with_llc(plan), self._runner, self._documents.kernel_in)
        self._begin(run, token or CancelToken())

    def _with_llc(self, plan: Plan) -> Plan:
        if not (self._llc and self.kernel and plan.backend):
            return plan
        kernel, file = self.kernel, self.document.name if self.language == "llvm" else None
        symbol = kernel.host.symbol if kernel.host else kernel.name
        return replace(
            plan, backend=LlcBackend(self._llc, plan.backend, kernel.target, symbol, file)
        )

    def _cut(self) -> TracedText:
        tree = self.document.tree
        if self.kernel and self._is_cut:
            return cut_kernel(self.kernel, foreign_hosts=not self.toolchain.is_embedded)
        first = next((chunk for chunk in tree.chunks if chunk.ops), tree.chunks[0])
        return without_prose(tree, self.kernel.module.chunk if self.kernel else first)

    def _begin(self, run: PlanRun, token: CancelToken) -> None:
        self._run, self.plan = run, run.plan
        ends = (LLVM_IR, ISA) if self.plan.backend else ()
        super().__init__(
            self.document.name, ("source", *(a.name for a in self.plan.actions), *ends)
        )
        self._token = token
        self._made: dict[int, Step] = {}
        self._completed: Lowering | None = None

    @property
    def toolchain_name(self) -> str:
        backend = self.plan.backend.name if self.plan.backend else None
        translator = None if backend and self.language == "llvm" else self.toolchain.name
        return ", then ".join(filter(None, (translator, backend)))

    @property
    def backend_input(self) -> int:
        return self.plan.backend_input

    @property
    def printed(self) -> list[str]:
        notes = (note for result in self._run.results for note in result.notes)
        return [note.removeprefix(PRINTS) for note in notes if note.startswith(PRINTS)]

    @property
    def pipeline(self) -> str:
        """The passes as text, for a user to edit and give back as a `pipeline`."""
        return self.plan.as_text()

    def pass_names(self) -> list[str]:
        """Every pass that a pipeline may name, for completion."""
        return sorted([*self._runner.pass_names(), *REPAIRS])

    def file_lines(self, index: int, line: int) -> list[int]:
        return sorted(set(filter(None, map(self._to_file, self._document_lines(index, line)))))

    def _document_lines(self, index: int, line: int) -> list[int]:
        origins = self._source.origins
        return sorted({old for n in self.follow(index, line, 0) for old in origins.get(n, ())})

    def place_in(self, file: str, to_file: Renumbering, to_document: Renumbering) -> None:
        """The opened file is not the document, but a source that it was compiled from."""
        self.file, self._to_file, self._to_document = file, to_file, to_document

    def locate(self, file_line: int) -> Line | None:
        made = self._source.origins.made_from({self._to_document(file_line) or 0})
        return next(((0, line) for line in made), None)

    def lines_of(self, file_line: int, index: int) -> list[int]:
        """What a line of the opened file is, or became, in a step."""
        place = self.locate(file_line)
        return self.follow(*place, index) if place else []

    @property
    def furthest_kernel(self) -> Kernel | None:
        """The kernel in the last step of IR made so far. A pipeline may have given it a chip."""
        steps = [step for step in self._made.copy().values() if step.language == "mlir"]
        return next((step.kernel for step in reversed(steps) if step.kernel), None)

    def completed(self) -> Lowering:
        """These steps, followed by the default ones if they stop short of ISA."""
        if self.plan.backend:
            return self
        if self._completed is None:
            last = self.succeeded(len(self) - 1)
            if last.kernel is None:
                raise LdsxError(f"{self.file}: the pipeline leaves no kernel to compile")
            rest = default_plan(last.kernel, self.toolchain, last.text, self._version)
            if rest.backend is None:
                raise LdsxError(
                    f"{self.toolchain.name} stops short of ISA: `ldsx steps` shows how far it "
                    "goes; for ISA, open the LLVM IR that its compiler emits"
                )
            longer = copy.copy(self)
            longer._begin(self._run.followed_by(self._with_llc(rest)), self._token)
            self._completed = longer
        return self._completed

    def isa(self) -> Isa:
        """Raises RejectedError, with the cause and its line, if the compiler fails."""
        whole = self.completed()
        step = whole.succeeded(len(whole) - 1)
        if self.kernel is None:
            raise LdsxError(f"{self.file} has no kernel")
        chip = _target_of(step.text, self.kernel).name
        return Isa(step.text, whole.symbol, chip, whole._resources(step, self.kernel), step.notes)

    def confirm(self) -> Confirmation:
        """The source kernel's map with the compiler's own offsets. Raises as `isa` does."""
        whole, isa = self.completed(), self.isa()
        assert self.kernel
        last, total = whole.succeeded(whole.plan.backend_input), isa.resources.static_bytes
        built = Built(isa.chip, isa.symbol, total, last, whole.assembled())
        return confirm(self.document, self.kernel, built)

    def machine_report(self, own: Report | None = None) -> Report:
        """The findings that its ISA adds to the IR's `own`, on the opened file's lines.

        Raises as `isa` does.
        """
        self.isa()
        assert self.kernel
        whole, tree = self.completed(), self.document.tree
        isa = whole.succeeded(len(whole) - 1)

        def op_at(line: int) -> Op | None:
            ends = (tree.line_start(n + 1) - 2 for n in whole._document_lines(isa.index, line))
            return next((op for end in ends for op in tree.ops_at(end)[-1:]), None)

        own = own or self.document.check([self.kernel])
        return machine_report(isa.document, isa.kernel, own, self.kernel, op_at)

    def link(self) -> tuple[bytes, str]:
        """The code object and its chip, for a plan that has a back end. Raises as `isa` does."""
        assert self.kernel
        given = self.succeeded(self.plan.backend_input)
        outcome, data = self._run.link(self._token)
        if outcome.errors:
            failure = self._run.backend_failure(outcome, self._token)
            raise self.exception(given, failure, "code generation")
        return data, chip_compiled_for(given.text) or self.kernel.target.name

    def assembled(self) -> Assembled:
        """The back end's output, for a plan that has one."""
        self.succeeded(self.plan.backend_input)
        return self._run.assembled(self._token)

    def pass_log(self) -> str:
        """What LLVM prints after each of its passes, for a plan that has a back end."""
        self.succeeded(self.plan.backend_input)
        return self._run.pass_log(self._token)

    def succeeded(self, index: int) -> Step:
        """A step, without the cost of finding what changed. Raises RejectedError on a failure."""
        token = self._token
        with self._lock:
            step = self._bare(index, token)
        if step.error:
            raise self.exception(step, step.error)
        return step

    @property
    def symbol(self) -> str:
        """The kernel's name in the ISA. Outlining chooses it for a `gpu.launch`."""
        kernel = self.kernel
        if kernel and kernel.host:
            kernel = self.succeeded(self.plan.backend_input).kernel
        return unescape(kernel.name).decode(errors="replace") if kernel else ""

    def cancel(self) -> None:
        super().cancel()
        if self._completed:
            self._completed._token = self._token

    def _make(self, index: int, token: CancelToken) -> Step:
        last = self._bare(index, token)
        for step in (self._made[at] for at in range(last.index + 1) if at not in self._finished):
            step.changed = step.text != self._baseline(step)
            self._finished[step.index] = step
        return last

    def _bare(self, index: int, token: CancelToken) -> Step:
        for at in range(index + 1):
            if at not in self._made:
                make = self._machine_step if at > len(self.plan.actions) else self._ir_step
                self._made[at] = make(at, token)
            if self._made[at].error:
                return self._made[at]
        return self._made[index]

    def _ir_step(self, index: int, token: CancelToken) -> Step:
        result = self._run.result(index, token)
        step = Step(self, index, self.names[index], "source", result.traced.text, self.file)
        if index and isinstance(action := self.plan.actions[index - 1], Repair):
            step.kind, step.detail = "repair", action.summary
        elif index:
            step.kind, step.detail = "pass", str(result.ran or action)
        step.language = self.language
        step.seconds, step.error, step.notes = result.seconds, result.failure, result.notes
        return step

    def _machine_step(self, index: int, token: CancelToken) -> Step:
        done = self._run.assembled(token)
        if index == len(self) - 1:
            step = Step(self, index, ISA, "isa", done.isa, "the back end's assembly", "isa")
            notes = [e.message for e in done.outcome.warnings if _DEBUG_DROPPED not in e.message]
            notes += map(undefined_call, _UNDEFINED.findall(done.llvm_ir))
            step.seconds, step.notes = done.outcome.seconds, tuple(dict.fromkeys(notes))
        else:
            detail = "optimised, as code generation gets it"
            step = Step(self, index, LLVM_IR, "llvm", done.llvm_ir, detail, "llvm")
        if done.outcome.errors and not step.text:
            given = self._made[self.plan.backend_input]
            step.text, step.language = given.text, given.language
            step.error = self._run.backend_failure(done.outcome, token)
        return step

    def as_printed(self, step: Step) -> str:
        if step.index > len(self.plan.actions):
            return step.text
        return self._run.reprint(step.index, self._token).traced.text

    def _baseline(self, step: Step) -> str | None:
        if not step.index or (step.error and not step.error.invalid):
            return step.text
        if step.from_backend:
            return step.text if step.error else None
        previous, action = self._made[step.index - 1], self.plan.actions[step.index - 1]
        as_written = isinstance(action, Repair) and not action.needs_print
        return previous.text if as_written else self.as_printed(previous)

    def _origins(self, step: Step) -> Mapping[int, Origins]:
        parent = self.plan.backend_input
        origins: Origins
        if not step.from_backend:
            parent = self._run.parent(step.index)
            origins = self._run.results[step.index].traced.origins
        elif step.error:
            origins = edited(step.text, []).origins
        else:
            target = _target_of(step.text, self.kernel) if step.kind == "isa" else None
            origins = self._run.machine_origins(step.text, self._token, target)
        return {parent: origins}

    def document_of(self, step: Step) -> Document | None:
        given = self._made[self.plan.backend_input].kernel if step.from_backend else None
        if step.language == "isa":
            return machine_document(step.text, given, self.symbol) if given else None
        return self._documents.read(step.text, given)

    def kernel_of(self, step: Step) -> Kernel | None:
        if (document := step.document) and step.language == "isa":
            return machine_kernel(document, self.symbol)
        return self._documents.kernel_in(step.text) if document else None

    def map_of(self, step: Step) -> KernelMap | None:
        if step.language == "isa":
            return self.confirm().map if self._made[self.plan.backend_input].kernel else None
        plain = super().map_of(step)
        return plain and with_source_names(plain, step)

    def findings_of(self, step: Step) -> tuple[Finding, ...]:
        if step.language == "isa" or not step.document:
            return super().findings_of(step)
        return findings_in_source_names(step, step.document)

    def _resources(self, isa: Step, kernel: Kernel) -> Resources:
        target = _target_of(isa.text, kernel)
        return read_resources(isa.text, self.symbol, target, kernel.threads, kernel.dynamic_bytes)

    def isa_bytes_of(self, step: Step) -> int | None:
        kernel = self._made[self.plan.backend_input].kernel
        return self._resources(step, kernel).static_bytes if kernel else None

    def command_of(self, step: Step) -> str | None:
        if step.from_backend:
            dumps = [option for option in LLVM_DUMPS["layout"] if "before" in option]
            return self._backend_command(dumps if step.kind == "llvm" else [])
        if step.kind == "pass" and (passes := self._run.passes_to(step.index)):
            return self.toolchain.command(self._file_of(step.index - len(passes)), passes)
        return None

    def _backend_command(self, options: list[str]) -> str:
        assert self.plan.backend
        given = self._made[self.plan.backend_input]
        command = self.plan.backend.command(self._file_of(given.index), given.text)
        return " ".join([command, *(f"--{option}" for option in options)])

    def _file_of(self, index: int) -> str:
        step = self._made[index]
        whole = not index and step.text.strip() == self.document.tree.text.strip()
        return self.file if whole else step.file_name


def _target_of(isa: str, kernel: Kernel | None) -> Target:
    """The chip that the assembly is for, which a pipeline may have chosen."""
    chip = chip_compiled_for(isa)
    return (
        kernel.target if kernel and chip in (None, kernel.target.name) else find_target(chip or "")
    )
