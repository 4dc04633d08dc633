"""Stand-ins for the HIP and CUDA libraries, for any test that runs a kernel with no GPU.

    monkeypatch.setenv("LDSX_HIP_LIBRARY", str(hip_library(tmp_path)))

Each is compiled against its vendor's own header, and hands its work to Python in the process
that loads it. Device memory is host memory. Its times are the host's and mean nothing.
"""

import json
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
HIP_INCLUDES = ("/opt/rocm/include", "/usr/include")


def hip_flags():
    """What a C compiler needs for HIP's header. Skips the test if the header is absent."""
    folders = [Path(folder) for folder in HIP_INCLUDES]
    return ["-D__HIP_PLATFORM_AMD__", include_flag(folders, "hip/hip_runtime_api.h")]


def cuda_flags():
    folders = [*Path("/usr/local").glob("cuda*/include"), Path("/usr/include")]
    return [include_flag(folders, "cuda.h")]


def hip_library(folder, chip="gfx942"):
    """Build a libamdhip64 whose launches run the real machine code in the interpreter."""
    require(shutil.which("llvm-objdump-22"), "llvm-objdump 22")
    return build("hip.c", folder / f"libamdhip64-{chip}.so", [*hip_flags(), f'-DCHIP="{chip}"'])


def cuda_library(folder):
    """Build a libcuda for an sm_90 that checks each launch against the PTX but cannot run it."""
    return build("cuda.c", folder / "libcuda.so", cuda_flags())


def include_flag(folders, header):
    return f"-I{require(next((f for f in folders if (f / header).exists()), None), header)}"


def require(found, what):
    import pytest  # not in the process that loads a stand-in, which it would slow

    return found or pytest.skip(f"{what} is not installed")


def build(source, library, flags):
    root = json.dumps(str(HERE.parents[2]), ensure_ascii=False)
    command = [require(shutil.which("gcc"), "gcc"), "-shared", "-fPIC", f"-DROOT={root}", *flags]
    subprocess.run([*command, HERE / source, "-o", library], check=True)
    return library
