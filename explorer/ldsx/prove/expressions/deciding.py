"""z3's two ways to decide bit vectors: one that keeps its circuits, and one that simplifies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import z3

Expression = Any

_STEPS_IF_EASY = 60_000
_STEPS_IF_CLUTTERED = 15_000


class Answer(NamedTuple):
    holds: bool | None
    model: Any
    steps: int


class Decider:
    def __init__(self) -> None:
        self.context = z3.Context()
        self._steps = 0
        self._shared: Any = None
        self._switches: dict[int, tuple[Expression, Expression]] = {}
        """What turns each condition of the shared solver on, by its id. The condition is kept, or
        z3 would give that id to another."""

    def quickly(self, conditions: Sequence[Expression]) -> Answer:
        """Most questions are easy and differ in a condition or two, so that to make their circuits
        anew would be most of the work."""
        if self._shared is None:
            self._shared, self._switches = z3.SolverFor("QF_FD", self.context), {}
            self._shared.set("rlimit", _STEPS_IF_EASY)
        # `Solver.check` takes longer to look its arguments over than z3 takes to answer.
        switches = (z3.Ast * len(conditions))(*(self._switch(each).ast for each in conditions))
        result = z3.Z3_solver_check_assumptions(
            self.context.ref(), self._shared.solver, len(conditions), switches
        )
        answer = self._answer(self._shared, z3.CheckSatResult(result))
        is_cluttered = len(self._switches) > 2 * len(conditions)
        if answer.holds is None or (is_cluttered and answer.steps > _STEPS_IF_CLUTTERED):
            self._shared = None
        return answer

    def _switch(self, condition: Expression) -> Expression:
        if (found := self._switches.get(key := condition.get_id())) is None:
            switch = z3.Bool(f"on{len(self._switches)}", self.context)
            self._shared.add(z3.Implies(switch, condition))
            found = self._switches[key] = switch, condition
        return found[0]

    def thoroughly(self, conditions: Sequence[Expression], steps: int) -> Answer:
        # Five to ten times as fast on these questions as z3's own choice.
        solver = z3.Then("simplify", "solve-eqs", "bit-blast", "sat", ctx=self.context).solver()
        solver.set("rlimit", steps)
        solver.add(*conditions)
        return self._answer(solver, solver.check())

    def _answer(self, solver: Any, result: Any) -> Answer:
        holds = None if result == z3.unknown else result == z3.sat
        before, self._steps = self._steps, solver.statistics().get_key_value("rlimit count")
        return Answer(holds, solver.model() if holds else None, self._steps - before)
