"""What a proof adds to a kernel's report, and which of one run's open questions it answers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field, replace

from ldsx.base.assumptions import spelled
from ldsx.base.records import record
from ldsx.checks.hazard_facts import Doubted, SameStore
from ldsx.checks.problems import Fact, Note, Problem
from ldsx.checks.rules.bounds import Bound, MayLeave, Room, room_phrase
from ldsx.checks.rules.coverage import Capped, Undecided, UnsureBarrier
from ldsx.checks.rules.dynamic_size import SizeUnknown
from ldsx.checks.rules.uninitialized import PerhapsUsed
from ldsx.syntax.ops import Op

COUNTS_ARRIVALS = "barriers that count their own arrivals are followed only for given values"
_FAULTS = {
    "race": "a race",
    "missing-wait": "a missing wait",
    "unfenced-barrier": "an access that is still under way at a barrier",
    "uninitialized-read": "a read of unwritten bytes",
    "out-of-bounds": "an overrun",
    "divergent-barrier": "that some threads miss this barrier",
    "misaligned": "a misaligned address",
}


@record()
class Proof:
    faults: list[Problem] = field(default_factory=list)
    """Those that other values show. One stands in for the first run's at the same place."""
    requirements: list[Problem] = field(default_factory=list)
    doubts: list[Problem] = field(default_factory=list)
    """Why it is not a proof. They are reasons, and no findings."""
    decided: frozenset[Op] = frozenset()
    """The accesses whose addresses are known for all values."""
    settled: frozenset[Op] = frozenset()
    """The accesses that are right for all values."""
    is_whole: bool = False
    """Every path was followed."""
    only_bounds: bool = False
    """A decided access may not have been held against the others."""
    is_one_run: bool = False
    """All values give the run that was checked."""

    @property
    def holds(self) -> bool:
        return self.is_whole and not self.doubts

    def applied_to(self, problems: list[Problem]) -> list[Problem]:
        """A run's problems, without those that this settles, and with its own."""
        replaced = {(each.code, each.place) for each in self.faults}
        shown = {place for each in self.faults for place in (each.place, *dict(each.related))}

        def stands(problem: Problem) -> bool:
            fact = problem.fact
            if self.is_one_run or not is_left_open(fact):
                return (problem.code, problem.place) not in replaced
            if isinstance(fact, SizeUnknown):
                return not self.holds
            if isinstance(fact, Bound | Capped):
                return not self.is_whole
            if isinstance(fact, PerhapsUsed):  # a buffer's later reads are not looked at
                return not (self.holds or problem.place in shown)
            answered = self.decided if isinstance(fact, Undecided) else self.settled
            return not (self.holds or problem.place in answered or problem.place in shown)

        unordered = [
            replace(each, fact=OnlyBounded(each.fact.kind, each.fact.gap))
            for each in problems
            if isinstance(each.fact, Undecided) and each.fact.is_gap and not stands(each)
            if self.only_bounds and each.place not in self.settled and each.place not in shown
            if each.fact.gap.cause not in ("sampled", "capped")  # a run has ordered those
        ]
        return [*filter(stands, problems), *unordered, *self.faults, *self.requirements]


def is_left_open(fact: Fact) -> bool:
    """It says only that one run could not tell."""
    return isinstance(
        fact,
        Undecided
        | Capped
        | MayLeave
        | Bound
        | Doubted
        | UnsureBarrier
        | SameStore
        | PerhapsUsed
        | SizeUnknown,
    )


class OnlyBounded(Undecided):
    def words(self) -> str:
        return f"this {self.kind} is checked for overruns, but not for races: {self.gap.words()}"


class Required(Fact):
    """An argument, or each value of a load, must stay in a range."""

    code = "not-analysed"
    room: Room
    name: str
    low: int | None
    high: int | None
    load: Op | None

    def words(self) -> str:
        ends = [
            f"at {end} {n}"
            for end, n in (("least", self.low), ("most", self.high))
            if n is not None
        ]
        ends = [str(self.low)] if self.low == self.high else ends
        subject = f"%{self.name}" + ", which comes from memory," * bool(self.load)
        return f"{subject} must be {' and '.join(ends)}, or {self._otherwise()}"

    def _otherwise(self) -> str:
        return f"this leaves {room_phrase(self.room)}"

    def notes(self) -> Iterable[Note]:
        return [(self.load, f"%{self.name} comes from here")] if self.load else []

    def requirement(self) -> str:
        name = spelled(self.name)
        if self.low == self.high:
            return f"{name} == {self.low}"
        if self.high is None:
            return f"{name} >= {self.low}"
        return f"{self.low} <= " * (self.low is not None) + f"{name} <= {self.high}"


class UsualSize(Required):
    """An argument must not be negative, or huge."""

    fault: str

    def _otherwise(self) -> str:
        return f"ldsx cannot rule out {_FAULTS.get(self.fault, self.fault)}"


class NeedsDynamic(Fact):
    code = "not-analysed"
    constant: int
    slopes: tuple[tuple[str, int], ...]

    def _size(self, mark: bool) -> str:
        terms = [
            f"{by} * " * (by > 1) + (f"%{name}" if mark else spelled(name))
            for name, by in self.slopes
        ]
        if not terms:
            return str(self.constant)
        return " + ".join(terms) + f" {'+-'[self.constant < 0]} {abs(self.constant)}" * bool(
            self.constant
        )

    def words(self) -> str:
        return f"this needs {self._size(True)} bytes of dynamic LDS, and ldsx knows no size for it"

    def requirement(self) -> str:
        return f"dynamic LDS >= {self._size(False)}"


class GaveUp(Fact):
    code, is_gap = "not-analysed", True
    why: str

    def words(self) -> str:
        return f"not proved, because {self.why}"


class NotRuledOut(Fact):
    code, is_gap = "not-analysed", True
    fault: str
    unset: str | None = None
    """A register that it rests on, and that may not have been written."""

    def words(self) -> str:
        words = f"not proved: ldsx could not rule out {_FAULTS.get(self.fault, self.fault)}"
        if self.unset:
            return f"{words}, as {self.unset} may be used where nothing has set it"
        return f"{words}, and found no values that show it"
