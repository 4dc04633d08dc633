"""`ldsx map`."""

from __future__ import annotations

import sys
from typing import Literal

import click

from ldsx.base.cores import KERNELS_WORTH_A_CORE, on_all_cores
from ldsx.base.errors import LdsxError
from ldsx.base.options import Options
from ldsx.base.outputs import SVG, require_replaceable, write_output
from ldsx.document import Document, read_text
from ldsx.draw.lds_map import draw_map
from ldsx.draw.picture import Picture, stack
from ldsx.draw.text import to_text
from ldsx.kernels.kernel import Kernel
from ldsx.maps import KernelMap
from ldsx.syntax.passlog import is_pass_log
from ldsx.syntax.source import display_name
from ldsx_cli.output import complain, console, print_json
from ldsx_cli.shared_options import file_argument, json_option, kernel_options, toolchain_options

_WIDTH = 100
_WIDEST = 140


@click.command("map")
@file_argument
@json_option
@click.option("--svg", metavar="OUT", help="Also write the map as SVG; - prints only that.")
@click.option(
    "--theme", type=click.Choice(["light", "dark"]), default="light", help="The SVG's colours."
)
@click.option("--confirm", is_flag=True, help="Compile, and show the compiler's own offsets.")
@toolchain_options
@kernel_options
def command(
    file: str,
    as_json: bool,
    svg: str | None,
    theme: Literal["light", "dark"],
    confirm: bool,
    pipeline: str | None,
    opt: str | None,
    kernel: str | None,
    options: Options,
) -> None:
    """Show where every byte of each kernel's LDS is."""
    if as_json and svg == "-":
        raise LdsxError("--json and --svg - both want standard output: give --svg a file")
    if svg not in (None, "-"):
        require_replaceable(svg or "", SVG, [file])
    chosen = kernels_in(read_text(file), display_name(file), options, kernel)
    maps: list[KernelMap] = []
    for document, kernels in chosen:
        if confirm:
            maps += [_confirmed(document, each, pipeline, opt) for each in kernels]
        else:
            first = document.map(kernels[0])  # which loads the evaluator, once for all processes
            maps += [first, *on_all_cores(document.map, kernels[1:], KERNELS_WORTH_A_CORE)]
    if svg is not None:
        _write_svg(maps, svg, theme, file)
    if as_json:
        print_json({"kernels": maps})
    elif svg != "-":
        print_maps(maps)
    for document, kernels in chosen:
        report_broken_text(document, kernels)


def kernels_in(
    text: str, name: str, options: Options, kernel: str | None
) -> list[tuple[Document, list[Kernel]]]:
    """A file's kernels, or each kernel of a pass log in its last dump."""
    if is_pass_log(text):
        from ldsx.steps.logs.kernels import last_dumps

        return last_dumps(text, name, options, kernel)
    document = Document(text, name, options)
    return [(document, document.select(kernel))]


def _confirmed(
    document: Document, kernel: Kernel, pipeline: str | None, opt: str | None
) -> KernelMap:
    from ldsx.steps.lowering.lowering import Lowering

    confirmation = Lowering(document, kernel, pipeline=pipeline, opt=opt).confirm()
    for note in confirmation.notes:
        complain(f"@{kernel.name}: {note}")
    return confirmation.map


def _picture(maps: list[KernelMap], width: int) -> Picture:
    return stack([draw_map(each, width) for each in maps], ruled=width)


def _write_svg(maps: list[KernelMap], out: str, theme: Literal["light", "dark"], file: str) -> None:
    from ldsx.draw.svg import to_svg

    data = to_svg(_picture(maps, _WIDTH), theme).encode()
    if out == "-":
        sys.stdout.buffer.write(data)
    else:
        write_output(out, data, SVG, [file])


def print_maps(maps: list[KernelMap]) -> None:
    """In colour on a terminal. A pipe gets plain text, and does not pay for importing Rich."""
    if sys.stdout.isatty():
        from ldsx.draw.styled import to_rich

        terminal = console()
        terminal.print(to_rich(_picture(maps, min(terminal.width, _WIDEST))), end="", crop=False)
    else:
        sys.stdout.buffer.write(f"{to_text(_picture(maps, _WIDTH))}\n".encode())


def report_broken_text(document: Document, shown: list[Kernel]) -> None:
    """Broken text elsewhere is only mentioned. In a kernel that is shown, it is a failure."""
    if errors := document.syntax_errors:
        spans = [document.tree.line_span(each.op) for each in shown]
        inside = [e for e in errors[:100] if any(low <= e.line <= high for low, high in spans)]
        first = (inside or errors)[0]
        cause = f"{first.file}:{first.line}:{first.column}: {first.message}"
        if inside:
            raise LdsxError(cause)
        complain(cause)
