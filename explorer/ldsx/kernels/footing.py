"""Telling, with no analysis, that an edit has neither changed nor moved a kernel's findings."""

from __future__ import annotations

from collections.abc import Iterable

from ldsx.kernels.configuration import run_line_chip
from ldsx.kernels.kernel import Kernel
from ldsx.kernels.modules import Module
from ldsx.syntax.ops import Op

Footing = list[object]


class Footings:
    """Of the kernels of one snapshot. A footing holds no tree, so it may outlive that."""

    def __init__(self) -> None:
        self._of_modules: dict[Module, Footing] = {}

    def of(self, kernel: Kernel) -> Footing | None:
        """All that its check rests on. None where a syntax error has a say."""
        bodies, module = kernel.bodies, kernel.module
        names = [name for body in bodies for name in (*body.addressed, *body.called)]
        if kernel.tree.flaws and (names or kernel.is_broken):
            return None
        if module not in self._of_modules:
            self._of_modules[module] = _of_module(kernel)
        ops = [each.op for each in bodies] + [each.op for each in kernel.launches]
        ops += [each.op for each in kernel.buffers if each.value is None] if names else ()
        return [
            self._of_modules[module],
            (kernel.name, kernel.options, kernel.launches, kernel.host, bodies),
            _placed(kernel, ops),
            [(module.function_ops.get(name), module.declared.get(name)) for name in names],
            # Whoever else uses a global has a say in where it lies, and in whether it is dropped.
            names and [module.addressed_by.get(each.name) for each in kernel.buffers],
            kernel.callees and module.shared_by_kernels,
        ]


def _of_module(kernel: Kernel) -> Footing:
    module, tree = kernel.module, kernel.tree
    around = [each for each in (module, module.parent) if each]
    exports = [op for each in around for op in each.ops if op.name.endswith(".export")]
    return [
        (kernel.file, kernel.comments.ignored, run_line_chip(tree.text), module.attributes),
        tree.chunks.index(module.chunk),
        module.op and tree.position(tree.offset(module.op)),
        _placed(kernel, exports),
    ]


def _placed(kernel: Kernel, ops: Iterable[Op]) -> list[tuple[Op, int]]:
    return [(op, kernel.tree.line(op)) for op in ops]
