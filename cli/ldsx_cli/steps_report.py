"""How `ldsx steps` prints its results."""

from __future__ import annotations

import shutil
import sys
from collections import Counter
from itertools import groupby
from typing import Any

import click

from ldsx import Lowering
from ldsx.base.plain import printable
from ldsx.base.plurals import count
from ldsx.base.settings import ASSUMED
from ldsx.kernels.naming import label_of
from ldsx.steps import Blame, Diff, Hit, Step, Steps, Trail, lds_changes
from ldsx_cli.output import console

_WIDEST_NAME = 48
_PIPE_WIDTH = 120
_MOST_LINES_FOLLOWED = 12
_DIFF_COLOURS = {"+": "green", "-": "red", " ": None}
_EFFECT_COLOURS = {"finding": "yellow", "mended": "green", "resized": "cyan", "barriers": "cyan"}


def plain_step(step: Step, mapped: bool, with_findings: bool) -> dict[str, Any]:
    error, steps = step.error, step.steps
    return {
        "index": step.index,
        "pass": step.name,
        "changed": step.changed,
        "ops": step.ops,
        "static_bytes": step.static_bytes if mapped else None,
        "lds_bytes": step.lds_bytes if mapped else None,
        "error": error and error.message,
        "error_line": steps.error_line(step),
        "kind": step.kind,
        "detail": step.detail,
        "seconds": step.seconds,
        "op_changes": step.op_changes,
        "lds_changes": lds_changes(step) if mapped else None,
        "notes": step.notes,
        "command": step.command,
        **({"findings": step.findings} if with_findings else {}),
    }


def plain_hit(hit: Hit) -> dict[str, Any]:
    return {"index": hit.step.index, "pass": hit.step.name, "reason": hit.reason, "line": hit.line}


def plain_trail(trail: Trail) -> list[dict[str, Any]]:
    return [
        {
            "index": step.index,
            "pass": step.name,
            "lines": [{"line": n, "text": t} for n, t in lines],
        }
        for step, lines in trail.stops
    ]


def plain_blames(blames: list[Blame]) -> list[dict[str, Any]]:
    return [
        {
            "buffer": each.buffer,
            "steps": [
                {
                    "index": c.index,
                    "pass": c.name,
                    "effect": c.effect,
                    "reason": c.reason,
                    "line": c.line,
                }
                for c in each.causes
            ],
        }
        for each in blames
    ]


def print_blames(steps: Steps, blames: list[Blame]) -> None:
    width = min(_WIDEST_NAME, max(len(cause.name) for each in blames for cause in each.causes))
    lines = [_title(steps)]
    for each in blames:
        lines.append(_styled(each.buffer, bold=True))
        for index, causes in groupby(each.causes, lambda cause: cause.index):
            head = f"{index:>6}  {_styled(f'{steps.names[index]:<{width}}', bold=True)}"
            for cause in causes:
                lines.append(f"{head}  {_styled(cause.reason, _EFFECT_COLOURS.get(cause.effect))}")
                head = " " * (8 + width)
    click.echo("\n".join(lines))


def _styled(text: str, colour: str | None = None, **style: bool) -> str:
    return click.style(printable(text), fg=colour, **style)


def print_table(
    steps: Steps, shown: list[Step], mapped: bool, everything: bool, with_findings: bool
) -> None:
    width = min(_WIDEST_NAME, max(len(step.name) for step in shown))
    indent = " " * 8
    lines = [
        _title(steps),
        _styled(
            f"{'#':>6}  {'pass':<{width}} {'ops':>6} {'':<7}{'LDS':>10} {'time':>9}",
            dim=True,
        ),
    ]
    for folded, group in groupby(shown, lambda step: not everything and _is_dull(step)):
        run = list(group)
        if folded:
            span = f"{run[0].index}-{run[-1].index}" if run[1:] else str(run[0].index)
            names = _within(list(dict.fromkeys(step.name for step in run)), _columns() - 20)
            lines.append(_styled(f"{span:>6}  no change: {names}", dim=True))
            continue
        for step in run:
            lines.append(_row(step, width, mapped))
            lines += [
                _styled(f"{indent}◆ {e}", "cyan") for e in (lds_changes(step) if mapped else ())
            ]
            lines += [_styled(f"{indent}! {note}", "yellow") for note in step.notes]
            if with_findings and (codes := Counter(finding.code for finding in step.findings)):
                listed = ", ".join(f"{n} {code}" for code, n in codes.items())
                lines.append(_styled(f"{indent}▲ {listed}", "yellow"))
            if step.error:
                lines.append(_styled(f"{indent}✖ {step.error.message}", "red"))
    if hidden := shown[-1].index + 1 - len(shown):
        lines.append(_styled(f"Left out: {count(hidden, 'step')} with no effect on LDS.", dim=True))
    if not mapped:
        lines.append(
            _styled("This log is large, so LDS sizes are left out: --all adds them.", dim=True)
        )
    click.echo("\n".join(lines))


def _title(steps: Steps) -> str:
    if steps.step(0).is_dump:
        return _styled(f"{steps.toolchain_name}, {len(steps):,} dumps", bold=True)
    if not isinstance(steps, Lowering):
        return f"{_styled(steps.file, bold=True)}  {_styled(steps.toolchain_name, dim=True)}"
    name, facts = steps.file, [steps.toolchain_name]
    if kernel := steps.kernel:
        label = label_of(kernel)
        name += f" › {'@' * (label == kernel.name)}{label}"
        chip = (steps.furthest_kernel or kernel).target.name
        facts.insert(0, chip + ASSUMED * (kernel.target_assumed and chip == kernel.target.name))
        if others := [each for each in steps.document.kernels if each is not kernel]:
            facts.append(f"--kernel picks another, such as {label_of(others[0])}")
    return f"{_styled(name, bold=True)}  {_styled(' · '.join(facts), dim=True)}"


