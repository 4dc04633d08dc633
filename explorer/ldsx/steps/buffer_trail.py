"""One buffer through a row of steps. Passes rename it, so it is known by the lines that use it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ldsx.base.cancel import token_in_force
from ldsx.kernels.kernel import Kernel
from ldsx.maps import MappedAccess
from ldsx.steps.model import Step, Steps, has_known_chip


class Storage(NamedTuple):
    """A buffer, or one of the tensors that Triton packs into its only buffer."""

    label: str
    size: int | None
    align: int | None
    place: tuple[int, int] | None
    """The line and column of its name, unless that is in another dump."""
    keeps_name: bool
    """A symbol or a tensor's label lasts from step to step, and a value's name does not."""


@dataclass(frozen=True)
class Sighting:
    """A buffer's lines in one step. Where the step has no map, the lines are all that is known."""

    step: Step
    lines: frozenset[int]
    kernel: Kernel | None = None
    buffer: Storage | None = None
    is_packed: bool = False
    """`buffer` holds others too, and `lines` has only this one's accesses."""

    @property
    def size(self) -> int | None:
        return self.buffer.size if self.buffer else None

    @property
    def declared(self) -> int | None:
        return self.buffer.place[0] if self.buffer and self.buffer.place else None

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
    def barriers(self) -> int | None:
        """Those that run between two of its accesses; None where those are not known."""
        from ldsx.trace.events import Access, Barrier

        assert self.kernel and self.step.document
        events, line = self.step.document.analysis(self.kernel).trace.events, self.kernel.tree.line
        own = {
            op for op in {e.op for e in events if isinstance(e, Access)} if line(op) in self.lines
        }
        turns = [turn for turn, event in enumerate(events) if event.op in own]
        if len(turns) < 2:
            return None
        between = events[turns[0] : turns[-1]]
        return len({event.op for event in between if isinstance(event, Barrier) and event.waits})

    def is_named_at(self, lines: list[int], column: int) -> bool:
        """Whether a finding is about it. One line may declare several buffers."""
        if self.buffer and (lines[0], column) == self.buffer.place:
            return True
        return any(access.line in lines for access in self.accesses)


def buffer_trails(steps: Steps, index: int, line: int) -> list[tuple[str, list[Sighting]]]:
    """Each buffer of a line with its label, and its sightings in the steps that changed it."""
    for step, lines in steps.descendants(index, {line}):
        lines = {line} if step.index == index else lines  # as given, where an op spans several
        if anchors := _sightings(step, lines, all_at_barrier=step.index == index):
            return [(e.buffer.label, _trail(steps, e, lines)) for e in anchors if e.buffer]
    return []


def _trail(steps: Steps, anchor: Sighting, asked: set[int]) -> list[Sighting]:
    known = {each.step.index: each for each in _ancestors(steps, anchor, asked)}
    trail = [known[min(known)]]
    for step, lines in steps.descendants(trail[0].step.index, set(trail[0].lines)):
        last = next(each for each in reversed(trail) if each.buffer)
        if step is trail[0].step or not step.changed or step.error or (step.is_dump and not lines):
            continue
        found = known.get(step.index) or _namesake(step, last, lines)
        found = found if found.buffer else next(iter(_sightings(step, lines)), found)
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
    if new.step.kind == "isa" or new.buffer.label.startswith("@llvm.amdgcn."):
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
    buffers, tree = [b for b in kernel.buffers if b.kind != "private"], kernel.tree
    if not (buffers or kernel.triton_bytes or kernel.options.tensors):
        return
    lds = step.document.map(kernel)
    tensors = [view for view in lds.views if view.shape]
    for view in tensors:
        lines = {access.line for access in lds.accesses if view.name in access.views}
        tensor = Storage(view.label or view.name, view.bytes, None, (view.line, 0), True)
        yield Sighting(step, frozenset({view.line, *lines}), kernel, tensor)
    for buffer in () if tensors else buffers:
        lines = {a.line for a in lds.accesses if buffer.name in a.buffers or not buffers[1:]}
        lines |= {view.line for view in lds.views if view.buffer == buffer.name}
        size = kernel.dynamic_bytes if buffer.kind == "dynamic" else buffer.size
        offset = tree.offset(buffer.place)
        place = tree.position(offset) if offset < len(step.text) else None
        held = Storage(buffer.label, size, buffer.align, place, not buffer.variable)
        yield Sighting(step, frozenset({tree.line(buffer.place), *lines}), kernel, held)


def _namesake(step: Step, last: Sighting, lines: set[int]) -> Sighting:
    """Its sighting by name, or else just its lines."""
    assert last.buffer
    kernel = next(iter(_kernels_at(step, lines)), None)
    buffers = _all_in(step, kernel) if kernel and last.buffer.keeps_name else ()
    same = (each for each in buffers if each.buffer and each.buffer.label == last.buffer.label)
    return next(same, Sighting(step, frozenset(lines), kernel))
