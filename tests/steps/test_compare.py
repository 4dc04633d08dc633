"""`ldsx compare`."""

import re
import subprocess

import pytest

from ldsx import LdsxError, Options, Settings, compare
from tests.steps.support import CASES, exchanges, llvm_log
from tests.support import EXAMPLES, ldsx, ldsx_json, llvm_tool

PLAIN, PADDED = EXAMPLES / "transpose.mlir", EXAMPLES / "transpose_padded.mlir"


def write(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.mlir").write_text(text)
    return [folder / f"{name}.mlir" for name in texts]


def test_rows_have_the_bank_models_cycles_and_the_compilers_registers():
    result = ldsx_json("compare", PLAIN, PADDED)
    plain, padded = result["kernels"]
    # 16 waves' worth of stores take 2 cycles each, and as many loads 64, or 2 once padded.
    assert (plain["lds_cycles"], plain["ideal_lds_cycles"]) == (16 * 2 + 16 * 64, 64)
    assert (padded["lds_cycles"], padded["total_bytes"], padded["barriers"]) == (64, 32 * 33 * 4, 1)
    stated = re.search(r"\.vgpr_count: +(\d+)", ldsx("isa", PLAIN).stdout)
    assert plain["vector_registers"] == int(stated[1]) and plain["spills"] == 0
    assert plain["verdict"] == ldsx_json("check", PLAIN)["kernels"][0]["verdict"]
    assert result["first_difference"] is None


def test_only_a_worse_last_version_fails(tmp_path):
    good, racy, slow = write(
        tmp_path,
        good=exchanges(("a", 1, True)),
        racy=exchanges(("a", 1, False)),
        slow=exchanges(("a", 2, True)),
    )
    assert ldsx("compare", good, racy).returncode == 0
    done = ldsx("compare", good, racy, "--fail-if-worse")
    assert done.returncode == 1 and "to faulty" in done.stderr and "(race)" in done.stdout
    assert compare([good, slow]).regressions() == ["@k: LDS cycles go from 8 to 16"]
    assert not compare([slow, racy, good]).regressions()
    assert ldsx("compare", good, "--fail-if-worse").returncode == 2


def test_fewer_waves_are_worse(tmp_path):
    text = exchanges(("a", 1, True))
    result = compare(write(tmp_path, small=text.replace("4608", "128"), large=text))
    assert result.kernels[1].limited_by == ("LDS",)
    assert [each.split(" go ")[0] for each in result.regressions()] == ["@k: waves per SIMD"]


def test_kernels_are_paired_by_name(tmp_path):
    fast, slow = (exchanges(("a", stride, True)) for stride in (1, 4))
    other = slow.replace("@k", "@other").replace("@m", "@n")
    assert not compare(write(tmp_path, old=fast + other, new=other + fast)).regressions()


def test_every_row_is_counted_with_the_same_values(tmp_path):
    def looped(step):
        return (
            exchanges(("a", 1, True))
            .replace("%in:", "%n: index, %in:")
            .replace(
                "    %sa =",
                f"%c0 = arith.constant 0 : index\n%step = arith.constant {step} : index\nscf.for %i = %c0 to %n step %step {{\n%sa =",
            )
            .replace("    gpu.return", "gpu.barrier\n}\ngpu.return")
        )

    files = write(tmp_path, ones=looped(1), fours=looped(4))
    result = compare(files)
    trips = result.scenario["n"]
    assert [row.lds_cycles for row in result.kernels] == [8 * trips, 8 * -(-trips // 4)]
    pinned = compare(files, Options(values=(("n", 12),)))
    assert [row.lds_cycles for row in pinned.kernels] == [96, 24] and not pinned.scenario


def test_what_cannot_be_counted_is_unknown_and_says_why(tmp_path):
    loaded = "%x = arith.fptoui %v : f32 to i32\n%ja = arith.index_cast %x : i32 to index"
    text = re.sub(r"%ja = .*", loaded, exchanges(("a", 1, True)))
    [row] = compare(write(tmp_path, gather=text)).kernels
    assert row.lds_cycles is None and "an address depends on" in row.notes[0]


def test_assembly_is_compared_with_the_ir_that_it_came_from(tmp_path):
    (listing := tmp_path / "rev.s").write_text(llvm_log("llc", CASES / "rev.ll")[1])
    ir, machine = compare([CASES / "rev.ll", listing]).kernels
    assert (ir.lds_cycles, ir.total_bytes, ir.barriers) == (16, 1024, 1)
    assert (machine.lds_cycles, machine.total_bytes, machine.barriers) == (16, 1024, 1)
    assert ldsx("isa", listing).stdout.startswith(listing.read_text())


def test_a_pass_that_changes_nothing_is_no_difference():
    def against(pipeline):
        both = Settings(pipeline="convert-scf-to-cf"), Settings(pipeline=pipeline)
        return compare([PLAIN], settings=both[0], against=both[1]).first_difference

    assert against("symbol-dce,convert-scf-to-cf,symbol-dce") is None
    found = against("symbol-dce,convert-scf-to-cf,gpu.module(convert-gpu-to-rocdl)")
    assert (found.index, found.passes[1]) == (3, "convert-gpu-to-rocdl")


def test_two_logs_first_differ_at_the_pass_that_one_lacks(tmp_path):
    for name, middle in (("a", "symbol-dce"), ("b", "convert-scf-to-cf")):
        command = [llvm_tool("mlir-opt"), PLAIN, "--cse", f"--{middle}", "--cse"]
        log = subprocess.run([*command, "--mlir-print-ir-after-all"], capture_output=True).stderr
        (tmp_path / f"{name}.log").write_bytes(log)
    found = ldsx_json("compare", tmp_path / "a.log", tmp_path / "b.log")["first_difference"]
    assert (found["index"], found["passes"]) == (1, ["symbol-dce", "convert-scf-to-cf"])
    assert "No step differs" in ldsx("compare", tmp_path / "a.log", tmp_path / "a.log").stdout


def test_two_compilers_are_named_by_their_programs():
    done = ldsx("compare", PLAIN, "--against-opt", llvm_tool("mlir-opt"))
    assert done.returncode == 0 and "embedded" in done.stdout and "first differ" in done.stdout


def test_two_lowerings_need_one_file():
    with pytest.raises(LdsxError, match="one file"):
        compare([PLAIN, PADDED], against=Settings(pipeline="cse"))
    assert ldsx("compare", PLAIN, "--against-pipeline", "no-such-pass").returncode == 2
