"""Giving a launch the dynamic size that its kernel needs."""

from __future__ import annotations

from collections.abc import Iterator

from ldsx.base.edits import Edit, Fix
from ldsx.checks.problems import Problem
from ldsx.checks.rules.dynamic_size import dynamic_need
from ldsx.fixes import editing
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.launches import Launch
from ldsx.syntax.ops import VALUE, Op
from ldsx.trace.analysis import Analysis

_USE = rf"{VALUE}(?:#\d+)?"
_THREADS = r"threads\s*(?:\([^)]*\))?\s*in\s*\([^)]*\)(?:\s*:\s*(?:i32|i64|index))?()"


def resize_launch(analysis: Analysis, problem: Problem) -> Iterator[Fix]:
    kernel, size = analysis.kernel, problem.amount
    if not size or kernel.options.dynamic is not None or not isinstance(problem.place, Op):
        return
    launch = next((each for each in kernel.launches if each.op is problem.place), None)
    if launch:
        edits = _in_place(kernel, launch, size) or _with_new_constant(kernel, launch, size)
    else:
        edits = [
            editing.replace_in(kernel.tree, problem.place, r'\.shared"?\s*=\s*(\d+)', str(size))
        ]
    if all(edits):
        enough = "" if dynamic_need(analysis).exact else ", which its views span"
        yield Fix(
            f"Give the kernel {size} bytes of dynamic LDS{enough}", tuple(filter(None, edits))
        )


def _in_place(kernel: Kernel, launch: Launch, size: int) -> list[Edit | None]:
    """Change a constant that only this launch uses, unless its name spells its value."""
    name = launch.dynamic_value
    hosts = (f for m in (kernel.module, kernel.module.parent) if m for f in m.functions)
    host = next((function for function in hosts if launch.op in function.op_set), None)
    if not (name and host) or str(launch.dynamic_bytes) in name:
        return []
    if sum(op.operands.count(name) for op in host.op.walk()) != 1:
        return []
    definers = host.definers.get(name, [])
    if len(definers) != 1 or not definers[0].name.endswith("constant") or definers[0].generic:
        return []
    return [editing.replace_in(kernel.tree, definers[0], r"constant[\s(]+(\w+)", str(size))]


def _with_new_constant(kernel: Kernel, launch: Launch, size: int) -> list[Edit | None]:
    tree, op = kernel.tree, launch.op
    name = editing.names_for(kernel, op).fresh("lds_bytes")
    constant = editing.integer_constant(size, "i32", editing.is_llvm_dialect(kernel, op))
    edits: list[Edit | None] = [editing.insert_before(tree, op, [f"{name} = {constant}"])]
    if op.generic or op.name == "cuf.kernel_launch":
        opening = r'"\s*\(' if op.generic else "<<<"
        sizes = rf"{opening}(?:\s*{_USE}\s*,){{5}}\s*{_USE}"
        if launch.dynamic_value:
            old = editing.whole_name(launch.dynamic_value)
            return [*edits, editing.replace_in(tree, op, rf"{sizes}[^)>]*?,\s*({old})", name)]
        edits.append(editing.replace_in(tree, op, f"{sizes}()", f", {name}"))
        return edits + (_generic_segment(kernel, op) if op.generic else [])
    if launch.dynamic_value:
        return [
            *edits,
            editing.replace_in(tree, op, rf"dynamic_shared_memory_size\s+({_USE})", name),
        ]
    return [*edits, editing.replace_in(tree, op, _THREADS, f" dynamic_shared_memory_size {name}")]


def _generic_segment(kernel: Kernel, op: Op) -> list[Edit | None]:
    """Count the new operand and give its type, where no token or cluster precedes it."""
    segment = r"operandSegmentSizes = array<i32: 0(?:, 1){6}(?:, 0){3}, (0)"
    signature = op.tails[-1] if op.tails else op
    return [
        editing.replace_in(kernel.tree, op, segment, "1"),
        editing.replace_in(kernel.tree, signature, r": \((?:\w+, ){5}\w+()", ", i32"),
    ]
