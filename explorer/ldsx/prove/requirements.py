"""What arguments and loaded indices must keep to, for every access to stay inside its buffer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ldsx.prove.expressions.algebra import COMPARISONS, compare
from ldsx.prove.expressions.solver import Question, Solver, UnansweredError, in_thread
from ldsx.prove.expressions.terms import UNIFORM, Symbol, Term, is_lost, subterms
from ldsx.prove.running.arguments import as_written
from ldsx.prove.running.uses import Use
from ldsx.syntax.ops import Op
from ldsx.trace.events import Access

Subject = str | Op
"""An argument by its name, or every value that an op loads from global memory or converts."""
Subjects = dict[Subject, list[Term]]

_LARGEST = 1 << 30
_MOST_UNROLLED = 32
_LARGEST_MINIMUM = 1 << 12
"""An overrun that goes on beyond this is not one of sizes that are too small."""


@dataclass(slots=True)
class Range:
    name: str
    op: Op
    """The one that needs it."""
    access: Access | None
    """The one that it keeps inside its buffer; None if it rules out another fault."""
    low: int | None = None
    high: int | None = None
    fault: str = "out-of-bounds"


def subject_of(symbol: Term) -> Subject | None:
    about = symbol.symbol if symbol.op == "symbol" else None
    if about and about.kind == "argument":
        return about.name
    source = about.source if about and about.kind == "data" else None
    is_index = source and (source.row.kind or source.row.opcode == "convert") and symbol.bits > 1
    return source.op if source and is_index and source.results else None


def is_of_grid(subject: Subject | None) -> bool:
    """No launch can choose which of its workgroups run."""
    return isinstance(subject, str) and subject.startswith(("block_id.", "grid_dim."))


def subjects_in(question: Question) -> Subjects:
    found: Subjects = {}
    for symbol, thread in question.symbols:
        if (subject := subject_of(symbol)) is not None:
            found.setdefault(subject, []).append(in_thread(as_written(symbol), thread))
    return found


class Requirements:
    def __init__(self, solver: Solver, assumed: Sequence[Term]) -> None:
        self.solver, self._assumed = solver, assumed
        self.ranges: dict[Subject, Range] = {}
        self._answers: dict[object, bool] = {}
        self.unanswered: str | None = None
        """Why some question was taken to hold, with no answer."""

    def question(self, conditions: Iterable[Term], facts: Iterable[Term]) -> Question:
        """Of launches that meet the requirements."""
        question = self.solver.question(
            conditions, (each for each in facts if each not in self._assumed)
        )
        while self._assumed and not question.is_plainly_false:  # take in those that bear on it
            known = {symbol for symbol, _ in question.symbols}
            more = [f for f in self._assumed if f not in question.facts and f.symbols & known]
            if not more:
                break
            question = self.solver.question(question.conditions, question.facts + more)
        if self.ranges and not question.is_plainly_false:
            question.require(*within(subjects_in(question), self.ranges))
        return question

    def can_hold(self, conditions: list[Term], facts: tuple[Term, ...]) -> bool:
        """Only False is sure. Paths share most questions, so the requirements must be final."""
        if (key := (*conditions, facts)) not in self._answers:
            is_plain = not facts and all(each is each.table.true for each in conditions)
            self._answers[key] = is_plain or self._may_hold(conditions, facts)
        return self._answers[key]

    def _may_hold(self, conditions: list[Term], facts: tuple[Term, ...]) -> bool:
        if conditions[0].table.false in conditions:
            return False
        try:
            self.solver.require_steps()
            return self.question(conditions, facts).can_hold()
        except UnansweredError as error:
            self.unanswered = self.unanswered or str(error)
            return True

    def rule_out(self, overrun: Question, use: Use) -> bool:
        """Require the least that keeps an overrun from happening, if bounds can."""
        search = _Search(overrun, use, self.ranges)
        loosened = (search.loosened(low, high) for low, high in search.common_ranges())
        return any(self.add(search.subjects, each) for each in loosened if each)

    def add(self, subjects: Subjects, ranges: dict[Subject, Range]) -> bool:
        """Unless no launch would be left."""
        ranges = {s: each for s, each in ranges.items() if (each.low, each.high) != (None, None)}
        if not self._leaves_launches(subjects, ranges):
            return False
        for subject, new in ranges.items():
            old = self.ranges.get(subject, new)
            is_tighter = new.high is not None and (old.high is None or new.high < old.high)
            low = max((n for n in (old.low, new.low) if n is not None), default=None)
            self.ranges[subject] = replace(new if is_tighter else old, low=low)
        return True

    def _leaves_launches(self, subjects: Subjects, ranges: dict[Subject, Range]) -> bool:
        """A requirement that only empty launches meet, or none, would prove anything."""
        own: Subjects = {s: subjects[s] for s in ranges if isinstance(s, str)}
        if not own or not (self._assumed or self.ranges.keys() & own.keys()):
            return True
        sizes = [
            compare("sgt", value, value.table.false) for values in own.values() for value in values
        ]
        return self.question([*sizes, *within(own, ranges)], self._assumed).can_hold()


def rests_on_unknowns(overrun: Question, use: Use) -> bool:
    """It may be there only for what ldsx lost track of, and no caller should be held to that."""
    symbols = [each for each, _ in overrun.symbols if each.op == "symbol"]
    lost = set(filter(is_lost, symbols))
    axioms = filter(None, (each.symbol.axiom for each in symbols))
    tests = (t for t in subterms(use.guard, *overrun.facts, *axioms) if t.op in COMPARISONS)
    # A test of data against other data only decides whether the access happens at all.
    return any(
        part.varies
        if part.is_constant
        else part.op == "symbol" and part.symbol.kind in ("trip", "argument")
        for test in tests
        if not lost.isdisjoint(test.symbols)
        for part in subterms(test)
    )


class _Search:
    """For the widest ranges in which one overrun cannot happen."""

    def __init__(self, overrun: Question, use: Use, required: dict[Subject, Range]) -> None:
        self.required = required
        self.overrun, self.use, self.table = overrun, use, use.address.table
        self.subjects = subjects_in(overrun)
        if any(str(each).startswith("block_id.") for each in self.subjects):
            self.subjects = {s: values for s, values in self.subjects.items() if not is_of_grid(s)}
        self.bound = self.table.symbol("bound", Symbol("unknown"), 32, UNIFORM)

    def common_ranges(self) -> Iterator[tuple[int, int]]:
        """Those that will do for all the subjects at once."""
        values = [value for each in self.subjects.values() for value in each]
        for least in (0, 1, None) if values else ():
            low = self._lowest(values, _LARGEST_MINIMUM) if least is None else least
            if low is not None and low < (high := self._highest(values, low)):
                yield low, high
        if len(values) == 1 and isinstance(next(iter(self.subjects)), str):
            yield from self._around_block(values)

    def _around_block(self, values: list[Term]) -> Iterator[tuple[int, int]]:
        """A size that must be about the block's. A ragged one would do at twice that too."""
        size = self.table.threads
        if self._overruns_at(values, 2 * size, []) and not self._overruns_at(values, size, []):
            if low := self._lowest(values, size, *_bounds(values[0], None, size)):
                yield low, self._highest(values, low)

    def _highest(self, values: list[Term], low: int | None, *more: Term) -> int:
        above = (each for value in values for each in _bounds(value, low, None))
        below = (compare("sle", value, self.bound) for value in values)
        least = self.overrun.least(self.bound, max(low or 0, 0), *above, *below, *more)
        return _LARGEST if least is None else least - 1

    def _lowest(self, values: list[Term], high: int, *more: Term) -> int | None:
        below = (each for value in values for each in _bounds(value, None, 16 * high))
        above = (compare("sge", value, self.bound) for value in values)
        greatest = self.overrun.greatest(self.bound, high, *above, *below, *more)
        return None if greatest is None or greatest >= high else greatest + 1

    def loosened(self, low: int, high: int) -> dict[Subject, Range] | None:
        subjects, overrun = self.subjects, self.overrun
        access = self.use.access
        ranges = {each: Range(self._name(each), access.op, access, low, high) for each in subjects}

        def others(subject: Subject) -> list[Term]:
            return within(subjects, {s: each for s, each in ranges.items() if s != subject})

        # What the address is made of is the most telling, so the rest is let go first.
        telling = {subject_of(each) for each in self.use.address.symbols}
        order = sorted(subjects, key=lambda each: (each in telling, not is_of_grid(each)))
        for subject in order:
            ends = [(None, None), (low, None), (None, high)] + [(0, None), (0, high)] * (low > 0)
            looser = (replace(ranges[subject], low=a, high=b) for a, b in ends)
            safe = (
                r
                for r in looser
                if not overrun.can_hold(*others(subject), *within(subjects, {subject: r}))
            )
            ranges[subject] = next(safe, ranges[subject])
        for subject in reversed(order):
            own, values = ranges[subject], subjects[subject]
            if own.high is not None and (len(subjects) > 1 or own.low != low):
                own.high = self._highest(values, own.low, *others(subject))
            if own.high == _LARGEST and overrun.can_hold(
                *others(subject), *within(subjects, {subject: replace(own, high=None)})
            ):
                return None
            own.high = None if own.high == _LARGEST else own.high
            if (
                own.high is not None
                and own.high < _LARGEST >> 2
                and not self._goes_on(values, own.high, others(subject))
                and not self._reaches_bound(subject, own.high, others(subject))
            ):
                return None
            if (own.low or 0) > 1 and not self._goes_on_below(values, low, others(subject)):
                return None
        return {s: each for s, each in ranges.items() if (each.low, each.high) != (None, None)}

    def _goes_on(self, values: list[Term], high: int, rest: list[Term]) -> bool:
        """An overrun that only ragged or odd values show is no matter of a bound."""
        most = max(each.high for each in values)
        larger = 1 << high.bit_length(), (high | 255) + 1, (high | 63) + 1, 2 << high.bit_length()
        rounder = dict.fromkeys(min(most, n) for n in larger)
        return any(self._overruns_at(values, n, rest) for n in rounder)

    def _overruns_at(self, values: list[Term], number: int, rest: list[Term]) -> bool:
        wanted = self.table.constant(number)
        return any(self.overrun.can_hold(*rest, compare("eq", v, wanted)) for v in values)

    def _goes_on_below(self, values: list[Term], low: int, rest: list[Term]) -> bool:
        """A minimum must not merely step over a ragged size."""
        return any(self.overrun.can_hold(*rest, *_bounds(v, 0, low // 2)) for v in values)

    def _reaches_bound(self, subject: Subject, high: int, rest: list[Term]) -> bool:
        """It goes on up to a bound just above, as the remainder of an unrolled loop does."""
        old = self.required[subject].high if subject in self.required else None
        if old is None or not high < old <= high + max(high // 16, _MOST_UNROLLED):
            return False
        tried = [old] if old <= high + high // 16 else range(old, high, -1)
        return all(self._overruns_at(self.subjects[subject], n, rest) for n in tried)

    def _name(self, subject: Subject) -> str:
        sources = (s.symbol.source for s, _ in self.overrun.symbols if subject_of(s) is subject)
        return (
            subject if isinstance(subject, str) else next(filter(None, sources)).results[0].name[1:]
        )


def _bounds(value: Term, low: int | None, high: int | None) -> Iterator[Term]:
    for order, end in (("sge", low), ("sle", high)):
        if end is not None:
            yield compare(order, value, value.table.constant(end))


def within(subjects: Subjects, ranges: dict[Subject, Range]) -> list[Term]:
    known = (
        (value, ranges[s]) for s, values in subjects.items() if s in ranges for value in values
    )
    return [bound for value, own in known for bound in _bounds(value, own.low, own.high)]
