"""`ldsx run`."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ldsx import LdsxError, Options
from ldsx.base.plain import printable
from ldsx.session import Session, Settings
from ldsx_cli.output import console, print_json
from ldsx_cli.shared_options import (
    add_options,
    file_argument,
    json_option,
    kernel_options,
    toolchain_options,
)

if TYPE_CHECKING:
    from ldsx.gpu import Progress, Version

_LAUNCH_OPTIONS = (
    click.option(
        "--arg",
        "fills",
        metavar="NAME=FILL",
        multiple=True,
        help="zeros, iota, random, FILE.npy or a value; a size follows, as in random:64x32.",
    ),
    click.option("--against", metavar="OTHER", help="Compare with the kernel in this file."),
    click.option("--against-kernel", metavar="NAME", help="Compare with this kernel."),
    click.option("--seed", metavar="N", default=0, help="Seed of the random fills."),
    click.option(
        "--cache",
        type=click.Choice(["cold", "warm"]),
        default="cold",
        help="The GPU's caches before each timed launch (default: cold).",
    ),
    click.option("--runs", metavar="N", type=int, help="Timed launches (default: 10 to 1000)."),
    click.option(
        "--timeout", metavar="SECONDS", default=60.0, help="Give up on a silent GPU (default: 60)."
    ),
    click.option("--force", is_flag=True, help="Run despite errors from `ldsx check`."),
)
_HOST_OPTIONS = (
    click.option("--via", metavar="COMMAND", help='Reach the GPU through this, as in "ssh HOST".'),
    click.option("--python", metavar="PROGRAM", help="The Python to use there (default: python3)."),
)


launch_options = functools.partial(add_options, _LAUNCH_OPTIONS)
"""Adds `against`, `against_kernel`, `fills`, and parameters named as fields of `RunSettings`."""
host_options = functools.partial(add_options, _HOST_OPTIONS)


@click.command("run")
@file_argument
@launch_options
@click.option(
    "--save",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write each buffer as NAME.npy, after the first launch.",
)
@host_options
@json_option
@kernel_options
@toolchain_options
def command(
    file: str,
    as_json: bool,
    kernel: str | None,
    options: Options,
    against: str | None,
    against_kernel: str | None,
    fills: tuple[str, ...],
    **settings: Any,
) -> None:
    """Compile a kernel, run it on a GPU and time it."""
    Session.warm_up(settings["opt"])
    from ldsx.gpu import NoGpuError, RunSettings, render_result, run_kernel

    chosen, other = open_versions(file, kernel, options, against, against_kernel)
    given = RunSettings(parse_fills(fills), **settings)
    with _progress_line() as show:
        result = run_kernel(*chosen, given, against=other, on_progress=show)
    if as_json:
        print_json(result.to_json())
    else:
        console().print(render_result(result))
    if result.cause:
        raise NoGpuError(f"nothing was timed: {result.cause}")


def open_versions(
    file: str, name: str | None, options: Options, against: str | None, against_name: str | None
) -> tuple[Version, Version | None]:
    """The kernel, and the one to compare it with: the other file's namesake, or its only one."""
    session = Session.open(file, Settings(options, name))
    return session.only_kernel(), session.rival(against, against_name)


def parse_fills(texts: tuple[str, ...]) -> dict[str, str]:
    fills = {}
    for text in texts:
        name, _, fill = text.partition("=")
        if not name or not fill:
            raise LdsxError(f"'{text}' fills no argument: write NAME=FILL, as in out=zeros")
        fills[name.removeprefix("%")] = fill
    return fills


@contextlib.contextmanager
def _progress_line() -> Iterator[Callable[[Progress], None]]:
    """It is redrawn only on news, so that it does not erase ssh's question for a password."""
    if not sys.stderr.isatty():
        yield lambda progress: None
        return
    from rich.live import Live
    from rich.text import Text

    with Live(console=console(stderr=True), auto_refresh=False, transient=True) as live:

        def show(progress: Progress) -> None:
            count = f" {progress.done}/{progress.total}" if progress.total > 2 else ""
            live.update(Text(f"{printable(progress.stage)}{count} … ", "dim"), refresh=True)

        yield show
