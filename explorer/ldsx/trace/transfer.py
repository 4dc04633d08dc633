"""The transfer function of each opcode.

It is given an `Instr` once, and returns the function that runs it: the operands' values in, and the
result's value, or a list of them, out.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from ldsx.ir.rows import Opcode
from ldsx.trace.values import Value

Run = Callable[..., "Value | list[Value] | None"]
F = TypeVar("F", bound=Callable[..., Run])
ANY_NUMBER = 1 << 30


class TransferFunction(NamedTuple):
    prepare: Callable[[Any, Any], Run]
    """Takes the `Instr` and the `Machine`."""
    fewest: int
    most: int


TRANSFERS: dict[Opcode, TransferFunction] = {}


def transfer(opcode: Opcode, operands: int = 0, most: int | None = None) -> Callable[[F], F]:
    """An op with fewer `operands`, or with more than `most`, is unreadable and is not run."""

    def register(prepare: F) -> F:
        TRANSFERS[opcode] = TransferFunction(prepare, operands, max(operands, most or 0))
        return prepare

    return register
