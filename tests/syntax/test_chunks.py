"""Valid files get no errors, however they are divided; and comments silence only what they name."""

import pytest

from ldsx import Document, LdsxError, verify_and_check
from ldsx.syntax.tree import Tree
from tests.kernels import CASES
from tests.support import EXAMPLES

RACY = (CASES / "faults" / "mirror.mlir").read_text()
LLVM_IR = (EXAMPLES / "extern_shared.ll").read_text()


def codes(text):
    return [finding.code for finding in verify_and_check(Document(text)).findings]


def test_a_line_of_dashes_anywhere_in_one_module_changes_nothing():
    lines = RACY.splitlines(keepends=True)
    previous = Tree(RACY)
    for at in range(len(lines)):
        if not lines[at].lstrip().startswith(("workgroup", "kernel")):
            text = "".join([*lines[:at], "  // -----\n// a banner\n// -----\n", *lines[at:]])
            assert [f.code for f in Document(text).check().findings] == ["race"], at
            previous = Tree(text, previous)
            assert not previous.flaws
    assert codes(RACY.replace("      %w =", "// -----\n%w =")) == ["race"]


def test_dashes_still_end_a_chunk_that_lacks_a_brace():
    text = RACY.rstrip().removesuffix("}") + "\n// -----\n" + RACY
    assert [each for each in codes(text) if each != "race"] == ["syntax"]
    assert len(Tree(text).chunks) == 2


def test_the_parts_of_split_file_are_files_of_their_own():
    script = "//--- gen.py\ndef f(x): return {x: [\n"
    text = f"// RUN: split-file %s %t\n//--- a.mlir\n{RACY}{script}//--- second\n{RACY}"
    assert codes(text) == ["race", "race"]
    narrow = LLVM_IR.replace("addrspace(3) global [0", "addrspace(3) global [4096")
    parts = Document(f";--- a.ll\n{LLVM_IR}\n;--- b.ll\n{narrow}")
    alone = [Document(each) for each in (LLVM_IR, narrow)]
    assert [parts.map(k).static_bytes for k in parts.kernels] == [
        each.map(k).static_bytes for each in alone for k in each.kernels
    ]
    assert "invalid-ir" not in codes(parts.text)
    with pytest.raises(LdsxError, match="run split-file"):
        Document(f"//--- a.mlir\n{RACY}//--- b.ll\n{LLVM_IR}")


@pytest.mark.parametrize("aliases", ["", "!t = i32 #n = 1 : i32 ", '#s = "a.b" #l = loc("f":1:2) '])
def test_a_file_on_one_line_reads_alike(aliases):
    code = (line for line in RACY.splitlines() if not line.startswith("//"))
    assert codes(aliases + " ".join(code) + " #last = 2") == ["race"]


@pytest.mark.parametrize(
    ("comment", "left"),
    [
        ("ignore", []),
        ("ignore as the host orders these", []),
        ("ignore [ race ]", []),
        ("ignore[race]: benign", []),
        ("ignore [bank-conflict]", ["race"]),
        ("ignore\t[bank-conflict, unused-buffer] slow", ["race"]),
        ("ignore bank-conflict", ["race"]),
        ("ignore the Bank conflicts here", ["race"]),
        ("ignore (bank_conflict)", ["race"]),
        ("ignore[bank-conflict", ["race"]),
        ("ignore bank-conflcit", ["race", "syntax"]),
        ("ignore conflicts", ["race", "syntax"]),
        ("ignore [slow", ["race", "syntax"]),
        ("ignore[]", ["race", "syntax"]),
    ],
)
def test_a_slip_in_an_ignore_comment_silences_no_other_code(comment, left):
    text = RACY.replace("      %w =", f"// ldsx: {comment}\n%w =")
    assert sorted(finding.code for finding in Document(text).check().findings) == left
