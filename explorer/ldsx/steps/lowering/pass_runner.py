"""Runs one pass or repair on a text."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ldsx.base.cancel import CancelToken
from ldsx.base.edits import Edit
from ldsx.base.errors import RejectedError
from ldsx.base.records import record
from ldsx.kernels.kernel import Kernel
from ldsx.steps.line_matching import guess_origins
from ldsx.steps.lowering.failures import details, explain, explain_input
from ldsx.steps.lowering.repairs import Repair
from ldsx.steps.step import Failure
from ldsx.toolchain import python_passes
from ldsx.toolchain.compilers import CompileRequest, Toolchain
from ldsx.toolchain.diagnostics import Outcome
from ldsx.toolchain.pipeline import Pass, pipeline_text
from ldsx.toolchain.traced_text import (
    TracedText,
    chained,
    edited,
    from_located,
    printed_functions,
    without_locations,
)

_NEEDS_NESTING = re.compile(r"restricted to '([\w.]+)'|unable to schedule pass")


@record()
class PassResult:
    traced: TracedText
    """With origins in the text given. After a failure it is that text, unless there is a newer."""
    seconds: float | None = None
    failure: Failure | None = None
    notes: tuple[str, ...] = ()
    printed: bool = False
    """The text is just as the compiler prints it."""
    ran: Pass | None = None
    """The pass, nested as it had to be."""
    unreadable: bool = False
    """The failure is that the compiler rejects the text given."""


class PassRunner:
    def __init__(self, toolchain: Toolchain, pass_files: Sequence[Path]) -> None:
        self.toolchain = toolchain
        self.pass_files = pass_files

    def pass_names(self) -> list[str]:
        return [*self.toolchain.passes, *python_passes.python_pass_names(self.pass_files)]

    def reprint(self, text: str, token: CancelToken) -> PassResult:
        """The text as the compiler prints it."""
        outcome = self.toolchain.run(CompileRequest(without_locations(text)), token)
        if outcome.errors:
            return replace(_failed(text, explain_input(outcome, text)), unreadable=True)
        return PassResult(from_located(outcome.data), printed=True)

    def run_pass(
        self, one: Pass, text: str, token: CancelToken, first: Sequence[Pass] = ()
    ) -> PassResult:
        """`first` are passes to run on the way, in the same call."""
        if one.name.startswith(python_passes.PREFIX):
            return self._run_python(one, text, token)
        request = CompileRequest(without_locations(text), pipeline_text([*first, one]))
        outcome = self.toolchain.run(request, token)
        if outcome.errors and (nest := _NEEDS_NESTING.search(outcome.errors[0].message)):
            # As mlir-opt does for a pass given as a flag.
            anchor = nest[1] or "any"
            if one.anchors[-1:] != (anchor,):
                return self.run_pass(
                    replace(one, anchors=(*one.anchors, anchor)), text, token, first
                )
        if outcome.errors:
            return self._diagnose(request, outcome, text, token)
        notes = [warning.message for warning in outcome.warnings]
        notes += [
            f"there is no {anchor} op here, so the pass ran on nothing"
            for anchor in one.anchors
            if anchor != "any" and not _is_written(anchor, text)
        ]
        traced = from_located(outcome.data)
        if traced.text == text:
            traced.text = text  # one copy serves both steps
        return PassResult(traced, outcome.seconds, None, tuple(notes), True, one)

    def run_repair(
        self, repair: Repair, text: str, kernel_in: Callable[[str], Kernel | None]
    ) -> PassResult:
        holes = [] if repair.needs_bodies else list(_bodies(text))
        if (kernel := kernel_in(edited(text, holes).text)) is None:
            return _failed(text, Failure("the kernel is no longer in the IR"))
        start = time.perf_counter()
        try:
            edits = (_before(holes, edit) for edit in repair.edits(kernel))
            traced = edited(text if holes else kernel.tree.text, edits)
        except RejectedError as error:
            return _failed(text, Failure(str(error)))
        return PassResult(traced, time.perf_counter() - start)

    def _diagnose(
        self, request: CompileRequest, outcome: Outcome, text: str, token: CancelToken
    ) -> PassResult:
        """Tell bad input from a pass that fails, and both from a pass that breaks the IR."""
        if self.toolchain.run(CompileRequest(request.text, form="none"), token).errors:
            return self.reprint(text, token)
        failure = explain(outcome, text, lambda: list(self.toolchain.passes))
        if not outcome.crashed:
            unverified = self.toolchain.run(replace(request, verify=False), token)
            if not unverified.errors:
                return _broken(from_located(unverified.data), outcome)
        return replace(_failed(text, failure), seconds=outcome.seconds)

    def _run_python(self, one: Pass, text: str, token: CancelToken) -> PassResult:
        generic = self.toolchain.run(CompileRequest(without_locations(text), form="generic"), token)
        if generic.errors:
            return self.reprint(text, token)
        given = from_located(generic.data)
        outcome = python_passes.run_python_pass(given.text, one, self.pass_files, token)
        notes = tuple(warning.message for warning in outcome.warnings)
        if outcome.errors:
            return replace(_failed(text, explain(outcome, text, self.pass_names)), notes=notes)
        made = TracedText(outcome.output, lambda: guess_origins(given.text, outcome.output))
        back = self.toolchain.run(CompileRequest(made.text), token)
        if back.errors:
            result = _broken(chained(given, made), back)
            assert result.failure
            return replace(
                result, failure=replace(result.failure, line=back.errors[0].line), notes=notes
            )
        traced = chained(chained(given, made), from_located(back.data))
        return PassResult(traced, outcome.seconds, notes=notes, printed=True, ran=one)


def _is_written(op: str, text: str) -> bool:
    # With the name first, the search skips ahead to it.
    names = map(re.escape, {op, op.removeprefix("builtin.")})
    return any(re.search(rf"{name}(?<![\w.]{name})(?![\w.])", text) for name in names)


def _bodies(printed: str) -> Iterator[Edit]:
    """Edits that leave each function one op. Read, its ops take eight times their text."""
    for function in printed_functions(printed):
        start, end = printed.find("\n", function.start), printed.rfind("\n", 0, function.end)
        is_custom = printed[function.start + function.indent] != '"'
        if is_custom and printed.find("gpu.launch", start, end) < 0:
            yield Edit(start, end, "\nllvm.unreachable")


def _before(holes: Sequence[Edit], edit: Edit) -> Edit:
    """An edit of the text that `holes` made, as one of the text that they were made in."""

    def moved(offset: int) -> int:
        for hole in holes:
            if offset > hole.start:
                offset += hole.end - hole.start - len(hole.text)
        return offset

    return Edit(moved(edit.start), moved(edit.end), edit.text, edit.source and moved(edit.source))


def _failed(text: str, failure: Failure) -> PassResult:
    return PassResult(edited(text, []), failure=failure)


def _broken(traced: TracedText, outcome: Outcome) -> PassResult:
    error = outcome.errors[0]
    line = min((new for new, old in traced.origins.items() if error.line in old), default=None)
    message = f"the IR no longer verifies: {error.message}"
    return PassResult(traced, outcome.seconds, Failure(message, line, True, details(outcome)))
