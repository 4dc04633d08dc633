"""The server's side of a worker process. `worker/loop.py` is the other.

Analysis is pure Python, so in the server's own process it would hold up every keystroke.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import pickle
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ldsx import LdsxError
from ldsx.syntax.changes import change_between
from ldsx.toolchain.compilers import python_command
from ldsx_lsp.snapshot import Json, Source
from ldsx_lsp.worker.messages import HEADER, Call, Cancel, Forget, Reply, framed

OnProgress = Callable[[Json], None]

_TICK_SECONDS = 0.25
_EXIT_SECONDS = 1


class WorkerLostError(LdsxError):
    pass


class Worker:
    """Started on first use, and again after it dies or hangs. It does one job at a time."""

    def __init__(self, purpose: str, timeout: Callable[[], float]) -> None:
        self._purpose, self._timeout = purpose, timeout
        self._starting = asyncio.Lock()
        self._process: _Process | None = None

    async def start(self) -> _Process:
        async with self._starting:
            if not (self._process and self._process.alive):
                child = await asyncio.create_subprocess_exec(
                    *python_command("ldsx_lsp.worker.loop"),
                    self._purpose,
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    # Should the server die, the kernel hangs up on a group that is left stopped.
                    process_group=None if sys.platform == "win32" else 0,
                )
                self._process = _Process(child, self._purpose, self._timeout)
            return self._process

    async def call(
        self, job: str, source: Source | None, params: Json, on_progress: OnProgress | None = None
    ) -> Any:
        """Cancelling the call stops the job. Raises LdsxError if it fails."""
        process = self._process
        if not (process and process.alive):
            process = await asyncio.shield(self.start())
        return await process.call(job, source, params, on_progress)

    def forget(self, uri: str) -> None:
        if self._process and self._process.texts.pop(uri, None) is not None:
            self._process.send(Forget(uri))

    async def stop(self) -> None:
        async with self._starting:
            process, self._process = self._process, None
        if process:
            await process.stop()


class _Process:
    def __init__(
        self, child: asyncio.subprocess.Process, purpose: str, timeout: Callable[[], float]
    ) -> None:
        assert child.stdin and child.stdout
        self._child, self._input, self._output = child, child.stdin, child.stdout
        self._purpose, self._timeout = purpose, timeout
        self._numbers = itertools.count()
        self._calls: dict[int, tuple[asyncio.Future[Any], OnProgress | None]] = {}
        self._silent_ticks = 0
        self._watch: asyncio.TimerHandle | None = None
        self._reading = asyncio.create_task(self._read())
        self.alive = True
        self.texts: dict[str, str] = {}
        """What the worker holds of each document."""

    def send(self, message: Call | Cancel | Forget) -> None:
        if self.alive:
            self._input.write(framed(message))

    async def call(
        self, job: str, source: Source | None, params: Json, on_progress: OnProgress | None
    ) -> Any:
        number, replaced = next(self._numbers), (0, 0)
        if source:
            start, old_end, new_end = change_between(self.texts.get(source.uri, ""), source.text)
            self.texts[source.uri] = source.text
            source, replaced = replace(source, text=source.text[start:new_end]), (start, old_end)
        answer = asyncio.get_running_loop().create_future()
        self._calls[number] = answer, on_progress
        self.send(Call(number, job, params, source, replaced))
        self._watch = self._watch or answer.get_loop().call_later(_TICK_SECONDS, self._tick)
        try:
            return await answer
        except asyncio.CancelledError:
            self.send(Cancel(number))
            raise

    async def _read(self) -> None:
        with contextlib.suppress(asyncio.IncompleteReadError):
            while True:
                (size,) = HEADER.unpack(await self._output.readexactly(HEADER.size))
                self._receive(pickle.loads(await self._output.readexactly(size)))
        self._lose("stopped")

    def _receive(self, reply: Reply) -> None:
        self._silent_ticks = 0
        if reply.kind == "alive" or reply.number not in self._calls:
            return
        answer, on_progress = self._calls[reply.number]
        if reply.kind == "progress":
            if on_progress and not answer.done():
                on_progress(reply.value)
            return
        del self._calls[reply.number]
        if not answer.done():
            if reply.kind == "result":
                answer.set_result(reply.value)
            else:
                answer.set_exception(LdsxError(reply.value))

    def _tick(self) -> None:
        """Ticks, and not the clock, so that a stalled or suspended server blames no worker."""
        self._watch = None
        self._silent_ticks += 1
        if not self._calls:
            self._silent_ticks = 0
        elif self._silent_ticks * _TICK_SECONDS > self._timeout():
            self._lose("hung")
        else:
            self._watch = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)

    def _lose(self, how: str) -> None:
        self.alive = False
        self._input.close()
        if how == "hung":
            with contextlib.suppress(ProcessLookupError):
                self._child.kill()
        calls, self._calls = self._calls, {}
        for answer, _ in calls.values():
            if not answer.done():
                message = f"ldsx's {self._purpose} worker {how}; a new one takes its place"
                answer.set_exception(WorkerLostError(message))

    async def stop(self) -> None:
        """At the end of its input, a worker stops its own children and leaves."""
        self._lose("stopped")
        try:
            await asyncio.wait_for(self._child.wait(), _EXIT_SECONDS)
        except TimeoutError:
            self._lose("hung")
            await self._child.wait()
