"""What the user may say about a run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ldsx.base.errors import LdsxError

MAX_RUNS = 100_000


@dataclass(frozen=True, slots=True)
class RunSettings:
    """The grid, block, dynamic size and chip are not here: they are the kernel's `Options`."""

    fills: Mapping[str, str] = field(default_factory=dict)
    """By argument name. An empty text leaves the default."""
    seed: int = 0
    cache: Literal["cold", "warm"] = "cold"
    runs: int | None = None
    """Timed launches. None takes as many as fit in a quarter of a second, from 10 to 1000."""
    timeout: float = 60.0
    """The seconds that the device may stay silent."""
    force: bool = False
    """Run a kernel in which `check` finds errors."""
    save: Path | None = None
    """A folder for each buffer after the first launch."""
    via: str | None = None
    """A command that runs its arguments on the GPU's machine and passes on standard input."""
    python: str | None = None
    """A Python with NumPy on that machine: `python3` behind `via`, else the one running ldsx."""
    pipeline: str | None = None
    opt: str | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(fill, str) for fill in self.fills.values()):
            raise LdsxError('each fill is text, as in {"n": "512", "out": "zeros"}')
        if self.cache not in ("cold", "warm"):
            raise LdsxError(f"the cache is cold or warm, not '{self.cache}'")
        if self.runs is not None and not 1 <= self.runs <= MAX_RUNS:
            raise LdsxError(f"the number of runs must be from 1 to {MAX_RUNS:,}")
        if not self.timeout > 0:
            raise LdsxError("the timeout must be a positive number of seconds")
        if self.seed < 0:
            raise LdsxError("the seed must not be negative")
