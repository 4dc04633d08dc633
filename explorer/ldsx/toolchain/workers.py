"""Child processes that can hang or die without harm: deadlines, cancellation and reuse."""

from __future__ import annotations

import atexit
import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError

MAX_CHILD_BYTES = 4 << 30
RETIRE_ABOVE_BYTES = 1 << 30  # MLIR never frees constants, so a worker only grows
MAX_IDLE = 2


@contextlib.contextmanager
def watching(child: subprocess.Popen[bytes], token: CancelToken) -> Iterator[None]:
    """Kill a child if the wait for it is cancelled, or fails."""
    try:
        with token.calling(lambda: _kill(child)):
            yield
    except BaseException:
        _kill(child)
        raise
    token.check()


@dataclass(frozen=True, slots=True)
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
        child = _spawn(command, stderr, cpu_seconds=math.ceil(deadline) + 5)
        timed_out, output = False, b""
        with child, watching(child, token):
            try:
                output, _ = child.communicate(stdin, deadline)
            except subprocess.TimeoutExpired:
                timed_out = True
                _kill(child)
        return Exit(output, _drain(stderr), child.returncode, timed_out)


class _Worker:
    """One child that answers requests until it dies. See `worker_protocol.py` for its side."""

    def __init__(self, command: Sequence[str]) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the child
        theirs, self._lifeline = os.pipe()
        try:
            self._child = _spawn([*command, str(theirs)], self._stderr, keep=(theirs,))
        finally:
            os.close(theirs)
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
        with watching(child, token):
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
        os.close(self._lifeline)
        with contextlib.suppress(BrokenPipeError), self._child, self._stderr:
            pass


class Pool:
    """Workers that run one command. Each request has a worker to itself."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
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
                self._owner, self._idle = os.getpid(), []
            while self._idle:
                worker = self._idle.pop()
                if worker.alive:
                    return worker
                worker.close()
        return _Worker(self._command)

    def _give_back(self, worker: _Worker) -> None:
        with self._lock:
            if worker.reusable and len(self._idle) < MAX_IDLE:
                self._idle.append(worker)
                return
        worker.close()


def _spawn(
    command: Sequence[str],
    stderr: IO[bytes],
    cpu_seconds: int | None = None,
    keep: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    """`cpu_seconds` ends a child that spins after its parent has been killed."""
    try:
        child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            pass_fds=keep,
            env={**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1", "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # so that a kill reaches its linker, and Ctrl+C does not
        )
    except OSError as error:
        raise LdsxError(f"cannot run {command[0]}: {error.strerror}") from None
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(OSError, ValueError):  # it has ended, or has a lower limit
            resource.prlimit(child.pid, resource.RLIMIT_CORE, (0, 0))
            resource.prlimit(child.pid, resource.RLIMIT_DATA, (MAX_CHILD_BYTES, MAX_CHILD_BYTES))
            if cpu_seconds:
                resource.prlimit(child.pid, resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
    return child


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
