"""Finding the GPU, and choosing the chip to compile for."""

from __future__ import annotations

from collections.abc import Sequence

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.settings import setting
from ldsx.gpu.bundle import describe_job, write_bundle
from ldsx.gpu.results import Device
from ldsx.gpu.runner.cuda import ptx_runs_on
from ldsx.gpu.settings import RunSettings
from ldsx.gpu.transport import run_bundle
from ldsx.hardware.targets import CHIP_NAMES, TARGETS, Target, find_target
from ldsx.kernels.kernel import Kernel


def find_device(
    drivers: Sequence[str] = ("hip", "cuda"),
    settings: RunSettings | None = None,
    token: CancelToken | None = None,
) -> Device:
    """The first GPU of the first driver that has one. Raises NoGpuError with the cause."""
    settings = settings or RunSettings()
    question = write_bundle(describe_job(drivers, "", [], [], settings), {})
    return Device(**dict(run_bundle(question, settings, token or CancelToken()))["device"])


def drivers_for(kernel: Kernel) -> list[str]:
    if not kernel.target.is_amd:
        return ["cuda"]
    return ["hip", "cuda"] if _is_portable(kernel) else ["hip"]


def chips_that_run(target: Target) -> tuple[str, ...]:
    """As HIP names them: without a suffix such as `-strict`."""
    return target.members or (target.name.partition("-")[0],)


def chip_for(kernel: Kernel, device: Device) -> str:
    """The device's chip, unless the kernel is tied to another."""
    wanted = kernel.target.name
    if device.driver == "cuda":
        if kernel.target_assumed and (_is_portable(kernel) or not kernel.target.is_amd):
            known = (n for n in CHIP_NAMES if n[-1].isdigit() and ptx_runs_on(n, device.chip))
            wanted = max(known, key=lambda name: int(name.removeprefix("sm_")), default="sm_70")
        if ptx_runs_on(wanted, device.chip):
            return wanted
    elif device.chip in chips_that_run(kernel.target):
        # Old runtimes load no generic code, so it is kept only where the user asks for it.
        return wanted if kernel.options.target else device.chip
    elif _can_retarget(kernel, device):
        return device.chip
    way_out = f" ({setting('target', device.chip)} compiles it anyway)"
    hint = "" if kernel.options.target else way_out
    raise LdsxError(
        f"wrong chip: @{kernel.name} is for {wanted}, but {device.name} is {device.chip}{hint}"
    )


def _can_retarget(kernel: Kernel, device: Device) -> bool:
    if kernel.options.target:
        return False
    present = find_target(device.chip, f"{device.name}: ")
    # Lowered code has its chip's choices built in, and any kernel may count on its wave size.
    if kernel.stated_chip and (kernel.op.name == "llvm.func" or present.wave != kernel.target.wave):
        return False
    allowed = kernel.allowed_targets
    if present.name in TARGETS:
        return present in allowed
    # The others are judged by the listed chips: all of them, or one that the device can stand for.
    return all(each in allowed for each in TARGETS.values() if each.is_amd) or any(
        (each.generation, each.features, each.transfer_sizes)
        == (present.generation, present.features, present.transfer_sizes)
        for each in allowed
    )


def _is_portable(kernel: Kernel) -> bool:
    names = (name for body in kernel.bodies for name in body.rows)
    return kernel.target_assumed and not any(n.startswith(("rocdl", "amdgpu")) for n in names)
