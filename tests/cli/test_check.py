import json

import pytest

from benchmarks.inputs import generate
from ldsx import Document, to_plain
from tests.kernels import CASES, kernel
from tests.support import EXAMPLES, ldsx, ldsx_json

FAULTS = CASES / "faults"


def test_output_reads_like_a_compilers_and_ends_with_coverage():
    done = ldsx("check", "mirror.mlir", cwd=FAULTS)
    lines = done.stdout.splitlines()
    assert done.returncode == 1
    assert lines[0].startswith("mirror.mlir:12:7: error: thread 0") and lines[0].endswith("[race]")
    assert lines[1] == "   12 | %w = memref.load %s[%r] : memref<256xf32, #lds>"
    assert lines[3].startswith("mirror.mlir:10:7: note: ")
    assert lines[-2:] == ["Coverage: 2 of 2 LDS accesses decided.", "Assumptions: none."]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["flip.mlir"], 0),
        (["flip.mlir", "--strict"], 1),
        (["flip.ok.mlir", "--max-lds", "4224"], 0),
        (["flip.ok.mlir", "--max-lds", "4223"], 1),
        (["flip.mlir", "absent.mlir"], 2),
    ],
)
def test_exit_status(arguments, status):
    assert ldsx("check", *arguments, cwd=FAULTS).returncode == status


def test_a_folder_gives_one_report_in_json_and_sarif():
    report = ldsx_json("check", FAULTS)
    assert sum(finding["severity"] == "error" for finding in report["findings"]) == 12
    assert report["coverage"]["decided"] == report["coverage"]["accesses"]
    (run,) = json.loads(ldsx("check", ".", "--sarif", cwd=FAULTS).stdout)["runs"]
    places = [
        (r["ruleId"], r["locations"][0]["physicalLocation"]["region"]["startLine"])
        for r in run["results"]
    ]
    assert places == [(finding["code"], finding["line"]) for finding in report["findings"]]


def test_the_real_verifier_runs_on_standard_input():
    report = ldsx_json("check", "-", input=kernel("%x = arith.addi %v, %v : f32", ""))
    assert [(f["code"], f["file"], f["line"]) for f in report["findings"]] == [
        ("invalid-ir", "<stdin>", 10)
    ]


def test_markup_and_escapes_in_the_source_stay_text():
    done = ldsx("check", "-", input=kernel("%w = memref.load %s[%c256] : !s // [bold]x \x1b[2J"))
    assert "%s[%c256] : !s // [bold]x" in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize("command", ["map", "check"])
@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (None, [], "k.mlir: no such file"),
        (b"", [], "k.mlir: the file is empty"),
        (b"\x00\x01\x02", [], "k.mlir: this is a binary file"),
        ("gpu.func".encode("utf-16"), [], "UTF-16"),
        (b"// ok\n// caf\xe9\n", [], "k.mlir:2: byte 0xe9 is not UTF-8"),
        (b"Dear reader,\n", [], "k.mlir:1: found no MLIR"),
        (kernel("").encode(), ["--kernel", "x"], "no kernel 'x'; choose from k"),
        (kernel("").encode(), ["--set", "size=4"], "there is no %size to pin"),
        (kernel("").encode(), ["--target", "gfx1"], "unknown chip 'gfx1'; choose one of gfx900"),
        (kernel("").encode(), ["--block", "64,64"], "4096 threads is over the limit"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, command, content, options, cause):
    if content is not None:
        (tmp_path / "k.mlir").write_bytes(content)
    done = ldsx(command, "k.mlir", *options, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_a_broken_kernel_is_mapped_and_its_error_placed():
    done = ldsx("map", "-", "--json", input=kernel("%w = memref.load %s[%t : !s"))
    assert (done.returncode, done.stderr) == (2, "ldsx: <stdin>:10:24: this '[' is never closed\n")
    assert json.loads(done.stdout)["kernels"][0]["name"] == "k"


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "huge.mlir").open("wb") as file:
        file.truncate(1 << 32)
    assert "over the limit of 256 MiB" in ldsx("map", tmp_path / "huge.mlir").stderr


def test_examples_are_copied_and_never_overwritten(tmp_path):
    (tmp_path / "transpose.mlir").write_text("mine")
    assert ldsx("examples", tmp_path).returncode == 0
    assert {path.name for path in tmp_path.iterdir()} == {
        path.name for path in EXAMPLES.glob("*.*")
    }
    assert (tmp_path / "transpose.mlir").read_text() == "mine"


def test_many_kernels_on_all_cores_give_what_one_core_does():
    # An assumed target names its setting, which each front end spells its own way.
    text = "// ldsx: target=gfx942\n" + generate(5, 4000)
    document = Document(text, "<stdin>")
    assert ldsx_json("check", "-", input=text) == to_plain(document.check())
    assert ldsx_json("map", "-", input=text) == {
        "kernels": [to_plain(document.map(kernel)) for kernel in document.kernels]
    }
