"""Compilers that are killed, parents that are killed, and caches that are half gone."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ldsx import Document, LdsxError, Lowering
from ldsx.toolchain.compilers import CompileRequest, Embedded
from ldsx.toolchain.linker import toolkit_folder
from ldsx.verify.verifier import Verifier
from tests.compiler.kernels import KERNELS, PLAIN, lower, module
from tests.support import BIN, ldsx, ldsx_json, llvm_tool

TRANSPOSE = KERNELS / "transpose.mlir"


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def eventually(condition):
    for _ in range(1500):
        if condition():
            return True
        time.sleep(0.02)
    return False


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def python_pass(folder, body):
    (folder / "mine.py").write_text(
        "import os, time\nfrom pathlib import Path\nfrom xdsl.passes import ModulePass\n"
        f"class Mine(ModulePass):\n  name = 'mine'\n  def apply(self, ctx, op):\n    {body}\n"
    )
    return "--pass-file", folder / "mine.py", "--pipeline", "xdsl:mine"


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_worker_is_not_the_kernels_fault(sent, tmp_path):
    done = ldsx("steps", TRANSPOSE, *python_pass(tmp_path, f"os.kill(os.getpid(), {int(sent)})"))
    assert done.returncode == 2
    assert f"killed by {sent.name}" in done.stderr and "Traceback" not in done.stderr


def test_a_kill_is_not_remembered(tmp_path):
    armed = tmp_path / "armed"
    opt = script(
        tmp_path / "my-opt", f'test -e {armed} && kill -9 $$\nexec {llvm_tool("mlir-opt")} "$@"'
    )
    steps, verifier = lower("transpose", "cse", str(opt)), Verifier(str(opt))
    broken = Document(module(PLAIN).replace("gpu.barrier", "gpu.barier"))
    armed.touch()
    with pytest.raises(LdsxError, match="killed by SIGKILL"):
        steps.step(1)
    (note,) = verifier.verify_once(broken)
    assert note.code == "not-verified" and "SIGKILL" in note.message
    armed.unlink()
    assert steps.step(1).error is None
    assert [finding.code for finding in verifier.verify(broken)] == ["invalid-ir"]


@pytest.mark.parametrize(
    ("linker", "cause", "status"),
    [
        ("kill -9 $$", "linker was killed", 2),
        ("echo 'ld.lld: error: no' >&2; exit 1", "linking", 1),
    ],
)
def test_a_killed_linker_is_told_from_one_that_refuses(linker, cause, status, tmp_path):
    (tmp_path / "llvm/bin").mkdir(parents=True)
    script(tmp_path / "llvm/bin/ld.lld", linker)
    passes = lower("transpose").pipeline.replace("format=isa", f"format=isa toolkit={tmp_path}")
    with pytest.raises(LdsxError, match=cause) as raised:
        lower("transpose", passes).link()
    assert raised.value.exit_status == status


def test_a_broken_install_is_named(tmp_path):
    with pytest.raises(LdsxError, match=r"could not be loaded \(ModuleNotFoundError"):
        Embedded(tmp_path).run(CompileRequest("module {}"))


@pytest.mark.parametrize("child", ["program", "worker"])
def test_no_child_outlives_a_killed_parent(child, tmp_path):
    pids = tmp_path / "pids"
    if child == "program":  # idle, deaf to signals, and with a child of its own
        body = f"trap '' IO TERM HUP\nsleep 100 &\necho $$ $! > {pids}\nwait"
        flags = "--opt", script(tmp_path / "my-opt", body), "--pipeline", "cse"
    else:
        flags = python_pass(
            tmp_path, f"Path('{pids}').write_text(f'{{os.getpid()}}\\n'); time.sleep(100)"
        )
    environment = {**os.environ, "LDSX_COMPILE_TIMEOUT": "100"}
    with subprocess.Popen([BIN / "ldsx", "steps", TRANSPOSE, *flags], env=environment) as parent:
        started = eventually(lambda: pids.exists() and pids.read_text().endswith("\n"))
        parent.kill()
    assert started and eventually(lambda: not any(map(is_running, pids.read_text().split())))


def test_a_fork_does_not_keep_its_parents_compiler_alive(tmp_path):
    pid = tmp_path / "pid"
    program = f"""
import os, sys
from ldsx.toolchain.workers import Pool
Pool(["sh", "-c", "echo $$ > {pid}; exec sleep 100"]).warm()
sys.stdin.readline()
if not os.fork():
    sys.stdin.read()
os._exit(0)"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as parent:
        assert eventually(lambda: pid.exists() and pid.read_text().endswith("\n"))
        print(file=open(parent.stdin.fileno(), "w", closefd=False), flush=True)  # noqa: SIM115
        assert eventually(lambda: not is_running(int(pid.read_text())))


def to_file(path):
    shutil.rmtree(path)
    path.touch()


DAMAGE = {
    "no linker": lambda folder: (folder / "llvm/bin/ld.lld").unlink(),
    "an empty linker": lambda folder: (folder / "llvm/bin/ld.lld").write_text(""),
    "a linker that cannot run": lambda folder: (folder / "llvm/bin/ld.lld").chmod(0o644),
    "no libraries": lambda folder: shutil.rmtree(folder / "amdgcn"),
    "an empty folder for them": lambda folder: ((folder / "amdgcn/bitcode").unlink(), (folder / "amdgcn/bitcode").mkdir()),
    "no libdevice": lambda folder: shutil.rmtree(folder / "nvvm"),
    "nothing": lambda folder: shutil.rmtree(folder.parent),
    "a file in its place": to_file,
}  # fmt: skip


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_mends_itself(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    text = (
        module(PLAIN)
        .replace("%w =", "%x = math.tanh %v : f32\n%w =")
        .replace("store %w", "store %x")
    )
    folder = toolkit_folder(True)
    assert folder.is_relative_to(tmp_path)
    DAMAGE[damage](folder)
    assert Lowering(Document(text)).link()[0].startswith(b"\x7fELF")
    assert ".target sm_90" in lower("transpose", target="sm_90").isa().text


def test_a_python_pass_says_which_dialect_it_could_not_see(tmp_path):
    flags = python_pass(tmp_path, "pass")
    with (tmp_path / "mine.py").open("a") as file:  # as if MLIR had changed this attribute
        file.write("from xdsl.dialects.arith import FastMathFlagsAttr as Flags\n")
        file.write("Flags.parse_parameter = lambda parser: parser.raise_error('new flag')\n")
    steps = ldsx_json("steps", KERNELS / "softmax.mlir", *flags)["steps"]
    (note,) = steps[1]["notes"]
    assert "cannot read this IR's arith ops" in note and "new flag" in note
