"""A worker's main loop. Jobs run in the main thread; others read, cancel and report life."""

from __future__ import annotations

import contextlib
import gc
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from dataclasses import replace
from functools import partial
from importlib import import_module

from ldsx import LdsxError
from ldsx.base.cancel import Cancelled
from ldsx.base.settings import spell_settings_with
from ldsx_lsp.settings import in_editor
from ldsx_lsp.snapshot import Json, Snapshot
from ldsx_lsp.worker.messages import HEADER, Call, Cancel, Forget, Reply, framed
from ldsx_lsp.worker.task import Task

_BEAT_SECONDS, _EXIT_SECONDS = 0.2, 0.5
_NICENESS = 10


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
            self._current = item
            self._busy.set()
            try:
                item.token.check()
                with item.token.in_force():
                    reply = Reply("result", item.number, jobs.JOBS[item.name](item))
            except Cancelled:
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
            if not ((task := self._current) and task.token.cancelled):
                self._send(Reply("alive", -1))


def main() -> None:
    purpose = sys.argv[1]
    if purpose == "analysis" and sys.platform != "win32":
        os.nice(_NICENESS)  # the server and the verifier come first
    gc.set_threshold(10_000, 5, 4)  # by default, a fifth of a large check goes on collecting
    spell_settings_with(in_editor)
    _Loop(purpose).run()
