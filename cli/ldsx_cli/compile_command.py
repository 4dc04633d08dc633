"""`ldsx compile`."""

from __future__ import annotations

from typing import Any

import click

from ldsx import LdsxError
from ldsx.base import outputs
from ldsx.base.plain import printable
from ldsx_cli.output import console, print_json
from ldsx_cli.run_command import Launching, launch_options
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
def command(output: str, bundle: bool, as_json: bool, **options: Any) -> None:
    """Compile a kernel to a code object (PTX for NVIDIA), or to a bundle that runs elsewhere."""
    launching = Launching.of(options)
    from ldsx.gpu import RunResult, compile_kernel, render_result

    if output == "-":
        raise LdsxError("-o takes a file, since the report goes to standard output")
    if not bundle and (launching.fills or launching.against or launching.against_kernel):
        raise LdsxError("--arg and --against describe a run: add --bundle")
    (chosen, other), given = launching.versions(), launching.settings()
    inputs = [launching.file, launching.against or launching.file, *given.fills.values()]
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
