"""Runs one pass or repair on a text."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import RejectedError
from ldsx.kernels.kernel import Kernel
from ldsx.steps.line_matching import guess_origins
from ldsx.steps.lowering.failures import explain, explain_input
from ldsx.steps.lowering.repairs import Repair
from ldsx.steps.model import Failure
from ldsx.toolchain import python_passes
from ldsx.toolchain.compilers import Request, Toolchain
from ldsx.toolchain.diagnostics import Outcome
from ldsx.toolchain.pipeline import Pass, pipeline_text
from ldsx.toolchain.traced_text import (
    Edit,
    Listing,
    chained,
    edited,
    from_located,
    without_locations,
)

MAX_DETAILS = 20_000

_NEEDS_NESTING = re.compile(r"restricted to '([\w.]+)'|unable to schedule pass")
_FUNCTION = re.compile(r"\n( *)(?:gpu|func|llvm)\.func .*\{(?=\n)")


@dataclass(frozen=True, slots=True)
class Result:
    listing: Listing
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


class Runner:
    def __init__(self, toolchain: Toolchain, pass_files: Sequence[Path]) -> None:
        self.toolchain = toolchain
        self.pass_files = pass_files

    def pass_names(self) -> list[str]:
        return [*self.toolchain.passes, *python_passes.python_pass_names(self.pass_files)]

    def reprint(self, text: str, token: CancelToken) -> Result:
        """The text as the compiler prints it."""
        outcome = self.toolchain.run(Request(without_locations(text)), token)
        if outcome.errors:
            cause = explain_input(outcome, text)
            failure = Failure(cause.message, cause.line, True, details(outcome))
            return replace(_failed(text, failure), unreadable=True)
        return Result(from_located(outcome.data), printed=True)

    def run_pass(
        self, one: Pass, text: str, token: CancelToken, first: Sequence[Pass] = ()
    ) -> Result:
        """`first` are passes to run on the way, in the same call."""
        if one.name.startswith(python_passes.PREFIX):
            return self._run_python(one, text, token)
        request = Request(without_locations(text), pipeline_text([*first, one]))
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
        listing = from_located(outcome.data)
        if listing.text == text:
            listing.text = text  # one copy serves both steps
        return Result(listing, outcome.seconds, None, tuple(notes), True, one)

    def run_repair(
        self, repair: Repair, text: str, kernel_in: Callable[[str], Kernel | None]
    ) -> Result:
        holes = [] if repair.needs_bodies else list(_bodies(text))
        if (kernel := kernel_in(edited(text, holes).text)) is None:
            return _failed(text, Failure("the kernel is no longer in the IR"))
        start = time.perf_counter()
        try:
            edits = (_before(holes, edit) for edit in repair.edits(kernel))
            listing = edited(text if holes else kernel.tree.text, edits)
        except RejectedError as error:
            return _failed(text, Failure(str(error)))
        return Result(listing, time.perf_counter() - start)

    def failure(
        self, outcome: Outcome, text: str, names: Callable[[], list[str]] = list
    ) -> Failure:
        cause = explain(outcome, text, names)
        return Failure(cause.message, cause.line, False, details(outcome))

    def _diagnose(
        self, request: Request, outcome: Outcome, text: str, token: CancelToken
    ) -> Result:
        """Tell bad input from a pass that fails, and both from a pass that breaks the IR."""
        if self.toolchain.run(Request(request.text, form="none"), token).errors:
            return self.reprint(text, token)
        failure = self.failure(outcome, text, lambda: list(self.toolchain.passes))
        if not outcome.crashed:
            unverified = self.toolchain.run(replace(request, verify=False), token)
            if not unverified.errors:
                return _broken(from_located(unverified.data), outcome)
        return replace(_failed(text, failure), seconds=outcome.seconds)

    def _run_python(self, one: Pass, text: str, token: CancelToken) -> Result:
        generic = self.toolchain.run(Request(without_locations(text), form="generic"), token)
        if generic.errors:
            return self.reprint(text, token)
        given = from_located(generic.data)
        outcome = python_passes.run_python_pass(given.text, one, self.pass_files, token)
        if outcome.errors:
            return _failed(text, self.failure(outcome, text, self.pass_names))
        made = Listing(outcome.output, lambda: guess_origins(given.text, outcome.output))
        back = self.toolchain.run(Request(made.text), token)
        if back.errors:
            result = _broken(chained(given, made), back)
            assert result.failure
            return replace(result, failure=replace(result.failure, line=back.errors[0].line))
        listing = chained(chained(given, made), from_located(back.data))
        return Result(listing, outcome.seconds, printed=True, ran=one)


def details(outcome: Outcome) -> str:
    """The compiler's own words, without the LLVM IR that it was asked to print."""
    text = outcome.stderr
    if "*** IR Dump" in text:
        text = "\n".join(error.message for error in outcome.errors)
    return text[-MAX_DETAILS:]


def _is_written(op: str, text: str) -> bool:
    # With the name first, the search skips ahead to it.
    names = map(re.escape, {op, op.removeprefix("builtin.")})
    return any(re.search(rf"{name}(?<![\w.]{name})(?![\w.])", text) for name in names)


def _bodies(printed: str) -> Iterator[Edit]:
    """Edits that leave each function one op. Read, its ops take eight times their text."""
    at = 0
    while head := _FUNCTION.search(printed, at):
        at = max(head.end(), printed.find(f"\n{head[1]}}}", head.end()))
        if printed.find("gpu.launch", head.end(), at) < 0:
            yield Edit(head.end(), at, "\nllvm.unreachable")


def _before(holes: Sequence[Edit], edit: Edit) -> Edit:
    """An edit of the text that `holes` made, as one of the text that they were made in."""

    def moved(offset: int) -> int:
        for hole in holes:
            if offset > hole.start:
                offset += hole.end - hole.start - len(hole.text)
        return offset

    return Edit(moved(edit.start), moved(edit.end), edit.text, edit.source and moved(edit.source))


def _failed(text: str, failure: Failure) -> Result:
    return Result(edited(text, []), failure=failure)


def _broken(listing: Listing, outcome: Outcome) -> Result:
    error = outcome.errors[0]
    line = min((new for new, old in listing.origins.items() if error.line in old), default=None)
    message = f"the IR no longer verifies: {error.message}"
    return Result(listing, outcome.seconds, Failure(message, line, True, details(outcome)))
