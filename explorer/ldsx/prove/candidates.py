"""From an alarm to the smallest arguments that raise it, and data that could really be there."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ldsx.checks.other_runs import Values
from ldsx.checks.taint.sources import stored_sources
from ldsx.ir.amdgcn.rows import UNREAD_FLAG
from ldsx.ir.instr import Instr, Variable
from ldsx.ir.integers import Lanes
from ldsx.ir.payloads import Constant
from ldsx.prove.alarms import HAZARDS, Alarm
from ldsx.prove.expressions.algebra import compare, narrowed, substituted
from ldsx.prove.expressions.logic import either
from ldsx.prove.expressions.solver import Question, in_thread
from ldsx.prove.expressions.terms import BY_LANE, BY_WAVE, Term
from ldsx.prove.requirements import Requirements, is_of_grid
from ldsx.prove.running.exploration import Exploration
from ldsx.syntax.ops import Op
from ldsx.trace.analysis import Analysis
from ldsx.trace.scenario import Data, Datum

LARGEST_TRIED = 1 << 24
"""A fault that needs a greater value is most likely an overflow, which no run would bear out."""
_MOST_SMALL_DATA = 4

_Owned = list[tuple[Term, int]]
"""Symbols, each with a thread that has it."""


class Candidate(NamedTuple):
    values: Values
    data: Data


def candidate_for(
    alarm: Alarm, requirements: Requirements, exploration: Exploration
) -> Candidate | None:
    path, table = alarm.path, alarm.path.table
    question = requirements.question(alarm.conditions, path.history)
    symbols = [each for each in question.symbols if each[0].op == "symbol"]
    data = _trusted(alarm, symbols, exploration)
    if _may_contradict(data):
        return None
    question.require(*_realistic(data, exploration))
    if not question.can_hold():
        return None
    if path.preferred and question.can_hold(*path.preferred):
        question.require(*path.preferred)
    chosen: dict[Term, Term] = {}
    for symbol in sorted(_arguments(question), key=lambda each: not is_of_grid(each.symbol.name)):
        least = question.least(symbol, 0)
        least = -1 if least is None and symbol.bits == 1 else least
        if least is None or least > LARGEST_TRIED:
            return None
        chosen[symbol] = table.constant(least)
        question.require(compare("eq", symbol, chosen[symbol]))
    for value in [in_thread(*each) for each in data if each[0].bits > 1][:_MOST_SMALL_DATA]:
        if (least := question.least(value, 0)) is not None:
            question.require(compare("eq", value, table.constant(least)))
    if not question.can_hold():
        return None
    named = ((str(symbol.symbol.name), abs(number.data)) for symbol, number in chosen.items())
    values = tuple(each for each in named if each[0] in exploration.arguments.asked)
    return Candidate(values, dict(_data(question, alarm, data, chosen)))


def mixed_data(alarm: Alarm) -> Data:
    """Neighbours load 0 and 1 in turn, for addresses that no solver can steer, like a ballot's."""
    loaded = [e for e in alarm.path.symbols if e.symbol.kind == "data" and e.symbol.address]
    firsts = {each.symbol.source: each for each in reversed(loaded) if each.varies & BY_LANE}
    if not firsts or _may_contradict([(each, 0) for each in firsts.values()]):
        return {}
    data: dict[Op, list[Datum]] = {}
    for source, symbol in firsts.items():
        ranks = np.unique(_classes(symbol, {}), return_inverse=True)[1]
        assert source
        data[source.op] = [Datum(1, dict.fromkeys(np.flatnonzero(ranks % 2).tolist(), 0))]
    return data


def compared_data(alarm: Alarm, analysis: Analysis) -> Iterator[Data]:
    """Both outcomes, where only a comparison of two inputs in LDS is open, as in a sort."""
    symbols = {each for term in alarm.conditions for each in term.symbols}
    sources = {each.symbol.source for each in symbols}
    loads = [each for each in sources if each and each.row.kind == "load"]
    tests = [each for each in sources if each and _compares_floats(each)]
    if (len(sources), len(loads), len(tests)) not in ((2, 2, 0), (1, 0, 1)):
        return
    if all(each.is_constant for each in alarm.addresses) and _holds_inputs(analysis, alarm.ops[0]):
        ops = sorted((each.op for each in loads or tests), key=analysis.kernel.tree.offset)
        for values in ((-1, 0), (0, -1)):
            yield {op: [Datum(value)] for op, value in zip(ops, values, strict=False)}


def _compares_floats(instr: Instr) -> bool:
    """In machine code, only those of 32 bits are lifted."""
    is_unread = instr.row is UNREAD_FLAG and instr.name.startswith("v_cmp")
    return is_unread or instr.row.opcode == "compare_float"


def _holds_inputs(analysis: Analysis, access: Op) -> bool:
    """Its buffer is first filled from global memory, each thread's part from another place."""
    buffers, sources = analysis.sites[access].buffers, stored_sources(analysis)
    writes = (f.access for f in analysis.ordering.flights if f.access.kind != "load")
    first = next((each for each in writes if each.buffer in buffers), None)
    if not (first and first.footprint and first in sources):
        return False
    places = sources[first][first.footprint.threads]
    return bool(places.all()) and len(np.unique(places)) == len(places)


