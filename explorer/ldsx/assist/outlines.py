"""A document's outline, and the runs of lines that can be folded."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import Literal

from ldsx.base.records import record
from ldsx.syntax.names import Names
from ldsx.syntax.ops import Op
from ldsx.syntax.tree import Tree

_COMMENT_RUN = re.compile(r"(?m)^(?:[ \t]*+(?://|;).*\n){3,}+")


@record()
class OutlineEntry:
    name: str
    detail: str
    kind: Literal["module", "function", "variable", "alias"]
    extent: tuple[int, int]
    name_extent: tuple[int, int]
    children: tuple[OutlineEntry, ...] = ()


@record()
class Fold:
    """Lines count from 1. The first stays in view."""

    first: int
    last: int
    is_comment: bool = False


def outline(names: Names) -> list[OutlineEntry]:
    tree, entries = names.tree, []
    for chunk in tree.chunks:
        for alias in () if tree.language == "llvm" else chunk.definitions:
            if not alias.value.startswith("loc("):
                start = tree.offset(alias.span)
                whole = start, tree.own_end(alias.span)
                own = start, start + len(alias.name)
                entries.append(OutlineEntry(alias.name, alias.value[:80], "alias", whole, own))
        entries += _entries(names, chunk.ops)
    return sorted(entries, key=lambda entry: entry.extent)


def _entries(names: Names, ops: Iterable[Op]) -> Iterator[OutlineEntry]:
    for op in ops:
        children = () if op.is_function else tuple(_entries(names, op.children()))
        name = names.symbol_of(op)
        if not name and not op.name.endswith("module"):
            yield from children
            continue
        extent = names.tree.extent(op)
        yield OutlineEntry(
            name.text[1:] or '""' if name else op.name.removeprefix("builtin."),
            op.name,
            "function" if op.is_function else "module" if children or not name else "variable",
            extent,
            (name.start, name.end) if name else (extent[0], extent[0] + op.after_name),
            children,
        )


def folds(tree: Tree) -> list[Fold]:
    found = [fold for op in tree.walk() if op.regions for fold in _region_folds(tree, op)]
    for chunk in tree.chunks:
        lines = enumerate(tree.line(alias.span) for alias in chunk.definitions)
        for _, run in groupby(lines, lambda each: each[1] - each[0]):
            numbers = [line for _, line in run]
            found += [Fold(numbers[0], numbers[-1])] * (len(numbers) > 2)
        if len(tree.chunks) > 1 and chunk.end:
            found.append(Fold(tree.position(chunk.start)[0], tree.position(chunk.end - 1)[0]))
    for comments in _COMMENT_RUN.finditer(tree.text):
        first, last = (tree.position(at)[0] for at in (comments.start(), comments.end() - 1))
        found.append(Fold(first, last, True))
    return sorted((f for f in found if f.last > f.first), key=lambda f: (f.first, -f.last))


def _region_folds(tree: Tree, op: Op) -> Iterator[Fold]:
    """Each `}` stays in view, since an `else` or a type may follow it."""
    edges = [tree.line(op), *map(tree.line, op.tails)]
    if len(op.tails) < len(op.regions):
        edges.append(tree.position(tree.extent(op)[1])[0] + 1)
    for region, (first, closing) in zip(op.regions, pairwise(edges), strict=False):
        yield Fold(first, closing - 1)
        labels = [tree.line(block.header) for block in region[1:] if block.header]
        yield from (Fold(label, after - 1) for label, after in pairwise([*labels, closing]))
