"""Keeps the interpreter from making a key wait for the analysis that runs beside it."""

from __future__ import annotations

import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_NEVER = 1 << 30
_SOON_SECONDS, _LATER_SECONDS = 5, 60


class Collector:
    """A full collection stops every thread, so it waits until the user has paused."""

    def __init__(self) -> None:
        self._last = 0.0
        self._pause: float | None = None

    def note(self, *, dropped_a_file: bool = False) -> None:
        """Something happened that makes garbage."""
        self._last = time.monotonic()
        self._pause = _SOON_SECONDS if dropped_a_file else self._pause or _LATER_SECONDS

    def collect_if_quiet(self) -> None:
        if self._pause and time.monotonic() > self._last + self._pause:
            self._pause = None
            gc.collect()


@contextmanager
def favouring_keys() -> Iterator[None]:
    """Short turns at the GIL, and no full collection but those of a `Collector`."""
    interval, thresholds = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(0.0002)
    gc.set_threshold(5_000, 1, _NEVER)
    _promote()
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        gc.set_threshold(*thresholds)


@contextmanager
def long_lived() -> Iterator[None]:
    """What is made here goes straight to the oldest generation, which no key waits for."""
    gc.disable()
    try:
        yield
    finally:
        _promote()


def _promote() -> None:
    gc.freeze()
    gc.unfreeze()
    gc.enable()
