"""A step in a few figures for the list of passes, and at length for its own panel."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from ldsx import Lowering
from ldsx.base.plurals import count
from ldsx.draw.picture import Row, Run, flowed, words, wrapped
from ldsx.steps import Step, lds_changes
from ldsx_tui.model.open_kernels import OpenKernel
from ldsx_tui.model.pages import HUGE_TEXT, Page

LARGE_TEXT = 400_000
"""Above this many characters, a step is made, and read, only when the user goes to it."""

_MOST_DETAILS = 200
_STEP_FILE = re.compile(r"\d+-[\w.-]*\.(?:mlir|ll)")


@dataclass(frozen=True, slots=True)
class StepSummary:
    changed: bool
    failed: bool
    ops: str
    moves_lds: bool
    touches_lds: bool | None = None
    """None until the user has asked for only those that do."""


def summarize(step: Step, in_log: bool, with_lds: bool) -> StepSummary:
    touches = step.touches_lds if with_lds else None
    shown = step.changed or not step.index
    if step.error or not shown or len(step.text) > LARGE_TEXT:
        return StepSummary(shown, bool(step.error), "", False, touches)
    whole = not step.index or step.from_backend
    ops = f"{step.ops:,}" if whole else f"{sum(step.op_changes.values()):+,}".replace("+0", "±0")
    return StepSummary(
        True, False, ops, (with_lds or not in_log) and bool(lds_changes(step)), touches
    )


def ldsx_command(opened: OpenKernel, index: int) -> str:
    """The command that prints a step."""
    return _steps_command(opened, "--show", str(index))


def input_advice(opened: OpenKernel, command: str) -> str | None:
    """How to get the earlier step's file that a compiler's command reads, if it reads one."""
    others = (word for word in shlex.split(command) if word != opened.source.name)
    file = next(filter(_STEP_FILE.fullmatch, others), None)
    return file and f"It reads {file}, which this writes: {_steps_command(opened, '--out', '.')}"


def _steps_command(opened: OpenKernel, *request: str) -> str:
    """With all that the user has changed in the app."""
    settings, options = opened.settings, opened.settings.options
    given = (
        ("--kernel", opened.kernel.name if opened.kernel else settings.kernel),
        ("--target", options.target),
        ("--block", options.block and ",".join(map(str, options.block))),
        ("--grid", options.grid and ",".join(map(str, options.grid))),
        ("--dynamic", options.dynamic),
        *(("--set", f"{name}={value}") for name, value in options.values),
        *(("--assume", each) for each in options.assume),
        ("--pipeline", settings.pipeline),
        ("--opt", settings.opt),
        ("--llc", settings.llc),
        *(("--pass-file", path) for path in settings.pass_files),
    )
    flags = (str(word) for pair in given if pair[1] is not None for word in pair)
    return shlex.join(
        [
            "ldsx",
            "steps",
            str(opened.source.path or "-"),
            *flags,
            *["--llvm"] * settings.llvm,
            *request,
        ]
    )


def step_rows(page: Page, width: int) -> Iterator[Row]:
    opened = page.opened
    if opened.steps is None:
        yield from wrapped(opened.problem or "", width, "warning", "? ")
        return
    step = page.step or opened.steps.step(0)
    heading = [[words(step.name, bold=True)], [words(opened.steps.toolchain_name, "muted")]]
    if step.seconds is not None:
        heading.append([words(f"took {step.seconds * 1000:,.1f} ms", "muted")])
    huge = len(step.text) > HUGE_TEXT
    if huge:
        heading.append([words("too large to count its ops, or to map it anew", "warning")])
    elif not step.error:
        heading.append([words(count(step.ops, "instruction" if step.kind == "isa" else "op"))])
    if step.index and not (step.changed or step.error):
        heading.append([words("changed nothing", "muted")])
    yield from flowed(heading, width)
    if step.detail != step.name:
        yield from wrapped(step.detail, width, "muted")
    if failure := step.error:
        yield from wrapped(failure.message, width, "error", "✖ ")
        for line in failure.details.split("\n")[:_MOST_DETAILS]:
            yield from wrapped(line[: 4 * width], width, "muted", "  ")
        return
    for note in step.notes:
        yield from wrapped(note, width, "warning", "▲ ")
    for change in () if huge else lds_changes(step):
        yield from wrapped(change, width, "purple", "◆ ")
    changes = () if huge else step.op_changes.items()
    yield from flowed(
        ([words(f"{n:+}", "good" if n > 0 else "error"), words(f" {op}")] for op, n in changes),
        width,
        "  ",
    )
    if step.kind == "isa" and opened.lowering:
        yield from flowed(_resources(opened.lowering), width)
    yield ()
    if step.command:
        yield from wrapped(step.command, width, "muted", "$ ")
        yield from wrapped(input_advice(opened, step.command) or "", width, "muted", "  ")
    yield from wrapped(ldsx_command(opened, step.index), width, "muted", "$ ")


def _resources(lowering: Lowering) -> Iterator[list[Run]]:
    used = lowering.isa().resources
    figures = {
        "B static LDS": used.static_bytes,
        "VGPRs": used.vgprs,
        "AGPRs": used.agprs or None,
        "SGPRs": used.sgprs,
        "VGPR spills": used.vgpr_spills or None,
        "SGPR spills": used.sgpr_spills or None,
        "B scratch": used.scratch_bytes or None,
    }
    yield from ([words(f"{n:,} {unit}")] for unit, n in figures.items() if n is not None)
    if used.waves_per_simd is not None:
        limits = " and ".join(used.limited_by)
        yield [words(f"{count(used.waves_per_simd, 'wave')} per SIMD, set by {limits}")]
    yield from ([words(f"{n} × {name}", "blue")] for name, n in used.lds_instructions)
