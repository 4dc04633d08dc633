"""Asking z3 whether conditions can hold together. Its budget is counted in steps."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ldsx.base.cancel import token_in_force
from ldsx.prove.expressions.algebra import compare, truth
from ldsx.prove.expressions.terms import GaveUpError, Term, Terms

if TYPE_CHECKING:
    from ldsx.prove.expressions.deciding import Answer
    from ldsx.prove.expressions.encoding import Encoding

STEPS_FOR_A_KERNEL = 14_000_000
_STEPS_FOR_A_QUESTION = 3_000_000
_STEPS_FOR_A_GUESS, _STEPS_FOR_ALL_GUESSES = 400_000, 5_000_000
"""For questions that only save work, so that enough is left for those that a proof needs."""
_STEPS_TO_ASK = 5_000
"""What putting a question costs, beside answering it."""


class UnansweredError(GaveUpError):
    """The solver cannot tell. What needs no solver can still be shown."""


def in_thread(term: Term, thread: int) -> Term:
    """A term as another thread has it. Terms are otherwise those of thread number 0, which is
    any thread."""
    if not (thread and (term.varies or any(each.symbol.private for each in term.symbols))):
        return term
    found = term.table.node("thread", (term,), 64, (term.low, term.high, term.ones), thread)
    return truth(found) if term.op == "decide" else found


class Solver:
    """z3 is loaded at the first question that the terms do not answer by themselves."""

    def __init__(self) -> None:
        self.steps, self.most_steps = 0, STEPS_FOR_A_KERNEL
        self.guessing = 0
        """The steps of hard questions to `may_hold` that saved no work."""
        self._encodings: dict[Terms, Encoding] = {}

    def allow(self, steps: int) -> None:
        self.most_steps = self.steps + steps

    def allow_at_least(self, steps: int) -> None:
        self.allow(max(steps, self.most_steps - self.steps))

    @property
    def is_spent(self) -> bool:
        return self.steps > self.most_steps

    def require_steps(self) -> None:
        if self.is_spent:
            raise UnansweredError("the solver used up its budget")

    def encoding(self, table: Terms) -> Encoding:
        from ldsx.prove.expressions.encoding import Encoding

        if table not in self._encodings:
            self._encodings = {table: Encoding(table)}
        return self._encodings[table]

    def question(self, conditions: Iterable[Term], facts: Iterable[Term] = ()) -> Question:
        """`facts` hold for every thread."""
        return Question(self, list(conditions), list(facts))


class Question:
    def __init__(self, solver: Solver, conditions: list[Term], facts: list[Term]) -> None:
        self._solver, self.conditions, self.facts = solver, conditions, facts
        self._table = conditions[0].table
        self._model: Any = None
        self._is_hard = False

    @cached_property
    def _encoding(self) -> Encoding:
        return self._solver.encoding(self._table)

    @cached_property
    def _premises(self) -> list[Any]:
        return self._encoding.premises(self.conditions, self.facts, self.symbols)

    @cached_property
    def symbols(self) -> list[tuple[Term, int]]:
        """All that the answer may rest on, each with a thread that has it."""
        return self._encoding.symbols([*self.conditions], self.facts)

    @property
    def is_plainly_false(self) -> bool:
        return self._table.false in self.conditions

    def can_hold(self, *more: Term) -> bool:
        """False is sure; so is True, as it gives up where it cannot tell."""
        if self.is_plainly_false or self._table.false in more:
            return False
        token_in_force().check()
        self._solver.require_steps()
        answer = self._ask([*self._premises, *self._encoding.conditions(more)])
        if answer.holds is None:
            raise UnansweredError("the solver could not answer a question within its budget")
        self._model = answer.model if answer.holds else self._model
        return answer.holds

    def may_hold(self) -> bool:
        """Only False is sure, and little is spent on it."""
        solver, before = self._solver, self._solver.steps
        if self.is_plainly_false or solver.is_spent or solver.guessing > _STEPS_FOR_ALL_GUESSES:
            return not self.is_plainly_false
        token_in_force().check()
        holds = self._ask(self._premises, is_exact=False).holds
        solver.guessing += (solver.steps - before) * (self._is_hard and holds is not False)
        return holds is not False

    def _ask(self, conditions: list[Any], is_exact: bool = True) -> Answer:
        if not self._is_hard:
            answer = self._encoding.decider.quickly(conditions)
            self._solver.steps += answer.steps + _STEPS_TO_ASK
            if answer.holds is not None:
                return answer
            self._is_hard = True
        steps = _STEPS_FOR_A_QUESTION if is_exact else _STEPS_FOR_A_GUESS
        if loose := self._encoding.products.loosened(conditions):
            answer = self._thoroughly(loose, steps)
            if answer.holds is False or not is_exact:
                return answer
        return self._thoroughly(conditions, steps)

    def _thoroughly(self, conditions: list[Any], steps: int) -> Answer:
        answer = self._encoding.decider.thoroughly(conditions, steps)
        self._solver.steps += answer.steps + _STEPS_TO_ASK
        return answer

    def require(self, *more: Term) -> None:
        self._premises += self._encoding.conditions(more)

    def value(self, term: Term) -> int:
        """In the last answer that held."""
        return self._encoding.value(self._model, term)

    def least(self, term: Term, low: int, *more: Term) -> int | None:
        """The least value, from `low` up, that it can have."""
        number = self._table.constant
        more = (*more, compare("sge", term, number(low)))
        if not self.can_hold(*more):
            return None
        high, is_round = self.value(term), True
        while low < high:
            middle = low if is_round else _likely_end(low, high)
            if self.can_hold(*more, compare("sle", term, number(middle))):
                high, is_round = self.value(term), False
            else:
                low, is_round = middle + 1, not is_round and not middle % 16
        return high

    def greatest(self, term: Term, high: int, *more: Term) -> int | None:
        """The greatest value, up to `high`, that it can have."""
        number = self._table.constant
        more = (*more, compare("sle", term, number(high)))
        if not self.can_hold(*more):
            return None
        low, high, is_round = self.value(term), min(high, term.high), True
        while low < high:
            middle = high - 1 if is_round else _likely_end(low, high)
            if self.can_hold(*more, compare("sgt", term, number(middle))):
                low, is_round = self.value(term), False
            else:
                high, is_round = middle, not is_round and not middle % 16
        return low


def _likely_end(low: int, high: int) -> int:
    """Where to split a search. Answers are usually small, and round or just above."""
    sizes = range(max(low - 1, 0).bit_length(), (high - 1).bit_length())
    if low >= 0 and len(sizes) > 1:
        return 1 << sizes[min(len(sizes) // 2, 6)]
    low_bits = ((low - 1) ^ (high - 1)).bit_length() - 1
    return 0 if low <= 0 < high else high - 1 >> low_bits << low_bits
