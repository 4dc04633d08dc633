"""A script as tutorials are written: for a GPU, autotuned, benchmarked, and checked against torch."""

import torch
import triton
import triton.language as tl
import triton.profiler as proton

DEVICE = triton.runtime.driver.active.get_active_torch_device()


@triton.autotune(
    [triton.Config({"T": 32}, num_warps=2), triton.Config({"T": 64}, num_warps=4)],
    key=["n"],
    cache_results=True,
)
@triton.jit
def transpose(source, result, n, scale, T: tl.constexpr):
    rows = tl.program_id(0) * T + tl.arange(0, T)
    columns = tl.program_id(1) * T + tl.arange(0, T)
    tile = tl.load(source + rows[:, None] * n + columns[None, :])
    tl.store(result + columns[:, None] * n + rows[None, :], tl.trans(tile) * scale)


def transposed(x):
    assert x.is_cuda and x.device == DEVICE
    y, n = torch.full_like(x, -1.0), len(x)
    transpose[lambda meta: (n // meta["T"], n // meta["T"])](x, y, n, 2.0)
    return y


@triton.testing.perf_report(
    triton.testing.Benchmark(
        ["n"], [64], "who", ["triton", "torch"], ["Triton", "Torch"], "speed", {}
    )
)
def benchmark(n, who):
    if who == "torch":  # which a CPU would not finish
        huge = torch.randn(16384, 16384, dtype=torch.float16, device="cuda")
        return triton.testing.do_bench(lambda: huge @ huge)
    x = torch.ones(n, n).to("cuda:0")
    return triton.testing.do_bench(lambda: transposed(x))


class Flip(torch.autograd.Function):
    forward = staticmethod(lambda _, x: transposed(x))
    backward = staticmethod(lambda _, dy: transposed(dy + torch.zeros(1, device=dy.device)))


Flip.apply(torch.ones(64, 64, device=DEVICE, requires_grad=True)).sum().backward()
assert torch.cuda.is_available() and "gfx" in torch.cuda.get_device_properties(0).gcnArchName
benchmark.run(print_data=True, save_path=".")
proton.start("speed")
transposed(torch.ones(64, 64, device=DEVICE))
proton.finalize()
import triton.profiler.viewer as viewer  # noqa: E402

viewer.print_tree(*viewer.parse(["time/ms"], "speed.hatchet"))
x = torch.rand(128, 128, generator=torch.Generator("cuda").manual_seed(0), device="cuda").cuda()
torch.cuda.synchronize()
torch.testing.assert_close(transposed(x), 2 * x.T)
