"""The stepping model that every front end shows: a row of steps, each made when first asked for.

`Lowering` makes its steps with a compiler, and `PassLog` reads them from a log. Lines count from 1.
All methods may be called from any thread. Those that may compile block, and raise `Cancelled`
after `cancel`; `names`, `ready` and the plain fields of a finished `Step` never wait.
"""

from __future__ import annotations

import re
import threading
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Self

from ldsx.base.cancel import CancelToken, token_in_force
from ldsx.base.errors import LdsxError, RejectedError
from ldsx.base.findings import Finding
from ldsx.base.settings import setting
from ldsx.steps.breakpoints import first_hit
from ldsx.steps.changes import Hit, touches_lds
from ldsx.steps.diff import Diff, compare
from ldsx.steps.machine_findings import tied
from ldsx.steps.step import Failure, Line, Step, StepRow, has_known_chip
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.locations import origin_of
from ldsx.syntax.tree import Tree
from ldsx.toolchain.line_map import LineMap
from ldsx.toolchain.traced_text import Origins, printed_aliases

__all__ = ["Failure", "Line", "Step", "Steps", "Trail", "has_known_chip"]

_LOCATION = re.compile(r" loc\(.*")
_NOT_SHAPE = re.compile(r"^\d+B\t|[%^][\w$.-]+|\s|[#!]\d+|killed|renamable")


def _after_indent(tree: Tree, line: int) -> int:
    text = tree.line_text(line)
    return tree.line_start(line) + len(text) - len(text.lstrip())


@dataclass(frozen=True, slots=True)
class Trail:
    """One op's whole history."""

    location: str | None
    """Its `loc(...)` origin."""
    stops: tuple[tuple[Step, tuple[tuple[int, str], ...]], ...]
    """Each step in which it changed, with its lines there and their text."""


