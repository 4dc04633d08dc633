"""Finding one's way through nested brackets and strings."""

from __future__ import annotations

import re
from collections.abc import Iterator

STRING = r'"(?:[^"\\\n]++|\\.)*+"'
ARROWS = r"->|=>|>=|<="
"""Angle characters that are not brackets."""


def group_pattern(plain: str, opener: str, depth: int) -> str:
    """A regex for one bracketed group, whose other characters all match `plain`."""
    pattern = "(?!)"
    for _ in range(depth):
        pattern = rf"{opener}(?:{plain}++|{ARROWS}|[-=]|{STRING}|{pattern})*+[)\]>}}]"
    return pattern


def parentheses(depth: int) -> str:
    """A regex for a parenthesised text. Each level of depth costs start-up time."""
    pattern = "(?!)"
    for _ in range(depth):
        pattern = rf'\((?:[^()"]++|{STRING}|{pattern})*+\)'
    return pattern


_MARK = re.compile(rf"{STRING}|{ARROWS}|[()\[\]<>{{}},:]| (?:to|into|from) ")
_STEP = {"(": 1, "[": 1, "<": 1, "{": 1, ")": -1, "]": -1, ">": -1, "}": -1}


def marks(text: str, start: int = 0) -> Iterator[tuple[re.Match[str], int]]:
    """Each bracket and separator, with the depth just after it."""
    depth = 0
    for mark in _MARK.finditer(text, start):
        depth += _STEP.get(mark[0], 0)
        yield mark, depth


def split(text: str, *separators: str) -> list[str]:
    """The stripped, non-empty parts between separators (commas by default) outside brackets."""
    separators = separators or (",",)
    parts, start = [], 0
    for mark, depth in marks(text):
        if depth == 0 and mark[0] in separators:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    parts.append(text[start:].strip())
    return [part for part in parts if part]


def item_end(text: str, start: int) -> int:
    """Where the list item that begins at `start` ends."""
    for mark, depth in marks(text, start):
        if depth < 0 or (depth == 0 and mark[0] == ","):
            return mark.start()
    return len(text)


def group_end(text: str, start: int) -> int:
    """One past the bracket that closes the one at `start`."""
    return next((mark.end() for mark, depth in marks(text, start) if depth == 0), len(text))


def groups(text: str, opener: str) -> list[str]:
    """The contents of each outermost group that begins with `opener`."""
    found, start = [], None
    for mark, depth in marks(text):
        if depth == 1 and mark[0] == opener:
            start = mark.end()
        elif depth == 0 and start is not None:
            found.append(text[start : mark.start()])
            start = None
    return found


def group_after(text: str, keyword: str) -> str | None:
    """The contents of the parentheses that follow the regex `keyword`."""
    found = re.search(rf"(?<![\w%@.$]){keyword}\s*(?=\()", text)
    return text[found.end() + 1 : group_end(text, found.end()) - 1] if found else None
