"""Stopping work that nobody waits for any more, and pausing it for what is more urgent."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Cancelled(Exception):
    """The work was stopped on request."""


class CancelToken:
    """One thread cancels; others notice at their next `check`, and unwind."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[], None]] = []
        self.cancelled = False

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
            for callback in self._callbacks:
                callback()

    def check(self) -> None:
        give_way()
        if self.cancelled:
            raise Cancelled

    @contextmanager
    def calling(self, stop: Callable[[], None]) -> Iterator[None]:
        """For a wait that cannot poll: `stop` is called to end it."""
        with self._lock:
            self._callbacks.append(stop)
            if self.cancelled:
                stop()
        try:
            yield
        finally:
            with self._lock:
                self._callbacks.remove(stop)

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Make this the token of all analysis that this thread starts inside the block.

        Results are worked out on first use and outlive the request, so they cannot hold a token.
        """
        previous = _in_force.set(self)
        try:
            yield
        finally:
            _in_force.reset(previous)


_in_force: ContextVar[CancelToken | None] = ContextVar("token", default=None)


def token_in_force() -> CancelToken:
    return _in_force.get() or CancelToken()


_pause: ContextVar[Callable[[], object] | None] = ContextVar("pause", default=None)


def pause_thread_with(pause: Callable[[], object]) -> None:
    """From now on this thread calls `pause` wherever it can give way. Threads share one lock on
    the interpreter, so only sleeping lets another run at full speed."""
    _pause.set(pause)


def give_way() -> None:
    if pause := _pause.get():
        pause()
