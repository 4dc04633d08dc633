"""One step of a lowering or a pass log, and what it can ask of the steps around it."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from ldsx.base.errors import LdsxError
from ldsx.base.findings import Finding
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.layout import lay_out
from ldsx.maps import KernelMap
from ldsx.steps.diff import Diff
from ldsx.steps.llvm_lines import count_instructions
from ldsx.steps.machine_lines import instructions

Kind = Literal["source", "pass", "repair", "llvm", "llvm-pass", "isa", "dump"]
StepLanguage = Literal["mlir", "llvm", "mir", "isa"]
"""`mir` is LLVM's machine IR."""
Line = tuple[int, int]
"""A step's index, and a line of its text."""

STEP_FILE = "<step>"
LLVM_IR, ISA = "LLVM IR", "ISA"
"""The names of the back end's two steps."""


@dataclass(frozen=True, slots=True)
class Failure:
    message: str
    """The cause, in one line."""
    line: int | None = None
    """In the failed step's text."""
    invalid: bool = False
    """The IR does not verify, as opposed to a pass or the back end giving up."""
    details: str = ""
    """What the compiler wrote."""
    blames_kernel: bool = True
    """If not, the pipeline is mistaken or the compiler lacks the chip."""


@dataclass(eq=False)
class Step:
    """The IR after one pass. A failed step holds the last text there was, and ends the row."""

    steps: StepRow = field(repr=False)
    index: int
    name: str
    kind: Kind
    text: str = field(repr=False)
    detail: str = ""
    """The pass with its options and nesting, or what a repair does."""
    language: StepLanguage = "mlir"
    changed: bool = False
    seconds: float | None = None
    """None where nothing was timed. With another compiler, it includes the program's start."""
    error: Failure | None = None
    notes: tuple[str, ...] = ()
    """The compiler's warnings, and ldsx's."""

    @property
    def from_backend(self) -> bool:
        """The back end made it: it is the optimised LLVM IR, or the ISA."""
        return self.kind in ("llvm", "isa")

    @property
    def is_dump(self) -> bool:
        """It shows only what its pass ran on, such as one function."""
        return self.kind in ("dump", "llvm-pass")

    @cached_property
    def touches_lds(self) -> bool:
        """It changes a buffer, an access to one, or what orders them; or it ends the row."""
        return self.steps.touches_lds(self)

    @cached_property
    def document(self) -> Document | None:
        """The text as a document of its own; None for machine IR, PTX, and a loop dumped alone."""
        return self.steps.document_of(self)

    @cached_property
    def kernel(self) -> Kernel | None:
        """The kernel being followed, as it stands in this step. None on a chip unknown to ldsx."""
        kernel = self.steps.kernel_of(self)
        return kernel if kernel and has_known_chip(kernel) else None

    @cached_property
    def op_counts(self) -> Counter[str]:
        """Ops, LLVM instructions or machine instructions, by name."""
        if self.language == "isa":
            return Counter(mnemonic for _, mnemonic, _ in instructions(self.text))
        return (
            self.steps.op_counts_of(self)
            if self.language == "mlir"
            else count_instructions(self.text)
        )

    @property
    def ops(self) -> int:
        return self.op_counts.total()

    @cached_property
    def op_changes(self) -> dict[str, int]:
        """How many of each op the pass added or removed, largest change first."""
        if not self.changed or self.from_backend:
            return {}
        changes = Counter(self.op_counts)
        changes.subtract(self.steps.counts_before(self.index))
        return dict(sorted(((n, c) for n, c in changes.items() if c), key=lambda e: -abs(e[1])))

    @cached_property
    def static_bytes(self) -> int | None:
        """The kernel's static LDS: predicted, or for ISA the compiler's own figure."""
        if self.language == "isa":
            return self.steps.isa_bytes_of(self)
        return lay_out(self.kernel).static_bytes if self.kernel else None

    @property
    def lds_bytes(self) -> int | None:
        """All that the compiler allots: Triton's LDS is dynamic, but its passes size it."""
        if (static := self.static_bytes) is None:
            return None
        kernel = (self.steps.step(self.steps.backend_input) if self.from_backend else self).kernel
        if kernel and kernel.options.dynamic_source == "ttg.shared":
            return static + (kernel.dynamic_bytes or 0)
        return static + ((kernel and kernel.triton_bytes) or 0)

    @cached_property
    def map(self) -> KernelMap | None:
        """The kernel's LDS map, with buffers under their source names.

        For ISA it is the confirmed map, whose lines are those of the opened file.
        """
        return self.steps.map_of(self)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return self.steps.findings_of(self)

    @property
    def command(self) -> str | None:
        """A shell command that prints this step, from the input or from an earlier `file_name`."""
        return self.steps.command_of(self)

    @property
    def file_name(self) -> str:
        return self.steps.file_name(self.index, self.language)


