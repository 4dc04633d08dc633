"""One kernel's way from its source, pass by pass, to LLVM IR and ISA.

Every step goes to the compiler as text and comes back as text. So a worker can die without loss,
going back costs nothing, and the locations that come back say which line became which.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ldsx.compiler import python_passes
from ldsx.compiler.backend import Assembled, undefined_call
from ldsx.compiler.confirm import Confirmation, confirm
from ldsx.compiler.cut import cut_kernel, without_prose
from ldsx.compiler.diff import guess_origins
from ldsx.compiler.listing import Listing, chained, edited
from ldsx.compiler.machine_lines import isa_origins, llvm_origins
from ldsx.compiler.names import with_source_names
from ldsx.compiler.pipeline import Pass, parse_pipeline
from ldsx.compiler.plan import REPAIRS, Plan, choose_toolchain, default_plan, written_plan
from ldsx.compiler.repairs import Repair
from ldsx.compiler.resources import Resources, read_resources
from ldsx.compiler.running import Result, Runner
from ldsx.compiler.steps import Kind, Line, Step, Steps
from ldsx.compiler.worker import Job
from ldsx.document import Document
from ldsx.errors import LdsxError, RejectedError
from ldsx.lds.configuration import stated_chip
from ldsx.lds.kernels import Kernel
from ldsx.lds.targets import Target, find_target
from ldsx.maps import KernelMap
from ldsx.options import Options

LLVM_IR, ISA = "LLVM IR", "ISA"

_UNDEFINED = re.compile(r'^declare [^@]*@"?(?!llvm\.|vprintf|__assertfail)([^("]+)', re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Isa:
    text: str
    symbol: str
    chip: str
    resources: Resources
    notes: tuple[str, ...]


class Lowering(Steps):
    """The steps for one kernel of a document. Making one compiles nothing.

    `kernel` may be left out with a `pipeline`, which then runs on the whole file as mlir-opt's
    would; without one it means the first kernel. `opt` names a program to use as mlir-opt, and
    `pass_files` are Python files of xDSL passes. Raises LdsxError if there is no compiler, or no
    pipeline that could finish this kernel.
    """

    def __init__(
        self,
        document: Document,
        kernel: Kernel | None = None,
        *,
        pipeline: str | Sequence[Pass] | None = None,
        opt: str | None = None,
        pass_files: Sequence[Path] = (),
        job: Job | None = None,
    ) -> None:
        self.document = document
        self._given = kernel, opt, pass_files
        self.kernel = kernel or next(iter(document.kernels), None)
        self.toolchain = choose_toolchain(opt, self.kernel)
        self._runner = Runner(self.toolchain, pass_files)
        if pipeline is not None and document.tree.is_llvm_ir:
            raise LdsxError(f"{document.name} is LLVM IR, so MLIR passes cannot run on it")
        if pipeline is not None:
            passes = parse_pipeline(pipeline) if isinstance(pipeline, str) else pipeline
            plan = written_plan(passes, self.toolchain, self.kernel)
        elif self.kernel:
            plan = default_plan(self.kernel, self.toolchain)
        else:
            raise LdsxError(f"{document.name} has no kernel; --pipeline runs passes on it anyway")
        self._is_cut = kernel is not None or pipeline is None
        if self.kernel and self._is_cut:
            source = cut_kernel(self.kernel, foreign_hosts=not self.toolchain.is_embedded)
        else:
            chunk = self.kernel.module.chunk if self.kernel else document.tree.chunks[0]
            source = without_prose(document.tree, chunk)
        self._results = [Result(source)]
        self._reprints: dict[int, Result] = {}
        self._adopt(plan)
        self._job = job or self._job

    def _adopt(self, plan: Plan) -> None:
        self.plan = plan
        ends = (LLVM_IR, ISA) if plan.backend else ()
        names = ("source", *(action.name for action in plan.actions), *ends)
        super().__init__(self.document.name, names)
        self._made: dict[int, Step] = {}
        self._assembled: dict[bool, Assembled] = {}
        self._completed: Lowering | None = None

    @property
    def toolchain_name(self) -> str:
        return self.toolchain.name

    @property
    def pipeline(self) -> str:
        """The passes as text, for a user to edit and give to `with_pipeline`."""
        return self.plan.as_text()

    def with_pipeline(self, pipeline: str | None) -> Lowering:
        """The same kernel and toolchain with other passes; None gives the default ones."""
        kernel, opt, pass_files = self._given
        return Lowering(self.document, kernel, pipeline=pipeline, opt=opt, pass_files=pass_files)

    def pass_names(self) -> list[str]:
        """Every pass that a pipeline may name, for completion."""
        return sorted([*self._runner.pass_names(), *REPAIRS])

    def file_lines(self, index: int, line: int) -> list[int]:
        origins = self._results[0].listing.origins
        return sorted({old for n in self.follow(index, line, 0) for old in origins.get(n, ())})

    def locate(self, file_line: int) -> Line | None:
        origins = self._results[0].listing.origins
        return next(((0, line) for line, olds in origins.items() if file_line in olds), None)

    def lines_of(self, file_line: int, index: int) -> list[int]:
        """What a line of the opened file is, or became, in a step."""
        place = self.locate(file_line)
        return self.follow(*place, index) if place else []

    @property
    def furthest_kernel(self) -> Kernel | None:
        """The kernel in the last step of IR made so far. A pipeline may have given it a chip."""
        steps = (step for step in reversed(self._made.values()) if step.language == "mlir")
        return next((step.kernel for step in steps if step.kernel), None)

    def completed(self) -> Lowering:
        """These steps, followed by the default ones if they stop short of ISA."""
        if self.plan.backend:
            return self
        if self._completed is None:
            last = self.succeeded(len(self) - 1)
            if last.kernel is None:
                raise LdsxError("the pipeline leaves no kernel to compile")
            rest = default_plan(last.kernel, self.toolchain)
            if rest.backend is None:
                raise LdsxError(
                    f"{self.toolchain.name} stops short of ISA: `ldsx steps` shows how far it "
                    "goes; for ISA, open the LLVM IR that its compiler emits"
                )
            longer = object.__new__(Lowering)
            longer.__dict__.update(self.__dict__, _results=self._results[:])
            actions = (*self.plan.actions, *rest.actions)
            longer._adopt(Plan(actions, rest.backend, len(actions)))
            longer._job = self._job
            self._completed = longer
        return self._completed

    def isa(self) -> Isa:
        """Raises RejectedError, with the cause and its line, if the compiler fails."""
        whole = self.completed()
        step = whole.succeeded(len(whole) - 1)
        if self.kernel is None:
            raise LdsxError(f"{self.file} has no kernel")
        chip = whole._target(step, self.kernel).name
        return Isa(step.text, whole.symbol, chip, whole._resources(step, self.kernel), step.notes)

    def link(self) -> tuple[bytes, str]:
        """The code object and its chip, for a plan that has a back end. Raises as `isa` does."""
        assert self.plan.backend and self.kernel
        given = self.succeeded(self.plan.backend_input)
        outcome, data = self.plan.backend.link(given.text, self._job)
        if outcome.errors:
            failure = self._reprint(given.index, self._job).failure
            failure = failure or self._runner.failure(outcome, given.text)
            raise RejectedError(self.describe(given, failure, "code generation"))
        return data, stated_chip(given.text) or self.kernel.target.name

    def succeeded(self, index: int, job: Job | None = None) -> Step:
        """A step, without the cost of finding what changed. Raises RejectedError on a failure."""
        job = job or self._job
        with self._lock:
            step = self._raw(index, job)
        if step.error:
            raise RejectedError(self.describe(step, step.error))
        return step

    @cached_property
    def symbol(self) -> str:
        """The kernel's name in the ISA. Outlining chooses it for a `gpu.launch`."""
        kernel = self.kernel
        if kernel and kernel.host:
            kernel = self.succeeded(self.plan.backend_input).kernel
        return kernel.name if kernel else ""

    def assembled(self, job: Job | None = None, *, lines: bool = False) -> Assembled:
        """The back end's output, for a plan that has one."""
        assert self.plan.backend
        job = job or self._job
        with self._lock:
            if lines not in self._assembled:
                text = self.succeeded(self.plan.backend_input, job).text
                self._assembled[lines] = self.plan.backend.assemble(text, job, lines=lines)
            return self._assembled[lines]

    def cancel(self) -> None:
        super().cancel()
        if self._completed:
            self._completed._job = self._job

    def _make(self, index: int, job: Job) -> Step:
        step = self._raw(index, job)
        for earlier in (self._raw(at, job) for at in range(step.index + 1)):
            if earlier.index not in self._finished:
                if earlier.index and not (earlier.error and not earlier.error.invalid):
                    earlier.changed = earlier.text != self._baseline(earlier)
                self._finished[earlier.index] = earlier
        return step

    def _raw(self, index: int, job: Job) -> Step:
        for at in range(index + 1):
            if at not in self._made:
                machine = at > len(self.plan.actions)
                self._made[at] = (
                    self._machine_step(at, job) if machine else self._mlir_step(at, job)
                )
            if self._made[at].error:
                return self._made[at]
        return self._made[index]

    def _mlir_step(self, index: int, job: Job) -> Step:
        if index == len(self._results):
            self._results.append(self._run(index, job))
        result = self._results[index]
        kind: Kind = "source"
        detail = self.document.name
        if index:
            action = self.plan.actions[index - 1]
            kind = "repair" if isinstance(action, Repair) else "pass"
            detail = action.summary if isinstance(action, Repair) else str(result.ran or action)
        step = Step(self, index, self.names[index], kind, result.listing.text, detail)
        step.language = "llvm" if self.document.tree.is_llvm_ir else "mlir"
        step.seconds, step.error, step.notes = result.seconds, result.failure, result.notes
        return step

    def _run(self, index: int, job: Job) -> Result:
        action, previous = self.plan.actions[index - 1], self._made[index - 1]
        if isinstance(action, Pass):
            return self._runner.run_pass(action, previous.text, job)
        if not action.needs_print or self._results[index - 1].printed:
            return self._runner.run_repair(action, previous.text, previous.kernel)
        printed = self._reprint(index - 1, job)
        if printed.failure:
            return printed
        twin = replace(previous, text=printed.listing.text, kind="pass")
        result = self._runner.run_repair(action, twin.text, twin.kernel)
        return replace(result, listing=chained(printed.listing, result.listing))

    def _machine_step(self, index: int, job: Job) -> Step:
        given = self._made[self.plan.backend_input]
        done = self.assembled(job)
        is_isa = index == len(self) - 1
        text = done.isa if is_isa else done.llvm_ir
        step = Step(self, index, self.names[index], "isa" if is_isa else "llvm", text)
        step.detail = "the back end's assembly" if is_isa else "optimised, as the back end gets it"
        step.language = "isa" if is_isa else "llvm"
        if done.outcome.errors and (is_isa or not text):
            step.text, step.language = given.text, given.language
            reread = self._reprint(given.index, job).failure
            step.error = reread or self._runner.failure(done.outcome, given.text)
        elif is_isa:
            step.seconds = done.outcome.seconds
            notes = [warning.message for warning in done.outcome.warnings]
            notes += map(undefined_call, _UNDEFINED.findall(done.llvm_ir))
            step.notes = tuple(dict.fromkeys(notes))
        return step

    def _reprint(self, index: int, job: Job) -> Result:
        with self._lock:
            result = self._results[index]
            if result.printed or self.document.tree.is_llvm_ir:
                return result
            if index not in self._reprints:
                self._reprints[index] = self._runner.reprint(result.listing.text, job)
            return self._reprints[index]

    def _as_printed(self, step: Step) -> str:
        return (
            self._reprint(step.index, self._job).listing.text
            if step.index < len(self._results)
            else step.text
        )

    def _baseline(self, step: Step) -> str | None:
        if not step.index or (step.error and not step.error.invalid):
            return step.text
        if step.kind in ("llvm", "isa"):
            return None
        previous, action = self._made[step.index - 1], self.plan.actions[step.index - 1]
        as_written = isinstance(action, Repair) and not action.needs_print
        return previous.text if as_written else self._as_printed(previous)

    def _origins(self, step: Step) -> Mapping[int, tuple[Line, ...]]:
        if step.index < len(self._results):
            parent, listing = step.index - 1, self._results[step.index].listing
        else:
            parent, listing = self.plan.backend_input, self._machine_listing(step)
        return {n: tuple((parent, old) for old in olds) for n, olds in listing.origins.items()}

    def _machine_listing(self, step: Step) -> Listing:
        assert self.plan.backend
        if step.error:
            return edited(step.text, [])
        if not self.plan.backend.follows_lines:
            source = self._made[0].text
            return Listing(
                step.text, lambda: guess_origins(source, step.text) if step.kind == "llvm" else {}
            )
        located = self.assembled(lines=True)
        if step.kind == "isa":
            return Listing(step.text, lambda: isa_origins(step.text, located.isa))
        return Listing(step.text, lambda: llvm_origins(step.text, located.llvm_ir))

    def _document(self, step: Step) -> Document:
        if step.text == self.document.tree.text:
            return self.document
        previous = self._made.get(step.index - 1)
        if previous and previous.text == step.text and previous.document:
            return previous.document
        return Document(step.text, name=step.file_name, options=self._step_options)

    @cached_property
    def _step_options(self) -> Options:
        """What the file's comments and other functions said, which a step's text may have lost."""
        if not (self._is_cut and (kernel := self.kernel)):
            return self.kernel.options if self.kernel else self.document.options
        text = self._results[0].listing.text
        launched = all(launch.op.text in text for launch in kernel.launches)
        return replace(
            kernel.options,
            target=kernel.options.target or kernel.stated_chip,
            block=None if kernel.block_assumed else kernel.block,
            dynamic=kernel.options.dynamic if launched else kernel.dynamic_bytes,
        )

    def _map(self, step: Step) -> KernelMap | None:
        if step.language == "isa":
            return self.confirm().map if self.kernel else None
        plain = super()._map(step)
        return plain and with_source_names(plain, step)

    def confirm(self) -> Confirmation:
        """The source kernel's map with the compiler's own offsets. Raises as `isa` does."""
        return confirm(self.completed())

    def _kernel(self, step: Step) -> Kernel | None:
        if step.language == "isa":
            return self._made[self.plan.backend_input].kernel
        kernels = step.document.kernels if step.document else ()
        if self.kernel and (same := [k for k in kernels if k.name == self.kernel.name]):
            return self.kernel if step.document is self.document else same[0]
        return next((k for k in kernels if not self.kernel or self.kernel.host), None)

    def _target(self, isa: Step, kernel: Kernel) -> Target:
        """The chip that the assembly is for, which a pipeline may have chosen."""
        found = re.search(r'\.amdgcn_target "\S*?(gfx\w+)|\.target (sm_\w+)', isa.text)
        chip = found and (found[1] or found[2])
        return find_target(chip) if chip and chip != kernel.target.name else kernel.target

    def _resources(self, isa: Step, kernel: Kernel) -> Resources:
        target = self._target(isa, kernel)
        return read_resources(isa.text, self.symbol, target, kernel.threads, kernel.dynamic_bytes)

    def _isa_static_bytes(self, step: Step) -> int | None:
        return self._resources(step, step.kernel).static_bytes if step.kernel else None

    def _command(self, step: Step) -> str | None:
        if step.kind in ("llvm", "isa"):
            assert self.plan.backend
            file = self._file_of(self.plan.backend_input)
            return self.plan.backend.command(file) if step.kind == "isa" else None
        passes: list[Pass] = []
        for at in range(step.index, 0, -1):
            one = self._results[at].ran or self.plan.actions[at - 1]
            if isinstance(one, Repair) or one.name.startswith(python_passes.PREFIX):
                break
            passes.insert(0, one)
        return (
            self.toolchain.command(self._file_of(step.index - len(passes)), passes)
            if passes
            else None
        )

    def _file_of(self, index: int) -> str:
        step = self._made[index]
        whole = not index and step.text.strip() == self.document.tree.text.strip()
        return self.document.name if whole else step.file_name
