"""Taint through MFMA and WMMA. NaN times zero is NaN, so one tainted element spoils its whole row
or column of the result, and no other. The layouts are those of AMD's ISA guides."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ldsx.checks.taint.marks import elements_of, marks_in, marks_of, mixed, tainted
from ldsx.hardware.targets import Target
from ldsx.ir.instr import Instr
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import MatrixProduct
from ldsx.syntax.types import Scalar, Vector
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.formulas import resolve
from ldsx.trace.values import PERHAPS, SURELY, Int, Value, Vec


def _result_rows(product: MatrixProduct, target: Target, count: int, bits: int) -> Lanes | None:
    """The row of each result, by element and lane, counting on through the blocks."""
    size, element, lane = product.rows, np.arange(count)[:, None], np.arange(target.wave)
    group = lane // size
    if size != product.columns:
        return None
    if product.family == "wmma":
        if (target.wave, size, count) != (32, 16, 8):
            return None
        return 2 * element + group if target.generation == 11 else 8 * group + element
    if target.wave != 64 or count % 4:
        return None
    if bits == 64:
        return 4 * element + group if (size, count) == (16, 4) else None
    rows = {
        4: 4 * group + element,
        16: 16 * (element // 4) + 4 * group + element % 4,
        32: 8 * (element // 4) + 4 * group + element % 4,
    }
    return rows.get(size) if count <= max(4, size) else None


def through_matrix_product(
    machine: Machine, instr: Instr, operands: Sequence[Value]
) -> Value | None:
    """None for a shape or a modifier whose layout ldsx does not have."""
    product = instr.payload_if(MatrixProduct)
    if not (
        product and isinstance(type := product.result, Vector) and isinstance(type.element, Scalar)
    ):
        return None
    count, wave, size = math.prod(type.shape), machine.target.wave, product.rows
    rows = _result_rows(product, machine.target, count, type.element.bits)
    modifiers = resolve((each or 0 for each in product.modifiers), operands)
    others = [each for n, each in enumerate(operands) if n not in product.factors]
    is_plain = all(isinstance(each, Int) and not np.any(each.value) for each in modifiers)
    if rows is None or not is_plain or marks_in(others) is not None or len(machine.threads) % wave:
        return None
    # Lane l holds part of row l of a, and of column l of b, modulo the rows of all the blocks.
    a, b, c = (operands[position] for position in product.factors)
    lines = wave * count // size
    columns = rows // size * size + np.arange(wave) % size
    spoilt = np.zeros((count, len(machine.threads)), np.int64)
    for factor, wanted in ((a, rows), (b, columns)):
        if (marks := marks_of(factor)) is not None:
            by_line = marks.reshape(-1, wave // lines, lines).max(1)
            spoilt = np.maximum(spoilt, np.concatenate(list(by_line[:, wanted]), axis=1))
    # An integer times zero is zero, and the other factor may well be that.
    sureness = PERHAPS if type.element.is_integer else SURELY
    pairs = zip(spoilt, elements_of(c, count), strict=True)
    return Vec(type.shape, tuple(mixed(tainted(marks, sureness), added) for marks, added in pairs))
