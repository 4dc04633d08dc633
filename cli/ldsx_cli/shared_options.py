"""The options that several commands take."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ldsx.base.options import Options, parse_block, parse_grid, parse_value
from ldsx.hardware.targets import find_target

Command = Callable[..., Any]

file_argument = click.argument("file", metavar="FILE")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
_PIPELINE = click.option("--pipeline", metavar="TEXT", help="The passes, in textual or flag form.")
opt_option = click.option(
    "--opt", metavar="PROGRAM", envvar="LDSX_OPT", help="Use this mlir-opt (or LDSX_OPT)."
)
llc_option = click.option("--llc", metavar="PROGRAM", help="Generate code with this llc.")
pass_file_option = click.option(
    "--pass-file",
    "pass_files",
    metavar="FILE.py",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    help="Load xDSL passes, which a pipeline calls as xdsl:NAME.",
)
_KERNEL = (
    click.option("--kernel", metavar="NAME", help="Only this kernel."),
    click.option("--target", metavar="CHIP", help="The chip, such as gfx942 or sm_90."),
    click.option("--block", metavar="X,Y,Z", help="Threads in a workgroup."),
    click.option("--grid", metavar="X,Y,Z", help="Workgroups in the launch."),
    click.option("--dynamic", metavar="BYTES", type=click.IntRange(0), help="Dynamic LDS size."),
    click.option("--set", "pins", metavar="NAME=VALUE", multiple=True, help="Pin a scalar."),
    click.option(
        "--assume", metavar="CONDITION", multiple=True, help="Check only values that meet this."
    ),
    click.option(
        "--cc",
        metavar="PROGRAM",
        expose_value=False,
        callback=lambda _, __, program: program and os.environ.update(LDSX_CC=program),
        help="The clang for a HIP source (or LDSX_CC). Its flags follow --.",
    ),
)


def add_options(options: tuple[Callable[[Command], Command], ...], command: Command) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def toolchain_options(command: Command) -> Command:
    """Adds the parameters `pipeline` and `opt`."""
    return _PIPELINE(opt_option(command))


def kernel_options(command: Command) -> Command:
    """Adds the parameters `kernel` (a name or None) and `options` (an `Options`)."""

    @functools.wraps(command)
    def with_options(
        target: str | None,
        block: str | None,
        grid: str | None,
        dynamic: int | None,
        pins: tuple[str, ...],
        assume: tuple[str, ...],
        **rest: Any,
    ) -> Any:
        options = Options(
            None if target is None else find_target(target).name,
            None if block is None else parse_block(block),
            None if grid is None else parse_grid(grid),
            dynamic,
            tuple(map(parse_value, pins)),
            assume=assume,
        )
        return command(options=options, **rest)

    return add_options(_KERNEL, with_options)
