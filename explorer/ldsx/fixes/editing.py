"""Edits to ops, which keep the file's indentation and line endings."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

from ldsx.base.edits import Edit
from ldsx.kernels.kernel import Kernel
from ldsx.syntax.ops import Op, Span
from ldsx.syntax.tree import Tree


def newline_of(tree: Tree, offset: int) -> str:
    """The ending of the line at an offset, or of the one before a last line that has none."""
    end = tree.text.find("\n", offset)
    end = end if end >= 0 else tree.text.rfind("\n")
    return "\r\n" if tree.text[end - 1 : end] == "\r" else "\n"


def insert_before(tree: Tree, op: Op, lines: Sequence[str]) -> Edit:
    offset = tree.offset(op)
    line, _ = tree.position(offset)
    start = tree.line_start(line)
    indent = tree.text[start:offset]
    if indent.strip():
        return Edit(offset, offset, "".join(f"{each} " for each in lines))
    # A comment just above an op is about that op, and may be the one that silences it.
    while line > 1 and tree.line_text(line - 1).lstrip().startswith(("//", ";")):
        line -= 1
    start, newline = tree.line_start(line), newline_of(tree, offset)
    return Edit(start, start, "".join(f"{indent}{each}{newline}" for each in lines))


def replace_in(tree: Tree, place: Op | Span, pattern: str, text: str) -> Edit | None:
    """Replace the pattern's first group, where it first matches in an op's own text."""
    found = re.compile(pattern).search(place.piece.text, place.start, place.end)
    if not found:
        return None
    shift = tree.offset(place) - place.start
    return Edit(found.start(1) + shift, found.end(1) + shift, text)


def whole_name(name: str) -> str:
    return rf"{re.escape(name)}(?![\w$.#-])"


class Names:
    """Hands out value names that a text does not use yet."""

    def __init__(self, text: str) -> None:
        self._taken = set(re.findall(r"%[\w$.-]+", text))
        self._counts: defaultdict[str, Iterator[int]] = defaultdict(count)

    def fresh(self, stem: str) -> str:
        names = (f"%{stem}{n or ''}" for n in self._counts[stem])
        return next(name for name in names if name not in self._taken)


def names_for(kernel: Kernel, op: Op) -> Names:
    """Fresh names for the function around an op."""
    path = kernel.tree.ops_at(kernel.tree.offset(op))
    start, end = kernel.tree.extent(next((each for each in path if each.is_function), path[0]))
    return Names(kernel.tree.text[start:end])


def is_llvm_dialect(kernel: Kernel, op: Op) -> bool:
    return any(each.name == "llvm.func" for each in kernel.tree.ops_at(kernel.tree.offset(op)))


def integer_constant(value: int, type: str, llvm: bool) -> str:
    return (
        f"llvm.mlir.constant({value} : {type}) : {type}"
        if llvm
        else f"arith.constant {value} : {type}"
    )
