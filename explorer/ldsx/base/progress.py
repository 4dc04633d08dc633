"""Saying how far slow work has come, to whichever front end waits for it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Listener = Callable[[str], None]
Result = TypeVar("Result")

_QUIET_SECONDS = 0.2

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """It hears of all work that this thread starts inside the block."""
    previous = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(previous)


def stop_listening() -> None:
    """For a forked process, whose parent speaks for it."""
    _listener.set(None)


def counted(results: Iterable[Result], total: int, what: str) -> Iterator[Result]:
    """The same results. While they take long, it says `12 of 400 kernels checked`."""
    due = time.monotonic() + _QUIET_SECONDS
    for done, result in enumerate(results, 1):
        if done < total and time.monotonic() > due:
            report_progress(f"{done:,} of {total:,} {what}")
            due = time.monotonic() + _QUIET_SECONDS
        yield result


def report_progress(stage: str) -> None:
    """`stage` is a phrase such as `compiling with swizzled 8,2,8`."""
    if listener := _listener.get():
        listener(stage)
