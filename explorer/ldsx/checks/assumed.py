"""An error that another allowed chip or block size would remove is only a warning."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from ldsx.base.options import Dim3, Options
from ldsx.checks.problems import Problem
from ldsx.hardware.targets import Target
from ldsx.kernels.configuration import USUAL_ROWS, thread_id_bounds, usual_shapes
from ldsx.kernels.kernel import Kernel
from ldsx.trace.analysis import Analysis


def demote_assumed(
    analysis: Analysis, problems: list[Problem], find_faults: Callable[[Analysis], list[Problem]]
) -> list[Problem]:
    """An alternative that only fails in another way excuses nothing."""
    standing = [problem for problem in problems if problem.is_error]
    known = {(problem.code, problem.place) for problem in standing}
    demoted: dict[Problem, Problem] = {}
    for assumed, other in _alternatives(analysis.kernel):
        if not standing:
            break
        errors = {(p.code, p.place) for p in find_faults(analysis.under(other)) if p.is_error}
        for problem in standing if errors <= known else ():
            if all(place is not problem.place for _, place in errors):
                demoted[problem] = replace(problem, severity="warning", avoided_by=(assumed, other))
        standing = [problem for problem in standing if problem not in demoted]
    return [demoted.get(problem, problem) for problem in problems]


def _behaviour(target: Target) -> tuple[object, ...]:
    return target.wave, target.limit, target.transfer_sizes, target.barrier_waits


def _other_blocks(kernel: Kernel) -> list[Dim3]:
    bodies = kernel.bodies
    axes = thread_id_bounds(bodies)
    asks_otherwise = kernel.host or any(
        b.called or b.opcodes & {"query", "count_lanes"} for b in bodies
    )
    wave = kernel.target.wave
    if not (axes or asks_otherwise):
        return [(wave, 1, 1), (1, 1, 1)]
    rows = sorted(USUAL_ROWS, key=lambda threads: threads != wave)
    return [*((threads, 1, 1) for threads in rows), *usual_shapes(axes or [1]), (1, 1, 1)]


def _alternatives(kernel: Kernel) -> Iterator[tuple[Options, Options]]:
    """What is assumed, and something else that could be."""
    for block in _other_blocks(kernel) if kernel.block_assumed else ():
        if block != kernel.block:
            yield Options(block=kernel.block), Options(block=block)
    seen = {_behaviour(kernel.target)}
    for target in kernel.allowed_targets if kernel.target_assumed else ():
        if _behaviour(target) not in seen:
            seen.add(_behaviour(target))
            yield Options(kernel.target.name), Options(target.name)
