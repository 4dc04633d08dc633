"""Which step the user has asked to go to, and how to show it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ldsx.steps import Step

Mode = Literal["plain", "diff", "beside"]


@dataclass(frozen=True, slots=True)
class Move:
    """Go to a step, or else stay; then go `by` more, or on `until` a condition holds."""

    to: int | None = None
    by: int = 0
    until: str | None = None
    line: int | None = None
    """Put the cursor here, and not on the op that it was on."""


@dataclass(frozen=True, slots=True)
class Arrangement:
    mode: Mode = "plain"
    base: int | None = None
    """The step to compare with; None is what the pass was given."""
    folded: bool = True
    only_lds: bool = False

    def stops_at(self, step: Step) -> bool:
        """With `only_lds`, it maps the step."""
        if step.error or not step.index:
            return True
        return step.touches_lds if self.only_lds else step.changed or not self.folded
