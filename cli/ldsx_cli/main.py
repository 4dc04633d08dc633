"""The `ldsx` command: picks a subcommand, and turns failures into one line and an exit status."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from ldsx.base.errors import LdsxError, explain_crash
from ldsx.base.settings import on_command_line, spell_settings_with
from ldsx_cli.output import complain, guard_streams

COMMANDS = (
    "open",
    "map",
    "check",
    "steps",
    "isa",
    "compare",
    "waits",
    "capture",
    "compile",
    "run",
    "doctor",
    "examples",
)
"""Each is `command` in the module `NAME_command`, which is imported only when it runs."""


def _without_compiler_flags(args: list[str]) -> list[str]:
    """After a source file, `--` starts its compiler's flags. Otherwise it only ends the options."""
    if "--" not in args or args[0] == "capture":
        return args
    import shlex

    from ldsx.session import Input

    own, flags = args[: args.index("--")], args[args.index("--") + 1 :]
    if not any(map(Input.may_be_compiled, own)):
        return args
    os.environ["LDSX_CC_FLAGS"] = shlex.join(flags)
    return own


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"ldsx_cli.{cmd_name}_command").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*COMMANDS, "-h", "--help", "--version"):
            if not os.path.lexists(args[0]) and args[0].isalpha():
                from difflib import get_close_matches

                for close in get_close_matches(args[0], COMMANDS, 1):
                    raise LdsxError(f"no command or file '{args[0]}'; did you mean {close}?")
            args = ["open", *args]
        return super().parse_args(ctx, _without_compiler_flags(args))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click's status for it is 1, which means "found an error"
            sys.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ldsx", message="ldsx %(version)s")
def ldsx() -> None:
    """Map, check, lower and time the LDS use of GPU kernels in MLIR.

    `ldsx FILE` opens the terminal app. Try `ldsx examples` for files to start with.
    """


def main() -> None:
    # NumPy's BLAS would start a thread for each core, and ldsx never multiplies matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(700_000)  # analysis allocates much and makes few cycles
    spell_settings_with(on_command_line)
    guard_streams()
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # the first to be registered is the last to run
    try:
        _run()
    except SystemExit as ending:
        statuses += [ending.code] if isinstance(ending.code, int) else []
        raise


def _run() -> None:
    try:
        ldsx(prog_name="ldsx")
    except LdsxError as error:
        complain(str(error))
        sys.exit(error.exit_status)
    except Exception as error:
        complain(explain_crash(error))
        sys.exit(2)
    finally:
        sys.stdout.flush()


def _leave(statuses: list[int]) -> None:
    """Python would go on to take every module and op apart, for a twentieth of a small command."""
    for status in statuses:
        sys.stderr.flush()
        os._exit(status)
