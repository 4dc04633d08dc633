"""Keeping the user's step and op: from one step to the next, and across edits and settings."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain

from ldsx.base.errors import LdsxError
from ldsx.session.session import Session
from ldsx.steps.model import Steps

Place = tuple[int, int]
"""A step and one of its lines. In step 0 of a lowering, that is a line of the whole file."""

_FURTHEST_REWRITE, _LONGEST_COMPARED = 200, 200
_NEIGHBOURS = (0, 1, -1, 2, -2, 3, -3)
# Of the many lines that an op becomes, the one that does its work.
_TELLING = tuple(
    map(
        re.compile,
        (
            r"(?i:^\s*(?:[^=]*= )?(?:ds_|s_barrier|bar\.))|\.shared\b|\blds\b|_lds",
            r"(?:load|store|atomic).*(?:addrspace\(3\)|ptr<3>)|barrier",
            r"load|store|atomic|\bld\.|\bst\.|\.func\b|^define",
        ),
    )
)


@dataclass(frozen=True, slots=True, eq=False)
class Bookmark:
    """A kernel, step and op, in terms that outlast the steps that they were found in."""

    text: str = field(repr=False)
    kernel: tuple[str | None, int]
    """Its name and occurrence."""
    index: int
    name: str | None
    turn: int
    """How many earlier steps have that name."""
    line: int
    """Of the file, or in a log of the dump."""

    def line_in(self, text: str) -> int:
        """Where the op is in an edited text."""
        if text == self.text:
            return self.line
        return moved_line(lines_of(self.text), lines_of(text), self.line)


class Follower:
    """Follows an op through a session's steps. A session may have none."""

    def __init__(self, session: Session) -> None:
        self._session, self._in_log = session, session.is_log
        self.steps: Steps | None = None
        self.problem: str | None = None
        """Why there are no steps."""
        try:
            self.steps = session.steps
        except LdsxError as error:
            self.problem = str(error)

    @property
    def first_line(self) -> int:
        """The kernel's, in the file."""
        if self._in_log or not self._session.settings.kernel:
            return 1
        kernel, production = self._session.kernel(), self._session.production
        placer = production and production.placer(
            production.chosen(*self._session.settings.kernel_key)[0]
        )
        line = kernel.tree.line(kernel.op)
        return placer.line(line) if placer and self._session.input.is_source else line

    def follow(self, place: Place, to: int) -> list[int]:
        """The lines of step `to` that a place came from, or became."""
        index, line = place
        if index == to or not self.steps:
            return [line]
        if self._in_log:
            return self._session.follow(index, line, to)
        return self._session.follow(index or None, line, to or None)

    def file_line(self, place: Place) -> int:
        """The line of the opened file that a place came from, or that is nearest to it."""
        index, line = place
        if not self.steps or not (self._in_log or index):
            return line
        near = (self._session.follow(index, max(1, line + step), None) for step in _NEIGHBOURS)
        return next(chain.from_iterable(near), None) or self.first_line

    def landing(self, anchor: Place, index: int, lines: Sequence[str]) -> tuple[int, list[int]]:
        """Where the cursor goes in a step of these `lines`, and all that its op became there.

        If the op became nothing, the cursor goes to a neighbour that survived.
        """
        at_top = self._in_log and anchor[1] == 1  # a whole module is no op to follow
        if anchor[0] == index:
            return anchor[1], []
        for step in () if at_top else _NEIGHBOURS:
            found = self.follow((anchor[0], max(1, anchor[1] + step)), index)
            if found := [line for line in found if line <= len(lines)]:
                return telling_line(found, lines), [] if step else found
        if not (index or self._in_log):
            return self.first_line, []
        name = (not self._in_log and self._session.settings.kernel) or ".func"
        return next((n for n, text in enumerate(lines, 1) if name in text), 1), []

    def bookmark(self, index: int, anchor: Place) -> Bookmark:
        """Of the step in view, and the op that is being followed."""
        session, text = self._session, self._session.input.text
        try:
            if self._in_log and self.steps:
                line, _ = self.landing(anchor, index, lines_of(self.steps.step(index).text))
            else:
                line = self.landing(anchor, 0, lines_of(text))[0] if anchor[0] else anchor[1]
        except LdsxError:
            line = self.first_line
        names = self.steps.names if self.steps else (None,)
        turn = names[:index].count(names[index])
        return Bookmark(text, session.settings.kernel_key, index, names[index], turn, line)

    def resume(self, mark: Bookmark) -> tuple[int, Place]:
        """The step and the op of another session's bookmark."""
        index = 0
        if self.steps:
            same = [i for i, name in enumerate(self.steps.names) if name == mark.name]
            last = len(self.steps) - 1
            index = same[min(mark.turn, len(same) - 1)] if same else min(mark.index, last)
        if self._in_log:
            return index, (index, mark.line)
        return index, (0, mark.line_in(self._session.input.text))

    def reaches(self, index: int, mark: Bookmark) -> bool:
        """Whether a step is the bookmark's own. If not, keep it for when the text is mended."""
        if not self.steps or (mark.kernel[0] and mark.kernel != self._session.settings.kernel_key):
            return False
        step = self.steps.ready(index)
        return not (step and step.error) and mark.name in (None, self.steps.names[index])


def telling_line(found: Sequence[int], lines: Sequence[str]) -> int:
    """Of the lines that an op became, the one that does its work, such as its `ds_read`."""
    telling = (n for kind in _TELLING for n in found if kind.search(lines[n - 1][:500]))
    return next(telling, found[0])


def lines_of(text: str) -> list[str]:
    """Numbered as ldsx's reader numbers them: a form feed ends no line."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix("\n").split("\n")


def moved_line(old: Sequence[str], new: Sequence[str], line: int) -> int:
    """Where a line is after an edit."""
    size = min(len(old), len(new))
    head = next((i for i in range(size) if old[i] != new[i]), size)
    tail = next((i for i in range(size - head) if old[~i] != new[~i]), size - head)
    if line <= head:
        return line
    if line > len(old) - tail:
        return max(1, min(line + len(new) - len(old), len(new)))

    def likeness(at: int) -> tuple[int, int]:
        pairs = ((line - 1 + step, at + step) for step in range(-8, 9))
        same = sum(0 <= a < len(old) and 0 <= b < len(new) and old[a] == new[b] for a, b in pairs)
        return same, -abs(at - line + 1)

    wanted = old[line - 1].strip()
    twins = [at for at in range(head, len(new) - tail) if new[at].strip() == wanted]
    nearest = min(line, max(len(new) - tail, head + 1), len(new))
    if not twins:  # the line itself was edited, so it is the new one that is most like it
        known = {text.strip() for text in old[head : len(old) - tail]}
        near = range(head, len(new) - tail)
        near = near[max(0, nearest - head - _FURTHEST_REWRITE) : nearest - head + _FURTHEST_REWRITE]
        fresh = {
            at: text[:_LONGEST_COMPARED] for at in near if (text := new[at].strip()) not in known
        }
        alike = get_close_matches(wanted[:_LONGEST_COMPARED], fresh.values(), 1)
        twins = [at for at, text in fresh.items() if text in alike]
    return max(twins, key=likeness) + 1 if twins else nearest
