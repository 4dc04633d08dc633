"""One path through a kernel: what it takes to hold, and the symbols that it makes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from ldsx.prove.expressions.algebra import compare, substituted
from ldsx.prove.expressions.logic import Known, atoms_of, holding, knowing, negated
from ldsx.prove.expressions.solver import Solver, in_thread
from ldsx.prove.expressions.terms import Span, Symbol, Term, Terms

_PATHS_WITHOUT_SOLVER = 8
"""Up to this many, it costs less to follow a path that cannot happen than to ask."""
_FEW_VALUES = 8
_FEW_COMPARISONS = 3

Choices = tuple[bool, ...]


class Forks:
    """The paths that are still to be followed. Each is run from the kernel's start."""

    def __init__(self, table: Terms, solver: Solver) -> None:
        self.table, self.solver = table, solver
        self.waiting: list[Choices] = [()]
        self.count = 1
        self.agreed: dict[Hashable, bool] = {}


class Path:
    def __init__(self, forks: Forks, choices: Choices, assumed: Sequence[Term] = ()) -> None:
        self.forks, self.table, self._planned = forks, forks.table, choices
        self.choices: Choices = ()
        self.known = Known()
        self.facts = tuple(assumed)
        """What a proof may rest on from here. A loop forgets what concerns its earlier trips."""
        self.history = list(assumed)
        """Every fact so far. Values that meet them all take this path."""
        self.preferred: list[Term] = []
        """What makes them take it trip for trip, where that can be."""
        self.settled_on: set[Term] = set()
        """The symbols that its forks have turned into addresses or counts."""
        self.symbols: list[Term] = []
        self.has_generalised = False
        """It has run a loop for any trip, and not only trip by trip."""

    @property
    def is_retracing(self) -> bool:
        """An earlier path has been here."""
        return len(self.choices) < len(self._planned)

    def fresh(self, about: Symbol, bits: int, varies: int, span: Span | None = None) -> Term:
        """Paths that have been the same so far get the same symbol."""
        about.number = len(self.symbols)
        self.symbols.append(
            self.table.symbol((self.choices, about.number), about, bits, varies, span)
        )
        return self.symbols[-1]

    def learn(self, fact: Term) -> None:
        if fact is not self.table.true:
            self.facts += (fact,)
            self.history.append(fact)

    def decide(self, atom: Term, ask: bool = False) -> bool:
        """Take one way at a comparison that all threads agree on, and leave the other for later."""
        if atom not in self.known:
            self.known[atom] = self._choose(holding(atom), ask)
        return self.known[atom]

    def _choose(self, test: Term, ask: bool) -> bool:
        holds = self._planned[len(self.choices)] if self.is_retracing else self._fork(test, ask)
        self.choices += (holds,)
        self.learn(test if holds else negated(test))
        return holds

    def _fork(self, test: Term, ask: bool) -> bool:
        forks, ways = self.forks, [True, False]
        is_bound = any(test.support & fact.support for fact in self.facts)
        if is_bound and (ask or forks.count >= _PATHS_WITHOUT_SOLVER):
            # One of the two is always kept, so that a path that cannot happen still ends.
            if not self._may_hold(negated(test)):
                ways = [True]
            elif not self._may_hold(test):
                ways = [False]
        if len(ways) == 2:
            forks.waiting.append((*self.choices, False))
            forks.count += 1
        return ways[0]

    def _may_hold(self, *conditions: Term) -> bool:
        return self.forks.solver.question(conditions, self.facts).may_hold()

    def decided(self, condition: Term, thoroughly: bool = False, ask: bool = False) -> Term:
        """The condition, after a fork at each comparison that all threads agree on. `thoroughly`
        asks the solver about those where that does not show."""
        condition = knowing(condition, self.known)
        if _is_a_long_test_of_data(condition):
            holds = self._choose(condition, ask)
            self.known.wholes += (condition if holds else negated(condition),)
            return self.table.true if holds else self.table.false
        for atom in atoms_of(condition):
            if atom in atoms_of(condition) and (
                not atom.varies or (thoroughly and self._is_agreed(atom))
            ):
                condition = knowing(condition, {atom: self.decide(atom, ask)})
        return condition

    def _is_agreed(self, atom: Term) -> bool:
        agreed, key = self.forks.agreed, (atom, self.choices)
        if key not in agreed:
            agreed[key] = not self._may_hold(holding(atom), in_thread(negated(holding(atom)), 1))
        return agreed[key]

    def settled(self, term: Term, with_data: bool) -> Term:
        """The term as a constant, if a few forks make it one, as for the stage of a ring buffer."""
        if term.is_constant or (parts := _open_parts(term, with_data)) is None:
            return term
        return substituted([term], {part: self._value_of(part) for part in parts})[0]

    def _value_of(self, term: Term) -> Term:
        table = self.table
        self.settled_on |= term.symbols
        if term.op == "decide":
            return self.decided(term, ask=True)
        *others, last = _values(term)
        tests = (
            n for n in others if self.decided(compare("eq", term, table.constant(n)), ask=True).data
        )
        return table.constant(next(tests, last))


def _is_a_long_test_of_data(condition: Term) -> bool:
    """If all threads agree on it, it is worth two paths, and not some for each comparison."""
    is_of_data = any(each.symbol.kind == "data" for each in condition.symbols)
    return is_of_data and not condition.varies and len(atoms_of(condition)) > _FEW_COMPARISONS


def _values(term: Term) -> range:
    step = 1 << term.zeros
    return range(term.low + -term.low % step, term.high + 1, step)


def _open_parts(term: Term, with_data: bool) -> list[Term] | None:
    """Its largest uniform parts with few values; None if more than those is open."""
    kinds = {each.symbol.kind for each in term.symbols}
    if any(each.varies for each in term.symbols) or not (
        with_data or kinds <= {"argument", "trip"}
    ):
        return None
    parts, todo, seen = [], [term], {term}
    while todo:
        part = todo.pop()
        if part.op == "decide":
            is_few = not any(atom.varies for atom in atoms_of(part))
        else:
            is_few = not part.varies and (part.high - part.low) >> part.zeros < _FEW_VALUES
        if part.is_constant:
            continue
        if is_few:
            parts.append(part)
        elif part.op in ("symbol", "decide"):
            return None
        else:
            todo += (new := [each for each in part.args if each not in seen])
            seen.update(new)
    return parts
