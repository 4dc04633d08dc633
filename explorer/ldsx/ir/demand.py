"""Which threads use what a load gives.

Compilers move a load out of its `if` and choose afterwards. The other threads then read bytes that
may be unwritten, or that another wave is writing, and drop them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ldsx.ir import flows
from ldsx.ir.control_flow import graph_of
from ldsx.ir.dominators import immediate_dominators
from ldsx.ir.folding import constant_of
from ldsx.ir.instr import BasicBlock, Blocks, Instr, Variable
from ldsx.ir.payloads import Arithmetic, MemoryAccess
from ldsx.syntax.types import Scalar

Test = tuple[Variable, bool]
"""A flag, and whether it holds."""
_Tests = frozenset[Test]

_REPEATABLE = ("constant", "integer", "compare", "convert", "select", "query")
_BY_LANE = ("elementwise", "bits", "scaled")
_REPACKING = ("bitcast", "extract", "insert", "shuffle_vector", "extract_field", "insert_field")
_DEEPEST = 8


class Demand(NamedTuple):
    tests: tuple[Test, ...]
    """A thread in which one of them fails makes no use of the value."""
    early: BasicBlock
    """The ops that compute them, if those come only after the load."""


def demands_in(region: Blocks) -> dict[Instr, Demand]:
    """For those of a function's plain loads that not every thread may use."""
    flow = _Flow(region)
    loaded = {
        instr: value
        for number in flow.graph.rank
        for top in region[number].instrs
        for instr in (top, *top.nested())
        if instr.row.kind == "load" and len(instr.results) == 1
        if (value := flows.handed_out(instr.results[0])).definer is top
        if (how := instr.payload_if(MemoryAccess)) and not (how.atomic or how.volatile)
    }
    needs = flow.needs([*loaded.values()])
    found = {e: flow.demand(e, needs.get(value) or frozenset()) for e, value in loaded.items()}
    return {load: demand for load, demand in found.items() if demand.tests}


