"""The findings of compiled code, tied to the ops that it was compiled from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ldsx.base.findings import Coverage, Finding, KernelVerdict, Related, Report
from ldsx.base.origins import Origin
from ldsx.base.renaming import Renaming, reworded
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel
from ldsx.steps.arguments import launched_as, same_values, with_values_of
from ldsx.steps.step import STEP_FILE, Step
from ldsx.syntax.escapes import escape
from ldsx.syntax.ops import Op

_SAME_FAULT = ("race", "missing-wait", "unfenced-barrier")
"""One lack of order may have any of these names, by the level at which it is seen."""


def machine_document(isa: str, source: Kernel, symbol: str | None = None) -> Document | None:
    """Assembly, with the launch and the values of the kernel that it was compiled from.

    None for PTX, which is not machine code.
    """
    if "amdgcn" not in isa[:4096]:
        return None
    options = replace(launched_as(source), target=None)
    document = Document(isa, STEP_FILE, options)
    kernel = machine_kernel(document, symbol or source.name)
    if kernel is None or not (
        source.pinned or source.options.assume or kernel.block != source.block
    ):
        return document
    return document.with_options(
        with_values_of(source, kernel, replace(options, block=source.block))
    )


def machine_kernel(document: Document, symbol: str) -> Kernel | None:
    return next(iter(document.named(symbol) or document.named(escape(symbol))), None)


def tied(step: Step, finding: Finding) -> Finding:
    """A finding in the ISA, with the op of the opened file that its instruction came from."""
    steps = step.steps
    if not (lines := steps.file_lines(step.index, finding.line)):
        return finding
    notes = (Related(line, 1, "it was compiled from this op", steps.file) for line in lines)
    origin = finding.origin or Origin(steps.file, lines[0], 1)
    return replace(finding, related=(*finding.related, *notes), origin=origin)


def machine_report(
    code: Document | None,
    compiled: Kernel | None,
    own: Report,
    kernel: Kernel,
    op_at: Callable[[int], Op | None],
) -> Report:
    """What the machine code adds to the IR's `own` report, on the lines of the IR.

    Its bank conflicts are all there, since only it has their true cycles. `op_at` gives the op
    that a line of the code came from. The verdict is the machine code's own.
    """
    line = kernel.tree.line(kernel.op)
    if not (code and compiled):
        why = "its assembly is not AMD machine code, and is not checked"
        verdict = KernelVerdict(kernel.name, kernel.file, line, "incomplete", (), (why,), False)
        return Report((), Coverage(), (), (verdict,))
    report = _with_names_of(kernel, compiled, code.check([compiled]))
    placed = (_in_source(code, kernel, op_at, finding) for finding in report.findings)
    verdicts = [each for each in own.kernels if each.name == kernel.name]
    is_clean = all(each.verdict != "faulty" and not each.reasons for each in verdicts)
    findings = tuple(
        replace(each, message=each.message + "; the IR is free of this, so lowering brought it in")
        if each.is_fault and is_clean
        else each
        for each in placed
        if each.code == "bank-conflict" or not any(_repeats(each, known) for known in own.findings)
    )
    verdict = report.kernels[0]
    reasons = tuple(f"in its machine code: {reason}" for reason in verdict.reasons)
    verdict = replace(verdict, name=kernel.name, file=kernel.file, line=line, reasons=reasons)
    return Report(tuple(dict.fromkeys(findings)), report.coverage, (), (verdict,))


def _with_names_of(kernel: Kernel, compiled: Kernel, report: Report) -> Report:
    """Assembly may only number its arguments."""
    names = {new: old for old, new in same_values(kernel, compiled).items() if old != new}
    marked = Renaming({new: f"%{old}" for new, old in names.items()})
    findings = map(Renaming(names).with_values, report.findings)
    return reworded(replace(report, findings=tuple(findings)), marked.words)


def _in_source(
    code: Document, kernel: Kernel, op_at: Callable[[int], Op | None], finding: Finding
) -> Finding:
    """Its words keep the assembly's own lines, which `ldsx isa` prints."""
    tree = kernel.tree

    def place(number: int) -> tuple[int, int, Origin | None]:
        op = op_at(number) or kernel.op
        return *tree.position(tree.offset(op)), kernel.origin_of(op)

    def instruction(number: int) -> str:
        words = code.tree.line_text(number).partition(";")[0].split()
        return f"`{' '.join(words)}`, ISA line {number}"

    related = []
    for note in finding.related:
        line, column, origin = place(note.line)
        said = f"{note.message} ({instruction(note.line)})"
        related.append(Related(line, column, said, kernel.file, origin))
    line, column, origin = place(finding.line)
    where = f"in the machine code ({instruction(finding.line)})"
    names_instructions = finding.code == "bank-conflict" and finding.origin
    return replace(
        finding,
        kernel=kernel.name,
        file=kernel.file,
        line=line,
        column=column,
        end_column=None,
        message=finding.message if names_instructions else f"{where}, {finding.message}",
        related=tuple(related),
        origin=origin,
    )


def _repeats(new: Finding, known: Finding) -> bool:
    """A graver form of a fault is news, and a note that the IR has too is not."""
    is_alike = new.code == known.code or (new.code in _SAME_FAULT and known.code in _SAME_FAULT)
    if not is_alike or (new.severity == "error" and known.severity != "error"):
        return False
    lines = ({each.line, *(note.line for note in each.related)} for each in (new, known))
    return new.code == "lds-overflow" or new.severity == "note" or bool(set.intersection(*lines))
