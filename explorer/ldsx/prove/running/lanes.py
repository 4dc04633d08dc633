"""Shuffles and votes in a proof."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ldsx.ir.instr import Instr
from ldsx.ir.payloads import Shuffle, Vote
from ldsx.prove.expressions.algebra import apply, substituted
from ldsx.prove.expressions.logic import both, either, implies, possibly
from ldsx.prove.expressions.terms import (
    BY_LANE,
    BY_THREAD,
    BY_WAVE,
    Source,
    Terms,
    is_lost,
    subterms,
)
from ldsx.prove.running.machine import SymbolicMachine
from ldsx.prove.running.symbolic import (
    Expression,
    spread_of,
    term_of,
    value_of,
    with_scalars,
)
from ldsx.prove.running.unknowns import Result
from ldsx.syntax.types import width_of
from ldsx.trace.semantics.lanes import idle_lanes_give_zero, lanes_below
from ldsx.trace.transfer import Run
from ldsx.trace.values import (
    LOADED,
    Int,
    UndecidedError,
    Value,
    plain,
)


def _over_a_wave(table: Terms, varies: int) -> int:
    """What a result for a whole wave may differ by. A partial wave lacks some lanes' say."""
    has_partial = table.threads > table.wave and table.threads % table.wave
    return BY_WAVE * bool(varies) if has_partial else varies & BY_WAVE


def shuffled(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    shuffle, table = instr.payload(Shuffle), machine.table
    is_broadcast = shuffle.mode in ("first", "first_of", "lane")
    if shuffle.mode == "dpp" or shuffle.mode.startswith("swap") or len(instr.results) != 1:
        return lambda *operands: run(*map(plain, operands)) if machine.guard.is_constant else LOADED

    def moved(operands: Sequence[Value], value: Value) -> Value:
        given = [value if n == shuffle.value else plain(x) for n, x in enumerate(operands)]
        try:
            results = run(*given)
        except UndecidedError:
            return LOADED
        assert isinstance(results, list)
        return results[0]

    def may_read_idle_lanes(operands: Sequence[Value]) -> bool:
        if not (machine.guard.varies & BY_LANE and idle_lanes_give_zero(machine, shuffle)):
            return False
        found = term_of(table, moved(operands, Int(-1))) if machine.guard.is_constant else None
        return not (found and found.is_constant and implies(machine.guard, found))

    def scalar(operands: Sequence[Value], value: Value) -> Value:
        term = term_of(table, value)
        if term and may_read_idle_lanes(operands):
            if term.is_constant and machine.guard.is_constant:
                return moved(operands, value)
            span = min(term.low, 0), max(term.high, 0), term.ones
            return value_of(machine.fresh("unknown", instr, 64, BY_THREAD, span))
        if term and not term.varies & BY_LANE:
            return value
        if term and machine.guard.is_constant and not any(each.varies for each in term.symbols):
            constants = [each for each in subterms(term) if each.is_constant and each.varies]
            new = [term_of(table, moved(operands, Int(each.data))) for each in constants]
            if None not in new:
                return value_of(
                    substituted([term], dict(zip(constants, filter(None, new), strict=True)))[0]
                )
        if not term:
            return LOADED
        varies = (
            _over_a_wave(table, spread_of(table, operands) | machine.guard.varies)
            if is_broadcast
            else BY_THREAD
        )
        return value_of(
            machine.fresh("unknown", instr, 64, varies, (term.low, term.high, term.ones))
        )

    def symbolic(*operands: Value) -> Result:
        if shuffle.reports_validity:
            return run(*map(plain, operands)) if machine.guard.is_constant else LOADED
        return with_scalars(operands[shuffle.value], partial(scalar, operands))

    return symbolic


def voted(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    (what, type), table = instr.payload(Vote), machine.table

    def symbolic(*operands: Value) -> Result:
        if machine.guard.is_constant and all(isinstance(each, Int) for each in operands):
            return run(*operands)
        *members, last = operands or (Int(-1),)
        vote = machine.condition(last, instr)
        if (
            machine.guard.is_constant
            and not vote.varies & BY_LANE
            and all(isinstance(m, Int) for m in members)
        ):
            yes, no = (run(*members, Int(n)) for n in (-1, 0))
            assert isinstance(yes, Int) and isinstance(no, Int)
            return machine.merge(Expression(vote), yes, no)
        varies = _over_a_wave(table, vote.varies | machine.guard.varies | spread_of(table, members))
        varies |= BY_LANE * (what == "rank")
        kind: Source = (
            "shared"
            if not varies and all(s.symbol.kind != "unknown" for s in vote.symbols)
            else "unknown"
        )
        if what in ("ballot", "rank"):
            span = (0, table.wave - 1, -1) if what == "rank" else None
            return value_of(machine.fresh(kind, instr, min(64, width_of(type)), varies, span))
        others = machine.fresh(kind, instr, 1, varies)
        if not varies or members:
            return value_of(others)
        return value_of(either(vote, others) if what == "any" else both(vote, others))

    return symbolic


def counted(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    table = machine.table

    def symbolic(*operands: Value) -> Value:
        mask, base = (term_of(table, e) or machine.fresh("unknown", instr, 32) for e in operands)
        bits = apply("and", [mask, table.constant(lanes_below(instr, machine))], 32)
        count = apply("ctpop", [bits], 32)
        if is_lost(mask):  # such as a ballot, whose circuit would cost much and tell nothing
            count = machine.fresh("unknown", instr, 32, BY_THREAD, (0, 32, -1))
        return value_of(apply("add", [count, base], 32))

    return symbolic


def issued(instr: Instr, machine: SymbolicMachine, run: Run) -> Run:
    """It counts in the waves that have no lane; those that may have one count the access."""
    return lambda *lanes: run(*(value_of(possibly(machine.condition(each))) for each in lanes))
