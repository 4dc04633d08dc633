"""`ldsx map`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

import click

from ldsx import Document, Finding, Kernel, KernelMap, LdsxError, Options
from ldsx.base.outputs import SVG, require_replaceable, write_output
from ldsx.draw import draw_map, stack, to_text
from ldsx.session import Session, Settings
from ldsx_cli.output import complain, console, print_json, showing_progress
from ldsx_cli.shared_options import file_argument, json_option, kernel_options, toolchain_options

Mapped = Iterator[tuple[Document, Kernel, KernelMap]]
Broken = dict[Document, tuple[list[Finding], list[Kernel]]]
"""Documents' syntax errors, and those of their kernels that are shown."""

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
    session = Session.open(file, Settings(options, kernel, pipeline=pipeline, opt=opt))
    save = None if svg is None else partial(_write_svg, out=svg, theme=theme, file=file)
    show_maps(session, "json" if as_json else None if svg == "-" else "text", confirm, save)


def show_maps(
    session: Session,
    form: Literal["text", "json"] | None,
    confirm: bool = False,
    save: Callable[[list[KernelMap]], None] | None = None,
) -> None:
    terminal = console() if form == "text" and sys.stdout.isatty() else None
    width = min(terminal.width, _WIDEST) if terminal else _WIDTH
    maps, pictures, broken = [], [], Broken()
    found = (
        _confirmed(session) if confirm else session.maps(forking=True, only_to_draw=form != "json")
    )
    with showing_progress():
        for lds in _noting_errors(session, found, broken):  # drawn while other cores map the rest
            maps.append(lds)
            pictures += [draw_map(lds, width)] if form == "text" else []
    if save:
        save(maps)
    if form == "json":
        print_json({"kernels": maps})
    elif terminal:
        from ldsx.draw import to_rich

        terminal.print(to_rich(stack(pictures, ruled=width)), end="", crop=False)
    elif form:  # a pipe gets plain text, and does not pay for importing Rich
        text = to_text(stack(pictures, ruled=width))
        sys.stdout.buffer.write(f"{text}\n".encode(errors="replace"))
    _report_broken_text(broken)


def _noting_errors(session: Session, found: Mapped, broken: Broken) -> Iterator[KernelMap]:
    doubted = []
    for document, kernel, lds in found:
        yield lds
        if document.syntax_errors:
            broken.setdefault(document, (document.syntax_errors, []))[1].append(kernel)
        elif lds.unknown and not (kernel.abstract or session.is_log):
            doubted.append(kernel)
    if doubted:  # only then is it worth starting a compiler, whose parser knows each dialect
        said = session.verifier.verify_once(session.document)
        if errors := [each for each in said if each.code == "syntax"]:
            broken[session.document] = errors, doubted


def _confirmed(session: Session) -> Mapped:
    for document, kernels in session.selected():
        for kernel in kernels:
            confirmation = session.lowering(kernel, document).confirm()
            for note in confirmation.notes:
                complain(f"@{kernel.name}: {note}")
            placer = session.production and session.production.placer(document)
            yield document, kernel, placer.map(confirmation.map) if placer else confirmation.map


def _write_svg(maps: list[KernelMap], out: str, theme: Literal["light", "dark"], file: str) -> None:
    from ldsx.draw import to_svg

    picture = stack([draw_map(each, _WIDTH) for each in maps], ruled=_WIDTH)
    data = to_svg(picture, theme).encode(errors="replace")
    if out == "-":
        sys.stdout.buffer.write(data)
    else:
        write_output(out, data, SVG, [file])


def _report_broken_text(broken: Broken) -> None:
    """Broken text elsewhere is only mentioned. In a kernel that is shown, it is a failure."""
    for document, (errors, shown) in broken.items():
        spans = [document.tree.line_span(each.op) for each in shown]
        inside = [e for e in errors[:100] if any(low <= e.line <= high for low, high in spans)]
        first = (inside or errors)[0]
        cause = f"{first.file}:{first.line}:{first.column}: {first.message}"
        if inside:
            raise LdsxError(cause)
        complain(cause)
