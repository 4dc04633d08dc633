"""A fault that a proof could not rule out. Only a run that shows it makes it a finding."""

from __future__ import annotations

from typing import NamedTuple

from ldsx.ir.amdgcn.rows import Unset
from ldsx.prove.expressions.terms import Term
from ldsx.prove.running.paths import Path
from ldsx.syntax.amdgcn.operands import register_name
from ldsx.syntax.ops import Op

HAZARDS = "race", "missing-wait", "unfenced-barrier"


class Alarm(NamedTuple):
    code: str
    ops: tuple[Op, ...]
    """The one that it would be reported at comes first."""
    path: Path
    conditions: list[Term]
    """What holds where it happens."""
    addresses: tuple[Term, ...] = ()
    """Those that decide whether it does."""

    @property
    def is_vague(self) -> bool:
        return any(map(is_vague, self.addresses))

    @property
    def unset(self) -> str | None:
        """In machine code, a register that it rests on and that nothing may have written."""
        terms = (*self.addresses, *self.conditions)
        sources = {each.symbol.source for term in terms for each in term.symbols}
        found = (each.payload_if(Unset) for each in sources if each)
        return min((register_name(each.register) for each in found if each), default=None)


def is_vague(address: Term) -> bool:
    """It rests on a value that is not followed."""
    return any(each.symbol.kind == "unknown" for each in address.symbols)
