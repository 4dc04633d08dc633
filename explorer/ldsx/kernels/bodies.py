"""What one function, or one `gpu.launch`, says by itself. Cached on its op across edits."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from ldsx.ir.memory_ops import CALLS, direct_load, is_direct_load, meaning_of
from ldsx.kernels.buffers import (
    Buffer,
    declares_buffer,
    local_buffer,
    signature_buffers,
    signature_of,
)
from ldsx.kernels.constants import with_constants
from ldsx.kernels.launches import LAUNCHES, Launch, read_launch
from ldsx.kernels.usage import Usage, Uses
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.ops import Op

ADDRESS_OF = ("llvm.mlir.addressof", "memref.get_global")
IREE_BUFFER = "__shared_memory__"

_KERNEL_MARK = re.compile(
    r"\b(?:rocdl|nvvm|gpu)\.kernel\b|(?<![\w%@.$\"-])kernel(?![\w.$-])|cuda_proc<(?:grid_)?global>"
    r"|\b(?:amdgpu|ptx)_kernelcc\b|known_block_size|\bworkgroup_size\s*="
)
_ABSTRACT = (
    (
        re.compile(r"tt\.func|(?:ttg|triton_gpu)\.local_alloc"),
        "Triton has not placed its LDS yet: open the LLVM-dialect dump (after "
        "convert-triton-amdgpu-to-llvm, with MLIR_ENABLE_DUMP=1) or the .llir",
    ),
    (
        re.compile(r"fly\.(?:make_ptr|get_dyn_shared)"),
        "FlyDSL has not placed its LDS yet: open a stage after convert-fly-to-rocdl "
        "(FLYDSL_DUMP_IR=1 writes them)",
    ),
    (
        re.compile(r"bufferization\.alloc_tensor|(?:iree_tensor_ext|flow)\.dispatch\.tensor\.load"),
        "this function still works on tensors: open a dump from after bufferization",
    ),
)


def body_of(op: Op, aliases: Aliases) -> Body:
    if op.memo is None or op.memo[Body].aliases is not aliases:
        op.memo = {Body: Body(op, aliases)}
    body: Body = op.memo[Body]
    return body


class Body:
    def __init__(self, op: Op, aliases: Aliases) -> None:
        self.op = op
        self.aliases = aliases
        self.symbol = op.symbol
        self.ops = _own_ops(op)
        """Its ops in text order, without those inside a `gpu.launch`."""
        self.names = {inner.name for inner in self.ops}
        self.signature = signature_of(op, aliases)
        self.marked = op.name == "gpu.launch" or bool(_KERNEL_MARK.search(op.body))
        """The IR says that it is a kernel."""

    def named(self, *names: str) -> list[Op]:
        return [] if self.names.isdisjoint(names) else [op for op in self.ops if op.name in names]

    @cached_property
    def meanings(self) -> set[str]:
        calls = self.named("llvm.call", "llvm.call_intrinsic")
        return self.names.union(map(meaning_of, calls))

    @cached_property
    def called(self) -> list[str]:
        return list(dict.fromkeys(op.symbol for op in self.named(*CALLS) if op.symbol))

    @cached_property
    def addressed(self) -> dict[str, list[Op]]:
        """The globals and functions whose address it takes, with the ops that take it."""
        found: dict[str, list[Op]] = {}
        for op in self.named(*ADDRESS_OF):
            if op.results and (symbol := op.symbol):
                found.setdefault(symbol, []).append(op)
        return found

    @cached_property
    def launches(self) -> list[Launch]:
        if self.names.isdisjoint(LAUNCHES):
            return []
        folded = with_constants(self.ops, self.aliases)
        return [read_launch(op, known) for op, known in folded if op.name in LAUNCHES]

    @cached_property
    def buffers(self) -> list[Buffer]:
        """Its attributions, LDS parameters and allocations."""
        found = signature_buffers(self.op, self.signature, self.aliases)
        makers = set(self.named(*filter(declares_buffer, self.names)))
        if any(op.operands for op in makers):
            sites = with_constants(self.ops, self.aliases)
        else:
            sites = ((op, {}) for op in self.ops)
        made = (local_buffer(op, self.aliases, known) for op, known in sites if op in makers)
        found += filter(None, made)
        static = [buffer for buffer in found if buffer.kind == "static"]
        symbols = [f"__wg_{self.symbol}_{index}" for index in range(len(static))]
        if "hal.interface.binding.subspan" in self.names:
            # IREE moves each allocation that follows control flow to the front, and then names
            # them from the last back.
            early = set(takewhile(lambda op: not op.regions, self.ops))
            late = [buffer for buffer in reversed(static) if buffer.op not in early]
            static = [*late, *(buffer for buffer in static if buffer.op in early)]
            symbols = [
                *(f"{IREE_BUFFER}_{n}" for n in reversed(range(len(static) - 1))),
                IREE_BUFFER,
            ]
        named = dict(zip(static, symbols, strict=False))
        return [replace(b, symbol=named[b]) if b in named else b for b in found]

    @cached_property
    def transfer_sizes(self) -> set[int]:
        """The bytes for each lane of its wave-based direct loads."""
        sizes: set[int | None] = set()
        if any(map(is_direct_load, self.meanings)):
            for op, known in with_constants(self.ops, self.aliases):
                if (load := direct_load(op, self.aliases)) and not load.per_lane:
                    sizes.add(known.get(load.size) if isinstance(load.size, str) else load.size)
        return {size for size in sizes if size}

    @cached_property
    def abstract(self) -> str | None:
        """Why its LDS cannot be mapped at this stage of lowering, and what to open instead."""
        for pattern, advice in _ABSTRACT:
            ops = [self.op] if pattern.fullmatch(self.op.name) else []
            ops += self.named(*filter(pattern.fullmatch, self.names))
            if any(not op.name.startswith("fly.") or "shared" in op.text for op in ops):
                return advice
        return None

    @cached_property
    def op_set(self) -> set[Op]:
        return set(self.ops)

    @cached_property
    def definers(self) -> dict[str, list[Op]]:
        """The ops that define each name: several, where sibling regions reuse it."""
        found: dict[str, list[Op]] = {}
        for op in self.ops:
            for name in op.results:
                found.setdefault(name, []).append(op)
        return found

    @cached_property
    def uses(self) -> Uses:
        return Uses(self.ops)

    def usage_of_global(self, symbol: str) -> Usage:
        usage = Usage.NONE
        for op in self.addressed.get(symbol, ()):
            usage |= self.uses.usage(op.results[0])
        return usage

    @cached_property
    def inlined(self) -> bool:
        # Lowering a func.func keeps only the attributes that have the `llvm.` prefix.
        prefix = "" if self.op.name == "llvm.func" else r"llvm\."
        kept = rf'(?<![\w.]){prefix}(?:no_inline\b|passthrough\s*=[^=]*"noinline")'
        return not re.search(kept, self.aliases.expand(self.op.body))


def _own_ops(op: Op) -> list[Op]:
    found: list[Op] = []
    for inner in op.children():
        found.append(inner)
        if inner.regions and inner.name != "gpu.launch":
            found += _own_ops(inner)
    return found
