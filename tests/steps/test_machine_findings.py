"""The ISA step has findings of its own, which name the source's ops."""

import pytest

from ldsx import Document, Lowering, Options
from tests.compiler.kernels import line_of, lower
from tests.steps.support import CASES, exchanges
from tests.support import llvm_tool


@pytest.mark.parametrize("name", ["transpose", "matmul", "softmax", "double_buffer.portable"])
def test_correct_kernels_compile_to_code_with_no_fault(name):
    report = lower(name).machine_report()
    assert not [finding for finding in report.findings if finding.is_fault]
    assert report.coverage.decided == report.coverage.accesses > 0


def test_a_kernels_own_race_is_in_its_isa_and_is_not_said_twice():
    text = exchanges(("a", 1, False))
    steps = Lowering(Document(text, "k.mlir"))
    isa = steps.step(-1)
    [race] = [finding for finding in isa.findings if finding.code == "race"]
    op = "load %a[" if "ds_read" in isa.text.split("\n")[race.line - 1] else "store %v, %a["
    tied = [note.line for note in race.related if note.file == "k.mlir"]
    assert tied == [line_of(text, op)]
    assert not steps.machine_report().findings


def test_a_back_end_that_loses_a_barrier_is_the_one_at_fault(tmp_path):
    (llc := tmp_path / "llc").write_text(
        f'#!/bin/sh\n{llvm_tool("llc")} "$@" | grep -v s_barrier\n'
    )
    llc.chmod(0o755)
    document = Document.open(CASES / "rev.ll")
    steps = Lowering(document, llc=str(llc))
    assert steps.until("finding").step.name == steps.until("barriers").step.name == "ISA"
    report = steps.machine_report()
    [race] = report.findings
    assert (race.code, race.line) == ("race", line_of(document.text, "%w = load"))
    assert race.related[0].line == line_of(document.text, "store float %v")
    assert "ds_read_b32" in race.message and "lowering brought it in" in race.message
    assert report.kernels[0].verdict == "faulty"


def test_pinned_values_reach_the_machine_code_past_memref_descriptors():
    text = exchanges(("a", 0, True)).replace("%sa = arith.constant 0 : index", "")
    text = text.replace("%outa:", "%sa: index, %outa:")
    for stride in (1, 8):
        isa = Lowering(Document(text, options=Options(values=(("sa", stride),)))).step(-1)
        assert {access.ways for access in isa.document.map(isa.kernel).accesses} == {stride}


def test_pinned_values_hold_in_every_step_though_passes_rename_them():
    text = exchanges(("a", 0, True)).replace("%sa = arith.constant 0 : index", "")
    text = text.replace("%outa:", "%sa: index, %outa:")
    steps = Lowering(Document(text, options=Options(values=(("sa", 4),))))
    assert all({a.ways for a in step.map.accesses} == {4} for step in steps)
