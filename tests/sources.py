"""Kernels in HIP, OpenCL and LLVM IR, and what ldsx makes of them."""

import subprocess
from functools import cache

from ldsx import Document, Options
from tests.support import llvm_tool

HIP_PRELUDE = """
#define __shared__ __attribute__((shared))
#define DEVICE __attribute__((device))
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(256, 256))) void
#define T ((int)__builtin_amdgcn_workitem_id_x())
DEVICE inline void sync() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
"""


def piped(tool, text, *flags):
    done = subprocess.run([llvm_tool(tool), *flags], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@cache
def hip(source, *flags, chip="gfx942", form="-emit-llvm"):
    device = ["-x", "hip", "--cuda-device-only", f"--offload-arch={chip}", "-nogpuinc", "-nogpulib"]
    return piped("clang", HIP_PRELUDE + source, *device, *flags, form, "-S", "-o", "-", "-")


@cache
def opencl(source, *flags):
    device = ["-x", "cl", "-cl-std=CL2.0", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a"]
    return piped("clang", source, *device, *flags, "-emit-llvm", "-S", "-o", "-", "-")


def llvm_kernel(body, around="", chip="gfx942", threads=256):
    """`%t` is the thread, `@s` has 256 words, and `%own` and `%mirror` point into it."""
    return f"""target triple = "amdgcn-amd-amdhsa"
@s = internal addrspace(3) global [256 x i32] poison, align 16
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %all) #0 {{
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %out = getelementptr i32, ptr addrspace(1) %all, i32 %t
  %own = getelementptr i32, ptr addrspace(3) @s, i32 %t
  %back = sub i32 255, %t
  %mirror = getelementptr i32, ptr addrspace(3) @s, i32 %back
{body}
  ret void
}}
attributes #0 = {{ "target-cpu"="{chip}" "amdgpu-flat-work-group-size"="{threads},{threads}" }}
{around}
"""


def judged(text, **options):
    """The one kernel's verdict, and the severity and code of each finding that bears on it.

    `proved` and `tested` are both "clean" here: tests/prove tells them apart.
    """
    report = Document(text, options=Options(**options)).check()
    (kernel,) = report.kernels
    found = {(f.severity, f.code) for f in report.findings if f.is_fault}
    return "clean" if kernel.verdict in ("proved", "tested") else kernel.verdict, sorted(found)


CLEAN, INCOMPLETE = ("clean", []), ("incomplete", [])


def faulty(code, severity="error"):
    return "faulty", [(severity, code)]
