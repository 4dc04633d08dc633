"""`ldsx FILE`: the terminal app, or the map where there is no terminal."""

from __future__ import annotations

import gc
import os
import sys
from pathlib import Path

import click

from ldsx import LdsxError, Options
from ldsx.base.plain import printable
from ldsx.session import Input, Session, Settings, to_browse
from ldsx_cli.output import complain
from ldsx_cli.shared_options import json_option, kernel_options, pass_file_option, toolchain_options


@click.command("open")
@click.argument("file", metavar="FILE|FOLDER|LOG|-")
@click.option(
    "--theme", type=click.Choice(["light", "dark"]), envvar="LDSX_THEME", help="Or LDSX_THEME."
)
@toolchain_options
@pass_file_option
@json_option
@kernel_options
def command(
    file: str,
    theme: str | None,
    pipeline: str | None,
    opt: str | None,
    pass_files: tuple[Path, ...],
    as_json: bool,
    kernel: str | None,
    options: Options,
) -> None:
    """Open the terminal app, as `ldsx FILE` does. With no terminal, print the map."""
    is_folder = file != "-" and Path(file).is_dir()
    folder = Path(file) if is_folder else None
    files = [str(each) for each in Input.files_in(folder)] if folder else [file]
    if files == [str(folder)]:  # a cache entry is one input
        folder = None
    if as_json or not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        if folder and as_json:
            raise LdsxError("--json takes one file, not a folder")
        if folder:
            _print_folder(files, kernel, options)
        else:
            _print_source(Input.read(file, options.target, kernel), kernel, options, as_json)
        return
    source = _first_usable(files, options.target, kernel)
    if not _take_keyboard():
        _print_source(source, kernel, options)
        return
    gc.disable()  # importing makes no garbage; the app starts the collector again
    os.environ.setdefault("TEXTUAL_FPS", "120")  # a key waits for the next frame
    os.environ.setdefault("ESCDELAY", "25")
    from ldsx_tui.app import LdsxApp

    settings = Settings(options, kernel, 0, pipeline, opt, pass_files)
    sys.exit(LdsxApp(source, settings, folder, theme).run_to_end())


def _first_usable(files: list[str], target: str | None, kernel: str | None) -> Input:
    """A folder opens even if some of its files cannot."""
    errors = []
    for file in files:
        try:
            if (source := to_browse(file, target, kernel)).text.strip():
                return source
            errors.append(LdsxError(f"{source.name}: the file is empty"))
        except LdsxError as error:
            errors.append(error)
    raise errors[0]


def _take_keyboard() -> bool:
    """Read keys from the terminal, even if standard input was a pipe."""
    if not os.isatty(0):
        try:
            with Path("/dev/tty").open("rb", buffering=0) as terminal:
                os.dup2(terminal.fileno(), 0)
        except OSError:
            return False
    return True


def _print_source(
    source: Input, kernel: str | None, options: Options, as_json: bool = False
) -> None:
    from ldsx_cli.map_command import show_maps

    show_maps(Session(source, Settings(options, kernel)), "json" if as_json else "text")


def _print_folder(files: list[str], kernel: str | None, options: Options) -> None:
    failures = 0
    for position, file in enumerate(files):
        print("\n" * bool(position) + f"==> {printable(file)} <==", flush=True)
        try:
            _print_source(Input.read(file), kernel, options)
        except LdsxError as error:
            failures += 1
            sys.stdout.flush()
            complain(str(error))
    if failures:
        raise LdsxError(f"{failures} of {len(files)} files gave no map")
