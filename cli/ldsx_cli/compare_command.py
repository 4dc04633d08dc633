"""`ldsx compare`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ldsx import Comparison, LdsxError, Options, compare
from ldsx.base.plain import to_plain
from ldsx.session import Session, Settings, Table
from ldsx.steps import Divergence
from ldsx_cli.output import Segment, cell_len, complain, print_json, print_styled, showing_progress
from ldsx_cli.shared_options import (
    json_option,
    kernel_options,
    llc_option,
    pass_file_option,
    toolchain_options,
)

_MOST_DIFF_LINES = 20
_WIDEST_LINE = 160
_STYLES = {1: "green", -1: "red", 0: ""}
_DIFF_STYLES = {"+": "green", "-": "red"}


@click.command("compare")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@toolchain_options
@llc_option
@click.option("--against-pipeline", metavar="TEXT", help="Also lower the file with these passes.")
@click.option("--against-opt", metavar="PROGRAM", help="Also lower it with this mlir-opt.")
@click.option("--against-llc", metavar="PROGRAM", help="Also generate its code with this llc.")
@click.option("--llvm", is_flag=True, help="Look for the first difference in LLVM's passes too.")
@pass_file_option
@click.option(
    "--fail-if-worse", is_flag=True, help="Exit with 1 if the last is worse than the first."
)
@json_option
@kernel_options
def command(
    paths: tuple[str, ...],
    against_pipeline: str | None,
    against_opt: str | None,
    against_llc: str | None,
    pass_files: tuple[Path, ...],
    fail_if_worse: bool,
    as_json: bool,
    kernel: str | None,
    options: Options,
    **lowering: Any,
) -> None:
    """Set kernels side by side: files, logs, a Triton cache's configs, or two lowerings of a file.

    The figures are counts, never predicted times.
    """
    settings = Settings(options, kernel, pass_files=pass_files, **lowering)
    given = {"pipeline": against_pipeline, "opt": against_opt, "llc": against_llc}
    other: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    Session.warm_up(settings.opt)
    with showing_progress():
        against = replace(settings, **other) if other else None
        result = compare(paths, settings=settings, against=against)
    worse = result.regressions()
    if as_json:
        print_json(_plain(result) | {"regressions": worse})
    else:
        print_styled(list(_report(result)), stderr=False)
    if fail_if_worse and len(result.kernels) < 2:
        raise LdsxError("there is only one kernel here, so nothing can be worse")
    if fail_if_worse and worse:
        complain(f"worse: {'; '.join(worse)}")
        sys.exit(1)


def _plain(result: Comparison) -> dict[str, Any]:
    found = result.first_difference
    keys = "index", "passes", "indices", "effects"
    return {
        "kernels": [to_plain(row) | {"lost_cycles": row.lost_cycles} for row in result.kernels],
        "first_difference": found and {key: getattr(found, key) for key in keys},
        "scenario": result.scenario,
        "cycles_of": result.cycles_of,
    }


def _report(result: Comparison) -> Iterator[Segment]:
    yield from _table(result.table())
    yield from (Segment(f"{note}\n", "dim") for note in result.footnotes())
    if result.first_difference:
        yield from _difference(result.first_difference)
    elif result.compares_steps:
        yield Segment("\nNo step differs.\n")


def _table(table: Table) -> Iterator[Segment]:
    rows = [[Segment(heading, "dim") for heading in table.headings]]
    rows += [[Segment(cell.text, _STYLES[cell.change]) for cell in row] for row in table.rows]
    widths = [max(cell_len(cell.text) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        for cell, width, is_number in zip(row[:-1], widths, table.numeric, strict=False):
            gap = " " * (width - cell_len(cell.text))
            yield cell._replace(text=f"{gap}{cell.text}  " if is_number else f"{cell.text}{gap}  ")
        yield row[-1]._replace(text=f"{row[-1].text}\n")


def _difference(found: Divergence) -> Iterator[Segment]:
    yield Segment(f"\nThey first differ at step {found.index}.\n", "bold")
    for sign, name, index, effects in zip(
        "-+", found.passes, found.indices, found.effects, strict=True
    ):
        yield Segment(
            f"{sign} {'(no more steps)' if name is None else f'{index} {name}'}\n", "bold"
        )
        yield from (Segment(f"    ◆ {effect}\n", "cyan") for effect in effects)
    changed = [line for line in found.diff.lines if line.kind != " "]
    yield Segment("\n" * bool(changed))
    for line in changed[:_MOST_DIFF_LINES]:
        text = line.text.strip()
        shown = text[:_WIDEST_LINE] + "…" * (len(text) > _WIDEST_LINE)
        yield Segment(f"{line.kind} {shown}\n", _DIFF_STYLES[line.kind])
    if (more := len(changed) - _MOST_DIFF_LINES) > 0:
        yield Segment(f"… and {more:,} more lines\n", "dim")
