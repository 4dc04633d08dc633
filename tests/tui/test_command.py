"""The installed command, in a real terminal and in a pipe."""

import contextlib
import shlex
import shutil
import subprocess
import time

import pytest

from tests.support import BIN, ldsx, ldsx_json, llvm_tool
from tests.tui.support import KERNELS, copy_of

TWO = KERNELS / "two.mlir"
LDSX = shlex.quote(str(BIN / "ldsx"))


class Tmux:
    def __init__(self, socket):
        self._command = ["tmux", "-u", "-S", socket, "-f", "/dev/null"]

    def __call__(self, *arguments):
        return subprocess.run([*self._command, *arguments], capture_output=True, text=True).stdout

    def shows(self, words):
        deadline = time.monotonic() + 60
        while words not in (screen := self("capture-pane", "-p")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)
        return screen


@contextlib.contextmanager
def terminal(folder, command):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    tmux = Tmux(folder / "tmux")
    tmux(
        "new-session",
        "-d",
        "-x",
        "80",
        "-y",
        "24",
        "-c",
        folder,
        f"{command}; echo status $?; read _",
    )
    try:
        yield tmux
    finally:
        tmux("kill-server")


def test_step_edit_and_quit_in_tmux(tmp_path):
    copy_of("two.mlir", tmp_path)
    editor = tmp_path / "editor"
    editor.write_text('#!/bin/sh\necho "editing $1"; read _; sed -i s/3xi8/5xi8/ "$2"\n')
    editor.chmod(0o755)
    with terminal(tmp_path, f"EDITOR=./editor {LDSX} two.mlir") as tmux:
        tmux.shows("%tile · 8,192 B")
        tmux("send-keys", "/%seen = ", "Enter")
        tmux.shows("line 20 reads")
        tmux("send-keys", "n")
        tmux.shows("step 1 of")
        tmux("send-keys", "N")
        assert "ds_read_" in tmux.shows("confirmed")
        tmux("send-keys", "e")
        tmux.shows("editing +20")
        tmux("send-keys", "Enter")
        tmux.shows("Reloaded two.mlir")
        tmux("send-keys", "P")
        tmux.shows("memref<5xi8")
        tmux("send-keys", "q")
        tmux.shows("status 0")


def test_standard_input_opens_and_takes_a_fix_in_memory(tmp_path):
    with terminal(tmp_path, f"cat {shlex.quote(str(TWO))} | {LDSX} - --kernel mirror") as tmux:
        assert "<stdin> › @mirror" in tmux.shows("✖ 1")
        tmux("send-keys", "f")
        tmux.shows("in memory")
        tmux("send-keys", "Enter")
        tmux.shows("Fixed, in memory only")
        tmux("send-keys", "q")
        tmux.shows("status 0")


def test_an_unknown_kernel_ends_the_app_with_the_choices(tmp_path):
    with terminal(tmp_path, f"{LDSX} {copy_of('two.mlir', tmp_path).name} --kernel nope") as tmux:
        assert "choose from columns, mirror" in tmux.shows("status 2")


def test_a_pipe_gets_the_map():
    expected = ldsx("map", TWO).stdout
    assert "%tile" in expected
    assert ldsx(TWO).stdout == ldsx("-", input=TWO.read_text()).stdout == expected
    assert ldsx_json(TWO) == ldsx_json("map", TWO)


def test_a_pipe_gets_the_map_of_each_file_of_a_folder_or_why_it_has_none(tmp_path):
    copy_of("two.mlir", tmp_path)
    (tmp_path / "empty.mlir").touch()
    done = ldsx(tmp_path)
    assert done.returncode == 2 and "empty.mlir: the file is empty" in done.stderr
    assert "two.mlir <==\n@columns" in done.stdout


def test_a_pipe_gets_the_last_map_of_a_log(tmp_path):
    command = [llvm_tool("mlir-opt"), TWO, "--cse", "--lower-affine", "--mlir-print-ir-after-all"]
    log = subprocess.run(command, capture_output=True, text=True).stderr
    line = log.count("\n", 0, log.rindex("func @columns")) + 1
    printed = ldsx("-", input=log).stdout
    assert printed.count("@columns") == 1 and f"@columns · line {line} " in printed


def test_a_missing_file_is_one_line():
    done = ldsx("absent.mlir")
    assert (done.returncode, done.stderr) == (2, "ldsx: absent.mlir: no such file or directory\n")
