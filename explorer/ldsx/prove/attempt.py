"""Holding the paths of one exploration against every kind of fault."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain

from ldsx.checks.problems import Problem
from ldsx.checks.proofs import (
    COUNTS_ARRIVALS,
    GaveUp,
    NeedsDynamic,
    NotRuledOut,
    Proof,
    Required,
    UsualSize,
)
from ldsx.checks.replays import overruns_with
from ldsx.checks.rules.alignment import check_promises
from ldsx.checks.rules.transfers import check_transfers
from ldsx.prove.alarms import Alarm, is_vague
from ldsx.prove.expressions.algebra import compare
from ldsx.prove.expressions.solver import UnansweredError
from ldsx.prove.expressions.terms import GaveUpError, is_lost
from ldsx.prove.extents import Extents
from ldsx.prove.races import Races
from ldsx.prove.requirements import Range, Requirements, Subject
from ldsx.prove.running.exploration import Exploration, Walked
from ldsx.prove.running.paths import Forks, Path
from ldsx.prove.unwritten import Unwritten
from ldsx.prove.usual_sizes import ranges_against
from ldsx.prove.witnesses import findings, on_every_path
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Access, Barrier, Event, Handoff, Opaque

STEPS_AFTER_AN_ALARM = _STEPS_FOR_WITNESSES = 2_000_000
_STEPS_TO_MEASURE = 4_000_000


class Attempt:
    def __init__(
        self, analysis: Analysis, exploration: Exploration, ranges: Mapping[Subject, Range] = {}
    ) -> None:
        """`ranges` are required from the start."""
        self.analysis, self.exploration = analysis, exploration
        self.requirements = Requirements(exploration.solver, exploration.arguments.assumed())
        self.requirements.ranges.update(ranges)
        self.extents = Extents(analysis, self.requirements)
        self.doubts: dict[object, Problem] = {}
        self.alarms: list[Alarm] = []
        self._is_bounded = False
        """Every address has been held against its buffer, but for those that are unanswered."""
        self._unsettled: set[Op] = set(analysis.sites)
        self._stopped: Problem | None = None
        self._copies: set[object] = set()
        self._possible: dict[tuple[Walked, bool], bool] = {}

    def conclude(self, wants_witnesses: bool) -> Proof:
        analysis, exploration = self.analysis, self.exploration
        if exploration.gave_up:
            self._give_up(exploration.gave_up, analysis.kernel.op)
        for walked in exploration.paths:
            for why, op in self._unfollowed(walked):
                self._give_up(why, op)
        is_whole = exploration.keeps_order and not self.doubts
        try:
            self._raise_alarms()
        except GaveUpError as error:
            self._stop(str(error))
        for alarm in self.alarms:
            doubt = Problem(NotRuledOut(alarm.code, alarm.unset), alarm.ops[0], likeness=alarm.code)
            self.doubts.setdefault((alarm.code, alarm.ops[0]), doubt)
        doubts = [*self.doubts.values()] or [*filter(None, [self._stopped])]
        faults = self.faults_in(analysis) if wants_witnesses else []
        if wants_witnesses and self.alarms and analysis.capped and is_whole and not faults:
            faults = on_every_path(analysis, exploration.paths)
        is_opaque = any(isinstance(each, Opaque) for each in self._events())
        if exploration.gave_up or is_opaque or not self._is_bounded:
            return Proof(faults, doubts=doubts)
        settled = frozenset(analysis.sites.keys() - self._unsettled if is_whole else ())
        decided = frozenset(analysis.sites.keys() - self._undecided(settled))
        only_bounds = not is_whole or bool(self._stopped)
        return Proof(faults, [*self._required()], doubts, decided, settled, is_whole, only_bounds)

    def _events(self) -> Iterator[Event]:
        return (event for walked in self.exploration.paths for event in walked.contexts)

    def _undecided(self, settled: frozenset[Op]) -> set[Op]:
        unplaced = {each.op for each in self._events() if isinstance(each, Access) and each.unknown}
        overruns = (each for each in self.alarms if each.code == "out-of-bounds")
        unbounded = {each.ops[0] for each in overruns if any(map(is_lost, each.addresses))}
        return ((self._vague() | unbounded) - settled) | unplaced | self.extents.unanswered.keys()

    def _vague(self) -> set[Op]:
        uses = (use for walked in self.exploration.paths for use in walked.uses)
        return {use.access.op for use in uses if is_vague(use.address)}

    def _stop(self, why: str) -> None:
        self._stopped = self._stopped or Problem(GaveUp(why), self.analysis.kernel.op)

    @property
    def is_inside(self) -> bool:
        """Every access stays inside its buffer, and is aligned."""
        codes = {each.code for each in self.alarms}
        is_answered = self._is_bounded and not self.extents.unanswered
        return is_answered and codes.isdisjoint(("out-of-bounds", "misaligned"))

    def require_usual_sizes(self) -> bool:
        """Whether that rules out every alarm."""
        before = dict(self.requirements.ranges)
        with suppress(GaveUpError):
            is_enough = ranges_against(self.alarms, self.requirements)
            return is_enough and before != self.requirements.ranges
        return False

    def faults_in(self, analysis: Analysis) -> list[Problem]:
        """Those that its runs show, with the values that the alarms suggest."""
        if not self.alarms:
            return []
        self.exploration.solver.allow(_STEPS_FOR_WITNESSES)
        open_ = {("out-of-bounds", (op,)) for op in self.extents.may_have_bounds}
        alarms = [each for each in self.alarms if (each.code, each.ops) not in open_]
        return findings(analysis, self.requirements, alarms, self.exploration)

    def may_be_too_general(self) -> bool:
        """The first alarm may come only from what the summaries of loops leave out."""
        if not (self.alarms and self.alarms[0].path.has_generalised) or self.exploration.gave_up:
            return False
        path, conditions = self.alarms[0].path, self.alarms[0].conditions
        question = self.requirements.question(conditions, [*path.history, *path.preferred])
        with suppress(GaveUpError):
            symbols = (each.symbol for each, _ in question.symbols if each.op == "symbol")
            return not question.can_hold() or any(
                s.kind == "unknown" and not s.source for s in symbols
            )
        return False

    def _give_up(self, why: str, op: Op) -> None:
        self.doubts.setdefault(why, Problem(GaveUp(why), op))

    def _unfollowed(self, walked: Walked) -> Iterator[tuple[str, Op]]:
        for event in walked.contexts:
            if isinstance(event, Opaque):
                cause = f"this op depends on {event.why.reason}" if event.why else None
                yield cause or "ldsx does not know all that this op does", event.op
            elif isinstance(event, Handoff):
                yield COUNTS_ARRIVALS, event.op
            elif isinstance(event, Access) and event.transfer and event.kind == "load":
                yield "copies out of LDS are followed only for given values", event.op
            elif isinstance(event, Access) and event.unknown:
                yield f"this address depends on {event.unknown.reason}", event.op
            elif isinstance(event, Barrier) and event.control.doubt:
                yield f"this barrier depends on {event.control.doubt.reason}", event.op
        yield from ((why, op) for op, why in walked.trace.guesses.items())
        for instr in walked.trace.unread:
            yield "ldsx does not know all of this op's flags", instr.op
        buffers = dict.fromkeys(use.access.buffer for use in walked.uses)
        if sum(bool(each and each.kind == "dynamic") for each in buffers) > 1:
            yield "several dynamic arrays share their bytes", self.analysis.kernel.op

    def _raise_alarms(self) -> None:
        analysis, paths = self.analysis, self.exploration.paths
        assumed = self.exploration.arguments.assumed()
        if not analysis.scenario.is_as_assumed or self.exploration.table.false in assumed:
            raise GaveUpError("ldsx finds no values that meet what is assumed")
        if not self.extents.are_plain(paths):
            paths = [each for each in paths if self._can_happen(each, is_exact=False)]
        self._note(self.extents.check(paths))
        self._note(self._not_bounds())
        self._is_bounded = True
        for why in self.extents.unanswered.values():
            self._stop(why)
        if not self.exploration.keeps_order:
            return
        self._settle(paths)
        if not (self.alarms or self._stopped):
            self.exploration.solver.allow_at_least(_STEPS_TO_MEASURE)
            self.extents.measure()

    def _settle(self, paths: list[Walked]) -> None:
        """Once the solver has given up, it goes on only for accesses that nothing else decides."""
        races = Races(self.analysis, self.requirements)
        unwritten = Unwritten(self.analysis, self.requirements)
        unsettled = {*self.extents.unanswered, *(op for each in self.alarms for op in each.ops)}
        at_stake = self._vague() - unsettled
        for walked in paths:
            alarms = chain(self._by_the_rules(walked), races.check(walked), unwritten.check(walked))
            for alarm in (each for each in alarms if self._can_happen(walked)):
                unsettled.update(alarm.ops)
                if why := self.requirements.unanswered:
                    self._stop(why)
                    races.passed_over = unsettled
                    if at_stake <= unsettled:
                        return
                else:
                    self._note([alarm])
        self._unsettled = unsettled | races.unordered | unwritten.passed_over

    def _not_bounds(self) -> Iterator[Alarm]:
        """Where values further past a bound do no harm, those that do are a fault of their own."""
        ranges, table = self.requirements.ranges, self.exploration.table
        for name, own in list(ranges.items()):
            past = [[own.high + 1, own.high + 2, own.high + 3]] if own.high is not None else []
            past += [[own.low - 1, 0]] if own.low else []
            for first, *further in past if isinstance(name, str) and own.access else ():
                overruns = partial(overruns_with, self.analysis, own.name)
                if overruns(first) and False in map(overruns, further):
                    del ranges[name]
                    is_it = compare(
                        "eq", self.exploration.arguments.symbols[own.name], table.constant(first)
                    )
                    start = Path(Forks(table, self.exploration.solver), ())
                    yield Alarm("out-of-bounds", (own.op,), start, [is_it])
                    break

    def _note(self, alarms: Iterable[Alarm]) -> None:
        for alarm in alarms:
            if not self.alarms:  # there will be no proof, and what is left is to find other faults
                solver = self.exploration.solver
                solver.allow(min(STEPS_AFTER_AN_ALARM, solver.most_steps - solver.steps))
            self.alarms.append(alarm)

    def _can_happen(self, walked: Walked, is_exact: bool = True) -> bool:
        """Paths are followed without asking, for as long as they are few."""
        if (key := (walked, is_exact)) not in self._possible:
            path, self._possible[key] = walked.path, True
            question = self.requirements.solver.question([path.table.true], path.facts)
            with suppress(UnansweredError):
                ask = question.can_hold if is_exact else question.may_hold
                self._possible[key] = not path.choices or ask()
        return self._possible[key]

    def _by_the_rules(self, walked: Walked) -> Iterator[Alarm]:
        """What needs no more than a path's concrete part."""
        analysis = self.analysis.of_path(walked.trace, walked.ordering)
        transfers = ((use.access.instr, use.access.transfer) for use in walked.uses)
        copies = {(instr, each.size, each.stray) for instr, each in transfers if each}
        is_new = not copies <= self._copies
        self._copies |= copies
        for problem in chain(check_promises(analysis), check_transfers(analysis) if is_new else ()):
            self._copies -= copies  # this path may be one that cannot happen
            if isinstance(problem.place, Op):
                yield Alarm(problem.code, (problem.place,), walked.path, [walked.path.table.true])

    def _required(self) -> Iterator[Problem]:
        sizes = [] if self._stopped else self.extents.sizes
        for subject, wanted in self.requirements.ranges.items():
            if not (access := wanted.access):
                fact = UsualSize(None, wanted.name, wanted.low, wanted.high, None, wanted.fault)
                yield Problem(fact, wanted.op)
                continue
            is_dynamic = not (access.window or (access.buffer and access.buffer.size))
            is_implied = is_dynamic and not self._stopped and self.extents.excludes(subject, wanted)
            high, load = (
                None if is_implied else wanted.high,
                subject if isinstance(subject, Op) else None,
            )
            if (wanted.low, high) != (None, None):
                yield Problem(
                    Required(access.window or access.buffer, wanted.name, wanted.low, high, load),
                    access.op,
                )
        for constant, slopes, use, _ in sizes:
            if slopes or constant > 0:
                yield Problem(NeedsDynamic(constant, slopes), use.access.op)
