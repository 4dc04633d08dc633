"""`ldsx isa`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ldsx import Kernel, Options
from ldsx.base.plain import printable, to_plain
from ldsx.base.settings import ASSUMED
from ldsx.session import Session, Settings, isa_in, producers_assembly
from ldsx.steps import Isa, Resources
from ldsx.toolchain.python_passes import debug_on_terminal
from ldsx_cli.output import print_json
from ldsx_cli.shared_options import (
    file_argument,
    json_option,
    kernel_options,
    llc_option,
    pass_file_option,
    toolchain_options,
)
from ldsx_cli.steps_report import pass_on_prints


@click.command("isa")
@file_argument
@toolchain_options
@llc_option
@pass_file_option
@json_option
@kernel_options
def command(
    file: str,
    pipeline: str | None,
    opt: str | None,
    llc: str | None,
    pass_files: tuple[Path, ...],
    as_json: bool,
    kernel: str | None,
    options: Options,
) -> None:
    """Print each kernel's assembly, then its registers, LDS and occupancy as comments."""
    Session.warm_up(opt)
    settings = Settings(options, kernel, pipeline=pipeline, opt=opt, llc=llc, pass_files=pass_files)
    session = Session.open(file, settings).skimmed()
    debug_on_terminal()
    compiled, printed = [], ""
    for each, isa, maker in _assemblies(session):
        if as_json:
            compiled.append(_plain(isa, maker))
            continue
        # A listing is printed once and whole, so that its lines are those that findings name.
        listing = session.input.text if each.is_machine_code else isa.text
        mark = ";" if isa.chip.startswith("gfx") else "//"
        comments = [f"{mark} {line}" for line in _summary(isa, each, maker)]
        print(printable("\n".join([listing] * (listing is not printed) + comments)))
        printed = listing
    if as_json:
        print_json({"kernels": compiled})


def _assemblies(session: Session) -> Iterator[tuple[Kernel, Isa, str]]:
    """Each kernel with its assembly, and what made that."""
    for document, kernels in session.selected():
        # IR that the user named is compiled here, as `ldsx steps` compiles it.
        own = producers_assembly(session, document) if document.name != session.name else None
        for kernel in kernels:
            if kernel.is_machine_code or own:
                yield kernel, isa_in((own or document).text, kernel), "its own compiler"
                continue
            with session.lowering(kernel, None if session.is_log else document) as lowering:
                try:
                    isa = lowering.isa()
                finally:
                    pass_on_prints(lowering)
                yield kernel, isa, lowering.completed().toolchain_name


def _plain(isa: Isa, toolchain: str) -> dict[str, Any]:
    used = isa.resources
    return {
        "name": isa.symbol,
        "target": isa.chip,
        "toolchain": toolchain,
        "isa": isa.text,
        **to_plain(used),
        "lds_instructions": dict(used.lds_instructions),
        "waves_allowed": dict(used.waves_allowed),
        "waves_per_simd": used.waves_per_simd,
        "limited_by": used.limited_by,
        "notes": isa.notes,
    }


def _summary(isa: Isa, kernel: Kernel, maker: str) -> Iterator[str]:
    used = isa.resources
    assumed = kernel.target_assumed and isa.chip == kernel.target.name
    chip = isa.chip + ASSUMED * assumed
    threads = f"{kernel.threads} threads" + ASSUMED * kernel.block_assumed
    yield f"@{isa.symbol} on {chip}, {threads}, by {maker}"
    in_lds = ", ".join(f"{count} {mnemonic}" for mnemonic, count in used.lds_instructions)
    yield f"Instructions: {used.instructions:,}" + f"; LDS: {in_lds}" * bool(in_lds)
    if used.vgprs is None:
        why = "this function is not an entry point" if "gfx" in isa.chip else "ptxas assigns them"
        why = "the assembly has no metadata for it" if kernel.is_machine_code else why
        yield f"Registers, LDS and occupancy: unknown, since {why}"
    else:
        uses_dynamic = any(buffer.kind == "dynamic" for buffer in kernel.buffers)
        yield from _usage(used, uses_dynamic)
    yield from (f"Note: {note}" for note in isa.notes)


def _usage(used: Resources, uses_dynamic: bool) -> Iterator[str]:
    agprs = f" (with {used.agprs} AGPRs)" if used.agprs else ""
    yield f"Registers: {used.vgprs} VGPRs{agprs}, {used.sgprs} SGPRs"
    spilt = f"{used.vgpr_spills or 0} VGPRs, {used.sgpr_spills or 0} SGPRs"
    yield f"Spills: {spilt}; scratch: {used.scratch_bytes:,} B a thread"
    dynamic = f" + {used.dynamic_bytes:,} B dynamic" if used.dynamic_bytes else ""
    if uses_dynamic and used.dynamic_bytes is None:
        dynamic = " + a dynamic size that is not counted below (give it with --dynamic)"
    yield f"LDS: {used.static_bytes:,} B static{dynamic}"
    allowed = ", ".join(f"{name} {waves}" for name, waves in used.waves_allowed)
    limit = " and ".join(used.limited_by)
    yield f"Occupancy: {used.waves_per_simd} waves per SIMD, limited by {limit} ({allowed})"
