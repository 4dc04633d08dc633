"""Threads for all that may take longer than a keystroke."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeVar

from ldsx import LdsxError
from ldsx.base.cancel import Cancelled, give_way, pause_thread_with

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

_UNASKED: tuple[Lane, ...] = ("survey", "fixes", "compiler", "verifier", "comparison")
"""Lanes whose work no key is waiting for."""
_LONGEST_HUSH_SECONDS, _NAP_SECONDS = 0.1, 0.003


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
        self._begun: dict[Lane, float] = {}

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
        self._hushed_until = time.monotonic() + _LONGEST_HUSH_SECONDS

    def resume(self) -> None:
        """The key's answer is painted."""
        self._hushed_until = min(self._hushed_until, time.monotonic() + _NAP_SECONDS)

    def _give_way(self, lane: Lane) -> None:
        """A task that a key asked for is part of that key's answer."""
        while time.monotonic() < self._hushed_until and (
            lane in _UNASKED or self._begun[lane] < self._hushed_until - _LONGEST_HUSH_SECONDS
        ):
            time.sleep(_NAP_SECONDS)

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
        pause_thread_with(partial(self._give_way, lane))
        while True:
            with self._changed:
                self._changed.wait_for(lambda: waiting or self._closed)
                if self._closed:
                    return
                task = waiting.pop(next(iter(waiting)))
            self._begun[lane] = time.monotonic()
            give_way()
            task()
            del task  # it holds a whole document


def _in_words(error: Exception) -> str:
    if isinstance(error, LdsxError):
        return str(error)
    return f"internal error, please report it: {type(error).__name__}: {error}"
