"""A worker's main loop. Jobs run in the main thread; others read, report life and interrupt."""

from __future__ import annotations

import _thread
import contextlib
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from dataclasses import replace
from functools import partial
from importlib import import_module
from types import FrameType

from ldsx.base.cancel import Cancelled
from ldsx.base.errors import LdsxError
from ldsx_lsp.snapshot import Json, Snapshot
from ldsx_lsp.worker.messages import HEADER, Call, Cancel, Forget, Reply, framed
from ldsx_lsp.worker.task import Task

_BEAT_SECONDS, _RETRY_SECONDS, _EXIT_SECONDS = 0.2, 0.005, 0.5
_NICENESS = 10
# These compute and then store, so stopping inside them leaves no cache half filled.
_INTERRUPTIBLE = ("ldsx.trace.", "ldsx.checks.")


class _Interrupted(BaseException):
    pass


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
        self._current: Task | None = None
        self._busy = threading.Event()
        self._hurry = threading.Event()

    def run(self) -> None:
        signal.signal(signal.SIGINT, self._interrupt)
        self._busy.set()
        for target in (self._read, self._beat):
            threading.Thread(target=target, daemon=True).start()
        jobs = import_module(f"ldsx_lsp.worker.{self._purpose}")
        self._busy.clear()
        while item := self._queue.get():
            if isinstance(item, Forget):
                self._snapshots.pop(item.uri, None)
                continue
            self._current = item
            self._busy.set()
            try:
                item.job.check()
                reply = Reply("result", item.number, jobs.JOBS[item.name](item))
            except (Cancelled, _Interrupted):
                reply = Reply("failure", item.number, "cancelled")
            except LdsxError as error:
                reply = Reply("failure", item.number, str(error))
            except Exception as error:
                traceback.print_exc()
                reply = Reply("failure", item.number, f"ldsx failed: {error!r}")
            self._current = None
            self._busy.clear()
            del self._tasks[item.number]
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
                task.cancel()
                self._hurry.set()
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
            if self._current and self._current.cancelled:
                _thread.interrupt_main()
                time.sleep(_RETRY_SECONDS)
            elif self._hurry.wait(_BEAT_SECONDS):
                self._hurry.clear()
            else:
                self._send(Reply("alive", -1))

    def _interrupt(self, _: int, frame: FrameType | None) -> None:
        module = frame.f_globals.get("__name__", "") if frame else ""
        if self._current and self._current.cancelled and module.startswith(_INTERRUPTIBLE):
            raise _Interrupted


def main() -> None:
    purpose = sys.argv[1]
    if purpose == "analysis" and sys.platform != "win32":
        os.nice(_NICENESS)  # the server and the verifier come first
    _Loop(purpose).run()