class StepRow(ABC):
    """What a step asks of the row that it stands in. `Steps` adds all that a user asks."""

    file: str
    names: tuple[str, ...]
    """Every step's name, known before any has run."""
    language: StepLanguage = "mlir"
    """The input's."""
    llvm_range = range(0)
    """The steps that are LLVM's own passes."""

    def __len__(self) -> int:
        return len(self.names)

    @abstractmethod
    def step(self, index: int) -> Step: ...

    def follow(self, index: int, line: int, to: int) -> list[int]:
        """The lines of step `to` that a line of step `index` came from, or became."""
        return self.follow_all(index, [line], to)

    @abstractmethod
    def follow_all(self, index: int, lines: Collection[int], to: int) -> list[int]: ...

    @abstractmethod
    def diff(self, index: int, against: int | None = None) -> Diff: ...

    @abstractmethod
    def given_text(self, index: int) -> str:
        """What the step's pass was given, printed as the step is; empty if that is not known."""

    @abstractmethod
    def touches_lds(self, step: Step) -> bool: ...

    @abstractmethod
    def file_lines(self, index: int, line: int) -> list[int]:
        """The lines of the opened file that a line came from."""

    @abstractmethod
    def error_line(self, step: Step) -> int | None: ...

    @property
    def backend_input(self) -> int:
        """The step that the back end compiles, in a row that has one."""
        return len(self) - 1

    def follows(self, step: Step, kernel: Kernel) -> bool:
        """Whether a kernel of the step's document is one that the row is about."""
        return True

    def file_name(self, index: int, language: StepLanguage | None = None) -> str:
        """A name to save a step under. The step need not have been made."""
        name = re.sub(r"[^\w.]+", "-", self.names[index]).strip("-")[:80]
        suffix = {"mlir": "mlir", "llvm": "ll", "mir": "mir", "isa": "s"}[
            language or self.language_of(index)
        ]
        return f"{index:0{len(str(len(self)))}}-{name}.{suffix}"

    def as_printed(self, step: Step) -> str:
        """A step's text as its compiler would print it."""
        return step.text

    def language_of(self, index: int) -> StepLanguage:
        """The step need not have been made."""
        ends: dict[str, StepLanguage] = {LLVM_IR: "llvm", ISA: "isa"}
        return ends.get(self.names[index], self.language)

    def previous(self, index: int) -> int:
        """The step that holds what this one's pass was given, where one step does."""
        return index - 1

    def before(self, index: int) -> Document | None:
        """What the step's pass was given."""
        return self.step(self.previous(index)).document if index else None

    def lines_before(self, index: int, line: int) -> list[int]:
        """The lines of `before` that a line came from."""
        return self.follow(index, line, self.previous(index))

    def counts_before(self, index: int) -> Counter[str]:
        """The ops that the step's pass was given."""
        return self.step(index - 1).op_counts if index else Counter()

    @abstractmethod
    def document_of(self, step: Step) -> Document | None: ...

    @abstractmethod
    def kernel_of(self, step: Step) -> Kernel | None: ...

    def op_counts_of(self, step: Step) -> Counter[str]:
        """The top module is left out, since a compiler adds one where it is implicit."""
        assert step.document
        tree = step.document.tree
        roots = [op.name for chunk in tree.chunks for op in chunk.ops]
        top = roots if roots == ["builtin.module"] else ()
        return Counter([op.name for op in tree.walk()]) - Counter(top)

    def map_of(self, step: Step) -> KernelMap | None:
        return step.document.map(step.kernel) if step.document and step.kernel else None

    def findings_of(self, step: Step) -> tuple[Finding, ...]:
        return findings_in(step.document) if step.document else ()

    def command_of(self, step: Step) -> str | None:
        return None

    def isa_bytes_of(self, step: Step) -> int | None:
        return None


def findings_in(document: Document, kernels: Iterable[Kernel] | None = None) -> tuple[Finding, ...]:
    """With samples only: a proof for each of a hundred steps would take too long."""
    known = filter(has_known_chip, document.kernels if kernels is None else kernels)
    checks = [document.check_alone(kernel, every_value=False) for kernel in known]
    return document.judge().report(checks).findings


def has_known_chip(kernel: Kernel) -> bool:
    try:
        return bool(kernel.target)
    except LdsxError:
        return False
