"""Small kernels of assembly, for tests to fill in."""

from ldsx import Document, Options
from ldsx.trace.events import Access


def kernel(body, chip="gfx942", static=4096, threads=128, descriptor="", arguments=""):
    """Its arguments' pointer is in s[0:1]. The first line of `body` is line 4."""
    wave32 = "  .amdhsa_wavefront_size32 1\n" * chip.startswith("gfx1")
    listed = f"    .args:\n{arguments}\n" if arguments else ""
    return f""".amdgcn_target "amdgcn-amd-amdhsa--{chip}"
.text
k:
{body.strip()}
  s_endpgm
.rodata
.amdhsa_kernel k
  .amdhsa_group_segment_fixed_size {static}
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
{wave32}{descriptor}
.end_amdhsa_kernel
.amdgpu_metadata
---
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    .reqd_workgroup_size: [{threads}, 1, 1]
{listed}...
.end_amdgpu_metadata
"""


def opened(body, options=None, **keywords):
    return Document(kernel(body, **keywords), "k.s", options or Options())


def addresses(document):
    """For each access that runs, each thread's address."""
    analysis = document.analysis()
    runs = (each.footprint for each in analysis.trace.events if isinstance(each, Access))
    return [
        dict(
            zip(
                run.threads.tolist(),
                (run.offsets + analysis.base_of(run.buffer)).tolist(),
                strict=True,
            )
        )
        for run in runs
        if run
    ]


def faults(document):
    return [(each.code, each.line) for each in document.check().findings if each.is_fault]


def verdict(document):
    return document.check().kernels[0].verdict
