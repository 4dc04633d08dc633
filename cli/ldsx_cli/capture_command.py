"""`ldsx capture`."""

from __future__ import annotations

import os
import shlex
import sys
from typing import TYPE_CHECKING

import click

from ldsx import LdsxError
from ldsx.base.plurals import count
from ldsx_cli.output import Segment, complain, print_json, print_styled
from ldsx_cli.shared_options import json_option

if TYPE_CHECKING:
    from ldsx.producers.capture import Capture, CapturedKernel

_USUAL_CHIP = "gfx942"
_LONGEST_VALUE = 24
_NOTHING_RAN = "no kernel ran, so any result or time that the script printed means nothing\n"


@click.command("capture", context_settings={"ignore_unknown_options": True})
@click.argument("script", metavar="SCRIPT")
@click.argument("arguments", metavar="[ARGS]...", nargs=-1, type=click.UNPROCESSED)
@click.option("--target", metavar="CHIP", help=f"The GPU to stand in for (default: {_USUAL_CHIP}).")
@click.option(
    "--max-configs",
    metavar="N",
    type=click.IntRange(1),
    help="Compile only the first N configs of each Triton autotuner.",
)
@json_option
def command(
    script: str,
    arguments: tuple[str, ...],
    target: str | None,
    max_configs: int | None,
    as_json: bool,
) -> None:
    """Run a Triton, Gluon or FlyDSL script with no GPU, and compile each of its launches.

    Then `ldsx check SCRIPT` answers on its lines. After `--`, all arguments are the script's.
    """
    from ldsx.producers.capture import capture

    chip = target or _USUAL_CHIP
    result = capture(
        script, arguments, chip, on_kernel=_show, quiet=as_json, most_configs=max_configs
    )
    if as_json:
        print_json(result)
    elif result.kernels:
        _summarize(result, is_assumed=target is None)
    if not result.kernels:
        raise LdsxError(result.failure or f"{script} ran to its end, and compiled no kernel")
    if result.failure:
        complain(f"the script stopped early, at {result.failure}")
        complain("no kernel ran, so their results are not computed; the launches so far are kept")
        sys.exit(1)


def _show(kernel: CapturedKernel) -> None:
    settings = {**kernel.constants, **kernel.options}.items()
    short = [f"{name}={value}" for name, value in settings if len(str(value)) <= _LONGEST_VALUE]
    size = "" if kernel.total_bytes is None else f" · {kernel.total_bytes:,} B"
    parts = [
        Segment("compiled ", "green"),
        Segment(kernel.name, "bold"),
        Segment(f" · {kernel.target}{size}"),
        Segment(f"  {' '.join(short)}".rstrip() + "\n", "dim"),
    ]
    print_styled(parts, stderr=True)


def _summarize(result: Capture, is_assumed: bool) -> None:
    kernels = result.kernels
    launches = sum(len(each.grids) for each in kernels)
    chips = ", ".join(dict.fromkeys(each.target for each in kernels))
    assumed = " (assumed: --target chooses)" * (is_assumed and launches > 0)
    parts = [
        Segment(f"\ncaptured {count(len({each.name for each in kernels}), 'kernel')}", "bold"),
        Segment(f": {count(len(kernels), 'compile')} for {chips}{assumed}"),
        Segment(f", {launches} {'launch' if launches == 1 else 'launches'}" * bool(launches)),
        Segment("\n"),
    ]
    parts += [Segment(_NOTHING_RAN, "dim")] * (not result.failure)
    files = dict.fromkeys(_shortest(each.file or each.entry) for each in kernels)
    parts += [Segment("next: ", "dim"), Segment(f"ldsx check {shlex.join(files)}\n")]
    print_styled(parts, stderr=False)


def _shortest(path: str) -> str:
    return min(os.path.relpath(path), path, key=len)
