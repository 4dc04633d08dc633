"""`ldsx check`."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ldsx import LdsxError, Options
from ldsx.base.plain import printable, to_plain
from ldsx.session import Session, Settings
from ldsx_cli.check_fixes import Fixes, fix_file
from ldsx_cli.output import complain, print_json, showing_progress
from ldsx_cli.shared_options import json_option, kernel_options, opt_option

if TYPE_CHECKING:
    from ldsx.session import Batch


@click.command("check")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@json_option
@click.option("--sarif", is_flag=True, help="Print SARIF 2.1.0, for code scanning.")
@click.option("--fix", is_flag=True, help="Apply every fix that keeps the results for all inputs.")
@click.option(
    "--diff", is_flag=True, help="Print those fixes as a patch; the report goes to stderr."
)
@click.option("--isa", is_flag=True, help="Also compile IR, and check its machine code.")
@click.option("--strict", is_flag=True, help="Fail on warnings and incomplete kernels too.")
@click.option(
    "--redundant-barriers", is_flag=True, help="Also note barriers that a proof does not need."
)
@click.option("--max-lds", metavar="BYTES", type=click.IntRange(0), help="Fail above this total.")
@kernel_options
@opt_option
def command(
    paths: tuple[str, ...],
    as_json: bool,
    sarif: bool,
    fix: bool,
    diff: bool,
    isa: bool,
    strict: bool,
    redundant_barriers: bool,
    max_lds: int | None,
    kernel: str | None,
    options: Options,
    opt: str | None,
) -> None:
    """Find LDS bugs and bank conflicts in files and folders, with no GPU."""
    if len(paths) == 1 and not os.path.isdir(paths[0]):  # noqa: PTH112 (`Path.is_dir` may raise)
        Session.warm_up(opt, "" if isa else paths[0])
    from ldsx.session import check_paths

    if fix and "-" in paths:
        raise LdsxError("--fix cannot write to standard input; use --diff")
    prepare = partial(fix_file, write=fix, diff=diff) if fix or diff else None
    options = replace(options, redundant_barriers=redundant_barriers)
    settings = Settings(options, kernel, opt=opt, max_lds=max_lds, isa=isa)
    with showing_progress():
        batch = check_paths(paths, settings, prepare)
    each_file = [each.extra for each in batch.files if each.extra]
    fixes = Fixes(
        tuple(title for each in each_file for title in each.titles),
        tuple(note for each in each_file for note in each.notes),
        "".join(dict.fromkeys(each.patch for each in each_file)),
    )
    if batch.checked and sarif:
        from ldsx_cli.sarif import to_sarif

        print_json(to_sarif(batch.report, _causes(batch)))
    elif batch.checked and as_json:
        fixed = {"fixes": fixes.titles, "fix_notes": fixes.notes} if prepare else {}
        print_json(_plain(batch) | fixed | ({"diff": fixes.patch} if diff else {}))
    elif batch.checked:
        from ldsx_cli.check_report import show

        patch = printable(fixes.patch.replace("\r", "")) if sys.stdout.isatty() else fixes.patch
        sys.stdout.buffer.write(patch.encode(errors="surrogateescape"))
        sys.stdout.flush()
        verb = "fixed" if fix else "would fix" if diff else None
        show(batch, verb, fixes.titles, fixes.notes, stderr=diff)
    for cause in _causes(batch):
        complain(cause)
    sys.exit(batch.exit_status(strict))


def _causes(batch: Batch[Fixes]) -> list[str]:
    return list(dict.fromkeys(each.why_unread or "" for each in batch.unread))


def _plain(batch: Batch[Fixes]) -> dict[str, Any]:
    """It is the API's report; a list of unread files is added only if there are any."""
    unread = [{"file": each.file, "reason": each.why_unread} for each in batch.unread]
    return {**to_plain(batch.report), **({"unread": unread} if unread else {})}
