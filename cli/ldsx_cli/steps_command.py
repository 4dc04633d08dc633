"""`ldsx steps`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from ldsx import LdsxError, Lowering, Options
from ldsx.base.plain import printable
from ldsx.session import Session, Settings, read_for_steps
from ldsx.steps import CONDITIONS, Step, Steps, parse_condition
from ldsx.toolchain.python_passes import debug_on_terminal
from ldsx_cli import steps_report as report
from ldsx_cli.output import complain, print_json
from ldsx_cli.shared_options import (
    json_option,
    kernel_options,
    llc_option,
    pass_file_option,
    toolchain_options,
)

_LARGEST_LOG_MAPPED = 4 << 20

_CONDITIONS_HELP = "\b\nConditions for --until:\n" + "\n".join(
    f"  {name:<13}{meaning}" for name, meaning in CONDITIONS.items()
)


@dataclass(frozen=True)
class _Wanted:
    show: str | None
    diff: str | None
    inspect: str | None
    follow: str | None
    blame: str | None
    until: str | None
    lds_only: bool
    everything: bool
    findings: bool


@click.command("steps", epilog=_CONDITIONS_HELP)
@click.argument("file", metavar="FILE", required=False)
@click.option("--show", metavar="N", help="Print the IR of a step: its number or its pass.")
@click.option("--diff", metavar="N", help="Print what a step changed; M..N spans several.")
@click.option("--inspect", metavar="N", help="Print a step's command, op counts, map and findings.")
@click.option("--follow", metavar="[N:]LINE", help="Trace a line of the file, or of step N.")
@click.option("--blame", metavar="[N:]LINE", help="List the passes that shaped a line's buffer.")
@click.option("--until", metavar="CONDITION", help="Stop at the first step that meets it.")
@click.option("--out", metavar="DIR", type=Path, help="Write every step to a file in DIR.")
@click.option("--all", "everything", is_flag=True, help="Fold no step away, and map any log.")
@click.option("--lds-only", is_flag=True, help="List only the steps that touch LDS.")
@click.option("--findings", is_flag=True, help="Check every step, and list its findings.")
@click.option("--llvm", is_flag=True, help="Make LLVM's own passes steps too.")
@llc_option
@toolchain_options
@click.option("--run-line", is_flag=True, help="Take the passes from the // RUN: line.")
@pass_file_option
@click.option("--list-passes", is_flag=True, help="List the passes that a pipeline may name.")
@json_option
@kernel_options
def command(
    file: str | None,
    list_passes: bool,
    out: Path | None,
    pipeline: str | None,
    opt: str | None,
    llvm: bool,
    llc: str | None,
    run_line: bool,
    pass_files: tuple[Path, ...],
    as_json: bool,
    kernel: str | None,
    options: Options,
    **views: Any,
) -> None:
    """Lower a kernel pass by pass, or read a pass log, and show what each pass changed."""
    settings = Settings(
        options, kernel, pipeline=pipeline, opt=opt, pass_files=pass_files, llvm=llvm, llc=llc
    )
    if list_passes:
        return _list_passes(settings, as_json)
    if file is None:
        raise click.UsageError("Missing argument 'FILE'.")
    wanted = _Wanted(**views)
    asked = wanted.show, wanted.diff, wanted.inspect, wanted.follow, wanted.blame, wanted.until
    if sum(each is not None for each in asked) > 1:
        raise LdsxError("give only one of --show, --diff, --inspect, --follow, --blame and --until")
    if wanted.until is not None:
        parse_condition(wanted.until)
    if run_line and pipeline is not None:
        raise LdsxError("give either --pipeline or --run-line")
    session = Session(read_for_steps(file, settings), settings)
    if not session.is_log:
        Session.warm_up(opt)
    session = session.skimmed()
    debug_on_terminal()
    if run_line:
        session, left_out = session.with_run_line()
        if left_out:
            complain(f"left out of the RUN line: {', '.join(left_out)}")
    with session:
        steps, is_small = session.steps, len(session.input.text) < _LARGEST_LOG_MAPPED
        mapped = wanted.everything or wanted.lds_only or is_small or isinstance(steps, Lowering)
        last = _present(session, wanted, mapped, as_json)
        if any(each is not None for each in asked[:-1]):  # only the table shows it
            report.pass_on_prints(steps)
        if out:
            list(session.save_steps(out, last.index if wanted.until else None))
        if last.error:
            raise steps.exception(last, last.error)
    return None


def _list_passes(settings: Settings, as_json: bool) -> None:
    passes = Session.known_passes(settings)
    if as_json:
        print_json({"passes": passes})
    else:
        print("\n".join(f"{name:<47} {summary}".rstrip() for name, summary in passes.items()))


def _place(steps: Steps, given: str, verb: str) -> tuple[int | None, int]:
    index, _, line = given.rpartition(":")
    if not line.isdecimal() or len(line) > 12:
        raise LdsxError(f"cannot {verb} '{given}': give LINE, or STEP:LINE")
    return steps.find(index) if index else None, int(line)


def _present(session: Session, wanted: _Wanted, mapped: bool, as_json: bool) -> Step:
    """Print what was asked for, and return the last step that it needed."""
    result: dict[str, Any] = {}
    steps = session.steps
    if wanted.blame is not None:
        index, line = _place(steps, wanted.blame, "blame")
        blames = session.blame(line, index)
        result["blame"] = report.plain_blames(blames)
        shown = list(steps)
        if not as_json:
            report.print_blames(steps, blames)
    elif wanted.follow is not None:
        trail = steps.trail(*_place(steps, wanted.follow, "follow"))
        result["follow"] = {"location": trail.location, "steps": report.plain_trail(trail)}
        shown = list(steps)
        if not as_json:
            report.print_trail(trail)
    elif chosen := wanted.show or wanted.diff or wanted.inspect:
        start, _, end = chosen.rpartition("..") if wanted.diff else ("", "", chosen)
        shown = [step := steps.step(steps.find(end))]
        if wanted.diff:
            diff = steps.diff(step.index, steps.find(start) if start else None)
            result["diff"] = [line for hunk in diff.hunks() for line in hunk]
            if not as_json:
                report.print_diff(step, diff)
        elif as_json:
            result |= {"text": step.text, "map": step.map, "findings": step.findings}
        elif wanted.inspect:
            report.print_inspection(step)
        elif not step.error or step.error.invalid:
            print(printable(step.text), end="" if step.text.endswith("\n") else "\n")
    else:
        hit = steps.until(wanted.until) if wanted.until else None
        shown = [steps.step(at) for at in range(hit.step.index + 1)] if hit else list(steps)
        if wanted.until:
            result["until"] = report.plain_hit(hit) if hit else None
        if wanted.lds_only:
            shown = [step for step in shown if step.touches_lds or (hit and step is hit.step)]
        if not as_json:
            report.print_table(steps, shown, mapped, wanted.everything, wanted.findings)
            if wanted.until:
                report.print_hit(wanted.until, hit)
    if as_json:
        rows = [report.plain_step(step, mapped, wanted.findings) for step in shown]
        print_json({"toolchain": steps.toolchain_name, "steps": rows, **result})
    return next((step for step in shown if step.error), shown[-1])
