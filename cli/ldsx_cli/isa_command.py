"""`ldsx isa`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ldsx import Lowering, Options
from ldsx.base.plain import printable, to_plain
from ldsx.base.settings import ASSUMED
from ldsx.session import Session, Settings
from ldsx.steps import Isa, Resources
from ldsx_cli.output import print_json
from ldsx_cli.shared_options import (
    file_argument,
    json_option,
    kernel_options,
    llc_option,
    pass_file_option,
    toolchain_options,
)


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
    compiled = []
    for each in (each for _, kernels in session.selected() for each in kernels):
        with session.lowering(each) as lowering:
            isa = lowering.isa()
            if as_json:
                compiled.append(_plain(isa, lowering.toolchain_name))
            else:
                mark = ";" if isa.chip.startswith("gfx") else "//"
                comments = (f"{mark} {line}" for line in _summary(isa, lowering))
                print(printable("\n".join([isa.text, *comments])))
    if as_json:
        print_json({"kernels": compiled})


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


def _summary(isa: Isa, lowering: Lowering) -> Iterator[str]:
    kernel, used = lowering.kernel, isa.resources
    assert kernel
    assumed = kernel.target_assumed and isa.chip == kernel.target.name
    chip = isa.chip + ASSUMED * assumed
    threads = f"{kernel.threads} threads" + ASSUMED * kernel.block_assumed
    yield f"@{isa.symbol} on {chip}, {threads}, by {lowering.toolchain_name}"
    in_lds = ", ".join(f"{count} {mnemonic}" for mnemonic, count in used.lds_instructions)
    yield f"Instructions: {used.instructions:,}" + f"; LDS: {in_lds}" * bool(in_lds)
    if used.vgprs is None:
        why = "this function is not an entry point" if "gfx" in isa.chip else "ptxas assigns them"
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
