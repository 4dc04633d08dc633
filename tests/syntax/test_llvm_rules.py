"""Errors and renames in LLVM IR, against llvm-as."""

import subprocess

import pytest

from ldsx import Document, LdsxError, verify_and_check
from ldsx.assist import complete, rename
from ldsx.base.edits import Fix
from ldsx.syntax.name_lookup import names_of
from tests.support import llvm_tool

TEXT = """%pair = type { i32, float }
@pairs = internal addrspace(3) global %pair poison, align 4
define amdgpu_kernel void @k(ptr addrspace(1) %0, i32 %1) {
  %field = getelementptr %pair, ptr addrspace(3) @pairs, i32 0, i32 1
  br label %loop

loop:                                 ; preds = %nowhere
  %i = phi i32 [ 0, %2 ], [ %next, %loop ]
  %next = add i32 %i, 1
  store i32 %next, ptr addrspace(1) %0
  switch i32 %next, label %loop [
    i32 4, label %exit
  ]
  ; the way out
exit:
  ret void
}
"""


def assembles(text):
    command = [llvm_tool("llvm-as"), "-o", "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True).returncode == 0


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("", "", None),
        ("add i32 %i", "add i32 %absent", 9),
        ("add i32 %i, 1", "ad", 9),
        ("label %exit", "label %exits", 12),
        ("  br label %loop\n", "", 4),
        ("  ret void", "  fence release", 16),
    ],
)
def test_errors_are_those_of_llvm(old, new, line, newline):
    text = TEXT.replace(old, new, 1).replace("\n", newline)
    assert assembles(text) == (line is None)
    assert [error.line for error in verify_and_check(Document(text)).errors] == [line] * bool(line)


def test_a_rename_never_renumbers_the_entry_block():
    with pytest.raises(LdsxError, match="entry block"):
        rename(names_of(Document(TEXT).tree), TEXT.index("%1"), "count")
    labelled = TEXT.replace("%1) {\n", "%1) {\n2:\n")
    edits = rename(names_of(Document(labelled).tree), TEXT.index("%1"), "count")
    assert assembles(Fix("", tuple(edits)).apply(labelled))


def test_completion_offers_opcodes_and_labels():
    def choices(after):
        found = complete(names_of(Document(TEXT).tree), TEXT.index(after) + len(after))
        return {choice.text for choice in found.choices}

    assert "getelementptr" in choices("%next = ")
    assert choices("br label %") == {"%loop", "%exit"}
