"""From an alarm to the smallest values that raise it, and from those to a run that shows it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ldsx.base.options import Options
from ldsx.checks.faults import find_faults
from ldsx.checks.hazard_facts import Race
from ldsx.checks.other_runs import Values
from ldsx.checks.problems import Place, Problem
from ldsx.checks.replays import faults_in, is_a_matter_of_trips
from ldsx.prove.alarms import Alarm
from ldsx.prove.algebra import compare, substituted
from ldsx.prove.exploration import Walked
from ldsx.prove.requirements import Requirements, is_of_grid
from ldsx.prove.solver import Question, in_thread
from ldsx.prove.terms import BY_LANE, BY_WAVE, GaveUpError, Term, limits
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.events import Control
from ldsx.trace.scenario import Data, Datum
from ldsx.trace.values import Unknown

_LARGEST = 1 << 24
"""A fault that needs a greater value is most likely an overflow, which no run would bear out."""
_TRIES_FOR_AN_OP = 4
_WORK_TO_REPLAY, _WORK_OF_ANY_REPLAY = 120_000, 10_000
_MOST_SMALL_DATA = 4
_SUMMARISED = Unknown("the trip of a long loop")
_HAZARDS = {"race", "missing-wait", "unfenced-barrier"}


class Candidate(NamedTuple):
    values: Values
    data: Data


def findings(
    analysis: Analysis, requirements: Requirements, alarms: list[Alarm], asked: set[str]
) -> list[Problem]:
    """`asked` names the arguments that the kernel reads."""
    groups: dict[object, list[Alarm]] = {}
    for alarm in alarms:
        groups.setdefault((alarm.code, alarm.ops), []).append(alarm)
    found: dict[object, Problem] = {}
    work = 0
    for alike in groups.values():
        if work > _WORK_TO_REPLAY or any(_is_about(each, alike[0]) for each in found.values()):
            continue
        candidates: list[Candidate] = []
        for alarm in sorted(alike, key=lambda each: len(each.path.choices))[:_TRIES_FOR_AN_OP]:
            with suppress(GaveUpError):
                candidates += filter(None, [_candidate(requirements, alarm, asked)])
        for candidate in sorted(
            candidates, key=lambda each: (bool(each.data), sum(n for _, n in each.values))
        ):
            run = analysis.under(Options(values=candidate.values), candidate.data)
            work += run.trace.work + _WORK_OF_ANY_REPLAY
            if shown := [p for p in faults_in(run, candidate.values) if _is_about(p, alike[0])]:
                for problem in shown:
                    found.setdefault(
                        (problem.code, problem.place), _judged(analysis, problem, candidate)
                    )
                break
            if work > _WORK_TO_REPLAY:
                break
    return list(found.values())


def on_every_path(analysis: Analysis, paths: list[Walked]) -> list[Problem]:
    """Where a loop is too long for any run to get past it: the faults that all paths show."""
    common: dict[tuple[str, Place], Problem] | None = None
    for walked in (each for each in paths if not each.trace.capped):
        for use in (each for each in walked.uses if not each.is_concrete or each.context.trips):
            use.access.control = Control(doubt=_SUMMARISED)
        faults = find_faults(analysis.of_path(walked.trace, walked.ordering))
        sure = (each for each in faults if each.is_error and each.code != "uninitialized-read")
        own = {(each.code, each.place): each for each in sure if not _is_between_writes(each)}
        common = (
            own if common is None else {key: each for key, each in common.items() if key in own}
        )
    return list((common or {}).values())


def _is_between_writes(problem: Problem) -> bool:
    """Their values would have to be compared in a run."""
    fact = problem.fact
    return isinstance(fact, Race) and "load" not in (fact.earlier.kind, fact.later.kind)


def _is_about(problem: Problem, alarm: Alarm) -> bool:
    """A run reports one of several faults with one cause, so it need not be at the same op."""
    if alarm.code in _HAZARDS:
        places = {problem.place, *(place for place, _ in problem.related)}
        return problem.code in _HAZARDS and not places.isdisjoint(alarm.ops)
    if alarm.code == "out-of-bounds" and problem.code.startswith("dynamic-size"):
        return True
    return problem.code == alarm.code and (
        problem.place in alarm.ops or alarm.code == "uninitialized-read"
    )


def _judged(analysis: Analysis, problem: Problem, candidate: Candidate) -> Problem:
    """An error needs no particular values: only a workgroup that surely runs, or enough trips."""
    has_grid = analysis.kernel.grid is not None
    is_sure = all(
        name.startswith("block_id.") and (has_grid or not n) for name, n in candidate.values
    )
    if not candidate.data and (
        is_sure or is_a_matter_of_trips(analysis, problem, candidate.values)
    ):
        return problem
    return replace(problem, severity="warning", data=tuple(candidate.data))


def _candidate(requirements: Requirements, alarm: Alarm, asked: set[str]) -> Candidate | None:
    path, table = alarm.path, alarm.path.table
    question = requirements.question(alarm.conditions, path.history)
    if question.can_hold(*path.preferred):
        question.require(*path.preferred)
    elif not question.can_hold():
        return None
    symbols = [each for each in question.symbols if each[0].op == "symbol"]
    arguments = [symbol for symbol, _ in symbols if symbol.symbol.kind == "argument"]
    # What is shared through LDS was put there by the kernel, so it is trusted only to steer.
    placing = {symbol for address in alarm.addresses for symbol in address.symbols}
    trusts_lds = alarm.code in (*_HAZARDS, "divergent-barrier")
    kinds = ("data", "shared") if trusts_lds else ("data",)
    data = [
        (s, thread)
        for s, thread in symbols
        if s.symbol.kind in kinds
        and s.symbol.source
        and not (s in placing and s.symbol.kind == "shared")
    ]
    chosen: dict[Term, Term] = {}
    for symbol in sorted(arguments, key=lambda each: not is_of_grid(each.symbol.name)):
        least = question.least(symbol, 0)
        least = -1 if least is None and symbol.bits == 1 else least
        if least is None or least > _LARGEST:
            return None
        chosen[symbol] = table.constant(least)
        question.require(compare("eq", symbol, chosen[symbol]))
    for value in [in_thread(*each) for each in data if each[0].bits > 1][:_MOST_SMALL_DATA]:
        if (least := question.least(value, 0)) is not None:
            question.require(compare("eq", value, table.constant(least)))
    if not question.can_hold():
        return None
    named = ((str(s.symbol.name), abs(n.data)) for s, n in chosen.items())
    return Candidate(
        tuple(each for each in named if each[0] in asked),
        dict(_data(question, alarm, data, chosen)),
    )


def _data(
    question: Question, alarm: Alarm, data: list[tuple[Term, int]], arguments: dict[Term, Term]
) -> Iterator[tuple[Op, list[Datum]]]:
    threads = alarm.path.table.constant(np.arange(alarm.path.table.threads))
    given: dict[Term, Datum] = {}
    for symbol, thread in data:
        value, who = (question.value(in_thread(each, thread)) for each in (symbol, threads))
        if not limits(symbol.bits)[0] <= value <= limits(symbol.bits)[1]:
            continue
        usual, by_thread = given.setdefault(symbol, Datum(value))
        if value != usual:
            given[symbol] = Datum(
                usual, {**by_thread, **dict.fromkeys(_sharing(symbol, who, arguments), value)}
            )
    for source in dict.fromkeys(each.symbol.source for each in given):
        own = [
            each
            for each in alarm.path.symbols
            if each.symbol.source is source and each.symbol.kind != "unknown"
        ]
        datum = next(given[each] for each in own if each in given)
        assert source
        yield source.op, [datum := given.get(each, datum) for each in own]


def _sharing(symbol: Term, thread: int, arguments: dict[Term, Term]) -> list[int]:
    """The threads that must have the same value as this one."""
    table, address = symbol.table, symbol.symbol.address
    lanes = table.wave - 1
    classes = np.arange(table.threads) & (
        lanes * bool(symbol.varies & BY_LANE) | ~lanes * bool(symbol.varies & BY_WAVE)
    )
    if address:
        (place,) = substituted([address], dict.fromkeys(address.symbols, table.false) | arguments)
        if place.is_constant and not any(each.varies for each in address.symbols):
            classes = np.broadcast_to(place.data, table.threads)
    return [int(each) for each in np.flatnonzero(classes == classes[thread])]
