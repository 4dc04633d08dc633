"""What a fix may rely on: the file's own word, and the user's on the chip and the launch.

A sample, a pinned value, or an assumed block or chip is never a premise.
"""

from __future__ import annotations

from dataclasses import replace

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


def exhaustive_runs(kernel: Kernel) -> list[Analysis]:
    """Runs that together show every LDS address that the kernel can ever use; or else none."""
    waves = {target.wave: target.name for target in reversed(possible_targets(kernel))}
    runs = []
    for block in possible_blocks(kernel):
        for chip in waves.values():
            run = Analysis(replace(kernel, options=Options(chip, block)), shared=False)
            if not _is_exhaustive(run):
                return []
            runs.append(run)
    return runs


def _is_exhaustive(run: Analysis) -> bool:
    trace = run.trace
    if trace.capped or trace.steering or any(each.writes for each in run.opaque):
        return False
    accesses = (event for event in trace.events if isinstance(event, Access))
    return not any(each.unknown or each.sampled or each.steered for each in accesses)
