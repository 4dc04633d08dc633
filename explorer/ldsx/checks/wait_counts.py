"""For each wait in machine code: what it completes, and the loosest count that would do.

Registers are judged on all paths. LDS is judged by replaying the kernel's trace with other counts.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import groupby

from ldsx.base.records import record
from ldsx.checks.unordered import unordered_pairs
from ldsx.hardware.counters import largest_count
from ldsx.ir.amdgcn.lds import lds_form
from ldsx.syntax.amdgcn.instructions import Instruction
from ldsx.syntax.amdgcn.ops import InstructionOp
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Wait
from ldsx.trace.registers.in_flight import Ages, InFlight, counts_of, functions_of
from ldsx.trace.waiting.replay import Replay

_FIELDS = {
    **dict.fromkeys(("vmcnt", "loadcnt"), "memory"),
    **dict.fromkeys(("lgkmcnt", "dscnt"), "lds"),
    "asynccnt": "copies",
    "tensorcnt": "tensors",
}
"""The field of a `Wait` event that holds each counter."""
_COUNTERS = {*_FIELDS, "vscnt", "storecnt", "samplecnt", "bvhcnt", "kmcnt"}
_MOST_RUNS = 8


@record()
class CounterWait:
    """What one wait instruction does on one counter. Instructions are given by their lines."""

    kernel: str
    line: int
    counter: str
    count: int | None
    """None if it is not a constant."""
    completes: tuple[int, ...]
    """What may be in flight before it, and is complete after it on every path."""
    leaves: tuple[int, ...]
    """What may still be in flight after it."""
    loosest: int | None
    """The highest count that keeps registers and LDS right. None if they need no wait here, or
    if that is `unknown`."""
    needed_by: int | None
    """The instruction that would go wrong with a higher count."""
    needed_for: int | None
    """The load or LDS access that it relies on."""
    orders_memory: bool
    """It also completes writes to global memory or a cache's work, whose order is not checked."""
    unknown: str | None
    """Why the loosest count cannot be worked out."""

    @property
    def spelled(self) -> str:
        return f"{self.counter}({'?' if self.count is None else self.count})"

    @property
    def could_be_looser(self) -> bool:
        if self.unknown or self.orders_memory or self.count is None:
            return False
        return self.loosest is None or self.loosest > self.count

    def sentences(self) -> list[str]:
        """Its effect, and then whether another count would do."""
        done = f"Completes {_lines(self.completes)}" if self.completes else "Completes nothing"
        effect = f"{done}; leaves {_lines(self.leaves)} in flight." if self.leaves else f"{done}."
        if self.unknown:
            return [effect, f"The loosest count is not known: {self.unknown}."]
        reason = f"line {self.needed_by} relies on line {self.needed_for}"
        if self.loosest is None:
            verdict = f"No register or LDS access needs a wait on {self.counter} here."
        elif self.loosest == self.count:
            return [effect, f"No looser count would do: {reason}."]
        elif self.count is not None and self.loosest < self.count:
            return [effect, f"Too loose: it must be {self.counter}({self.loosest}), as {reason}."]
        else:
            verdict = f"{self.counter}({self.loosest}) would do, and no looser: {reason}."
        memory = "It may also order global memory, which ldsx does not check."
        return [effect, verdict, *[memory] * self.orders_memory]


def _lines(lines: tuple[int, ...]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(lines), lambda e: e[1] - e[0])]
    shown = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:_MOST_RUNS]]
    more = sum(map(len, runs[_MOST_RUNS:]))
    return f"line{'s' * (len(lines) > 1)} {', '.join(shown)}" + f" and {more} more" * bool(more)


_Need = tuple[int, Op, Op]
"""A count, the op that needs it, and the op that it waits for."""


def counter_waits(analysis: Analysis, only: Op | None = None) -> list[CounterWait]:
    """For all waits that can be reached, or `only` one. IR has none: its compiler picks them."""
    kernel, found = analysis.kernel, list[CounterWait]()
    for function in functions_of(kernel):
        flow = InFlight(function, kernel.target, with_stores=True)
        states = flow.states(lambda op: only in (None, op) and op.instruction.waits)
        judge = _Judge(analysis, flow)
        found += (each for op, ages in states.items() for each in judge.wait(op, ages))
    return found


