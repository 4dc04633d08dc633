"""MLIR as a compiler prints it: an op to a line, indented by two. Logs are skimmed by that layout.

It is a hundred times quicker than the reader, and right only for text that nobody has edited.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ldsx.syntax.mlir.reader import DEFAULT_DIALECT
from ldsx.syntax.ops import SYMBOL

_OP = re.compile(r'"?(?:builtin\.)?([\w.]+)')
_ANY_OP = re.compile(r'\n *+(?:%[^=\n]*+= )?"?(?!case |default\b)([a-z_][\w.]*+)(?!:)')
_TOP_MODULE = re.compile(r'^"?(?:builtin\.)?module\b', re.MULTILINE)
_NAMED = re.compile(rf'[\w.]+(?: +(?:\w+|"\w+"))* +({SYMBOL})')
_SYMBOL_ATTRIBUTE = re.compile(r'sym_name = "([^"\n]*)"')
_CONTAINERS = ("module", "executable", "variant")


class PrintedOp(NamedTuple):
    """Whole lines of a text."""

    start: int
    end: int
    indent: int
    name: str
    """Without `builtin.`"""
    symbol: str
    """With the `@`; empty if it defines none."""


def is_container(name: str) -> bool:
    return name.endswith(_CONTAINERS)


def members_of(text: str, op: PrintedOp) -> Iterator[PrintedOp]:
    """The ops directly inside a module or its like."""
    indent = op.indent + 2
    spans: list[list[int]] = []
    for line in _lines_at(indent).finditer(text, op.start, op.end) if is_container(op.name) else ():
        if line[1] not in "}^":
            spans.append([line.start() + 1, line.end() + 1, line.end() + 1])
        elif spans:
            spans[-1][2] = line.end() + 1
    for start, head_end, end in spans:
        if name := _OP.match(text, start + indent):
            symbol = symbol_of(text, start + indent, head_end, end)
            yield PrintedOp(start, end, indent, name[1], symbol)


def functions_in(text: str, op: PrintedOp) -> Iterator[PrintedOp]:
    """Those with a body, at any depth; the op itself if it is one."""
    if op.name.endswith("func") and text.find("\n", op.start, op.end - 1) >= 0:
        yield op
    for member in members_of(text, op):
        yield from functions_in(text, member)


def symbol_of(text: str, start: int, head_end: int, end: int) -> str:
    """The name that the op at `start` defines, with the `@`. Its first line ends at `head_end`."""
    if text[start] != '"':
        return named[1] if (named := _NAMED.match(text, start, head_end)) else ""
    last_line = max(start, text.rfind("\n", start, end - 1))
    spans = (start, head_end), (last_line, end)
    found = next(filter(None, (_SYMBOL_ATTRIBUTE.search(text, *span) for span in spans)), None)
    return f"@{found[1]}" if found else ""


def count_ops(text: str) -> Counter[str]:
    """By name, leaving out the top module."""
    counts = Counter(_ANY_OP.findall("\n" + text))
    for short in counts.keys() & DEFAULT_DIALECT.keys():
        counts[DEFAULT_DIALECT[short]] += counts.pop(short)
    return counts - Counter(["builtin.module"] if _TOP_MODULE.search(text) else [])


@cache
def _lines_at(indent: int) -> re.Pattern[str]:
    return re.compile(rf"\n{' ' * indent}(\S).*")
