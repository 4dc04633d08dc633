"""`ldsx compile`."""

from __future__ import annotations

from typing import Any

import click

from ldsx import LdsxError, Options
from ldsx.base import outputs
from ldsx.base.plain import printable
from ldsx.session import Session
from ldsx_cli.output import console, print_json
from ldsx_cli.run_command import launch_options, open_versions, parse_fills
from ldsx_cli.shared_options import file_argument, json_option, kernel_options, toolchain_options


@click.command("compile")
@file_argument
@click.option("-o", "--output", metavar="OUT", required=True, help="The file to write.")
@click.option(
    "--bundle",
    is_flag=True,
    help="Write all that a run needs, for `python3 OUT`. The options up to --force go into it.",
)
@launch_options
@json_option
@kernel_options
@toolchain_options
def command(
    file: str,
    output: str,
    bundle: bool,
    as_json: bool,
    kernel: str | None,
    options: Options,
    against: str | None,
    against_kernel: str | None,
    fills: tuple[str, ...],
    **settings: Any,
) -> None:
    """Compile a kernel to a code object (PTX for NVIDIA), or to a bundle that runs elsewhere."""
    Session.warm_up(settings["opt"])
    from ldsx.gpu import RunResult, RunSettings, compile_kernel, render_result

    if output == "-":
        raise LdsxError("-o takes a file, since the report goes to standard output")
    if not bundle and (fills or against or against_kernel):
        raise LdsxError("--arg and --against describe a run: add --bundle")
    chosen, other = open_versions(file, kernel, options, against, against_kernel)
    given = RunSettings(parse_fills(fills), **settings)
    inputs = [file, against or file, *given.fills.values()]
    code = outputs.PTX if chosen[1].target.name.startswith("sm_") else outputs.CODE_OBJECT
    kind = outputs.BUNDLE if bundle else code
    outputs.require_replaceable(output, kind, inputs)
    if bundle:
        from ldsx.gpu import make_bundle

        data, result = make_bundle(*chosen, given, against=other)
    else:
        data, facts = compile_kernel(*chosen, given)
        result = RunResult(facts)
    outputs.write_output(output, data, kind, inputs)
    if as_json:
        print_json({**result.to_json(), "output": output, "bytes": len(data)})
        return
    console().print(render_result(result))
    usage = f"; run it with `python3 {output}`" if bundle else ""
    print(printable(f"\nwrote {output}, {len(data):,} bytes{usage}"))
