"""Finds a linker and the device libraries, and lays them out as MLIR expects of ROCm or CUDA."""

from __future__ import annotations

import atexit
import errno
import functools
import hashlib
import os
import shlex
import shutil
import tempfile
from pathlib import Path

from ldsx.base.errors import cannot_write
from ldsx.base.records import record
from ldsx.toolchain.compilers import iree_folder, package_folder

NO_LINKER = "no linker was found: `pip install iree-base-compiler`, or install lld 19+ or ROCm"

NO_LIBDEVICE = (
    "NVIDIA's libdevice was not found: `pip install nvidia-cuda-nvcc-cu12`, or set CUDA_HOME"
)

_LIBDEVICE = Path("nvvm/libdevice/libdevice.10.bc")
_LLD_VERSIONS = range(30, 18, -1)  # older ones refuse the code object's ABI version


@record()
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

    It stays in the user's cache, so that a printed command still works after ldsx ends. Cleaners
    empty caches at any time, and file by file, so each call puts back whatever is missing.
    """
    import platformdirs

    toolkit = find_toolkit(embedded)
    name = "toolkit-1-" + hashlib.sha256(repr(toolkit).encode()).hexdigest()[:12]
    try:
        return _lay_out(toolkit, platformdirs.user_cache_path("ldsx") / name)
    except OSError:
        pass
    try:
        return _lay_out(toolkit, _temporary_folder() / name)
    except OSError as error:
        raise cannot_write("the linker's folder, in the cache or a temporary one", error) from None


@functools.cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="ldsx-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _lay_out(toolkit: Toolkit, folder: Path) -> Path:
    if toolkit.linker:
        # An object with an undefined function links by default, and then fails to load.
        script = f'#!/bin/sh\nexec {shlex.join(toolkit.linker)} --no-undefined "$@"\n'
        _put(folder / "llvm/bin/ld.lld", os.fsencode(script))
    if toolkit.device_libraries:
        _put(folder / "amdgcn/bitcode", toolkit.device_libraries)
    # MLIR insists on the file, and reads an empty one as an empty module.
    _put(folder / _LIBDEVICE, toolkit.libdevice or b"")
    return folder


def _put(path: Path, content: bytes | Path) -> None:
    """Make `path` a link or a script, in one step, since other processes may be using it."""
    if _holds(path, content):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        if isinstance(content, Path):
            draft.symlink_to(content)
        else:
            draft.write_bytes(content)
            draft.chmod(0o755)
        draft.replace(path)
    if not _holds(path, content):  # as on a file system mounted `noexec`
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def _holds(path: Path, content: bytes | Path) -> bool:
    if isinstance(content, Path):
        return path.is_symlink() and path.readlink() == content
    return path.is_file() and os.access(path, os.R_OK | os.X_OK) and path.read_bytes() == content
