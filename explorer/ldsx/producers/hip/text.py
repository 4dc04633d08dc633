"""The little that ldsx reads of C++ itself: what is code, and where its brackets close."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

_NOT_CODE = re.compile(
    r"""//(?:.*\\\r?\n)*.*|/\*(?s:.*?)(?:\*/|\Z)|R"(\w*)\((?s:.*?)\)\1"|"(?:[^"\\\n]|\\.)*+"|"""
    r"""(?<!\w)'(?:[^'\\\n]|\\.)*+'"""
)
_BRACKET = re.compile(r"[(\[{}\])]")
_SUBSCRIPT = re.compile(r"\s*\[")
_NAMESPACE = re.compile(r'\b(?:namespace\b[\w\s:]*|extern\s*"\s*"\s*)$')
_PUNCTUATION = re.compile(r"[;{(]")
_GOES_ON = re.compile(r"\s*(?:else\b|while\s*\([^{};]*\)\s*;|[;,().])")
"""After these, a `;` or a block has not ended its statement."""
_BLANK = re.compile(r"(?:\s|#(?:.*\\\r?\n)*.*)*+")


class CppText:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def code(self) -> str:
        """The text with blanks for its comments, and for what its literals hold."""

        def blanked(found: re.Match[str]) -> str:
            blank = re.sub(r"[^\r\n]", " ", found[0])
            return blank if found[0][0] == "/" else f'"{blank[2:]}"'

        return _NOT_CODE.sub(blanked, self.text)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    @cached_property
    def partners(self) -> dict[int, int]:
        """Each bracket's offset with its partner's, both ways."""
        pairs, opened = {}, []
        for bracket in _BRACKET.finditer(self.code):
            if bracket[0] in "([{":
                opened.append(bracket.start())
            elif opened:
                start = opened.pop()
                pairs[start], pairs[bracket.start()] = bracket.start(), start
        return pairs

    def line(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def line_start(self, line: int) -> int:
        return self._starts[line - 1] if line <= len(self._starts) else len(self.text)

    def offset(self, line: int, byte_column: int) -> int:
        """Clang counts columns in bytes. With 0 it is the line's first word."""
        start = self.line_start(line)
        text = self.text[start : self.line_start(line + 1)].rstrip("\r\n")
        if not byte_column:
            return start + len(text) - len(text.lstrip())
        return start + len(text.encode(errors="replace")[: byte_column - 1].decode(errors="ignore"))

    def body_after(self, line: int) -> tuple[int, int] | None:
        """The braces of the function that is named on a line."""
        at = self.line_start(line)
        while (found := _BRACKET.search(self.code, at)) and found.start() in self.partners:
            if found[0] == "{":
                return found.start(), self.partners[found.start()]
            at = max(found.start(), self.partners[found.start()]) + 1
        return None

    def end_of_access(self, offset: int) -> int:
        """Of the element or the call that is named at or soon after an offset, on its line."""
        limit = self.line_start(self.line(offset) + 1)
        name = re.compile(r"(?:[*&\s]|\([\w\s:]+\*\s*\))*(\w+)").match(self.code, offset, limit)
        end = name.end() if name else offset + 1
        while self.code[end : end + 1] in ("[", "(") and end < self.partners.get(end, 0) < limit:
            end = self.partners[end] + 1
        return end

    def subscripts(self, offset: int) -> list[tuple[int, int]]:
        """The pairs of square brackets that follow one another from an offset."""
        pairs = []
        while (found := _SUBSCRIPT.match(self.code, offset)) and found.end() - 1 in self.partners:
            pairs.append((found.end() - 1, self.partners[found.end() - 1]))
            offset = pairs[-1][1] + 1
        return pairs

    def braces_around(self, offset: int) -> list[tuple[int, int]]:
        """Outermost first."""
        pairs = ((a, b) for a, b in self.partners.items() if a < offset <= b)
        return sorted(pair for pair in pairs if self.code[pair[0]] == "{")

    def scope_of(self, offset: int) -> tuple[int, int]:
        """Where a name that is declared at an offset may be used. A namespace's is anywhere."""
        for start, end in self.braces_around(offset)[-1:]:
            if not _NAMESPACE.search(self.code[max(0, start - 200) : start]):
                return offset, end
        return 0, len(self.code)

    def is_in_macro(self, offset: int) -> bool:
        line = self.line(offset)
        while self.code[: self.line_start(line)].endswith(("\\\n", "\\\r\n")):
            line -= 1
        return self.code[self.line_start(line) : offset].lstrip().startswith("#")

    def statements_around(self, offset: int) -> Iterator[int]:
        """The start of each statement that holds an offset and lies in a block; outermost first."""
        for start, _ in self.braces_around(offset):
            if not _NAMESPACE.search(self.code[max(0, start - 200) : start]):
                yield self._statement_in(start, offset)

    def statement_before(self, start: int) -> int | None:
        """The start of the one before a statement, in the same block."""
        brace, _ = self.braces_around(start)[-1]
        end = max(self.code.rfind(each, brace, start) for each in ";}")
        return self._statement_in(brace, end) if end > brace else None

    def _statement_in(self, brace: int, offset: int) -> int:
        start = at = brace + 1
        while (mark := _PUNCTUATION.search(self.code, at, offset)) is not None:
            at = max(mark.start(), self.partners.get(mark.start(), 0)) + 1
            if at > offset:
                break
            ends = mark[0] in ";{" and not _GOES_ON.match(self.code, at)
            start = at if ends else start
        blank = _BLANK.match(self.code, start)
        return blank.end() if blank else start