class _Judge:
    def __init__(self, analysis: Analysis, flow: InFlight) -> None:
        self._analysis, self._flow, self._target = analysis, flow, analysis.kernel.target

    def wait(self, op: InstructionOp, all_ages: Ages) -> Iterable[CounterWait]:
        line = self._analysis.kernel.tree.line
        uses = self._flow.first_uses(op, all_ages, replaces=True)
        for counter, count in counts_of(op.instruction, self._target).items():
            if counter not in _COUNTERS:
                continue
            ages = {key: age for key, age in all_ages.items() if key.queue.counter == counter}
            done = {key.op for key, age in ages.items() if count is not None and age >= count}
            needs = (
                (use.load.since, use.op, use.load.op)
                for use in uses
                if use.load.queue.counter == counter
            )
            need: _Need | None = min(needs, key=lambda each: each[0], default=None)
            unknown = self._gap if ages and (not need or need[0]) else None
            if any(_touches_lds(key.op.instruction) for key in ages) and (not need or need[0]):
                unknown = unknown or self._why_lds_unknown(op)
                need = need if unknown else self._lds_need(op, counter, count, need) or need
                is_looser = not need or need[0] > (count or 0)
                if is_looser and not unknown and self._is_unordered({key.op for key in ages}):
                    unknown = "an access that is in flight here is unordered already"
            loosest, user, load = need if need and not unknown else (None, None, None)
            yield CounterWait(
                self._analysis.kernel.name,
                line(op),
                counter,
                count,
                tuple(sorted(map(line, done))),
                tuple(sorted({line(key.op) for key in ages if key.op not in done})),
                loosest,
                line(user) if user else None,
                line(load) if load else None,
                any(_writes_memory(each.instruction) for each in done) or self._fences(op),
                unknown,
            )

    @cached_property
    def _gap(self) -> str | None:
        function = self._flow.function
        if not function.is_kernel:
            return "the function's callers may rely on it"
        if any(None in edges for edges in function.edges):
            return "the target of a branch is not known"
        if not all(op.instruction.form.is_known for ops in function.blocks for op in ops):
            return "an instruction is not understood"
        return None

    def _why_lds_unknown(self, op: InstructionOp) -> str | None:
        analysis = self._analysis
        if analysis.opaque or any(site.gap for site in analysis.sites.values()):
            return "some LDS accesses were not followed"
        if not any(isinstance(each, Wait) and each.op is op for each in analysis.trace.events):
            return "it completes LDS accesses, and the run that ldsx made does not reach it"
        return None

    def _is_unordered(self, ops: set[InstructionOp]) -> bool:
        """Such a fault would hide the need for a wait. Two stores may well store the same."""
        sites = self._analysis.sites
        return any(
            not ops.isdisjoint(pair) and {sites[op].kind for op in pair} != {"store"}
            for pair in self._as_written.values()
        )

    def _fences(self, op: InstructionOp) -> bool:
        """It goes before a cache's invalidation, as in an acquire fence."""
        block, position = self._flow.points[op]
        following = self._flow.function.blocks[block][position + 1 : position + 4]
        return any("inv" in each.instruction.name for each in following)

    def _lds_need(
        self, op: InstructionOp, counter: str, count: int | None, bound: _Need | None
    ) -> _Need | None:
        """The loosest count below `bound` that leaves unordered only what a count of 0 does."""
        most = bound[0] if bound else largest_count(counter, self._target.generation)
        pairs: dict[int, dict[object, tuple[Op, Op]]] = {}

        def added(tried: int) -> list[tuple[Op, Op]]:
            for each in {0, tried} - pairs.keys():
                is_own = each == count
                pairs[each] = self._as_written if is_own else self._pairs((op, counter, each))
            return [pair for key, pair in pairs[tried].items() if key not in pairs[0]]

        low = count if count is not None and not self._as_written else 0
        if not self._as_written:  # a tighter wait cannot do better, so it is not tried
            pairs[0] = {}
        # Most counts are either just right or not needed for LDS at all.
        if low >= most:
            return None
        if not added(low + 1):
            if not added(most):
                return None
            low = bisect_left(range(most), True, low + 2, key=lambda n: bool(added(n))) - 1
        earlier, later = added(low + 1)[0]
        return low, later, earlier

    @cached_property
    def _as_written(self) -> dict[object, tuple[Op, Op]]:
        return self._pairs(None)

    def _pairs(self, change: tuple[Op, str, int] | None) -> dict[object, tuple[Op, Op]]:
        """The accesses that are left unordered, once a wait has another count."""
        analysis = self._analysis
        replay = Replay(self._target, analysis.kernel.threads, implied=False)
        for event in analysis.trace.events:
            if change and isinstance(event, Wait) and event.op is change[0]:
                event = replace(event, **{_FIELDS[change[1]]: change[2]})  # type: ignore[arg-type]
            replay.feed(event)
        found = unordered_pairs(replay.finish(), self._target.wave, analysis.layout.offsets)
        return {(a.op, b.op, why): (a.op, b.op) for a, b, why in found if a is not b}


def _touches_lds(instruction: Instruction) -> bool:
    name = instruction.name
    return bool(lds_form(name)) or instruction.loads_to_lds or "_lds" in name


def _writes_memory(instruction: Instruction) -> bool:
    is_memory = not instruction.name.startswith("ds_") and not instruction.loads_to_lds
    return is_memory and (not instruction.writes or "atomic" in instruction.name)
