"""What a check returns. A problem points at ops, not lines, so it outlives edits around it."""

from __future__ import annotations

from dataclasses import dataclass

from ldsx.base.findings import Severity, Witness
from ldsx.kernels.buffers import Buffer
from ldsx.syntax.ops import Op, Span

Place = Op | Span


@dataclass(frozen=True, slots=True, eq=False)
class Problem:
    code: str
    place: Place
    message: str
    related: tuple[tuple[Place, str], ...] = ()
    severity: Severity | None = None
    """Where it is not the code's usual one."""
    witness: Witness | None = None
    buffer: Buffer | None = None
    amount: int | None = None
    """The size or alignment that would put it right."""
    likeness: object = None
    """Many problems of one code and likeness are reported as one."""
    barrier: Op | None = None
    """The barrier that a load was in flight at."""
