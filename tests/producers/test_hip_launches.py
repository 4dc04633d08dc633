"""What a source's own launches pass. Each expected verdict is worked out from the source."""

import pytest

from ldsx import Document, Options
from tests.producers.programs import HEAD

# It is right only where each workgroup has a whole tile: `n` is at least 256 times the grid.
WHOLE_TILES = f"""{HEAD}extern "C" int atoi(const char *);
__global__ void k(const int *in, int *out, int n) {{
  __shared__ int s[256];
  int t = threadIdx.x, i = blockIdx.x * 256 + t;
  if (i < n) s[t] = in[i];
  __syncthreads();
  if (i < n) out[i] = s[255 - t];
}}
int *in, *out;
inline void tiles(int n, int block) {{ k<<<(n + 255) / 256, block>>>(in, out, n); }}
int main(int, char **words) {{ int n = atoi(words[1]); HOST return 0; }}
"""


def outcome(source, host, **options):
    report = Document.open(source(WHOLE_TILES.replace("HOST", host)), Options(**options)).check()
    return report.kernels[0].verdict, {each.severity for each in report.findings if each.is_fault}


PROVED, ERROR, WARNING = ("proved", set()), ("faulty", {"error"}), ("faulty", {"warning"})


@pytest.mark.parametrize(
    ("right", "wrong", "shown"),
    [
        ("tiles(1024, 256);", "tiles(1000, 256);", ERROR),
        ("k<<<n / 256, 256>>>(in, out, n);", "tiles(n, 256);", WARNING),
        ("if (n % 256) return 1; tiles(n, 256);", "if (n % 128) return 1; tiles(n, 256);", WARNING),
        (
            "for (int m = 256; m < 2000; m *= 2) tiles(m, 256);",
            "for (int m = 256; m < 900; m += 128) tiles(m, 256);",
            WARNING,
        ),
        ("tiles(n ? 512 : 768, 256);", "tiles(512, 256); tiles(n, 256);", WARNING),
        ("tiles(n * 256, 256);", "tiles(n * 128, 256);", WARNING),
        ("tiles((n + 255) / 256 * 256, 256);", "tiles((n + 63) / 64 * 64, 256);", WARNING),
    ],
)
def test_a_kernel_is_checked_for_what_its_launches_pass(source, right, wrong, shown):
    assert (outcome(source, right), outcome(source, wrong)) == (PROVED, shown)


def test_the_report_says_what_was_taken_from_the_launches(source):
    report = Document.open(source(WHOLE_TILES.replace("HOST", "tiles(1024, 256);"))).check()
    assert any(each.endswith("only where n == 1024") for each in report.assumptions)


@pytest.mark.parametrize("own", [{"values": (("n", 1000),)}, {"assume": ("n > 0",)}])
def test_the_user_s_own_values_replace_them(source, own):
    assert outcome(source, "tiles(1024, 256);", **own)[0] == "faulty"


def test_a_kernel_whose_address_is_taken_may_get_any_values(source):
    host = "tiles(1024, 256); hipLaunchKernel((void *)k, 4, 256, (void **)words, 0, 0);"
    assert outcome(source, host)[0] == "faulty"


@pytest.mark.parametrize(("first", "verdict"), [(1, "proved"), (0, "faulty")])
def test_a_loop_s_counter_is_at_least_its_start(source, first, verdict):
    text = f"""{HEAD}__global__ void k(int *out, int step) {{
      __shared__ int s[256];
      s[threadIdx.x] = *out;
      if (step) __syncthreads();
      out[threadIdx.x] = s[255 - threadIdx.x];
    }}
    void host(int *out, int n) {{ for (int i = {first}; i < n; ++i) k<<<1, 256>>>(out, i); }}"""
    assert Document.open(source(text)).check().kernels[0].verdict == verdict


@pytest.mark.parametrize(
    ("steps", "verdict"), [("32 - __builtin_clz(n)", "tested"), ("m", "faulty")]
)
def test_no_value_is_blamed_that_the_host_may_never_compute(source, steps, verdict):
    text = f"""{HEAD}__global__ void k(int *out, int n, int steps) {{
      __shared__ int s[256];
      s[threadIdx.x] = *out;
      if (steps != 40) __syncthreads();
      out[threadIdx.x] = s[255 - threadIdx.x] + n;
    }}
    void host(int *out, int n, int m) {{ k<<<1, 256>>>(out, n, {steps}); }}"""
    assert Document.open(source(text)).check().kernels[0].verdict == verdict


