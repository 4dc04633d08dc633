"""Where one compile ends and the next begins, in a log of several such as an autotuner writes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from ldsx.syntax.mlir.printed import functions_in
from ldsx.syntax.passlog import Dump

_OPENING = 8
"""How many dumps tell a pipeline's start."""
_VARIED = 4
"""Fewer passes than this may be a loop within one pipeline."""


def compiles_in(log: str, dumps: Sequence[Dump]) -> Iterator[Sequence[Dump]]:
    """No log marks this, and a doubt is settled so that more is checked."""
    for start, end in pairwise([0, *_restarts(log, dumps), len(dumps)]):
        yield from _rounds(log, dumps[start:end])


def _restarts(log: str, dumps: Sequence[Dump]) -> Iterator[int]:
    """Where a function is no longer in the LLVM dialect, or the first passes come again."""
    keys = [_key(dump) for dump in dumps]
    start, has_module, lowered = 0, False, set[str]()
    for index, dump in enumerate(dumps):
        low, high = _functions(log, dump)
        opening = keys[start : start + _OPENING]
        is_rerun = (
            has_module
            and index >= start + _OPENING
            and keys[index : index + _OPENING] == opening
            and len({key[0] for key in opening}) >= _VARIED
            and _last_texts(log, [dump]) != _last_texts(log, [dumps[index - 1]])
        )
        if is_rerun or not lowered.isdisjoint(high - low):
            yield index
            start, has_module, lowered = index, False, set()
        if dump.root == "module" or dump.is_llvm_module(log):
            has_module = True
            lowered |= low - high  # a kernel's namesake may be lowered later than it


def _rounds(log: str, dumps: Sequence[Dump]) -> Iterator[Sequence[Dump]]:
    """One short pipeline over and over. A round that changes nothing is no compile."""
    keys = [_key(dump) for dump in dumps]
    periods = (n for n in range(1, len(keys) // 2 + 1) if len(keys) % n == 0)
    period = next((n for n in periods if keys[n:] == keys[:-n]), 0)
    if not period or _functions(log, dumps[-1])[0] & _functions(log, dumps[period - 1])[1]:
        yield dumps  # the second case is one pass that a lowering runs at several stages
        return
    start = 0
    for end in range(period, len(dumps), period):
        old, new = (_last_texts(log, dumps[at : at + period]) for at in (end - period, end))
        if old != new:
            yield dumps[start:end]
            start = end
    yield dumps[start:]


def _key(dump: Dump) -> tuple[str, bool, str, str]:
    return dump.pass_name, dump.before, dump.root, dump.symbol


def _functions(log: str, dump: Dump) -> tuple[set[str], set[str]]:
    """The names of those in the LLVM dialect, and of the others."""
    found = list(functions_in(log, dump.printed))
    return (
        {each.symbol for each in found if each.name == "llvm.func"},
        {each.symbol for each in found if each.name != "llvm.func"},
    )


def _last_texts(log: str, dumps: Sequence[Dump]) -> dict[tuple[str, str], str]:
    last = {(dump.root, dump.symbol): dump for dump in dumps}
    return {key: log[dump.start : dump.end].rstrip() for key, dump in last.items()}
