"""Child processes that can hang or die without harm: deadlines, cancellation and reuse."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError
from ldsx.base.records import record

MAX_CHILD_BYTES = 4 << 30
RETIRE_ABOVE_BYTES = 1 << 30  # MLIR never frees constants, so a worker only grows
MAX_IDLE = 2
_SECONDS_FOR_A_BUSY_ONE = 0.15
"""A new worker would take as long to start, and holds 100 MiB."""

_lifelines: set[int] = set()
"""Our end of a pipe to each child, which is killed when that end closes, however we end."""


@contextlib.contextmanager
def _watching(child: subprocess.Popen[bytes], token: CancelToken) -> Iterator[None]:
    """Kill a child if the wait for it is cancelled, or fails."""
    try:
        with token.calling(lambda: _kill(child)):
            yield
    except BaseException:
        _kill(child)
        raise
    token.check()


@record()
class Exit:
    """What a child left behind."""

    output: bytes
    stderr: str
    status: int
    """As `Popen.returncode`: negative for a signal."""
    timed_out: bool = False
    seconds: float | None = None
    """Time in the passes alone, if the child reports it."""


def run_program(command: Sequence[str], stdin: bytes, deadline: float, token: CancelToken) -> Exit:
    """Run a program once."""
    with tempfile.TemporaryFile() as stderr:
        child, lifeline = _spawn(command, stderr)
        timed_out, output = False, b""
        with child, _watching(child, token):
            try:
                output, _ = child.communicate(stdin, deadline)
            except subprocess.TimeoutExpired:
                timed_out = True
                _kill(child)
            finally:
                _cut(lifeline)
        return Exit(output, _drain(stderr), child.returncode, timed_out)


class _Worker:
    """One child that answers requests until it dies. See `worker_protocol.py` for its side."""

    def __init__(self, command: Sequence[str]) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the child
        self._child, self._lifeline = _spawn(command, self._stderr)
        self.reusable = True

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def ask(
        self, request: Mapping[str, Any], payload: bytes, deadline: float, token: CancelToken
    ) -> Exit:
        child = self._child
        assert child.stdin and child.stdout
        header = json.dumps({**request, "bytes": len(payload), "deadline": deadline})
        self.reusable = False
        with _watching(child, token):
            with contextlib.suppress(BrokenPipeError):
                child.stdin.writelines((header.encode(), b"\n", payload))
                child.stdin.flush()
            if line := child.stdout.readline():
                reply = json.loads(line)
                output = child.stdout.read(reply["bytes"])
        if not line or len(output) < reply["bytes"]:
            status = child.wait()
            return Exit(b"", _drain(self._stderr), status or 1, status == -signal.SIGALRM)
        self.reusable = reply["peak_bytes"] < RETIRE_ABOVE_BYTES
        return Exit(output, _drain(self._stderr), reply["status"], seconds=reply["seconds"])

    def close(self) -> None:
        _kill(self._child)
        _cut(self._lifeline)
        with contextlib.suppress(BrokenPipeError), self._child, self._stderr:
            pass


class Pool:
    """Workers that run one command. Each request has a worker to itself."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._lock = threading.Condition()
        self._idle: list[_Worker] = []
        self._busy = 0
        self._owner = os.getpid()
        atexit.register(self.close)

    def warm(self) -> None:
        """Start a worker now, without waiting for it."""
        self._give_back(self._take())

    def ask(
        self, request: Mapping[str, Any], payload: bytes, deadline: float, token: CancelToken
    ) -> Exit:
        token.check()
        worker = self._take()
        try:
            return worker.ask(request, payload, deadline, token)
        finally:
            self._give_back(worker)

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        if self._owner == os.getpid():
            for worker in idle:
                worker.close()

    def _take(self) -> _Worker:
        with self._lock:
            if self._owner != os.getpid():  # a fork must not share its parent's pipes
                self._owner, self._idle, self._busy = os.getpid(), [], 0
            self._lock.wait_for(lambda: self._idle or not self._busy, _SECONDS_FOR_A_BUSY_ONE)
            while self._idle:
                worker = self._idle.pop()
                if worker.alive:
                    break
                worker.close()
            else:
                worker = _Worker(self._command)
            self._busy += 1
            return worker

    def _give_back(self, worker: _Worker) -> None:
        with self._lock:
            self._busy -= 1
            self._lock.notify_all()
            if worker.reusable and len(self._idle) < MAX_IDLE:
                self._idle.append(worker)
                return
        worker.close()


def _spawn(command: Sequence[str], stderr: IO[bytes]) -> tuple[subprocess.Popen[bytes], int]:
    """The child, and its lifeline."""
    theirs, lifeline = os.pipe()
    _lifelines.add(lifeline)
    try:
        child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            pass_fds=() if sys.platform == "win32" else (theirs,),
            env={**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1", "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # so that a kill reaches its linker, and Ctrl+C does not
        )
        _confine(child.pid, theirs)
    except OSError as error:
        _cut(lifeline)
        raise LdsxError(f"cannot run {command[0]}: {error.strerror}") from None
    finally:
        os.close(theirs)
    return child, lifeline


def _confine(pid: int, lifeline: int) -> None:
    """Limit a child's memory, and have its whole group killed when the pipe's other end closes.

    The child shares these settings of the pipe, so it needs to do nothing but hold it.
    """
    if sys.platform == "linux":
        import fcntl
        import resource

        with contextlib.suppress(OSError):  # it has ended
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -pid)
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        with contextlib.suppress(OSError, ValueError):  # it has ended, or has a lower limit
            resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
            resource.prlimit(pid, resource.RLIMIT_DATA, (MAX_CHILD_BYTES, MAX_CHILD_BYTES))


def _cut(lifeline: int) -> None:
    if lifeline in _lifelines:
        _lifelines.remove(lifeline)
        os.close(lifeline)


def _leave_children_to_parent() -> None:
    """A fork that held their lifelines would keep them alive after their own parent."""
    for lifeline in list(_lifelines):
        _cut(lifeline)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_children_to_parent)


def _kill(child: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        child.kill()
    elif child.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


def _drain(file: IO[bytes]) -> str:
    """Read and empty a child's stderr. The child shares this file's offset."""
    with open(file.fileno(), "r+b", buffering=0, closefd=False) as raw:
        raw.seek(0)
        data = raw.readall()
        if data:
            raw.seek(0)
            raw.truncate()
    return data.decode(errors="replace")
