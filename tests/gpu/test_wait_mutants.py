"""Waits and barriers in compiled code, against the interpreter and against LLVM's own counts."""

import functools
import subprocess
from pathlib import Path

import pytest

from ldsx import Document
from ldsx.fixes.search import fix_kernels
from tests.gpu import mutation
from tests.support import llvm_tool

CHIPS = ("gfx908", "gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250")


@functools.cache
def compiled(kernel, chip, level="-O2"):
    source = Path(__file__).parent / "kernels/waits.hip"
    flags = ["--cuda-device-only", "-nogpulib", "-nogpuinc", f"--offload-arch={chip}", level]
    command = [llvm_tool("clang"), "-x", "hip", *flags, f"-D{kernel}", "-S", source, "-o", "-"]
    return Document(subprocess.check_output(command, text=True), "k.s")


def is_caught(mutant):
    findings = mutant.check().findings
    return any(each.severity == "error" or each.code == "unfenced-barrier" for each in findings)


@pytest.mark.parametrize("kernel", ["TILES", "GUARDED", "DIRECT"])
def test_every_mutant_that_computes_wrongly_is_caught(kernel):
    original = compiled(kernel, "gfx942")
    oracle = mutation.Oracle(original.text, inputs=original.text.count("global_buffer") - 1)
    assert not oracle.shows_wrong(original.text)
    assert not original.check().errors
    wrong = [each for each in mutation.mutants(original.text) if oracle.shows_wrong(each.text)]
    assert len({each.kind for each in wrong}) == 3
    assert [each[:2] for each in wrong if not is_caught(original.edited(each.text))] == []
    for each in [each for each in wrong if each.kind.startswith("wait")][::3]:
        assert not oracle.shows_wrong(fix_kernels(original.edited(each.text)).document.text), each[
            :2
        ]


@pytest.mark.parametrize("kernel", ["TILES", "GUARDED", "DIRECT"])
def test_the_loosest_count_is_enough_and_one_more_is_not(kernel):
    original = compiled(kernel, "gfx942")
    oracle = mutation.Oracle(original.text, inputs=original.text.count("global_buffer") - 1)
    waits = [each for each in original.waits() if not each.unknown]
    assert len(waits) >= 3

    def shows_wrong(wait, count):
        lines = original.text.split("\n")
        lines[wait.line - 1] = lines[wait.line - 1].replace(
            wait.spelled, f"{wait.counter}({count})"
        )
        return oracle.shows_wrong("\n".join(lines))

    for wait in waits:
        assert not shows_wrong(wait, 15 if wait.loosest is None else wait.loosest), wait
    needed = [wait for wait in waits if wait.loosest is not None]
    # The interpreter takes one path, and a few waits are for another.
    assert sum(shows_wrong(wait, wait.loosest + 1) for wait in needed) >= 0.75 * len(needed) > 0


@pytest.mark.parametrize("chip", CHIPS)
def test_llvm_agrees_on_every_family(chip):
    """LLVM picks a count above 0 as the loosest that a register allows."""
    documents = [compiled(kernel, chip) for kernel in ("TILES", "GUARDED")]
    assert not [e for each in documents for e in each.check().findings if e.is_fault]
    waits = [wait for each in documents for wait in each.waits()]
    partial = [wait for wait in waits if wait.count and wait.loosest is not None]
    assert partial
    assert [wait.loosest for wait in partial] == [wait.count for wait in partial]


@pytest.mark.parametrize("chip", ["gfx942", "gfx1201"])
def test_unoptimised_code_with_calls_and_flat_accesses(chip):
    findings = compiled("TILES", chip, "-O0").check().findings
    assert not [each for each in findings if each.code == "missing-wait"]
