"""Which lanes feed each result of MFMA and WMMA. The layouts are those of AMD's ISA guides."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ldsx.hardware.targets import Target
from ldsx.ir.instr import Instr
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import MatrixProduct
from ldsx.syntax.types import Scalar, Vector
from ldsx.trace.machine import Machine
from ldsx.trace.semantics.formulas import resolve
from ldsx.trace.values import Int, Value


class MatrixLayout(NamedTuple):
    """Lane l holds part of row l of a, and of column l of b, modulo `lines`."""

    factors: tuple[int, int, int]
    """The positions of a, b and c."""
    shape: tuple[int, ...]
    element: Scalar
    lines: int
    """The rows of all the blocks."""
    rows: Lanes
    """The row of each result, by element and lane."""
    columns: Lanes


def matrix_layout(machine: Machine, instr: Instr, operands: Sequence[Value]) -> MatrixLayout | None:
    """None for a shape or a modifier whose layout ldsx does not have."""
    product = instr.payload_if(MatrixProduct)
    if not (
        product and isinstance(type := product.result, Vector) and isinstance(type.element, Scalar)
    ):
        return None
    count, wave, size = math.prod(type.shape), machine.target.wave, product.rows
    rows = _result_rows(product, machine.target, count, type.element.bits)
    modifiers = resolve((each or 0 for each in product.modifiers), operands)
    is_plain = all(isinstance(each, Int) and not np.any(each.value) for each in modifiers)
    if rows is None or not is_plain or len(machine.threads) % wave:
        return None
    columns = rows // size * size + np.arange(wave) % size
    lines = wave * count // size
    return MatrixLayout(product.factors, type.shape, type.element, lines, rows, columns)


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
