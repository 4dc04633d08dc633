"""What the source's buffers and ops are in a later step."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ldsx.kernels.kernel import Kernel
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
