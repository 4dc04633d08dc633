"""Spreading independent work over the machine's cores."""

from __future__ import annotations

import gc
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from ldsx.base.errors import LdsxError
from ldsx.base.progress import stop_listening

Item = TypeVar("Item")
Result = TypeVar("Result")

KERNELS_WORTH_A_CORE = 16
"""Fewer are analysed in less time than it takes to start a process."""

_OBJECTS_WORTH_COLLECTING = 10_000
_PR_SET_PDEATHSIG = 1

_work: tuple[Callable[[Any], Any], Sequence[Any]]


def on_all_cores(
    function: Callable[[Item], Result], items: Sequence[Item], least_each: int = 1
) -> Iterator[Result]:
    """`map`, in forked processes that each get `least_each` items or more. They start at once.

    Forking hands over a parsed file for nothing, but is safe only on Linux, and only from a
    program whose other threads hold nothing that the work needs.
    """
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    workers = min(cores, len(items) // least_each)
    function = _collecting_between(function)
    if workers < 2:
        return map(function, items)
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(workers, get_context("fork"), _start, (function, items, os.getpid()))

    def collect() -> Iterator[Any]:
        try:
            # `pool.map` cancels from this thread, on which Python 3.11's broken pool crashes.
            size = max(1, least_each // 2)
            shares = deque(pool.submit(_do, n, n + size) for n in range(0, len(items), size))
            yield
            while shares:
                yield from shares.popleft().result()
        except BrokenExecutor:
            raise LdsxError("a worker process was killed, perhaps for lack of memory") from None
        finally:
            pool.shutdown(cancel_futures=True)

    next(started := collect())
    return started


def _collecting_between(function: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """Between items, what the last one made is dead and still in the processor's cache, so the
    collector is quickest there. Older objects are looked at whenever they have doubled."""
    kept = sys.getallocatedblocks()

    def call(item: Item) -> Result:
        nonlocal kept
        made, survived, _ = gc.get_count()
        if survived or made > _OBJECTS_WORTH_COLLECTING:
            gc.collect(1)
            if sys.getallocatedblocks() > 2 * kept:
                gc.collect()
                kept = sys.getallocatedblocks()
        return function(item)

    return call


def _die_with(parent: int) -> None:
    """Have Linux kill this process when the thread that started it ends, however that happens."""
    import ctypes
    import signal

    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def _start(function: Callable[[Any], Any], items: Sequence[Any], parent: int) -> None:
    import signal

    global _work
    _work = function, items
    gc.freeze()  # to look at the parent's objects would copy their pages
    stop_listening()
    _die_with(parent)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the parent reports it


def _do(start: int, end: int) -> list[Any]:
    function, items = _work
    return [function(item) for item in items[start:end]]
