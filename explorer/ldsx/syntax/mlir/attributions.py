"""The syntax of `workgroup(...)` lists, where a slip would hide a buffer from the map."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ldsx.syntax.brackets import STRING, group_end
from ldsx.syntax.ops import VALUE

EXPECTED_BUFFER = "expected buffers as '%name : type', with a ',' between them"

_REMARK = re.compile(rf"{STRING}|//.*")
_LIST = re.compile(r"(?<![\w%@.$<])workgroup\s*\(\s*")
_HEAD = re.compile(rf"{VALUE}\s*:\s*[!\w.$-]+\s*")
_GROUP = re.compile(r"(?:loc\s*(?=\()|(?=[<{]))")
_BLANKS = re.compile(r"\s*")


def faults_in_attributions(head: str) -> Iterator[int]:
    """The offset of the first slip in each list. Unbalanced brackets are the reader's to report."""
    text = _REMARK.sub(lambda found: " " * len(found[0]), head) if "workgroup" in head else ""
    for opening in _LIST.finditer(text):
        at, end = opening.end(), group_end(text, opening.start()) - 1
        if text[end] != ")" or at == end:
            continue
        while item := _HEAD.match(text, at):
            at = item.end()
            while group := _GROUP.match(text, at):
                at = _skip(text, group_end(text, group.end()))
            if not text.startswith(",", at):
                break
            at = _skip(text, at + 1)
        if at < end or not item:
            yield at


def _skip(text: str, at: int) -> int:
    blanks = _BLANKS.match(text, at)
    return blanks.end() if blanks else at
