"""Where a file divides into texts that a compiler reads apart."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ldsx.base.errors import LdsxError

_SEPARATOR = re.compile(r"// -----(?:[ \t\r]*$|// IR Dump)", re.MULTILINE)
_PART = re.compile(r"\n(?://|[;#])--- (\S+?(?:\.(\w+))?)[ \t\r]*$", re.MULTILINE)
_MLIR, _LLVM_IR = {"mlir", "fir", "ttgir", "ttir"}, {"ll", "llir"}


class Stretch(NamedTuple):
    """The text between two lines that may be separators."""

    opens: int
    """How many more regions it opens than it closes."""
    has_ops: bool
    aliases: frozenset[str]
    is_apart: bool
    """Its first line is a separator beyond doubt, as a dump's header is."""


def separators_in(text: str, start: int, end: int) -> set[int]:
    return {text.rfind("\n", 0, m.start()) + 1 for m in _SEPARATOR.finditer(text, start, end)}


def split_file_parts(text: str) -> dict[int, bool]:
    """Where each part of a test for LLVM's `split-file` begins, and whether it is IR."""
    if "--- " not in text:
        return {}
    is_named = "split-file" in text
    parts = {m.start(): m[2] for m in _PART.finditer("\n" + text) if m[2] or is_named}
    if _MLIR.intersection(parts.values()) and _LLVM_IR.intersection(parts.values()):
        raise LdsxError("its parts are in both MLIR and LLVM IR: run split-file, and open those")
    return {at: suffix in (None, *_MLIR, *_LLVM_IR) for at, suffix in parts.items()}


def first_of_each_chunk(stretches: Sequence[Stretch]) -> Iterator[int]:
    """A line of dashes is only a banner inside a region, or between aliases and the first op."""
    depths = list(accumulate((each.opens for each in stretches), initial=0))
    closed_at, later = {}, dict[int, int]()
    for index in reversed(range(len(depths))):
        closed_at[index], later[depths[index]] = later.get(depths[index]), index
        if index < len(stretches) and stretches[index].is_apart:
            later = {depths[index]: index}
    index, waiting = 0, frozenset[str]()
    while index < len(stretches):
        own = stretches[index]
        if not waiting or own.is_apart or waiting & own.aliases:
            waiting = frozenset()
            yield index
        waiting = frozenset() if own.has_ops else waiting | own.aliases
        index = (own.opens > 0 and closed_at[index]) or index + 1
