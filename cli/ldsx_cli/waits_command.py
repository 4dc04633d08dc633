"""`ldsx waits`."""

from __future__ import annotations

import click

from ldsx import Options
from ldsx.base.plain import printable
from ldsx.session import Session, Settings
from ldsx_cli.output import print_json
from ldsx_cli.shared_options import file_argument, json_option, kernel_options


@click.command("waits")
@file_argument
@json_option
@click.option("--loose", is_flag=True, help="Show only the waits that could be looser, or go.")
@kernel_options
def command(file: str, as_json: bool, loose: bool, kernel: str | None, options: Options) -> None:
    """Show what each wait in machine code completes, and the loosest count that would do."""
    session = Session.open(file, Settings(options, kernel))
    waits = [
        wait
        for document, kernels in session.selected()
        for each in kernels
        for wait in session.waits(document, each)
        if wait.could_be_looser or not loose
    ]
    if as_json:
        print_json({"waits": waits})
        return
    for wait in waits:
        click.echo(printable(f"{session.name}:{wait.line}: {wait.spelled}"))
        click.echo("".join(f"  {sentence}\n" for sentence in wait.sentences()), nl=False)
    if not waits:
        click.echo("No wait could be looser." if loose else "There are no waits.")
