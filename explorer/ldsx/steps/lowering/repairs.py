"""ldsx's own steps: text edits that make upstream's passes give right code for any kernel."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from ldsx.base.edits import Edit
from ldsx.base.errors import RejectedError
from ldsx.base.records import record
from ldsx.kernels.kernel import Kernel
from ldsx.syntax import brackets
from ldsx.syntax.ops import Op
from ldsx.syntax.types import WORKGROUP, MemRef
from ldsx.toolchain.cut import ancestors
from ldsx.toolchain.respelling import respellings

_BLOCK_ATTRIBUTES = (
    *("gpu.known_block_size", "nvvm.reqntid", "nvvm.maxntid", "rocdl.reqd_work_group_size"),
    *("rocdl.flat_work_group_size", "rocdl.max_flat_work_group_size"),
)


@record()
class Repair:
    name: str
    summary: str
    edits: Callable[[Kernel], Iterator[Edit]]
    """From the kernel as the step before left it. Raises RejectedError if it cannot be done."""
    needs_print: bool = True
    """It expects text that the compiler printed, in custom syntax with one op to a line."""
    needs_bodies: bool = True
    """If not, the kernel that it is given has had the ops of its functions taken out."""


def _respell(kernel: Kernel) -> Iterator[Edit]:
    return respellings(kernel.tree, kernel.tree.walk(), kernel.body.aliases)


def _wrap(kernel: Kernel) -> Iterator[Edit]:
    path = ancestors(kernel.module)
    top = next((m for m in path if m.op and m.op.name == "builtin.module"), None)
    home = kernel.module.op
    for module in path:
        if (
            module.op
            and module is not top
            and not (module.op is home and home.name == "gpu.module")
        ):
            yield from unwrapped(kernel, module.op)
    if not kernel.host and not (home and home.name == "gpu.module"):
        yield from enclosed(kernel, "gpu.module @kernels {", "}")


def unwrapped(kernel: Kernel, module: Op) -> Iterator[Edit]:
    start, end = kernel.tree.extent(module)
    yield Edit(start, start + len(module.text))
    yield Edit(kernel.tree.offset(module.tails[-1]) if module.tails else end, end)


def enclosed(kernel: Kernel, opening: str, closing: str) -> Iterator[Edit]:
    """Put the ops of the kernel's module inside new ones. Aliases among them move ahead."""
    tree, ops = kernel.tree, kernel.module.ops
    start, end = tree.offset(ops[0]), tree.extent(ops[-1])[1]
    for alias in kernel.module.chunk.definitions:
        if start < (at := tree.offset(alias.span)) < end:
            yield Edit(start, start, alias.span.text + "\n", source=at)
            yield Edit(at, at + len(alias.span.text))
    yield Edit(start, start, opening + "\n")
    yield Edit(end, end, "\n" + closing)


def _drop_target(kernel: Kernel) -> Iterator[Edit]:
    if (op := kernel.module.op) and (found := re.search(r" \[(?=#)", op.text)):
        start = kernel.tree.offset(op)
        yield Edit(start + found.start(), start + brackets.group_end(op.text, found.end() - 1))


def _set_attributes(kernel: Kernel, values: dict[str, str | None]) -> Iterator[Edit]:
    """An empty value is a unit attribute, and None removes one."""
    head = kernel.op.text.removesuffix("{").rstrip()
    entries: list[str] = []
    for mark, depth in brackets.marks(head):
        if mark[0] == "{" and depth == 1 and head.endswith(" attributes ", 0, mark.start()):
            head, entries = head[: mark.start() - 12], brackets.split(head[mark.end() : -1])
            break
    entries = [entry for entry in entries if entry.partition(" =")[0].strip('"') not in values]
    entries += [f"{key} = {v}" if v else key for key, v in values.items() if v is not None]
    start = kernel.tree.offset(kernel.op)
    yield Edit(start, start + len(kernel.op.text), f"{head} attributes {{{', '.join(entries)}}} {{")


def _set_block_size(kernel: Kernel) -> Iterator[Edit]:
    sizes = f"array<i32: {', '.join(map(str, kernel.block))}>"
    values: dict[str, str | None] = dict.fromkeys(_BLOCK_ATTRIBUTES)
    if kernel.op.name == "gpu.func":
        values["known_block_size"] = sizes
    elif kernel.op.name != "llvm.func":
        values["gpu.known_block_size"] = sizes
    elif kernel.target.is_amd:
        values["rocdl.reqd_work_group_size"] = sizes
        values["rocdl.flat_work_group_size"] = f'"{kernel.threads},{kernel.threads}"'
    else:
        values["nvvm.reqntid"] = sizes
    return _set_attributes(kernel, values)


