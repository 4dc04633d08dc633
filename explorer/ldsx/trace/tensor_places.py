"""Where a kernel's tensors lie, and which ops touch them, once it has been traced."""

from __future__ import annotations

from dataclasses import replace

from ldsx.base.tensors import Tensor
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.tensors import TensorWindow, tensors_of


def tensors_by_op(analysis: Analysis) -> dict[Op, list[TensorWindow]]:
    if not analysis.kernel.options.tensors:
        return {}
    return analysis.remember(
        "tensors", lambda: {op: tensors_of(each) for op, each in analysis.accesses.items()}
    )


def placed_tensors(analysis: Analysis) -> list[tuple[Tensor, int]]:
    """Each with the line of its first access, since lowered code declares none of them."""
    kernel = analysis.kernel
    first: dict[str, tuple[int, TensorWindow]] = {}
    for op, windows in tensors_by_op(analysis).items():
        line = kernel.tree.line(op)
        first |= {w.tensor: (line, w) for w in windows if line <= first.get(w.tensor, (line,))[0]}
    placed = []
    for tensor in kernel.options.tensors:
        if tensor.name in first:
            line, window = first[tensor.name]
            placed.append(
                (replace(tensor, offset=window.start, size=window.end - window.start), line)
            )
        elif tensor.offset is not None or not tensor.scratch:
            placed.append((tensor, tensor.line if kernel.abstract else kernel.tree.line(kernel.op)))
    return placed
