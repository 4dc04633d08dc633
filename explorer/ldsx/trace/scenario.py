"""One way that a kernel may be launched. Every run, and every rerun, is of a `Scenario`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import NamedTuple

from ldsx.base.assumptions import Condition, parse_assumption
from ldsx.base.options import Dim3
from ldsx.base.records import record
from ldsx.hardware.targets import Target
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.promises import promised
from ldsx.syntax.ops import Op


class Datum(NamedTuple):
    """A value that the kernel loads, or computes in a way that ldsx does not."""

    usual: int
    by_thread: Mapping[int, int] = {}


Data = Mapping[Op, Sequence[Datum]]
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
    assumed: tuple[Condition, ...] = ()
    """What the samples must meet."""
    loads_on_demand: bool = False
    """A load is made only by the threads that may use what it gives."""

    @classmethod
    def of(cls, kernel: Kernel) -> Scenario:
        """What the file and the options say."""
        given = (each for text in kernel.options.assume for each in parse_assumption(text))
        assumed = *given, *promised(kernel.body)
        sizes = {f"%block_dim.{axis}": n for axis, n in zip("xyz", kernel.block, strict=True)}
        pinned = kernel.pinned | sizes if assumed else kernel.pinned
        return cls(kernel.target, kernel.block, kernel.grid, pinned, assumed=assumed).sampling({})

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    def sampling(self, samples: Mapping[str, int]) -> Scenario:
        """With these samples, or else the nearest that meet what is assumed."""
        samples = {**self.samples, **samples}
        if self.assumed:
            from ldsx.trace.assumed_values import nearest

            samples |= nearest(self.assumed, self.pinned, samples) or {}
        return replace(self, samples=samples)

    @property
    def is_as_assumed(self) -> bool:
        """Some samples, with the values that are given, are known to meet what is assumed."""
        if not self.assumed:
            return True
        from ldsx.trace.assumed_values import nearest

        return nearest(self.assumed, self.pinned, self.samples) is not None
