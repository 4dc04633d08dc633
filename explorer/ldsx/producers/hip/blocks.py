"""A likely block for a kernel whose source does not give one."""

from __future__ import annotations

import math

from ldsx.base.options import MAX_THREADS, Dim3, Options
from ldsx.checks.faults import find_faults
from ldsx.kernels.configuration import thread_id_bounds
from ldsx.kernels.kernel import Kernel
from ldsx.trace.analysis import Analysis

_THREADS = 256, 128, 64, 512, 1024, 32, 16, 8
_SQUARES: list[Dim3] = [(16, 16, 1), (32, 32, 1), (8, 8, 1)]
_CUBES: list[Dim3] = [(8, 8, 4), (8, 8, 8), (4, 4, 4)]
_OF_SIZE = "out-of-bounds", "uninitialized-read"


def likely_block(kernel: Kernel) -> Dim3:
    """The first that its arrays fit. A race has no say, or one wave would always be chosen."""
    _, y, z = kernel.options.likely_block or (0, 1, 1)
    axes = {} if kernel.options.likely_block else thread_id_bounds(kernel.bodies)
    shaped = *_CUBES * (2 in axes), *_SQUARES * (1 in axes)
    rows = [(threads // (y * z), y, z) for threads in _THREADS if threads >= y * z]
    most = kernel.attributes.threads[1] if kernel.attributes.threads else MAX_THREADS
    own = [kernel.block] * (most < MAX_THREADS and y * z == 1)
    blocks = [each for each in (*shaped, *own, *rows) if math.prod(each) <= most]
    runs = (Analysis(kernel.with_options(Options(block=each)), shared=False) for each in blocks)
    allowed = [each for each in runs if each.scenario.is_as_assumed]
    for run in allowed:
        if not any(each.is_error and each.code in _OF_SIZE for each in find_faults(run)):
            return run.kernel.block
    return allowed[0].kernel.block if allowed else kernel.block
