"""What a fix may rely on: the file's own word, and the user's on the chip and the launch.

A sample, a pinned value, or an assumed block or chip is never a premise.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from ldsx.base.options import Dim3, Options
from ldsx.hardware.targets import Target, find_target
from ldsx.kernels.kernel import Kernel
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access


def possible_blocks(kernel: Kernel) -> list[Dim3]:
    """Every block that the kernel runs with; none where that is not known."""
    own = [kernel.stated_block] if kernel.stated_block else [e.block for e in kernel.launches]
    if None in own and not kernel.options.block:
        return []
    return list(dict.fromkeys(filter(None, [*own, kernel.options.block])))


def possible_targets(kernel: Kernel) -> list[Target]:
    if kernel.target_assumed:
        return kernel.allowed_targets
    if kernel.options.target and kernel.stated_chip:
        return list(dict.fromkeys([kernel.target, find_target(kernel.stated_chip)]))
    return [kernel.target]


def possible_runs(kernel: Kernel, options: Options) -> Iterator[Analysis]:
    """One for each block and size of wave that it may run with; none where those are not known."""
    waves = {target.wave: target.name for target in reversed(possible_targets(kernel))}
    for block, chip in product(possible_blocks(kernel), waves.values()):
        launched = replace(kernel, options=replace(options, target=chip, block=block))
        yield Analysis(launched, shared=False)


def exhaustive_runs(kernel: Kernel) -> list[Analysis]:
    """Runs that together show every LDS address that the kernel can ever use; or else none."""
    runs = list(possible_runs(kernel, Options()))
    return runs if all(map(_is_exhaustive, runs)) else []


def _is_exhaustive(run: Analysis) -> bool:
    trace = run.trace
    if trace.capped or trace.steering or any(each.writes for each in run.opaque):
        return False
    accesses = (event for event in trace.events if isinstance(event, Access))
    return not any(each.unknown or each.sampled or each.steered for each in accesses)
