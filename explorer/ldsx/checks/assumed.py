"""An error that another allowed chip or block size would remove is only a warning."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from ldsx.base.findings import CODES
from ldsx.base.options import Dim3, Options
from ldsx.checks.problems import Problem
from ldsx.hardware.targets import Target
from ldsx.kernels.configuration import thread_id_bounds
from ldsx.kernels.kernel import Kernel
from ldsx.trace.analysis import Analysis

_ROWS: list[Dim3] = [(threads, 1, 1) for threads in (64, 128, 32, 512, 1024, 256)]
_SQUARES: list[Dim3] = [(16, 16, 1), (32, 32, 1), (8, 8, 1)]


def is_error(problem: Problem) -> bool:
    return (problem.severity or CODES[problem.code][0]) == "error"


def demote_assumed(
    kernel: Kernel, problems: list[Problem], find_errors: Callable[[Analysis], list[Problem]]
) -> list[Problem]:
    standing = [problem for problem in problems if is_error(problem)]
    demoted: dict[Problem, Problem] = {}
    for options, remark in _alternatives(kernel):
        if not standing:
            break
        others = find_errors(Analysis(kernel.with_options(options), shared=False))
        remaining = {(other.code, other.place) for other in others if is_error(other)}
        for problem in standing:
            if (problem.code, problem.place) not in remaining:
                demoted[problem] = replace(
                    problem, severity="warning", message=problem.message + remark
                )
        standing = [problem for problem in standing if problem not in demoted]
    return [demoted.get(problem, problem) for problem in problems]


def _behaviour(target: Target) -> tuple[object, ...]:
    return target.wave, target.limit, target.transfer_sizes, target.barrier_waits


def _other_blocks(kernel: Kernel) -> list[Dim3]:
    bodies = kernel.bodies
    axes = thread_id_bounds(bodies)
    asks_otherwise = kernel.host or any(b.called or "_id" in " ".join(b.names) for b in bodies)
    rows = _ROWS if axes or asks_otherwise else _ROWS[:1]
    return [*rows, *(_SQUARES if axes.keys() != {0} and rows is _ROWS else ()), (1, 1, 1)]


def _alternatives(kernel: Kernel) -> Iterator[tuple[Options, str]]:
    for block in _other_blocks(kernel) if kernel.block_assumed else ():
        if block != kernel.block:
            assumed, other = ("x".join(map(str, each)) for each in (kernel.block, block))
            yield (
                Options(block=block),
                f"; the block of {assumed} is assumed, and {other} avoids this",
            )
    seen = {_behaviour(kernel.target)}
    for target in kernel.allowed_targets if kernel.target_assumed else ():
        if _behaviour(target) not in seen:
            seen.add(_behaviour(target))
            remark = f"; {kernel.target.name} is assumed, and {target.name} avoids this"
            yield Options(target=target.name), remark
