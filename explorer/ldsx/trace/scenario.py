"""One way that a kernel may be launched. Every run, and every rerun, is of a `Scenario`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import NamedTuple

from ldsx.base.options import Dim3
from ldsx.base.records import record
from ldsx.hardware.targets import Target
from ldsx.ir.instr import Instr
from ldsx.kernels.kernel import Kernel


class Datum(NamedTuple):
    """A value that the kernel loads, or computes in a way that ldsx does not."""

    usual: int
    by_thread: Mapping[int, int] = {}


Data = Mapping[Instr, Sequence[Datum]]
"""An op's result at each execution. The last serves for all that follow."""


@record()
class Scenario:
    target: Target
    block: Dim3
    grid: Dim3 | None
    pinned: Mapping[str, int]
    """Values that are given, by `%name`. What follows from them is a fact."""
    samples: Mapping[str, int] = field(default_factory=dict)
    """Stand-ins to use in place of the usual ones, by name. They prove no address wrong."""
    data: Data = field(default_factory=dict)

    @classmethod
    def of(cls, kernel: Kernel) -> Scenario:
        """What the file and the options say."""
        return cls(kernel.target, kernel.block, kernel.grid, kernel.pinned)

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    def sampling(self, samples: Mapping[str, int]) -> Scenario:
        return replace(self, samples={**self.samples, **samples})