def test_a_dynamic_size_goes_with_its_own_launch_s_arguments(source):
    text = f"""{HEAD}__global__ void k(int *out, int n) {{
      extern __shared__ int s[];
      if (threadIdx.x < n) s[threadIdx.x] = 1;
      __syncthreads();
      out[threadIdx.x] = s[n - 1];
    }}
    void host(int *out) {{ k<<<1, 256, 64>>>(out, 16); k<<<1, 256, 1024>>>(out, 256); }}"""
    (kernel,) = Document.open(source(text)).check().kernels
    assert (kernel.verdict, kernel.requires) == ("proved", ("dynamic LDS >= 1024",))


@pytest.mark.parametrize(
    ("array", "index", "block"),
    [
        ("[64]", "[threadIdx.x]", (64, 1, 1)),
        ("[16][16]", "[threadIdx.y][threadIdx.x]", (16, 16, 1)),
        ("[8][32]", "[threadIdx.y][threadIdx.x]", (32, 8, 1)),
        ("[4][64]", "[threadIdx.y][threadIdx.x]", (64, 4, 1)),
        ("[512]", "[threadIdx.x]", (512, 1, 1)),
        ("[4][8][8]", "[threadIdx.z][threadIdx.y][threadIdx.x]", (8, 8, 4)),
    ],
)
def test_with_no_launch_a_block_that_fits_the_arrays_is_assumed(source, array, index, block):
    text = f"""{HEAD}__global__ void k(int *out) {{
      __shared__ int s{array};
      s{index} = *out; __syncthreads();
      out[threadIdx.x] = ((int *)s)[sizeof s / 4 - 1 - threadIdx.x];
    }}"""
    document = Document.open(source(text))
    assert (document.map().block, document.map().block_assumed) == (block, True)
    assert document.check().kernels[0].verdict == "proved"


@pytest.mark.parametrize(
    ("body", "block"),
    [
        # Samples are equal, so they pass this by.
        ("__shared__ int s[64]; if (a < b) { s[x] = *out; __syncthreads(); out[x] = s[63 - x]; }", (64, 1, 1)),
        # Rows of 16 would overlap.
        ("__shared__ int s[160]; s[y * 8 + x] = x; __syncthreads(); out[x] = s[y * 8 + 7];", (8, 16, 1)),
    ],
)  # fmt: skip
def test_a_block_fits_all_the_code_and_the_width_of_rows(source, body, block):
    ids = "int x = threadIdx.x, y = threadIdx.y;"
    text = f"{HEAD}__global__ void k(int *out, int a, int b) {{ {ids} {body} }}"
    document = Document.open(source(text))
    assert document.map().block == block
    assert document.check().kernels[0].verdict == "proved"


def test_no_shape_is_chosen_for_hiding_rival_writes(source):
    body = "__shared__ int s[32]; s[threadIdx.x] = threadIdx.y; __syncthreads(); *out = s[3];"
    report = Document.open(source(f"{HEAD}__global__ void k(int *out) {{ {body} }}")).check()
    assert {each.code for each in report.findings if each.is_fault} == {"race"}


def test_no_block_is_chosen_for_hiding_a_race(source):
    text = f"""{HEAD}__global__ void k(int *out) {{
      __shared__ int s[256];
      s[threadIdx.x] = *out; out[threadIdx.x] = s[blockDim.x - 1 - threadIdx.x];
    }}"""
    assert Document.open(source(text)).check().kernels[0].verdict == "faulty"


@pytest.mark.parametrize(("scope", "verdict"), [(1, "proved"), (4, "faulty")])
def test_the_device_library_s_fence_needs_no_library(source, scope, verdict):
    """Scope 1 is the workgroup, and 4 is only the wave."""
    text = f"""{HEAD}extern "C" __device__ void __atomic_work_item_fence(unsigned, int, int);
    __global__ void k(int *out) {{
      __shared__ int s[256];
      s[threadIdx.x] = *out;
      __atomic_work_item_fence(1, 3, {scope});
      __builtin_amdgcn_s_barrier();
      __atomic_work_item_fence(1, 2, {scope});
      out[threadIdx.x] = s[255 - threadIdx.x];
    }}"""
    assert Document.open(source(text)).check().kernels[0].verdict == verdict


def test_no_block_is_chosen_for_hiding_unwritten_bytes(source):
    body = "__shared__ int c; if (!threadIdx.x) atomicExch(&c, 0); *out = atomicAdd(&c, 1);"
    report = Document.open(source(f"{HEAD}__global__ void k(int *out) {{ {body} }}")).check()
    assert {each.code for each in report.findings if each.is_fault} == {"uninitialized-read"}
