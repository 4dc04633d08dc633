"""Numbering a whole kernel, through its regions, blocks and calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache

import numpy as np

from ldsx.checks.numbering.across_lanes import by_wave
from ldsx.checks.numbering.joins import Guesses, Trip, Way, fork, join
from ldsx.checks.numbering.operations import Operations, of_launch
from ldsx.checks.numbering.places import Frame, Place, Turn
from ldsx.checks.numbering.terms import Term, applied, depth_of, is_known, numbers_of, seed_of, term
from ldsx.ir import flows
from ldsx.ir.control_flow import Graph, graph_of
from ldsx.ir.dialects import library_row
from ldsx.ir.form import require
from ldsx.ir.instr import BasicBlock, Blocks, Instr, Variable
from ldsx.ir.payloads import (
    Arithmetic,
    DirectLoad,
    Formula,
    Formulas,
    Loop,
    OperandAt,
    Parallel,
    Switch,
)
from ldsx.kernels.bodies import Body
from ldsx.trace.machine import Machine
from ldsx.trace.semantics import ids
from ldsx.trace.semantics.formulas import evaluate
from ldsx.trace.values import Int, Value

_MOST_CALLS = 32
_Ways = dict[int, list[Way]]
"""By the block that they lead to."""
_RETURN = -1


class Walk:
    """Raises UnreadableError where control flow cannot be followed, and CappedError."""

    def __init__(self, machine: Machine, writers: Collection[Instr], without_nans: bool) -> None:
        self.machine, self.kernel, self.writers = machine, machine.kernel, writers
        self.operations = Operations(machine, without_nans)
        self.guesses, self.frame = Guesses(), Frame()
        self.needed = _needed_for(writers, self.kernel.bodies)
        self.written: dict[Instr, list[Value]] = {}
        self.env: dict[Variable, Value] = {}
        self.outside = Place(self.frame, 0, np.ones(len(machine.threads), bool), {})
        self.unneeded = self.outside.own()
        self._graph_of = cache(
            graph_of
        )  # the machine's leaves out the branches that only data needs

    def run(self) -> dict[Instr, list[Value]]:
        """What each writer writes, in each call of its function."""
        while True:
            self.written, self.guesses.are_refuted = defaultdict(list), False
            self.operations.schedule = self.guesses.of("schedule")
            self.env = self._arguments()
            self._region(self.outside, self.kernel.body.root.regions[0])
            if not self.guesses.are_refuted:
                return dict(self.written)

    def _arguments(self) -> dict[Variable, Value]:
        root, place, machine = self.kernel.body.root, self.outside, self.machine
        private = {each.variable for each in self.kernel.buffers if each.kind == "private"}
        if self.kernel.host:
            ids.bind_launch_ids(machine, root)
        return {
            each: of_launch(place.seed(each), answer)
            if isinstance(answer := machine.env.get(each), Int)
            else place.own()
            if each in private
            else term(place.seed(each))
            for each in root.arguments()
        }

    def _values(self, variables: Sequence[Variable]) -> list[Value]:
        return [self.env.get(each) or self._from_host(each) for each in variables]

    def _from_host(self, variable: Variable) -> Value:
        """All the threads of a `gpu.launch` see one value of the host's."""
        definer, body = variable.definer, self.kernel.body
        if not self.kernel.host or variable not in self.needed:
            return self.unneeded
        if definer and definer.op in body.op_set:
            return self.unneeded
        if definer and definer.row.opcode == "constant":
            return self.operations.results(self.outside, definer, ())[0]
        return term(self.outside.seed(variable))

    def _bind(self, variables: Sequence[Variable], values: Sequence[Value]) -> None:
        self.env.update(dict.fromkeys(variables[len(values) :], self.unneeded))
        self.env.update(zip(variables, values, strict=False))

    def _block(self, place: Place, block: BasicBlock) -> list[Value]:
        for instr in block.instrs:
            self.machine.spend(1)
            opcode = instr.row.opcode
            if opcode in ("barrier", "assembly") and place.turns:
                path = np.where(place.threads, place.path, np.uint64(0))
                self.guesses.hold_to("schedule", by_wave(self.machine, path))
            if instr in self.writers:
                self._write(place, instr)
            if instr.regions or opcode == "call":
                self._bind(instr.results, self._nested(place, instr))
            elif not self.needed.isdisjoint(instr.results):
                operands = self._values(instr.operands)
                self._bind(instr.results, self.operations.results(place, instr, operands))
        return self._values(flows.yielded(block))

    def _write(self, place: Place, instr: Instr) -> None:
        given = self._values(_written_from(instr))
        is_value = instr.row.stored is not None and len(given) == 1
        self.written[instr].append(
            self._most_shared(place, given[0])
            if is_value
            else self.operations.fetched(place, instr, given)
            if given
            else place.own()
        )

    def _most_shared(self, place: Place, stored: Value) -> Value:
        """Behind `if (x == key)`, a store of `x` is one of `key`."""
        pairs = (self._values(pair) for flag in place.holds for pair in _equalities(*flag))
        for pair in pairs if isinstance(stored, Term) else ():
            many, few = sorted(map(numbers_of, pair), key=lambda each: -len(np.unique(each)))
            if (many == numbers_of(stored)).all() and len(np.unique(few)) == 1:
                return term(few, depth_of(pair))
        return stored

    def _nested(self, place: Place, instr: Instr) -> list[Value]:
        operands, opcode = self._values(instr.operands), instr.row.opcode
        parallel = instr.payload_if(Parallel)
        if opcode == "call":
            return self._call(place, instr, operands)
        if opcode == "if":
            (condition,) = instr.payload(Formulas).results
            flag = instr.operands[condition.position] if isinstance(condition, OperandAt) else None
            sides = fork(place, instr, self._formula(condition, operands), tested=flag)
            return self._one_of(instr, list(enumerate(sides)))
        if opcode == "switch":
            cases, default = instr.payload(Switch)
            sides = fork(place, instr, operands[0], [case for case, _ in cases])
            return self._one_of(
                instr, list(zip([default, *(n for _, n in cases)], sides, strict=True))
            )
        if opcode == "loop":
            return self._counted(place, instr, operands)
        if opcode == "while":
            return self._while(place, instr, operands)
        if opcode == "scope" or (parallel and parallel.over == "workgroups"):
            self._bind(instr.arguments(), [term(place.seed(each)) for each in instr.arguments()])
            return self._one_of(instr, [(0, place)])
        # Each thread may run the regions of any other op as often as it likes.
        inside = Place(place.frame, place.depth + 1, place.threads, {Turn(instr): place.own()})
        for region in instr.regions:
            self._bind(region[0].arguments, [inside.own() for _ in region[0].arguments])
            self._region(inside, region)
        return [place.own() for _ in instr.results]

    def _formula(self, formula: Formula, operands: Sequence[Value]) -> Value:
        if not isinstance(formula, tuple):
            return operands[formula.position] if isinstance(formula, OperandAt) else Int(formula)
        sides = [self._formula(side, operands) for side in formula[1:]]
        if all(map(is_known, sides)):
            return evaluate((formula[0], OperandAt(0), OperandAt(1)), sides)
        return applied(seed_of(formula[0]), *sides)

    def _one_of(self, instr: Instr, sides: Sequence[tuple[int, Place | None]]) -> list[Value]:
        regions = instr.regions
        ways = [
            Way(place, self._region(place, regions[index]) if index < len(regions) else [])
            for index, place in sides
            if place
        ]
        return join(instr, ways).values

    def _loop(
        self,
        instr: Instr,
        entry: Way,
        test: Callable[[Way], tuple[Value, list[Value]]],
        body: Callable[[Way], list[Value]],
    ) -> list[Value]:
        trip = Trip(self.guesses, instr, entry)
        condition, passed = test(trip.start)
        going, leaving = fork(trip.start.place, instr, condition)
        repeats = [Way(going, body(Way(going, passed)))] if going else []
        exits = trip.end(repeats, [Way(leaving, passed)] if leaving else [])
        return exits[0].values if exits else []

    def _counted(self, place: Place, instr: Instr, operands: list[Value]) -> list[Value]:
        low, high, step = (self._formula(each, operands) for each in instr.payload(Loop)[:3])
        first = operands[len(flows.loop_operands(instr)[0]) :]

        def test(start: Way) -> tuple[Value, list[Value]]:
            return applied(place.seed(instr), start.values[0], high, step), start.values

        def body(start: Way) -> list[Value]:
            self._bind(instr.arguments(), start.values)
            yielded = self._region(start.place, instr.regions[0])
            require(len(yielded) >= len(first), "it yields too little")
            following = applied(seed_of("+"), start.values[0], step)
            return [following, *yielded[len(yielded) - len(first) :]]

        final = self._loop(instr, Way(place, [low, *first]), test, body)
        return final[len(final) - len(instr.results) :]

    def _while(self, place: Place, instr: Instr, operands: list[Value]) -> list[Value]:
        require(len(instr.regions) == 2, "it has no condition")

        def run(index: int, start: Way) -> list[Value]:
            self._bind(instr.arguments(index), start.values)
            return self._region(start.place, instr.regions[index])

        def test(start: Way) -> tuple[Value, list[Value]]:
            require(yielded := run(0, start), "it has no condition")
            return yielded[0], yielded[1:]

        return self._loop(instr, Way(place, operands), test, lambda start: run(1, start))

    def _call(self, place: Place, call: Instr, operands: list[Value]) -> list[Value]:
        require(call.symbol and place.frame.depth < _MOST_CALLS, "its callee is not known")
        callee = self.kernel.module.by_symbol.get(call.symbol or "")
        if callee is None or callee not in self.kernel.bodies:
            known = None if callee else library_row(call.symbol or "")
            if not known or self.needed.isdisjoint(call.results):
                return [place.own() for _ in call.results]
            return self.operations.results(place, call.as_row(*known), operands)
        caller, self.env = self.env, {}
        self._bind(callee.root.arguments(), operands)
        inside = Place(place.frame.callees[call], place.depth, place.threads, place.turns)
        returned = self._region(inside, callee.root.regions[0])
        self.env = caller
        return returned

    def _region(self, place: Place, region: Blocks) -> list[Value]:
        """Number a region whose arguments are bound, and return what it yields."""
        if len(region) == 1 and not flows.jumps(region[0]):
            return self._block(place, region[0])
        graph = self._graph_of(region)
        require(0 not in graph.loops, "its first block is a loop's")
        entry = Way(place, self._values(region[0].arguments))
        returns = self._blocks(region, graph, sorted(graph.rank, key=graph.rank.__getitem__), entry)
        return join(region, returns[_RETURN]).values if returns[_RETURN] else []

    def _blocks(self, region: Blocks, graph: Graph, order: list[int], entry: Way) -> _Ways:
        """Number a loop's blocks, or a region's. Return the ways that lead back or out."""
        ways: _Ways = defaultdict(list)
        self._leave(region, graph, order[0], entry, ways)
        depth = len(graph.nest[order[0]])
        for block in order[1:]:
            if not (arrivals := ways.pop(block, None)):
                continue
            nest, way = graph.nest[block], join(region[block], arrivals)
            require(nest[depth:] in ([], [block]), "a loop has a second entry")
            turns = {t: flag for t, flag in way.place.turns.items() if t.until is not region[block]}
            way = Way(way.place.narrowed(way.place.threads, turns, way.place.holds), way.values)
            if block not in graph.loops:
                self._leave(region, graph, block, way, ways)
                continue
            trip = Trip(self.guesses, region[block], way)
            inner = sorted(graph.loops[block], key=graph.rank.__getitem__)
            found = self._blocks(region, graph, inner, trip.start)
            repeats = found.pop(block, [])
            exits = [(target, each) for target, leading in found.items() for each in leading]
            left = trip.end(repeats, [each for _, each in exits])
            for (target, _), each in zip(exits, left, strict=True):
                ways[target].append(each)
            for variable in (each for n in inner for each in graph.live_out[n]):
                if variable in self.env:
                    self.env[variable] = trip.left_behind(self.env[variable])
        require(ways.keys().isdisjoint(order[1:]), "a loop has a second entry")
        return ways

    def _leave(self, region: Blocks, graph: Graph, block: int, way: Way, ways: _Ways) -> None:
        self._bind(region[block].arguments, way.values)
        yielded, jumps = self._block(way.place, region[block]), graph.exits[block]
        if not jumps:
            ways[_RETURN].append(Way(way.place, yielded))
            return
        terminator = region[block].instrs[-1]
        require(flows.is_followed(terminator), "its targets cannot be read")
        places: Sequence[Place | None] = [way.place]
        if len(jumps) > 1:
            after = graph.post_dominators[block]
            until = region[after] if after >= 0 else None
            (flag,) = self._values(terminator.operands[:1])
            cases = [jump.case for jump in jumps if jump.case is not None]
            places = fork(way.place, terminator, flag, cases or None, until, terminator.operands[0])
        for jump, place in zip(jumps, places, strict=True):
            if place:
                ways[jump.target].append(Way(place, self._values(jump.passed)))


