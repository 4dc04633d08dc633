"""Following control flow in a proof.

Both sides of a branch run, each under its guard. Only code that waves synchronise in cannot, as
the order of its events matters: before it, the path forks at what all threads agree on.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import partial, reduce

from ldsx.ir import flows, payloads
from ldsx.ir.instr import Blocks, Instr, Variable
from ldsx.kernels.kernel import Kernel
from ldsx.prove.expressions.algebra import compare
from ldsx.prove.expressions.logic import both, either, knowing, negated
from ldsx.prove.expressions.terms import GaveUpError, Term
from ldsx.prove.running.arrivals import AGAIN, OUT, Arrival, Arrivals, deliver, joined
from ldsx.prove.running.loops import Loops
from ldsx.prove.running.machine import SymbolicMachine
from ldsx.prove.running.symbolic import term_of
from ldsx.trace.machine import Step, Test, Way
from ldsx.trace.slicing import Slice
from ldsx.trace.values import UNDEFINED, UNFOLLOWED, Value

_NOT_AT_ALL, _WAITS, _SYNCHRONISES = range(3)


class Structure:
    """What every path asks about the kernel's code."""

    def __init__(self, kernel: Kernel, part: Slice, keeps_order: bool) -> None:
        self._kernel, self._slice, self._keeps_order = kernel, part, keeps_order
        self._has_copies = "transfer" in part.sites.values()
        self._found: dict[Hashable, int] = {}
        self._escaping: dict[Hashable, list[Variable]] = {}

    def ordering(self, key: Hashable, instrs: Iterable[Instr]) -> int:
        """How much the order of these ops' events matters."""
        if not self._keeps_order:
            return _NOT_AT_ALL
        if key not in self._found:
            self._found[key] = _NOT_AT_ALL  # ends a recursion
            kept = (each for each in instrs if each in self._slice.instrs)
            self._found[key] = max(map(self._of, kept), default=_NOT_AT_ALL)
        return self._found[key]

    def _of(self, instr: Instr) -> int:
        row = instr.row
        if instr.regions:
            return self.ordering(instr, (i for r in instr.regions for b in r for i in b.instrs))
        if row.opcode == "call":
            callee = self._kernel.module.by_symbol.get(instr.symbol or "")
            return (
                self.ordering(callee, callee.instrs)
                if callee
                else _SYNCHRONISES * ("barrier" in (instr.symbol or "barrier"))
            )
        if row.opcode in ("wait", "fence", "issue"):
            return _WAITS * self._has_copies
        barrier = instr.payload_if(payloads.Barrier) if row.opcode == "barrier" else None
        if row.opcode == "schedule" or (barrier and not (barrier.signals or barrier.waits)):
            return _NOT_AT_ALL
        return _SYNCHRONISES * (row.effect == "orders" or row.kind == "transfer")

    def escaping(self, region: Blocks, blocks: set[int], header: int) -> list[Variable]:
        """The values that a loop defines, and that are needed after it."""
        if (key := region[header]) not in self._escaping:
            inside = {i for n in blocks for top in region[n].instrs for i in (top, *top.nested())}
            live = (each for n in sorted(blocks) for each in self._slice.graphs[region].live_out[n])
            needed = (each for each in live if each in self._slice.needed)
            self._escaping[key] = [each for each in needed if not inside.issuperset(each.users)]
        return self._escaping[key]


class SymbolicFlow:
    def __init__(self, machine: SymbolicMachine, structure: Structure, loops: Loops) -> None:
        self.machine, self.structure, self.loops = machine, structure, loops

    def entering(self, guard: Term, ordering: int) -> Term:
        machine = self.machine
        if not ordering:
            return knowing(guard, machine.path.known)
        guard = machine.decided(guard)
        return (
            machine.decided(guard, True)
            if ordering == _SYNCHRONISES and machine.leaves_some_behind(guard)
            else guard
        )

    def region(self, region: Blocks) -> list[Value]:
        left = _Walk(self, region).walk(None, []).get(OUT)
        return left.values if left else []

    def branch(self, instr: Instr, condition: Value, then: Way, otherwise: Way) -> list[Value]:
        machine = self.machine
        holds = self.entering(
            machine.condition(condition), self.structure.ordering(instr, instr.nested())
        )
        result: Arrival | None = None
        unmasked = machine.unmasked
        for guard, way in ((holds, then), (negated(holds), otherwise)):
            if machine.allows(guard):
                machine.flush()
                machine.unmasked = unmasked or (
                    machine.guard if machine.kernel.is_machine_code else None
                )
                with machine.guarded(guard):
                    values = way()
                machine.flush()
                machine.unmasked = unmasked
                result = joined(machine, result, Arrival(guard, values))
        return result.values if result else []

    def loop(self, instr: Instr, carried: list[Value], test: Test, body: Step) -> list[Value]:
        machine, ordering = self.machine, self.structure.ordering(instr, instr.nested())

        def trip(values: list[Value]) -> Arrivals:
            condition, passed = test(values)
            holds = machine.condition(condition)
            sent: Arrivals = {OUT: Arrival(negated(holds), passed)}
            if machine.allows(
                going := self.entering(holds, ordering * (ordering == _SYNCHRONISES))
            ):
                with machine.guarded(going):
                    sent[AGAIN] = Arrival(going, body(passed))
            return sent

        left = self.loops.run(machine, instr, ordering == _SYNCHRONISES, carried, trip).get(OUT)
        return left.values if left else []


