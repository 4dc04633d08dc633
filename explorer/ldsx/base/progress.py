"""Saying how far slow work has come, to whichever front end waits for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """It hears of all work that this thread starts inside the block."""
    previous = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(previous)


def report_progress(stage: str) -> None:
    """`stage` is a phrase such as `compiling with swizzled 8,2,8`."""
    if listener := _listener.get():
        listener(stage)
