"""Finds a linker and the device libraries, and lays them out as MLIR expects of ROCm or CUDA."""

from __future__ import annotations

import atexit
import functools
import hashlib
import os
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ldsx.toolchain.compilers import iree_folder, package_folder

NO_LINKER = "no linker was found: `pip install iree-base-compiler`, or install lld 19+ or ROCm"

NO_LIBDEVICE = (
    "NVIDIA's libdevice was not found: `pip install nvidia-cuda-nvcc-cu12`, or set CUDA_HOME"
)

_LIBDEVICE = Path("nvvm/libdevice/libdevice.10.bc")
_LLD_VERSIONS = range(30, 18, -1)  # older ones refuse the code object's ABI version


@dataclass(frozen=True, slots=True)
class Toolkit:
    linker: tuple[str, ...] | None
    """The command that acts as ld.lld."""
    device_libraries: Path | None
    """The folder with ocml.bc and ockl.bc."""
    libdevice: Path | None
    """NVIDIA's math library, which only kernels that call it need."""


@functools.cache
def find_toolkit(embedded: bool = True) -> Toolkit:
    """Each part from iree-base-compiler, else from ROCm, else from the system.

    IREE's bitcode is too new for most released LLVMs, so only the embedded one tries it first.
    """
    linkers: list[tuple[str, ...]] = []
    libraries: list[Path] = []
    if iree := iree_folder():
        linkers.append((str(iree / "iree-lld"), "-flavor", "gnu"))
        libraries.append(iree / "iree_platform_libs/rocm")
    named = (os.environ.get(name) for name in ("ROCM_PATH", "ROCM_ROOT", "ROCM_HOME"))
    for root in (Path(root).absolute() for root in (*named, "/opt/rocm") if root):
        linkers += [(str(root / llvm / "bin/ld.lld"),) for llvm in ("llvm", "lib/llvm")]
        libraries += [root / "amdgcn/bitcode", root / "lib/llvm/amdgcn/bitcode"]
    linkers += [(f"ld.lld-{version}",) for version in _LLD_VERSIONS] + [("ld.lld",)]
    libraries.append(Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode"))
    if iree and not embedded:
        libraries.append(libraries.pop(0))
    cuda = (os.environ.get(name) for name in ("CUDA_HOME", "CUDA_ROOT", "CUDA_PATH"))
    wheels = package_folder("nvidia", "cuda_nvcc"), package_folder("nvidia", "cu13")
    cuda_roots = [Path(root).absolute() for root in (*cuda, *wheels, "/usr/local/cuda") if root]
    libdevices = [root / _LIBDEVICE for root in cuda_roots]
    if triton := package_folder("triton", "backends/nvidia/lib"):
        libdevices.append(triton / _LIBDEVICE.name)
    return Toolkit(
        next((linker for linker in linkers if shutil.which(linker[0])), None),
        next((folder for folder in libraries if (folder / "ocml.bc").exists()), None),
        next((file for file in libdevices if file.exists()), None),
    )


def toolkit_folder(embedded: bool) -> Path:
    """The folder for `gpu-module-to-binary{toolkit=...}`.

    It stays in the user's cache, so that a printed command still works after ldsx ends.
    """
    import platformdirs

    toolkit = find_toolkit(embedded)
    name = "toolkit-1-" + hashlib.sha256(repr(toolkit).encode()).hexdigest()[:12]
    folder = platformdirs.user_cache_path("ldsx") / name
    if not folder.is_dir():
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            draft = _lay_out(toolkit, Path(tempfile.mkdtemp(dir=folder.parent)))
        except OSError:
            return _temporary(toolkit)
        try:
            draft.rename(folder)
        except OSError:  # another process was first
            shutil.rmtree(draft)
    return folder


@functools.cache
def _temporary(toolkit: Toolkit) -> Path:
    folder = tempfile.mkdtemp(prefix="ldsx-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return _lay_out(toolkit, Path(folder))


def _lay_out(toolkit: Toolkit, folder: Path) -> Path:
    if toolkit.linker:
        script = folder / "llvm/bin/ld.lld"
        script.parent.mkdir(parents=True)
        # An object with an undefined function links by default, and then fails to load.
        script.write_text(f'#!/bin/sh\nexec {shlex.join(toolkit.linker)} --no-undefined "$@"\n')
        script.chmod(0o755)
    if toolkit.device_libraries:
        (folder / "amdgcn").mkdir()
        (folder / "amdgcn/bitcode").symlink_to(toolkit.device_libraries)
    libdevice = folder / _LIBDEVICE
    libdevice.parent.mkdir(parents=True)
    if toolkit.libdevice:
        libdevice.symlink_to(toolkit.libdevice)
    else:
        libdevice.touch()  # MLIR insists on the file, and reads an empty one as an empty module
    return folder
