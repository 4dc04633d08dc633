"""Changes to a text: applying them, chaining them, and showing them as a patch."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from ldsx.base.records import record

_CONTEXT = 3
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


@record(frozen=True)
class Edit:
    """Replaces the characters of a text, such as `Document.text`, from `start` up to `end`."""

    start: int
    end: int
    text: str = ""
    source: int | None = None
    """An offset on the line that the new text came from, if that is not `start`'s."""


@record(frozen=True)
class Fix:
    title: str
    edits: tuple[Edit, ...]

    def apply(self, text: str) -> str:
        return apply_edits(text, self.edits)

    def moved(self, offset: int) -> int:
        """Where an offset is once the fix is applied."""
        return Shifts(self.edits).forward(offset)


@record(frozen=True)
class Advice:
    """A fix that is only described."""

    title: str
    reason: str
    """Why ldsx does not make it."""

    def __str__(self) -> str:
        return f"{self.title}. Not applied: {self.reason}"


@record(frozen=True)
class Remedies:
    """What can be done about one finding, best first."""

    fixes: tuple[Fix, ...] = ()
    advice: tuple[Advice, ...] = ()


def _in_order(edits: Iterable[Edit]) -> list[Edit]:
    return sorted(edits, key=lambda each: (each.start, each.end))


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    parts, done = [], 0
    for edit in _in_order(edits):
        parts += [text[done : edit.start], edit.text]
        done = edit.end
    return "".join([*parts, text[done:]])


class Shifts:
    """Carries offsets across edits that do not overlap. Inserted text pushes its offset along."""

    def __init__(self, edits: Iterable[Edit]) -> None:
        self.spans: list[tuple[int, int]] = []
        """Where each edit's text stands afterwards."""
        self._old_ends, self._new_ends = [0], [0]
        for edit in _in_order(edits):
            start = edit.start + self._new_ends[-1] - self._old_ends[-1]
            self.spans.append((start, start + len(edit.text)))
            self._old_ends.append(edit.end)
            self._new_ends.append(start + len(edit.text))

    def forward(self, offset: int) -> int:
        last = bisect_right(self._old_ends, offset) - 1
        return offset - self._old_ends[last] + self._new_ends[last]

    def back(self, offset: int) -> int:
        """An offset inside new text goes to the edit that made it."""
        last = bisect_right(self._new_ends, offset) - 1
        old = offset - self._new_ends[last] + self._old_ends[last]
        return min([old, *self._old_ends[last + 1 : last + 2]])


def chained(first: list[Edit], middle: str, second: list[Edit]) -> list[Edit]:
    """The edits that do both: `first` gave the text `middle`, to which `second` applies."""
    earlier = zip(Shifts(first).spans, _in_order(first), strict=True)
    spans: list[tuple[int, int, int, Edit | None]] = [
        *((start, end, end - start - (old.end - old.start), None) for (start, end), old in earlier),
        *((each.start, each.end, 0, each) for each in second),
    ]
    spans.sort(key=lambda span: span[:2])
    merged, shift, at = [], 0, 0
    while at < len(spans):
        start, end = spans[at][:2]
        old_start, inner = start - shift, []
        while at < len(spans) and spans[at][0] <= end:
            _, reach, growth, edit = spans[at]
            end, shift, at = max(end, reach), shift + growth, at + 1
            inner += [Edit(edit.start - start, edit.end - start, edit.text)] if edit else []
        merged.append(Edit(old_start, end - shift, apply_edits(middle[start:end], inner)))
    return merged


def unified_diff(name: str, text: str, edits: Iterable[Edit]) -> str:
    """A patch that `git apply` and `patch -p1` take. It is made from the edits, in linear time."""
    lines = _LINE.findall(text)
    hunks: list[list[tuple[int, int, list[str]]]] = []
    for change in _changed_lines(text, edits):
        if not hunks or change[0] - hunks[-1][-1][1] > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append(change)
    patch, growth = [f"--- {_quoted('a/' + name)}\n", f"+++ {_quoted('b/' + name)}\n"], 0
    for hunk in hunks:
        first, last = max(0, hunk[0][0] - _CONTEXT), min(len(lines), hunk[-1][1] + _CONTEXT)
        body, done, grown = [], first, growth
        for start, end, new in hunk:
            body += [f" {line}" for line in lines[done:start]]
            body += [f"-{line}" for line in lines[start:end]] + [f"+{line}" for line in new]
            done, grown = end, grown + len(new) - (end - start)
        body += [f" {line}" for line in lines[done:last]]
        sizes = last - first, last - first + grown - growth
        patch += [f"@@ -{first + 1},{sizes[0]} +{first + 1 + growth},{sizes[1]} @@\n", *body]
        growth = grown
    ended = (
        each if each[-1] == "\n" else f"{each}\n\\ No newline at end of file\n" for each in patch
    )
    return "".join(ended) if hunks else ""


def _changed_lines(text: str, edits: Iterable[Edit]) -> Iterator[tuple[int, int, list[str]]]:
    """Each run of lines that changes, counted from 0, with the lines that replace it."""
    ordered, at, line, counted = _in_order(edits), 0, 0, 0
    while at < len(ordered):
        start = text.rfind("\n", 0, ordered[at].start) + 1
        end, inner = start, list[Edit]()
        while at < len(ordered) and (not inner or ordered[at].start < end or end == len(text)):
            edit, at = ordered[at], at + 1
            inner.append(Edit(edit.start - start, edit.end - start, edit.text))
            if edit.end >= end:
                end = text.find("\n", edit.end) + 1 or len(text)
        line, counted = line + text.count("\n", counted, start), start
        old, new = (
            _LINE.findall(t) for t in (text[start:end], apply_edits(text[start:end], inner))
        )
        while old and new and old[-1] == new[-1]:
            del old[-1], new[-1]
        if old or new:
            yield line, line + len(old), new


def _quoted(name: str) -> str:
    """A name as git writes one: C escapes where needed, and a tab to end one that has spaces."""
    if name.isprintable() and not {'"', "\\"} & set(name):
        return name + "\t" * (" " in name)
    plain = range(ord("#"), ord("\\")), range(ord("]"), 127)
    escaped = (
        chr(byte) if any(byte in each for each in plain) else f"\\{byte:03o}"
        for byte in os.fsencode(name)
    )
    return f'"{"".join(escaped)}"'
