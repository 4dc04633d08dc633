"""One buffer through a row of steps. Passes rename it, so it is known by the lines that use it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from ldsx.base.cancel import token_in_force
from ldsx.kernels.buffers import Buffer
from ldsx.kernels.kernel import Kernel
from ldsx.maps import MappedAccess
from ldsx.steps.changes import barriers_in
from ldsx.steps.model import Step, Steps, has_known_chip


@dataclass(frozen=True)
class Sighting:
    """A buffer's lines in one step. Where the step has no map, the lines are all that is known."""

    step: Step
    lines: frozenset[int]
    kernel: Kernel | None = None
    buffer: Buffer | None = None
    is_packed: bool = False
    """`buffer` holds others too, and `lines` has only this one's accesses."""

    @property
    def size(self) -> int | None:
        assert self.kernel and self.buffer
        return self.kernel.dynamic_bytes if self.buffer.kind == "dynamic" else self.buffer.size

    @property
    def declared(self) -> int | None:
        """Its line, unless that is in another dump."""
        assert self.kernel and self.buffer
        tree, place = self.kernel.tree, self.buffer.place
        return tree.line(place) if tree.offset(place) < len(self.step.text) else None

    @cached_property
    def accesses(self) -> list[MappedAccess]:
        assert self.kernel and self.step.document
        return [a for a in self.step.document.map(self.kernel).accesses if a.line in self.lines]

    @property
    def start(self) -> int | None:
        starts = [each.start for each in self.accesses]
        return None if None in starts else min((s for s in starts if s is not None), default=None)

    @property
    def ways(self) -> int:
        return max((each.ways for each in self.accesses), default=0)

    @property
    def is_decided(self) -> bool:
        return bool(self.accesses) and all(each.decided for each in self.accesses)

    @property
    def barriers(self) -> int:
        """Those that run between two of its accesses; all, where those are not known."""
        from ldsx.trace.events import Access, Barrier

        assert self.kernel and self.step.document
        events, line = self.step.document.analysis(self.kernel).trace.events, self.kernel.tree.line
        own = {
            op for op in {e.op for e in events if isinstance(e, Access)} if line(op) in self.lines
        }
        turns = [turn for turn, event in enumerate(events) if event.op in own]
        if len(turns) < 2:
            return barriers_in(self.kernel)
        between = events[turns[0] : turns[-1]]
        return len({event.op for event in between if isinstance(event, Barrier) and event.waits})

    def is_named_at(self, lines: list[int], column: int) -> bool:
        """Whether a finding is about it. One line may declare several buffers."""
        assert self.kernel and self.buffer
        tree = self.kernel.tree
        if (lines[0], column) == tree.position(tree.offset(self.buffer.place)):
            return True
        return any(access.line in lines for access in self.accesses)


def buffer_trails(steps: Steps, index: int, line: int) -> list[tuple[str, list[Sighting]]]:
    """Each buffer of a line with its label, and its sightings in the steps that changed it."""
    for step, lines in steps.descendants(index, {line}):
        lines = {line} if step.index == index else lines  # as given, where an op spans several
        anchors = _sightings(step, lines, all_at_barrier=step.index == index)
        if anchors:
            return [
                (each.buffer.label, _trail(steps, each, lines)) for each in anchors if each.buffer
            ]
    return []


def _trail(steps: Steps, anchor: Sighting, asked: set[int]) -> list[Sighting]:
    known = {each.step.index: each for each in _ancestors(steps, anchor, asked)}
    trail = [known[min(known)]]
    for step, lines in steps.descendants(trail[0].step.index, set(trail[0].lines)):
        last = next(each for each in reversed(trail) if each.buffer)
        if step is trail[0].step or not step.changed or step.error or (step.is_dump and not lines):
            continue
        found = known.get(step.index) or next(iter(_sightings(step, lines)), None)
        found = found or _namesake(step, last, lines)
        if found.buffer and (last.is_packed or _packs(last, found)):
            found = replace(found, lines=found.lines & lines, is_packed=True)
        if found.buffer:
            lines.clear()
            lines |= found.lines
        trail.append(found)
    return trail


def _ancestors(steps: Steps, anchor: Sighting, asked: set[int]) -> Iterator[Sighting]:
    """The line that was asked about decides, since the buffer may hold others by then."""
    own, wide = defaultdict[int, set[int]](set), defaultdict[int, set[int]](set)
    own[anchor.step.index], wide[anchor.step.index] = asked & anchor.lines, set(anchor.lines)
    yield anchor
    for at in range(anchor.step.index, -1, -1):
        token_in_force().check()
        if not wide[at]:
            continue
        step = steps.step(at)
        if step is not anchor.step and step.document and (step.changed or not at):
            found = _sightings(step, own[at]) or _sightings(step, wide[at])
            if not found and step.language == "mlir":
                return
            for each in found[:1]:
                yield each
                wide[at] = set(each.lines)
        for parent, origins in steps.lineage(step).items() if at else ():
            for lines in (own, wide):
                lines[parent].update(old for n in lines[at] for old in origins.get(n, ()))


def _packs(old: Sighting, new: Sighting) -> bool:
    assert old.kernel and new.kernel and new.buffer
    if new.step.kind == "isa" or new.buffer.name.startswith("llvm.amdgcn."):
        return True
    was, now = (
        sum(b.kind != "private" for b in each.kernel.buffers) for each in (old, new) if each.kernel
    )
    return now < was and (new.size or 0) > (old.size or 0)


def _kernels_at(step: Step, lines: Collection[int]) -> list[Kernel]:
    document = step.document
    if not (document and step.is_dump):
        return [step.kernel] if document and step.kernel else []
    tree = document.tree
    found = dict.fromkeys(document.kernel_at(tree.line_start(n + 1) - 2) for n in sorted(lines))
    return [k for k in found if k and has_known_chip(k) and step.steps.follows(step, k)]


def _sightings(step: Step, lines: set[int], all_at_barrier: bool = False) -> list[Sighting]:
    """The buffers that some lines declare or access, the most often named first."""
    votes: Counter[Sighting] = Counter()
    for kernel in _kernels_at(step, lines):
        barriers = (each.op for body in kernel.bodies for each in body.having("barrier"))
        is_barrier = all_at_barrier and not lines.isdisjoint(map(kernel.tree.line, barriers))
        for each in _all_in(step, kernel):
            accessed = sum(access.line in lines for access in each.accesses)
            votes[each] = 2 * accessed + len(each.lines & lines) + is_barrier
    return [each for each, number in votes.most_common() if number]


def _all_in(step: Step, kernel: Kernel) -> Iterator[Sighting]:
    assert step.document
    buffers = [buffer for buffer in kernel.buffers if buffer.kind != "private"]
    for buffer in buffers:
        lds = step.document.map(kernel)
        lines = {
            access.line
            for access in lds.accesses
            if buffer.name in access.buffers or not buffers[1:]
        }
        lines |= {view.line for view in lds.views if view.buffer == buffer.name}
        yield Sighting(step, frozenset({kernel.tree.line(buffer.place), *lines}), kernel, buffer)


def _namesake(step: Step, last: Sighting, lines: set[int]) -> Sighting:
    """For a step in which none of its lines names a buffer."""
    assert last.buffer
    kernel = next(iter(_kernels_at(step, lines)), None)
    buffers = _all_in(step, kernel) if kernel and not last.buffer.variable else ()
    same = (each for each in buffers if each.buffer and each.buffer.name == last.buffer.name)
    return next(same, Sighting(step, frozenset(lines), kernel))
