"""Finds the functions of a large text by their layout alone, as reading it would cost too much."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

_HEAD = re.compile(r"\n( *)(?:gpu|func|llvm)\.func(?: \w+)* @([\w$.-]+).*")


@dataclass(frozen=True, slots=True)
class PrintedFunction:
    symbol: str
    start: int
    after_symbol: int
    head_end: int
    """The end of its first line."""
    body_end: int
    """The line break before its closing brace."""
    end: int


def printed_functions(text: str) -> Iterator[PrintedFunction]:
    """Each that ends in a brace under its first letter, before another begins."""
    heads = list(_HEAD.finditer(text))
    for head, limit in zip(heads, [*(h.start() for h in heads[1:]), len(text)], strict=False):
        closing = f"\n{head[1]}}}"
        if (at := text.find(closing, head.end(), limit)) >= 0:
            yield PrintedFunction(
                head[2], head.end(1), head.end(2), head.end(), at, at + len(closing)
            )
