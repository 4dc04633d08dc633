"""Running a region of several blocks, where threads may part and meet again."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import reduce

import numpy as np

from ldsx.base.records import record
from ldsx.ir import flows
from ldsx.ir.control_flow import Graph
from ldsx.ir.instr import Blocks, Variable
from ldsx.trace.events import Control
from ldsx.trace.machine import UNKNOWN_TRIPS, Machine, control_by
from ldsx.trace.values import Int, Mask, Unknown, Value, as_unknown, steer

UNREAD_BRANCH = Unknown("a branch whose targets ldsx cannot read")


@record(frozen=False)
class _Arrival:
    active: Mask | None
    values: list[Value]
    controls: dict[int, Control]
    """By the block that branched; each holds until all paths from that block have met."""


def run_region(machine: Machine, region: Blocks) -> list[Value]:
    """Run a region whose arguments are bound, and return what it yields."""
    if len(region) == 1:
        return machine.run_block(region[0])
    if machine.flow:
        return machine.flow.region(region)
    with machine.under(machine.active, machine.control):
        return _Walk(machine, region).run()


class _Walk:
    """Always runs the earliest waiting block, so threads meet again as soon as they can."""

    def __init__(self, machine: Machine, region: Blocks) -> None:
        self.machine, self.region = machine, region
        self.graph: Graph = machine.graph_of(region)
        self.waiting: dict[tuple[float, int], _Arrival] = {}
        self.trips: dict[int, int] = defaultdict(int)
        self.guesses: dict[int, Counter[int]] = defaultdict(Counter)
        self.result: _Arrival | None = None

    def run(self) -> list[Value]:
        machine, graph = self.machine, self.graph
        outer, outer_iteration, alive = machine.control, machine.iteration, machine.alive
        self.waiting[0, 0] = _Arrival(machine.active, [], {})
        while self.waiting:
            rank, block = min(self.waiting)
            arrival = self.waiting.pop((rank, block))
            if block in graph.loops:
                self.trips[block] = self.trips[block] + 1 if rank != graph.rank[block] else 0
                if not self.trips[block]:
                    self.guesses.pop(block, None)
            self._meet(block, arrival)
            machine.active = arrival.active
            machine.control = reduce(Control.joined, arrival.controls.values(), outer)
            machine.iteration = outer_iteration + tuple(self.trips[h] for h in graph.nest[block])
            self._leave(block, arrival, self._run_block(block, arrival))
        machine.alive = alive
        return self.result.values if self.result else []

    def _meet(self, block: int, arrival: _Arrival) -> None:
        """Drop the conditions whose paths all lead here, and mark what they chose."""
        for branch in [b for b in arrival.controls if self.graph.post_dominators[b] == block]:
            if samples := arrival.controls.pop(branch).steered:
                arrival.values = [steer(value, samples) for value in arrival.values]
                for header in self.graph.nest[branch]:
                    if block not in self.graph.loops[header]:
                        for inner in self.graph.loops[header]:
                            self._steer(self.graph.live_out[inner], samples)

    def _steer(self, names: list[Variable], samples: int) -> None:
        env = self.machine.env
        env.update({name: steer(env[name], samples) for name in names if name in env})

    def _run_block(self, block: int, arrival: _Arrival) -> list[Value]:
        machine, env = self.machine, self.machine.env
        # Threads that have left a loop keep the values that they last computed in it.
        shared = self.graph.live_out[block] if arrival.active is not None else []
        before = {name: env[name] for name in shared if name in env and self.graph.nest[block]}
        if block:
            machine.bind(self.region[block].arguments, arrival.values)
        yielded = machine.run_block(self.region[block])
        if arrival.active is not None:
            env.update({n: machine.merge(arrival.active, env[n], old) for n, old in before.items()})
        return yielded

    def _leave(self, block: int, arrival: _Arrival, yielded: list[Value]) -> None:
        machine, exits = self.machine, self.graph.exits[block]
        terminator = next(reversed(self.region[block].instrs), None)
        followed = not (terminator and terminator.successors) or flows.is_followed(terminator)
        if terminator and terminator.successors:
            machine.note_flags(terminator)
            if not followed:
                machine.record_opaque(terminator, why=UNREAD_BRANCH)
        if not exits or not terminator:
            self.result = self._joined(self.result, _Arrival(arrival.active, yielded, {}))
            self._retire(arrival.active)
            return
        if len(exits) == 1:
            self._send(block, 0, arrival.active, arrival.controls)
            return
        flag = [*machine.values(terminator.operands[:followed]), UNREAD_BRANCH][0]
        if not isinstance(flag, Int):
            self._guess(block, arrival, as_unknown(flag))
            return
        controls = arrival.controls
        if flag.sampled or flag.steered:
            controls = self._adding(controls, block, control_by(flag))
        cases = [(i, jump.case) for i, jump in enumerate(exits) if jump.case is not None]
        tests = [(i, flag.derive(flag, flag.value == case)) for i, case in cases] or [(0, flag)]
        for position, test in tests:
            taken, others = machine.split(test)
            if not isinstance(taken, bool):
                self._send(block, position, taken, controls)
            if isinstance(others, bool):
                return
            machine.active = others
        self._send(block, 0 if cases else 1, machine.active, controls)

    def _adding(self, controls: dict[int, Control], block: int, new: Control) -> dict[int, Control]:
        peer = self.graph.peers[block]
        return controls | {peer: controls.get(peer, new).joined(new)}

    def _guess(self, block: int, arrival: _Arrival, why: Unknown) -> None:
        """Take every way, in doubt. A way that stays in a loop is taken only a few times."""
        controls = self._adding(arrival.controls, block, Control(doubt=why))
        self.machine.trace.is_one_of_many = True
        header = next(reversed(self.graph.nest[block]), -1)
        loop = self.graph.loops.get(header, set())
        self.guesses[header][block] += 1
        leaves = any(target not in loop for target, _, _ in self.graph.exits[block])
        for position, (target, _, _) in enumerate(self.graph.exits[block]):
            if not (leaves and target in loop and self.guesses[header][block] > UNKNOWN_TRIPS):
                self._send(block, position, arrival.active, controls)

    def _send(
        self, block: int, position: int, active: Mask | None, controls: dict[int, Control]
    ) -> None:
        machine, graph = self.machine, self.graph
        target, passed, _ = graph.exits[block][position]
        values = machine.values(passed)
        rank = graph.rank[target]
        if block in graph.loops.get(target, ()):
            rank = graph.latch_rank[target]
            if doubt := self._trip_doubt(target, controls):
                old = machine.values(self.region[target].arguments)
                values = [machine.merge(doubt, a, b) for a, b in zip(values, old, strict=False)]
        if target in graph.returns and not machine.control.doubt:
            self._retire(active)
        arrival = _Arrival(active, values, dict(controls))
        self.waiting[rank, target] = self._joined(self.waiting.get((rank, target)), arrival)

    def _trip_doubt(self, header: int, controls: dict[int, Control]) -> Unknown | None:
        loop = self.graph.loops[header]
        leaving = (b for b in controls if b in loop and self.graph.post_dominators[b] not in loop)
        return next(filter(None, (controls[branch].doubt for branch in leaving)), None)

    def _retire(self, active: Mask | None) -> None:
        """Threads that leave the kernel are no longer awaited at barriers."""
        machine = self.machine
        if active is not None and not machine.call_depth:
            machine.alive = ~active if machine.alive is None else machine.alive & ~active

    def _joined(self, first: _Arrival | None, second: _Arrival) -> _Arrival:
        if first is None:
            return second
        controls = first.controls
        for block, control in second.controls.items():
            controls = self._adding(controls, block, control)
        choice: Mask | Unknown
        if first.active is None or second.active is None or (first.active & second.active).any():
            doubts = (control.doubt for control in controls.values())
            choice = next(filter(None, doubts), Unknown("a branch that ldsx cannot decide"))
        else:
            choice = second.active
        active = None
        if first.active is not None and second.active is not None:
            active = first.active | second.active
        pairs = zip(second.values, first.values, strict=False)
        values = [self.machine.merge(choice, new, old) for new, old in pairs]
        return _Arrival(None if active is None or np.all(active) else active, values, controls)
