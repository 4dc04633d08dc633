"""What the source's buffers and ops are in a later step."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ldsx.kernels.kernel import Kernel
from ldsx.maps import KernelMap, MappedAccess
from ldsx.steps.machine_lines import instructions
from ldsx.steps.model import Step
from ldsx.steps.source_names import source_buffers

_LDS_INSTRUCTION = re.compile(r"ds_|s_barrier|s_wait|bar\.|.*\blds\b|.*_lds_|.*\.shared\b")


def buffer_names(kernel: Kernel, lowered: Step | None) -> dict[str, str]:
    """The map's name for each buffer, by its spelling. In a `lowered` step, the source's."""
    sources = source_buffers(lowered) if lowered else {}
    return {each.label: sources.get(each, each).name for each in kernel.buffers}


def lds_instructions(isa: Step) -> Iterator[tuple[int, str]]:
    """The line and mnemonic of each instruction that accesses LDS, waits or is a barrier."""
    listed = instructions(isa.text)
    return ((line, name) for line, name, text in listed if _LDS_INSTRUCTION.match(text))


def machine_map(isa: Step) -> KernelMap | None:
    """The ISA's own accesses, among the source's buffers: machine code names none.

    The buffers keep the lines of the opened file.
    """
    if not (isa.document and isa.kernel):
        return None
    own, named = isa.document.map(isa.kernel), isa.map
    if not named or named.total_bytes is None:
        return own
    spans = [
        (b.offset, b.offset + b.bytes, b.name)
        for b in named.buffers
        if b.offset is not None and b.bytes
    ]
    if named.dynamic and named.dynamic.offset is not None:
        spans += [(named.dynamic.offset, named.total_bytes, name) for name in named.dynamic.names]

    def among(access: MappedAccess) -> MappedAccess:
        start, end = access.start or 0, access.end or 0
        return replace(
            access, buffers=tuple(n for low, high, n in spans if low < end and start < high)
        )

    accesses = tuple(map(among, own.accesses))
    return replace(
        named, accesses=accesses, transfers=own.transfers, touched_bytes=own.touched_bytes
    )
