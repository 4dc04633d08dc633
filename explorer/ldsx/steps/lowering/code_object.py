"""A loadable code object for one kernel, made by the very steps that `Lowering` shows."""

from __future__ import annotations

from dataclasses import dataclass

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.document import Document
from ldsx.kernels.kernel import Kernel, Parameter
from ldsx.steps.lowering.lowering import Lowering
from ldsx.steps.source_names import outlined_parameters
from ldsx.toolchain.linker import NO_LINKER, find_toolkit


@dataclass(frozen=True, slots=True)
class CodeObject:
    data: bytes
    """An ELF for AMD; PTX text, which the driver compiles, for NVIDIA."""
    symbol: str
    chip: str
    parameters: tuple[Parameter, ...]
    """The kernel's own; for a `gpu.launch`, the values that it captures, in the order passed."""
    bare_pointers: bool
    """A memref is one pointer. Otherwise it is two pointers, an offset, sizes and strides."""
    toolchain: str


def compile_kernel(
    document: Document,
    kernel: Kernel,
    *,
    pipeline: str | None = None,
    opt: str | None = None,
    token: CancelToken | None = None,
    newest_version: int | None = None,
) -> CodeObject:
    """Compile for `kernel.target` and, unless it is assumed, for exactly `kernel.block`.

    Override either with `kernel.with_options(...)`. A pipeline that stops short of ISA is
    finished by the default one. An AMD object has the version that the IR or the pipeline states,
    else 5, and at most `newest_version`; a generic target needs 6. Raises RejectedError if the
    compiler fails, LdsxError if there is no compiler or linker, and Cancelled after a cancel.
    """
    if kernel.target.is_amd and not find_toolkit().linker:
        raise LdsxError(NO_LINKER)
    lowering = Lowering(
        document, kernel, pipeline=pipeline, opt=opt, token=token, newest_version=newest_version
    ).completed()
    data, chip = lowering.link()
    parameters = kernel.parameters
    if kernel.host or not parameters:  # outlining, or IREE's bindings, give it parameters
        steps = map(lowering.succeeded, range(lowering.plan.backend_input + 1))
        step = next(
            (s for s in steps if s.kernel and not s.kernel.host and s.kernel.parameters), None
        )
        if step and step.kernel:
            parameters = (
                outlined_parameters(step, kernel) if kernel.host else step.kernel.parameters
            )
    bare = lowering.plan.bare_pointers
    return CodeObject(data, lowering.symbol, chip, parameters, bare, lowering.toolchain_name)
