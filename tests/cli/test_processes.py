"""However a command is stopped, it leaves no process, and never claims to have found an error."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from benchmarks.inputs import generate
from tests.support import BIN, EXAMPLES

TRANSPOSE = EXAMPLES / "transpose.mlir"
# Two workers, however many cores this machine has. A shell's background job ignores SIGINT.
PROGRAM = """
import os, signal
os.sched_getaffinity = lambda _: {0, 1}
signal.signal(signal.SIGINT, signal.default_int_handler)
from ldsx_cli.main import main
main()"""


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def eventually(condition):
    for _ in range(3000):
        if result := condition():
            return result
        time.sleep(0.02)
    pytest.fail("it never happened")


@pytest.fixture
def folder_check(tmp_path):
    """The command, its two workers, and their compilers."""
    text = generate(1, 3000)
    for number in range(400):
        (tmp_path / f"{number}.mlir").write_text(text)
    command = [BIN / "python", "-c", PROGRAM, "check", tmp_path]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True, start_new_session=True) as run:
        eventually(lambda: sum(bool(children_of(each)) for each in children_of(run.pid)) == 2)
        workers = children_of(run.pid)
        yield run, workers, [child for each in workers for child in children_of(each)]
        run.kill()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_no_worker_outlives_a_folder_check(folder_check, number):
    run, workers, compilers = folder_check
    run.send_signal(number)
    eventually(lambda: not any(map(is_running, workers + compilers)))
    assert (run.communicate(), run.returncode) == (("", ""), -number)


def test_control_c_is_quiet(folder_check):
    run, workers, compilers = folder_check
    os.killpg(run.pid, signal.SIGINT)
    assert (run.communicate(timeout=60), run.returncode) == (("", ""), 130)
    eventually(lambda: not any(map(is_running, workers + compilers)))


def test_a_killed_worker_is_named(folder_check):
    run, workers, compilers = folder_check
    os.kill(workers[0], signal.SIGKILL)
    out, errors = run.communicate(timeout=60)
    assert (run.returncode, out, errors.count("\n")) == (2, "", 1) and "was killed" in errors
    eventually(lambda: not any(map(is_running, workers + compilers)))


@pytest.mark.parametrize(
    ("arguments", "redirection", "cause"),
    [
        (["check", TRANSPOSE], ">/dev/full", "no space left on device"),
        (["map", TRANSPOSE, "--json"], ">/dev/full", "no space left on device"),
        (["map", TRANSPOSE], ">&-", "bad file descriptor"),
        (["check", TRANSPOSE], "", "broken pipe"),
        (["--help"], "", "broken pipe"),
    ],
)
def test_a_lost_standard_output_gives_one_line(arguments, redirection, cause):
    reading, writing = os.pipe()
    os.close(reading)
    command = ["sh", "-c", f'"$@" {redirection}', "sh", BIN / "ldsx", *arguments]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert (done.returncode, done.stderr) == (2, f"ldsx: cannot write standard output: {cause}\n")
