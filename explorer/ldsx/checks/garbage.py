"""Following unwritten data from a load, to see whether it surely reaches memory.

Correct kernels read padding and then discard it: by a select, a guard, a mask or an extract.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from ldsx.checks.cells import Cells
from ldsx.lds.bodies import Body
from ldsx.lds.integers import Lanes
from ldsx.lds.memory_ops import access_of, meaning_of
from ldsx.lds.usage import is_pure
from ldsx.syntax import brackets
from ldsx.syntax.ops import Op, integers_in
from ldsx.syntax.types import Vector, bits_of
from ldsx.trace import flows
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access
from ldsx.trace.values import Int, Mask

_MIXING = re.compile(r".*(?:mfma|wmma|contract|outerproduct|\.dot).*|llvm\.intr\.(?!masked).*")
_PICKING = re.compile(r".*(?:extract|shuffle|to_elements).*")
_SELECTS = ("arith.select", "llvm.select")


@dataclass(frozen=True, slots=True)
class _Garbage:
    name: str
    threads: Mask
    elements: frozenset[int] | None
    """Which elements of a 1-D vector hold it: None for all, and none where that is not known."""


def is_used(analysis: Analysis, cells: Cells, load: Access, blank: Lanes, readers: Lanes) -> bool:
    kernel = analysis.kernel
    body = next(each for each in (kernel.body, *kernel.callees) if load.op in each.op_set)
    threads = np.zeros(kernel.threads, bool)
    threads[readers] = True
    start = _Garbage(load.op.results[0], threads, _elements(body, cells, load, blank, readers))
    return bool(load.op.results) and _Follower(analysis, body, load).reaches_memory(start)


def _elements(
    body: Body, cells: Cells, load: Access, blank: Lanes, readers: Lanes
) -> frozenset[int] | None:
    type, footprint = body.aliases.last_type(load.op), load.footprint
    assert footprint
    if not isinstance(type, Vector):
        return None
    touch = cells.of(footprint)
    own = touch.cells[touch.threads == readers[0]]
    unwritten = np.isin(own, blank)
    whole = (bits_of(type) or 0) == footprint.width * 8
    if unwritten.all() and whole:
        return None
    if len(type.shape) != 1 or not whole:
        return frozenset()
    each = footprint.width / type.shape[0]
    return frozenset(i for i in range(type.shape[0]) if unwritten[int(i * each) // cells.width])


class _Follower:
    def __init__(self, analysis: Analysis, body: Body, load: Access) -> None:
        self.analysis, self.body, self.load = analysis, body, load
        self.sinks: dict[str, list[str]] = {}
        for op in (body.op, *body.ops):
            for source, destination in flows.flows(op) if op.regions else ():
                self.sinks.setdefault(source, []).append(destination)

    def reaches_memory(self, start: _Garbage) -> bool:
        todo, seen, stores = [start], {start.name}, list[tuple[Op, Mask]]()
        while todo:
            garbage = todo.pop()
            reached = [
                _Garbage(n, garbage.threads, garbage.elements)
                for n in self.sinks.get(garbage.name, ())
            ]
            for op in self.body.uses.users.get(garbage.name, ()):
                meaning = meaning_of(op)
                access = access_of(meaning)
                if (
                    (access and access[0] != "load")
                    or "buffer.store" in meaning
                    or "buffer_store" in meaning
                ):
                    if "masked" not in meaning and op.operands[0] == garbage.name:
                        stores.append((op, garbage.threads))
                elif is_pure(meaning) or _MIXING.fullmatch(meaning):
                    reached += self._through(op, garbage)
            todo += [each for each in reached if each.name not in seen]
            seen.update(each.name for each in reached)
        return self._any_stores(stores)

    def _through(self, op: Op, garbage: _Garbage) -> list[_Garbage]:
        name, threads, elements = garbage.name, garbage.threads, garbage.elements
        if op.name in _SELECTS and op.operands[0] != name:
            threads = threads & self._chosen(op, op.operands[1] == name)
        elif elements is not None and op.name == "vector.to_elements":
            return [_Garbage(op.results[i], threads, None) for i in elements if i < len(op.results)]
        elif elements is not None and _PICKING.fullmatch(op.name):
            if self._position(op) not in elements:
                return []
            elements = None
        elif "insert" in op.name or "from_elements" in op.name or ("cast" in op.name and elements):
            elements = frozenset() if self._holds_several(op) else None
        elif "reduc" in op.name or _MIXING.fullmatch(op.name):
            elements = None
        return [_Garbage(result, threads, elements) for result in op.results if threads.any()]

    def _holds_several(self, op: Op) -> bool:
        return not re.search(r"vector<1x\w+>$", op.types[-1] if op.types else "")

    def _position(self, op: Op) -> int | None:
        if "extract" not in op.name or "slice" in op.name:
            return None
        if len(op.operands) == 2:
            definers = self.body.definers.get(op.operands[1], ())
            numbers = integers_in(definers[0].body) if len(definers) == 1 else []
        else:
            listed = op.attribute("static_position") or next(
                iter(brackets.groups(op.body, "[")), ""
            )
            numbers = integers_in(listed)
        return numbers[0] if len(numbers) == 1 else None

    def _chosen(self, select: Op, first_arm: bool) -> Mask | np.bool_:
        """The threads that surely take an arm. Only a select outside any loop is judged."""
        definers = self.body.definers.get(select.operands[0], ())
        if len(definers) != 1 or self.load.iteration:
            return np.False_
        values = self.analysis.retrace(frozenset(definers)).watched.get(definers[0], [])
        if (
            len(values) != 1
            or not isinstance(flag := values[0], Int)
            or flag.sampled
            or flag.steered
        ):
            return np.False_
        chosen: Mask = (np.asarray(flag.value) != 0) == first_arm
        return chosen

    def _any_stores(self, stores: list[tuple[Op, Mask]]) -> bool:
        """Whether a thread that holds the garbage surely runs one of these stores."""
        if not stores:
            return False
        runs = self.analysis.retrace(frozenset(op for op, _ in stores)).executed
        whole = self.load.footprint and all(
            threads.sum() == len(self.load.footprint.threads) for _, threads in stores
        )
        for op, threads in stores:
            # A buffer store can mask a lane by its offset, which only a wholly blank load escapes.
            if "buffer" in meaning_of(op) and not whole:
                continue
            for iteration, active in runs.get(op, ()):
                depth = min(len(iteration), len(self.load.iteration))
                if iteration[:depth] == self.load.iteration[:depth]:
                    if active is None or (active & threads).any():
                        return True
        return False