def _is_dull(step: Step) -> bool:
    return bool(step.index) and not (step.changed or step.error or step.notes)


def _row(step: Step, width: int, mapped: bool) -> str:
    name = _styled(f"{step.name:<{width}}", "magenta" if step.kind == "repair" else None, bold=True)
    if step.error and not step.changed:
        return f"{step.index:>6}  {name}"
    growth = sum(step.op_changes.values())
    size = "" if not mapped or step.lds_bytes is None else f"{step.lds_bytes:,} B"
    time = (
        ""
        if step.seconds is None
        else f"{1000 * step.seconds:,.1f} ms".replace("0.0 ", "<0.1 ", step.seconds < 5e-5)
    )
    figures = f"{step.ops:>6,} {f'{growth:+,}' if growth else '':<8}{size:>9} {time:>9}"
    room = _columns() - len(f"{step.index:>6}  {step.name:<{width}} {figures}  ")
    changes = [f"{n:+} {op}" for op, n in step.op_changes.items()]
    remark = _within([step.detail] if step.kind == "repair" else changes, room)
    return (
        f"{step.index:>6}  {name} {figures}  {_styled(remark, dim=True) if remark else ''}".rstrip()
    )


def _columns() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPE_WIDTH


def _within(items: list[str], width: int) -> str:
    """As many items as fit."""
    text = ", ".join(items)
    if len(text) <= width:
        return text
    whole, comma, _ = text[: max(0, width - 1)].rpartition(", ")
    return f"{whole}, …" if comma and len(items) > 1 else f"{text[: width - 1]}…" * (width > 12)


def pass_on_prints(steps: Steps) -> None:
    """What passes in Python have printed goes to stderr, beside the result."""
    for line in steps.printed:
        print(printable(line), file=sys.stderr)


def print_hit(condition: str, hit: Hit | None) -> None:
    if hit is None:
        click.echo(f"\nNo step meets '{printable(condition)}'.")
        return
    step = hit.step
    stop = _styled(f"Stopped at step {step.index}, {step.name}:", bold=True)
    click.echo(f"\n{stop} {printable(hit.reason)}")
    if hit.line:
        click.echo(_numbered(hit.line, step.text.split("\n")[hit.line - 1]))


def _numbered(line: int, text: str) -> str:
    text = text.strip().expandtabs(1)
    return f"{_styled(f'{line:>7} │', dim=True)} {printable(text[:200])}{'…' * (len(text) > 200)}"


def print_diff(step: Step, diff: Diff) -> None:
    counts = (
        f"+{diff.added:,} −{diff.removed:,} lines" if diff.added or diff.removed else "no change"
    )
    gaps = step.notes if step.is_dump else ()
    counts += " that the log shows" * (bool(gaps) and not diff.hunks())
    lines = [_styled(f"step {step.index}, {step.name}: {counts}", bold=True)]
    lines += [_styled(f"! {note}", "yellow") for note in gaps]
    for hunk in diff.hunks():
        start = next((line.new for line in hunk if line.new), 1)
        lines.append(_styled(f"@@ line {start} @@", "cyan"))
        lines += [_styled(line.kind + line.text, _DIFF_COLOURS[line.kind]) for line in hunk]
    click.echo("\n".join(lines))


def print_trail(trail: Trail) -> None:
    if trail.location:
        click.echo(f"from {printable(trail.location)}")
    for step, lines in trail.stops:
        click.echo(_styled(f"{step.index} {step.name}", bold=True) + ": nothing left" * (not lines))
        shown = lines if step.kind == "isa" else lines[-_MOST_LINES_FOLLOWED:]
        if hidden := len(lines) - len(shown):
            click.echo(_styled(f"{'':>7} │ … {hidden:,} more lines", dim=True))
        for number, text in shown:
            click.echo(_numbered(number, text))


def print_inspection(step: Step) -> None:
    from ldsx.draw import draw_map, to_rich

    click.echo(f"{_styled(f'step {step.index}, {step.name}', bold=True)}  {printable(step.detail)}")
    if command := step.command:
        click.echo(f"$ {printable(command)}")
        if any(step.steps.step(at).file_name in command for at in range(step.index)):
            click.echo(_styled("Its input is an earlier step, which --out . writes.", dim=True))
    changes = ", ".join(f"{n:+} {op}" for op, n in step.op_changes.items())
    click.echo(printable(f"{step.ops:,} ops" + f": {changes}" * bool(changes)))
    for note in (*lds_changes(step), *step.notes):
        click.echo(printable(note))
    if step.error:
        print(printable(step.error.details), file=sys.stderr)
    if step.map:
        terminal = console()
        terminal.line()
        terminal.print(to_rich(draw_map(step.map, terminal.width)))
    for finding in step.findings:
        place = f"{step.file_name}:{finding.line}:{finding.column}"
        click.echo(printable(f"{place}: {finding.severity}[{finding.code}]: {finding.message}"))
        for op in finding.related if step.kind == "isa" else ():
            if op.file == step.steps.file:
                click.echo(_styled(f"  {op.file}:{op.line}: {op.message}", dim=True))
