"""`ldsx run`."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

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
    from ldsx.gpu import Progress, RunSettings, Version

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
host_options = functools.partial(add_options, _HOST_OPTIONS)


class Launching(NamedTuple):
    """What `run` and `compile` are both told. Nothing is opened until it is asked for."""

    file: str
    kernel: str | None
    options: Options
    against: str | None
    against_kernel: str | None
    fills: tuple[str, ...]
    others: dict[str, Any]
    """By the fields of `RunSettings`."""

    @classmethod
    def of(cls, given: dict[str, Any]) -> Launching:
        """From a command's parameters. It starts loading the compiler."""
        Session.warm_up(given["opt"])
        named = [given.pop(name) for name in cls._fields[:-1]]
        return cls._make([*named, given])

    def versions(self) -> tuple[Version, Version | None]:
        """The kernel, and the one to compare it with: the other file's namesake or only one."""
        session = Session.open(self.file, Settings(self.options, self.kernel))
        chosen = session.only_kernel()
        _require_one_config(session, chosen[1].name)
        return chosen, session.rival(self.against, self.against_kernel)

    def settings(self) -> RunSettings:
        from ldsx.gpu import RunSettings

        return RunSettings(parse_fills(self.fills), **self.others)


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
def command(as_json: bool, **given: Any) -> None:
    """Compile a kernel, run it on a GPU and time it."""
    launching = Launching.of(given)
    from ldsx.gpu import NoGpuError, render_result, run_kernel

    (chosen, other), settings = launching.versions(), launching.settings()
    with _progress_line() as show:
        result = run_kernel(*chosen, settings, against=other, on_progress=show)
    if as_json:
        print_json(result.to_json())
    else:
        console().print(render_result(result))
    if result.cause:
        raise NoGpuError(f"nothing was timed: {result.cause}")


def _require_one_config(session: Session, kernel: str) -> None:
    """A run never guesses which of an autotuner's compiles is meant."""
    codes = [
        (each.siblings["hsaco"].parent, each.title)
        for each in session.builds
        if "hsaco" in each.siblings and each.siblings["hsaco"].stem == kernel
    ]
    if len(codes) > 1:
        listed = "".join(f"\n  {folder}  {title or ''}" for folder, title in codes)
        raise LdsxError(f"@{kernel} was compiled {len(codes)} times; name one's folder:{listed}")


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
