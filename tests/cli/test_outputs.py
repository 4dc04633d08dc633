"""No output replaces a user's other file."""

import os
import resource
import shutil
import signal

import pytest

from tests.support import EXAMPLES, ldsx

TRANSPOSE = EXAMPLES / "transpose.mlir"
WRITERS = {
    "svg": ["map", TRANSPOSE, "--svg"],
    "code object": ["compile", TRANSPOSE, "-o"],
    "bundle": ["compile", TRANSPOSE, "--bundle", "-o"],
}


@pytest.mark.parametrize("writer", WRITERS)
def test_only_a_file_of_the_same_kind_is_replaced(tmp_path, writer):
    out = tmp_path / "out.svg"
    program = shutil.which("true")
    for other in (TRANSPOSE, program):
        shutil.copyfile(other, out)
        before = out.read_bytes()
        done = ldsx(*WRITERS[writer], out)
        assert (done.returncode, done.stdout, out.read_bytes()) == (2, "", before)
        assert "left alone" in done.stderr
    out.write_bytes(b"")
    assert ldsx(*WRITERS[writer], out).returncode == 0
    first = out.read_bytes()
    assert ldsx(*WRITERS[writer], out, "--target", "gfx90a").returncode == 0
    assert first and out.read_bytes() != first


def test_a_device_is_written_and_stays_one():
    assert "<svg" in ldsx(*WRITERS["svg"], "/dev/stdout").stdout


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_steps_replace_neither_the_input_under_another_name_nor_notes(tmp_path, link):
    command = ["steps", "k.mlir", "--pipeline", "cse", "--out", "."]
    shutil.copy(TRANSPOSE, tmp_path / "k.mlir")
    assert [ldsx(*command, cwd=tmp_path).returncode for _ in range(2)] == [0, 0]
    (last,) = tmp_path.glob("*-cse.mlir")
    last.write_text("My notes on this step.\n")
    assert ldsx(*command, cwd=tmp_path).returncode == 2
    assert last.read_text() == "My notes on this step.\n"
    last.unlink()
    link(tmp_path / "k.mlir", last)
    assert "is an input" in ldsx(*command, cwd=tmp_path).stderr
    assert last.read_bytes() == TRANSPOSE.read_bytes()


@pytest.mark.parametrize("names", [[], ["a.svg"], ["a.svg", "b.svg"]])
def test_a_failed_write_loses_nothing(tmp_path, names):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    if names:
        (tmp_path / "a.svg").write_text("<svg/>")
    if names[1:]:
        os.link(tmp_path / "a.svg", tmp_path / "b.svg")
    done = ldsx(*WRITERS["svg"], "a.svg", cwd=tmp_path, preexec_fn=fill_the_disk)
    assert (done.returncode, done.stderr) == (2, "ldsx: cannot write a.svg: file too large\n")
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == dict.fromkeys(
        names, "<svg/>"
    )
    assert ldsx(*WRITERS["svg"], "a.svg", cwd=tmp_path).returncode == 0
    assert all("transpose" in each.read_text() for each in tmp_path.iterdir())