def _arguments(question: Question) -> list[Term]:
    """Not those that only say where data is loaded from."""
    axioms = (each.symbol.axiom for each, _ in question.symbols if each.op == "symbol")
    used = {
        s for each in (*question.conditions, *question.facts, *axioms) if each for s in each.symbols
    }
    return [each for each, _ in question.symbols if each in used and each.symbol.kind == "argument"]


def _trusted(alarm: Alarm, symbols: _Owned, exploration: Exploration) -> _Owned:
    """What the kernel itself put in LDS may steer it, but places no access."""
    placing = {symbol for address in alarm.addresses for symbol in address.symbols}
    steers = alarm.code in (*HAZARDS, "divergent-barrier")
    trusts_lds = steers and not exploration.analysis.kernel.is_machine_code
    return [
        (symbol, thread)
        for symbol, thread in symbols
        if (about := symbol.symbol).source
        and (
            about.kind == "data"
            or (about.kind == "shared" and trusts_lds and symbol not in placing)
        )
    ]


def _may_contradict(data: _Owned) -> bool:
    """Two tests of one float, such as `x > 0` and `x < 0`, cannot be answered freely. Nor can two
    loads with which threads may read each other's places in one array."""
    for a, b in combinations({symbol: None for symbol, _ in data}, 2):
        x, y = a.symbol.address, b.symbol.address
        if x and y and x is not y and (x.varies or y.varies) and _bases(x) & _bases(y):
            return True
        if a.symbol.source is not b.symbol.source and a.symbol.stems & b.symbol.stems:
            return True
    return False


def _bases(address: Term) -> set[Term]:
    return {each for each in address.symbols if each.bits == 64 and each.symbol.kind != "trip"}


def _realistic(data: _Owned, exploration: Exploration) -> Iterator[Term]:
    """An address holds one value however often it is loaded, and LDS holds what was stored."""
    firsts: dict[object, Term] = {}
    for symbol, thread in data:
        about, value = symbol.symbol, in_thread(symbol, thread)
        if about.address:
            owner = thread if about.address.varies else 0
            yield compare(
                "eq", value, firsts.setdefault((about.address, symbol.bits, owner), value)
            )
        elif about.kind == "shared" and about.source and about.source.row.kind:
            if stored := _stored_numbers(about.source, exploration):
                numbers = (narrowed(symbol.table.constant(each), symbol.bits) for each in stored)
                yield either(*(compare("eq", value, each) for each in numbers))


def _stored_numbers(load: Instr, exploration: Exploration) -> set[int] | None:
    """All that a load of LDS can give, where only a few known numbers are ever stored there."""
    uses = {(use.access.instr, use.bound): use for each in exploration.paths for use in each.uses}
    read = [bound for instr, bound in uses if instr is load]
    found: set[int] = set()
    for (instr, bound), use in uses.items():
        meets = (
            bound.buffer is r.buffer and bound.start < r.end and r.start < bound.end for r in read
        )
        if use.writes and any(meets):
            is_store = use.access.kind == "store" and instr.row.stored is not None
            numbers = _numbers(instr.operands[instr.row.stored or 0]) if is_store else None
            if numbers is None:
                return None
            found |= numbers
    return found


def _numbers(variable: Variable) -> set[int] | None:
    instr = variable.definer
    opcode = instr and instr.row.opcode
    if instr and opcode == "constant" and (constant := instr.payload_if(Constant)):
        numbers = {each for each in constant.elements if isinstance(each, int)}
        return numbers if len(numbers) == len(set(constant.elements)) else None
    if instr and opcode == "select":
        yes, no = map(_numbers, instr.operands[1:3])
        return yes and no and yes | no
    inner = instr.operands[0].definer if instr and opcode == "convert" else None
    return {0, 1} if inner and inner.row.opcode.startswith("compare") else None


def _data(
    question: Question, alarm: Alarm, data: _Owned, arguments: dict[Term, Term]
) -> Iterator[tuple[Op, list[Datum]]]:
    threads = alarm.path.table.constant(np.arange(alarm.path.table.threads))
    given: dict[Term, Datum] = {}
    for symbol, thread in data:
        value, who = (question.value(in_thread(each, thread)) for each in (symbol, threads))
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
    classes = _classes(symbol, arguments)
    return [int(each) for each in np.flatnonzero(classes == classes[thread])]


def _classes(symbol: Term, arguments: dict[Term, Term]) -> Lanes:
    table, address = symbol.table, symbol.symbol.address
    lanes = table.wave - 1
    classes = np.arange(table.threads) & (
        lanes * bool(symbol.varies & BY_LANE) | ~lanes * bool(symbol.varies & BY_WAVE)
    )
    if address:
        (place,) = substituted([address], dict.fromkeys(address.symbols, table.false) | arguments)
        if place.is_constant and not any(each.varies for each in address.symbols):
            classes = np.broadcast_to(place.data, table.threads)
    return classes
