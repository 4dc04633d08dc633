"""Stand-ins for the HIP and CUDA libraries, for any test that runs a kernel with no GPU.

    monkeypatch.setenv("LDSX_HIP_LIBRARY", str(hip_library(tmp_path)))

Each is compiled against its vendor's own header, and hands its work to Python in the process
that loads it. Device memory is host memory. Its times are the host's and mean nothing.
`kernel_driver` stands one level lower, under a `real_runtime`.
"""

import json
import shutil
import subprocess
from pathlib import Path

from .topology import write_topology

HERE = Path(__file__).parent
REAL_VERSIONS = ("6.1.0", "6.3.3")
HIP_INCLUDES = ("/opt/rocm/include", "/usr/include")


def hip_flags():
    """What a C compiler needs for HIP's header. Skips the test if the header is absent."""
    folders = [Path(folder) for folder in HIP_INCLUDES]
    return ["-D__HIP_PLATFORM_AMD__", include_flag(folders, "hip/hip_runtime_api.h")]


def cuda_flags():
    folders = [*Path("/usr/local").glob("cuda*/include"), Path("/usr/include")]
    return [include_flag(folders, "cuda.h")]


def hip_library(folder, chip="gfx942", version=(7, 0), devices=1):
    """Build a libamdhip64 whose launches run the real machine code in the interpreter."""
    require(shutil.which("llvm-objdump-22"), "llvm-objdump 22")
    number = version[0] * 10**7 + version[1] * 10**5
    flags = [*hip_flags(), f'-DCHIP="{chip}"', f"-DVERSION={number}", f"-DDEVICES={devices}"]
    return build("hip.c", folder / f"libamdhip64-{chip}-{number}-{devices}.so", flags)


def real_runtime(version):
    """The folder of one of the `REAL_VERSIONS` of HIP and ROCr."""
    prefix = HERE.parents[2] / ".tools" / f"hip-{version}"
    require((prefix / "installed").exists(), f"HIP {version}, which .ci/install-hip provides,")
    return prefix


def kernel_driver(folder, chip="gfx942"):
    """Build a driver for real runtimes, and give the variables that put it under a Python."""
    include = real_runtime(REAL_VERSIONS[-1]) / "include"
    folder = folder / f"kfd-{chip}"
    write_topology(folder / "topology", chip)
    (folder / "drm").symlink_to(include / "libdrm")  # where Linux's kfd_ioctl.h looks
    flags = [f"-I{path}" for path in (folder, include, include / "libdrm")]
    topology = c_string(folder / "topology")
    library = build("kfd.c", folder / "kfd.so", [*flags, f"-DTOPOLOGY={topology}"])
    return {"LD_PRELOAD": str(library), "HSA_ENABLE_SDMA": "0"}  # it serves compute queues only


def cuda_library(folder):
    """Build a libcuda for an sm_90 that checks each launch against the PTX but cannot run it."""
    return build("cuda.c", folder / "libcuda.so", cuda_flags())


def include_flag(folders, header):
    return f"-I{require(next((f for f in folders if (f / header).exists()), None), header)}"


def require(found, what):
    import pytest  # not in the process that loads a stand-in, which it would slow

    return found or pytest.skip(f"{what} is not installed")


def c_string(path):
    return json.dumps(str(path), ensure_ascii=False)


def build(source, library, flags):
    root = c_string(HERE.parents[2])
    command = [require(shutil.which("gcc"), "gcc"), "-shared", "-fPIC", f"-DROOT={root}", *flags]
    subprocess.run([*command, HERE / source, "-o", library], check=True)
    return library
