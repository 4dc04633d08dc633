"""GPU code that MLIR carries in a form which ldsx does not read: binaries, and SPIR-V."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ldsx.syntax.mlir.symbols import defined_symbol
from ldsx.syntax.ops import SYMBOL, Op
from ldsx.syntax.tree import Tree

_BINARIES = ("gpu.binary", "hal.executable.binary")
_SPIRV_FUNCTIONS = ("spirv.func", "spv.func")
_HINTS = (".binary", "Workgroup>")
_IN_WORKGROUP = r",\s*Workgroup>"
_NAMED_INSIDE = r'(?:\.amdhsa_kernel |\.entry |kernel_metadata<")([\w$.]+)'
_NO_CODE = r'[\s,=]""\s*>\s*[,\]]'
_LAUNCH = rf"launch_func\b[^@]*+({SYMBOL})::({SYMBOL})"

_COMPILED = "it is already compiled, and ldsx reads a code object only as a file of its own"
_SPIRV = "it is in the SPIR-V dialect, which ldsx does not read"


def sealed_kernels(tree: Tree) -> Iterator[tuple[str, Op, str]]:
    """Each one's name, the op that holds it, and why it is not read."""
    if tree.language != "mlir" or not any(hint in tree.text for hint in _HINTS):
        return
    for chunk in tree.chunks:
        launched: dict[str, list[str]] = {}
        for binary, kernel in re.findall(_LAUNCH, tree.text[chunk.start : chunk.end]):
            launched.setdefault(binary, []).append(kernel)
        in_alias = any(re.search(_IN_WORKGROUP, each.value) for each in chunk.definitions)
        for op in _declared(chunk.ops):
            if op.name not in (*_BINARIES, *_SPIRV_FUNCTIONS):
                continue
            symbol, text = defined_symbol(op) or op.name, tree.text[slice(*tree.extent(op))]
            if 0 < text.count("#gpu.object<") == len(re.findall(_NO_CODE, text)):
                continue  # every object is empty, as in tests of host code: nothing goes unread
            if op.name in _BINARIES:
                names = [*re.findall(_NAMED_INSIDE, text), *launched.get(symbol, ())] or [symbol]
                advice = f"{_COMPILED}; open the IR from before {op.name} was made"
                yield from ((name, op, advice) for name in dict.fromkeys(map(_bare, names)))
            elif op.regions and (in_alias or re.search(_IN_WORKGROUP, text)):
                yield _bare(symbol), op, f"{_SPIRV}; open the IR from before that conversion"


def _declared(ops: list[Op]) -> Iterator[Op]:
    for op in ops:
        yield op
        if op.regions and not op.is_function:
            yield from _declared(list(op.children()))


def _bare(symbol: str) -> str:
    return symbol.removeprefix("@").strip('"')
