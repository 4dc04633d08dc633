"""`ldsx map`."""

from __future__ import annotations

import click

from ldsx.document import Document
from ldsx.errors import LdsxError
from ldsx.lds.kernels import Kernel
from ldsx.options import Options
from ldsx_cli.output import complain, print_json
from ldsx_cli.shared_options import file_argument, json_option, kernel_options


@click.command("map")
@file_argument
@json_option
@kernel_options
def command(file: str, as_json: bool, kernel: str | None, options: Options) -> None:
    """Show where every byte of each kernel's LDS is."""
    document = Document.open(file, options)
    kernels = document.select(kernel)
    print_json({"kernels": [document.map(each) for each in kernels]})
    report_broken_text(document, kernels)


def report_broken_text(document: Document, shown: list[Kernel]) -> None:
    """Broken text elsewhere is only mentioned. In a kernel that is shown, it is a failure."""
    if errors := document.syntax_errors:
        tree = document.tree
        spans = [[tree.position(end)[0] for end in tree.extent(each.op)] for each in shown]
        inside = [e for e in errors[:100] if any(low <= e.line <= high for low, high in spans)]
        first = (inside or errors)[0]
        cause = f"{first.file}:{first.line}:{first.column}: {first.message}"
        if inside:
            raise LdsxError(cause)
        complain(cause)
