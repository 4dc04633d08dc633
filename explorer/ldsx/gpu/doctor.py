"""What this installation has for compiling and running, and how to get what it lacks."""

from __future__ import annotations

import shlex
from dataclasses import dataclass

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.options import Options
from ldsx.base.settings import setting
from ldsx.document import Document
from ldsx.gpu.compiled_kernel import build
from ldsx.gpu.devices import chip_for, find_device
from ldsx.gpu.launch_plan import plan_launch
from ldsx.gpu.results import Device
from ldsx.gpu.runner.main import DRIVERS
from ldsx.gpu.settings import RunSettings
from ldsx.gpu.transport import NoGpuError, run_bundle
from ldsx.kernels.kernel import Kernel
from ldsx.toolchain.compilers import find_toolchain
from ldsx.toolchain.linker import NO_LINKER, find_toolkit

_NO_LIBRARIES = "math ops need them: `pip install iree-base-compiler`, or install ROCm"
_NO_DEVICE_ADVICE = {
    "hip": "check that /dev/kfd exists and that you may open it (the group `render`)",
    "cuda": "check that nvidia-smi lists it",
}
_TRIAL = """
// ldsx: block=64
gpu.module @trial {
  gpu.func @trial(%data: memref<64xf32>) kernel {
    %thread = gpu.thread_id x
    %x = memref.load %data[%thread] : memref<64xf32>
    %y = OP %x : f32
    memref.store %y, %data[%thread] : memref<64xf32>
    gpu.return
  }
}
"""


@dataclass(frozen=True, slots=True)
class Component:
    name: str
    found: bool
    detail: str
    """What was found, or else the cause and what to do."""


@dataclass(frozen=True, slots=True)
class Examination:
    parts: tuple[Component, ...]
    can_compile: bool
    can_run: bool


def examine(settings: RunSettings) -> Examination:
    """Look for each part, then prove them: link a kernel, and have each GPU's driver load one."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor() as pool:
        compiling = pool.submit(_compiler_parts, settings)
        # One after the other, since each may ask for a password.
        gpus = [_gpu_parts(driver, settings) for driver in DRIVERS]
    parts = compiling.result()
    can_compile, can_run = parts[-1].found, False
    for found, device in gpus:
        parts += found
        if device and can_compile:
            parts.append(_loading_trial(device, settings))
            can_run |= parts[-1].found
    return Examination(tuple(parts), can_compile, can_run)


def _trial(op: str) -> tuple[Document, Kernel]:
    document = Document(_TRIAL.replace("OP", op), "trial.mlir")
    return document, document.kernel()


def _compiler_parts(settings: RunSettings) -> list[Component]:
    toolkit = find_toolkit()
    linker, libraries = toolkit.linker, toolkit.device_libraries
    parts = [
        Component("linker", bool(linker), shlex.join(linker) if linker else NO_LINKER),
        Component("device libraries", bool(libraries), str(libraries or _NO_LIBRARIES)),
    ]
    try:
        compiler = Component("compiler", True, find_toolchain(settings.opt).name)
    except LdsxError as error:
        untried = Component("trial", False, "no compiler")
        return [Component("compiler", False, str(error)), *parts, untried]
    try:
        chip = build(*_trial("math.tanh"), settings, CancelToken()).kernel.target.name
        trial = Component("trial", True, f"compiled and linked a kernel for {chip}")
    except LdsxError as error:
        trial = Component("trial", False, str(error))
    return [compiler, *parts, trial]


def _gpu_parts(driver: str, settings: RunSettings) -> tuple[list[Component], Device | None]:
    library, gpu = f"{driver.upper()} driver", f"{DRIVERS[driver].VENDOR} GPU"
    try:
        device = find_device([driver], settings)
    except LdsxError as error:
        if isinstance(error, NoGpuError) and error.library:
            advice = f"{_NO_DEVICE_ADVICE[driver]}, or use another machine's with {setting('via')}"
            missing = Component(gpu, False, f"{error}; {advice}")
            return [Component(library, True, error.library), missing], None
        missing = Component(gpu, False, "needs the driver")
        return [Component(library, False, str(error)), missing], None
    version = f", version {device.version}" if device.version else ""
    limit = f", {device.lds_limit:,} bytes of LDS per workgroup" if device.lds_limit else ""
    found = Component(gpu, True, f"{device.name}: {device.chip}{limit}")
    return [Component(library, True, device.library + version), found], device


def _loading_trial(device: Device, settings: RunSettings) -> Component:
    """The very path of a run, short of the launch. NVIDIA's math would need the CUDA toolkit."""
    name, token = f"{device.driver.upper()} trial", CancelToken()
    document, kernel = _trial("arith.negf")
    try:
        kernel = kernel.with_options(Options(chip_for(kernel, device)))
        bundle = plan_launch([(document, kernel)], settings, token, load_only=True).bundle
        list(run_bundle(bundle, settings, token, device))
    except LdsxError as error:
        return Component(name, False, str(error))
    return Component(name, True, f"the driver loaded a kernel for {kernel.target.name}")
