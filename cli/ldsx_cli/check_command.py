"""`ldsx check`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from ldsx.base.errors import LdsxError
from ldsx.base.options import Options
from ldsx.base.plain import printable, to_plain
from ldsx_cli.output import complain, print_json
from ldsx_cli.shared_options import json_option, kernel_options, opt_option


@click.command("check")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@json_option
@click.option("--sarif", is_flag=True, help="Print SARIF 2.1.0, for code scanning.")
@click.option("--fix", is_flag=True, help="Apply every fix that passes a second check.")
@click.option(
    "--diff", is_flag=True, help="Print those fixes as a patch; the report goes to stderr."
)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--max-lds", metavar="BYTES", type=click.IntRange(0), help="Fail above this total.")
@kernel_options
@opt_option
def command(
    paths: tuple[str, ...],
    as_json: bool,
    sarif: bool,
    fix: bool,
    diff: bool,
    strict: bool,
    max_lds: int | None,
    kernel: str | None,
    options: Options,
    opt: str | None,
) -> None:
    """Find LDS bugs and bank conflicts in files and folders, with no GPU."""
    from ldsx.toolchain.compilers import warm_up

    if len(paths) == 1 and not Path(paths[0]).is_dir():
        warm_up(opt)  # the compiler loads while the rest of ldsx does
    from ldsx.base.findings import combine
    from ldsx_cli import check_report
    from ldsx_cli.check_files import Request, check_paths

    if fix and "-" in paths:
        raise LdsxError("--fix cannot write to standard input; use --diff")
    results = check_paths(paths, Request(options, kernel, max_lds, opt, fix, diff))
    failures = list(dict.fromkeys(each.failure for each in results if each.failure))
    checked = [each for each in results if not each.failure]
    if kernel and checked and not any(each.kernels for each in checked):
        raise LdsxError(f"no file has a kernel '{kernel}'")
    report = combine([each.report for each in checked])
    patch = "".join(each.diff for each in checked)
    if checked and sarif:
        from ldsx_cli.sarif import to_sarif

        print_json(to_sarif(report, failures))
    elif checked and as_json:
        fixes = (
            {"fixes": [title for each in checked for title in each.fixes]} if fix or diff else {}
        )
        print_json(to_plain(report) | fixes | ({"diff": patch} if diff else {}))
    elif checked:
        sys.stdout.buffer.write(
            (printable(patch.replace("\r", "")) if sys.stdout.isatty() else patch).encode()
        )
        sys.stdout.flush()
        check_report.show(report, checked, fixed=fix, stderr=diff)
    for failure in failures:
        complain(failure)
    failing = ("error", "warning") if strict else ("error",)
    sys.exit(2 if failures else int(any(each.severity in failing for each in report.findings)))
