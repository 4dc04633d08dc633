"""Whether a wave can really take a path from a load to an early use of its registers.

Handwritten code often tests one condition twice, or sets a flag and tests it later. So a search
along the paths keeps what the scalar moves and comparisons on each have shown.
"""

from __future__ import annotations

import heapq
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce
from itertools import pairwise
from operator import or_
from typing import NamedTuple

from ldsx.syntax.amdgcn.instructions import Instruction
from ldsx.syntax.amdgcn.operands import EXEC, SCC, VCC, VGPR, Operand, Register
from ldsx.syntax.amdgcn.ops import FunctionOp, InstructionOp

_MOST_STATES = 2000
_LONGEST_APPROACH = 8
_SCALARS = (1 << VGPR) - 1
_ANY = frozenset("<=>")
_HOLDS = {"eq": "=", "lg": "<>", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_COMPARISON = re.compile(r"s_cmpk?_(eq|lg|lt|le|gt|ge)_([iu])32")
_KEEPS_SOME_LANES = re.compile(r"s_or_|s_and_(?:saveexec|b)|s_wqm|v_cmpx")

Advance = Callable[[Sequence[InstructionOp], int], tuple[int | None, list[InstructionOp]]]
"""From a load's age before some instructions: its age after them, or None; and its early uses."""
Node = tuple[int, int]
"""A block, and the load's age as the wave enters it. An age of -1 stands for the load itself."""


class Route(NamedTuple):
    turns: tuple[tuple[InstructionOp, bool], ...] = ()
    """The branches that must go one way, and whether each is taken."""
    is_sure: bool = True
    """Nothing suggests that the wave cannot go that way."""
    changes_lanes: bool = False
    """EXEC may by then hold only lanes that did not load."""


class _Test(NamedTuple):
    """A comparison of two terms. Each is a register, as a bit set, or a constant, as text."""

    terms: tuple[int | str, int | str, str]
    holds: frozenset[str]

    @property
    def registers(self) -> int:
        return sum({term for term in self.terms if isinstance(term, int)})


class _Known:
    """What one path has shown of the scalar registers."""

    def __init__(self, other: _Known | None = None) -> None:
        self.constants: dict[int, int] = dict(other.constants) if other else {}
        self.flags: dict[int, _Test | bool] = dict(other.flags) if other else {}
        """What SCC and VCC stand for."""
        self.outcomes: set[_Test] = set(other.outcomes) if other else set()
        self.inputs: dict[int, int] = dict(other.inputs) if other else {}
        """The registers that each was computed from."""
        self.changes_lanes: bool = bool(other and other.changes_lanes)
        self.may_be_idle: bool = bool(other and other.may_be_idle)
        """EXEC has been written since the load, and may be empty."""

    def key(self) -> object:
        parts = self.constants.items(), self.flags.items(), self.outcomes
        return (*map(frozenset, parts), self.changes_lanes, self.may_be_idle)

    def run(self, ops: Iterable[InstructionOp]) -> None:
        for op in ops:
            if op.instruction.writes & _SCALARS or op.instruction.flow == "call":
                self._step(op.instruction)

    def _step(self, instruction: Instruction) -> None:
        name, sources = instruction.name, instruction.sources
        written = _SCALARS if instruction.flow == "call" else instruction.writes
        flag: _Test | bool | None = None
        if (found := _COMPARISON.fullmatch(name)) and len(sources) == 2:
            flag = self._compare(*sources, _HOLDS[found[1]], found[2])
        elif re.match(r"s_and(n2)?_b", name) and written >> VCC & 1 and len(sources) == 2:
            if isinstance(sources[0], Register) and sources[0].first == EXEC:
                flag = self._has_lane(sources[1], "n2" in name)
        value = self._value(sources[0]) if re.match(r"s_movk?_[bi]", name) and sources else None
        self.constants = {k: v for k, v in self.constants.items() if not k & written}
        self.outcomes = {test for test in self.outcomes if not test.registers & written}
        self.flags = {
            register: test
            for register, test in self.flags.items()
            if not (1 << register | (0 if isinstance(test, bool) else test.registers)) & written
        }
        if instruction.destinations and name.startswith("s_"):
            self.inputs[written & ~(1 << SCC)] = self.inputs_of(instruction.reads)
        if flag is not None:
            self.flags[SCC if found else VCC] = flag
        if value is not None and -(1 << 15) <= value < 1 << 15:
            self.constants[written] = value
        if written >> EXEC & 1:
            is_wider = value == -1 or name.startswith("s_or_b")
            self.may_be_idle = value != -1
            self.changes_lanes = not is_wider and (
                self.changes_lanes or not _KEEPS_SOME_LANES.match(name)
            )

    def _has_lane(self, mask: Operand, is_inverted: bool) -> _Test | bool | None:
        """Whether a lane that runs is in a mask. One may be in it, and another in its inverse."""
        if (value := self._value(mask)) in (0, -1):
            has_all = bool(value) != is_inverted
            return None if has_all and self.may_be_idle else has_all
        if not isinstance(mask, Register):
            return None
        return _Test((mask.bits, 3 << EXEC, "outside" if is_inverted else "in"), frozenset("<>"))

    def inputs_of(self, registers: int) -> int:
        return reduce(or_, (v for k, v in self.inputs.items() if k & registers), registers)

    def _value(self, operand: Operand) -> int | None:
        if isinstance(operand, Register):
            return self.constants.get(operand.bits)
        return operand if isinstance(operand, int) else None

    def _compare(self, left: Operand, right: Operand, holds: str, sign: str) -> _Test | bool | None:
        a, b = self._value(left), self._value(right)
        if a is not None and b is not None and max(a, b) < 1 << 15:
            a, b = (a % 2**32, b % 2**32) if sign == "u" else (a, b)
            return ("<" if a < b else "=" if a == b else ">") in holds
        first, second = (e.bits if isinstance(e, Register) else str(e) for e in (left, right))
        return _Test((first, second, sign), frozenset(holds))

    def turn(self, branch: Instruction, taken: bool, tested: int = 0) -> tuple[_Known, int] | None:
        """What is known after a branch, and how much of a guess it is. None if it cannot be.

        A branch before this path has `tested` some registers, and may have ruled one value out.
        """
        condition = branch.name.removeprefix("s_cbranch_")
        is_set = taken == condition.endswith(("1", "nz"))
        if condition.startswith("exec"):
            return self, int(not is_set)
        register = {"scc": SCC, "vcc": VCC}.get(condition[:3])
        if register is None:
            return self, 1
        test = self.flags.get(register)
        if isinstance(test, bool):
            return (self, 0) if test == is_set else None
        known = _Known(self)
        known.flags[register] = is_set
        if test is None:
            return known, 1
        allowed = test.holds if is_set else _ANY - test.holds
        possible = _ANY.intersection(*(e.holds for e in self.outcomes if e.terms == test.terms))
        if not possible & allowed:
            return None
        known.outcomes.add(_Test(test.terms, allowed))
        inputs = self.inputs_of(test.registers)
        is_related = any(each.registers & inputs for each in self.outcomes)
        is_related |= allowed == {"="} and bool(inputs & tested)
        return known, 0 if possible <= allowed else 1 + is_related


class Routes:
    def __init__(self, function: FunctionOp) -> None:
        self._blocks, self._edges = function.blocks, function.edges
        self._sources: dict[int | None, list[int]] = {0: [-1]}
        for block, successors in enumerate(function.edges):
            for successor in successors:
                self._sources.setdefault(successor, []).append(block)
        self._tested = [0]
        """The registers that the branches before each block compare."""
        for ops in function.blocks:
            setters = (op.instruction for op in reversed(ops) if op.instruction.writes >> SCC & 1)
            setter = next(setters, None) if "_scc" in ops[-1].instruction.name else None
            self._tested.append(self._tested[-1] | (setter.reads if setter else 0))
        self._leaves_loop = cache(self._find_leaves_loop)

    def _find_leaves_loop(self, block: int, following: int) -> bool:
        """A loop ends some time, so to leave it is no guess."""

        def returns(start: int | None) -> bool:
            todo, seen = [start], {None, start}
            while todo and block not in seen:
                if (current := todo.pop()) is not None:
                    todo += (to for to in self._edges[current] if to not in seen)
                    seen.update(self._edges[current])
            return block in seen

        return not returns(following) and any(map(returns, self._edges[block]))

    def of(self, home: int, position: int, advance: Advance) -> dict[InstructionOp, Route]:
        """For the load at a position in a block: the least doubtful way to each early use."""
        start, steps = (home, -1), dict[Node, tuple[int | None, list[InstructionOp]]]()
        todo, before = [start], dict[Node, list[Node]]()
        while todo:
            block, age = node = todo.pop()
            if node not in steps:
                ops = self._blocks[block]
                steps[node] = advance(ops[position + 1 :], 0) if age < 0 else advance(ops, age)
                for following in self._following(block, steps[node][0]):
                    before.setdefault(following, []).append(node)
                    todo.append(following)
        leading, todo = set[Node](), [node for node, (_, uses) in steps.items() if uses]
        while todo:
            if (node := todo.pop()) not in leading:
                leading.add(node)
                todo += before.get(node, ())
        return self._search(start, position, steps, leading)

    def _following(self, block: int, age: int | None) -> list[Node]:
        return [] if age is None else [(to, age) for to in self._edges[block] if to is not None]

    def _approach(self, home: int) -> _Known:
        """What is known on entering a block that has only one way in."""
        chain = [home]
        while len(chain) < _LONGEST_APPROACH and len(ways := self._sources.get(chain[0], [])) == 1:
            if ways[0] < 0 or ways[0] in chain:
                break
            chain.insert(0, ways[0])
        known = _Known()
        for block, following in pairwise(chain):
            known.run(self._blocks[block])
            if (last := self._blocks[block][-1].instruction).flow == "branch":
                known, _ = known.turn(last, self._edges[block][0] == following) or (known, 0)
        return known

    def _search(
        self,
        start: Node,
        position: int,
        steps: dict[Node, tuple[int | None, list[InstructionOp]]],
        leading: set[Node],
    ) -> dict[InstructionOp, Route]:
        """Only a branch whose other way avoids every early use counts as a guess."""
        known = self._approach(start[0])
        known.run(self._blocks[start[0]][:position])
        known.changes_lanes = known.may_be_idle = False
        found: dict[InstructionOp, Route] = {}
        waiting, seen, order = [(0, 0, start, known, Route().turns)], set(), 0
        while waiting:
            guesses, _, node, known, turns = heapq.heappop(waiting)
            if (state := (node, known.key())) in seen:
                continue
            seen.add(state)
            if len(seen) > _MOST_STATES:
                unsure = Route(is_sure=False)
                return {op: unsure for _, uses in steps.values() for op in uses} | found
            (block, entry_age), (age, uses), known = node, steps[node], _Known(known)
            ops = self._blocks[block][position if entry_age < 0 else 0 :]
            known.run(ops[: ops.index(uses[0])] if uses else ops)
            for op in uses:
                found.setdefault(op, Route(turns, guesses <= 1, known.changes_lanes))
            onward = self._following(block, age)
            is_decisive = not leading.issuperset(onward)
            for following in filter(leading.__contains__, onward):
                taken, last = following[0] == self._edges[block][0], ops[-1]
                is_choice = last.instruction.flow == "branch" and len(set(self._edges[block])) > 1
                tested = self._tested[start[0]]
                turned = known.turn(last.instruction, taken, tested) if is_choice else (known, 0)
                if turned:
                    cost, order = turned[1] * is_decisive, order + 1
                    cost = 0 if cost and self._leaves_loop(block, following[0]) else cost
                    more = (*turns, (last, taken)) if cost else turns
                    heapq.heappush(waiting, (guesses + cost, order, following, turned[0], more))
        return found
