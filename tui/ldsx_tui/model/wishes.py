"""What the user has asked to see."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ldsx.base.options import Options

Mode = Literal["plain", "diff", "beside"]


@dataclass(frozen=True, slots=True)
class Settings:
    """A change to any of these makes new steps."""

    options: Options = field(default_factory=Options)
    kernel: str | None = None
    occurrence: int = 0
    """Which of the kernels that have this name."""
    pipeline: str | None = None
    opt: str | None = None
    pass_files: tuple[Path, ...] = ()

    @property
    def kernel_key(self) -> tuple[str | None, int]:
        """What tells the kernel from the file's others."""
        return self.kernel, self.occurrence


@dataclass(frozen=True, slots=True)
class Move:
    """Go to a step, or else stay; then go `by` more, or on `until` a condition holds."""

    to: int | None = None
    by: int = 0
    until: str | None = None
    line: int | None = None
    """Put the cursor here, and not on the op that it was on."""


@dataclass(frozen=True, slots=True)
class Layout:
    mode: Mode = "plain"
    base: int | None = None
    """The step to compare with; None is what the pass was given."""
    folded: bool = True
