"""Small Gluon kernels, whose layouts and waits are written out. Arguments: their names."""

import sys

from aot import build
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd.cdna4 import async_copy as cp


@gluon.jit
def turn(X, Y):
    rows: gl.constexpr = gl.BlockedLayout([1, 1], [1, 64], [4, 1], [1, 0])
    columns: gl.constexpr = gl.BlockedLayout([1, 1], [64, 1], [1, 4], [0, 1])
    i = (
        gl.arange(0, 64, gl.SliceLayout(1, rows))[:, None] * 64
        + gl.arange(0, 64, gl.SliceLayout(0, rows))[None, :]
    )
    o = (
        gl.arange(0, 64, gl.SliceLayout(1, columns))[:, None]
        + gl.arange(0, 64, gl.SliceLayout(0, columns))[None, :] * 64
    )
    tile = gl.allocate_shared_memory(gl.float32, [64, 64], gl.SwizzledSharedLayout(1, 1, 1, [1, 0]))
    kept = gl.allocate_shared_memory(gl.float32, [64, 64], gl.SwizzledSharedLayout(1, 1, 1, [1, 0]))
    tile.store(gl.load(X + i))
    kept.store(gl.load(Y + i))
    turned = tile.load(columns)
    gl.store(Y + o, turned)
    gl.store(X + i, kept.load(rows))


@gluon.jit
def ring(X, Y, steps):
    fill: gl.constexpr = gl.BlockedLayout([4], [64], [4], [0])
    use: gl.constexpr = gl.BlockedLayout([1], [64], [4], [0])
    stages = gl.allocate_shared_memory(gl.float32, [2, 1024], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    at = gl.arange(0, 1024, fill)
    total = gl.zeros([1024], gl.float32, use)
    cp.buffer_load_to_shared(stages.index(0), X, at)
    cp.commit_group()
    for k in range(steps):
        cp.buffer_load_to_shared(stages.index((k + 1) % 2), X + (k + 1) * 1024, at)
        cp.commit_group()
        cp.wait_group(2)
        total += cp.load_shared_relaxed(stages.index(k % 2), use)
    cp.wait_group(0)
    gl.store(Y + gl.arange(0, 1024, use), total)


@gluon.jit
def hasty(X, Y):
    fill: gl.constexpr = gl.BlockedLayout([4], [64], [4], [0])
    use: gl.constexpr = gl.BlockedLayout([1], [64], [4], [0])
    row = gl.allocate_shared_memory(gl.float32, [1024], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    cp.buffer_load_to_shared(row, X, gl.arange(0, 1024, fill))
    cp.commit_group()
    early = cp.load_shared_relaxed(row, use)
    gl.store(Y + gl.arange(0, 1024, use), early)


@gluon.jit
def overrun(X, Y):
    flat: gl.constexpr = gl.BlockedLayout([1], [64], [4], [0])
    pair = gl.allocate_shared_memory(gl.float32, [2, 256], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    after = gl.allocate_shared_memory(gl.float32, [256], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    at = gl.arange(0, 256, flat)
    after.store(gl.load(Y + at))
    for k in range(3):
        pair.index(k).store(gl.load(X + k * 256 + at))
    gl.store(Y + at, pair.index(0).load(flat) + pair.index(1).load(flat) + after.load(flat))


for name in sys.argv[1:]:
    kernel = globals()[name]
    build(
        kernel,
        {each: "i32" if each == "steps" else "*fp32" for each in kernel.arg_names},
        {},
        num_warps=4,
    )
