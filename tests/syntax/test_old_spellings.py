"""MLIR 16 has typed pointers, and keeps attributes after the regions."""

import shutil
import subprocess

import pytest

from ldsx import Document
from tests.kernels import CASES, bytes_touched

LOWER = "--pass-pipeline=builtin.module(convert-scf-to-cf,gpu.module(convert-gpu-to-rocdl),reconcile-unrealized-casts)"
GENERIC = "--mlir-print-op-generic"


@pytest.mark.skipif(not shutil.which("mlir-opt-16"), reason="mlir-opt 16 is not installed")
@pytest.mark.parametrize(
    "flags",
    [[], [GENERIC], [LOWER], [LOWER, GENERIC]],
    ids=["custom", "generic", "llvm", "generic-llvm"],
)
@pytest.mark.parametrize("name", ["chunks", "fold_halves", "lookup", "tree"])
def test_mlir_16_gives_the_same_result(name, flags):
    new = Document.open(CASES / "faults" / f"{name}.mlir")
    text = new.text.replace(' [#rocdl.target<chip = "gfx942">]', "").replace(
        "known_block_size", "gpu.known_block_size"
    )
    printed = subprocess.run(
        ["mlir-opt-16", *flags], input=text, capture_output=True, text=True, check=True
    ).stdout
    old = Document(f"// ldsx: target=gfx942\n{printed}")
    assert bytes_touched(old) == bytes_touched(new)
    assert [finding.code for finding in old.check().errors] == [
        finding.code for finding in new.check().errors
    ]