class _Flow:
    def __init__(self, region: Blocks) -> None:
        self.region, self.graph = region, graph_of(region)
        self.places: dict[Instr | Variable, tuple[int, int]] = {}
        """The block, and the position in it."""
        successors = {b: [jump.target for jump in self.graph.exits[b]] for b in self.graph.rank}
        predecessors: dict[int, list[int]] = defaultdict(list)
        for number, targets in successors.items():
            self.places |= dict.fromkeys(region[number].arguments, (number, -1))
            for position, top in enumerate(region[number].instrs):
                self.places |= dict.fromkeys((top, *top.results, *top.nested()), (number, position))
            for target in targets:
                predecessors[target].append(number)
        self.dominators = immediate_dominators(0, successors, predecessors)
        self.held: dict[int, _Tests] = {0: frozenset()}
        """What holds in each block."""
        for number in sorted(successors, key=self.graph.rank.__getitem__)[1:]:
            self.held[number] = self.held[above := self.dominators[number]]
            if predecessors[number] == [above]:
                self.held[number] |= self._on_edge(above, successors[above].index(number))
        self._is_invariant = cache(self._is_the_same_throughout)

    def _on_edge(self, block: int, edge: int) -> _Tests:
        last, exits = self.region[block].instrs[-1], self.graph.exits[block]
        is_a_choice = len(exits) == 2 and exits[1].case is None and flows.is_followed(last)
        return frozenset(_implied(last.operands[0], not edge) if is_a_choice else ())

    def needs(self, loaded: list[Variable]) -> dict[Variable, _Tests]:
        """What holds wherever a value has an effect. It is left out if it has none, or if other
        lanes may get it."""
        routes: dict[Variable | None, list[tuple[Variable, _Tests]]] = defaultdict(list)
        seen = set(todo := list(loaded))
        while todo:
            for tests, result in self._uses(variable := todo.pop()):
                routes[result].append((variable, tests))
                if result and result not in seen:
                    seen.add(result)
                    todo.append(result)
        found: dict[Variable, _Tests] = {}
        changed: list[Variable | None] = [None]
        while changed:
            later = found[result] if (result := changed.pop()) else frozenset()
            if result and not result.definer:  # a block's argument may outlive a trip
                later = frozenset(each for each in later if self._is_invariant(each[0]))
            for variable, tests in routes[result]:
                common = (tests | later) & found.get(variable, tests | later)
                if common != found.get(variable):
                    found[variable] = common
                    changed.append(variable)
        shared = [each for each in seen if any(map(_reads_idle_lanes, each.users))]
        while shared:
            if found.pop(variable := shared.pop(), None) is not None:
                shared += (source for source, _ in routes[variable])
        return found

    def _uses(self, variable: Variable) -> Iterator[tuple[_Tests, Variable | None]]:
        """What holds at each, and the value that it goes into; None for an effect."""
        for user in variable.users:
            place, row = self.places.get(user), user.row
            block = place[0] if place else 0
            held = self.held[block]
            if not place or self.region[block].instrs[place[1]] is not user:
                yield held, None
            elif user.successors and flows.is_followed(user):
                if variable in flows.control_operands(user):
                    yield held, None
                for edge, jump in enumerate(self.graph.exits[block]):
                    pairs = zip(jump.passed, self.region[jump.target].arguments, strict=False)
                    tests = held | self._on_edge(block, edge)
                    yield from ((tests, argument) for given, argument in pairs if given is variable)
            elif row.opcode == "select" and user.operands.count(variable) == 1:
                arm = user.operands.index(variable)
                chosen = _implied(user.operands[0], arm == 1) if arm else ()
                yield held.union(chosen), user.results[0]
            else:
                is_own = row.effect == "pure" and (
                    row.taint in _BY_LANE or row.opcode in _REPACKING
                )
                yield held, user.results[0] if is_own and len(user.results) == 1 else None

    def _is_the_same_throughout(self, variable: Variable, depth: int = _DEEPEST) -> bool:
        if variable in self.places and not self.graph.nest[self.places[variable][0]]:
            return True
        instr = variable.definer
        if not (instr and depth and instr.row.opcode in _REPEATABLE):
            return False
        return all(self._is_invariant(each, depth - 1) for each in instr.operands)

    def demand(self, load: Instr, needs: _Tests) -> Demand:
        tests, early = [], dict[Instr, None]()
        own = needs - self.held[self.places[load][0]]
        for test in sorted(own, key=lambda each: (self.places.get(each[0], (0, 0)), each[1])):
            if (ops := self._computing(test[0], load, _DEEPEST)) is not None:
                tests.append(test)
                early |= dict.fromkeys(ops)
        return Demand(tuple(tests), BasicBlock((), list(early)))

    def _computing(self, variable: Variable, load: Instr, depth: int) -> list[Instr] | None:
        """The ops that give its value at the load; None if that is not known by then."""
        if variable in self.places and self._precedes(self.places[variable], self.places[load]):
            return []
        instr = variable.definer
        if not (instr and depth and instr.row.opcode in _REPEATABLE):
            return None
        parts = [self._computing(each, load, depth - 1) for each in instr.operands]
        return None if None in parts else [*(op for part in parts for op in part or ()), instr]

    def _precedes(self, first: tuple[int, int], second: tuple[int, int]) -> bool:
        """On every path."""
        block = second[0]
        while block and block != first[0]:
            block = self.dominators[block]
        return block == first[0] and (block != second[0] or first[1] < second[1])


def _reads_idle_lanes(instr: Instr) -> bool:
    return instr.row.opcode == "shuffle" or instr.row.taint in ("lanes", "matrix")


def _implied(flag: Variable, holds: bool, depth: int = _DEEPEST) -> Iterator[Test]:
    """It, and the parts of an `&&` that holds or of an `||` that fails."""
    yield flag, holds
    if not (depth and (instr := flag.definer)):
        return
    parts, how = list[Variable](), instr.payload_if(Arithmetic)
    if instr.row.opcode == "integer" and how and isinstance(how.type, Scalar):
        parts = [*instr.operands] * (how.function == ("and" if holds else "or"))
    elif instr.row.opcode == "select":
        test, yes, no = instr.operands
        other = constant_of(no if holds else yes)
        parts = [test, yes if holds else no] * (other is not None and bool(other) != holds)
    for part in parts:
        yield from _implied(part, holds, depth - 1)
