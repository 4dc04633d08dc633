"""`missing-wait` in machine code: a register that is used before a load has filled it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ldsx.checks.problems import Fact, Note, Problem
from ldsx.checks.rules.coverage import Unfollowed
from ldsx.checks.rules.unseen_registers import check_spare_lanes, check_unseen_uses
from ldsx.hardware.counters import spell_wait
from ldsx.syntax.amdgcn.operands import VGPR, register_name
from ldsx.syntax.amdgcn.ops import InstructionOp
from ldsx.trace.analysis import Analysis
from ldsx.trace.registers.in_flight import EarlyUse, InFlight, counts_of, functions_of
from ldsx.trace.registers.routes import Route

_MOST_USES = 100


class UsedEarly(Fact):
    code = "missing-wait"
    use: EarlyUse
    route: Route
    counts: tuple[tuple[str, int], ...]
    """The loosest wait that would do just before the use, for each counter."""
    loose: InstructionOp | None
    """The last wait on the load's counter, if it lies between the two in straight-line code."""
    loose_count: int
    """The loosest count that would do there."""
    space_unknown: bool
    """A flat load, of whose two counters one was waited for."""

    def words(self) -> str:
        registers, load = self.use.registers, self.use.load.op
        first = (registers & -registers).bit_length() - 1
        run = (registers >> first ^ (registers >> first) + 1).bit_length() - 1
        name, verb = register_name(first, run), "read" if self.use.reads else "overwritten"
        waits = " and ".join(f"`{spell_wait(*each)}`" for each in self.counts)
        words = (
            f"{name} is {verb} while {load.name} may still be loading it: it needs {waits} first"
        )
        if self.space_unknown:
            other = "memory" if self.use.load.queue.counter in ("vmcnt", "loadcnt") else "LDS"
            return f"{words}, unless the address never lies in {other}"
        if not self.route.is_sure:
            return f"{words}, unless no wave can take this path"
        if self.route.changes_lanes and self.use.registers >> VGPR:
            return f"{words}, unless the two run in different lanes"
        return words

    def notes(self) -> Iterable[Note]:
        load = self.use.load
        order = "" if load.queue.order else "; it may finish out of order, so only 0 completes it"
        yield load.op, f"the load, which counts on {load.queue.counter}{order}"
        if self.loose:
            wait = spell_wait(load.queue.counter, self.loose_count)
            yield self.loose, f"this wait leaves it in flight; `{wait}` would not"
        for branch, taken in self.route.turns:
            yield branch, f"on the path where this branch is {'' if taken else 'not '}taken"


class TooManyUses(Unfollowed):
    def words(self) -> str:
        return f"the search for missing waits stopped here, after {_MOST_USES} findings"


def check_registers(analysis: Analysis) -> Iterator[Problem]:
    kernel = analysis.kernel
    for function in functions_of(kernel):
        yield from _problems(flow := InFlight(function, kernel.target))
        yield from check_unseen_uses(flow)
        if analysis.sites:
            yield from check_spare_lanes(function, kernel)


def _problems(flow: InFlight) -> Iterator[Problem]:
    users = sorted(flow.early, key=lambda op: flow.points[op])
    if len(users) > _MOST_USES:
        yield Problem(TooManyUses(), users[_MOST_USES])
    states = flow.states(set(users[:_MOST_USES]).__contains__) if users else {}
    for op, ages in states.items():
        routes = {use: route for use in flow.early[op] if (route := flow.route(use))}
        use = max(routes, key=lambda e: (routes[e].is_sure, -ages.get(e.load, 0), e.reads))
        counts = {each.load.queue.counter: ages.get(each.load, 0) for each in routes}
        # One wait should also do for the uses that follow.
        for each in flow.first_uses(op, ages, replaces=False):
            if (counter := each.load.queue.counter) in counts:
                counts[counter] = min(counts[counter], each.load.since)
        queues = {each.load.queue for each in routes if each.load.op is use.load.op}
        space_unknown = use.load.op.instruction.name.startswith("flat") and len(queues) == 1
        route = routes[use]
        fact = UsedEarly(use, route, tuple(counts.items()), *_loose_wait(flow, use), space_unknown)
        other_lanes = route.changes_lanes and use.registers >> VGPR
        is_sure = route.is_sure and not (space_unknown or other_lanes)
        yield Problem(fact, op, None if is_sure else "warning")


def _loose_wait(flow: InFlight, use: EarlyUse) -> tuple[InstructionOp | None, int]:
    counter, (block, position) = use.load.queue.counter, flow.points[use.op]
    for op in reversed(flow.function.blocks[block][:position]):
        if op is use.load.op:
            break
        if counter in counts_of(op.instruction, flow.target):
            needed = flow.first_uses(op, flow.states({op}.__contains__)[op], replaces=True)
            ages = (each.load.since for each in needed if each.load.queue.counter == counter)
            return op, min(ages, default=0)
    return None, 0
