"""A source's `ldsx:` comments, which a compiler drops, carried into the text that it makes."""

from __future__ import annotations

import re
from functools import cached_property
from typing import NamedTuple

from ldsx.kernels.directives import Directives, read_directives
from ldsx.syntax.tree import Tree


class Comment(NamedTuple):
    line: int
    text: str
    """A whole line for LLVM IR or assembly, with each word in its own column."""


class SourceComments:
    def __init__(self, text: str, marker: str = "//") -> None:
        """`marker` is a pattern for what starts a comment."""
        self._lines = text.split("\n") if "ldsx:" in text else []
        self._marker = marker
        said = re.compile(rf"(?:{marker})\s*(ldsx:.*?)\s*$")
        found = ((number, said.search(line)) for number, line in enumerate(self._lines, 1))
        self._said = {number: each for number, each in found if each}

    @cached_property
    def _outline(self) -> Tree:
        """IR with an op wherever the source has code, and with its comments."""
        lines = []
        for number, line in enumerate(self._lines, 1):
            has_code = re.split(self._marker, line, maxsplit=1)[0].strip()
            comment = self._said[number][1] if number in self._said else ""
            lines.append("some.op " * bool(has_code) + f"// {comment}")
        return Tree("\n".join(lines))

    @cached_property
    def _directives(self) -> Directives:
        return read_directives(self._outline) if self._said else Directives()

    @property
    def ignored(self) -> dict[int, set[str]]:
        return self._directives.ignored

    @property
    def target(self) -> str | None:
        """The chip to compile for."""
        return next((said.target for _, said in self._directives.settings if said.target), None)

    @cached_property
    def to_carry(self) -> list[Comment]:
        """All but `ignore`, which is about a line. A faulty one stays, to be reported."""
        faulty = {self._outline.position(offset)[0] for offset, _ in self._directives.errors}
        comments = []
        for number, said in self._said.items():
            words = said[1] if number in faulty else re.split(r"\bignore\b", said[1])[0]
            if words.removeprefix("ldsx:").strip():
                comments.append(Comment(number, ";".rjust(said.start(1)) + words))
        return comments
