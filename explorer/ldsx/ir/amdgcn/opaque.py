"""Results that ldsx does not compute. It still knows which values they are a function of."""

from __future__ import annotations

import re

from ldsx.ir.amdgcn.graph import Node, words_type
from ldsx.ir.amdgcn.sources import PLAIN_MODIFIERS, source_word
from ldsx.ir.amdgcn.steps import Step
from ldsx.ir.payloads import Arithmetic, MatrixProduct
from ldsx.syntax.amdgcn.operands import VCC, Register
from ldsx.syntax.types import Scalar, Vector

_MATRIX = re.compile(r"v_(mfma|wmma)_(?:scale\d*_)?([a-z]+)(\d+)_(\d+)x(\d+)x")
_NOT_A_FUNCTION = re.compile(r"s_(?:get|mem|sendmsg|barrier|alloc|swappc|call)|v_(?:prng|interp)")
_CROSSES_LANES = re.compile("mma|mfma|lane|permute|swizzle")
_MORE_THAN_A_HALF = re.compile("pk|pack|mfma|wmma|dot|mix")


def has_half_result(name: str) -> bool:
    widths = re.findall(r"_b?[fiub](\d+)", name)
    return widths[:1] == ["16"] and not _MORE_THAN_A_HALF.search(name)


def opaque_result(step: Step, destination: Register | None, offset: int = 0) -> Node:
    """A word of its destination, or with none a condition."""
    instruction, graph = step.instruction, step.graph
    name, bits = instruction.name, 32 if destination else 1
    if not step.context.with_data or _NOT_A_FUNCTION.match(name):
        return step.unknown(bits)
    count, sources = destination.count if destination else 1, _all_sources(step, destination)
    given = instruction.modifiers.items()
    modifiers = (f"{k}:{v}" for k, v in given if k == "op_sel" or k not in PLAIN_MODIFIERS)
    function = " ".join([name, *modifiers])
    if matrix := _MATRIX.match(name):
        product = _matrix_product(step, matrix, count)
        whole = graph.node("amdgcn.matrix", product, sources, uniform=False, name=function)
    elif _CROSSES_LANES.search(name):
        sources += (step.masks.node(step.exec).resized(32),)
        whole = graph.node("amdgcn.across_lanes", None, sources, bits, False, function)
    else:
        whole = graph.node("amdgcn.opaque", Arithmetic(function, words_type(count)), sources, bits)
    return graph.element(whole, offset) if count > 1 else whole


def _all_sources(step: Step, destination: Register | None) -> tuple[Node, ...]:
    instruction, name = step.instruction, step.instruction.name
    operands = [*instruction.sources]
    if destination and instruction.form.keeps_destination:
        operands.append(destination)
    sources = [
        step.graph.vector([source_word(step, number, each, word) for word in range(each.count)])
        if isinstance(each, Register)
        else step.word(each)
        for number, each in enumerate(operands)
    ]
    if name.endswith("f16") and not _MORE_THAN_A_HALF.search(name):
        sources = [each & 0xFFFF for each in sources]
    if name.startswith("v_div_fmas"):
        sources.append(step.masks.node(step.lanes(Register(VCC))))
    return (*sources,)


def _matrix_product(step: Step, matrix: re.Match[str], count: int) -> MatrixProduct:
    family, letters, bits, rows, columns = matrix.groups()
    # These move data between lanes, but for the instructions in which they choose formats.
    keys = () if "f8f6f4" in step.instruction.name else ("cbsz", "abid", "blgp")
    is_plain = bits == "32" and not any(map(step.instruction.modifiers.get, keys))
    return MatrixProduct(
        "mfma" if family == "mfma" else "wmma",
        int(rows),
        int(columns),
        (0, 1, 2),
        Vector((count,), Scalar(letters + bits, int(bits))),
        (int(not is_plain),),
    )
