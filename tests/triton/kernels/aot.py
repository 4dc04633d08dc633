"""Compiles a Triton or Gluon kernel with no GPU and no torch."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental.gluon._runtime import GluonASTSource


def build(kernel, signature, constants, chip="gfx950", **options):
    hints = {
        (at,): [["tt.divisibility", 16]] + [["tt.pointer_range", 32]] * (type[0] == "*")
        for at, (name, type) in enumerate(signature.items())
        if name != "steps"
    }
    kind = GluonASTSource if kernel.is_gluon() else ASTSource
    source = kind(kernel, signature | dict.fromkeys(constants, "constexpr"), constants, hints)
    if chip.startswith("sm_"):
        return triton.compile(source, GPUTarget("cuda", int(chip[3:]), 32), options)
    return triton.compile(source, GPUTarget("hip", chip, 64 if chip[3] == "9" else 32), options)
