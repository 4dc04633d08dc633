"""Structured ops on memrefs, each of which touches every element of its operands."""

from __future__ import annotations

from ldsx.ir.dialects.shared import permutation, segment_sizes
from ldsx.ir.form import Form, require
from ldsx.ir.payloads import Structured
from ldsx.ir.rows import Row
from ldsx.syntax import brackets

_OVERWRITING = """copy fill transpose broadcast map elementwise add sub mul div div_unsigned max
min powf select abs ceil floor round negf exp log sqrt rsqrt square reciprocal tanh erf""".split()
_ACCUMULATING = """generic reduce matmul batch_matmul batch_reduce_matmul matvec vecmat batch_matvec
batch_vecmat dot mmt4d batch_mmt4d contract""".split()


def _structured(form: Form) -> Structured:
    require(not form.result_count, "it works on tensors")
    for each in brackets.split(form.expand(form.attribute("indexing_maps") or "[]")[1:-1]):
        if each.strip():  # a sum or a constant in a map may leave elements out
            require(None not in permutation(form, each.strip()), "a map has a constant")
    if form.generic:  # some ops have one output, and so no sizes
        inputs = next(iter(segment_sizes(form)), form.operand_count - 1)
    else:
        inputs = form.text.partition("outs(")[0].count("%")
    require(inputs < form.operand_count, "it has no output")
    name = form.name.removeprefix("linalg.")
    return Structured(inputs, name in _ACCUMULATING, name == "copy")


_NAMES = " ".join(f"linalg.{name}" for name in (*_OVERWRITING, *_ACCUMULATING))

ROWS = (
    Row(_NAMES, "structured", _structured, "unknown", flags=None),
    Row("linalg.index", "opaque_value", flags=None),
)
