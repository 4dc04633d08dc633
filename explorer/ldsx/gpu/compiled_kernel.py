"""A kernel's code object, with the facts that it gives."""

from __future__ import annotations

import contextlib

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.findings import KernelVerdict
from ldsx.base.options import Options
from ldsx.base.records import record
from ldsx.document import Document
from ldsx.gpu.arguments import Argument, as_user_knows, describe_arguments, grid_of
from ldsx.gpu.results import Device, Facts
from ldsx.gpu.settings import RunSettings
from ldsx.hardware.code_objects import Metadata, read_metadata
from ldsx.hardware.targets import CHIP_NAMES, Target, find_target, occupancy
from ldsx.kernels.kernel import Kernel, Parameter
from ldsx.steps.lowering import code_object as objects
from ldsx.steps.lowering.plan import choose_toolchain
from ldsx.steps.lowering.resources import waves_allowed
from ldsx.syntax.source import read_bytes
from ldsx.syntax.types import align_up

# Each quarter of an SM has 512 registers per lane, which it hands out in eights.
_SM_REGISTERS, _SM_REGISTER_GRANULE = 512, 8


@record()
class CompiledKernel:
    document: Document
    kernel: Kernel
    code: bytes
    symbol: str
    parameters: tuple[Parameter, ...]
    metadata: Metadata
    verdict: KernelVerdict | None = None
    """None where nothing checked it."""


def compile_kernel(
    document: Document,
    kernel: Kernel,
    settings: RunSettings | None = None,
    token: CancelToken | None = None,
) -> tuple[bytes, Facts]:
    """A loadable code object (PTX for NVIDIA) that holds only what this kernel needs."""
    built = build(document, kernel, settings or RunSettings(), token or CancelToken())
    return built.code, facts_of(built)


def list_arguments(
    document: Document,
    kernel: Kernel,
    settings: RunSettings | None = None,
    token: CancelToken | None = None,
) -> tuple[Argument, ...]:
    """The kernel's arguments in order, each with its default fill.

    This is instant, unless lowering is what gives the kernel its arguments, as for a `gpu.launch`.
    Then it compiles, and raises as `run_kernel` does.
    """
    parameters = as_user_knows(kernel, kernel.parameters)
    if kernel.host or not parameters:
        parameters = build(
            document, kernel, settings or RunSettings(), token or CancelToken()
        ).parameters
    return describe_arguments(kernel, parameters)


def warm_compiler(kernel: Kernel, settings: RunSettings) -> None:
    """Start loading the compiler. If there is none, compiling will say so."""
    with contextlib.suppress(LdsxError):
        choose_toolchain(settings.opt, kernel).warm()


def build(
    document: Document,
    kernel: Kernel,
    settings: RunSettings,
    token: CancelToken,
    newest_version: int | None = None,
) -> CompiledKernel:
    own = kernel.options.own_launch
    if own and own.code and own.chip == kernel.target.name and settings.pipeline is None:
        code, parameters = read_bytes(own.code), as_user_knows(kernel, kernel.parameters)
        return CompiledKernel(
            document, kernel, code, kernel.name, parameters, _own_metadata(code, own.code, kernel)
        )
    made = objects.compile_kernel(
        document,
        kernel,
        pipeline=settings.pipeline,
        opt=settings.opt,
        token=token,
        newest_version=newest_version,
    )
    if made.chip != kernel.target.name:  # the user's pipeline attached its own
        kernel = kernel.with_options(Options(made.chip))
    metadata = read_metadata(made.data, made.symbol)
    parameters = as_user_knows(kernel, made.parameters)
    return CompiledKernel(document, kernel, made.data, made.symbol, parameters, metadata)


def _own_metadata(code: bytes, path: str, kernel: Kernel) -> Metadata:
    try:
        return read_metadata(code, kernel.name)
    except Exception:  # a damaged file can raise anything in the ELF reader
        raise LdsxError(f"{path} is not a code object that holds @{kernel.name}") from None


def facts_of(built: CompiledKernel, device: Device | None = None) -> Facts:
    kernel, metadata = built.kernel, built.metadata
    target, dynamic = kernel.target, kernel.dynamic_bytes
    if dynamic is None and not built.document.analysis(kernel).layout.uses_dynamic:
        dynamic = 0
    # PTX and generic code run on several chips, whose limits ldsx may not know.
    chip: Target | None = target
    if device and (target.members or not target.is_amd):
        chip = find_target(device.chip) if device.chip in CHIP_NAMES else None
    allowed = _waves_allowed(built, chip, metadata.static_bytes + (dynamic or 0)) if chip else {}
    waves = min(allowed.values(), default=None)
    tightest = [name for name, most in allowed.items() if most == waves]
    return Facts(
        file=kernel.file,
        kernel=kernel.name,
        target=target.name,
        target_assumed=kernel.target_assumed,
        grid=grid_of(kernel),
        block=kernel.block,
        block_assumed=kernel.block_assumed,
        code_bytes=len(built.code),
        static_bytes=metadata.static_bytes,
        dynamic_bytes=dynamic,
        limit_bytes=(device and device.lds_limit) or target.limit,
        vector_registers=metadata.vector_registers,
        scalar_registers=metadata.scalar_registers,
        spills=metadata.spills,
        scratch_bytes=metadata.scratch_bytes,
        waves_per_simd=waves,
        limited_by=("wave slots",) if "wave slots" in tightest else tuple(tightest),
        verdict=built.verdict.verdict if built.verdict else None,
        reasons=built.verdict.reasons if built.verdict else (),
    )


def _waves_allowed(built: CompiledKernel, target: Target, lds_bytes: int) -> dict[str, int]:
    threads = built.kernel.threads
    vector, scalar = built.metadata.vector_registers, built.metadata.scalar_registers
    if vector is not None and scalar is not None:
        wave = built.metadata.wave or target.wave
        return dict(waves_allowed(target, lds_bytes, threads, vector, scalar, wave))
    allowed = {
        "LDS": occupancy(target, lds_bytes, threads).waves_per_simd,
        "wave slots": occupancy(target, 0, threads).waves_per_simd,
    }
    if vector:
        allowed["registers"] = _SM_REGISTERS // align_up(vector, _SM_REGISTER_GRANULE)
    return allowed
