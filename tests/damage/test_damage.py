"""A few seeds of each reader's fuzzing, and what more seeds found. `benchmarks.damage` runs more."""

import pytest

from ldsx import Document, verify_and_check
from tests.damage.trial import originals, trial
from tests.support import llvm_tool


@pytest.mark.parametrize(
    ("language", "count"), [("mlir", 120), ("ll", 25), ("s", 25), ("log", 30), ("assume", 40)]
)
def test_no_crash_hang_or_false_proof(language, count):
    failures, counts = trial(language, range(count))
    assert [each[:3] for each in failures] == []
    assert counts["proved"] and counts["other"]


def checked(language, old, new):
    llvm_tool("llvm-as")
    text = originals(language)[0]
    assert old in text
    report = verify_and_check(Document(text.replace(old, new, 1), f"k.{language}"))
    return report.kernels[0].verdict, [each.code for each in report.findings]


@pytest.mark.parametrize(
    ("language", "old", "new", "verdict", "codes"),
    [
        ("ll", "", "", "proved", []),
        ("ll", "align 16", "align 16 16", "tested", ["not-assembled"]),
        ("ll", "zext nneg i32", "zext nneg i16", "faulty", ["invalid-ir"]),
        ("ll", "attributes #0 = { ", "attributes #0 = { denormal_fpenv(ieee) ", "proved", []),
        ("ll", "; ModuleID", "$ cat k.ll\n; ModuleID", "proved", []),
        ("s", "", "", "proved", []),
        ("s", "s_barrier", "s_barrier\n\ts_nop 0, 0", "tested", ["not-assembled"]),
        ("s", ".amdhsa_ieee_mode", ".amdhsa_iee_mode", "tested", ["not-assembled"]),
        ("s", "\t.text", "\t.text\n\t.prefalign 4, .Lfunc_end0, nop", "proved", []),
    ],
)
def test_what_llvm_rejects_is_not_proved_unless_it_is_newer(language, old, new, verdict, codes):
    assert checked(language, old, new) == (verdict, codes)
