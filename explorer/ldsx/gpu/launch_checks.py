"""The launch of a kernel: its sizes, and the reasons to refuse it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ldsx.base.errors import LdsxError, RejectedError
from ldsx.base.findings import KernelVerdict
from ldsx.base.options import MAX_THREADS, Dim3, Options
from ldsx.base.settings import setting
from ldsx.document import Document
from ldsx.gpu.arguments import Argument, chosen_launch, grid_of, user_names
from ldsx.gpu.compiled_kernel import CompiledKernel
from ldsx.hardware.code_objects import Metadata
from ldsx.ir.dialects import library_row
from ldsx.ir.payloads import Query
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.ops import integer_in
from ldsx.syntax.types import Scalar

MAX_THREADS_PER_AXIS = 1 << 32

_OF_THE_GRID = {"block_id", "grid_dim", "global_id", "global_size", "hidden_arguments", "packet"}
_SAME_FOR_ANY_BLOCK = {"block_id", "grid_dim", "global_offset"}
_MACHINE_DIALECTS = ("gpu.", "rocdl.", "amdgpu.", "nvvm.", "library.")


def as_launched(kernel: Kernel, fills: Mapping[str, str]) -> Kernel:
    """The kernel with the sizes of one launch, and with the integers that it will be given."""
    signature = (kernel.host or kernel.body).signature
    types = {each.name[1:]: each.type for each in signature.parameters}
    integers = [name for name, t in types.items() if isinstance(t, Scalar) and t.is_integer]
    names, own = user_names(kernel), kernel.options.own_launch
    captured = dict(own.fills if own else ())
    for name, _ in kernel.options.values:  # the user's own pin
        captured.pop(names.get(name, name), None)
    fills = {**captured, **fills}
    numbers = ((name, integer_in(fills.get(names.get(name, name)))) for name in integers)
    given = Options(values=tuple((name, n) for name, n in numbers if n is not None))
    launch = chosen_launch(kernel)
    if launch and len(kernel.launches) > 1:
        fits = launch.block and math.prod(launch.block) <= MAX_THREADS
        block = kernel.stated_block or (launch.block if fits else None)
        given = given.over(kernel.options).over(Options(block=block, dynamic=launch.dynamic_bytes))
    return kernel.with_options(given)


def refuse_faulty(document: Document, kernel: Kernel) -> KernelVerdict:
    """Refuse what `force` overrides: errors from `check`, and a block over the kernel's own.

    A kernel that is not refused may still be `incomplete`, or `faulty` by a warning.
    """
    if kernel.stated_block and kernel.threads > (most := math.prod(kernel.stated_block)):
        raise RejectedError(
            f"the block is too large: {kernel.threads} threads, where @{kernel.name} states {most} "
            f"({setting('force')} compiles it for the larger block)"
        )
    first, last = kernel.tree.line_span(kernel.op)
    report = document.check([kernel])
    errors = [e for e in report.errors if e.kernel or first <= e.line <= last]
    if errors:
        error = errors[0]
        more = f"; `ldsx check` shows {len(errors) - 1} more" * (len(errors) > 1)
        can_force = error.code not in ("lds-overflow", "syntax")
        way_out = f" ({setting('force')} runs it anyway)" * can_force
        raise RejectedError(
            f"{error.file}:{error.line}: {error.code}: {error.message.rstrip('.')}{more}{way_out}"
        )
    [verdict] = report.kernels
    warned = (f"line {each.line}: {each.code}" for each in report.findings if each.is_fault)
    return replace(verdict, reasons=(*warned, *verdict.reasons))


def launch_sizes(built: CompiledKernel, unfilled: Sequence[Argument]) -> Options:
    """The grid, the block and the dynamic size.

    Raises if the launch cannot be made, asking at once for every size and argument that it lacks.
    """
    kernel, launch = built.kernel, chosen_launch(built.kernel)
    # A kernel that never asks which thread or workgroup it is needs only one.
    tells_groups, tells_threads = _sizes_that_matter(kernel)
    grid = grid_of(kernel) or (None if tells_groups else (1, 1, 1))
    block: Dim3 | None = kernel.block
    if kernel.block_assumed:
        block = (launch and launch.block) or (None if tells_threads else (1, 1, 1))
    dynamic = kernel.dynamic_bytes
    _refuse_misfit(kernel, built.metadata, grid or (1, 1, 1), block, dynamic or 0)
    asked = {} if grid else {"the grid": setting("grid", "X,Y,Z")}
    asked |= {} if block else {"the block": setting("block", "X,Y,Z")}
    if dynamic is None and (mapped := built.document.map(kernel)).dynamic:
        touched = (mapped.touched_bytes or 0) - (mapped.dynamic.offset or 0)
        seen = f" (it touches {touched} bytes)" if touched > 0 else ""
        asked[f"the dynamic LDS size{seen}"] = setting("dynamic", "BYTES")
    asked |= {f"%{each.name}": setting("fill", f"{each.name}={each.example}") for each in unfilled}
    if asked:
        raise LdsxError(
            f"@{kernel.name} needs what the file does not give: {', '.join(asked)}; "
            f"add, for example, {' '.join(asked.values())}"
        )
    return Options(None, block, grid, dynamic or 0)


def _refuse_misfit(
    kernel: Kernel, metadata: Metadata, grid: Dim3, block: Dim3 | None, dynamic: int
) -> None:
    name, static, target = f"@{kernel.name}", metadata.static_bytes, kernel.target
    if static + dynamic > target.limit:
        raise RejectedError(
            f"{name} needs {static:,} static + {dynamic:,} dynamic bytes of LDS, over the limit "
            f"of {target.limit:,} on {target.name}"
        )
    if block is None:
        return
    if math.prod(block) > metadata.max_threads:
        raise RejectedError(
            f"the block is too large: {math.prod(block)} threads, where the compiled {name} "
            f"allows {metadata.max_threads}"
        )
    if metadata.required_block not in (None, block):
        raise RejectedError(
            f"the compiled {name} needs the block {metadata.required_block}, not {block}"
        )
    if any(g * b >= MAX_THREADS_PER_AXIS for g, b in zip(grid, block, strict=True)):
        raise RejectedError(f"the grid {grid} is too large: an axis must have under 2^32 threads")


def _sizes_that_matter(kernel: Kernel) -> tuple[bool, bool]:
    """Whether the kernel can tell one workgroup from another, and one thread from another."""
    if kernel.host:  # a gpu.launch has its ids as arguments
        return True, True
    groups = threads = False
    for instr in (each for body in kernel.bodies for each in body.instrs):
        if instr.row.opcode == "call" and (known := library_row(instr.symbol or "")):
            instr = instr.as_row(*known)
        row = instr.row
        if row.opcode in ("query", "launch_data", "count_lanes"):
            query = instr.payload_if(Query)
            groups |= query is None or query.what in _OF_THE_GRID
            threads |= query is None or query.what not in _SAME_FOR_ANY_BLOCK
        elif row.opcode == "shuffle" or row.taint in ("wave", "workgroup", "lanes", "matrix"):
            threads = True
        elif instr.results and not instr.operands:  # it may be an id that ldsx does not know
            is_unknown = row.opcode == "unknown" and instr.name.startswith(_MACHINE_DIALECTS)
            if is_unknown or row.opcode == "assembly":
                return True, True
    return groups, threads
