"""Spreading independent work over the machine's cores."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

KERNELS_WORTH_A_CORE = 16
"""Fewer are analysed in less time than it takes to start a process."""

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
    if workers < 2:
        return map(function, items)
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(workers, get_context("fork"), _inherit, (function, items))
    results = pool.map(_do, range(len(items)), chunksize=max(1, least_each // 2))

    def collect() -> Iterator[Result]:
        try:
            yield from results
        finally:
            pool.shutdown(cancel_futures=True)

    return collect()


def _inherit(function: Callable[[Any], Any], items: Sequence[Any]) -> None:
    global _work
    _work = function, items


def _do(index: int) -> Any:
    function, items = _work
    return function(items[index])
