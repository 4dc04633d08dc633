"""MLIR's own lowering is the oracle: each level of a kernel must touch the same bytes."""

import pytest

from ldsx import Document, Options
from ldsx.steps.lowering.lowering import Lowering
from tests.kernels import CASES, bytes_touched, mlir_opt
from tests.support import EXAMPLES

MEANINGS = sorted(CASES.glob("meanings/*.mlir"))
OTHERS = [CASES / "kernels" / f"{name}.mlir" for name in ("matmul", "reduce", "softmax")]
OTHERS += [EXAMPLES / "direct_load.mlir", EXAMPLES / "pipeline.mlir"]


@pytest.mark.parametrize("path", MEANINGS + OTHERS, ids=lambda path: path.stem)
def test_every_step_touches_the_same_bytes(path):
    document = Document.open(path)
    expected, kernel = bytes_touched(document), document.kernel()
    assert expected
    lowering = Lowering(document, kernel)
    for index in range(1, len(lowering) - 1):
        step = lowering.succeeded(index)
        lowered = Document(step.text, options=Options(kernel.target.name, kernel.block))
        assert not lowered.syntax_errors, lowering.names[index]
        assert bytes_touched(lowered) == expected, lowering.names[index]


@pytest.mark.parametrize("path", MEANINGS + OTHERS, ids=lambda path: path.stem)
def test_generic_syntax_touches_the_same_bytes(path):
    generic = Document(mlir_opt(path.read_text(), "--mlir-print-op-generic"))
    assert bytes_touched(generic) == bytes_touched(Document.open(path))


@pytest.mark.parametrize("path", MEANINGS, ids=lambda path: path.stem)
def test_generic_llvm_dialect_touches_the_same_bytes(path):
    passes = "convert-vector-to-scf{full-unroll},expand-strided-metadata,lower-affine,convert-scf-to-cf,gpu.module(convert-vector-to-llvm,convert-gpu-to-rocdl),reconcile-unrealized-casts"
    lowered = mlir_opt(
        path.read_text(), f"--pass-pipeline=builtin.module({passes})", "--mlir-print-op-generic"
    )
    assert bytes_touched(Document(lowered)) == bytes_touched(Document.open(path))
