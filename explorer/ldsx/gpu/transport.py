"""Runs a bundle in a throwaway process, here or behind a command such as `ssh HOST`.

A faulting kernel can abort its process and a deadlocked one never lets it go, so no other
process of ldsx loads a driver.
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
import queue
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import IO, Any

from ldsx.base.cancel import CancelToken
from ldsx.base.errors import LdsxError, RejectedError
from ldsx.base.settings import setting
from ldsx.gpu.results import Device
from ldsx.gpu.runner.job import EVENT_PREFIX
from ldsx.gpu.runner.main import DRIVERS
from ldsx.gpu.settings import RunSettings

GRACE_SECONDS = 5.0
"""Beyond the timeout, in which the runner should report the stall itself."""
POLL_SECONDS = 0.05
KEPT_LINES = 5
CHUNK_BYTES = 3 << 20

# The far side is started by one bare word and reads this script from standard input. ssh passes
# its arguments through a shell and `docker exec` does not, so no quoting could suit both.
_SCRIPT_HEAD = b"""\
import sys
sys.path[:] = [folder for folder in sys.path if folder]  # import nothing from the current folder
import base64, importlib.machinery, io, zipfile
file = io.BytesIO()
"""
_SCRIPT_TAIL = b"""\
bundle = zipfile.ZipFile(file)

class Importer:  # from memory, so that nothing is left behind however the process ends
    def find_spec(self, name, *_):
        if name.partition(".")[0] == "ldsx_runner":
            return importlib.machinery.ModuleSpec(name, self, is_package="." not in name)

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        if "." in module.__name__:
            path = module.__name__.replace(".", "/") + ".py"
            exec(compile(bundle.read(path), path, "exec"), vars(module))

sys.meta_path.insert(0, Importer())
from ldsx_runner.main import main
main(bundle, ["--events", "%s"])
"""


class NoGpuError(LdsxError):
    """There is no driver library, or it has no device."""

    def __init__(self, message: str, library: str | None = None) -> None:
        super().__init__(message)
        self.library = library
        """The library, if one did load."""


def run_bundle(
    bundle: bytes, settings: RunSettings, token: CancelToken, device: Device | None = None
) -> Iterator[tuple[str, Any]]:
    """The runner's events, as (name, content). Its errors, its death and its silence are raised.

    A `device` that was found on this machine saves searching for its library again.
    """
    command, timeout, outputs = _command(settings), settings.timeout, settings.save is not None
    known = {DRIVERS[device.driver].SETTING: device.library} if device and not settings.via else {}
    try:
        # In our session, so that ssh can ask for a password on the terminal.
        pipe = subprocess.PIPE
        child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=os.environ | known
        )
    except OSError as error:
        raise LdsxError(f"cannot run {command[0]}: {error.strerror}") from None
    events: queue.SimpleQueue[tuple[str, Any] | None] = queue.SimpleQueue()
    remarks: deque[str] = deque(maxlen=KEPT_LINES)
    stop = threading.Event()
    threads = [
        threading.Thread(target=_send, args=(child.stdin, _script(bundle, outputs)), daemon=True),
        threading.Thread(target=_read_events, args=(child.stdout, events, stop), daemon=True),
        threading.Thread(target=_read_remarks, args=(child.stderr, remarks), daemon=True),
    ]
    for thread in threads:
        thread.start()

    def with_remarks(message: str) -> str:
        threads[-1].join(1)
        return message + (f" ({'; '.join(remarks.copy())})" if remarks else "")

    stage = None
    try:
        while event := _next_event(events, timeout + GRACE_SECONDS, token):
            name, content = event
            if name in ("end", "error"):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(1)
            if name == "end":
                return
            if name == "error":
                kind, message, library = content
                if kind == "hung":
                    raise RejectedError(with_remarks(f"{message} (see {setting('timeout')})"))
                if kind == "rejected":
                    raise RejectedError(with_remarks(message))
                raise NoGpuError(message, library) if kind == "absent" else LdsxError(message)
            stage = content[0] if name == "progress" else stage
            yield event
        ending = _ending(child.wait(GRACE_SECONDS))
    except (TimeoutError, subprocess.TimeoutExpired):
        ending = f"gave no answer for {timeout:g} s (see {setting('timeout')})"
    finally:
        stop.set()
        _end(child)
    if stage is None:
        raise LdsxError(with_remarks(f"`{shlex.join(command)}` {ending}, and ran nothing"))
    raise RejectedError(with_remarks(f"the GPU's process {ending} while {stage}"))


def _command(settings: RunSettings) -> list[str]:
    try:
        prefix = shlex.split(settings.via or "")
    except ValueError as error:
        cause = str(error).lower()
        raise LdsxError(f"{setting('via')} is not a command line: {cause}") from None
    return [*prefix, settings.python or ("python3" if prefix else sys.executable)]


def _script(bundle: bytes, outputs: bool) -> Iterator[bytes]:
    yield _SCRIPT_HEAD
    for start in range(0, len(bundle), CHUNK_BYTES):
        chunk = base64.b64encode(bundle[start : start + CHUNK_BYTES])
        yield b'file.write(base64.b64decode(b"%s"))\n' % chunk
    yield _SCRIPT_TAIL % (b"outputs" if outputs else b"times")


def _send(stdin: IO[bytes], parts: Iterable[bytes]) -> None:
    with contextlib.suppress(OSError), stdin:  # the reader of events reports an early end
        stdin.writelines(parts)


def _read_events(
    stdout: IO[bytes], events: queue.SimpleQueue[tuple[str, Any] | None], stop: threading.Event
) -> None:
    """Closing the pipe ends a runner that no signal of ours can reach."""
    with stdout:
        for line in stdout:
            if stop.is_set():
                break
            # `srun --label` and the like put their own words first.
            if event := line.partition(EVENT_PREFIX.encode())[2]:
                with contextlib.suppress(ValueError):  # cut short by a crash
                    events.put(json.loads(event).popitem())
    events.put(None)


def _read_remarks(stderr: IO[bytes], remarks: deque[str]) -> None:
    with stderr:
        for line in stderr:
            text = "".join(filter(str.isprintable, line[:400].decode(errors="replace"))).strip()
            if text:
                remarks.append(text)


def _next_event(
    events: queue.SimpleQueue[tuple[str, Any] | None], patience: float, token: CancelToken
) -> tuple[str, Any] | None:
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        token.check()
        with contextlib.suppress(queue.Empty):
            return events.get(timeout=POLL_SECONDS)
    raise TimeoutError


def _end(child: subprocess.Popen[bytes]) -> None:
    """Ask first, so that srun can give its allocation back."""
    for stop in (child.terminate, child.kill):
        stop()
        with contextlib.suppress(subprocess.TimeoutExpired):  # a stuck driver can outlast both
            child.wait(1)


def _ending(status: int) -> str:
    if status == 0:
        return "ended early (does it pass on its standard input?)"
    if status > 0:
        return f"ended with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"
