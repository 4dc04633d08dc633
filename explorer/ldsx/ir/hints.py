"""What a hint to LLVM's scheduler keeps on its own side."""

from __future__ import annotations

import re
from typing import NamedTuple

from ldsx.ir.folding import constant_in
from ldsx.ir.form import Form
from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Immediate

ACCESSES, ARITHMETIC = 0x3F0, 0x40F
"""The bits of `sched.barrier`'s mask."""
_CLASSES = re.compile(r"\b(?:(none)|(\w*vmem|\w*ds\b|ds_)|non_mem|[sv]alu|mfma|trans)")


class Hint(NamedTuple):
    crossing: Immediate | None
    """A mask of what may be moved across it; None for anything."""


def read_hint(form: Form) -> Hint:
    if not re.search(r"sched[._]barrier", form.name):
        return Hint(0 if "setprio" in form.name else None)
    if named := _CLASSES.findall(form.text):
        return Hint(sum({ACCESSES if moves else ARITHMETIC for none, moves in named if not none}))
    return Hint(form.arguments("mask")[0])


def pins(instr: Instr, classes: int) -> bool:
    hint = instr.payload_if(Hint) if instr.row.opcode == "schedule" else None
    mask = constant_in(instr, hint.crossing) if hint else None
    return mask is not None and not mask & classes
