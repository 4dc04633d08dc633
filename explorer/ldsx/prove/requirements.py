"""What arguments and loaded indices must keep to, for every access to stay inside its buffer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ldsx.prove.algebra import compare
from ldsx.prove.arguments import as_written
from ldsx.prove.logic import both
from ldsx.prove.solver import Question, Solver, in_thread
from ldsx.prove.terms import UNIFORM, Symbol, Term
from ldsx.prove.uses import Use
from ldsx.syntax.ops import Op

Subject = str | Op
"""An argument by its name, or every value that an op loads."""

_LARGEST = 1 << 30


@dataclass(slots=True)
class Range:
    name: str
    use: Use
    """The access that needs it."""
    low: int | None = None
    high: int | None = None


def subject_of(symbol: Term) -> Subject | None:
    about = symbol.symbol if symbol.op == "symbol" else None
    if about and about.kind == "argument":
        return about.name
    source = about.source if about and about.kind != "trip" else None
    return source.op if source and source.row.kind and source.results and symbol.bits > 1 else None


class Requirements:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.ranges: dict[Subject, Range] = {}
        self._answers: dict[object, bool] = {}

    def question(self, conditions: Iterable[Term], facts: Iterable[Term]) -> Question:
        """Of launches that meet the requirements."""
        question = self.solver.question(conditions, facts)
        if self.ranges and not question.is_plainly_false:
            for subject, values in subjects_in(question).items():
                if wanted := self.ranges.get(subject):
                    question.require(_within(values, wanted.low, wanted.high))
        return question

    def can_hold(self, conditions: list[Term], facts: tuple[Term, ...]) -> bool:
        """Paths share most of their questions. The requirements must no longer change."""
        if (key := (*conditions, facts)) not in self._answers:
            is_plain = not facts and all(each is each.table.true for each in conditions)
            self._answers[key] = is_plain or self.question(conditions, facts).can_hold()
        return self._answers[key]

    def rule_out(self, overrun: Question, use: Use) -> bool:
        """Require the least that keeps an overrun from happening, if bounds can."""
        subjects = subjects_in(overrun)
        if any(str(each).startswith("block_id.") for each in subjects):
            subjects = {s: values for s, values in subjects.items() if not is_of_grid(s)}
        for low in (0, 1):
            if (high := _common_bound(overrun, subjects, low)) is not None and high > low:
                break
        else:
            return False
        ranges = {subject: Range(_name(subject, overrun), use, low, high) for subject in subjects}

        def others(subject: Subject) -> list[Term]:
            return [_within(subjects[s], r.low, r.high) for s, r in ranges.items() if s != subject]

        # What the address is made of is the most telling, so the rest is let go first.
        telling = {subject_of(each) for each in use.address.symbols}
        order = sorted(subjects, key=lambda each: (each in telling, not is_of_grid(each)))
        for subject in order:
            own = ranges[subject]
            for looser in (
                replace(own, low=None, high=None),
                replace(own, high=None),
                replace(own, low=None),
                replace(own, low=0, high=None),
                replace(own, low=0),
            ):
                if not overrun.can_hold(
                    *others(subject), _within(subjects[subject], looser.low, looser.high)
                ):
                    ranges[subject] = looser
                    break
        for subject, own in reversed([(each, ranges[each]) for each in order]):
            if own.high is not None:
                rest = *others(subject), _within(subjects[subject], own.low, None)
                own.high = _common_bound(overrun, {subject: subjects[subject]}, None, *rest)
                if own.high is not None and not _fails_further_on(
                    overrun, subjects[subject], own.high, rest
                ):
                    return False
        for subject, own in ranges.items():
            self._add(subject, own)
        return True

    def _add(self, subject: Subject, new: Range) -> None:
        if (new.low, new.high) != (None, None):
            old = self.ranges.setdefault(subject, new)
            if new.high is not None and (old.high is None or new.high < old.high):
                old.high, old.use = new.high, new.use
            old.low = max((each for each in (old.low, new.low) if each is not None), default=None)


def is_of_grid(subject: Subject | None) -> bool:
    """No launch can choose which of its workgroups run."""
    return isinstance(subject, str) and subject.startswith(("block_id.", "grid_dim."))


def subjects_in(question: Question) -> dict[Subject, list[Term]]:
    found: dict[Subject, list[Term]] = {}
    for symbol, thread in question.symbols:
        if (subject := subject_of(symbol)) is not None:
            found.setdefault(subject, []).append(in_thread(as_written(symbol), thread))
    return found


def _name(subject: Subject, question: Question) -> str:
    sources = (s.symbol.source for s, _ in question.symbols if subject_of(s) is subject)
    return subject if isinstance(subject, str) else next(filter(None, sources)).results[0].name[1:]


def _bounds(values: Sequence[Term], low: int | None, high: Term | None) -> Iterator[Term]:
    for value in values:
        if low is not None and value.high > low:
            yield compare("sge", value, value.table.constant(low))
        if high is not None:
            yield compare("sle", value, high)


def _within(values: Sequence[Term], low: int | None, high: int | None) -> Term:
    table = values[0].table
    return both(table.true, *_bounds(values, low, None if high is None else table.constant(high)))


def _common_bound(
    overrun: Question, subjects: dict[Subject, list[Term]], low: int | None, *more: Term
) -> int | None:
    """The greatest number such that there is no overrun while they all stay at or below it."""
    values = [value for each in subjects.values() for value in each]
    if not values:
        return None
    bound = values[0].table.symbol("bound", Symbol("unknown"), 32, UNIFORM)
    least = overrun.least(bound, 0, *_bounds(values, low, bound), *more)
    return _LARGEST if least is None else least - 1


def _fails_further_on(
    overrun: Question, values: Sequence[Term], high: int, rest: Sequence[Term]
) -> bool:
    """An overrun that only ragged or odd values show is no matter of a bound."""
    table, most = values[0].table, max(each.high for each in values)
    if high >= _LARGEST:
        return False
    rounder = (min(most, n << high.bit_length()) for n in (1, 2))
    return any(
        overrun.can_hold(*rest, compare("eq", value, table.constant(n)))
        for n in rounder
        for value in values
    )
