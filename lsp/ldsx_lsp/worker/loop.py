"""A worker's main loop. Jobs run in the main thread, and slow ones in threads of their own."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

from ldsx import LdsxError
from ldsx.base.cancel import Cancelled, pause_thread_with
from ldsx.base.progress import listening
from ldsx.base.settings import spell_settings_with
from ldsx_lsp.settings import in_editor
from ldsx_lsp.snapshot import Json, Snapshot
from ldsx_lsp.worker.messages import HEADER, Call, Cancel, Forget, Reply, framed
from ldsx_lsp.worker.task import Task

_BEAT_SECONDS, _EXIT_SECONDS = 0.2, 0.5
_NICENESS = 10
_GIVE_WAY_SECONDS = 0.05


class _Courtesy:
    """It never waits long, since the urgent job may need a result that this thread is making."""

    def __init__(self, urgent: threading.Event) -> None:
        self._urgent, self._next = urgent, 0.0

    def __call__(self) -> None:
        if self._urgent.is_set() and (now := time.monotonic()) > self._next:
            while self._urgent.is_set() and time.monotonic() < now + _GIVE_WAY_SECONDS:
                time.sleep(_GIVE_WAY_SECONDS / 10)
            self._next = time.monotonic() + _GIVE_WAY_SECONDS / 2


class _Loop:
    def __init__(self, purpose: str) -> None:
        self._purpose = purpose
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # nothing that prints may corrupt a reply
        self._writing = threading.Lock()
        self._queue: queue.SimpleQueue[Task | Forget | None] = queue.SimpleQueue()
        self._tasks: dict[int, Task] = {}
        self._texts: dict[str, str] = {}
        self._snapshots: dict[str, Snapshot] = {}
        self._lanes: dict[str, ThreadPoolExecutor] = {}
        self._running: list[Task] = []
        self._urgent = threading.Event()
        """The main thread has a job, to which the others give way."""
        self._busy = threading.Event()

    def run(self) -> None:
        self._busy.set()
        for target in (self._read, self._beat):
            threading.Thread(target=target, daemon=True).start()
        jobs = import_module(f"ldsx_lsp.worker.{self._purpose}")
        self._busy.clear()
        while item := self._queue.get():
            if isinstance(item, Forget):
                self._snapshots.pop(item.uri, None)
                continue
            job = jobs.JOBS[item.name]
            self._urgent.set()
            if lane := item.params.get("lane"):
                with contextlib.suppress(Exception):  # the job meets it again, and reports it
                    _ = item.snapshot  # here, so that snapshots are made in order
                if lane not in self._lanes:
                    self._lanes[lane] = ThreadPoolExecutor(
                        1, initializer=pause_thread_with, initargs=(_Courtesy(self._urgent),)
                    )
                self._lanes[lane].submit(self._do, job, item)
            else:
                self._do(job, item)
            self._urgent.clear()

    def _do(self, job: Callable[[Task], Any], task: Task) -> None:
        with self._writing:
            self._running.append(task)
            self._busy.set()
        try:
            task.token.check()
            with task.token.in_force(), listening(lambda stage: task.report({"message": stage})):
                reply = Reply("result", task.number, job(task))
        except Cancelled:
            reply = Reply("failure", task.number, "cancelled")
        except LdsxError as error:
            reply = Reply("failure", task.number, str(error))
        except Exception as error:
            traceback.print_exc()
            reply = Reply("failure", task.number, f"ldsx failed: {error!r:.300}")
        with self._writing:
            self._running.remove(task)
            if not self._running:
                self._busy.clear()
        del self._tasks[task.number]
        self._send(reply)

    def _send(self, reply: Reply) -> None:
        with self._writing, contextlib.suppress(BrokenPipeError):
            self._output.write(framed(reply))
            self._output.flush()

    def _report(self, number: int, value: Json) -> None:
        self._send(Reply("progress", number, value))

    def _read(self) -> None:
        source = os.fdopen(os.dup(0), "rb")
        with contextlib.suppress(EOFError, pickle.UnpicklingError):  # the server died mid-message
            while len(header := source.read(HEADER.size)) == HEADER.size:
                self._accept(pickle.loads(source.read(*HEADER.unpack(header))))
        for number in list(self._tasks):
            self._accept(Cancel(number))
        self._queue.put(None)
        time.sleep(_EXIT_SECONDS)
        os._exit(1)

    def _accept(self, message: Call | Cancel | Forget) -> None:
        if isinstance(message, Cancel):
            if task := self._tasks.get(message.number):
                task.token.cancel()
        elif isinstance(message, Forget):
            self._texts.pop(message.uri, None)
            self._queue.put(message)
        else:
            if source := message.source:
                (start, end), text = message.replaced, self._texts.get(source.uri, "")
                if source.text or start != end:
                    text = "".join((text[:start], source.text, text[end:]))
                self._texts[source.uri] = text
                source = replace(source, text=text)
            number, report = message.number, partial(self._report, message.number)
            task = Task(number, message.job, message.params, source, self._snapshots, report)
            self._tasks[number] = task
            self._queue.put(task)

    def _beat(self) -> None:
        """A cancelled job that will not stop goes silent, so the server replaces this worker."""
        while self._busy.wait():
            time.sleep(_BEAT_SECONDS)
            if not any(task.token.cancelled for task in self._running[:]):
                self._send(Reply("alive", -1))


def main() -> None:
    purpose = sys.argv[1]
    if purpose == "analysis" and sys.platform != "win32":
        os.nice(_NICENESS)  # the server and the verifier come first
    spell_settings_with(in_editor)
    _Loop(purpose).run()
