"""The little that ldsx reads of C++ itself: what is code, and where its brackets close."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property

_NOT_CODE = re.compile(
    r"""//(?:.*\\\r?\n)*.*|/\*(?s:.*?)(?:\*/|\Z)|R"(\w*)\((?s:.*?)\)\1"|"(?:[^"\\\n]|\\.)*+"|"""
    r"""(?<!\w)'(?:[^'\\\n]|\\.)*+'"""
)
_BRACKET = re.compile(r"[(\[{}\])]")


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
