"""Folding the integers that a function computes from constants alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ldsx.ir import integers
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.ops import Op
from ldsx.syntax.types import Scalar


def with_constants(ops: Iterable[Op], aliases: Aliases) -> Iterator[tuple[Op, dict[str, int]]]:
    """Each op, with the constants that are known just before it."""
    known: dict[str, int] = {}
    for op in ops:
        yield op, known
        value = _fold(op, known, aliases)
        for name in (*op.results, *op.arguments()):  # sibling regions may reuse a name
            known.pop(name, None)
        if value is not None and op.results:
            known[op.results[0]] = value


def _fold(op: Op, known: dict[str, int], aliases: Aliases) -> int | None:
    if op.name in integers.CONSTANTS:
        return integers.literal_integer(integers.literal(op))
    cast = op.name in (*integers.SIGN_EXTENDING, *integers.ZERO_EXTENDING)
    if not (cast or op.name in integers.BINARY) or any(v not in known for v in op.operands):
        return None
    values = [known[name] for name in op.operands]
    type = aliases.last_type(op)
    bits = type.bits if isinstance(type, Scalar) else 64
    if cast or len(values) != 2:
        return values[0] if values else None
    result = integers.BINARY[op.name](values[0], values[1], bits)
    return None if result is None else int(integers.wrap(result, bits))
