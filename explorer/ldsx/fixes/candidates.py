"""A fix before its second check, and all that those who propose one can ask about a kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from ldsx.base.edits import Advice, Edit
from ldsx.base.records import record
from ldsx.base.settings import setting
from ldsx.checks.problems import Problem
from ldsx.fixes.editing import Editor
from ldsx.fixes.safety.premises import possible_blocks
from ldsx.fixes.safety.ranges import Ranges
from ldsx.fixes.safety.room import Room
from ldsx.fixes.safety.structure import Structure
from ldsx.fixes.safety.uniformity import Uniformity
from ldsx.fixes.safety.views import dynamic_end
from ldsx.ir.instr import Instr
from ldsx.kernels.bodies import Body
from ldsx.trace.analysis import Analysis

T = TypeVar("T")


@record(eq=False)
class Candidate:
    """Its precondition holds, but for what only the edited text can show."""

    title: str
    edits: tuple[Edit, ...]
    kind: str = ""
    """One fix of each kind is offered for a finding."""
    room: Room | None = None
    """What it must keep, if it moves or grows a buffer."""
    cycles: tuple[float, float] | None = None
    """For a conflict, the op's cycles before and after."""
    subject: object = None
    """What it rearranges, which one fix at a time may do."""
    doubt: str | None = None
    """Why its precondition may not hold. A proof of the fixed kernel settles that."""


class Case:
    """One kernel of one text."""

    def __init__(
        self,
        analysis: Analysis,
        editor: Editor,
        structures: Callable[[Instr], Structure],
        max_lds: int | None,
    ) -> None:
        self.analysis, self.kernel, self.editor = analysis, analysis.kernel, editor
        self._structures, self._max_lds = structures, max_lds
        self._results: dict[object, Any] = {}

    def remember(self, key: object, compute: Callable[[], T]) -> T:
        if key not in self._results:
            self._results[key] = compute()
        result: T = self._results[key]
        return result

    def structure_of(self, body: Body) -> Structure:
        """That of a `gpu.launch` is its function's."""
        host = self.kernel.host if body is self.kernel.body else None
        return self._structures((host or body).root)

    def structure_around(self, instr: Instr) -> Structure:
        return self.structure_of(self.kernel.body_with(instr.op))

    @cached_property
    def ranges(self) -> Ranges:
        """Of the values in the kernel's own body."""
        return Ranges(self.kernel, self.structure_of(self.kernel.body))

    @cached_property
    def uniformity(self) -> Uniformity:
        return Uniformity(self.kernel, self.structure_of, self.ranges)

    @cached_property
    def room(self) -> Room:
        kernel = self.kernel
        sizes = [launch.dynamic_bytes for launch in kernel.launches]
        stated = [n for n in (kernel.options.dynamic, kernel.triton_bytes) if n is not None]
        dynamic: int | None = max([0, *stated, *filter(None, sizes)])
        if self.analysis.layout.uses_dynamic and not stated and (None in sizes or not sizes):
            dynamic = None if sizes else dynamic_end(kernel, self.ranges)
        return Room(self.analysis, dynamic, self._max_lds)

    @property
    def block_hint(self) -> str:
        """The end of a reason that a known block size might remove."""
        if possible_blocks(self.kernel):
            return ""
        return f"; the block size is not known, so state it with {setting('block')}"


Proposer = Callable[[Case, Problem], Iterator[Candidate | Advice]]
"""Yields the best first, and describes each whose precondition it cannot show."""
