"""Threads for all that may take longer than a keystroke."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeVar

from ldsx import LdsxError
from ldsx.base.cancel import Cancelled, CancelToken

T = TypeVar("T")
Lane = Literal[
    "pages",
    "analysis",
    "survey",
    "quick",
    "fixes",
    "compiler",
    "lookup",
    "verifier",
    "files",
    "folders",
    "gpu",
    "comparison",
]

_HUSH_SECONDS = 0.04


class Background:
    """Each lane runs one task at a time. A task replaces any earlier one of the same name.

    Textual's own workers would start a thread for each cursor move, and quitting would wait
    for them.
    """

    def __init__(
        self, deliver: Callable[[Callable[[], None]], object], complain: Callable[[str], None]
    ) -> None:
        """`deliver` has a call made on the app's own thread."""
        self._deliver, self._complain = deliver, complain
        self._changed = threading.Condition()
        self._waiting: dict[Lane, dict[str, Callable[[], None]]] = {}
        self._latest: dict[str, object] = {}
        self._closed = False
        self._hushed_until = 0.0

    @property
    def idle(self) -> bool:
        return not self._latest

    def is_busy(self, name: str) -> bool:
        return name in self._latest

    def start(
        self,
        lane: Lane,
        name: str,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[str], None] | None = None,
    ) -> None:
        """`done` and `failed` run on the app's thread, and only for a task that is still wanted."""
        ticket = self._latest[name] = object()

        def finish(handle: Callable[[Any], object], outcome: object) -> None:
            if self._latest.get(name) is ticket:
                del self._latest[name]
                handle(outcome)

        def task() -> None:
            if self._latest.get(name) is not ticket:
                return
            try:
                self._deliver(partial(finish, done, work()))
            except Cancelled:
                self._deliver(partial(finish, failed or (lambda _: None), "stopped"))
            except Exception as error:  # a fault in one pane must not cost the user the session
                self._deliver(partial(finish, failed or self._complain, _in_words(error)))

        with self._changed:
            if lane not in self._waiting:
                self._waiting[lane] = {}
                threading.Thread(target=self._serve, args=(lane,), name=lane, daemon=True).start()
            self._waiting[lane][name] = task
            self._changed.notify_all()

    def hush(self) -> None:
        """A key has come, and its answer should have the interpreter to itself."""
        self._hushed_until = time.monotonic() + _HUSH_SECONDS

    def give_way(self) -> None:
        """For work that nobody is waiting for: sleep while keys are being answered."""
        while (left := self._hushed_until - time.monotonic()) > 0:
            time.sleep(left)

    def forget(self, *names: str) -> None:
        for name in names:
            self._latest.pop(name, None)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._latest.clear()
            self._changed.notify_all()

    def _serve(self, lane: Lane) -> None:
        waiting = self._waiting[lane]
        while True:
            with self._changed:
                self._changed.wait_for(lambda: waiting or self._closed)
                if self._closed:
                    return
                task = waiting.pop(next(iter(waiting)))
            task()
            del task  # it holds a whole document


class PoliteToken(CancelToken):
    """Wherever its work could be cancelled, it also gives way to the keys."""

    def __init__(self, background: Background) -> None:
        super().__init__()
        self._background = background

    def check(self) -> None:
        self._background.give_way()
        super().check()


def _in_words(error: Exception) -> str:
    if isinstance(error, LdsxError):
        return str(error)
    return f"internal error, please report it: {type(error).__name__}: {error}"