def returns_values(kernel: Kernel) -> bool:
    signature = kernel.body.aliases.attribute(kernel.op, "function_type") or kernel.op.body
    results = brackets.split(signature, "->")[1:]
    return bool(results) and not results[0].startswith("()")


def _mark_kernel(kernel: Kernel) -> Iterator[Edit]:
    yield from _set_attributes(
        kernel, {"rocdl.kernel" if kernel.target.is_amd else "nvvm.kernel": ""}
    )
    # A func.func is given a wrapper for C callers, and nothing may call a kernel.
    if wrapper := kernel.module.by_symbol.get(f"_mlir_ciface_{kernel.name}"):
        yield Edit(*kernel.tree.extent(wrapper.op))


def _allocs_to_globals(kernel: Kernel) -> Iterator[Edit]:
    tree = kernel.tree
    for body in kernel.module.functions:
        before = tree.offset(body.op)
        indent = " " * (tree.position(before)[1] - 1)
        for buffer in body.buffers:
            if buffer.kind == "private" or not buffer.op.name.startswith("memref.alloc"):
                continue
            if buffer.op.operands:
                raise RejectedError(
                    "LDS cannot be allocated with a run-time size: give memref.alloc a constant "
                    "shape, or view gpu.dynamic_shared_memory"
                )
            type = buffer.op.types[-1]
            align = f" {{alignment = {buffer.declared_align} : i64}}" * bool(buffer.declared_align)
            symbol = f'@"{buffer.symbol or f"__wg_{body.symbol}_{buffer.name}"}"'
            declaration = f'memref.global "private" {symbol} : {type} = uninitialized{align}'
            start, end = tree.extent(buffer.op)
            yield Edit(before, before, f"{declaration}\n{indent}", source=start)
            yield Edit(start, end, f"{buffer.value} = memref.get_global {symbol} : {type}")
        for op in body.named("memref.dealloc"):
            freed = body.aliases.last_type(op)
            if isinstance(freed, MemRef) and freed.space == WORKGROUP:
                yield Edit(*tree.extent(op))


def _external_dynamic_lds(kernel: Kernel) -> Iterator[Edit]:
    for buffer in kernel.module.globals.values():
        head = re.match(r"llvm\.mlir\.global (?:internal|private) ([^(]*)\(.*?\)", buffer.op.text)
        if buffer.kind == "dynamic" and head:
            start, end = kernel.tree.extent(buffer.op)
            rest = buffer.op.text[head.end() :].removesuffix(" {")
            yield Edit(start, end, f"llvm.mlir.global external {head[1]}(){rest}")


RESPELL = Repair(
    "ldsx-respell", "Rewrites older MLIR syntax for the embedded compiler", _respell, False
)
WRAP = Repair("ldsx-wrap-in-gpu-module", "Puts the kernel where GPU passes find it", _wrap, False)
DROP_TARGET = Repair(
    "ldsx-drop-target",
    "Removes the file's own targets, to compile for one chip",
    _drop_target,
    needs_bodies=False,
)
ALLOCS_TO_GLOBALS = Repair(
    "ldsx-workgroup-alloc-to-global",
    "Turns workgroup allocations into globals; upstream would call malloc, or reserve nothing",
    _allocs_to_globals,
)
EXTERNAL_DYNAMIC_LDS = Repair(
    "ldsx-external-dynamic-lds",
    "Makes the dynamic LDS global external; LLVM drops and reorders accesses to an internal one",
    _external_dynamic_lds,
    needs_bodies=False,
)
SET_BLOCK_SIZE = Repair(
    "ldsx-set-block-size",
    "Compiles for the block that the kernel is launched with",
    _set_block_size,
)
MARK_KERNEL = Repair(
    "ldsx-mark-kernel", "Makes the function an entry point, since only those get LDS", _mark_kernel
)
REPAIRS = {
    repair.name: repair
    for repair in (
        *(RESPELL, WRAP, DROP_TARGET, SET_BLOCK_SIZE),
        *(ALLOCS_TO_GLOBALS, EXTERNAL_DYNAMIC_LDS, MARK_KERNEL),
    )
}
"""A pipeline may name these among its passes."""
