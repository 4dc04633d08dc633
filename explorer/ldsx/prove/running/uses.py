"""What a path did to LDS, and what could not be ruled out about it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ldsx.prove.expressions.terms import Term
from ldsx.trace.events import Access, Footprint

_NEVER = 1 << 62


class Context(NamedTuple):
    """What held when an event happened."""

    guard: Term
    """The threads that run the op."""
    ended: Term
    """The threads that have left the kernel."""
    facts: tuple[Term, ...]
    trips: tuple[Term, ...]
    """The trip numbers of the summarised loops around it."""
    issuing: Term
    """The threads whose waves count the op. Machine code counts one that EXEC turns off."""


@dataclass(slots=True, eq=False)
class Use:
    """An access, with the terms that its footprint only bounds."""

    access: Access
    number: int
    context: Context
    guard: Term
    """The threads that touch LDS."""
    address: Term
    width: int
    wrong_index: Term
    """An index is outside its dimension."""
    is_sure: bool
    """Every thread of the guard does make the access."""
    stale_at: int = _NEVER
    """From this use on, a loop has forgotten the trip that it was in."""
    outlasts_loop: bool = True
    """Its terms mean the same even then."""
    is_narrowed: bool = False
    """Its path learned later that fewer threads make it than its footprint has."""

    @property
    def is_concrete(self) -> bool:
        """Its footprint says all that there is to say."""
        return self.guard.is_constant and self.address.is_constant and not self.is_narrowed

    @property
    def bound(self) -> Footprint:
        assert self.access.footprint
        return self.access.footprint

    @property
    def writes(self) -> bool:
        return self.access.kind != "load"

    def address_parts(self) -> tuple[Term, dict[Term, int]]:
        """Its address, as a constant plus terms times their coefficients."""
        address = self.address
        if address.op != "sum":
            return (address, {}) if address.is_constant else (address.table.false, {address: 1})
        (constant, _), *rest = address.parts()
        return constant, dict(rest)
