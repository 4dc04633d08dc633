"""Model-labelled faults with their correct twins, and verdicts measured on an H100."""

import csv
import json

import pytest

from ldsx import Document, Options
from ldsx.steps.lowering.lowering import Lowering
from tests.kernels import CASES

FAULTS = list(
    csv.DictReader((CASES / "faults" / "EXPECTED.tsv").read_text().splitlines(), delimiter="\t")
)
SILICON = json.loads((CASES / "silicon" / "truth.json").read_text())
H100 = Options(target="sm_90")


def serious(document, planted):
    """The faults, and any other finding of the code that the case plants."""
    return [f for f in document.check().findings if f.is_fault or f.code == planted]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault["file"])
def test_the_fault_is_found_and_its_twin_is_clean(fault):
    path = CASES / "faults" / fault["file"]
    assert [(f.code, f.line) for f in serious(Document.open(path), fault["code"])] == [
        (fault["code"], int(fault["line"]))
    ]
    assert Document.open(path.with_suffix(".ok.mlir")).check().findings == ()


@pytest.mark.parametrize(
    "fault",
    [f for f in FAULTS if f["code"] != "illegal-transfer-size"],
    ids=lambda fault: fault["file"],
)
@pytest.mark.parametrize("suffix", [".mlir", ".ok.mlir"])
def test_the_llvm_dialect_gets_the_same_verdict(fault, suffix):
    document = Document.open((CASES / "faults" / fault["file"]).with_suffix(suffix))
    kernel = document.kernel()
    lowering = Lowering(document, kernel)
    lowered = Document(
        lowering.succeeded(len(lowering) - 3).text, document.name, Options(block=kernel.block)
    )
    assert "llvm.func" in lowered.text
    assert [f.code for f in serious(lowered, fault["code"])] == [
        f.code for f in serious(document, fault["code"])
    ]


def test_cycles_equal_the_h100s():
    document = Document.open(CASES / "silicon" / "banks.mlir", H100)
    loads = {
        k.name: a.cycles
        for k in document.kernels
        for a in document.map(k).accesses
        if a.kind == "load"
    }
    assert loads == SILICON["load_cycles"]


def test_races_equal_compute_sanitizers():
    document = Document.open(CASES / "silicon" / "races.mlir", H100)
    errors = {k.name: {f.code for f in document.check([k]).errors} for k in document.kernels}
    assert errors == {name: {"race"} if racy else set() for name, racy in SILICON["races"].items()}
