"""Running it compiles two configs into Triton's cache, with no GPU. The first lacks its wait."""

import triton
from triton.backends.compiler import GPUTarget
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.amd.cdna4 import async_copy


@gluon.jit
def stage(source, out, size: gl.constexpr, waits: gl.constexpr):
    fill: gl.constexpr = gl.BlockedLayout([4], [64], [4], [0])
    use: gl.constexpr = gl.BlockedLayout([1], [64], [4], [0])
    tile = gl.allocate_shared_memory(gl.float32, [size], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    async_copy.buffer_load_to_shared(tile, source, gl.arange(0, size, fill))
    async_copy.commit_group()
    if waits:
        async_copy.wait_group(0)
    gl.store(out + gl.arange(0, size, use), async_copy.load_shared_relaxed(tile, use))


signature = {"source": "*fp32", "out": "*fp32", "size": "constexpr", "waits": "constexpr"}
hints = {(n,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for n in (0, 1)}
for size, waits in ((2048, False), (1024, True)):
    made = GluonASTSource(stage, signature, {"size": size, "waits": waits}, hints)
    triton.compile(made, target=GPUTarget("hip", "gfx950", 64), options={"num_warps": 4})
