"""That each access stays inside its buffer and is aligned, and how much dynamic LDS that takes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ldsx.checks.rules.alignment import alignment_of
from ldsx.checks.rules.bounds import limits_of
from ldsx.prove.alarms import Alarm
from ldsx.prove.expressions.algebra import added, compare, masked
from ldsx.prove.expressions.logic import both, either
from ldsx.prove.expressions.solver import Question, UnansweredError
from ldsx.prove.expressions.terms import GaveUpError, Term, is_lost
from ldsx.prove.requirements import Range, Requirements, Subject, rests_on_unknowns, subjects_in
from ldsx.prove.running.exploration import Walked
from ldsx.prove.running.uses import Use
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis

_AT_ONCE = 32
_SEARCHES = 3
"""For a requirement that may fail for one op, before its other executions are left alone."""
_ALARMS_FOR_AN_OP = 4
_STEPS_TO_SORT_OUT = 3_000_000


class _Risk(NamedTuple):
    walked: Walked
    use: Use
    wrong: Term

    @property
    def op(self) -> Op:
        return self.use.access.op

    def alarm(self, code: str) -> Alarm:
        walked, use, wrong = self
        return Alarm(code, (self.op,), walked.path, [use.guard, wrong], (use.address,))


_Group = list[_Risk]


def _shown(question: Question, group: _Group) -> _Group:
    """Those that go wrong in its last answer."""
    return [each for each in group if question.value(each.wrong)] or group[:1]


class Size(NamedTuple):
    """A number of bytes that may grow with arguments."""

    constant: int
    slopes: tuple[tuple[str, int], ...]
    use: Use
    term: Term


def _furthest_first(use: Use) -> tuple[object, ...]:
    """A size that covers these often covers the rest."""
    is_plain = use.address.is_constant
    return (
        is_plain,
        is_plain and not use.is_concrete,
        not use.context.trips,
        -len(use.address.symbols),
    )


class Extents:
    def __init__(self, analysis: Analysis, requirements: Requirements) -> None:
        self.analysis, self.requirements, kernel = analysis, requirements, analysis.kernel
        static = analysis.layout.static_bytes or 0
        sizes = {launch.dynamic_bytes for launch in kernel.launches}
        is_given = kernel.options.dynamic is not None or len(sizes) < 2
        self.given = kernel.dynamic_bytes if is_given else None
        """The dynamic bytes of every launch."""
        self._static = static
        self._total = (
            kernel.target.limit
            if self.given is None and analysis.layout.uses_dynamic
            else static + (self.given or 0)
        )
        self.sizes: list[Size] = []
        """Where none is given, what the dynamic size must reach."""
        self.unanswered: dict[Op, str] = {}
        """The ops that could not be held against their buffers, and why."""
        self.may_have_bounds: set[Op] = set()
        """The search for a requirement was cut short, so that an overrun need be no fault."""
        self._uses: list[Use] = []
        self._seen: set[object] = set()

    def are_plain(self, paths: list[Walked]) -> bool:
        """No access needs the solver to show it inside."""
        return not any(self._outside(use) for walked in paths for use in walked.uses)

    def check(self, paths: list[Walked]) -> list[Alarm]:
        uses = [(walked, use) for walked in paths for use in walked.uses if self._is_new(use)]
        self._uses = [use for _, use in uses]
        left = self._grouped(
            _Risk(walked, use, wrong) for walked, use in uses if (wrong := self._outside(use))
        )
        for _ in range(2):  # what others require may leave an overrun that a bound rules out
            before = dict(self.requirements.ranges)
            if not (left := self._not_required(left)) or before == self.requirements.ranges:
                break
        self.requirements.solver.allow_at_least(_STEPS_TO_SORT_OUT)
        askew = self._grouped(
            _Risk(walked, use, wrong) for walked, use in uses if (wrong := self._misaligned(use))
        )
        return [*self._alarms("out-of-bounds", left), *self._alarms("misaligned", askew)]

    def _grouped(self, risks: Iterable[_Risk]) -> list[_Group]:
        """An unrolled loop has many accesses under one guard, and one question does for all."""
        groups: dict[object, _Group] = defaultdict(list)
        for risk in risks:
            use = risk.use
            groups[use.guard, use.context.facts, use.access.buffer, is_lost(use.address)].append(
                risk
            )
        return [
            each[n : n + _AT_ONCE]
            for each in groups.values()
            for n in range(0, len(each), _AT_ONCE)
        ]

    def _not_required(self, groups: list[_Group]) -> list[_Group]:
        """Require what keeps them inside. Gives those for which that was not done."""
        left, failures = [], Counter[Op]()
        for group in groups:
            ops, use = {each.op for each in group}, group[0].use
            is_worth_it = not is_lost(use.address) and any(failures[op] < _SEARCHES for op in ops)
            is_ruled_out = self._rule_out(group) if is_worth_it else None
            failures.update(ops if is_ruled_out is False else ())
            left += [group] * (not is_ruled_out)
        return left

    def _rule_out(self, group: _Group) -> bool | None:
        """Whether a requirement keeps them inside; None where none could."""
        try:
            self.requirements.solver.require_steps()
            if rests_on_unknowns(overrun := self._ask_any(group), group[0].use):
                return None
            if not overrun.can_hold():
                return True
            return self.requirements.rule_out(overrun, _shown(overrun, group)[0].use)
        except UnansweredError:
            self.may_have_bounds.update(each.op for each in group)
            return False

    def _alarms(self, code: str, groups: list[_Group]) -> Iterator[Alarm]:
        """An op that has an alarm gets more only after every op has had its turn."""
        raised, later = Counter[Op](), []
        groups = sorted(groups, key=lambda each: is_lost(each[0].use.address))
        for most in (1, _ALARMS_FOR_AN_OP):
            for group in groups:
                try:
                    yield from (each.alarm(code) for each in self._real(group, raised, most))
                except UnansweredError as error:
                    ops = (each.op for each in group if not raised[each.op])
                    self.unanswered.update(dict.fromkeys(ops, str(error)))
                else:
                    later += [group] * bool(group)
            groups, later = later, []

    def _real(self, group: _Group, raised: Counter[Op], most: int) -> Iterator[_Risk]:
        """Those that can happen, up to `most` for an op. Each that is answered leaves the group."""
        while open_ := [each for each in group if raised[each.op] < most]:
            self.requirements.solver.require_steps()
            is_shown = (question := self._ask_any(open_)).can_hold()
            answered = _shown(question, open_) if is_shown else open_
            group[:] = [each for each in group if each not in answered]
            for risk in answered if is_shown else ():
                raised[risk.op] += 1
                if raised[risk.op] <= most:
                    yield risk

    def measure(self) -> None:
        """Once every access is known to stay inside the chip's LDS."""
        for use in sorted(self._uses, key=_furthest_first) if self.given is None else ():
            self._make_room(use)

    def excludes(self, subject: Subject, allowed: Range) -> bool:
        """Past its upper bound, the size that is asked for is more than the chip has."""
        return allowed.high is not None and any(
            size.constant + by * (allowed.high + 1) > self._total - self._static
            for size in self.sizes
            for name, by in size.slopes
            if name == subject
        )

    def _is_new(self, use: Use) -> bool:
        access = use.access
        key = (
            access.instr,
            access.footprint,
            access.window,
            use.address,
            use.guard,
            use.wrong_index,
            use.context.facts,
        )
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _ask(self, use: Use, *conditions: Term) -> Question:
        return self.requirements.question([use.guard, *conditions], use.context.facts)

    def _ask_any(self, group: _Group) -> Question:
        return self._ask(group[0].use, either(*(each.wrong for each in group)))

    def _start_of_dynamic(self, use: Use) -> int | None:
        """In the terms of its address; None if it cannot reach there."""
        buffer = use.access.buffer
        if not buffer:
            return self._static if self.analysis.layout.uses_dynamic else None
        return (
            self._static - (self.analysis.base_of(buffer) or self._static)
            if buffer.kind == "dynamic"
            else None
        )

    def _outside(self, use: Use) -> Term | None:
        table, footprint = use.address.table, use.access.footprint
        low, high, _ = limits_of(use.access, self._total)
        if (start := self._start_of_dynamic(use)) is not None:
            high = min(high, start + self._total - self._static)
        wrong = use.wrong_index
        assert footprint
        if not (use.address.is_constant and low <= footprint.start and footprint.end <= high):
            last = table.constant(high - use.width)
            wrong = either(
                wrong,
                compare("slt", use.address, table.constant(low)),
                compare("sgt", use.address, last),
            )
        return None if both(use.guard, wrong) is table.false else wrong

    def _misaligned(self, use: Use) -> Term | None:
        access, table = use.access, use.address.table
        base = self.analysis.base_of(access.buffer)
        promise = alignment_of(self.analysis, access, use.width)
        if promise < 2 or access.part or (access.buffer and access.buffer.kind == "argument"):
            return None
        if not (use.address.ones | (base or 0)) % promise:
            return None
        wrong = compare("ne", masked(added(use.address, base or 0), promise - 1), table.false)
        return None if both(use.guard, wrong) is table.false else wrong

    def _make_room(self, use: Use) -> None:
        if (start := self._start_of_dynamic(use)) is None:
            return
        table, end = use.address.table, added(use.address, use.width - start)
        size = Size(use.bound.end - start, (), use, table.constant(use.bound.end - start))
        for other in self.sizes:
            if not other.slopes and use.address.is_constant:
                if other.constant >= size.constant:
                    return
            elif not self._ask(use, compare("sgt", end, other.term)).can_hold():
                return
        if not use.address.is_constant:
            question = self._ask(use, compare("sgt", end, table.false))
            values = {s: v[0] for s, v in subjects_in(question).items() if isinstance(s, str)}
            slopes = tuple(self._slopes(question, end, values))
            growth = table.sum((values[name], by) for name, by in slopes)
            if (most := question.greatest(table.sum([(end, 1), (growth, -1)]), 1 << 40)) is None:
                return
            if most > self._total:
                raise GaveUpError("ldsx finds no formula for the dynamic LDS that it needs")
            size = Size(most, slopes, use, added(growth, most))
        elif self.requirements.ranges and not self._ask(use).can_hold():
            return
        self.sizes = [
            *(
                each
                for each in self.sizes
                if each.slopes != size.slopes or each.constant > size.constant
            ),
            size,
        ]

    def _slopes(
        self, question: Question, end: Term, values: dict[str, Term]
    ) -> Iterator[tuple[str, int]]:
        """How the reach grows with the one argument that must be bounded, if there is one."""
        ranges = self.requirements.ranges
        bounded = [
            (name, high) for name in values if name in ranges and (high := ranges[name].high)
        ]
        for name, high in bounded if len(bounded) == 1 else ():
            tried = high // 2, high
            near, far = (
                question.greatest(
                    end, self._total, compare("eq", values[name], end.table.constant(n))
                )
                for n in tried
            )
            if (
                near is not None
                and far is not None
                and (slope := round((far - near) / (tried[1] - tried[0]))) > 0
            ):
                yield name, slope
