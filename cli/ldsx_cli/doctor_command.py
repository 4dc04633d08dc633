"""`ldsx doctor`."""

from __future__ import annotations

import click

from ldsx.base.plain import printable
from ldsx_cli.output import console, print_json
from ldsx_cli.run_command import host_options
from ldsx_cli.shared_options import json_option, opt_option


@click.command("doctor")
@opt_option
@host_options
@json_option
def command(opt: str | None, via: str | None, python: str | None, as_json: bool) -> None:
    """Show what ldsx found for compiling and running, and how to get the rest."""
    from rich.table import Table
    from rich.text import Text

    from ldsx.gpu import RunSettings
    from ldsx.session import examine_all

    examination = examine_all(RunSettings(opt=opt, via=via, python=python))
    if as_json:
        print_json(examination)
        return
    table = Table.grid(padding=(0, 1))
    table.add_column()
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for part in examination.parts:
        mark = Text("✔", "green") if part.found else Text("✖", "yellow")
        table.add_row(mark, Text(f"{part.name} ", "bold"), Text(printable(part.detail)))
    abilities = {
        "map and check": True,
        "compile": examination.can_compile,
        "run": examination.can_run,
    }
    verdicts = (
        Text.assemble(f"{name}: ", ("ready", "green") if ready else ("not ready", "yellow"))
        for name, ready in abilities.items()
    )
    console().print(table, Text(), Text(" · ").join(verdicts), sep="\n")
