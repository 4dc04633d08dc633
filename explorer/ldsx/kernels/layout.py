"""Where each buffer lands: a prediction of LLVM's optimiser and of AMDGPULowerModuleLDS."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from ldsx.kernels.bodies import IREE_BUFFER, Body
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.modules import Module
from ldsx.kernels.usage import Usage
from ldsx.syntax.types import align_up, alignment_of

_NVIDIA_DYNAMIC_ALIGN = 16
_ADDRESS_SPACE = 1 << 32
_DROPPED = {Usage.NONE: "never used", Usage.READ: "never written", Usage.WRITTEN: "never read"}


@dataclass(frozen=True, slots=True)
class Layout:
    offsets: dict[Buffer, int]
    """Of the static buffers that stay, and of the dynamic ones, which all share one."""
    dropped: dict[Buffer, str]
    """Static buffers that the optimiser removes, and why."""
    static_bytes: int | None
    """`group_segment_fixed_size`, which includes the padding before the dynamic region."""
    dynamic_offset: int | None
    uses_dynamic: bool
    unknown: str | None = None
    """Why there is no layout."""


def lay_out(kernel: Kernel) -> Layout:
    usage = {b: usage_of(kernel, b) for b in kernel.buffers if b.kind in ("static", "dynamic")}
    dynamic = [b for b in usage if b.kind == "dynamic" and usage[b]]
    uses_dynamic = bool(dynamic or kernel.triton_bytes)
    dropped = {b: _DROPPED[how] for b, how in usage.items() if _is_dropped(kernel, b, how)}
    kept = [b for b in usage if b.kind == "static" and b not in dropped]
    unsized = next((b for b in kept if b.size is None), None)
    abstract = next(filter(None, (body.abstract for body in kernel.bodies)), None)
    if abstract and kernel.triton_bytes is None:
        return Layout({}, {}, None, None, False, abstract)
    if unsized:
        reason = f"the size of {unsized.label} is not a constant that ldsx can work out"
        return Layout({}, dropped, None, None, uses_dynamic, reason)
    dynamic_align = max((buffer.align for buffer in dynamic), default=1)
    if kernel.target.is_amd:
        offsets, end = _amd_offsets(kernel, kept)
    else:
        offsets, end = _declaration_order(kept)
        dynamic_align = max(dynamic_align, _NVIDIA_DYNAMIC_ALIGN) if dynamic else 1
    end = align_up(end, dynamic_align)
    offsets |= dict.fromkeys(dynamic, end)
    offsets = {buffer: at for buffer, at in offsets.items() if at < _ADDRESS_SPACE}
    return Layout(offsets, dropped, end, end if uses_dynamic else None, uses_dynamic)


def usage_of(kernel: Kernel, buffer: Buffer) -> Usage:
    """How a buffer is used. For a global, that is by the whole module, once this kernel does."""
    if buffer.value:
        return kernel.body_with(buffer.op).uses.usage(buffer.value)
    usage = Usage.NONE
    for body in kernel.bodies:
        usage |= body.usage_of_global(buffer.name)
    for body in kernel.module.addressed_by[buffer.name]:
        if usage not in (Usage.READ, Usage.WRITTEN):
            break
        usage |= body.usage_of_global(buffer.name)
    return usage


def _is_dropped(kernel: Kernel, buffer: Buffer, usage: Usage) -> bool:
    # A fragment is not compiled as it stands, so all that it declares is shown.
    if buffer.kind != "static" or not (kernel.body.marked or kernel.launches):
        return False
    # LLVM IR goes to the back end as it is; MLIR's serializer optimises first.
    optimised = not (buffer.external or kernel.module.is_llvm_ir)
    return usage in _DROPPED if optimised else not usage


def _amd_offsets(kernel: Kernel, kept: list[Buffer]) -> tuple[dict[Buffer, int], int]:
    common = _module_struct(kernel.module) if kernel.callees else []
    if set(common).isdisjoint(_behind_calls(kernel.module, kernel.body)):
        common = []
    offsets, end = pack(common)
    if own := [buffer for buffer in kept if buffer not in offsets]:
        base = align_up(end, max(map(_raised_alignment, own)))
        inner, size = pack(own)
        offsets |= {buffer: base + offset for buffer, offset in inner.items()}
        end = base + size
    return offsets, end


def _raised_alignment(buffer: Buffer) -> int:
    size = 16 if buffer.symbol.startswith(IREE_BUFFER) else buffer.size or 0  # IREE aligns to 16
    natural = 16 if size > 8 else 8 if size > 4 else 4 if size > 2 else size
    return max(buffer.align, natural) if buffer.defined else buffer.align


def pack(buffers: Iterable[Buffer]) -> tuple[dict[Buffer, int], int]:
    """LLVM's struct packing: least padding, then most aligned, then largest, then by name."""
    queues: dict[int, list[Buffer]] = defaultdict(list)
    for buffer in reversed(sorted(buffers, key=lambda b: (-(b.size or 0), b.symbol))):  # noqa: C413
        queues[_raised_alignment(buffer)].append(buffer)
    offsets: dict[Buffer, int] = {}
    planned = end = 0
    while queues:
        alignment = min(queues, key=lambda each: (-planned % each, -each))
        buffer = queues[alignment].pop()
        if not queues[alignment]:
            del queues[alignment]
        padding = -planned % alignment
        planned += padding + (buffer.size or 0)
        # The struct's own field alignment wins where the declared one is smaller.
        offsets[buffer] = align_up(end + padding, alignment_of(buffer.type))
        end = offsets[buffer] + (buffer.size or 0)
    return offsets, align_up(end, max((alignment_of(b.type) for b in offsets), default=1))


def _declaration_order(buffers: list[Buffer]) -> tuple[dict[Buffer, int], int]:
    offsets, end = {}, 0
    for buffer in buffers:
        offsets[buffer] = align_up(end, buffer.align)
        end = offsets[buffer] + (buffer.size or 0)
    return offsets, end


def _behind_calls(module: Module, kernel: Body) -> list[Buffer]:
    """The static globals that a kernel reaches through functions that are not inlined."""
    kept = [f for f in module.callees(kernel) if module.is_llvm_ir or not f.inlined]
    reached = module.globals_of([body for f in kept for body in (f, *module.callees(f))])
    return [buffer for buffer in reached if buffer.kind == "static"]


_module_structs: WeakKeyDictionary[Module, list[Buffer]] = WeakKeyDictionary()


def _module_struct(module: Module) -> list[Buffer]:
    """The globals that LLVM puts at offset 0 of every kernel that reaches them by a call."""
    if module not in _module_structs:
        users: dict[Buffer, set[Body]] = defaultdict(set)
        for kernel in (body for body in module.bodies if body.marked):
            for buffer in _behind_calls(module, kernel):
                users[buffer].add(kernel)
        shared = [buffer for buffer in users if len(users[buffer]) > 1]
        root = max(shared, key=lambda b: (len(users[b]), -(b.size or 0), b.symbol), default=None)
        _module_structs[module] = [b for b in shared if root and users[b] == users[root]]
    return _module_structs[module]
