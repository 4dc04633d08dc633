"""Integer arithmetic against MLIR's constant folder, for one value and for a lane array."""

import random
import re
from types import SimpleNamespace

import numpy as np
import pytest

from ldsx.ir.dialects import ROWS, row_of_op
from ldsx.ir.integers import BINARY, PREDICATES, wrap
from tests.kernels import mlir_opt

OPS = sorted(
    n
    for row in ROWS
    if row.opcode == "integer"
    for n in row.names.split()
    if n.startswith("arith.")
)
_NO_TYPES = SimpleNamespace(types=())


def _operands(rng, name, bits):
    top = 1 << bits - 1
    a, b = (
        rng.choice([rng.randrange(-top, top), rng.randrange(-9, 9), top - 1, 1 - top]) for _ in "ab"
    )
    if ".sh" in name:
        b %= bits
    return a, b or 3


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_results_equal_the_folders(bits):
    rng = random.Random(bits)
    names = OPS + [f"arith.cmpi {predicate}," for predicate in PREDICATES]
    cases = [(name, *_operands(rng, name, bits)) for name in names for _ in range(12)]
    functions = []
    for index, (name, a, b) in enumerate(cases):
        result = "i1" if "cmpi" in name else f"i{bits}"
        functions.append(f"""func.func @f{index}() -> {result} {{
          %a = arith.constant {a} : i{bits}
          %b = arith.constant {b} : i{bits}
          %r = {name} %a, %b : i{bits}
          return %r : {result}
        }}""")
    folded = mlir_opt("\n".join(functions), "--canonicalize").split("func.func")[1:]
    compared = 0
    for (name, a, b), text in zip(cases, folded, strict=True):
        if text.count("arith.") > 1:
            continue  # the folder leaves a signed overflow alone
        literal = re.search(r"arith\.constant (\S+)", text)[1]
        expected = {"true": -1, "false": 0}[literal] if "cmpi" in name else int(literal)
        function = (
            PREDICATES[name[11:-1]]
            if "cmpi" in name
            else BINARY[row_of_op(name).decode(_NO_TYPES).function]
        )
        width = 1 if "cmpi" in name else bits
        for x, y in (
            (a, b),
            (np.array([a]), b),
            (a, np.array([b])),
            (np.array([a]), np.array([b])),
        ):
            assert wrap(function(x, y, bits), width) == expected, (name, a, b)
        compared += 1
    assert compared > 0.95 * len(cases)
