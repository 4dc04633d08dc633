"""Edits to ops, which keep the file's indentation and line endings."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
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


class Editor:
    """What the fixes of one text share, so that their edits can be applied together."""

    def __init__(self, tree: Tree, shown_line: Callable[[int], int] | None = None) -> None:
        """`shown_line` gives an offset's line in the text that the user has, if that is another."""
        self._tree, self._shown_line = tree, shown_line
        self._taken: dict[Op, set[str]] = {}
        self._counts: defaultdict[tuple[Op, str], Iterator[int]] = defaultdict(count)

    def line(self, op: Op) -> int:
        tree = self._tree
        return self._shown_line(tree.offset(op)) if self._shown_line else tree.line(op)

    def function_around(self, op: Op) -> Op:
        path = self._tree.ops_at(self._tree.offset(op))
        return next((each for each in path if each.is_function), path[0])

    def fresh_name(self, function: Op, stem: str) -> str:
        """A value name that neither the function nor another fix uses."""
        if function not in self._taken:
            text = self._tree.text[slice(*self._tree.extent(function))]
            self._taken[function] = set(re.findall(r"%[\w$.-]+", text))
        names = (f"%{stem}{n or ''}" for n in self._counts[function, stem])
        return next(name for name in names if name not in self._taken[function])

    def declaring(self, lines: Sequence[str]) -> list[Edit]:
        """Edits that declare the intrinsics that these lines of LLVM IR call."""
        end, newline = len(self._tree.text), newline_of(self._tree, 0)
        called = re.findall(r"call void (@[\w.]+)\((\w*)", " ".join(lines))
        return [
            Edit(end, end, f"{newline}declare void {symbol}({type}){newline}")
            for symbol, type in called
            if symbol not in self._declared
        ]

    @cached_property
    def _declared(self) -> set[str]:
        return set(re.findall(r"^[ \t]*declare [^@\n]*(@[\w.]+)", self._tree.text, re.MULTILINE))


def is_llvm_dialect(kernel: Kernel, op: Op) -> bool:
    return any(each.name == "llvm.func" for each in kernel.tree.ops_at(kernel.tree.offset(op)))


def integer_constant(value: int, type: str, llvm: bool) -> str:
    return (
        f"llvm.mlir.constant({value} : {type}) : {type}"
        if llvm
        else f"arith.constant {value} : {type}"
    )
