"""Files from real compilers and from LLVM's own changes, where they are at hand."""

import csv

import pytest

from ldsx import Document, LdsxError
from tests.support import case, outside

ROWS = [
    row
    for path in outside("real/TRUTH.tsv")
    for row in csv.DictReader(path.read_text().splitlines(), delimiter="\t")
]
FILES = [row for row in ROWS if row["level"] != "pass log"]


@pytest.mark.parametrize("row", FILES, ids=lambda row: row["file"])
def test_sizes_and_verdict_equal_the_producers(row):
    document = Document.open(case(f"real/{row['file']}"))
    lds, report = document.map(row["kernel"]), document.check()
    assert bool(report.errors) == row["note"].startswith("BUG")
    assert ",".join(map(str, lds.block)) == row["workgroup_size"]
    if row["level"] in ("TritonGPU", "fly dialect"):
        assert (lds.static_bytes, lds.total_bytes) == (None, None)
        assert ("install" if row["level"] == "TritonGPU" else "open a stage") in lds.unknown
        return
    assert lds.static_bytes == int(row["static_lds_bytes"])
    assert len(lds.transfers) == int(row["direct_to_lds_ops_in_file"])
    assert all(access.decided for access in lds.accesses)
    if not row["file"].endswith(".ll"):
        assert (lds.dynamic.bytes if lds.dynamic else 0) == int(row["dynamic_lds_bytes"])
    if row["producer"].startswith("triton"):
        assert lds.touched_bytes == int(row["dynamic_lds_bytes"])


def test_dynamic_lds_follows_what_each_kernel_uses():
    document = Document.open(case("seeds/hip_dynamic.ll"))
    assert [document.map(each).dynamic.offset for each in document.kernels] == [2048, 3072, 16384]


@pytest.mark.parametrize("name", ["reverse.fir", "reverse.launch.fir"])
def test_flang_launches_carry_their_sizes(name):
    document = Document.open(case(f"seeds/{name}"))
    assert [launch.dynamic_bytes for launch in document.map().launches] == [1024, 0]
    assert [finding.code for finding in document.check().errors] == ["dynamic-size-missing"]


def test_a_load_to_an_unknown_base_is_relative():
    (transfer,) = Document.open(case("seeds/load_lds.mlir")).map().transfers
    assert (transfer.start, transfer.end, transfer.relative_to) == (128, 384, "dstLds")


@pytest.mark.parametrize(
    "path", outside("public/*/*.mlir") + outside("public/*/*.ll"), ids=lambda path: path.name
)
def test_public_inputs_are_read_whole(path):
    document = Document.open(path)
    assert not document.syntax_errors
    try:
        for lds in map(document.map, document.kernels):
            ends = [each.offset + each.bytes for each in lds.buffers if each.offset is not None]
            assert lds.unknown if lds.static_bytes is None else max([0, *ends]) <= lds.static_bytes
    except LdsxError as error:
        assert "unknown chip" in str(error)
