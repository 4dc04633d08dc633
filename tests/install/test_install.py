"""ldsx works when installed outside its checkout, and with neither compiler wheel, as on macOS."""

import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest

from tests.support import EXAMPLES, ROOT

COMPILERS = ("flydsl", "iree")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs commands in a new environment: our wheel, and links to every library but the compilers."""
    folder = tmp_path_factory.mktemp("install é")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder],
        cwd=ROOT,
        check=True,
        capture_output=True,
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
    (site,) = folder.glob("env/lib/*/site-packages")
    for library in Path(sysconfig.get_path("purelib")).iterdir():
        if (
            "ldsx" not in library.name
            and not library.name.startswith(COMPILERS)
            and library.suffix != ".pth"
        ):
            (site / library.name).symlink_to(library)
    python = folder / "env" / "bin" / "python"
    subprocess.run(
        [
            python,
            "-m",
            "pip",
            "install",
            "--no-deps",
            "--no-index",
            *folder.glob("*.whl"),
        ],
        check=True,
        capture_output=True,
    )

    def run(program, *arguments, **keywords):
        environment = {
            "PATH": "/nonexistent",
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }
        command = [python.with_name(program), *arguments]
        return subprocess.run(
            command,
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=60,
            **keywords,
        )

    run.folder = folder
    assert run("ldsx", "examples").returncode == 0
    return run


def test_the_examples_are_all_there_and_say_what_they_need(installed):
    names = {path.name for path in (installed.folder / "ldsx-examples").iterdir()}
    assert names == {path.name for path in EXAMPLES.iterdir() if path.is_file()}
    done = installed("ldsx", "capture", "ldsx-examples/gemm.py")
    assert done.returncode == 2 and "ldsx[triton]" in done.stderr, done.stderr


def test_map_and_check_need_no_compiler(installed):
    assert "%stages" in installed("ldsx", "ldsx-examples/pipeline.mlir").stdout
    report = json.loads(installed("ldsx", "check", "ldsx-examples/pipeline.mlir", "--json").stdout)
    assert [finding["code"] for finding in report["findings"]] == ["not-verified", "missing-wait"]
    assert installed("ldsx", "check", "ldsx-examples/pipeline.mlir", "--diff").stdout.startswith(
        "---"
    )


@pytest.mark.parametrize(
    "command", [["steps"], ["isa"], ["map", "--confirm"], ["compile", "-o", "out"]]
)
def test_lowering_says_what_to_install(installed, command):
    done = installed("ldsx", *command, "ldsx-examples/transpose.mlir")
    assert (done.returncode, "install " in done.stderr) == (2, True), done.stderr


def test_the_server_starts(installed):
    request = json.dumps(
        {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "initialize",
            "params": {"capabilities": {}, "processId": None},
        }
    )
    assert (
        "hoverProvider"
        in installed("ldsx-lsp", input=f"Content-Length: {len(request)}\r\n\r\n{request}").stdout
    )
    assert importlib.metadata.version("ldsx") in installed("ldsx-lsp", "--version").stdout


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_the_terminal_app_has_its_styles(installed):
    tmux = ["tmux", "-u", "-S", installed.folder / "tmux"]
    command = [installed.folder / "env" / "bin" / "ldsx", "ldsx-examples/pipeline.mlir"]
    subprocess.run(
        [*tmux, "new-session", "-d", "-x", "140", "-y", "45", "-c", installed.folder, *command],
        env={"PATH": os.environ["PATH"], "LANG": "C.UTF-8"},
        check=True,
    )
    try:
        for _ in range(300):
            screen = subprocess.run(
                [*tmux, "capture-pane", "-p"], capture_output=True, text=True, check=True
            ).stdout
            if "missing-wait" in screen:
                break
            time.sleep(0.1)
        assert "missing-wait" in screen and "%stages" in screen
    finally:
        subprocess.run([*tmux, "kill-server"])
