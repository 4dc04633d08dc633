"""A likely block for a kernel whose source does not give one."""

from __future__ import annotations

import math
from itertools import filterfalse

from ldsx.base.options import MAX_THREADS, Dim3, Options
from ldsx.checks.faults import find_faults
from ldsx.checks.hazard_facts import Race
from ldsx.checks.problems import Problem
from ldsx.checks.replays import faults_with
from ldsx.kernels.configuration import USUAL_ROWS, thread_id_bounds, usual_shapes
from ldsx.kernels.kernel import Kernel
from ldsx.trace.analysis import Analysis

_OF_SIZE = "out-of-bounds", "uninitialized-read"
_MOST_ZEROS = 4


def likely_block(kernel: Kernel) -> Dim3:
    """The first that its arrays fit. A race has no say in its size, or one wave would be chosen."""
    runs = (Analysis(kernel.with_options(Options(block=e)), shared=False) for e in _blocks(kernel))
    allowed = [each for each in runs if each.scenario.is_as_assumed]
    if allowed and _misfits(allowed[0]) == {"uninitialized-read"}:  # fewer would only hide it
        allowed = [each for each in allowed if each.kernel.threads >= allowed[0].kernel.threads]
    fitting = filterfalse(_misfits, allowed)
    if not (first := next(fitting, None)):
        return allowed[0].kernel.block if allowed else kernel.block
    if _overruns_elsewhere(first):
        first = next((run for run in fitting if not _overruns_elsewhere(run)), first)
    if _is_shaped(first) and _has_rival_writes(first):
        others = (run for run in fitting if _is_shaped(run) and not _has_rival_writes(run))
        first = next(others, first)
    return first.kernel.block


def _blocks(kernel: Kernel) -> list[Dim3]:
    _, y, z = kernel.options.likely_block or (0, 1, 1)
    axes = {} if kernel.options.likely_block else thread_id_bounds(kernel.bodies)
    rows = [(threads // (y * z), y, z) for threads in USUAL_ROWS if threads >= y * z]
    most = kernel.attributes.threads[1] if kernel.attributes.threads else MAX_THREADS
    own = [kernel.block] * (most < MAX_THREADS and y * z == 1)
    return [each for each in (*usual_shapes(axes), *own, *rows) if math.prod(each) <= most]


def _errors(run: Analysis) -> list[Problem]:
    return run.remember("errors", lambda: [each for each in find_faults(run) if each.is_error])


def _misfits(run: Analysis) -> set[str]:
    return {each.code for each in _errors(run) if each.code in _OF_SIZE}


def _overruns_elsewhere(run: Analysis) -> bool:
    """In code that the samples pass by, and that some size of 0 leads to."""
    gaps = (site.gap for site in run.sites.values() if site.gap and site.gap.cause == "unreached")
    names = list(dict.fromkeys(sample.name for gap in gaps for sample in gap.samples))
    faults = (each for name in names[:_MOST_ZEROS] for each in faults_with(run, ((name, 0),)))
    return any(each.is_error and each.code == "out-of-bounds" for each in faults)


def _is_shaped(run: Analysis) -> bool:
    """It has rows, and several waves."""
    return run.kernel.block[1] > 1 and run.kernel.threads > run.kernel.target.wave


def _has_rival_writes(run: Analysis) -> bool:
    """As when its rows are wider than the array's."""
    return any(isinstance(each.fact, Race) and each.fact.is_between_writes for each in _errors(run))