def _equalities(flag: Variable, outcome: bool, depth: int = 4) -> Iterator[Sequence[Variable]]:
    """The integers that are equal where a condition has this outcome."""
    instr = flag.definer
    if not (instr and depth and (named := instr.payload_if(Arithmetic))):
        return
    kind = instr.row.opcode, named.function
    if kind == ("compare", "eq" if outcome else "ne"):
        yield instr.operands
    elif kind == ("integer", "and" if outcome else "or"):
        for each in instr.operands:
            yield from _equalities(each, outcome, depth - 1)


def _written_from(instr: Instr) -> tuple[Variable, ...]:
    """The operand that a store writes, or those that say where a direct load reads."""
    if load := instr.payload_if(DirectLoad):
        return tuple(each for n, each in enumerate(instr.operands) if n not in load.destination)
    position = instr.row.stored
    is_there = position is not None and -len(instr.operands) <= position < len(instr.operands)
    return (instr.operands[position],) if position is not None and is_there else ()


def _needed_for(writers: Collection[Instr], bodies: Sequence[Body]) -> set[Variable]:
    """The variables that what is written, or any branch, depends on."""
    sources: dict[Variable, list[Variable]] = defaultdict(list)
    todo = [variable for instr in writers for variable in _written_from(instr)]
    for body in bodies:
        if body is not bodies[0]:
            todo += (each for block in body.root.regions[0] for each in flows.yielded(block))
        for instr in (body.root, *body.instrs):
            todo += flows.control_operands(instr)
            if instr.row.opcode == "call" and any(instr.symbol == each.symbol for each in bodies):
                todo += instr.operands
            for source, destination in flows.flows(instr) if instr.regions else ():
                sources[destination].append(source)
    needed: set[Variable] = set()
    while todo:
        if (variable := todo.pop()) not in needed:
            needed.add(variable)
            todo += sources.get(variable, ())
            if variable.definer and not variable.definer.regions:
                todo += variable.definer.operands
    return needed
