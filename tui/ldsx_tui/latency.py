"""Keeps the interpreter from making a key wait for the analysis that runs beside it."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_NEVER = 1 << 30


@contextmanager
def favouring_keys() -> Iterator[None]:
    """Short turns at the GIL, and no full collection unless `gc.collect` asks for one."""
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
