"""A fix is offered when the fixed kernel is right for all values."""

from ldsx import Document, Options, fix_all
from ldsx.fixes.search import remedies
from tests.kernels import kernel

EXCHANGE = """%peer = arith.xori %t, %c64 : index
memref.store %v, %s[%t] : !s
%w = memref.load %s[%peer] : !s
memref.store %w, %out[%t] : !global"""


def first_fix(text, **options):
    document = Document(text, options=Options(**options))
    finding = next(each for each in document.check().findings if each.code == "race")
    found = remedies(document, finding)
    return (document.edited(found.fixes[0].apply(text)) if found.fixes else None), found


def verdict(document):
    return document.check().kernels[0].verdict


def test_one_fix_has_both_barriers_of_a_loop_that_the_samples_run_once():
    loop = f"scf.for %i = %c0 to %n step %c4096 {{\n{EXCHANGE}\n}}"
    fixed, _ = first_fix(kernel(loop, arguments="%n: index"))
    assert (fixed.text.count("gpu.barrier"), verdict(fixed)) == (2, "proved")


def test_a_loop_that_never_runs_twice_gets_one_barrier():
    loop = f"%most = arith.minsi %n, %c1 : index\nscf.for %i = %c0 to %most step %c1 {{\n{EXCHANGE}\n}}"
    fixed, _ = first_fix(kernel(loop, arguments="%n: index"))
    assert (fixed.text.count("gpu.barrier"), verdict(fixed)) == (1, "proved")


def test_a_race_that_only_other_values_show_is_fixed():
    body = f"%is = arith.cmpi eq, %n, %c7 : index\nscf.if %is {{\n{EXCHANGE}\n}}"
    fixed, titles = fix_all(Document(kernel(body, arguments="%n: index")))
    assert (len(titles), verdict(fixed)) == (1, "proved")


GUARDED = f"%inside = arith.cmpi ult, %t, %n : index\nscf.if %inside {{\n{EXCHANGE}\n}}"


def test_a_guard_that_an_assumption_makes_uniform_takes_a_barrier():
    text = kernel(GUARDED, arguments="%n: index", around="// ldsx: assume n % 256 == 0")
    assert verdict(first_fix(text)[0]) == "proved"


def test_a_pinned_value_does_not_make_a_guard_uniform():
    for options in ({}, {"values": (("n", 256),)}):
        fixed, found = first_fix(kernel(GUARDED, arguments="%n: index"), **options)
        assert fixed is None
        assert "only some threads may get past" in found.advice[0].reason
