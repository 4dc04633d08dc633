"""IREE's dispatches on tensors. The oracle is the assembly that iree-compile makes of them."""

import re
import subprocess

import pytest

from ldsx import Document, Options
from tests.producers.programs import line_of
from tests.support import BIN

MATMUL = """func.func @main(%a: tensor<64x64xf16>, %b: tensor<64x64xf16>) -> tensor<64x64xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<64x64xf32>
  %c = linalg.fill ins(%zero : f32) outs(%empty : tensor<64x64xf32>) -> tensor<64x64xf32>
  %r = linalg.matmul ins(%a, %b : tensor<64x64xf16>, tensor<64x64xf16>) outs(%c : tensor<64x64xf32>) -> tensor<64x64xf32>
  return %r : tensor<64x64xf32>
}
"""


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("iree")
    (folder / "m.mlir").write_text(MATMUL)
    flags = "--iree-hal-target-device=hip --iree-rocm-target=gfx950 --compile-to=hal -o out"
    flags += " --dump-compilation-phases-to=. --iree-hal-dump-executable-files-to=."
    subprocess.run([BIN / "iree-compile", "m.mlir", *flags.split()], cwd=folder, check=True)
    executable = (folder / "module_main_dispatch_0.mlir").read_text()
    (folder / "alone.mlir").write_text(re.search(r"(?s)func\.func .*?return\n *}", executable)[0])
    return folder


@pytest.mark.parametrize("name", ["module_main_dispatch_0.mlir", "alone.mlir", "m.6.flow.mlir"])
def test_a_dispatch_has_the_lds_that_iree_gives_it(dumps, name):
    stated = re.search(r"group_segment_fixed_size (\d+)", next(dumps.glob("*.rocmasm")).read_text())
    document = Document.open(dumps / name, Options("gfx950"))
    lds = document.map()
    assert lds.static_bytes == int(stated[1]) > 0 and lds.line == line_of(
        document.text, "func.func @main_d"
    )
    assert line_of(document.text, "linalg.matmul") in {each.line for each in lds.accesses}
    assert document.check().kernels[0].verdict in ("proved", "tested")


def test_what_iree_cannot_lower_stays_incomplete_and_says_why(dumps):
    text = (dumps / "alone.mlir").read_text().replace("linalg.matmul", "linalg.no_such_op")
    (dumps / "broken.mlir").write_text(text)
    (kernel,) = Document.open(dumps / "broken.mlir").check().kernels
    assert not kernel.checked and f"lower line {line_of(text, 'no_such_op')}" in kernel.reasons[0]