class _Walk:
    def __init__(self, flow: SymbolicFlow, region: Blocks) -> None:
        self.flow, self.machine, self.region = flow, flow.machine, region
        self.graph = flow.machine.graph_of(region)

    def walk(self, header: int | None, values: list[Value]) -> Arrivals:
        """Run one trip of a loop, or the whole region. Gives the threads that leave it."""
        machine, graph = self.machine, self.graph
        inside = graph.rank.keys() if header is None else graph.loops[header] - {header}
        waiting: Arrivals = {header or 0: Arrival(machine.table.true, values)}
        left: Arrivals = {}
        while waiting:
            block = min(
                (each for each in waiting if isinstance(each, int)), key=graph.rank.__getitem__
            )
            guard, values = waiting.pop(block)
            is_loop = block in graph.loops and block != header
            ordering = self._ordering(block, is_loop)
            if not machine.allows(guard := self.flow.entering(guard, ordering)):
                continue
            with machine.guarded(guard):
                sent = (
                    self._loop(block, values, ordering) if is_loop else self._block(block, values)
                )
            for target, arrival in sent.items():
                if target in inside:
                    deliver(machine, waiting, {target: arrival}, guard)
                elif header is None or target == header:
                    deliver(machine, left, {OUT if header is None else AGAIN: arrival}, guard)
                else:
                    kept = [machine.env.get(each, UNDEFINED) for each in self._escaping(header)]
                    deliver(
                        machine,
                        left,
                        {target: arrival._replace(values=kept + arrival.values)},
                        guard,
                    )
        return left

    def _ordering(self, block: int, is_loop: bool) -> int:
        blocks = self.graph.loops[block] if is_loop else [block]
        instrs = (each for number in blocks for each in self.region[number].instrs)
        return self.flow.structure.ordering((self.region[block], is_loop), instrs)

    def _escaping(self, header: int) -> list[Variable]:
        return self.flow.structure.escaping(self.region, self.graph.loops[header], header)

    def _loop(self, header: int, values: list[Value], ordering: int) -> Arrivals:
        machine, escaping = self.machine, self._escaping(header)
        trip, count = partial(self.walk, header), len(escaping)
        left = self.flow.loops.run(
            machine, self.region[header], ordering == _SYNCHRONISES, values, trip
        )
        if left:
            kept = (Arrival(guard, values[:count]) for guard, values in left.values())
            machine.bind(escaping, reduce(partial(joined, machine), kept).values)
        return {target: Arrival(guard, values[count:]) for target, (guard, values) in left.items()}

    def _block(self, number: int, values: list[Value]) -> Arrivals:
        machine, block, exits = self.machine, self.region[number], self.graph.exits[number]
        if number:
            machine.bind(block.arguments, values)
        yielded, everyone = machine.run_block(block), machine.table.true
        if block.instrs and (last := block.instrs[-1]).successors:
            machine.note_flags(last)
            if not flows.is_followed(last):
                raise GaveUpError("it has a branch whose targets ldsx cannot read")
        if not exits:
            machine.end(everyone)
            return {OUT: Arrival(everyone, yielded)}
        sent: Arrivals = {}
        guards = self._guards(last, exits) if len(exits) > 1 else [everyone]
        for (target, passed, _), guard in zip(exits, guards, strict=True):
            if target in self.graph.returns:
                machine.end(guard)
            wanted = zip(self.region[target].arguments, machine.values(passed), strict=False)
            values = [v if x in machine.slice.needed else UNFOLLOWED for x, v in wanted]
            deliver(machine, sent, {target: Arrival(guard, values)}, everyone)
        return sent

    def _guards(self, branch: Instr, exits: list[flows.Jump]) -> list[Term]:
        machine, variable = self.machine, branch.operands[0]
        (flag,) = machine.values([variable])
        if exits[-1].case is None:
            holds = machine.condition(flag, variable.definer)
            return [holds, negated(holds)]
        term = term_of(machine.table, flag) or machine.fresh("unknown", variable.definer)
        guards, taken = [], machine.table.false
        for jump in exits[1:]:
            matches = compare("eq", term, machine.table.constant(jump.case or 0))
            guards.append(both(matches, negated(taken)))
            taken = either(taken, matches)
        return [negated(taken), *guards]
