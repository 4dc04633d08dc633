"""A ring between warp-specialised partitions. Arguments: a chip, then the faults to compile."""

import sys

from aot import build
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

if sys.argv[1].startswith("sm_"):
    from triton.experimental.gluon.language.nvidia.hopper import mbarrier

    ARRIVALS = gl.constexpr(1)
else:
    from triton.experimental.gluon.language.amd.gfx1250 import mbarrier

    ARRIVALS = gl.constexpr(128)


@gluon.jit
def fill(X, stages, full, free, steps, FAULT: gl.constexpr):
    at = gl.arange(0, 512, gl.BlockedLayout([4], [32], [4], [0]))
    for k in range(steps):
        if FAULT != "refill":
            mbarrier.wait(free.index(k % 2), (k // 2 + 1) % 2)
        stages.index(k % 2).store(gl.load(X + k * 512 + at))
        mbarrier.arrive(full.index(k % 2))


@gluon.jit
def drain(Y, stages, full, free, steps, FAULT: gl.constexpr):
    use: gl.constexpr = gl.BlockedLayout([1], [32], [4], [0])
    for k in range(steps):
        mbarrier.wait(full.index(k % 2), (k // 2 + (FAULT == "parity")) % 2)
        row = stages.index((k + (FAULT == "stage")) % 2).load(use)
        mbarrier.arrive(free.index(k % 2))
        gl.store(Y + k * 512 + gl.arange(0, 512, use), row)


@gluon.jit
def roles(X, Y, steps, FAULT: gl.constexpr, WORKER_FILLS: gl.constexpr):
    stages = gl.allocate_shared_memory(gl.float32, [2, 512], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    full = gl.allocate_shared_memory(gl.int64, [2, 1], mbarrier.MBarrierLayout())
    free = gl.allocate_shared_memory(gl.int64, [2, 1], mbarrier.MBarrierLayout())
    for i in gl.static_range(2):
        mbarrier.init(full.index(i), ARRIVALS)
        mbarrier.init(free.index(i), ARRIVALS)
    if WORKER_FILLS:
        gl.warp_specialize(
            [
                (drain, (Y, stages, full, free, steps, FAULT)),
                (fill, (X, stages, full, free, steps, FAULT)),
            ],
            [4],
            [80],
        )
    else:
        gl.warp_specialize(
            [
                (fill, (X, stages, full, free, steps, FAULT)),
                (drain, (Y, stages, full, free, steps, FAULT)),
            ],
            [4],
            [80],
        )


for fault in sys.argv[2:]:
    for worker_fills in (False, True):
        signature = {"X": "*fp32", "Y": "*fp32", "steps": "i32"}
        build(roles, signature, {"FAULT": fault, "WORKER_FILLS": worker_fills}, sys.argv[1])
