"""Taint through MFMA and WMMA. NaN times zero is NaN, so one tainted element spoils its whole row
or column of the result, and no other."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ldsx.checks.matrix_layout import matrix_layout
from ldsx.checks.taint.marks import elements_of, marks_in, marks_of, mixed, tainted
from ldsx.ir.instr import Instr
from ldsx.trace.machine import Machine
from ldsx.trace.values import PERHAPS, SURELY, Value, Vec


def through_matrix_product(
    machine: Machine, instr: Instr, operands: Sequence[Value]
) -> Value | None:
    """None for a shape or a modifier whose layout ldsx does not have."""
    layout, wave = matrix_layout(machine, instr, operands), machine.target.wave
    if (
        not layout
        or marks_in(v for n, v in enumerate(operands) if n not in layout.factors) is not None
    ):
        return None
    a, b, c = (operands[position] for position in layout.factors)
    spoilt = np.zeros((len(layout.rows), len(machine.threads)), np.int64)
    for factor, wanted in ((a, layout.rows), (b, layout.columns)):
        if (marks := marks_of(factor)) is not None:
            by_line = marks.reshape(-1, wave // layout.lines, layout.lines).max(1)
            spoilt = np.maximum(spoilt, np.concatenate(list(by_line[:, wanted]), axis=1))
    # An integer times zero is zero, and the other factor may well be that.
    sureness = PERHAPS if layout.element.is_integer else SURELY
    pairs = zip(spoilt, elements_of(c, len(spoilt)), strict=True)
    return Vec(
        layout.shape, tuple(mixed(tainted(marks, sureness), added) for marks, added in pairs)
    )
