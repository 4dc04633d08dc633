"""HIP kernels of 256 threads with an argument `n`, and ldsx's report on them."""

from ldsx import Document, Options
from tests.sources import hip

_AROUND = """
#define B ((int)__builtin_amdgcn_workgroup_id_x())
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")
extern __shared__ float dynamic[];
KERNEL k(const float *in, const int *ids, float *out, int n, int m) {{
  __shared__ float s[512];
  float a = 0;
  {}
  out[T] = a;
}}
"""


def compiled(body, form="-emit-llvm", level="-O2", chip="gfx942"):
    return hip(_AROUND.format(body), level, "-fno-discard-value-names", form=form, chip=chip)


def checked(text, **options):
    """The kernel's verdict, and its faults."""
    name = "k.s" if ".amdhsa_kernel" in text else "k.ll"
    report = Document(text, name, Options(**options)).check()
    (kernel,) = report.kernels
    return kernel, [each for each in report.findings if each.is_fault]
