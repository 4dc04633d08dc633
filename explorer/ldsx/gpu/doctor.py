"""What this installation has for compiling and running, and how to get what it lacks."""

from __future__ import annotations

import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.document import Document
from ldsx.gpu.building import build
from ldsx.gpu.devices import find_device
from ldsx.gpu.settings import RunSettings
from ldsx.gpu.transport import NoGpuError
from ldsx.toolchain.compilers import find_toolchain
from ldsx.toolchain.linker import NO_LINKER, find_toolkit

_NO_LIBRARIES = "math ops need them: `pip install iree-base-compiler`, or install ROCm"
_NO_DEVICE_ADVICE = {
    "hip": "check that /dev/kfd exists and that you may open it (the group `render`)",
    "cuda": "check that nvidia-smi lists it",
}
_TRIAL = """
gpu.module @trial {
  gpu.func @trial(%data: memref<64xf32>) kernel {
    %thread = gpu.thread_id x
    %x = memref.load %data[%thread] : memref<64xf32>
    %y = math.tanh %x : f32
    memref.store %y, %data[%thread] : memref<64xf32>
    gpu.return
  }
}
"""


@dataclass(frozen=True, slots=True)
class Part:
    name: str
    found: bool
    detail: str
    """What was found, or else the cause and what to do."""


@dataclass(frozen=True, slots=True)
class Examination:
    parts: tuple[Part, ...]
    can_compile: bool
    can_run: bool


def examine(settings: RunSettings) -> Examination:
    """Look for each part, and prove the compiler by linking a kernel with a device library."""
    with ThreadPoolExecutor() as pool:
        compiling = pool.submit(_compiler_parts, settings)
        # One after the other, since each may ask for a password.
        gpus = [_gpu_parts("hip", "AMD", settings), _gpu_parts("cuda", "NVIDIA", settings)]
    compiler = compiling.result()
    can_compile = compiler[-1].found
    parts = (*compiler, *gpus[0], *gpus[1])
    return Examination(parts, can_compile, can_compile and any(gpu.found for _, gpu in gpus))


def _compiler_parts(settings: RunSettings) -> list[Part]:
    toolkit = find_toolkit()
    linker, libraries = toolkit.linker, toolkit.device_libraries
    parts = [
        Part("linker", bool(linker), shlex.join(linker) if linker else NO_LINKER),
        Part("device libraries", bool(libraries), str(libraries or _NO_LIBRARIES)),
    ]
    try:
        compiler = Part("compiler", True, find_toolchain(settings.opt).name)
    except LdsxError as error:
        return [Part("compiler", False, str(error)), *parts, Part("trial", False, "no compiler")]
    document = Document(_TRIAL, "trial.mlir")
    try:
        built = build(document, document.kernel(), settings, CancelToken())
        trial = Part("trial", True, f"compiled and linked a kernel for {built.kernel.target.name}")
    except LdsxError as error:
        trial = Part("trial", False, str(error))
    return [compiler, *parts, trial]


def _gpu_parts(driver: str, vendor: str, settings: RunSettings) -> tuple[Part, Part]:
    names = f"{driver.upper()} driver", f"{vendor} GPU"
    try:
        device = find_device([driver], settings)
    except LdsxError as error:
        if isinstance(error, NoGpuError) and error.library:
            advice = f"{_NO_DEVICE_ADVICE[driver]}, or use another machine's with `ldsx run --via`"
            return Part(names[0], True, error.library), Part(names[1], False, f"{error}; {advice}")
        return Part(names[0], False, str(error)), Part(names[1], False, "needs the driver")
    version = f", version {device.version}" if device.version else ""
    limit = f", {device.lds_limit:,} bytes of LDS per workgroup" if device.lds_limit else ""
    return (
        Part(names[0], True, device.library + version),
        Part(names[1], True, f"{device.name}: {device.chip}{limit}"),
    )