class Steps(StepRow):
    """Step 0 is the input. Use it as a context manager, or call `close`."""

    def __init__(self, file: str, names: Iterable[str]) -> None:
        self.file = file
        self.names = tuple(names)
        self._finished: dict[int, Step] = {}
        self._known_origins: dict[int, dict[int, LineMap]] = {}
        self._lock = threading.RLock()
        self._token = CancelToken()
        self._closed = False

    @property
    @abstractmethod
    def toolchain_name(self) -> str: ...

    @property
    def printed(self) -> list[str]:
        """The lines that passes in Python have printed so far. They are among the steps' notes."""
        return []

    def __iter__(self) -> Iterator[Step]:
        """Each step in turn, up to the first that fails."""
        for index in range(len(self)):
            yield (step := self.step(index))
            if step.error and step.kind != "dump":
                return

    def ready(self, index: int) -> Step | None:
        """The step, if it has been made."""
        return self._finished.get(index)

    def step(self, index: int) -> Step:
        """The step at `index` (-1 is the last), or the earlier one that failed: see `.index`."""
        if not -len(self) <= index < len(self):
            raise LdsxError(f"there is no step {index}: choose one from 0 to {len(self) - 1}")
        index %= len(self)
        if (step := self.ready(index)) is None:
            token = self._token
            with self._lock:
                token.check()
                step = self._make(index, token)
                self._finished[step.index] = step
        return step

    def find(self, name: str) -> int:
        """The index for a number, `last`, or a pass's name (its first run)."""
        if re.fullmatch(r"-?\d{1,9}|last", name):
            index = -1 if name == "last" else int(name)
            return index % len(self) if -len(self) <= index < 0 else index
        plain = [re.sub(r"[ -]|(?<=.)Pass$", "", each).lower() for each in (*self.names, name)]
        if plain[-1] in plain[:-1]:
            return plain.index(plain[-1])
        choices = ", ".join(get_close_matches(name, set(self.names), 8, 0))
        raise LdsxError(
            f"there is no step '{name}': give 0 to {len(self) - 1}, or one of {choices}"
        )

    def diff(self, index: int, against: int | None = None) -> Diff:
        """What a pass changed, or with `against` all that changed since that step."""
        step = self.step(index)
        if against is None:
            return compare(self.given_text(step.index), step.text)
        return compare(self.as_printed(self.step(against)), step.text)

    def given_text(self, index: int) -> str:
        return self._baseline(self.step(index)) or ""

    def findings_of(self, step: Step) -> tuple[Finding, ...]:
        found = super().findings_of(step)
        return tuple(tied(step, each) for each in found) if step.language == "isa" else found

    def touches_lds(self, step: Step) -> bool:
        return touches_lds(step)

    def follow_all(self, index: int, lines: Collection[int], to: int) -> list[int]:
        start, end = self.step(index), self.step(to)
        # LLVM IR and ISA both hang from the back end's input, so a way between them turns there.
        turns = start.from_backend and end.from_backend and start is not end
        turn = self.backend_input if turns else min(start.index, end.index)
        found = self._ancestors(start.index, lines, turn)
        for at in range(turn + 1, start.index + 1):
            found.pop(at, None)
        for at in range(turn + 1, end.index + 1):
            if end.kind != "isa" or at == end.index or at <= self.backend_input:
                for parent, origins in self.lineage(self.step(at)).items():
                    if found[parent]:
                        found[at].update(origins.made_from(found[parent]))
        return sorted(found[end.index])

    @abstractmethod
    def locate(self, file_line: int) -> Line | None:
        """Where a line of the opened file stands; None if it is in no step."""

    def _ancestors(self, index: int, lines: Collection[int], to: int) -> dict[int, set[int]]:
        """What some lines came from, in each step back to `to`."""
        found = defaultdict[int, set[int]](set)
        found[index] = {self._first_line(self.step(index), line) for line in lines}
        for at in range(index, to, -1):
            for parent, origins in self.lineage(self.step(at)).items() if found[at] else ():
                found[parent].update(old for n in found[at] for old in origins.get(n, ()))
        return found

    def descendants(self, index: int, lines: set[int]) -> Iterator[tuple[Step, set[int]]]:
        """Each step from `index` on, with what some lines became. The caller may amend those."""
        found = defaultdict[int, set[int]](set)
        found[index] = {self._first_line(self.step(index), line) for line in lines}
        for at in range(index, len(self)):
            token_in_force().check()
            if (step := self.step(at)).index < at:
                return
            for parent, origins in self.lineage(step).items() if at > index else ():
                if found[parent]:
                    found[at].update(origins.made_from(found[parent]))
            yield step, found[at]

    def place_of(self, index: int | None, line: int) -> Line:
        """A line of a step, or with no index of the opened file. Raises if it is in no step."""
        place = self.locate(line) if index is None else (index, line)
        if place is None or not 0 < place[1] <= self.step(place[0]).text.count("\n") + 1:
            kernel = f"this kernel: {setting('kernel')} picks another"
            where = kernel if index is None else f"step {index}"
            raise LdsxError(f"line {line} is not part of {where}")
        return place

    def trail(self, index: int | None, line: int) -> Trail:
        """Follow a line of a step, or with no index a line of the opened file, both ways."""
        place = self.place_of(index, line)
        stops: list[tuple[Step, tuple[tuple[int, str], ...]]] = []
        shown: list[str] = []
        later = self.descendants(place[0], {place[1]})
        earlier = self._ancestors(place[0], {place[1]}, 0)
        for step in self:
            if step.kind == "dump":
                numbers = earlier[step.index] if step.index < place[0] else next(later)[1]
            else:  # a back end's steps are not one chain
                numbers = set(self.follow(*place, step.index))
            rows = step.text.split("\n") if numbers else []
            lines = tuple((n, rows[n - 1]) for n in sorted(numbers))
            aliases = Aliases(printed_aliases(step.text) if lines else {})
            shapes = [_NOT_SHAPE.sub("", aliases.expand(_LOCATION.sub("", t))) for _, t in lines]
            if shapes != shown and (lines or not step.is_dump) and not step.error:
                stops.append((step, lines))
                shown = shapes
        return Trail(self.location(*place), tuple(stops))

    def error_line(self, step: Step) -> int | None:
        """The line of the opened file that a failed step blames."""
        line = step.error and step.error.line
        return next(iter(self.file_lines(step.index, line)), None) if line else None

    def describe(self, step: Step, failure: Failure, what: str = "") -> str:
        """A failure in one line, at its place in the opened file."""
        lines = self.file_lines(step.index, failure.line) if failure.line else []
        place = ":".join(map(str, [self.file, *lines[:1]]))
        return f"{place}: {what or f'step {step.index} ({step.name})'} failed: {failure.message}"

    def exception(self, step: Step, failure: Failure, what: str = "") -> LdsxError:
        """`describe` as an error to raise, whose kind says whether the kernel is at fault."""
        kind = RejectedError if failure.blames_kernel else LdsxError
        return kind(self.describe(step, failure, what))

    def location(self, index: int, line: int) -> str | None:
        """The op's `loc(...)` origin, such as `kernel.py:12:4`, if the input gave one."""
        at = index if self.step(index).kind == "dump" else 0
        if not (document := self.step(at).document):
            return None
        tree = document.tree
        for number in self.follow(index, line, at):
            offset = _after_indent(tree, number)
            for op in tree.ops_at(offset)[-1:]:
                if origin := origin_of(op, tree.chunk_at(offset).aliases):
                    return str(origin)
        return None

    def until(self, condition: str, start: int = 0) -> Hit | None:
        """The first step after `start` that meets one of `breakpoints.CONDITIONS`."""
        return first_hit(self, condition, start)

    def cancel(self) -> None:
        """Stop whatever is compiling now. Finished steps stay, and later calls work."""
        if not self._closed:
            token, self._token = self._token, CancelToken()
            token.cancel()

    def close(self) -> None:
        """Cancel for good. Finished steps stay readable."""
        self._closed = True
        self._token.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def lineage(self, step: Step) -> dict[int, LineMap]:
        """For each earlier step that this one's lines came from, their lines there."""
        if step.index not in self._known_origins:
            found = self._origins(step).items()
            self._known_origins[step.index] = {at: LineMap.of(origins) for at, origins in found}
        return self._known_origins[step.index]

    def _first_line(self, step: Step, line: int) -> int:
        """Any line of an op that is written over several stands for the op."""
        if step.kind != "source" or not step.document:
            return line
        tree = step.document.tree
        path = tree.ops_at(_after_indent(tree, line))
        if path and tree.line_start(line) <= tree.own_end(path[-1]):
            return tree.line(path[-1])
        return line

    @abstractmethod
    def _make(self, index: int, token: CancelToken) -> Step: ...

    @abstractmethod
    def _baseline(self, step: Step) -> str | None:
        """The text that the step's pass was given, printed as the step's own is."""

    @abstractmethod
    def _origins(self, step: Step) -> Mapping[int, Origins]:
        """For each earlier step that this one's lines came from, their lines there."""
